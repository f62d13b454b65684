"""Conversion of input arrays to grey levels from 0 to 1, and mirrored borders."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.bit_depth import to_grey
from ...support.checks import refuse_nan_pixels, to_array
from ...support.errors import InputError

Floats = NDArray[np.floating]
Features = NDArray[np.float32]

MAX_FEATURE_VALUES = 1 << 31


def to_unit_grey(image: ArrayLike, feature_count: int = 1) -> NDArray[np.float32]:
    """Return `image` from 0 to 1, checking the size limit for `feature_count` features.

    The result is float32, so the same image gives the same values whatever its dtype.
    """
    array = validate_plane("an image", image)
    if array.size * feature_count > MAX_FEATURE_VALUES:
        raise InputError(
            f"{feature_count} features for each of {array.size:,} pixels exceed the limit of "
            f"{MAX_FEATURE_VALUES:,} values; crop or shrink the image"
        )
    if array.dtype.kind == "u" and array.dtype.itemsize <= 2:
        return np.divide(array, np.iinfo(array.dtype).max, dtype=np.float32, order="C")
    refuse_nan_pixels(array)
    if array.min() >= 0 and array.max() <= 1:
        return np.ascontiguousarray(array, np.float32)
    with np.errstate(invalid="ignore"):
        return to_unit_grey(to_grey(array))


def validate_plane(name: str, value: ArrayLike) -> NDArray[Any]:
    """Return `value` as a non-empty two-dimensional array."""
    array = to_array(name, value)
    if array.ndim != 2:
        raise InputError(f"{name} must be grey, shaped (rows, columns), not {array.shape}")
    if array.size == 0:
        raise InputError(f"{name} must not be empty, but its shape is {array.shape}")
    return array


def mirror_indices(start: int, stop: int, length: int) -> NDArray[np.intp]:
    """Return the indices from `start` to `stop` on an axis with symmetric padding."""
    folded = np.arange(start, stop) % (2 * length)
    return np.minimum(folded, 2 * length - 1 - folded)


def extract_mirrored_patch(
    image: Floats, corner: tuple[int, int], shape: tuple[int, int]
) -> Floats:
    """Return the patch of `shape` at top-left `corner` of the symmetrically padded `image`."""
    rows, columns = (
        mirror_indices(start, start + side, length)
        for start, side, length in zip(corner, shape, image.shape, strict=True)
    )
    left = columns.min()
    return image[rows, left : columns.max() + 1].take(columns - left, axis=1)
