"""Uniform subsampling of examples that exceed the memory budget."""

import math
from collections.abc import Iterator
from itertools import count

from ...support.sizes import ceil_div

Box = tuple[slice, slice]

MAX_PIXELS = 64_000_000  # of all the examples together
_MIN_SIDE = 512  # a frame is skipped rather than cropped smaller than this square


class Subsampler:
    """Keeps a crop of every frame, or of evenly spaced frames if the crops would be small."""

    def __init__(self, pixels: int, budget: int) -> None:
        self.share = min(1, budget / pixels)
        self._credit = 0.0
        self._crop_indices = count()

    def select_frames(self, frames: int, pixels: int) -> Iterator[bool]:
        """Yield whether to keep each of the next `frames`, which have `pixels` pixels each."""
        for _ in range(frames):
            self._credit += self.share * pixels
            if is_kept := self._credit > 0:
                self._credit -= self._get_crop_area(pixels)
            yield is_kept

    def choose_crop(self, shape: tuple[int, ...], centre: tuple[int, ...] | None = None) -> Box:
        """Choose a crop around `centre`, or at a new position on each call."""
        rows, columns = shape[:2]
        area = self._get_crop_area(rows * columns)
        height = min(rows, max(math.isqrt(area), ceil_div(area, columns)))
        width = min(columns, ceil_div(area, height))
        # Steps of these irrational sizes cover a square evenly.
        index = next(self._crop_indices)
        top = (0.5 + 0.7548777 * index) % 1 * (rows - height)
        left = (0.5 + 0.5698403 * index) % 1 * (columns - width)
        if centre:
            top = min(max(0, centre[0] - height // 2), rows - height)
            left = min(max(0, centre[1] - width // 2), columns - width)
        return slice(int(top), int(top) + height), slice(int(left), int(left) + width)

    def _get_crop_area(self, pixels: int) -> int:
        return max(round(self.share * pixels), min(pixels, _MIN_SIDE**2))
