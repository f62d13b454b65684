"""A mapped netlist as Verilog that Icarus can run."""

import json
import re
from pathlib import Path

from ramscan.support.tools import run_yosys

BEHAVIOURAL_MODELS = Path(__file__).parents[1] / "boards/flow/ecp5_blocks.v"
LIBRARIES = {
    "icebreaker": "ice40/cells_sim.v",
    "ulx3s-25f": "lattice/cells_sim_ecp5.v",
    "tang-nano-9k": "gowin/cells_sim.v",
}


def adapt_cell_to_model(cell, model):
    """Fit an ECP5 cell to the module `model` of ecp5_blocks.v."""
    header = re.search(rf"module {model} .*?\);", BEHAVIOURAL_MODELS.read_text(), re.DOTALL)[0]
    known = set(re.findall(r"\w+", header))
    settings = cell["parameters"]
    assert model != "block_ram" or settings["WRITEMODE_A"] == settings["WRITEMODE_B"] == "NORMAL"
    rows = sorted((name for name in settings if name.startswith("INITVAL")), reverse=True)
    settings["INIT"] = "".join(settings[name] for name in rows).replace("x", "0")
    buses = {}
    for pin in sorted(cell["connections"], key=lambda name: (len(name), name)):
        bus = pin if pin in known else pin.rstrip("0123456789")
        if bus in known:
            nets = cell["connections"][pin] or ["x"]
            buses.setdefault(bus, []).extend(nets)
    kept = {name: value for name, value in settings.items() if name in known}
    return {"type": model, "parameters": kept, "connections": buses}


def generate_netlist_verilog(netlist, board, directory):
    """Verilog of the netlist and its cells."""
    ours = {"DP16KD": "block_ram", "MULT18X18D": "multiplier"}
    cells = {
        name: adapt_cell_to_model(cell, ours[cell["type"]]) if cell["type"] in ours else cell
        for name, cell in netlist["cells"].items()
    }
    module = {"ports": netlist["ports"], "cells": cells}
    (directory / "core.json").write_text(json.dumps({"modules": {"core": module}}))
    # Icarus cannot read all of these libraries, so Yosys rewrites the cells that are used.
    script = f"""
        read_verilog -defer -DNO_ICE40_DEFAULT_ASSIGNMENTS -DNO_INCLUDES +/{LIBRARIES[board]}
        read_json core.json; setundef -zero; hierarchy -top core
        proc -norom; pmuxtree; memory_collect; opt_clean; write_verilog -noattr core.v
    """
    run_yosys(script, directory)
    parts = directory / "core.v", BEHAVIOURAL_MODELS
    return "`timescale 1ns / 1ps\n" + "".join(part.read_text() for part in parts)
