"""Numba kernels for sampling and fitting. Arrays hold classes in groups of `LANES` floats."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from ..fast.kernels import Array, kernel

LANES = 8


@intrinsic
def _add_row(_: Any, target: Any, target_index: Any, source: Any, index: Any) -> Any:
    """Add a `source` row to a `target` row as one vector; Numba leaves such short rows scalar."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def get_row(first: int) -> Any:
            array = context.make_array(signature.args[first])(context, builder, arguments[first])
            rows = builder.bitcast(array.data, vector.as_pointer())
            return builder.gep(rows, [arguments[first + 1]])

        total = builder.fadd(builder.load(get_row(0), align=4), builder.load(get_row(2), align=4))
        builder.store(total, get_row(0), align=4)

    rows = types.Array(types.float32, 2, "C")
    return types.void(rows, types.uint64, rows, types.uint64), generate_code


@kernel
def add_addressed_rows(
    weights: Array, addresses: Array, batch_indices: Array, scores: Array, transpose: bool
) -> None:
    """Add the `weights` that the batch addresses to its cells' `scores`, or the `transpose`."""
    _, rams, reads, cells = addresses.shape
    for ram in range(uint64(rams)):
        table = weights[ram]
        for position in range(uint64(len(batch_indices))):
            sample, first = uint64(batch_indices[position]), position * uint64(cells)
            for read in range(uint64(reads)):
                for cell in range(uint64(cells)):
                    address = uint64(addresses[sample, ram, read, cell])
                    if transpose:
                        _add_row(table, address, scores, first + cell)
                    else:
                        _add_row(scores, first + cell, table, address)


@kernel
def apply_adam_step(
    weights: Array, gradients: Array, means: Array, squares: Array, rates: Array
) -> None:
    """Update the flat `weights` by AdamW, and clear `gradients`."""
    rate, decay, mean_rate, square_rate, epsilon = rates[0], rates[1], rates[2], rates[3], rates[4]
    tiny = np.float32(1e-15)  # keeps the averages clear of denormal numbers, which are slow
    for index in range(uint64(len(weights))):
        gradient = gradients[index] + tiny
        mean = means[index] + mean_rate * (gradient - means[index])
        square = squares[index] + square_rate * (gradient * gradient - squares[index])
        weights[index] = decay * weights[index] - rate * mean / (np.sqrt(square) + epsilon)
        means[index], squares[index], gradients[index] = mean, square, 0


@kernel
def _reflect_index(index: int, length: int) -> int:
    if 0 <= index < length:
        return uint64(index)
    index %= 2 * length
    return uint64(min(index, 2 * length - 1 - index))


@kernel
def _compute_taps(fraction: float, sharpness: float) -> tuple[float, float, float, float]:
    """Return four interpolation weights, `fraction` past the second: linear to cubic."""
    rest = 1 - fraction
    curvature = 0.5 * sharpness * fraction * rest
    return (
        -curvature * rest,
        rest + curvature * (2 - 3 * fraction),
        fraction + curvature * (2 - 3 * rest),
        -curvature * fraction,
    )


@kernel
def resample_tiles(image: Array, transforms: Array, tile_indices: Array, tiles: Array) -> None:
    """Fill `tiles[tile_indices]` from a (rows, columns, channels) `image`, reflected at its edges.

    A transform is the centre's row and column, the step down and right, the sharpness (0 for
    linear interpolation, 1 for cubic), and then each channel's gain.
    """
    height, width, channels = image.shape
    _, rows, columns, _ = tiles.shape
    for tile_index in tile_indices:
        transform, tile = transforms[tile_index], tiles[tile_index]
        down, right, sharpness, gains = transform[2], transform[3], transform[4], transform[5:]
        for row in range(rows):
            v, u = row - (rows - 1) // 2, -((columns - 1) // 2)
            y0, x0 = transform[0] + v * right + u * down, transform[1] - v * down + u * right
            if down == 0 and right == 1:
                line, left = _reflect_index(int(y0), height), int(x0)
                for column in range(columns):
                    index = _reflect_index(left + column, width)
                    for channel in range(uint64(channels)):
                        intensity = min(image[line, index, channel] * gains[channel] + 0.5, 255.0)
                        tile[uint64(row), uint64(column), channel] = intensity
                continue
            for column in range(columns):
                y, x = y0 + column * down, x0 + column * right
                top, left = int(np.floor(y)), int(np.floor(x))
                row_taps = _compute_taps(y - top, sharpness)
                column_taps = _compute_taps(x - left, sharpness)
                a, b = _reflect_index(left - 1, width), _reflect_index(left, width)
                c, d = _reflect_index(left + 1, width), _reflect_index(left + 2, width)
                for channel in range(uint64(channels)):
                    intensity = 0.0
                    for tap in range(4):
                        line = _reflect_index(top - 1 + tap, height)
                        intensity += row_taps[tap] * (
                            column_taps[0] * image[line, a, channel]
                            + column_taps[1] * image[line, b, channel]
                            + column_taps[2] * image[line, c, channel]
                            + column_taps[3] * image[line, d, channel]
                        )
                    intensity = max(0.0, min(intensity * gains[channel] + 0.5, 255.0))
                    tile[uint64(row), uint64(column), channel] = intensity
