"""Lays out a design whose tables spill into LUT RAM, and so cover the chip.

Synthesis merges registers that hold the same bit, although their tables end up far apart. Here each
table gets its own again. A long wire then has a clock to itself, and the placer can keep a table's
cells together.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from ....hdl.stages.ram_bank import parse_table_name
from ....support.sizes import ceil_div
from .floorplan import get_site_position
from .netlist import Netlist, Pin

_MAX_FANOUT = 100
_FANOUT_COPIES = 32

Table = tuple[int, int]  # the copy, then the RAM: neighbours in this order share an adder tree
Owners = dict[str, Table]


def spread_tables(netlist: Netlist, sites: Sequence[str]) -> None:
    """Give each table its own registers, and each copy of the tables a strip of block RAM sites."""
    owners = {
        name: table[::-1]
        for name, cell in netlist.cells.items()
        if cell["type"] in ("DP16KD", "TRELLIS_DPR16X4") and (table := parse_table_name(name))
    }
    _pin_blocks(netlist, owners, sites)
    _assign_multiplexers(netlist, owners)
    registers = _duplicate_drivers(netlist, owners, list(owners), ("LUT4", "TRELLIS_FF"))
    _duplicate_drivers(netlist, owners, registers, ("LUT4",))
    for name in list(netlist.cells):
        readers = netlist.get_readers(name)
        if netlist.cells[name]["type"] == "TRELLIS_FF" and len(readers) > _MAX_FANOUT:
            # Outside the tables, names that sort together belong to one module.
            readers.sort(key=lambda pin: (owners.get(pin[0], ()), pin))
            size = ceil_div(len(readers), _FANOUT_COPIES)
            netlist.split_fanout(
                name, [readers[start : start + size] for start in range(0, len(readers), size)]
            )
    # The default placer scatters each table's LUT RAMs, and the router then does not finish.
    netlist.module["settings"] = {"placer": "static"}


def _pin_blocks(netlist: Netlist, owners: Owners, sites: Sequence[str]) -> None:
    """The line buffer, which every table reads, goes in the middle with the other memories."""
    blocks = [name for name, cell in netlist.cells.items() if cell["type"] == "DP16KD"]
    others = [name for name in blocks if name not in owners]
    middle = np.mean([get_site_position(site) for site in sites], axis=0)
    free = sorted(sites, key=lambda site: (abs(get_site_position(site) - middle).sum(), site))
    selected = dict(zip(others, free, strict=False))
    free = sorted(free[len(others) : len(blocks)], key=get_site_position)
    tables = sorted(set(blocks) - set(others), key=lambda name: (owners[name], name))
    for _, run in groupby(tables, lambda name: owners[name][0]):
        names = list(run)
        strip, free = free[: len(names)], free[len(names) :]
        strip.sort(key=lambda site: get_site_position(site)[::-1])
        selected.update(zip(names, strip, strict=False))
    for name, site in selected.items():
        netlist.cells[name]["attributes"]["BEL"] = site


def _assign_multiplexers(netlist: Netlist, owners: Owners) -> None:
    """Assign the multiplexers of each table's LUT RAMs to that table in `owners`."""
    reached = list(owners)
    for name in reached:  # grows as it goes
        for reader, _ in netlist.get_readers(name):
            if reader not in owners and netlist.cells[reader]["type"] == "LUT4":
                owners[reader] = owners[name]
                reached.append(reader)


def _duplicate_drivers(
    netlist: Netlist, owners: Owners, cells: Iterable[str], kinds: Sequence[str]
) -> list[str]:
    """Copy the fan-in of `cells` for each table, back to flip-flops, and return those."""
    flip_flops: list[str] = []
    pending = list(cells)
    for name in pending:  # grows as it goes
        for _, net in list(netlist.iter_pins(name, "input")):
            driver = netlist.driver.get(net)
            if not driver or driver in owners or netlist.cells[driver]["type"] not in kinds:
                continue
            groups: dict[Table | None, list[Pin]] = defaultdict(list)
            for pin in netlist.get_readers(driver):
                groups[owners.get(pin[0])].append(pin)
            for table, copy in zip(
                groups, netlist.split_fanout(driver, groups.values()), strict=True
            ):
                if table:
                    owners[copy] = table
                    (pending if netlist.cells[copy]["type"] == "LUT4" else flip_flops).append(copy)
    return flip_flops
