"""The hot loops of the encoder. Calls are coarse, as threads contend for the GIL between them.

Images are flattened and concatenated, with a row stride of `pitch`. A box's sum is stored at its
top-left pixel. Boxes that cross an edge are never read.
"""

import numpy as np
from numba import njit, uint64

from ..settings.encoder import CHANNELS
from .kernels import Array, kernel

_CHUNK = 8192  # values that fit the L1 cache
_WEIGHTS = tuple(CHANNELS.values())  # compile-time constants, so most multiplications fold


@kernel
def split_channels(pixels: Array, sums: Array) -> None:
    """Fill the first three rows of `sums` with the channels of RGB `pixels`."""
    first, second, third = sums[0], sums[1], sums[2]
    for x in range(uint64(len(first))):
        offset = uint64(3) * x
        colour = pixels[offset], pixels[offset + uint64(1)], pixels[offset + uint64(2)]
        first[x] = _mix_channels(colour, _WEIGHTS[0])
        second[x] = _mix_channels(colour, _WEIGHTS[1])
        third[x] = _mix_channels(colour, _WEIGHTS[2])


@njit(inline="always")
def _mix_channels(colour: tuple[int, ...], weights: tuple[int, ...]) -> np.int16:
    total = weights[0] * colour[0] + weights[1] * colour[1] + weights[2] * colour[2]
    return np.int16(total) >> weights[3]


@kernel
def sum_boxes(halves: Array, pitch: int, sums: Array) -> None:
    """Fill the last rows of `sums`, each from four half-size boxes: (row, side) in `halves`."""
    for index in range(len(halves)):
        smaller, side = sums[halves[index, 0]], halves[index, 1]
        right, below, both = smaller[side:], smaller[side * pitch :], smaller[side * (pitch + 1) :]
        out = sums[len(sums) - len(halves) + index]
        for x in range(uint64(len(both))):
            out[x] = smaller[x] + right[x] + below[x] + both[x]


@kernel
def combine_terms(sums: Array, terms: Array, start: int, pitch: int, out: Array) -> None:
    """Fill (rows, columns) `out` with a weighted sum of two terms, from pixel `start` on.

    `terms` is two of (row of `sums`, down, right, weight), then -1 for an absolute value or else 1.
    """
    first = sums[terms[0], start + terms[1] * pitch + terms[2] :]
    second = sums[terms[4], start + terms[5] * pitch + terms[6] :]
    first_weight, second_weight, sign = np.int16(terms[3]), np.int16(terms[7]), np.int16(terms[8])
    for y in range(len(out)):
        offset, row = uint64(y * pitch), out[y]
        for x in range(uint64(len(row))):
            total = np.int16(first_weight * first[offset + x] + second_weight * second[offset + x])
            row[x] = max(total, np.int16(sign * total))


@kernel
def threshold_planes(
    sums: Array, runs: Array, thresholds: Array, height: int, pitch: int, planes: Array
) -> None:
    """Fill (planes, images, rows, columns) `planes`. A row of `runs` is terms and a plane count."""
    count, images, rows, columns = planes.shape
    flat, step = planes.reshape(count, -1), max(1, _CHUNK // columns)
    values = np.empty(min(step, rows) * columns, np.int16)
    for image in range(images):
        for top in range(0, rows, step):
            chunk, first_plane = values[: min(step, rows - top) * columns], 0
            for run in runs:
                combine_terms(
                    sums, run, (image * height + top) * pitch, pitch, chunk.reshape(-1, columns)
                )
                for index in range(first_plane, first_plane + run[-1]):
                    out, threshold = (
                        flat[index, (image * rows + top) * columns :],
                        thresholds[index],
                    )
                    for x in range(uint64(len(chunk))):
                        out[x] = chunk[x] >= threshold
                first_plane += run[-1]


@kernel
def evaluate_gates(bits: Array, inputs: Array, counts: Array, outputs: Array) -> None:
    """`inputs` is (runs, gates, inputs). `counts` has each gate's input count and threshold."""
    sample_count = bits.shape[1]
    for run in range(len(inputs)):
        start, stop = sample_count * run // len(inputs), sample_count * (run + 1) // len(inputs)
        total = np.empty(stop - start, np.uint16)
        for gate in range(len(outputs)):
            output, threshold = outputs[gate, start:stop], np.uint16(counts[gate, 1])
            total[:] = 0
            for bit in inputs[run, gate, : counts[gate, 0]]:
                source = bits[bit, start:stop]
                for sample in range(np.uint64(len(total))):
                    total[sample] += source[sample]
            for sample in range(np.uint64(len(total))):
                output[sample] = total[sample] >= threshold
