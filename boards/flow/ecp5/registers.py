"""Moves registers into an ECP5's hard blocks, which Yosys leaves undone and 150 MHz needs."""

import re
from collections.abc import Iterable, Iterator

from .netlist import Cell, Net, Netlist


def absorb_registers(netlist: Netlist, blocks: Iterable[str]) -> None:
    for name, cell in [(name, netlist.cells[name]) for name in blocks]:
        if cell["type"] == "DP16KD":
            for side in sorted({_get_ram_side(cell, "DOA"), _get_ram_side(cell, "DOB")}):
                use_output_register(netlist, name, side)
        if cell["type"] == "MULT18X18D":
            use_multiplier_registers(netlist, name)


def use_multiplier_registers(netlist: Netlist, name: str) -> None:
    """Move the registers on both sides of a multiplier into it, or neither."""
    operands = {
        port: netlist.driver.get(net)
        for port, net in netlist.iter_pins(name, "input")
        if re.fullmatch(r"[AB]\d+", port) and isinstance(net, int)
    }
    results = netlist.get_readers(name)
    flip_flops = [*operands.values(), *(reader for reader, _ in results)]
    controls = {cell and _get_control_set(netlist, cell) for cell in flip_flops}
    clock, enable, _ = controls.pop() or (None, None, None)
    if controls or not clock or enable or any(port != "DI" for _, port in results):
        return
    for port, flip_flop in operands.items():
        assert flip_flop is not None
        netlist.connect_pin(name, port, netlist.cells[flip_flop]["connections"]["DI"][0])
    for flip_flop, _ in results:
        netlist.bypass_flip_flop(flip_flop)
    for flip_flop in sorted(set(filter(None, operands.values()))):
        if not netlist.readers[netlist.cells[flip_flop]["connections"]["Q"][0]]:
            netlist.bypass_flip_flop(flip_flop)
    for port, net in {"CLK0": clock, "CE0": "1", "RST0": "0"}.items():
        netlist.connect_pin(name, port, net)
    for register in ("INPUTA", "INPUTB", "OUTPUT"):
        netlist.cells[name]["parameters"][f"REG_{register}_CLK"] = "CLK0"


def use_output_register(netlist: Netlist, ram: str, side: str) -> None:
    """Move the register after a block RAM into it, which saves 4.8 ns of its read.

    A deep memory is several blocks, so the register also moves through their multiplexer.
    """
    cells = netlist.cells
    ram_ports, multiplexers, ends = [(ram, side)], [], set()
    moved: set[Net] = set()
    for block, sides in ram_ports:  # these lists grow as they go
        if cells[block]["parameters"][f"REGMODE_{sides[0]}"] == "OUTREG":
            return
        outputs = netlist.iter_pins(block, "output")
        nets = [net for port, net in outputs if _get_ram_side(cells[block], port) == sides]
        for net in nets:
            moved.add(net)
            for name, port in netlist.readers[net]:
                if port == "DI" and cells[name]["type"] == "TRELLIS_FF":
                    ends.add(name)
                elif cells[name]["type"] != "LUT4":
                    return
                elif name not in multiplexers:
                    multiplexers.append(name)
                    nets.append(cells[name]["connections"]["Z"][0])
                    found = _find_ram_ports(netlist, nets[-1])
                    ram_ports += sorted(set(found) - set(ram_ports))
    controls = {_get_control_set(netlist, name) for name in ends}
    if len(controls) != 1 or None in controls:
        return

    model, selects = min(ends), {}
    for name in multiplexers:
        for port, net in list(netlist.iter_pins(name, "input")):
            if isinstance(net, int) and net not in moved:
                if net not in selects:
                    selects[net] = netlist.copy_cell(model, net)
                netlist.connect_pin(name, port, selects[net])
    for block, sides in ram_ports:
        for letter in sides:
            cells[block]["parameters"][f"REGMODE_{letter}"] = "OUTREG"
            netlist.connect_pin(block, f"OCE{letter}", netlist.get_enable_net(model))
    for name in sorted(ends):
        netlist.bypass_flip_flop(name)


def _get_control_set(netlist: Netlist, name: str) -> tuple[Net | None, ...] | None:
    """Return a flip-flop's clock, enable and inversion, or None if it cannot be absorbed."""
    cell = netlist.cells[name]
    if cell["type"] != "TRELLIS_FF" or netlist.get_net(name, "LSR") not in (None, "0"):
        return None
    inverted = cell["parameters"].get("CEMUX") == "INV"
    return netlist.get_net(name, "CLK"), netlist.get_net(name, "CE"), inverted


def _find_ram_ports(netlist: Netlist, net: Net | None, depth: int = 4) -> Iterator[tuple[str, str]]:
    """Yield each block RAM and side that drives `net` through at most `depth` LUTs."""
    if net not in netlist.driver:
        return
    name = netlist.driver[net]
    cell = netlist.cells[name]
    if cell["type"] == "DP16KD":
        port = next(port for port, output in netlist.iter_pins(name, "output") if output == net)
        yield name, _get_ram_side(cell, port)
    elif cell["type"] == "LUT4" and depth:
        for _, source in netlist.iter_pins(name, "input"):
            yield from _find_ram_ports(netlist, source, depth - 1)


def _get_ram_side(ram: Cell, port: str) -> str:
    """Return the side of `ram` that the output `port` belongs to: "AB" for a 36-bit read."""
    return "AB" if int(ram["parameters"]["DATA_WIDTH_B"], 2) == 36 else port[2]
