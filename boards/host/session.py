"""The host's end of the protocol: every command reaches the board once, and in order.

The board keeps no copy of its responses. It numbers their bytes instead, so that the host knows
which are missing and can request them again idempotently.
"""

import secrets
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..protocol.records import (
    BUFFER_SIZES,
    CHECKSUM_BYTES,
    CREDIT_STEPS,
    END,
    HEADER,
    REPLY_BYTES,
    REQUEST_BYTES,
    TRAILER,
    get_record_size,
    pack_record,
    unpack_record,
)
from .framing import Deframer, encode_frame
from .line import POLL_SECONDS, Line, LinkError

DEFAULT_TIMEOUT = 5.0
_BRIDGE_SECONDS = 0.02  # an FTDI bridge holds a short reply for 16 ms unless told otherwise
_MAX_BACKOFF = 8
_SESSIONS = range(1, 1 << HEADER["session"])  # a board starts in session 0


class Response(NamedTuple):
    """The response bytes, and whether each one arrived."""

    values: NDArray[np.uint8]
    arrived: NDArray[np.bool_]


class HaltedError(Exception):
    """The core refused an access, and the board executes no more commands of this session."""


class Session:
    """`timeout` is the maximum time without progress, in seconds."""

    def __init__(self, line: Line, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.line, self.buffer_bytes = line, min(BUFFER_SIZES)
        self._deframer = Deframer()
        self._timer = _Timer(line, timeout)
        self._session_id = secrets.choice(_SESSIONS)
        self.start_session()

    def start_session(self) -> None:
        """Open a new session, which discards the board's pending commands."""
        self._usable = False
        self._timer.restart_timeout()
        while not self._open_session(self._session_id % len(_SESSIONS) + 1):
            pass
        self._attempt = 1
        self._unconfirmed: deque[bytes] = deque()
        self._confirmed = self._sent_bytes = self._consumed = self._produced = 0
        self._usable = True

    def close(self) -> None:
        self._usable = False
        self.line.close()

    def exchange_commands(
        self, commands: bytes, answer_bytes: int, progress: Callable[[int], None] | None = None
    ) -> Response:
        """Deliver commands, and wait until the board has sent all their responses.

        `progress` gets the number of bytes handed to the line so far.
        """
        if not self._usable:
            raise LinkError(f"the connection to {self.line.name} has ended; connect again")
        self._usable = False  # an exception leaves the board in the middle of a command
        answer = Response(np.zeros(answer_bytes, np.uint8), np.zeros(answer_bytes, bool))
        first, sent, is_other_session = self._produced, 0, False
        self._timer.restart_timeout()
        while sent < len(commands) or self._unconfirmed or self._produced < first + answer_bytes:
            if more := self._send_within_credit(commands, sent):
                sent += more
                if progress:
                    progress(sent)
            for values, trailer in self._read_replies():
                is_other_session = trailer["session"] != self._session_id
                if not is_other_session and self._update_counters(trailer):
                    self._store_answer(values, answer, self._produced - first)
            if self._timer.has_expired:
                raise LinkError(self._describe_timeout(is_other_session))
            if self._timer.should_retry():
                # An empty request with the newest number makes the board show what was lost.
                self._send_requests([b""], self._confirmed + len(self._unconfirmed) - 1)
        self._usable = True
        return answer

    def _open_session(self, session_id: int) -> bool:
        """Return False if `session_id` collides with the board's current session."""
        self._session_id = session_id
        request = bytes([END]) + encode_frame(pack_record(HEADER, session=session_id, opens=1))
        self.line.write(request)
        while not self._timer.has_expired:
            for _, trailer in self._read_replies():
                if trailer["session"] == session_id:
                    return not any(trailer[count] for count in ("expected", "produced", "refused"))
            if self._timer.should_retry():
                self.line.write(request)
        raise LinkError(
            f"no board answers on {self.line.name} at {self.line.baud:,} baud; check the port, "
            "the baud rate, and that the board holds a bitstream from `ramscan build`"
        )

    def _send_within_credit(self, commands: bytes, start: int) -> int:
        """The board's buffer must hold every byte not yet consumed, and a checksum."""
        freed = self._consumed * self.buffer_bytes // CREDIT_STEPS
        credit = freed + self.buffer_bytes - CHECKSUM_BYTES - self._sent_bytes
        length = len(commands) - start
        if length > credit:
            length = credit - credit % REQUEST_BYTES
        if length <= 0:
            return 0
        starts = range(start, start + length, REQUEST_BYTES)
        requests = [commands[offset : offset + REQUEST_BYTES] for offset in starts]
        self._send_requests(requests, self._confirmed + len(self._unconfirmed))
        self._unconfirmed += requests
        self._sent_bytes += length
        return length

    def _send_requests(self, requests: list[bytes], first_number: int) -> None:
        frames = (
            encode_frame(
                pack_record(HEADER, session=self._session_id, attempt=self._attempt, number=number)
                + request
            )
            for number, request in zip(count(first_number), requests)
        )
        # The first END separates the frames from any noise that the idle line picked up.
        self.line.write(bytes([END]) + b"".join(frames))

    def _read_replies(self) -> Iterator[tuple[bytes, dict[str, int]]]:
        received = self.line.read()
        self._timer.update_elapsed()
        for body in self._deframer.extract_frames(received):
            if len(body) >= get_record_size(TRAILER):
                self._timer.record_reply()
                yield (
                    body[: -get_record_size(TRAILER)],
                    unpack_record(TRAILER, body[-get_record_size(TRAILER) :]),
                )

    def _update_counters(self, trailer: dict[str, int]) -> bool:
        """Synchronise with the board's counters. Return False for a stale duplicate reply."""

        def get_increment(counter: str, known: int) -> int:
            return (trailer[counter] - known) % (1 << TRAILER[counter])

        confirmed, produced = (
            get_increment("expected", self._confirmed),
            get_increment("produced", self._produced),
        )
        consumed = get_increment("consumed", self._consumed)
        if confirmed > len(self._unconfirmed) or produced >> TRAILER["produced"] - 1:
            return False
        if trailer["refused"]:
            raise HaltedError
        if consumed > CREDIT_STEPS:
            consumed = 0
        if confirmed or produced or consumed:
            self._timer.restart_timeout()
        for _ in range(confirmed):
            self._unconfirmed.popleft()
        self._confirmed += confirmed
        self._produced += produced
        self._consumed += consumed

        # Requests of an earlier attempt may still be in flight, and do not show a loss in this one.
        skipped = get_increment("heard", self._confirmed) < len(self._unconfirmed)
        if skipped and trailer["attempt"] == self._attempt:
            self._attempt ^= 1
            self._send_requests(list(self._unconfirmed), self._confirmed)
        return True

    def _store_answer(self, values: bytes, answer: Response, stop: int) -> None:
        if stop > len(answer.values):
            raise LinkError(
                f"the board on {self.line.name} sent more response bytes than requested"
            )
        if values and (start := stop - len(values)) >= 0:
            answer.values[start:stop] = np.frombuffer(values, np.uint8)
            answer.arrived[start:stop] = True

    def _describe_timeout(self, is_other_session: bool) -> str:
        cause = (
            "has been reset, or another host has taken it"
            if is_other_session
            else f"has made no progress for {self._timer.timeout:g} s; check its cable and power"
        )
        return f"the board on {self.line.name} {cause}"


class _Timer:
    """Times the timeout and retransmissions, excluding time when the host was descheduled."""

    def __init__(self, line: Line, timeout: float) -> None:
        self._line = line
        self._round_trip = _BRIDGE_SECONDS + 3 * REPLY_BYTES * 10 / line.baud
        self.timeout = max(timeout, 4 * self._round_trip)
        self.restart_timeout()

    def restart_timeout(self) -> None:
        self._now = self._line.get_time()
        self._stalled_seconds = self._silent_seconds = 0.0
        self._backoff = 1

    def update_elapsed(self) -> None:
        before, self._now = self._now, self._line.get_time()
        waited = min(self._now - before, 4 * POLL_SECONDS)
        self._stalled_seconds += waited
        self._silent_seconds += waited

    def record_reply(self) -> None:
        self._silent_seconds = 0

    @property
    def has_expired(self) -> bool:
        return self._stalled_seconds > self.timeout

    def should_retry(self) -> bool:
        """Whether the retransmission timeout has passed. It backs off exponentially."""
        if self._silent_seconds < self._round_trip * self._backoff:
            return False
        self._silent_seconds, self._backoff = 0, min(2 * self._backoff, _MAX_BACKOFF)
        return True
