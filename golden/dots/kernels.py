"""The hot loops, compiled by Numba. Import this module lazily.

Hot indices are unsigned, since Numba checks signed ones for wrap-around.
"""

import numpy as np
from numba import uint64

from ..fast.kernels import Array, kernel


@kernel
def rectify_difference(centre: Array, surround: Array, polarity: int, out: Array) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = max(polarity * (centre[y, x] - surround[y, x]), 0.0)


@kernel
def apply_hyperbolic_ratio(
    linear: Array, mean: Array, peak: float, semi_saturation: float, epsilon: float, out: Array
) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            s = linear[y, x]
            ratio = peak * s / (s + semi_saturation * (mean[y, x] + epsilon))
            out[y, x] = ratio if s > 0 else 0.0


@kernel
def apply_ring_test(
    response: Array, passing: Array, ring: Array, rows: Array, columns: Array, rho: float
) -> None:
    """Clear `passing` wherever a bilinear sample on `ring` reaches `rho` times the centre.

    `ring` holds (dy, dx) into `rows` and `columns`, the padded axes' mirrored indices.
    """
    floors = ring.astype(np.uint64)
    fractions = ring - floors
    candidates = np.empty(response.shape[1] + 1, np.uint64)
    one = uint64(1)
    for y in range(response.shape[0]):
        # Candidates are compacted after each sample without a branch, which would be mispredicted.
        count = uint64(0)
        for x in range(response.shape[1]):
            candidates[count] = x
            count += uint64(passing[y, x])
        passing[y] = False
        centre = response[y]
        for point in range(len(ring)):
            top = uint64(y) + floors[point, 0]
            upper, lower = response[rows[top]], response[rows[top + one]]
            shift, dy, dx = floors[point, 1], fractions[point, 0], fractions[point, 1]
            passed = uint64(0)
            for index in range(count):
                column = candidates[index]
                left, right = columns[column + shift], columns[column + shift + one]
                above = upper[left] + dx * (upper[right] - upper[left])
                below = lower[left] + dx * (lower[right] - lower[left])
                candidates[passed] = column
                passed += uint64(above + dy * (below - above) < rho * centre[column])
            count = passed
        for index in range(count):
            passing[y, candidates[index]] = True


@kernel
def suppress_non_maxima(
    rows: Array, columns: Array, radii: Array, order: Array, visited: Array, is_maximum: Array
) -> None:
    """Set `is_maximum` for each candidate with no earlier one in `order` within its radius."""
    for index in order:
        y, x, radius = rows[index], columns[index], radii[index]
        is_maximum[index] = not _has_mark_within(
            visited, y, x, min(radius, 1)
        ) and not _has_mark_within(visited, y, x, radius)
        visited[y, x] = True


@kernel
def _has_mark_within(marks: Array, y: int, x: int, radius: int) -> bool:
    for row in range(max(y - radius, 0), min(y + radius + 1, marks.shape[0])):
        for column in range(max(x - radius, 0), min(x + radius + 1, marks.shape[1])):
            if marks[uint64(row), uint64(column)]:
                return True
    return False


@kernel
def count_spots(rows: Array, columns: Array, offsets: Array, counts: Array) -> None:
    """Increment `counts`, up to 255, at each pixel from which an offset leads to a spot."""
    height, width = uint64(counts.shape[0]), uint64(counts.shape[1])
    for spot in range(len(rows)):
        row, column = rows[spot], columns[spot]
        for index in range(len(offsets)):
            y, x = uint64(row - offsets[index, 0]), uint64(column - offsets[index, 1])
            if y < height and x < width:
                counts[y, x] = min(counts[y, x] + 1, 255)


@kernel
def scale_spectrum(spectrum: Array, gain: Array, out: Array) -> None:
    """Multiply `spectrum` by the real `gain`, which NumPy would first convert to complex."""
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            value, factor = spectrum[y, x], gain[y, x]
            out[y, x] = complex(value.real * factor, value.imag * factor)


