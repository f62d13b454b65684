"""The edits that `build` makes to an ECP5 netlist, for an exported core in a user's own design."""

import json
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypedDict

from pydantic import TypeAdapter, ValidationError

from ..hdl.export.hierarchy import INSTANCE
from ..support.checks import check_choice
from ..support.errors import InputError
from ..support.files import stage_file
from .flow.ecp5.family import tune_blocks

# Block RAM sites on each die, by nextpnr's name for the plain part. The 12F has the 25F's.
BLOCK_RAM_SITES = {"12k": 56, "25k": 56, "45k": 108, "85k": 208}


class _Wire(TypedDict):
    bits: list[int | str]


class _Cell(TypedDict):
    type: str
    parameters: dict[str, Any]
    attributes: dict[str, Any]
    port_directions: dict[str, Literal["input", "output", "inout"]]
    connections: dict[str, list[int | str]]


class _Module(TypedDict):
    """The parts of a module in Yosys's JSON that tuning reads."""

    ports: dict[str, _Wire]
    cells: dict[str, _Cell]
    netnames: dict[str, _Wire]


class Tuned(NamedTuple):
    """How many block RAMs the cores have, and how many now use their own output registers."""

    block_rams: int
    registered: int


def tune_netlist(
    netlist: str | PathLike[str], output: str | PathLike[str], size: str | None = None
) -> Tuned:
    """Rewrite the JSON that `synth_ecp5` made of a design that holds exported cores.

    Only the cores' blocks change, and the design does the same in every clock. With the chip's
    `size`, such as "25k", all its block RAMs are pinned to sites too, unless some are already.
    """
    sites = BLOCK_RAM_SITES[check_choice("size", size, BLOCK_RAM_SITES)] if size else 0
    design, top = _read_netlist(Path(netlist))
    cells = top["cells"]
    blocks = [name for name, cell in cells.items() if f"{INSTANCE}." in name and _can_tune(cell)]
    if not any(f"{INSTANCE}." in name for name in top["netnames"]):
        raise InputError(f"{netlist} has no exported core in its top module, or is not flattened")
    if not any(cell["type"] == "TRELLIS_FF" for cell in cells.values()):
        raise InputError(f"{netlist} is not mapped to an ECP5; write it with synth_ecp5 -json")
    rams = {name: cell for name, cell in cells.items() if cell["type"] == "DP16KD"}
    if any({"BEL", "LOC"} & cell["attributes"].keys() for cell in rams.values()):
        sites = 0
    try:
        tune_blocks(top, blocks, [f"--{size}", "--package", "CABGA381"], sites)
    except (LookupError, ValueError, TypeError) as error:
        cause = f"lacks {error}" if isinstance(error, KeyError) else f"is malformed ({error})"
        raise InputError(f"{netlist} is not as synth_ecp5 writes it: a cell {cause}") from None
    with stage_file(output) as scratch:
        scratch.write_text(json.dumps(design))
    settings = [rams[name]["parameters"] for name in blocks if name in rams]
    return Tuned(len(settings), sum("OUTREG" in each.values() for each in settings))


def _can_tune(cell: dict[str, Any]) -> bool:
    """A multiplier that has its registers already would absorb the next ones, and lose cycles."""
    if cell["type"] == "MULT18X18D":
        return not any(str(value).startswith("CLK") for value in cell["parameters"].values())
    return cell["type"] == "DP16KD"


def _read_netlist(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the parsed design, and its top module."""
    try:
        design = json.loads(path.read_bytes())
        (top,) = (
            each for each in design["modules"].values() if "top" in each.get("attributes", ())
        )
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise InputError(f"{path} is not a netlist in Yosys's JSON with one top module") from None
    _validate_module(top, path)
    return design, top


def _validate_module(module: dict[str, Any], path: Path) -> None:
    if not isinstance(cells := module.get("cells"), dict) or not cells:
        raise InputError(f"{path} has no cells in its top module; write it with synth_ecp5 -json")
    for cell in cells.values():
        if isinstance(cell, dict):  # Yosys omits the directions of a type that it does not know
            for optional in "parameters", "attributes", "port_directions":
                cell.setdefault(optional, {})
    try:
        TypeAdapter(_Module).validate_python(module, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        location = "/".join(map(str, first["loc"][:5]))
        raise InputError(f"{path} is malformed at {location}: {first['msg'].lower()}") from None
    for name, cell in cells.items():
        if cell["connections"].keys() - cell["port_directions"].keys():
            raise InputError(
                f"{path} has no port directions for its {cell['type']} cell {name}; write it with "
                "synth_ecp5 -json, with the cell library loaded"
            )
