"""Conversion of arrays of any bit depth to bits or 8-bit grey levels."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Pixels = NDArray[np.uint8]

MIN_UNAMBIGUOUS_16_BIT = 1 << 12  # the lowest value that uses one of the top four bits


def to_bits(array: NDArray[Any]) -> Pixels:
    """Return zeros and ones, from booleans, from 0 and 1, or from 0 and the dtype's maximum."""
    if array.dtype.kind == "b":
        # A boolean can be stored as any non-zero byte; Pillow's are 255.
        array = array.view(np.uint8)
        return array if array.max() <= 1 else (array != 0).view(np.uint8)
    maximum = array.max()
    if array.dtype == np.uint8 and maximum <= 1:
        return array
    is_full_scale = array.dtype.kind != "f" and maximum == np.iinfo(array.dtype).max
    ones = array == (maximum if is_full_scale else 1)
    if np.count_nonzero(ones) != np.count_nonzero(array):
        raise InputError(
            "this design takes black-and-white images, but this one has grey levels; "
            'give the design an encoder setting, such as encoder="threshold"'
        )
    return ones.view(np.uint8)


def to_grey(array: NDArray[Any]) -> Pixels:
    """Return uint8 grey levels. Booleans, uint16 and floats from 0 to 1 are scaled to 0..255."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "b":
        return np.where(array, np.uint8(255), np.uint8(0))
    if is_sixteen_bit(array):
        require_known_depth(int(array.max()))
        return take_high_bits(array, 16)
    low, high = array.min(), array.max()
    if array.dtype.kind == "f" and low >= 0 and high <= 1:
        return np.rint(array * 255).astype(np.uint8)
    if low >= 0 and high <= 255 and np.array_equal(levels := array.astype(np.uint8), array):
        return levels
    raise InputError(
        "grey levels must be integers from 0 to 255, uint16, or floats from 0 to 1; "
        f"these are {array.dtype} from {low} to {high}"
    )


def take_high_bits(levels: NDArray[Any], bits: int) -> Pixels:
    """Scale `levels`, integers of `bits` bits, to uint8."""
    if levels.min() < 0 or int(levels.max()) >> bits:
        raise InputError(
            f"the levels run from {levels.min()} to {levels.max()}, which {bits} bits cannot hold"
        )
    if bits < 8:
        return (levels * np.uint16(255) // ((1 << bits) - 1)).astype(np.uint8)
    return np.right_shift(levels, bits - 8, out=np.empty(levels.shape, np.uint8), casting="unsafe")


def is_sixteen_bit(array: NDArray[Any]) -> bool:
    return array.dtype.kind == "u" and array.dtype.itemsize == 2


def require_known_depth(maximum: int) -> None:
    """Reject a low 16-bit `maximum`, which may be a dark scene or a camera's 8, 10 or 12 bits."""
    if 0 < maximum < MIN_UNAMBIGUOUS_16_BIT:
        likely_bits = max(8, maximum.bit_length() + maximum.bit_length() % 2)
        raise InputError(
            f"the 16-bit levels reach only {maximum}, so their depth is unclear; read the image "
            f"with the bits in use, such as `bits={likely_bits}`, or `bits=16` for a dark scene, "
            "or scale it to 8 or 16 bits"
        )


def convert_to_eight_bits(images: Iterable[Any]) -> Iterator[Any]:
    """Yield `images` with 16-bit arrays reduced to 8 bits, then check their joint bit depth."""
    maximum = 0
    for image in images:
        if isinstance(image, np.ndarray) and is_sixteen_bit(image) and image.size:
            maximum = max(maximum, int(image.max()))
            image = take_high_bits(image, 16)
        yield image
    require_known_depth(maximum)