@kernel
def compute_modulus(
    values: Array, corner: tuple[int, int, int], left: int, width: int, out: Array
) -> None:
    """Write the modulus of `width` columns of `values` from `left` to `out` at `corner`."""
    top, plane, start = corner
    for y in range(len(values)):
        source, target = values[y, left : left + width], out[top + y, plane, start : start + width]
        for x in range(len(target)):
            target[x] = np.sqrt(source[x].real * source[x].real + source[x].imag * source[x].imag)


@kernel
def interleave_planes(planes: Array, top: int, left: int, features: Array) -> None:
    """Copy (rows, planes, columns) `planes` to (rows, columns, features) at `top`, `left`."""
    rows, count, columns = planes.shape
    for y in range(rows):
        source, target = planes[y], features[top + y, left : left + columns]
        for x in range(uint64(columns)):
            for plane in range(uint64(count)):
                target[x, plane] = source[plane, x]


@kernel
def slide_histograms(
    cells: Array, squares: Array, empty: Array, deltas: Array, bits: int, first: int, out: Array
) -> None:
    """Write energy, inertia and entropy to (rows, planes, columns) `out`, from plane `first`.

    `cells` and `squares` hold each pair's histogram bin and squared difference. Each column of
    windows has its own histogram, so a pair updates one run of adjacent counters. A counter is
    an index into `deltas`: what one more pair adds to sum(n ln n), in the high bits, and to
    sum(n^2), in the low `bits`. These are integers, so no rounding error accumulates.
    """
    rows, _, columns = out.shape
    pairs = cells.shape[1]
    height, width = cells.shape[0] - rows + 1, pairs - columns + 1
    total = 2.0 * height * width
    # Windows that overhang the tile are counted too, so that all runs have equal length.
    histograms = np.empty((len(empty), pairs + width - 1), np.uint16)
    for cell in range(len(empty)):
        histograms[cell] = empty[cell]
    sums = np.zeros(pairs + width - 1, np.int64)
    window_sums = sums[width - 1 :]
    changed = np.empty(pairs + 1, np.uint64)
    column_squares = np.zeros(pairs, np.int32)
    window_squares = np.empty(columns, np.int32)
    one, span = uint64(1), uint64(width)
    energy_unit, entropy_unit = 1 / total**2, 2.0 ** (bits - 46) / total
    log_total = np.log(total)

    for y in range(cells.shape[0]):
        entering = cells[y]
        for x in range(pairs):
            column_squares[x] += squares[y, x]
        if y < height:
            for index in range(uint64(pairs)):
                new = entering[index]
                for x in range(index, index + span):
                    sums[x] += deltas[histograms[new, x]]
                    histograms[new, x] += one
        else:
            leaving = cells[y - height]
            for x in range(pairs):
                column_squares[x] -= squares[uint64(y - height), x]
            count = uint64(0)
            for index in range(uint64(pairs)):
                changed[count] = index
                count += uint64(leaving[index] != entering[index])
            for index in changed[:count]:
                old, new = leaving[index], entering[index]
                for x in range(index, index + span):
                    old_state, new_state = histograms[old, x] - one, histograms[new, x]
                    histograms[old, x], histograms[new, x] = old_state, new_state + one
                    sums[x] += deltas[new_state] - deltas[old_state]
        if y >= height - 1:
            window_squares[:] = 0
            for index in range(span):
                for x in range(uint64(columns)):
                    window_squares[x] += column_squares[x + index]
            line = out[y - height + 1]
            energy, inertia, entropy = line[first], line[first + 1], line[first + 2]
            for x in range(columns):
                energy[x] = (window_sums[x] & ((1 << bits) - 1)) * energy_unit
                inertia[x] = window_squares[x] * (2 / total)
                entropy[x] = max(log_total - (window_sums[x] >> bits) * entropy_unit, 0.0)
