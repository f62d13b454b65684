"""The cocotb testbench. It runs inside the simulator and executes its `CocotbPort`'s requests."""

import logging
import os
import random
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Client
from typing import Any, Self

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge, SimTimeoutError, Timer, with_timeout
from cocotbext.axi import (
    AxiLiteBus,
    AxiLiteMaster,
    AxiResp,
    AxiStreamBus,
    AxiStreamFrame,
    AxiStreamSink,
    AxiStreamSource,
)

PERIOD_NS = 10
Beat = tuple[int, int, int]


class Bench:
    """The core's three interfaces, each stalled at random in a fraction `stalls` of cycles."""

    def __init__(self, dut: Any, stalls: float, timeout_clocks: int, base: int = 0) -> None:
        self.dut, self.timeout_clocks, self.base = dut, timeout_clocks, base
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        timing = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.source = AxiStreamSource(
            AxiStreamBus.from_prefix(dut, "s_axis"), byte_lanes=1, **timing
        )
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), byte_lanes=1, **timing)
        self.bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), **timing)
        writes, reads = self.bus.write_if, self.bus.read_if
        self._channels = {
            "stream_beats": [self.source, self.sink],
            "write": [writes.aw_channel, writes.w_channel, writes.b_channel],
            "read": [reads.ar_channel, reads.r_channel],
        }
        self._stalls, self._random = stalls, random.Random(0)

    @classmethod
    async def start_bench(cls, dut: Any, *options: Any) -> Self:
        """Return a bench with its clock running and the core out of reset."""
        dut.aresetn.value = 0
        bench = cls(dut, *options)
        await Timer(PERIOD_NS, "ns")
        Clock(dut.aclk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
        await bench.reset_core()
        return bench

    async def run_operation(self, operation: str, arguments: Sequence[Any]) -> tuple[Any, int]:
        """Call the method `operation`; return its result and the elapsed clock cycles."""
        # Only the channels in use are stalled, since each costs time in every cycle.
        channels = self._channels.get(operation, []) if self._stalls else []
        stalling = cocotb.start_soon(self._stall_channels(channels))
        try:
            outcome = await getattr(self, operation)(*arguments)
        except SimTimeoutError:
            outcome = TimeoutError()
        finally:
            stalling.cancel()
            for channel in channels:
                channel.pause = False
        return outcome, int(get_sim_time("ns")) // PERIOD_NS

    async def reset_core(self) -> None:
        self.dut.aresetn.value = 0
        await ClockCycles(self.dut.aclk, 1)
        self.dut.aresetn.value = 1
        await ClockCycles(self.dut.aclk, 1)
        self.sink.clear()

    async def write(self, address: int, values: list[int]) -> bool:
        for value in values:
            request = self.bus.write(self.base + address, value.to_bytes(4, "little"))
            if (await self._wait_with_timeout(request)).resp != AxiResp.OKAY:
                return False
        return True

    async def read(self, address: int, count: int) -> list[int] | None:
        values = []
        for _ in range(count):
            received = await self._wait_with_timeout(self.bus.read(self.base + address, 4))
            if received.resp != AxiResp.OKAY:
                return None
            values.append(int.from_bytes(received.data, "little"))
        return values

    async def stream_beats(self, beats: list[Beat], expected: int) -> list[Beat]:
        # To cocotbext-axi, a frame is what ends at tlast: one line of video.
        start = 0
        for stop, (_, _, last) in enumerate(beats, 1):
            if last:
                data, user, _ = zip(*beats[start:stop], strict=True)
                self.source.send_nowait(AxiStreamFrame(list(data), tuser=list(user)))
                start = stop
        received: list[Beat] = []
        while len(received) < expected:
            line = await self._wait_with_timeout(self.sink.recv(compact=False), len(beats))
            received += _split_into_beats(line)
        await self._wait_with_timeout(self.source.wait(), len(beats))
        return received

    async def drain_output(self, clocks: int) -> list[Beat]:
        await ClockCycles(self.dut.aclk, clocks)
        lines = [self.sink.recv_nowait(compact=False) for _ in range(self.sink.count())]
        return [beat for line in lines for beat in _split_into_beats(line)]

    async def _stall_channels(self, channels: list[Any]) -> None:
        edge = RisingEdge(self.dut.aclk)
        generators = [_generate_pauses(self._random, self._stalls) for _ in channels]
        for pauses in zip(*generators, strict=True):
            for channel, pause in zip(channels, pauses, strict=True):
                channel.pause = pause
            await edge

    async def _wait_with_timeout(self, awaitable: Any, beats: int = 0) -> Any:
        return await with_timeout(awaitable, (self.timeout_clocks + 200 * beats) * PERIOD_NS, "ns")


def _generate_pauses(generator: random.Random, probability: float) -> Iterator[bool]:
    """Yield single stall cycles, and occasionally a burst that fills the core's FIFO."""
    while True:
        is_burst = generator.random() < probability / 400
        yield from [True] * 150 if is_burst else [generator.random() < probability]


def _split_into_beats(line: Any) -> list[Beat]:
    lasts = [0] * (len(line.tdata) - 1) + [1]
    return list(zip(line.tdata, line.tuser, lasts, strict=True))


@cocotb.test()
async def serve_host(dut: Any) -> None:
    with Client(os.environ["RAMSCAN_BENCH_SOCKET"]) as host:
        bench = await Bench.start_bench(dut, *host.recv())
        while True:  # until the host kills the simulator
            host.send(await bench.run_operation(*host.recv()))
