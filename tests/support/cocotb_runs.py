"""Runs one cocotb test on a top's exported Verilog."""

import tempfile
from pathlib import Path

from amaranth.back import rtlil
from cocotb_tools.check_results import get_results

from ramscan.hdl.export.verilog import add_clock_domain
from ramscan.sim import cocotb_runner
from ramscan.support.tools import run_yosys

# Wires that gather several signals look like loops to a simulator until they are split, and Icarus
# would leave the `always @*` block of a $pmux unknown at time 0.
FLATTEN = """
    read_rtlil core.il; proc -norom -noopt; flatten -noscopeinfo; splitnets -driver
    opt_expr -keepdc; opt_clean -purge; pmuxtree; opt_expr -keepdc; memory_collect; opt_clean -purge
    write_verilog -noattr core.v
"""


def convert_to_rtlil(core, name):
    top, ports = add_clock_domain(core)
    named = {port: (signal, None) for port, signal in ports.items()}
    return rtlil.convert(top, name=name, ports=named, emit_src=False)


def generate_flat_verilog(top):
    """One module, `core`, with its tables inside. Unlike the export, it can be of any top."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "core.il").write_text(convert_to_rtlil(top, "core"))
        run_yosys(FLATTEN, Path(directory))
        verilog = Path(directory, "core.v").read_text()
    module = verilog[verilog.index("module core(") :]
    return f"`timescale 1ns / 1ps\n// verilator lint_off WIDTH\n{module}"


def assert_bench_passes(top, simulator, directory, **test):
    (directory / "core.v").write_text(generate_flat_verilog(top))
    runner = cocotb_runner.create_runner(simulator)
    results = cocotb_runner.build_and_test(
        runner, directory / "core.v", results_xml=str(directory / "results.xml"), **test
    )
    assert get_results(results) == (1, 0)
