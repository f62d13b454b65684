"""The steps from a design to a netlist, each in a scratch directory."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...support.tools import YOSYS, run_yosys
from .board import Board
from .family import TOP

# Vivado's summary covers set-up, hold and pulse widths, but it writes a bitstream regardless.
_FAIL_ON_TIMING_VIOLATION = (
    "if {[get_property SLACK [get_timing_paths]] < 0 || [string match {*constraints are not met*} "
    '[report_timing_summary -return_string]]} {error "timing is not met"}'
)


def write_sources(board: Board, top: Any, directory: Path) -> Any:
    """Write the design and its pin constraints, and return the platform that they are for."""
    kept_suffixes = (board.family.constraints, ".tcl")

    class Platform(board.load_platform_class()):  # type: ignore[misc]
        @property
        def file_templates(self) -> dict[str, str]:
            files = {
                n: text for n, text in super().file_templates.items() if n.endswith(kept_suffixes)
            }
            return files | {"{{name}}.il": "{{emit_rtlil()}}"}

    platform = Platform()
    plan = platform.prepare(top, TOP, emit_src=False, script_after_route=_FAIL_ON_TIMING_VIOLATION)
    for name, text in plan.files.items():
        (directory / name).write_text(text)
    return platform


def synthesise_netlist(
    board: Board, directory: Path, hard_multipliers: bool = True, spilled: Sequence[str] = ()
) -> dict[str, Any]:
    """Map the design to the family's cells, and return its module in Yosys's JSON form.

    The memories named in `spilled` go into LUT RAM, whatever their depth.
    """
    depth = board.family.lut_ram_depth
    commands = [
        f"read_rtlil {TOP}.il",
        f"hierarchy -top {TOP}; proc; flatten; memory_collect",
        # ABC9 takes a wire named `x[1]` for a bit of `x`, and Yosys then fails an assertion.
        "rename -hide w:*]",
        # Yosys heeds no_rw_check only where it adds the read port's register itself.
        "memory_nordff a:no_rw_check",
        # Choosing for Yosys makes the estimate of block RAMs hold.
        f'setattr -set ram_style "block" a:no_rw_check r:SIZE>{max(depth, 32)} %i',
        f'setattr -set ram_style "distributed" a:no_rw_check r:SIZE<={depth} %i',
        *(f'setattr -set ram_style "distributed" c:*.{name}' for name in spilled),
        board.family.create_synthesis_script(hard_multipliers),
        f"write_json {TOP}.json",
    ]
    for source in board.family.synthesis_files:
        shutil.copy(source, directory)
    run_yosys("\n".join(commands), directory)
    path = directory / f"{TOP}.json"
    design = json.loads(path.read_bytes())
    module, sites = design["modules"][TOP], board.capacity.block_rams
    board.family.tune_netlist(module, board.load_platform_class(), sites, bool(spilled))
    path.write_text(json.dumps(design))
    return dict(module)


def write_verilog(directory: Path) -> None:
    """Write the Verilog that a Vivado project's script reads."""
    export = f"read_rtlil {TOP}.il; proc -norom; memory_collect; opt_clean; write_verilog {TOP}.v"
    YOSYS.run(["-q", "-p", export], directory)
