"""The core in Amaranth's own simulator, which is slow but needs no compiler."""

import random
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from amaranth import ClockDomain, Module
from amaranth.sim import Simulator
from numpy.typing import ArrayLike, NDArray

from ..boards.host.port import RefusedError
from ..hdl.core.base import CoreBase
from ..hdl.core.beats import Beats, pack_output_beats, unpack_beats
from .port import HungError, SimulatedPort


class AmaranthPort(SimulatedPort):
    def __init__(self, core: CoreBase, stalls: float = 0, vcd: Path | None = None) -> None:
        super().__init__(core.plan, stalls)
        self._core, self._clocks, self._random = core, 0, random.Random(0)
        self._job: Callable[[Any], Awaitable[Any]] | None = None
        self._outcome: Any = None
        m = Module()
        m.domains.sync = self._domain = ClockDomain()
        m.submodules.core = core
        self._simulator = Simulator(m)
        self._simulator.add_clock(1e-8)
        self._simulator.add_testbench(self._serve_jobs)
        self._resources = ExitStack()
        if vcd:
            self._resources.enter_context(self._simulator.write_vcd(str(vcd)))

    @property
    def clocks(self) -> int:
        return self._clocks

    def close(self) -> None:
        self._resources.close()

    def reset_core(self) -> None:
        async def run_job(context: Any) -> None:
            context.set(self._domain.rst, 1)
            await self._wait_for_edge(context)
            context.set(self._domain.rst, 0)

        self._submit_job(run_job)

    def write(self, address: int, values: ArrayLike) -> None:
        for value in np.asarray(values).tolist():
            self._access_register(address, value)

    def read(self, address: int, count: int = 1) -> NDArray[np.uint32]:
        return np.array([self._access_register(address, None) for _ in range(count)], np.uint32)

    def stream_beats(self, beats: Beats, expected: int) -> Beats:
        return self._transfer_beats(unpack_beats(beats), expected, expected, 0)

    def drain_output(self, clocks: int) -> Beats:
        return self._transfer_beats([], clocks, 0, clocks)

    def _access_register(self, address: int, value: int | None) -> int:
        bus = self._core.s_axil
        valid_signals = [bus.arvalid] if value is None else [bus.awvalid, bus.wvalid]
        settings = [(bus.awaddr, address), (bus.araddr, address), (bus.wdata, value or 0)]
        settings += [(bus.wstrb, 15), *((x, 1) for x in (bus.bready, bus.rready, *valid_signals))]
        outputs = bus.awready | bus.arready, bus.bvalid | bus.rvalid, bus.bresp, bus.rdata

        async def run_job(context: Any) -> int | Exception:
            for signal, level in settings:
                context.set(signal, level)
            for _ in range(self.timeout_clocks):
                taken, answered, refused, data = await self._wait_for_edge(context, *outputs)
                if answered:
                    return RefusedError(address) if refused else data
                for valid in valid_signals if taken else ():
                    context.set(valid, 0)
            return HungError()

        return self._submit_job(run_job)

    def _transfer_beats(
        self, beats: list[Any], max_count: int, expected_count: int, min_clocks: int
    ) -> Beats:
        source, sink = self._core.s_axis, self._core.m_axis
        outputs = sink.tdata, sink.tuser, sink.tlast

        async def run_job(context: Any) -> Beats | Exception:
            received: list[Any] = []
            sent, is_valid, earliest = 0, False, self._clocks + min_clocks
            last_transfer = self._clocks
            while sent < len(beats) or len(received) < expected_count or self._clocks < earliest:
                if self._clocks > last_transfer + min_clocks + self.timeout_clocks:
                    return HungError()
                if not is_valid and sent < len(beats) and self._random.random() >= self.stalls:
                    is_valid = True
                    inputs = source.tdata, source.tuser, source.tlast
                    for signal, level in zip(inputs, beats[sent], strict=True):
                        context.set(signal, level)
                is_ready = len(received) < max_count and self._random.random() >= self.stalls
                context.set(source.tvalid, is_valid)
                context.set(sink.tready, is_ready)
                ready, valid, *beat = await self._wait_for_edge(
                    context, source.tready, sink.tvalid, *outputs
                )
                if is_valid and ready:
                    sent, is_valid, last_transfer = sent + 1, False, self._clocks
                if is_ready and valid:
                    received.append(beat)
                    last_transfer = self._clocks
            context.set(source.tvalid, 0)
            context.set(sink.tready, 0)
            return pack_output_beats(self.plan, received)

        return self._submit_job(run_job)

    async def _wait_for_edge(self, context: Any, *signals: Any) -> Any:
        """Return `signals`, sampled at the next rising edge."""
        self._clocks += 1
        return (await context.tick().sample(*signals))[2:]

    async def _serve_jobs(self, context: Any) -> None:
        while True:
            if self._job:
                self._outcome = await self._job(context)
                self._job = None
            await self._wait_for_edge(context)

    def _submit_job(self, run_job: Callable[[Any], Awaitable[Any]]) -> Any:
        self._job = run_job
        while self._job is run_job:
            self._simulator.advance()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome
