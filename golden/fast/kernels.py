"""The hot loops, compiled by Numba. Import this module lazily.

Indices are unsigned throughout: Numba checks signed ones for wrap-around, which stops LLVM from
vectorising. Addresses are laid out (tuples, windows), so one RAM stays in cache for a whole row.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit, uint8, uint64
from numpy.typing import NDArray

Array = NDArray[Any]


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and cache the machine code on disk if possible."""
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no writable cache directory
        compiled.enable_caching()
    return compiled


# Runs are rounded up to this, so that no scalar tail follows the vector loop.
# Both the bits and the addresses need this much trailing padding.
PADDING = 64


@njit(inline="always")
def _load_eight_offsets(offsets: Array, first: int, start: int) -> tuple[int, ...]:
    base = uint64(start)
    return (
        base + offsets[first], base + offsets[first + 1],
        base + offsets[first + 2], base + offsets[first + 3],
        base + offsets[first + 4], base + offsets[first + 5],
        base + offsets[first + 6], base + offsets[first + 7],
    )  # fmt: skip


@njit(inline="always")
def _gather_eight_bits(bits: Array, positions: tuple[int, ...], x: int) -> int:
    p0, p1, p2, p3, p4, p5, p6, p7 = positions
    low = bits[p0 + x] + 2 * bits[p1 + x] + 4 * bits[p2 + x] + 8 * bits[p3 + x]
    high = bits[p4 + x] + 2 * bits[p5 + x] + 4 * bits[p6 + x] + 8 * bits[p7 + x]
    return uint8(low + 16 * high)


