"""Grey-level co-occurrence features, the paper's second baseline."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .grey import Features, extract_mirrored_patch, to_unit_grey
from .settings import CooccurrenceSettings

DEFAULTS = CooccurrenceSettings()
_TILE_SHAPE = (173, 131)  # not powers of two, whose planes would alias in the cache
# A level such as 17 / 255 lies exactly on a bin edge, and must not fall below it by rounding.
_BIN_EPSILON = 1e-7


def cooccurrence_features(image: ArrayLike, settings: CooccurrenceSettings = DEFAULTS) -> Features:
    """Return (rows, columns, 24): energy, inertia and entropy at each displacement.

    The window reaches 6 pixels up and left of its pixel, and 5 down and right.
    """
    from .kernels import interleave_planes, slide_histograms

    grey = to_unit_grey(image, len(settings.feature_names))
    displacements, window = settings.displacements, settings.window
    features = np.empty((*grey.shape, 3 * len(displacements)), np.float32)
    empty, deltas, bits = _build_histogram_tables(settings)
    for top, left in product(
        range(0, grey.shape[0], _TILE_SHAPE[0]), range(0, grey.shape[1], _TILE_SHAPE[1])
    ):
        rows, columns = grey[top : top + _TILE_SHAPE[0], left : left + _TILE_SHAPE[1]].shape
        corner = top - window // 2, left - window // 2
        patch = extract_mirrored_patch(grey, corner, (rows + window - 1, columns + window - 1))
        scaled = (patch.astype(np.float64) + _BIN_EPSILON) * settings.levels
        levels = np.minimum(scaled, settings.levels - 1).astype(np.uint16)
        planes = np.empty((rows, 3 * len(displacements), columns), np.float32)
        for index, (dy, dx) in enumerate(displacements):
            height, width = levels.shape[0] - dy, levels.shape[1] - abs(dx)
            first = levels[:height, max(-dx, 0) :][:, :width]
            second = levels[dy:, max(dx, 0) :][:, :width]
            low, high = np.minimum(first, second), np.maximum(first, second)
            cells = high * (high + 1) // 2 + low
            slide_histograms(cells, (high - low) ** 2, empty, deltas, bits, 3 * index, planes)
        interleave_planes(planes, top, left, features)
    return features


def _build_histogram_tables(
    settings: CooccurrenceSettings,
) -> tuple[NDArray[np.uint16], NDArray[np.int64], int]:
    """Return an empty histogram of unordered pairs, and `slide_histograms`' deltas and bits."""
    max_count = settings.window**2
    high, low = np.tril_indices(settings.levels)
    empty = np.where(high == low, max_count, 0).astype(np.uint16)
    bits = (4 * max_count**2).bit_length()

    def pack_sums(entries: int, count: NDArray[np.int64]) -> NDArray[np.int64]:
        entropy = entries * count * np.log(np.maximum(count, 1))
        return (np.rint(entropy * 2.0 ** (46 - bits)).astype(np.int64) << bits) + entries * count**2

    # A pair adds one to two entries of the symmetric matrix, or two to one on its diagonal.
    pairs = np.arange(max_count + 1)
    deltas = np.concatenate([np.diff(pack_sums(2, pairs)), np.diff(pack_sums(1, 2 * pairs))])
    return empty, deltas, bits
