"""Splitting an image into overlapping bands that can be processed independently."""

from itertools import pairwise
from typing import NamedTuple

from .sizes import ceil_div


class Band(NamedTuple):
    """Along one axis, some results and the pixels that they depend on."""

    pixels: slice
    results: slice


def split_into_bands(
    results: range, max_length: int, footprint: int, stride: int = 1, min_count: int = 1
) -> list[Band]:
    """Split `results` evenly into bands. Each result needs `footprint` pixels, `stride` apart.

    >>> bands = split_into_bands(range(5), 3, 4, stride=2)
    >>> [(band.pixels.start, band.pixels.stop) for band in bands]
    [(0, 6), (4, 12)]
    """
    count = min(len(results), max(min_count, ceil_div(len(results), max(max_length, 1))))
    edges = [results.start + len(results) * index // count for index in range(count + 1)]
    return [
        Band(slice(start * stride, (stop - 1) * stride + footprint), slice(start, stop))
        for start, stop in pairwise(edges)
    ]
