"""The hot loops of learning a mapping. A candidate bit is `bins[row] > threshold`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, int32, types, uint8, uint16, uint64
from numba.extending import intrinsic

from ..fast.kernels import Array, kernel

_BLOCK_SAMPLES = 2048  # their bins and addresses stay in the cache from table to table
_MAX_LOG_ODDS = 30  # beyond it the gradients would be denormal, which is slow


@intrinsic
def _bitcast_to_float(_: Any, bits: Any) -> Any:
    def generate_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.FloatType())

    return types.float32(types.int32), generate_ir


@kernel
def _approximate_exp(value: float) -> float:
    """`exp` to four digits. Unlike the library's, it vectorizes."""
    exponent = min(max(value, float32(-_MAX_LOG_ODDS)), float32(_MAX_LOG_ODDS)) * float32(1.442695)
    integer = np.floor(exponent)
    x = exponent - integer
    power = float32(1) + x * (float32(0.695502) + x * (float32(0.22627) + x * float32(0.078024)))
    return power * _bitcast_to_float(int32(int32(integer) + int32(127) << int32(23)))


@kernel
def compute_addresses(bins: Array, inputs: Array, start: int, addresses: Array) -> None:
    """Fill `addresses` from sample `start` on. `inputs` is a table's (row, threshold) pairs."""
    addresses[:] = 0
    for position in range(len(inputs)):
        row, threshold = bins[inputs[position, 0]][start:], uint8(inputs[position, 1])
        bit = uint16(1 << position)
        for sample in range(uint64(len(addresses))):
            addresses[sample] |= bit if row[sample] > threshold else uint16(0)


@kernel
def add_table(values: Array, addresses: Array, start: int, scores: Array) -> None:
    """Add the addressed (outputs, words) `values` to `scores`, from sample `start` on."""
    for output in range(len(values)):
        table, row = values[output], scores[output][start:]
        for sample in range(uint64(len(addresses))):
            row[sample] += table[addresses[sample]]


@kernel
def add_tables(bins: Array, inputs: Array, values: Array, scores: Array) -> None:
    """Add the output of each table to the (outputs, samples) `scores`."""
    buffer = np.empty(_BLOCK_SAMPLES, np.uint16)
    for start in range(0, bins.shape[1], _BLOCK_SAMPLES):
        addresses = buffer[: bins.shape[1] - start]
        for table in range(len(values)):
            compute_addresses(bins, inputs[table], start, addresses)
            add_table(values[table], addresses, start, scores)


@kernel
def compute_residuals(scores: Array, labels: Array, weights: Array, residuals: Array) -> None:
    """Fill `residuals` with the negative gradient of the weighted softmax cross-entropy.

    With one row of `residuals`, `scores` is that class's and the log-sum-exp of all the others.
    """
    sample_count = uint64(len(labels))
    if len(residuals) == 1:
        own, others, row = scores[0], scores[1], residuals[0]
        for i in range(sample_count):
            probability = float32(1) / (float32(1) + _approximate_exp(others[i] - own[i]))
            row[i] = (float32(labels[i] == 0) - probability) * weights[i]
        return
    maxima, totals = scores[0].copy(), np.zeros(len(labels), np.float32)
    for label in range(1, len(scores)):
        own = scores[label]
        for i in range(sample_count):
            maxima[i] = max(maxima[i], own[i])
    for label in range(len(scores)):
        own, row = scores[label], residuals[label]
        for i in range(sample_count):
            row[i] = _approximate_exp(own[i] - maxima[i])
            totals[i] += row[i]
    for label in range(len(scores)):
        row = residuals[label]
        for i in range(sample_count):
            row[i] = (float32(labels[i] == uint8(label)) - row[i] / totals[i]) * weights[i]


@kernel
def sum_by_address(values: Array, addresses: Array, sums: Array) -> None:
    """Add the (outputs, samples) `values` to the (outputs, words) `sums`."""
    for output in range(len(values)):
        row, totals = values[output], sums[output]
        for sample in range(uint64(len(addresses))):
            totals[addresses[sample]] += row[sample]


@kernel
def resample_residuals(residuals: Array, unit: float, phase: float, draws: Array) -> Any:
    """Round `residuals` to multiples of `unit` by systematic resampling; count those not 0.

    Each row of `draws` gets a sample's index, 2 * output + (1 if positive), and the multiple.
    """
    scale, position = float32(65536 / unit), uint64(phase * 65536)
    count, previous = uint64(0), uint64(0)
    for output in range(len(residuals)):
        row = residuals[output]
        for sample in range(uint64(len(row))):
            position += uint64(np.int64(abs(row[sample]) * scale))
            reached = position >> uint64(16)
            draws[count, 0], draws[count, 1] = sample, 2 * output + (row[sample] > 0)
            draws[count, 2] = reached - previous
            count += uint64(reached != previous)
            previous = reached
    return np.int64(count)


@kernel
def take_columns(array: Array, rows: Array, columns: Array) -> Array:
    """`array[np.ix_(rows, columns)]`, several times as fast."""
    taken = np.empty((len(rows), len(columns)), np.uint8)
    for index in range(len(rows)):
        source, target = array[rows[index]], taken[index]
        for column in range(uint64(len(columns))):
            target[column] = source[uint64(columns[column])]
    return taken


