"""The core in a LiteX SoC. A cocotb test loads its tables over the SoC's bus, and scans a frame."""

from pathlib import Path

import cocotb
import numpy as np
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner
from litex.build.generic_platform import GenericPlatform
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import axi
from migen import ClockDomain, ClockSignal, Instance, ResetSignal, Signal

from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.hdl import CorePlan, export_core
from ramscan.sim.bench import CoreBench

PLAN = CorePlan(Design(window=(3, 3), tuple_size=3, counter_bits=8, classes=2), Hardware(32, 16))
BASE = 0x8000_0000
# Each channel's signals besides `valid` and `ready`, and whether they go into the core.
CHANNELS = {
    "aw": (["addr"], True), "w": (["data", "strb"], True), "b": (["resp"], False),
    "ar": (["addr"], True), "r": (["data", "resp"], False),
}  # fmt: skip


def iterate_bus_signals(bus):
    """Yield each AXI-Lite signal's name on the core, the signal, and whether it is an input."""
    for channel, (fields, is_input) in CHANNELS.items():
        for field in [*fields, "valid", "ready"]:
            signal = getattr(getattr(bus, channel), field)
            yield f"s_axil_{channel}{field}", signal, is_input != (field == "ready")


def add_core(soc, verilog, video):
    """This is the part to copy. `video` has the core's stream ports, as `Instance` takes them."""
    bus = axi.AXILiteInterface(data_width=32, address_width=32)
    soc.bus.add_slave("sorter", bus, SoCRegion(origin=BASE, size=0x1000, cached=False))
    registers = {
        f"{'i' if is_input else 'o'}_{name}": signal[:12] if name.endswith("addr") else signal
        for name, signal, is_input in iterate_bus_signals(bus)
    }
    clocking = {"i_aclk": ClockSignal(), "i_aresetn": ~ResetSignal()}
    soc.specials += Instance("sorter", **clocking, **registers, **video)
    soc.platform.add_source(verilog)


def write_soc(path):
    """Write a Wishbone SoC whose CPU, camera and display are ports that the test drives."""
    soc, pins = SoCMini(GenericPlatform("", []), clk_freq=100_000_000), set()

    def add_pin(name, width=1):
        pins.add(signal := Signal(width, name_override=name))
        return signal

    soc.clock_domains.cd_sys = system = ClockDomain("sys")
    soc.comb += [system.clk.eq(add_pin("aclk")), system.rst.eq(~add_pin("aresetn"))]
    cpu = axi.AXILiteInterface(data_width=32, address_width=32)
    soc.bus.add_master("cpu", cpu)
    for name, signal, is_input in iterate_bus_signals(cpu):
        pin = add_pin(name, len(signal))
        soc.comb += signal.eq(pin) if is_input else pin.eq(signal)
    video = {
        "i_s_axis_tdata": PLAN.input_bits, "i_s_axis_tuser": PLAN.user_bits, "i_s_axis_tlast": 1,
        "i_s_axis_tvalid": 1, "o_s_axis_tready": 1,
        "o_m_axis_tdata": PLAN.result.beat_bits, "o_m_axis_tuser": 1, "o_m_axis_tlast": 1,
        "o_m_axis_tvalid": 1, "i_m_axis_tready": 1,
    }  # fmt: skip
    add_core(soc, "core/sorter.v", {port: add_pin(port[2:], bits) for port, bits in video.items()})
    soc.finalize()
    # LiteX's own simulation flow also asks for a block for each combinational signal.
    verilog = soc.platform.get_verilog(soc, name="soc", ios=pins, regular_comb=False)
    Path(path).write_text(verilog.main_source)


@cocotb.test()
async def test_soc_loads_tables_and_scans_frame(dut):
    model = AdaptiveWindow(PLAN.design)
    bench = await CoreBench.start(dut, model, PLAN.hardware, base=BASE)
    images = np.random.default_rng(0).integers(2, size=(3, 8, 20))
    for label in 0, 1:
        model.train(images[label], label)
    await bench.load(model)
    assert (await bench.check(images[2])).responses.any()


if __name__ == "__main__":
    export_core(AdaptiveWindow(PLAN.design), "core", PLAN.hardware, name="sorter")
    write_soc("soc.v")
    runner = get_runner("icarus")
    runner.build(
        sources=["soc.v", "core/sorter.v"], hdl_toplevel="soc", build_args=["-g2005"], always=True
    )
    assert get_results(runner.test(test_module=Path(__file__).stem, hdl_toplevel="soc")) == (1, 0)
    print("PASS: the frame's results are the golden model's")
