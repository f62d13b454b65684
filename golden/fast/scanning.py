"""The whole data path, run on a band of rows at a time to bound memory."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...support.bands import split_into_bands
from ...support.bit_depth import Pixels
from ...support.sizes import ceil_div
from ...support.threads import run_parallel
from ..arrays.labels import Labels
from ..arrays.tables import Responses, Settling, Tables
from ..decision import Decision
from ..design import Design
from . import kernels
from .feedback_loop import CARRY_ROWS, run_carry, run_settle
from .ram_bank import RamBank
from .windows import RasterWindows, SelectedWindows, Windows

_BAND_BITS = 1 << 20  # of the planes: fits the cache, yet amortizes call overhead
_SAMPLES_PER_ROW = 448


class Scanner:
    """Inference on images and patterns, with a snapshot of the tables."""

    def __init__(self, design: Design, tables: Tables, bleach: int) -> None:
        self._design, self._bank = design, RamBank(design, tables, bleach)

    def scan_image(self, pixels: Pixels) -> Responses:
        shape = *self._design.result_shape(pixels.shape), self._design.class_count
        responses = np.empty(shape, np.int32)
        self._scan_bands(pixels, responses.__setitem__, None if self._design.pooling else responses)
        return responses

    def predict_labels(self, pixels: Pixels, offsets: Responses, reject: int) -> Labels:
        """Return one label per result, without storing all the responses."""
        labels = np.empty(self._design.result_shape(pixels.shape), np.uint8)
        maxima = self._bank.maxima * self._design.pooled_windows
        decision = Decision(self._design, maxima, offsets, reject)

        def store_labels(rows: slice, responses: Responses) -> None:
            labels[rows] = decision.choose_labels(responses)

        self._scan_bands(pixels, store_labels)
        return labels

    def settle_image(self, pixels: Pixels) -> Settling:
        assert self._design.feedback
        windows = RasterWindows(self._design, self._design.input.encode_bits(pixels))
        final = run_settle(self._bank, windows, self._design.feedback.max_steps)
        shape = windows.shape
        steps, unsettled = final.steps.reshape(shape), final.unsettled.reshape(shape)
        return Settling(final.responses.reshape(*shape, -1), steps, unsettled)

    def respond_to_patterns(self, patterns: Pixels) -> Responses:
        design, count = self._design, len(patterns)
        if not design.input.is_image and count:
            # As the pixels of an image, which is faster than one window at a time.
            columns = min(count, _SAMPLES_PER_ROW)
            padded = np.empty((count + -count % columns, patterns.shape[-1]), patterns.dtype)
            padded[:count], padded[count:] = patterns[:, 0, 0], 0
            image = padded.reshape(-1, columns, patterns.shape[-1])
            return self.scan_image(image).reshape(len(padded), -1)[:count]
        if design.pooling and count:
            # As one tall image, in which each pattern starts a new row of cells.
            cells = ceil_div(design.input.footprint[0], design.stride)
            tall = np.zeros((count, cells * design.stride, *patterns.shape[2:]), np.uint8)
            tall[:, : design.input.footprint[0]] = patterns
            return self.scan_image(tall.reshape(-1, *patterns.shape[2:]))[::cells, 0].copy()
        starts = np.arange(count) * math.prod(design.window)
        windows = SelectedWindows(design, design.input.encode_bits(patterns), starts)
        return self._respond_independently(windows)

    def _scan_bands(
        self,
        pixels: Pixels,
        callback: Callable[[slice, Responses], None],
        out: Responses | None = None,
    ) -> None:
        """Call `callback` with each row slice and its responses, possibly from several threads.

        Responses are computed directly into `out` where that saves a copy.
        """
        design = self._design
        rows, columns = design.window_shape(pixels.shape)
        depth = max(design.input.plane_count, design.class_count)
        footprint_rows = design.input.window_footprint[0]
        min_height = footprint_rows * (7 if design.encoder else 1)  # bands overlap
        height = max(_BAND_BITS // (columns * depth), min_height)
        delay = design.feedback.delay if design.feedback and design.feedback.mode == "carry" else 0
        if delay:
            height = max(height, CARRY_ROWS)

        def process_part(part: range) -> None:
            pooling = _RunningPooling(design, columns) if design.pooling else None
            next_row, end = part.start, (part.stop - 1) * design.stride + design.pooled_side
            window_rows = range(part.start * design.stride, end)
            for band, windows in split_into_bands(window_rows, height, footprint_rows):
                # Nothing large outlives its band, so the allocator reuses the memory.
                band_out = None if out is None else out[windows]
                responses = self._scan_band(pixels[band], delay, band_out)
                if pooling:
                    responses = pooling.push_rows(responses)
                callback(slice(next_row, next_row + len(responses)), responses)
                next_row += len(responses)

        lookups = rows * columns * design.tuple_count
        run_parallel(lookups, design.result_shape(pixels.shape)[0], process_part)

    def _scan_band(self, pixels: Pixels, delay: int, out: Responses | None) -> Responses:
        """Return the (rows, columns, classes) responses of every window, before pooling."""
        design, bits = self._design, self._design.input.encode_bits(pixels)
        if delay:
            return run_carry(self._bank, bits, delay)
        windows = RasterWindows(design, bits)
        if design.pooling and not design.feedback:
            # Pooling takes a class at a time, and is faster on narrow integers.
            dtype: Any = np.uint16 if design.window_response_bits <= 16 else np.int32
            out = np.empty((windows.count, design.class_count), dtype, "F")
        elif out is not None:
            out = out.reshape(windows.count, -1)
        return self._respond_independently(windows, out).reshape(*windows.shape, -1)

    def _respond_independently(self, windows: Windows, out: Responses | None = None) -> Responses:
        """Return (windows, classes) responses, with no state carried between windows."""
        feedback = self._design.feedback
        if feedback and feedback.mode == "settle":
            return run_settle(self._bank, windows, feedback.max_steps).responses
        return self._bank.compute_responses(windows, out)


class _RunningPooling:
    """Pooling by running sums, so that the cost per window is independent of the box size."""

    def __init__(self, design: Design, columns: int) -> None:
        assert design.pooling
        self._stride, self._box = design.pooling.stride, design.pooling.box
        cells, classes = columns // self._stride, design.class_count
        self._partial_rows = np.zeros((classes, columns), np.int32)
        self._cell_rows = np.zeros((classes, self._box, cells), np.int32)
        self._column_sums = np.zeros((classes, cells), np.int32)
        self._result_row = cells - self._box + 1, classes
        self._row_count = 0

    def push_rows(self, responses: Responses) -> Responses:
        """Add rows of window `responses`, and return the result rows that they complete."""
        first, self._row_count = self._row_count, self._row_count + len(responses)
        before = max(first // self._stride - self._box + 1, 0)
        after = max(self._row_count // self._stride - self._box + 1, 0)
        results = np.empty((after - before, *self._result_row), np.int32)
        by_class = np.ascontiguousarray(responses.transpose(2, 0, 1))
        state = self._partial_rows, self._cell_rows, self._column_sums
        kernels.pool_rows(by_class, first, self._stride, *state, results)
        return results