@kernel
def transpose_rows(array: Array, rows: Array) -> Array:
    """`array[rows].T` in C order, several times as fast."""
    transposed = np.empty((array.shape[1], len(rows)), np.uint8)
    for start in range(0, len(rows), 64):
        block = rows[start : start + 64]
        for column in range(uint64(array.shape[1])):
            target = transposed[column][start:]
            for index in range(uint64(len(block))):
                target[index] = array[uint64(block[index]), column]
    return transposed


@kernel
def fill_histograms(
    sample_bins: Array,
    samples: Array,
    cells: Array,
    counts: Array,
    histograms: Array,
    totals: Array,
) -> None:
    """Add each draw's count to its cell's total, and to its (bin - 1, row) entries in that cell.

    The histogram of a cell whose total is 0 is left undefined, since most cells may be empty.
    """
    row_count = uint64(sample_bins.shape[1])
    totals[:] = 0
    for draw in range(len(samples)):
        cell, count, bins = uint64(cells[draw]), uint16(counts[draw]), sample_bins[samples[draw]]
        histogram = histograms[cell]
        if totals[cell] == 0:
            histogram[:] = 0
        totals[cell] += count
        if len(histogram) == 1:  # bits need no scatter, so this vectorizes
            ones = histogram[0]
            for row in range(row_count):
                ones[row] += uint16(count * bins[row])
        else:
            for row in range(row_count):
                histogram[uint64(max(bins[row], 1) - 1), row] += count if bins[row] else uint16(0)


@kernel
def add_gains(histograms: Array, totals: Array, stride: int, ridge: float, gains: Array) -> None:
    """Add to the (thresholds, rows) `gains` what each candidate bit gains by splitting every cell.

    Cells alternate between negative and positive residuals. Those `stride` apart are merged first,
    which frees an address bit; 0 merges none. The gain is Newton's, with the residuals' magnitude
    as the Hessian. With a `ridge` of 0 it is the first-order gain of a one-bit table.
    """
    row_count = uint64(gains.shape[1])
    empty = np.zeros(gains.shape, np.uint16)
    sums, sizes = np.empty(gains.shape[1], np.float32), np.empty(gains.shape[1], np.float32)
    for cell in range(0, len(totals), 2):
        if stride and cell // stride % 2:
            continue
        twin = cell + stride
        minus, plus = totals[cell], totals[cell + 1]
        twin_minus = totals[twin] if stride else float32(0)
        twin_plus = totals[twin + 1] if stride else float32(0)
        total_sum, total_size = plus + twin_plus, minus + twin_minus
        total_sum, total_size = total_sum - total_size, total_sum + total_size
        if total_size == 0:
            continue
        sums[:], sizes[:] = 0, 0
        for threshold in range(len(gains) - 1, -1, -1):
            a = (histograms[cell] if minus else empty)[threshold]
            b = (histograms[twin] if twin_minus else empty)[threshold]
            c = (histograms[cell + 1] if plus else empty)[threshold]
            d = (histograms[twin + 1] if twin_plus else empty)[threshold]
            gain = gains[threshold]
            for row in range(row_count):
                negative = float32(uint16(a[row] + b[row]))
                positive = float32(uint16(c[row] + d[row]))
                high, size = sums[row] + positive - negative, sizes[row] + positive + negative
                sums[row], sizes[row], low = high, size, total_sum - high
                if ridge:
                    high_size, low_size = size + float32(ridge), total_size - size + float32(ridge)
                    gain[row] += (high * high * low_size + low * low * high_size) / (
                        high_size * low_size
                    )
                else:
                    gain[row] += abs(high) + abs(low)


@kernel
def shrink_newton_steps(sums: Array, ridge: float, min_gain: float) -> Array:
    """Return each entry's Newton step, from the (2, outputs, words) residuals and Hessians.

    Each is shrunk towards its parent, the entry without the highest address bit, so that a rare
    address gets a coarser table's estimate. It stays there unless it gains more than `min_gain`.
    """
    _, output_count, word_count = sums.shape
    steps = np.zeros((output_count, word_count), np.float32)
    # The node at index `size + address` covers the words whose low bits are that address.
    tree = np.empty((2, 2 * word_count), np.float32)
    for output in range(output_count):
        size, row = word_count, steps[output]
        tree[:, size:] = sums[:, output]
        while size > 1:
            size //= 2
            for address in range(size):
                for term in range(2):
                    low, high = tree[term, 2 * size + address], tree[term, 3 * size + address]
                    tree[term, size + address] = low + high
        row[0] = tree[0, 1] / (tree[1, 1] + ridge)
        while size < word_count:
            size *= 2
            for address in range(size - 1, -1, -1):
                prior, node = row[address % (size // 2)], size + address
                residual = tree[0, node] - tree[1, node] * prior
                change = residual / (tree[1, node] + ridge)
                row[address] = prior + change * max(1 - min_gain / (residual * change + 1e-20), 0)
    return steps
