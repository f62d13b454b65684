"""A simulated board behind a pseudo-terminal, which a host opens like any serial port."""

import os
import select
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from threading import Event
from typing import Self

from ..boards.host.link_driver import LinkDriver
from ..golden.design import Design
from ..golden.engine import Model, get_model
from ..golden.model import AdaptiveWindow
from ..golden.settings.hardware import Hardware
from ..hdl.plan import CorePlan
from ..support.progress import Progress
from .compiled.board import CompiledBoard, SimulatedLine

_STEP_SLOTS = 64
_POLL_SECONDS = 0.05


class VirtualBoard:
    """Serves hosts on `port`, one after another, until it is closed.

    Like a bitstream, it starts with a model's tables and thresholds, or a design's empty tables.
    The line runs as fast as the simulation does, whatever baud rate the host sets.
    """

    def __init__(
        self,
        source: Model | Design,
        hardware: Hardware | None = None,
        *,
        progress: Progress | None = None,
    ) -> None:
        model = AdaptiveWindow(source) if isinstance(source, Design) else get_model(source)
        plan = CorePlan(model.design, hardware or model.hardware)
        self._board = CompiledBoard(plan, progress=progress, model=model)
        if not isinstance(source, Design):
            with LinkDriver(SimulatedLine(self._board), model.design, progress=progress) as driver:
                driver.load_model(model)
        self._closing = Event()
        with ExitStack() as stack:
            # Holding the host's end open too keeps the terminal alive between hosts.
            self._pins, terminal = os.openpty()
            stack.callback(os.close, self._pins)
            stack.callback(os.close, terminal)
            tty.setraw(terminal)
            os.set_blocking(self._pins, False)
            self.port = os.ttyname(terminal)
            self._serving = stack.enter_context(ThreadPoolExecutor(1)).submit(self._serve_hosts)
            stack.callback(self._closing.set)
            self._resources = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def wait_until_closed(self) -> None:
        self._serving.result()

    def close(self) -> None:
        """Stop serving. A connected host sees a disconnection."""
        self._resources.close()
        self.wait_until_closed()

    def _serve_hosts(self) -> None:
        received = unsent = b""
        while not self._closing.is_set():
            # Simulated time stops while the host is not reading, so that its pauses lose nothing.
            if unsent or (self._board.is_idle and not received):
                select.select([self._pins], [self._pins] if unsent else [], [], _POLL_SECONDS)
            with suppress(BlockingIOError):
                received += os.read(self._pins, 4096)
            if not unsent:
                unsent = self._board.run(received[:_STEP_SLOTS], _STEP_SLOTS)
                received = received[_STEP_SLOTS:]
            if unsent:
                with suppress(BlockingIOError):
                    unsent = unsent[os.write(self._pins, unsent) :]
