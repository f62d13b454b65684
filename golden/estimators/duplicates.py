"""A canonical form of training data, so that row order and repetition cannot change a model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BATCH_VALUES = 1 << 15


def hash_rows(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Return a hash of each row of (count, features) `values`, the same for any dtype."""
    multipliers = np.random.PCG64(0).random_raw(values.shape[1]) | np.uint64(1)
    hashes = []
    for rows in np.array_split(values, 1 + values.size // _BATCH_VALUES):
        # The sum makes -0.0 equal 0.0, and `fmin` gives every NaN one bit pattern.
        floats = np.add(rows, 0.0, dtype=np.float64)
        words = (np.fmin(floats, np.inf) if rows.dtype.kind == "f" else floats).view(np.uint64)
        words ^= words >> np.uint64(43)
        hashes.append(words @ multipliers)
    return np.concatenate(hashes)


def merge_duplicates(
    values: NDArray[Any], targets: NDArray[Any], weights: NDArray[np.float64]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.float64]]:
    """Sort the samples by hash, drop those of weight 0, and sum the weights of equal ones."""
    hashes = hash_rows(values)
    order = np.lexsort((weights, targets, hashes))
    order = order[weights[order] > 0]
    is_repeat = (np.diff(hashes[order]) == 0) & (np.diff(targets[order]) == 0)
    first, second = values[order[:-1][is_repeat]], values[order[1:][is_repeat]]
    is_repeat[is_repeat] = ((first == second) | np.isnan(first) & np.isnan(second)).all(axis=1)
    starts = np.flatnonzero(np.append(True, ~is_repeat))
    return values[order[starts]], targets[order[starts]], np.add.reduceat(weights[order], starts)
