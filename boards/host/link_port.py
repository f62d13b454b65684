"""A `Port` to a core over the serial link."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...golden.design import Design
from ...hdl.core.beats import Beats, get_input_dtype, get_output_dtype
from ...hdl.core.register_map import Command, Register
from ...hdl.plan import CorePlan
from ...support.errors import InputError
from ...support.progress import Progress
from ..protocol import packing
from ..protocol.identity import Identity
from ..protocol.records import IDENTITY, get_record_size
from . import commands
from .commands import Flags
from .line import LinkError
from .port import OtherDesignError, Port, RefusedError
from .session import HaltedError, Response, Session

_MAX_FAILED_ROUNDS = 50
_MIN_PROGRESS_BYTES = 10_000


class LinkPort(Port):
    """Each write and each learning beat takes effect once. Lost responses are requested again.

    Connecting ends any frame that an earlier host left unfinished, and sets TABLE_WORD to 0. So
    does a refused access.

    Raises:
        InputError: if the board was built for another design.
    """

    def __init__(self, session: Session, design: Design, progress: Progress | None = None) -> None:
        self._session, self._progress = session, progress
        self._batched: bytes | None = None
        self._responses = True
        self._table_offset = 0  # in slices, as TABLE_DATA counts them
        self.identity = self._read_identity(design)
        session.buffer_bytes = self.identity.buffer_bytes
        try:
            built = design.replace(table_kind=self.identity.table_kind)
            self.plan = CorePlan(built, self.identity.hardware)
        except InputError:
            raise OtherDesignError from None
        if self.read(Register.DESIGN)[0] != self.plan.design.fingerprint:
            raise OtherDesignError
        # The identity record has no field for this option; the core's revision tells.
        hardware = self.identity.hardware.replace(inspection=bool(self.read(Register.COMMAND)[0]))
        self.identity = self.identity._replace(hardware=hardware)
        self.plan = CorePlan(built, hardware)
        self._counters = packing.counter_bits(self.plan)
        self._reset_core_state()

    def close(self) -> None:
        self._session.close()

    @contextmanager
    def batch_commands(self) -> Iterator[None]:
        self._batched = b""
        try:
            yield
            batched = self._batched
        finally:
            self._batched = None
        if batched:
            self._send_commands(batched, Register.STATUS)

    @contextmanager
    def omit_responses(self) -> Iterator[None]:
        self._responses = False
        try:
            yield
        finally:
            self._responses = True

    def require_streams(self) -> None:
        if not self.identity.streams:
            raise InputError(
                "this board's video is on its pins, and its serial link reaches only the tables "
                'and settings; load a model instead, or build with `top="link"`'
            )

    def write(self, address: int, values: ArrayLike) -> None:
        words = np.asarray(values, np.uint32)
        is_table = address == Register.TABLE_DATA
        # Bits outside the counters are sent too, so that the core refuses them.
        packs = is_table and not (words & ~np.uint32(sum(1 << n for n in self._counters))).any()
        self._send_commands(
            commands.encode_write(address, words, self._counters if packs else None), address
        )
        if is_table:
            self._table_offset += len(words)
        elif address == Register.TABLE_WORD and len(words):
            self._table_offset = int(words[-1]) * self.plan.slice_count

    def read(self, address: int, count: int = 1) -> NDArray[np.uint32]:
        if address == Register.TABLE_DATA and count:
            return self._read_tables(count)
        values, missing = np.zeros(count, np.uint32), np.ones(count, bool)

        def request_missing() -> None:
            pending = np.flatnonzero(missing)
            (answer,) = self._exchange_steps([commands.encode_read(address, len(pending))], address)
            values[pending], is_complete = commands.decode_values(answer, len(pending))
            missing[pending] = ~is_complete

        self._retry_until_complete(missing, request_missing)
        return values

    def stream_beats(self, beats: Beats, expected: int) -> Beats:
        """`beats` must be complete frames of the size in WIDTH and HEIGHT."""
        self.require_streams()
        count = np.count_nonzero(beats["user"][:, 0] & 1)
        frames = beats.reshape(count, np.count_nonzero(beats["last"]) // count, -1)
        if not expected:
            lines = frames.reshape(-1, frames.shape[2])
            self._send_commands(commands.encode_video(self.plan, lines), Register.STATUS)
            return np.zeros(0, get_output_dtype(self.plan))
        return self._scan_frames(frames, expected)

    def _read_identity(self, design: Design) -> Identity:
        packed, missing = (
            np.zeros(get_record_size(IDENTITY), np.uint8),
            np.ones(get_record_size(IDENTITY), bool),
        )

        def request_missing() -> None:
            answer = self._session.exchange_commands(commands.IDENTIFY, len(packed))
            packed[answer.arrived], missing[answer.arrived] = answer.values[answer.arrived], False

        self._retry_until_complete(missing, request_missing)
        return Identity.from_bytes(packed.tobytes(), not design.input.is_image)

    def _reset_core_state(self) -> None:
        with self.batch_commands():
            if self.identity.streams:
                # Whatever the width is, one of these two lines is malformed and ends the frame.
                lines = np.zeros((2, 1), get_input_dtype(self.plan))
                lines["user"][0, 0, 0] = lines["last"][0] = 1
                lines["last"][1] = not self.plan.design.input.is_image  # this ends a sample
                self._send_commands(commands.encode_video(self.plan, lines), Register.STATUS)
                self.write(Register.COMMAND, [Command.REFRESH])  # waits for the last results
            self.write(Register.TABLE_WORD, [0])

    def _read_tables(self, count: int) -> NDArray[np.uint32]:
        start, counters = self._table_offset, self._counters
        values, missing = np.zeros(count, np.uint32), np.ones(count, bool)

        def request_missing() -> None:
            runs = _find_runs(missing)
            steps = []
            for first, stop in runs:
                reading = commands.encode_read(Register.TABLE_DATA, stop - first, counters)
                steps += [self._encode_seek(start + first), reading]
            answers = self._exchange_steps(
                [*steps, self._encode_seek(start + count)], Register.TABLE_DATA
            )
            for (first, stop), answer in zip(runs, answers[1::2], strict=True):
                values[first:stop], is_complete = commands.decode_values(
                    answer, stop - first, counters
                )
                missing[first:stop] = ~is_complete

        self._retry_until_complete(missing, request_missing)
        self._table_offset = start + count
        return values

    def _encode_seek(self, position: int) -> tuple[bytes, int]:
        """Seek TABLE_DATA to slice `position`. Only reads advance it within a word."""
        word, part = divmod(position, self.plan.slice_count)
        seek = commands.encode_write(Register.TABLE_WORD, np.array([word % self.plan.word_count]))
        skip, answer_bytes = commands.encode_read(Register.TABLE_DATA, part, self._counters)
        return seek + skip, answer_bytes

    def _scan_frames(self, frames: Beats, expected: int) -> Beats:
        """Scanning is idempotent, so the lines under lost results are retransmitted."""
        plan, design = self.plan, self.plan.design
        if plan.is_full_size:
            raise InputError(
                f'the output "{plan.hardware.output}" is for a video pipeline; to scan over the '
                'serial link, build the board with "responses" or "labels"'
            )
        count, height, width = frames.shape
        rows = (height - design.input.footprint[0]) // design.stride + 1
        results = np.zeros(expected, get_output_dtype(plan)).reshape(count, rows, -1)
        results["user"][:, 0, 0] = results["last"][:, :, -1] = 1
        missing = np.ones(results.shape, bool)
        line_bytes = commands.count_result_line_bytes(plan, results.shape[2], self._responses)
        height_now = height

        def scan_bands(frame: NDArray[np.intp], top: NDArray[np.intp], band_rows: int) -> None:
            nonlocal height_now
            needed = height - (rows - band_rows) * design.stride
            lines = frames[frame[:, None], top[:, None] * design.stride + np.arange(needed)]
            lines["user"][:, 0, 0, 0] |= 1
            sent = commands.encode_video(
                plan, lines.reshape(-1, width), labels=True, responses=self._responses
            )
            if needed != height_now:
                sent = commands.encode_write(Register.HEIGHT, np.array([needed])) + sent
                height_now = needed
            indices = np.repeat(frame, band_rows), (top[:, None] + np.arange(band_rows)).ravel()
            (answer,) = self._exchange_steps(
                [(sent, len(indices[0]) * line_bytes)], Register.HEIGHT
            )
            data, is_complete = commands.decode_results(
                plan, answer, missing[indices].shape, self._responses
            )
            results["data"][indices] = np.where(
                is_complete[..., None], data, results["data"][indices]
            )
            missing[indices] &= ~is_complete

        def request_missing() -> None:
            # A column of False keeps a run from passing into the next frame.
            pending = np.pad(missing.any(axis=2), [(0, 0), (0, 1)])
            first, stop = np.transpose(_find_runs(pending.ravel()))
            for band_rows in np.unique(stop - first):
                frame, top = np.divmod(first[stop - first == band_rows], rows + 1)
                scan_bands(frame, top, int(band_rows))

        self._retry_until_complete(missing, request_missing)
        if height_now != height:
            self.write(Register.HEIGHT, [height])
        return results.ravel()

    def _retry_until_complete(self, missing: Flags, request_missing: Callable[[], None]) -> None:
        failed_rounds = 0
        while before := np.count_nonzero(missing):
            if failed_rounds == _MAX_FAILED_ROUNDS:
                raise LinkError(f"too few answers on {self._session.line.name} arrive undamaged")
            request_missing()
            failed_rounds = failed_rounds + 1 if np.count_nonzero(missing) == before else 0

    def _send_commands(self, sent: bytes, address: int) -> None:
        """Execute commands that have no response."""
        if self._batched is not None:
            self._batched += sent
        else:
            # The response to a read acknowledges them, even if its value is lost.
            self._exchange_steps([(sent, 0), commands.encode_read(Register.DESIGN, 1)], address)

    def _exchange_steps(self, steps: list[tuple[bytes, int]], address: int) -> list[Response]:
        """Send (commands, response size) `steps`. A `RefusedError` names `address`."""
        sent = (self._batched or b"") + b"".join(step for step, _ in steps)
        self._batched = self._batched and b""
        edges = np.cumsum([0, *(answer_bytes for _, answer_bytes in steps)]).tolist()

        def report_progress(done: int) -> None:
            if self._progress and len(sent) > _MIN_PROGRESS_BYTES:
                self._progress("Sending to the board", done, len(sent))

        try:
            answer = self._session.exchange_commands(sent, edges[-1], report_progress)
        except HaltedError:
            self._session.start_session()
            self._reset_core_state()
            raise RefusedError(address) from None
        return [Response(answer.values[a:b], answer.arrived[a:b]) for a, b in pairwise(edges)]


def _find_runs(flags: Flags) -> list[list[int]]:
    """Return the start and stop index of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
