"""Exported Verilog in Icarus or Verilator, driven by the cocotb testbench."""

import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..boards.host.port import RefusedError
from ..hdl.core.beats import Beats, pack_output_beats, unpack_beats
from ..hdl.plan import CorePlan
from ..support.errors import ToolError
from ..support.tools import DEFAULT_TIMEOUT_SECONDS, TIMEOUT_VARIABLE, ToolTimeoutError, get_timeout
from .cocotb_runner import create_runner
from .port import HungError, SimulatedPort

_POLL_SECONDS = 0.05


class BenchPort(SimulatedPort):
    """A port that delegates each operation to the `Bench` of `cocotb_bench`."""

    _clocks = 0

    @property
    def clocks(self) -> int:
        return self._clocks

    def reset_core(self) -> None:
        self._call_bench("reset_core")

    def write(self, address: int, values: ArrayLike) -> None:
        if not self._call_bench("write", int(address), np.asarray(values).tolist()):
            raise RefusedError(address)

    def read(self, address: int, count: int = 1) -> NDArray[np.uint32]:
        values = self._call_bench("read", int(address), count)
        if values is None:
            raise RefusedError(address)
        return np.array(values, np.uint32)

    def stream_beats(self, beats: Beats, expected: int) -> Beats:
        received = self._call_bench("stream_beats", unpack_beats(beats), expected)
        return pack_output_beats(self.plan, received)

    def drain_output(self, clocks: int) -> Beats:
        return pack_output_beats(self.plan, self._call_bench("drain_output", clocks))

    def _call_bench(self, operation: str, *arguments: Any) -> Any:
        outcome, self._clocks = self._send_request(operation, arguments)
        if isinstance(outcome, TimeoutError):
            raise HungError
        return outcome

    @abstractmethod
    def _send_request(self, operation: str, arguments: tuple[Any, ...]) -> tuple[Any, int]:
        """Return the result of `Bench.run_operation`."""


class CocotbPort(BenchPort):
    """The simulator is another process, whose simulated time stops between calls.

    It is killed if its build, or any one call, exceeds the tool timeout.

    `verilog` holds a module named `core`, and `extra_files` has the text of the files it reads.
    """

    def __init__(
        self,
        plan: CorePlan,
        verilog: str,
        simulator: str,
        stalls: float = 0,
        extra_files: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(plan, stalls)
        self._simulator, self._timeout = simulator, get_timeout(DEFAULT_TIMEOUT_SECONDS)
        create_runner(simulator)  # reports a missing tool
        with ExitStack() as stack:
            directory = Path(
                stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            )
            self._log = directory / "log"
            for name, text in {"core.v": verilog, **(extra_files or {})}.items():
                (directory / name).write_text(text)
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(directory / "socket"))
            listener.listen()
            # cocotb's runner has no timeout, so it gets a process group that can be killed.
            program = sys.executable, "-Pm", "ramscan.sim.cocotb_runner"
            environment = {
                "RAMSCAN_BENCH_SOCKET": str(directory / "socket"),
                "COCOTB_REWRITE_ASSERTION_FILES": "",
            }
            self._process = subprocess.Popen(
                [*program, simulator, directory / "core.v", self._log],
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context(self._log.open("ab")),
                stderr=subprocess.STDOUT,
                process_group=0,
            )
            stack.callback(self._stop_simulator)
            deadline = time.monotonic() + self._timeout
            while not select.select([listener], [], [], _POLL_SECONDS)[0]:
                if self._process.poll() is not None:
                    raise self._create_error()
                if time.monotonic() > deadline:
                    raise self._create_timeout_error()
            self._bench = stack.enter_context(Connection(listener.accept()[0].detach()))
            self._bench.send((stalls, self.timeout_clocks))
            self._resources = stack.pop_all()

    def close(self) -> None:
        self._resources.close()

    def _stop_simulator(self) -> None:
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _send_request(self, operation: str, arguments: tuple[Any, ...]) -> tuple[Any, int]:
        try:
            self._bench.send((operation, arguments))
            if self._bench.poll(self._timeout):
                return self._bench.recv()
        except EOFError, OSError:
            raise self._create_error() from None
        self.close()
        raise self._create_timeout_error()

    def _create_timeout_error(self) -> ToolTimeoutError:
        return ToolTimeoutError(
            f"{self._simulator} timed out after {self._timeout:,g} s; "
            f"to allow it longer, set {TIMEOUT_VARIABLE} in seconds"
        )

    def _create_error(self) -> ToolError:
        if not self._log.exists():
            return ToolError("the simulated circuit has been closed")
        lines = self._log.read_text(errors="replace").splitlines()
        causes = [line for line in lines if "Error" in line or "error" in line or "%Warn" in line]
        return ToolError(f"{self._simulator} failed: {' '.join((causes or lines[-1:])[:3])[:500]}")
