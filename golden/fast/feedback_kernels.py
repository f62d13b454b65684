"""The hot loops of response feedback. Each runs one step for a batch of windows.

A bar is split into segments whose lengths fit a byte, since bytes compare twice as fast. Lengths
are laid out (classes * segments, windows), with `PADDING` elements after the last window.
"""

from typing import Any

import numpy as np
from numba import uint8, uint64

from .kernels import PADDING, Array, kernel
from .lookups import sum_rows

# Bar bits written to an address in one pass.
TAPS_PER_PASS = 4
SEGMENT_BITS = 255


@kernel
def set_bar_bits(
    taps: Array,
    weights: Array,
    lengths: Array,
    first: int,
    count: int,
    addresses: Array,
    offset: int,
) -> None:
    """Set the bar bits of `count` addresses from `offset` on, by `lengths` from `first` on.

    A row of `taps` is a RAM index, four segments and four thresholds; a segment longer than its
    threshold adds the matching weight.
    """
    padded_count = uint64((count + PADDING - 1) // PADDING * PADDING)
    for row in range(len(taps)):
        tap, out = taps[row], addresses[taps[row, 0], offset:]
        b0, b1 = lengths[tap[1], first:], lengths[tap[2], first:]
        b2, b3 = lengths[tap[3], first:], lengths[tap[4], first:]
        k0, k1, k2, k3 = uint8(tap[5]), uint8(tap[6]), uint8(tap[7]), uint8(tap[8])
        w0, w1, w2, w3 = weights[row, 0], weights[row, 1], weights[row, 2], weights[row, 3]
        keep_mask = ~(w0 | w1 | w2 | w3)
        for x in range(padded_count):
            out[x] = (
                (out[x] & keep_mask)
                | -(b0[x] > k0) & w0 | -(b1[x] > k1) & w1
                | -(b2[x] > k2) & w2 | -(b3[x] > k3) & w3
            )  # fmt: skip


@kernel
def compute_bar_lengths(
    responses: Array, maxima: Array, bar_bits: int, lengths: Array, first: int
) -> None:
    """Fill `lengths` from `first` on with `bar_bits * responses / maxima`, rounded half up."""
    count, segments = uint64(len(responses)), len(lengths) // len(maxima)
    totals = np.empty(count, np.int32)
    for label in range(len(maxima)):
        maximum = max(maxima[label], 1)
        for x in range(count):
            totals[x] = responses[x, uint64(label)]
        # Exact: the half keeps a quotient 2**-33 from any integer, more than the rounding error.
        slope, offset = bar_bits / maximum, (maximum + 0.5) / (2 * maximum)
        for x in range(count):
            totals[x] = np.int32(totals[x] * slope + offset)
        for segment in range(segments):
            out, segment_start = lengths[label * segments + segment, first:], segment * SEGMENT_BITS
            for x in range(count):
                out[x] = min(
                    max(np.int32(totals[x] - segment_start), np.int32(0)), np.int32(SEGMENT_BITS)
                )


@kernel
def run_step(
    bank: tuple[Any, ...],
    addresses: Array,
    responses: Array,
    before: Array,
    after: Array,
    first: int,
    run: int,
) -> None:
    """Run one step for each row of `responses`, from the bar lengths `before` to `after`.

    Both start at index `first`. Windows are processed `run` at a time, and `after` is offset by
    `run`, so that it can alias `before`. With `run=0`, all windows are one batch.
    """
    taps, weights, tables, maxima, bar_bits = bank
    for offset in range(0, len(responses), run or len(responses)):
        out = responses[offset : offset + (run or len(responses))]
        set_bar_bits(taps, weights, before, first + offset, len(out), addresses, offset)
        sum_rows(tables, addresses, offset, out, 0, len(out))
        compute_bar_lengths(out, maxima, bar_bits, after, first + offset + run)


@kernel
def retire_windows(
    max_steps: int,
    responses: Array,
    before: Array,
    lengths: Array,
    addresses: Array,
    indices: Array,
    step_counts: Array,
    results: tuple[Array, ...],
) -> int:
    """Store finished windows in `results`, compact the arrays, and return the active count."""
    final, steps, unsettled = results
    count = len(responses)
    has_changed = np.zeros(count, np.bool_)
    for segment in range(len(lengths)):
        old, new = before[segment], lengths[segment]
        for x in range(uint64(count)):
            has_changed[x] |= old[x] != new[x]

    is_active = np.empty(count, np.bool_)
    finished, finished_count = np.empty(count, np.uint32), 0
    for x in range(uint64(count)):
        step_counts[x] += 1
        is_active[x] = has_changed[x] & (step_counts[x] < max_steps)
    for x in range(uint64(count)):
        finished[uint64(finished_count)] = x
        finished_count += not is_active[x]
    for x in finished[:finished_count]:
        index = indices[x]
        steps[index], unsettled[index] = step_counts[x], has_changed[x]
        for label in range(uint64(final.shape[1])):
            final[index, label] = responses[x, label]

    active_count = count - finished_count
    sources, source_count = np.empty(count, np.uint32), 0
    for x in range(uint64(active_count), uint64(count)):
        sources[uint64(source_count)] = x
        source_count += is_active[x]
    destinations, sources = finished[:source_count], sources[:source_count]
    _copy_columns(addresses, destinations, sources)
    _copy_columns(lengths, destinations, sources)
    indices[destinations], step_counts[destinations] = indices[sources], step_counts[sources]
    return active_count


@kernel
def _copy_columns(rows: Array, destinations: Array, sources: Array) -> None:
    last = len(rows) - 1
    for first in range(0, len(rows), 4):  # copying a row twice is idempotent
        r0, r1 = rows[first], rows[min(first + 1, last)]
        r2, r3 = rows[min(first + 2, last)], rows[min(first + 3, last)]
        for index in range(uint64(len(destinations))):
            dst, src = destinations[index], sources[index]
            r0[dst], r1[dst], r2[dst], r3[dst] = r0[src], r1[src], r2[src], r3[src]
