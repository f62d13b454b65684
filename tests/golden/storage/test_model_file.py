import errno

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ramscan.golden import AdaptiveWindow, Design, InputError

DESIGN = Design(
    window=(3, 5), tuple_size=4, counter_bits=5, classes=["no", "béton"], encoder="threshold"
)


@pytest.fixture(scope="module")
def model():
    model = AdaptiveWindow(DESIGN)
    model.load_tables(np.random.default_rng(0).integers(32, size=DESIGN.table_shape))
    model.bleach = 7
    return model


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.npz"
    model.save(path)
    return path


def get_contents(model):
    return model.design, model.tables.tolist(), model.bleach


def write_altered_copy(saved, directory, **changes):
    with np.load(saved, allow_pickle=False) as stored:
        np.savez(directory / "altered.npz", **{**stored, **changes})
    return directory / "altered.npz"


def test_model_round_trips_and_resumes_training(model, saved):
    loaded = AdaptiveWindow.load(saved)
    assert get_contents(loaded) == get_contents(model)
    loaded.train(np.zeros((3, 5), np.uint8), "no")
    assert np.array_equal(loaded.tables[:, 0, 0], np.minimum(model.tables[:, 0, 0] + 1, 31))


def test_save_uses_exact_path(model, tmp_path):
    model.save(tmp_path / "new" / "my model")
    assert [path.name for path in tmp_path.rglob("*")] == ["new", "my model"]


def test_stored_mapping_overrides_seed(saved, tmp_path):
    mapping = np.append(np.arange(15), -1).reshape(4, 4)
    loaded = AdaptiveWindow.load(write_altered_copy(saved, tmp_path, mapping=mapping))
    assert loaded.design.mapping == ((0, 1, 2, 3), (4, 5, 6, 7), (8, 9, 10, 11), (12, 13, 14))


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_failed_save_leaves_only_previous_file(model, tmp_path, monkeypatch, fault):
    def write_half(file, **arrays):
        file.write(b"PK")
        raise fault

    path = tmp_path / "model.npz"
    path.write_bytes(b"older")
    monkeypatch.setattr(np, "savez_compressed", write_half)
    with pytest.raises(type(fault)):
        model.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"older"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 99}, "version 99.*upgrade"),
        ({"design": "{"}, "damaged"),
        ({"design": np.array([{}], object)}, "damaged"),
        ({"mapping": np.zeros((4, 4), int)}, "input 0 16 times"),
        ({"tables": np.zeros((4, 16, 3), int)}, "must be shaped"),
        ({"tables": np.full((4, 16, 2), 32)}, "0 to 31"),
        ({"table_kind": "other"}, "table kind 'other'"),
        ({"bleach": 32}, "not 32"),
    ],
)
def test_invalid_contents_are_rejected(saved, tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        AdaptiveWindow.load(write_altered_copy(saved, tmp_path, **changes))


def test_other_files_are_rejected(tmp_path):
    np.save(tmp_path / "array.npy", [1])
    np.savez(tmp_path / "arrays.npz", a=[1])
    (tmp_path / "empty").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name} is damaged or is not a ramscan model"):
            AdaptiveWindow.load(path)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(where=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255), truncate=st.booleans())
def test_corruption_is_rejected_or_harmless(model, saved, where, flip, truncate):
    data = bytearray(saved.read_bytes())
    offset = int(where * len(data))
    data[offset] ^= flip
    damaged = saved.with_name("damaged.npz")
    damaged.write_bytes(data[:offset] if truncate else data)
    try:
        loaded = AdaptiveWindow.load(damaged)
    except InputError:
        return
    assert get_contents(loaded) == get_contents(model)


def test_replace_on_loaded_design_matches_original(model, saved):
    loaded = AdaptiveWindow.load(saved).design
    assert loaded.replace(window=(5, 5)) == model.design.replace(window=(5, 5))