@kernel
def compute_raster_addresses(
    bits: Array,
    offsets: Array,
    masks: Array,
    stride: int,
    columns: int,
    first: int,
    count: int,
    addresses: Array,
) -> None:
    """Fill `addresses` for `count` windows, from index `first` of a `columns`-wide raster."""
    completed = 0
    while completed < count:
        row, column = divmod(first + completed, columns)
        run = min(columns - column, count - completed)
        padded_count = uint64((run + PADDING - 1) // PADDING * PADDING)
        for ram in range(len(masks)):
            out, mask = addresses[ram, completed:], masks[ram]
            low = _load_eight_offsets(offsets[ram], 0, row * stride + column)
            if mask >> 8 == 1:  # nine inputs fill a block RAM, so this case is specialized
                ninth = uint64(row * stride + column) + offsets[ram, 8]
                for x in range(padded_count):
                    out[x] = (_gather_eight_bits(bits, low, x) | bits[ninth + x] << 8) & mask
                continue
            for x in range(padded_count):
                out[x] = _gather_eight_bits(bits, low, x) & mask
            if mask > 255:
                high = _load_eight_offsets(offsets[ram], 8, row * stride + column)
                for x in range(padded_count):
                    out[x] |= (_gather_eight_bits(bits, high, x) << 8) & mask
        completed += run


@kernel
def compute_scattered_addresses(
    bits: Array, offsets: Array, masks: Array, starts: Array, addresses: Array
) -> None:
    """Fill `addresses` for the windows whose first bits are at offsets `starts`."""
    for first in range(0, len(starts), 32):  # few enough windows to stay in cache for every RAM
        chunk = starts[first : first + 32]
        for ram in range(len(masks)):
            out, mask = addresses[ram, first:], masks[ram]
            low = _load_eight_offsets(offsets[ram], 0, 0)
            for x in range(uint64(len(chunk))):
                out[x] = _gather_eight_bits(bits, low, chunk[x]) & mask
            if mask >> 8 == 1:
                ninth = offsets[ram, 8]
                for x in range(uint64(len(chunk))):
                    out[x] |= bits[ninth + chunk[x]] << 8
            elif mask > 255:
                high = _load_eight_offsets(offsets[ram], 8, 0)
                for x in range(uint64(len(chunk))):
                    out[x] |= (_gather_eight_bits(bits, high, chunk[x]) << 8) & mask


@kernel
def find_max_counters(tables: Array) -> Array:
    """Return `tables.max(axis=1)`, which NumPy computes slowly for a short last axis."""
    maxima = np.zeros((len(tables), tables.shape[2]), tables.dtype)
    for ram in range(len(tables)):
        for label in range(uint64(tables.shape[2])):
            best = maxima[ram, label]
            for address in range(uint64(tables.shape[1])):
                best = max(best, tables[ram, address, label])
            maxima[ram, label] = best
    return maxima


@kernel
def increment_counters(tables: Array, label: int, limit: int, addresses: Array, count: int) -> None:
    """Increment each addressed counter of class `label`, saturating at `limit`."""
    rams = len(tables)
    # Interleaving four RAMs hides the store-to-load latency in a run of equal addresses.
    for ram in range(0, rams - 3, 4):
        c0, c1 = tables[ram, :, label], tables[ram + 1, :, label]
        c2, c3 = tables[ram + 2, :, label], tables[ram + 3, :, label]
        a0, a1 = addresses[ram], addresses[ram + 1]
        a2, a3 = addresses[ram + 2], addresses[ram + 3]
        for x in range(uint64(count)):
            _increment_saturating(c0, a0[x], limit)
            _increment_saturating(c1, a1[x], limit)
            _increment_saturating(c2, a2[x], limit)
            _increment_saturating(c3, a3[x], limit)
    for ram in range(rams - rams % 4, rams):
        c0, a0 = tables[ram, :, label], addresses[ram]
        for x in range(uint64(count)):
            _increment_saturating(c0, a0[x], limit)


@njit(inline="always")
def _increment_saturating(counters: Array, address: int, limit: int) -> None:
    counters[address] = min(counters[address] + 1, limit)


@kernel
def find_winners(responses: Array, maxima: Array, labels: Array) -> None:
    """Fill `labels` with the argmax of `responses / maxima`, by cross-multiplication."""
    # A class at a time over a run of windows: the loop is branchless and vectorises.
    run = 1024
    column = np.empty(run, np.int32)
    best_responses, best_maxima = np.empty(run, np.int32), np.empty(run, np.int32)
    for first in range(0, len(responses), run):
        chunk, best = responses[first : first + run], labels[first : first + run]
        best[:], best_maxima[:] = 0, maxima[0]
        for x in range(uint64(len(chunk))):
            best_responses[x] = chunk[x, 0]
        for label in range(uint64(1), uint64(len(maxima))):
            maximum = maxima[label]
            for x in range(uint64(len(chunk))):
                column[x] = chunk[x, label]
            for x in range(uint64(len(chunk))):
                response, best_response, best_maximum = column[x], best_responses[x], best_maxima[x]
                better = -np.int32(response * best_maximum > best_response * maximum)
                best[x] ^= (best[x] ^ uint8(label)) & better
                best_responses[x] = best_response ^ (best_response ^ response) & better
                best_maxima[x] = best_maximum ^ (best_maximum ^ maximum) & better


@kernel
def reject_ambiguous(
    responses: Array, maxima: Array, reject: int, unknown: int, labels: Array
) -> None:
    """Set `labels` to `unknown` where the winner's relative margin is at most `reject` / 256."""
    for x in range(uint64(len(labels))):
        best = labels[x]
        is_ambiguous = responses[x, best] == 0
        for label in range(uint64(len(maxima))):
            winner_product = responses[x, best] * maxima[label]
            other_product = responses[x, label] * maxima[best]
            # winner_product * reject >> 8, without overflowing 63 bits
            margin = (winner_product >> 8) * reject + ((winner_product & 255) * reject >> 8)
            is_ambiguous |= (label != best) & (winner_product - other_product <= margin)
        labels[x] = unknown if is_ambiguous else best


@kernel
def pool_rows(
    responses: Array,
    first: int,
    stride: int,
    partial_rows: Array,
    cell_rows: Array,
    column_sums: Array,
    results: Array,
) -> None:
    """Pool (classes, rows, columns) `responses` from row `first` into the completed `results`.

    For each class, `partial_rows` sums the rows of the incomplete cells, `cell_rows` is a ring
    buffer of the last `box` rows of cells, and `column_sums` is that buffer's sum.
    """
    for label in range(len(responses)):
        state = partial_rows[label], cell_rows[label], column_sums[label]
        _pool_class(responses[label], first, stride, state, results[:, :, label])


@njit(inline="always")
def _pool_class(
    responses: Array, first: int, stride: int, state: tuple[Array, ...], results: Array
) -> None:
    partial_row, cell_rows, column_sums = state
    box, cells, completed = uint64(len(cell_rows)), uint64(len(column_sums)), 0
    for row_index in range(first, first + len(responses)):
        row = responses[row_index - first]
        for x in range(uint64(len(row))):
            partial_row[x] += row[x]
        if (row_index + 1) % stride:
            continue
        oldest = cell_rows[row_index // stride % len(cell_rows)]
        if stride == 4:  # a constant stride vectorises
            _flush_cells(partial_row, 4, oldest, column_sums)
        elif stride == 8:
            _flush_cells(partial_row, 8, oldest, column_sums)
        else:
            _flush_cells(partial_row, stride, oldest, column_sums)
        partial_row.fill(0)
        if row_index // stride >= len(cell_rows) - 1:
            out, total = results[completed], 0
            for cell in range(box - uint64(1)):
                total += column_sums[cell]
            for cell in range(cells - box + uint64(1)):
                total += column_sums[cell + box - uint64(1)]
                out[cell] = total
                total -= column_sums[cell]
            completed += 1


@njit(inline="always")
def _flush_cells(partial_row: Array, stride: int, oldest: Array, column_sums: Array) -> None:
    for cell in range(uint64(len(oldest))):
        total = 0
        for column in range(uint64(stride)):
            total += partial_row[cell * uint64(stride) + column]
        column_sums[cell] += total - oldest[cell]
        oldest[cell] = total


@kernel
def quantize_samples(
    samples: Array, lows: Array, scales: Array, maximum: float, out: Array
) -> None:
    """Compute `Features.quantize_samples` in one pass."""
    for row in range(len(samples)):
        sample, quantized = samples[row], out[row]
        for x in range(uint64(len(lows))):
            quantized[x] = np.int32(
                min(max(np.rint((sample[x] - lows[x]) * scales[x]), 0.0), maximum)
            )
