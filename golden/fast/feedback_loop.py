"""The feedback loop of the golden model, closed around a RAM bank."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...support.bands import split_into_bands
from ...support.bit_depth import Pixels
from ...support.sizes import ceil_div
from ...support.threads import run_parallel
from ..arrays.tables import Responses, Settling
from ..design import Design
from . import feedback_kernels, kernels
from .feedback_kernels import SEGMENT_BITS, TAPS_PER_PASS
from .ram_bank import RamBank
from .windows import Addresses, RasterWindows, Windows

Lengths = NDArray[np.uint8]
CARRY_ROWS = 512  # `run_carry` vectorises along columns, so they must be long


def run_settle(bank: RamBank, windows: Windows, max_steps: int) -> Settling:
    """Iterate each window from empty bars to a fixed point. Return one row per window."""
    results = Settling(
        np.empty((windows.count, bank.design.class_count), np.int32),
        np.empty(windows.count, np.uint8),
        np.empty(windows.count, np.bool_),
    )
    loop = _FeedbackStep(bank)

    def process_part(part: range) -> None:
        # Refilling the batch keeps it large while a few limit cycles run to `max_steps`.
        active = None
        for block, addresses in windows.iter_blocks(part):
            active = active or _ActiveWindows(loop, addresses, max_steps, results)
            active.add_block(block, addresses)
            active.step_until(active.overlap if block.stop < part.stop else 0)

    windows.run_parallel(windows.count, process_part)
    return results


def run_carry(bank: RamBank, bits: Pixels, delay: int) -> Responses:
    """Run one step at each window of `bits`, with the bars from `delay` windows to its left."""
    design, loop = bank.design, _FeedbackStep(bank)
    rows, columns = bits.shape[1] - design.window[0] + 1, bits.shape[2] - design.window[1] + 1
    responses = np.empty((rows, columns, design.class_count), np.int32)
    window_dtype = np.dtype((np.void, responses.strides[1]))  # NumPy transposes these quickly

    def process_part(part: range) -> None:
        # Rows are independent, so windows are taken down the columns of a band of rows.
        for lines, results in split_into_bands(part, CARRY_ROWS, design.window[0]):
            height = results.stop - results.start
            windows = RasterWindows(design, bits[..., lines, :], by_column=True)
            lag = height * min(delay, columns)
            band = np.empty((windows.count, design.class_count), np.int32)
            lengths = loop.create_empty_bars(lag + windows.count)
            for block, addresses in windows.iter_blocks(range(windows.count)):
                loop.step(addresses, band[block], lengths, lengths, block.start, lag)
            by_column = band.view(window_dtype).reshape(columns, height)
            responses[results].view(window_dtype)[..., 0] = by_column.T

    run_parallel(rows * columns * design.tuple_count, rows, process_part)
    return responses


class _FeedbackStep:
    """One step: bars to addresses, then addresses to responses and new bars."""

    def __init__(self, bank: RamBank) -> None:
        design = bank.design
        tables = *_build_taps(design), bank.tables, bank.maxima, design.bar_bits
        self.step = partial(feedback_kernels.run_step, tables)
        self._segment_count = design.class_count * _count_segments(design)

    def create_empty_bars(self, count: int) -> Lengths:
        return np.zeros((self._segment_count, count + kernels.PADDING), np.uint8)


class _ActiveWindows:
    """The windows that are still settling: one block, and the unsettled rest of earlier ones."""

    def __init__(
        self, loop: _FeedbackStep, block: Addresses, max_steps: int, results: Settling
    ) -> None:
        self._loop, self._max_steps, self._results = loop, max_steps, tuple(results)
        self.overlap = block.shape[1] // 4
        capacity = block.shape[1] + self.overlap
        self._count = 0
        self._indices = np.empty(capacity, np.uint64)
        self._step_counts = np.empty(capacity, np.uint8)
        self._addresses: Any = np.empty((len(block), capacity), block.dtype)
        self._responses = np.empty((capacity, results.responses.shape[1]), np.int32)
        self._before = loop.create_empty_bars(capacity)
        self._after = loop.create_empty_bars(capacity)

    def add_block(self, block: slice, addresses: Addresses) -> None:
        count = block.stop - block.start
        new = slice(self._count, self._count + count)
        self._addresses[:, new] = addresses[:, :count]
        self._indices[new] = np.arange(block.start, block.stop)
        self._step_counts[new] = self._before[:, new] = 0
        self._count = new.stop

    def step_until(self, remaining_count: int) -> None:
        while self._count > remaining_count:
            responses = self._responses[: self._count]
            self._loop.step(self._addresses, responses, self._before, self._after, 0, 0)
            self._count = feedback_kernels.retire_windows(
                self._max_steps, responses, self._before, self._after,
                self._addresses, self._indices, self._step_counts, self._results,
            )  # fmt: skip
            self._before, self._after = self._after, self._before


def _count_segments(design: Design) -> int:
    return ceil_div(design.bar_bits, SEGMENT_BITS)


@lru_cache(maxsize=8)
def _build_taps(design: Design) -> tuple[NDArray[np.uint32], NDArray[Any]]:
    """Return the bar bits of every RAM for `set_bar_bits`. Short rows are padded with weight 0."""
    taps, weights = [], []
    for ram, members in enumerate(design.mapping):
        ram_taps = []
        for bit, input_index in enumerate(members):
            if position := design.locate_bar_input(input_index):
                segment, threshold = divmod(position[1], SEGMENT_BITS)
                segment += position[0] * _count_segments(design)
                ram_taps.append((segment, threshold, 1 << bit))
        ram_taps += [(0, 0, 0)] * (-len(ram_taps) % TAPS_PER_PASS)
        for start in range(0, len(ram_taps), TAPS_PER_PASS):
            segments, thresholds, row = zip(*ram_taps[start : start + TAPS_PER_PASS], strict=True)
            taps.append((ram, *segments, *thresholds))
            weights.append(row)
    address_type = np.uint8 if design.tuple_size <= 8 else np.uint16
    rows = np.array(taps, np.uint32).reshape(-1, 1 + 2 * TAPS_PER_PASS)  # there may be none
    return rows, np.array(weights, address_type).reshape(-1, TAPS_PER_PASS)
