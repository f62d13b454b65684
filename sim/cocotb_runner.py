"""Builds and runs cocotb tests. As a program, it runs `cocotb_bench` for a `CocotbPort`."""

import shutil
import sys
from pathlib import Path
from typing import Any

from ..support.errors import ToolError
from . import verilator

_PROGRAMS = {
    "icarus": ("iverilog", "`sudo apt install iverilog` or `brew install icarus-verilog`"),
    "verilator": ("verilator", "`conda install -c conda-forge 'verilator>=5.036'`"),
}


def create_runner(simulator: str) -> Any:
    """Return cocotb's runner for `simulator`. Raises `ToolError` if either is missing."""
    program, remedy = _PROGRAMS[simulator]
    if not shutil.which(program):
        raise ToolError(f"{program} was not found; install it with {remedy}")
    try:
        from cocotb_tools.runner import get_runner
    except ImportError:
        raise ToolError("cocotb was not found; run: pip install 'ramscan[cocotb]'") from None
    return get_runner(simulator)


def build_and_test(runner: Any, verilog: Path, log: Path | None = None, **test: Any) -> Path:
    """Run cocotb tests on the module `core`, beside its file, and return the file of results."""
    common: dict[str, Any] = {"hdl_toplevel": "core", "build_dir": verilog.parent / "build"}
    if type(runner).__name__ == "Verilator":
        verilator.build_core(runner, verilog, log_file=log, **common)
    else:
        runner.build(sources=[verilog], log_file=log, **common)
    return Path(runner.test(log_file=log, **common, **test))


if __name__ == "__main__":
    sys.tracebacklimit = 0  # the port quotes the log's error lines
    name, core_file, log_file = sys.argv[1:]
    build_and_test(
        create_runner(name), Path(core_file), Path(log_file), test_module="ramscan.sim.cocotb_bench"
    )
