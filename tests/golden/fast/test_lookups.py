"""Both table layouts sum as NumPy indexing does, whichever one this processor selects."""

import numpy as np
import pytest

from ramscan.golden.fast import lookups, shuffles
from ramscan.golden.fast.kernels import PADDING


@pytest.mark.parametrize("may_shuffle", [False, True])
@pytest.mark.parametrize(
    ("rams", "rows", "classes", "bits", "bleach", "suits_bytes"),
    [
        (1, 2, 1, 1, 0, True),
        (7, 256, 5, 8, 0, True),
        (257, 256, 2, 8, 0, True),  # the sums reach 65,535
        (258, 256, 2, 8, 0, False),
        (22, 512, 9, 8, 0, True),
        (6, 1024, 3, 16, 30_000, True),
        (6, 1024, 3, 9, 0, False),
        (5, 2048, 2, 8, 0, False),
    ],
)
def test_sum_rows_matches_numpy_indexing(
    rams, rows, classes, bits, bleach, suits_bytes, may_shuffle, monkeypatch
):
    shuffled = may_shuffle and shuffles.can_shuffle()
    monkeypatch.setattr(lookups, "can_shuffle", lambda: shuffled)
    rng, count = np.random.default_rng(rams), 4200
    tables = rng.integers(1 << bits, size=(rams, rows, classes), dtype=np.uint16)
    addresses = rng.integers(rows, size=(rams, 3 + count + PADDING))
    tables[:, 1], addresses[:, 7] = (1 << bits) - 1, 1
    entries = tables >= bleach if bleach else tables
    expected = entries[np.arange(rams)[:, None], addresses[:, 3 : 3 + count]].sum(axis=0)

    packed = lookups.pack_tables(tables, bleach, expected.max(axis=0), bits)
    assert (packed[0].dtype == np.uint8) == (shuffled and suits_bytes)
    responses = np.full((count + 3, classes), -1, np.int32)
    narrow_addresses = addresses.astype(np.uint8 if rows <= 256 else np.uint16)
    lookups.sum_rows(packed, narrow_addresses, 3, responses, 2, count)
    assert np.array_equal(responses[2:-1], expected)
    assert (responses[[0, 1, -1]] == -1).all()
