"""Gaussian filters with mirrored borders, as products with banded matrices.

BLAS runs those several times faster than a convolution loop, in time linear in the image.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...support.threads import map_parallel, run_parallel
from .grey import Features, Floats, mirror_indices

# Each block is (outputs, inputs, matrix); together they filter one axis.
Band = list[tuple[slice, slice, Floats]]

_BLOCK = 16
_STRIP_BYTES = 1 << 21
_LOOKUPS_PER_PIXEL = 16  # the cost of one filter
# A wide Gaussian is nearly band-limited: from 3 samples per standard deviation, an
# 8-point Lagrange polynomial interpolates the rest to about 2e-5 of the input's range.
_SAMPLES_PER_WIDTH = 3
_NODES = np.arange(-3, 5)


def apply_blurs(image: Floats, widths: Sequence[float]) -> list[Floats]:
    """Return `image` filtered by a Gaussian of each standard deviation in `widths`."""
    lookups = _LOOKUPS_PER_PIXEL * len(widths) * image.size
    with _limit_blas_threads():
        return map_parallel(lookups, partial(_blur_and_decimate, image, 1), widths)


def smooth_planes(
    get_plane: Callable[[int], NDArray[Any]],
    widths: Sequence[float],
    shape: tuple[int, ...],
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> Features:
    """Return (rows, columns, planes): `get_plane(n)` blurred by `widths[n]`, to within 1e-4.

    The result is clipped to `bounds`.
    """
    step = max(1, int(min(widths) / _SAMPLES_PER_WIDTH))
    grid = np.zeros((*(_count_samples(side, step) for side in shape), len(widths)), np.float32)
    lookups = _LOOKUPS_PER_PIXEL * len(widths) * math.prod(shape)

    def sample_plane(index: int) -> None:
        if (plane := get_plane(index)).any():  # most channels of subunits are all zero
            grid[..., index] = _blur_and_decimate(plane, step, widths[index]).clip(*bounds)

    with _limit_blas_threads():
        map_parallel(lookups, sample_plane, range(len(widths)))
        return grid if step == 1 else _interpolate_grid(grid, shape, step, lookups, bounds)


def _interpolate_grid(
    grid: Features, shape: tuple[int, ...], step: int, lookups: int, bounds: tuple[float, float]
) -> Features:
    smooth = np.empty((*shape, grid.shape[2]), np.float32)
    wide = np.empty((len(grid), *smooth.shape[1:]), np.float32)
    vertical, horizontal = (_build_interpolation_band(side, step) for side in shape)

    def interpolate_columns(part: range) -> None:
        _filter_rows(horizontal, grid[part.start : part.stop], wide[part.start : part.stop])

    def interpolate_rows(part: range) -> None:
        for outputs, inputs, matrix in vertical[part.start : part.stop]:
            rows = smooth[outputs].reshape(len(matrix), -1)
            np.matmul(matrix, wide[inputs].reshape(matrix.shape[1], -1), out=rows)
            rows.clip(*bounds, out=rows)

    run_parallel(lookups, len(grid), interpolate_columns)
    run_parallel(lookups, len(vertical), interpolate_rows)
    return smooth


def _blur_and_decimate(image: NDArray[Any], step: int, width: float) -> Floats:
    """Blur `image` at every `step`th row and column, in strips of rows that fit the cache."""
    dtype = np.result_type(image, np.float32)
    image = image.astype(dtype, copy=False)
    vertical, horizontal = (_build_gaussian_band(side, width, step, dtype) for side in image.shape)
    blurred = np.empty([_count_samples(side, step) for side in image.shape], dtype)
    blocks = max(1, _STRIP_BYTES // (_BLOCK * image[0].nbytes))
    # Rows a power of two apart would alias in the cache.
    strip = np.empty((blocks * _BLOCK, image.shape[1] + 8), dtype)[:, :-8]
    for first in range(0, len(vertical), blocks):
        rows = blurred[first * _BLOCK : (first + blocks) * _BLOCK]
        for block_index, (_, inputs, matrix) in enumerate(vertical[first : first + blocks]):
            np.matmul(matrix, image[inputs], out=strip[block_index * _BLOCK :][: len(matrix)])
        _filter_rows(horizontal, strip[: len(rows)].T, rows.T)
    return blurred


def _filter_rows(band: Band, source: Floats, target: Floats) -> None:
    """Filter `source` into `target` along axis -2."""
    for outputs, inputs, matrix in band:
        np.matmul(matrix, source[..., inputs, :], out=target[..., outputs, :])


def _limit_blas_threads() -> Any:
    """Limit BLAS to one thread: on small products, a busy core stalls all its threads."""
    return _get_thread_controller().limit(limits=1, user_api="blas")


@cache
def _get_thread_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _count_samples(length: int, step: int) -> int:
    """Count the samples on an axis, including those beyond the ends that interpolation needs."""
    return length if step == 1 else math.ceil(length / step) + len(_NODES) - 1


@lru_cache(maxsize=64)
def _build_gaussian_band(
    length: int, width: float, step: int, dtype: np.dtype[np.floating]
) -> Band:
    radius = int(4 * width + 0.5)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / width) ** 2) if radius else np.ones(1)
    block = np.zeros((_BLOCK, (_BLOCK - 1) * step + len(taps)), dtype)
    for row in range(_BLOCK):
        block[row, row * step : row * step + len(taps)] = taps / taps.sum()
    first = (0 if step == 1 else _NODES[0] * step) - radius
    return _tile_block(block, first, _BLOCK * step, length, _count_samples(length, step))


@lru_cache(maxsize=16)
def _build_interpolation_band(length: int, step: int) -> Band:
    powers = np.arange(len(_NODES))
    fractions = np.arange(step) / step
    weights = fractions[:, None] ** powers @ np.linalg.inv(_NODES[:, None] ** powers)
    cells = math.ceil(_BLOCK / step)
    block = np.zeros((cells * step, cells + len(_NODES) - 1), np.float32)
    for cell in range(cells):
        block[cell * step : (cell + 1) * step, cell : cell + len(_NODES)] = weights
    return _tile_block(block, 0, cells, _count_samples(length, step), length)


def _tile_block(block: Floats, first: int, advance: int, inputs: int, outputs: int) -> Band:
    """Repeat `block` along an axis from input `first` on, and mirror it at the ends."""
    band = []
    for index, top in enumerate(range(0, outputs, len(block))):
        matrix = block[: outputs - top]
        start = first + index * advance
        stop = start + block.shape[1]
        if start < 0 or stop > inputs:
            sources = mirror_indices(start, stop, inputs)
            start, stop = int(sources.min()), int(sources.max()) + 1
            folded = np.zeros((len(matrix), stop - start), block.dtype)
            np.add.at(folded.T, sources - start, matrix.T)
            matrix = folded
        band.append((slice(top, top + len(matrix)), slice(start, stop), matrix))
    return band
