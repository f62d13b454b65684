"""Section VI's operator: how far a window must move to see the same pixels again."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.checks import check_integer, refuse_nan_pixels, to_array
from ...support.errors import InputError
from ..design import Design
from ..engine import Engine

WINDOW = (16, 16)
LIMIT = 16
MAX_LIMIT = 255

Distances = NDArray[np.uint8]
_BAND_PIXELS = 1 << 19  # fits the cache through every shift


def periodicity_radii(
    image: ArrayLike, window: Iterable[int] | str = WINDOW, limit: int = LIMIT
) -> NDArray[np.float32]:
    """Return the mean of `periodicity_distances` at each position, exact in quarters.

    >>> periodicity_radii(np.tile(np.eye(3), (4, 4)), window=(3, 3))[4, 4].item()
    3.0
    """
    totals = periodicity_distances(image, window, limit).sum(axis=0, dtype=np.uint16)
    return np.divide(totals, 4, dtype=np.float32)


def periodicity_distances(
    image: ArrayLike, window: Iterable[int] | str = WINDOW, limit: int = LIMIT
) -> Distances:
    """Return (4, rows, columns): the minimum repeating shift north, south, west and east.

    A window repeats when every pixel, of bits or grey levels, is equal. A direction with no
    repeat nearer than `limit`, or than the image's edge, reads `limit`.
    """
    design = Design(window, classes=1)
    limit = check_integer("limit", limit, 1, MAX_LIMIT)
    pixels = to_array("an image", image)
    if pixels.ndim != 2 or min(design.result_shape(pixels.shape)) < 1:
        raise InputError(
            f"the image must be (rows, columns) and at least the window, {design.window}, "
            f"not {pixels.shape}"
        )
    refuse_nan_pixels(pixels)

    rows, columns = design.result_shape(pixels.shape)
    distances = np.empty((4, rows, columns), np.uint8)
    band_rows = max(_BAND_PIXELS // columns, 4 * (limit + design.window[0]))
    for top in range(0, rows, band_rows):
        above, bottom = min(top, limit), top + band_rows
        band = np.ascontiguousarray(pixels[top - above : bottom + limit + design.window[0]])
        down = _find_vertical_distances(band, design.window, limit)
        across = _find_vertical_distances(band.T, design.window[::-1], limit)
        for direction, band_distances in enumerate([*down, *(side.T for side in across)]):
            distances[direction, top:bottom] = band_distances[above : above + band_rows]
    return distances


def scanned_distances(
    engine: Engine, image: ArrayLike, positions: Iterable[tuple[int, int]], limit: int = LIMIT
) -> Distances:
    """Return (4, positions) `periodicity_distances` by the paper's procedure.

    At each (row, column), `engine` is cleared, learns that one window, and scans outwards for
    its maximum response.
    """
    pixels = engine.design.input.check_image(image)
    limit = check_integer("limit", limit, 1, MAX_LIMIT)
    height, width = engine.design.input.footprint
    distances = []
    for row, column in positions:
        check_integer("a position's row", row, 0, len(pixels) - height)
        check_integer("a position's column", column, 0, pixels.shape[1] - width)
        rows, columns = slice(row, row + height), slice(column, column + width)
        engine.clear()
        engine.train(pixels[rows, columns], 0)
        maximum = engine.max_response()[0]
        above, left = min(row, limit), min(column, limit)
        vertical = pixels[row - above : rows.stop + limit, columns]
        horizontal = pixels[rows, column - left : columns.stop + limit]
        for strip, start in (vertical, above), (horizontal, left):
            shifts = np.flatnonzero(engine.scan(strip)[..., 0] == maximum) - start
            distances += [side[side > 0].min(initial=limit) for side in (-shifts, shifts)]
    return np.array(distances, np.uint8).reshape(-1, 4).T


def _find_vertical_distances(
    pixels: NDArray[Any], window: tuple[int, ...], limit: int
) -> list[Distances]:
    """Return north and south distances. South from y is north from y + distance."""
    corners = pixels[window[0] - 1 :, window[1] - 1 :]
    north, south = (np.ones_like(corners, np.uint8) for _ in range(2))
    unmatched_north, unmatched_south = (np.ones_like(corners, np.bool_) for _ in range(2))
    for distance in range(1, limit):
        if distance < len(corners):
            differs = pixels[distance:] != pixels[:-distance]
            differs = _reduce_rows_or(_reduce_rows_or(differs, window[0]).T, window[1]).T
            unmatched_north[distance:] &= differs
            unmatched_south[:-distance] &= differs
        north += unmatched_north.view(np.uint8)
        south += unmatched_south.view(np.uint8)
    return [north, south]


def _reduce_rows_or(flags: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
    """Return the OR of each `count` consecutive rows, by doubling the span."""
    span = 1
    while span < count:
        step = min(span, count - span)
        flags, span = flags[step:] | flags[:-step], span + step
    return flags
