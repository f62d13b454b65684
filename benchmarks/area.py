"""The area of a bare core: every LUT that Yosys's `synth_xilinx -flatten` gives."""

import json
import tempfile
from pathlib import Path
from typing import Any

from ramscan.hdl import export_core
from ramscan.support.tools import run_yosys


def count_luts(model: Any) -> int:
    """Return the LUTs, with the inverters and shift registers that each occupy one."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        export_core(model, directory, name="core", bare=True)
        script = "read_verilog core.v; synth_xilinx -flatten -top core; tee -o stat.json stat -json"
        run_yosys(script, directory)
        cells = json.loads((directory / "stat.json").read_bytes())["design"]["num_cells_by_type"]
    return sum(count for kind, count in cells.items() if kind.startswith(("LUT", "INV", "SRL")))
