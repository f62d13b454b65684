"""The link's Verilog under cocotbext-uart, with the real driver at the other end.

The simulator imports this module too, and runs the `cocotb.test` that it is asked for.
"""

import logging
import os
from pathlib import Path

import cocotb
import numpy as np
import pytest
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, Timer
from cocotbext.uart import UartSink, UartSource
from conformance import VERILOG_SIMULATORS, assert_same_scan, make_random_image, make_random_tables
from numpy.testing import assert_array_equal

from ramscan.boards.host.line import Line
from ramscan.boards.link import LinkDriver
from ramscan.golden import AdaptiveWindow, Design, Hardware, InputError
from ramscan.hdl import CorePlan

DESIGN = Design(window=(2, 2), tuple_size=2, counter_bits=3, classes=2, seed=1)
IMAGE = make_random_image(DESIGN, (4, 9), np.random.default_rng(0))
BAUD = 2_000_000


class UartLine(Line):
    """The driver calls it from a thread, while simulated time is paused."""

    name, baud = "the simulated UART", BAUD

    def __init__(self, dut, host_error):
        self.source = UartSource(dut.rx, baud=BAUD * (1 + host_error))
        self.sink = UartSink(dut.tx, baud=BAUD * (1 + host_error))
        self.now = 0

    @resume
    async def write(self, sent):
        await self.source.write(sent)

    @resume
    async def read(self):
        await Timer(10, "us")
        self.now = get_sim_time("sec")
        return bytes(self.sink.read_nowait())

    def get_time(self):
        return self.now

    def close(self):
        pass


async def connect_driver(dut, host_error):
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
    dut.aresetn.value, dut.rx.value = 0, 1
    await Timer(1, "ns")
    Clock(dut.aclk, int(os.environ["PERIOD_NS"]), "ns", impl="gpi").start(start_high=False)
    await ClockCycles(dut.aclk, 2)
    line = UartLine(dut, host_error)
    dut.aresetn.value = 1
    return await bridge(LinkDriver)(line, DESIGN)


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def learn_and_scan(dut):
    @bridge
    def check_board(board):
        model = AdaptiveWindow(DESIGN)
        for engine in board, model:
            engine.train(IMAGE, 1)
            engine.train(~IMAGE, 0, [(0, 0), (2, 5)])
        assert_same_scan(board, model, IMAGE)
        assert_array_equal(board.read_tables(), model.tables)

    await check_board(await connect_driver(dut, 0))


@cocotb.test(timeout_time=10, timeout_unit="ms")
async def access_registers(dut):
    @bridge
    def check_board(board):
        assert board.port.identity == (board.plan.hardware, "counts", False, 512)
        tables = make_random_tables(DESIGN, np.random.default_rng(1))
        board.load_tables(tables)
        board.set_frame_size(12, 7)
        for operation in lambda: board.segment(IMAGE), lambda: board.fit([IMAGE], [0]):
            with pytest.raises(InputError, match="video is on its pins"):
                operation()
        assert board.registers.read_frame_size() == (12, 7)
        assert_array_equal(board.read_tables(), tables)

    await check_board(await connect_driver(dut, 0.02))


def create_top(bench, clock_hz):
    from amaranth import Module
    from amaranth.lib import wiring

    from ramscan.boards.tops.link.top import HostLink, LinkTop
    from ramscan.hdl import Core

    core = Core(CorePlan(DESIGN, Hardware(max_width=16, max_height=16)))
    if bench == "learn_and_scan":
        return LinkTop(core, clock_hz, BAUD)

    class RegistersOnly(wiring.Component):
        rx: wiring.In(1, init=1)
        tx: wiring.Out(1, init=1)

        def elaborate(self, platform):
            m = Module()
            m.submodules.core = core
            m.submodules.link = link = HostLink(core.plan, clock_hz, BAUD, streams=False)
            wiring.connect(m, link.m_axil, core.s_axil)
            m.d.comb += [link.rx.eq(self.rx), self.tx.eq(link.tx)]
            return m

    return RegistersOnly()


@pytest.mark.parametrize("simulator", VERILOG_SIMULATORS)
@pytest.mark.parametrize(
    ("bench", "period_ns"),
    [("learn_and_scan", 114), pytest.param("access_registers", 60, marks=pytest.mark.full)],
)
def test_verilog_interoperates_with_standard_uart(
    simulator, bench, period_ns, tmp_path, monkeypatch
):
    from cocotb_runs import assert_bench_passes

    monkeypatch.syspath_prepend(Path(__file__).parent)
    top = create_top(bench, 1e9 / period_ns)
    test = {"testcase": bench, "extra_env": {"PERIOD_NS": str(period_ns)}}
    assert_bench_passes(top, simulator, tmp_path, test_module=Path(__file__).stem, **test)
