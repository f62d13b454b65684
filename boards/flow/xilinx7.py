"""AMD 7 series. Vivado places and routes these, so a build ends with its project."""

from collections.abc import Iterator
from itertools import product
from typing import Any, ClassVar

from amaranth import Const, Instance, Module, Signal

from ...hdl.plan import CorePlan
from .family import Clock, Family, add_input_buffer
from .memories.check import insert_snapshots


class Xilinx7(Family):
    read_latency = 2
    bare_mhz = 100
    lut_inputs = 6
    io_attributes: ClassVar = {"IOSTANDARD": "LVCMOS33"}
    constraints = ".xdc"
    bitstream = None
    flip_flops_per_cell = 2
    cell_costs: ClassVar = {
        "logic_cells": {f"LUT{inputs}": 1 for inputs in range(1, 7)}
        | {"INV": 1, "SRL16E": 1, "SRLC32E": 1, "RAM32X1D": 2, "RAM64X1D": 2, "RAM64X1S": 1}
        | {"RAM32M": 4, "RAM64M": 4, "RAM128X1D": 4, "RAM128X1S": 2, "RAM256X1S": 4},
        "flip_flops": {"FDRE": 1, "FDSE": 1, "FDCE": 1, "FDPE": 1},
        "block_rams": {"RAMB18E1": 1, "RAMB36E1": 2},  # in halves of 18 kbit
        "multipliers": {"DSP48E1": 1},
    }

    def get_default_mhz(self, plan: CorePlan) -> float:
        return 100

    def iter_clocks(self, input_hz: float) -> Iterator[Clock]:
        for divider, multiplier, output in product(range(1, 6), range(2, 65), range(2, 65)):
            oscillator = input_hz / divider * multiplier
            if input_hz / divider >= 19e6 and 800e6 <= oscillator <= 1600e6:
                dividers = {"DIVCLK_DIVIDE": divider, "CLKOUT0_DIVIDE": output}
                yield Clock(oscillator / output, dividers | {"CLKFBOUT_MULT": multiplier})

    def add_pll(self, m: Module, platform: Any, port: Any, clock: Clock, output: Signal) -> Signal:
        locked, feedback, unbuffered = Signal(), Signal(), Signal()
        m.submodules.pll = Instance(
            "PLLE2_BASE",
            **{f"p_{name}": value for name, value in clock.parameters.items()},
            p_CLKIN1_PERIOD=1e9 / platform.default_clk_frequency,
            i_CLKIN1=add_input_buffer(m, port),
            i_CLKFBIN=feedback,
            i_RST=Const(0),
            i_PWRDWN=Const(0),
            o_CLKFBOUT=feedback,
            o_CLKOUT0=unbuffered,
            o_LOCKED=locked,
        )
        m.submodules.global_clock = Instance("BUFG", i_I=unbuffered, o_O=output)
        return locked

    def create_synthesis_script(self, hard_multipliers: bool) -> str:
        command = "synth_xilinx -flatten" + " -nodsp" * (not hard_multipliers)
        return insert_snapshots(command, "map_memory")
