"""A core and its serial link compiled to machine code, and a line to them in simulated time."""

from collections import deque
from typing import Any

import numpy as np

from ...boards.host.line import POLL_SECONDS, Line
from ...boards.protocol.records import DEFAULT_BAUD, MIN_CLOCKS_PER_BIT
from ...golden.engine import Engine
from ...hdl.plan import CorePlan
from ...support.progress import Progress
from ...support.sizes import ceil_div
from . import harness
from .harness import BITS_PER_BYTE, LinkPin
from .programs import load_core_program


class CompiledBoard:
    """`LinkTop` with empty tables, unless they are the constants of a `model`.

    Time passes in *slots*, each as long as a byte on the line.
    """

    def __init__(
        self,
        plan: CorePlan,
        clocks_per_bit: int = MIN_CLOCKS_PER_BIT,
        buffer_bytes: int | None = None,
        progress: Progress | None = None,
        model: Engine | None = None,
    ) -> None:
        self.plan = plan

        def add_link(core: Any) -> Any:
            from ...boards.tops.link.top import LinkTop

            return LinkTop(core, clocks_per_bit * DEFAULT_BAUD, buffer_bytes=buffer_bytes)

        link = repr((clocks_per_bit, buffer_bytes))
        names = [pin.name for pin in LinkPin]
        self._program = load_core_program(
            plan, model, names, progress, surround=add_link, description=link
        )
        self._state, self._receiver = self._program.power_up(), np.zeros(1, harness.UART_RECEIVER)
        self._state[LinkPin.aresetn] = 1
        self._clocks_per_bit = clocks_per_bit
        # A busy board reports its credit at least once in 512 beats.
        max_idle_cycles = plan.timeout_clocks + 512 * (plan.hardware.fold + 16)
        self._idle_threshold_slots = ceil_div(max_idle_cycles, BITS_PER_BYTE * clocks_per_bit)
        self._silent_slots = 0

    @property
    def is_idle(self) -> bool:
        """Whether the line has been silent for so long that only the host can change anything."""
        return self._silent_slots > self._idle_threshold_slots

    def run(self, sent: bytes, slots: int) -> bytes:
        """Run for `slots`, transmitting at most as many bytes `sent`; return those received."""
        if self.is_idle and not sent:
            return b""
        received = np.empty(slots + 1, np.uint8)
        board = self._program.clock, self._state, self._receiver
        count = harness.exchange_uart_bytes(
            *board, self._clocks_per_bit, np.frombuffer(bytes(sent), np.uint8), received
        )
        self._silent_slots = 0 if sent or count else self._silent_slots + slots
        return received[:count].tobytes()


class SimulatedLine(Line):
    """Time passes only while the host waits. `latency` is a USB bridge's round trip, in seconds."""

    name = "the simulated line"
    _STEP_SLOTS = 16

    def __init__(self, board: CompiledBoard, baud: int = DEFAULT_BAUD, latency: float = 0) -> None:
        self.board, self.baud, self.latency = board, baud, latency
        self.slots = self.bytes_sent = self.bytes_received = 0
        self._unsent = b""
        self._returning: deque[tuple[float, bytes]] = deque()

    def write(self, sent: bytes) -> None:
        self._unsent += sent

    def read(self) -> bytes:
        deadline = self.get_time() + POLL_SECONDS
        while self.get_time() < deadline:
            sent, self._unsent = self._unsent[: self._STEP_SLOTS], self._unsent[self._STEP_SLOTS :]
            received = self.board.run(sent, self._STEP_SLOTS)
            self.slots += self._STEP_SLOTS
            self.bytes_sent += len(sent)
            self.bytes_received += len(received)
            if received:
                self._returning.append((self.get_time() + self.latency, received))
            if self._returning and self._returning[0][0] <= self.get_time():
                return self._returning.popleft()[1]
        return b""

    def get_time(self) -> float:
        return self.slots * BITS_PER_BYTE / self.baud

    def close(self) -> None:
        """The board runs on, for the next host."""
