"""Streams images and patterns through a core as beats, in tiles that fit its largest frame."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ...golden.arrays.labels import Labels, Positions
from ...hdl.core import beats
from ...hdl.core.beats import NOT_LEARNED, Beats, Results
from ...hdl.core.register_map import Register
from ...support.bands import Band, split_into_bands
from ...support.bit_depth import Pixels
from ...support.errors import InputError, ToolError
from .registers import CoreRegisters

# The source pixels of a tile, and the target region of its results.
Tile = tuple[tuple[slice, slice], tuple[slice, slice]]
_TILE_PIXELS = 1 << 21


class FrameStreamer:
    """The two streams of a core. Frames are shaped (count, rows, columns, ...)."""

    def __init__(self, registers: CoreRegisters) -> None:
        self._registers, self._plan, self._design = registers, registers.plan, registers.plan.design

    def allocate_results(self, *shape: int) -> Results:
        classes = self._design.class_count if "responses" in self._plan.result else 0
        responses = np.empty((*shape, classes), np.int32)
        return Results(np.empty(shape, np.uint8), responses, np.empty(shape, np.uint8))

    def iter_tiles(
        self, shape: tuple[int, ...], footprint: tuple[int, int], stride: int, min_bands: int = 1
    ) -> Iterator[Tile]:
        hardware, feedback = self._plan.hardware, self._design.feedback
        if shape[1] > hardware.max_width and feedback and feedback.mode == "carry":
            raise InputError(
                f"the image is {shape[1]} pixels wide and the circuit takes {hardware.max_width}; "
                "carry feedback runs along whole lines, so raise max_width"
            )
        width = min(shape[1], hardware.max_width)
        height = min(hardware.max_height, max(_TILE_PIXELS // width, 8 * footprint[0]))
        rows = _split_axis(shape[0], height, footprint[0], stride, min_bands)
        columns = _split_axis(shape[1], width, footprint[1], stride, 1)
        for (row_source, row_target), (source, target) in product(rows, columns):
            yield (row_source, source), (row_target, target)

    def iter_batches(self, patterns: Pixels) -> Iterator[slice]:
        size = max(1, _TILE_PIXELS // int(np.prod(patterns.shape[1:])))
        return (slice(start, start + size) for start in range(0, len(patterns), size))

    def scan_frames(self, frames: Pixels) -> Results:
        shape = beats.get_output_shape(self._plan, frames.shape)
        received = self._stream_frames(frames, None, beats.count_result_beats(self._plan, shape))
        if not beats.is_framed(received, *shape[:2]):
            raise ToolError("the circuit's output has tuser or tlast on the wrong beats")
        return beats.decode_results(self._plan, received, shape)

    def learn_windows(self, pixels: Pixels, label: int, corners: Positions | None) -> None:
        """Learn the windows whose top-left pixels are `corners`, or all of them for None."""
        design = self._design
        rows, columns = design.input.window_footprint
        repeats = np.full(design.window_shape(pixels.shape), corners is None, np.uint32)
        if corners is not None:
            np.add.at(repeats, tuple(corners.T), 1)
        for source, target in self.iter_tiles(pixels.shape, (rows, columns), 1):
            # A position is learned once in each pass, and counters saturate at counter_max.
            for pass_index in range(min(int(repeats[target].max()), design.counter_max)):
                pending = repeats[target] > pass_index
                top, bottom = np.flatnonzero(pending.any(axis=1))[[0, -1]]
                frame = pixels[source][top : bottom + rows]
                labels = np.full(frame.shape[:2], NOT_LEARNED, np.uint8)
                labels[rows - 1 :, columns - 1 :][pending[top : bottom + 1]] = label
                # No window ends in the margin, and a line of equal labels is cheaper to send.
                labels[:, : columns - 1] = labels[:, columns - 1, None]
                self._learn_frames(frame[None], labels[None])

    def learn_patterns(self, patterns: Pixels, labels: Labels) -> None:
        for batch in self.iter_batches(patterns):
            pixel_labels = np.broadcast_to(labels[batch, None, None], patterns[batch].shape[:3])
            self._learn_frames(patterns[batch], pixel_labels)

    def _learn_frames(self, frames: Pixels, labels: Labels) -> None:
        # A frame must hold a pooled result, though only its windows are learned.
        min_shape = self._design.input.footprint
        padding = [(0, 0), *((0, max(0, min_shape[n] - frames.shape[n + 1])) for n in (0, 1))]
        frames = np.pad(frames, padding + [(0, 0)] * (frames.ndim - 3))
        self._stream_frames(frames, np.pad(labels, padding, constant_values=NOT_LEARNED), 0)

    def _stream_frames(self, frames: Pixels, labels: Labels | None, expected_count: int) -> Beats:
        port = self._registers.port
        with port.batch_commands():
            if self._design.input.is_image:
                port.write(Register.HEIGHT, [frames.shape[1]])
                port.write(Register.WIDTH, [frames.shape[2]])
            received = port.stream_beats(
                beats.encode_frames(self._plan, frames, labels), expected_count
            )
            self._registers.check_faults()
        return received


def _split_axis(
    length: int, max_length: int, footprint: int, stride: int, min_bands: int
) -> list[Band]:
    """Return overlapping ranges of pixels along one axis, each with its range of results."""
    results = range((length - footprint) // stride + 1)
    max_results = (max_length - footprint) // stride + 1
    bands = split_into_bands(results, max_results, footprint, stride, min_bands)
    is_single_frame = len(bands) == 1 and length <= max_length
    return [Band(slice(0, length), bands[0].results)] if is_single_frame else bands
