"""Frames as their files store them."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...support.errors import InputError

MAX_IMAGE_PIXELS = 250_000_000


class Frame(NamedTuple):
    # An array is (rows, columns, channels), of any type: grey or RGB, then any alpha.
    samples: Image.Image | NDArray[Any]
    bits: int | None = None  # in each of an array's samples, if the file declares it
    orientation: int = 1  # the Exif code
    mode: str | None = None  # Pillow's name for an array's channels, if they differ from these
    zero_is_white: bool = False


class ImageSource(NamedTuple):
    """An open file. Calling one of `frames` decodes it, until the iterator advances."""

    format: str
    length: int
    size: tuple[int, int]  # the first frame's width and height, as stored
    frames: Iterator[Callable[[], Frame]]
    rate: Fraction | None = None  # frames per second; the mean, if it varies
    durations: tuple[Fraction, ...] = ()  # each frame's, in seconds, if the rate varies
    may_be_deep: bool = False  # False if no frame has more than 8 bits in a sample

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]


def check_size(width: int, height: int) -> tuple[int, int]:
    if not width * height:
        raise InputError("the image has no pixels")
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(f"{width}x{height} is past the limit of {MAX_IMAGE_PIXELS:,} pixels")
    return width, height


def apply_orientation(array: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Rotate and mirror `array` by an Exif `orientation`."""
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    row_step = -1 if orientation in (3, 4, 7, 8) else 1
    column_step = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(array[::row_step, ::column_step])
