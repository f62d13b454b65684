"""Reads every row of every table through the mapped cells, and compares it with the model.

Logic optimisation dissolves the nets at a memory's ports. So the wiring comes from snapshots on
either side of Yosys's memory mapping, and the RAM cells' parameters from the final netlist.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ....golden.arrays.tables import Tables
from ....hdl.plan import CorePlan
from ....hdl.stages.ram_bank import TABLE_PREFIX, format_table_name, parse_table_name
from ....support.errors import ToolError
from ....support.tools import YOSYS
from .primitives import Bits, Cell, Net, get_decoder, get_integer
from .readback import Drivers, Readback, index_drivers

UNMAPPED_SNAPSHOT, MAPPED_SNAPSHOT = "memories-unmapped.json", "memories-mapped.json"
_IDLE_PORTS = ("RD_ARST", "RD_SRST", "WR_EN", "WR_ADDR", "WR_DATA")


class TableMismatchError(ToolError):
    """The netlist would not power up with the model's tables."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"synthesis corrupted the model's tables: {cause}; Yosys is {YOSYS.describe_origin()}"
        )


def insert_snapshots(command: str, mapping_label: str = "map_ram", end_label: str = "") -> str:
    """A `synth_*` command up to `end_label`, split to write the snapshots for `check_tables`."""
    return "\n".join(
        [
            f"{command} -run :{mapping_label}",
            f"json -o {UNMAPPED_SNAPSHOT} t:$mem_v2 c:*{TABLE_PREFIX}* %i %x",
            f"{command} -run {mapping_label}:map_ffram",
            f"json -o {MAPPED_SNAPSHOT} A:top",
            f"{command} -run map_ffram:{end_label}",
        ]
    )


def check_tables(plan: CorePlan, tables: Tables, netlist: dict[str, Any], directory: Path) -> None:
    """Check the final `netlist` of a synthesis that ran in `directory`.

    Constant tables are logic, so they have no memory to check.

    Raises:
        TableMismatchError: if any read port gives a wrong bit at any address.
    """
    if plan.hardware.constant_tables:
        return
    unmapped, mapped = (_read_module(directory / n) for n in (UNMAPPED_SNAPSHOT, MAPPED_SNAPSHOT))
    cells = _merge_final_parameters(mapped["cells"], netlist["cells"])
    drivers = index_drivers(cells)
    # Each snapshot numbers its nets afresh, but the wires keep their names.
    nets: dict[Net, Net] = {constant: constant for constant in "01x"}
    for name, wire in unmapped["netnames"].items():
        nets.update(zip(wire["bits"], mapped["netnames"][name]["bits"], strict=True))
    memories = {parse_table_name(name): cell for name, cell in unmapped["cells"].items()}

    for ram_index, copy_index in np.ndindex(plan.ram_count, plan.copies):
        name, expected = (
            format_table_name(ram_index, copy_index),
            get_table_bits(plan, tables, ram_index),
        )
        memory = memories.get((ram_index, copy_index))
        if not memory or get_integer(memory, "WIDTH") != plan.word_bits:
            raise TableMismatchError(f"the netlist has no {name} of {plan.word_bits} bits")
        ports = {port: [nets[net] for net in bus] for port, bus in memory["connections"].items()}
        for rows, actual in _read_ports(memory, ports, cells, drivers):
            if len(wrong := np.argwhere(actual != expected[rows])):
                raise TableMismatchError(
                    f"{len(wrong):,} of the {actual.size:,} bits of {name} are wrong, "
                    f"the first at row {rows[wrong[0, 0]]}, bit {wrong[0, 1]}"
                )


def get_table_bits(plan: CorePlan, tables: Tables, ram_index: int) -> Bits:
    """One RAM's contents, as rows of `word_bits`. Unused rows and padding bits are zero."""
    design, fold = plan.design, plan.hardware.fold
    counters = tables[ram_index * fold : (ram_index + 1) * fold].reshape(-1, design.class_count, 1)
    bits = np.zeros((1 << plan.address_bits, plan.word_bits), bool)
    words = (counters >> np.arange(design.counter_bits) & 1).reshape(len(counters), -1)
    bits[: len(words), : words.shape[1]] = words
    return bits


def _read_module(path: Path) -> dict[str, Any]:
    modules = json.loads(path.read_bytes())["modules"].values()
    return next(iter(modules), {"cells": {}, "netnames": {}})


def _merge_final_parameters(cells: dict[str, Cell], final: dict[str, Cell]) -> dict[str, Cell]:
    merged = dict(cells)
    for name, cell in cells.items():
        if (
            parse_table_name(name)
            and not cell["type"].startswith("$")
            and get_decoder(cell["type"])
        ):
            if final.get(name, {}).get("type") != cell["type"]:
                del merged[name]  # its outputs read as 0, which is harmless only for padding
            else:
                merged[name] = cell | {"parameters": final[name]["parameters"]}
    return merged


def _read_ports(
    memory: Cell, ports: dict[str, list[Net]], cells: dict[str, Cell], drivers: Drivers
) -> Iterator[tuple[Any, Bits]]:
    """For each read port, every row index that it can address, and the bits that it reads there."""
    width, address_bits = get_integer(memory, "WIDTH"), get_integer(memory, "ABITS")
    for port in range(get_integer(memory, "RD_PORTS")):
        address = ports["RD_ADDR"][port * address_bits : (port + 1) * address_bits]
        variables = [net for net in dict.fromkeys(address) if isinstance(net, int)]
        counter = np.arange(1 << len(variables))
        low = np.zeros(len(counter), bool)
        inputs = {net: low for name in _IDLE_PORTS for net in ports[name]}
        inputs |= dict.fromkeys(ports["RD_EN"], ~low)
        inputs |= {net: counter >> bit & 1 == 1 for bit, net in enumerate(variables)}
        readback = Readback(cells, drivers, inputs, len(counter))
        data = ports["RD_DATA"][port * width : (port + 1) * width]
        columns = [readback.evaluate_net(net) for net in data]
        yield readback.evaluate_bus(address), np.column_stack(columns)
