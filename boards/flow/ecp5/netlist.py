"""Editing a netlist that is mapped to ECP5 cells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

Cell = dict[str, Any]
Net = int | str  # Yosys writes a constant as a string
Pin = tuple[str, str]  # a cell, and one of its ports


class Netlist:
    """A mapped module in Yosys's JSON form, with each net's driver and readers."""

    def __init__(self, module: dict[str, Any]) -> None:
        self.module, self.cells = module, module["cells"]
        self.driver: dict[Net, str] = {}
        self.readers: dict[Net, list[Pin]] = defaultdict(list)
        for name in self.cells:
            self._index_cell(name)
        named = (bit for wire in module["netnames"].values() for bit in wire["bits"])
        self._net_ids = count(1 + max(bit for bit in named if isinstance(bit, int)))

    def _index_cell(self, name: str) -> None:
        for _, net in self.iter_pins(name, "output"):
            self.driver[net] = name
        for port, net in self.iter_pins(name, "input"):
            self.readers[net].append((name, port))

    def iter_pins(self, name: str, direction: str) -> Iterator[tuple[str, Net]]:
        """Yield each pin and its net. A bus's pins are named `PORT`, `PORT.1`, `PORT.2`..."""
        cell = self.cells[name]
        for port, nets in cell["connections"].items():
            if cell["port_directions"][port] == direction:
                yield from (
                    (f"{port}.{index}" if index else port, net) for index, net in enumerate(nets)
                )

    def get_net(self, name: str, pin: str) -> Net | None:
        port, _, index = pin.partition(".")
        nets = self.cells[name]["connections"].get(port)
        return nets[int(index or 0)] if nets else None

    def connect_pin(self, name: str, pin: str, net: Net) -> None:
        """Move one input of a cell to `net`."""
        if (old := self.get_net(name, pin)) is not None:
            self.readers[old].remove((name, pin))
        cell, (port, _, index) = self.cells[name], pin.partition(".")
        nets = list(cell["connections"].get(port) or [net])  # copies of a cell share their lists
        nets[int(index or 0)] = net
        cell["connections"][port], cell["port_directions"][port] = nets, "input"
        self.readers[net].append((name, pin))

    def get_readers(self, name: str) -> list[Pin]:
        return [pin for _, net in self.iter_pins(name, "output") for pin in self.readers[net]]

    def copy_cell(self, name: str, data: Net | None = None) -> Net:
        """Copy a LUT, or a flip-flop with optionally other `data`; return the output net."""
        cell, output = self.cells[name], next(self._net_ids)
        ((port, _),) = self.iter_pins(name, "output")
        connections = cell["connections"] | {port: [output]} | ({"DI": [data]} if data else {})
        self._add_cell(f"{name}$copy{output}", cell | {"connections": connections}, output)
        return output

    def split_fanout(self, name: str, groups: Iterable[Iterable[Pin]]) -> list[str]:
        """Give each group of a cell's readers but the first a copy, and name each group's cell."""
        _, *others = groups
        names = [name]
        for group in others:
            names.append(self.driver[copy := self.copy_cell(name)])
            for reader, pin in group:
                self.connect_pin(reader, pin, copy)
        return names

    def get_enable_net(self, flip_flop: str) -> Net:
        """Return a net that is high when the flip-flop takes its input."""
        net = self.get_net(flip_flop, "CE") or "1"
        if self.cells[flip_flop]["parameters"].get("CEMUX") != "INV":
            return net
        output = next(self._net_ids)
        connections = {"A": ["0"], "B": ["0"], "C": ["0"], "D": [net], "Z": [output]}
        inverter = {
            "type": "LUT4",
            "parameters": {"INIT": f"{0x00FF:016b}"},
            "attributes": {},
            "port_directions": dict.fromkeys("ABCD", "input") | {"Z": "output"},
            "connections": connections,
        }
        self._add_cell(f"{flip_flop}$enable{output}", inverter, output)
        return output

    def _add_cell(self, name: str, cell: Cell, output: Net) -> None:
        self.cells[name] = cell
        self.module["netnames"][f"{name}_out"] = {
            "hide_name": 0,
            "bits": [output],
            "attributes": {},
        }
        self._index_cell(name)

    def bypass_flip_flop(self, name: str) -> None:
        data, output = self.get_net(name, "DI"), self.get_net(name, "Q")
        assert data is not None
        assert output is not None
        for reader, port in list(self.readers[output]):
            self.connect_pin(reader, port, data)
        for port in self.module["ports"].values():
            port["bits"] = [data if net == output else net for net in port["bits"]]
        for pin, net in self.iter_pins(name, "input"):
            self.readers[net].remove((name, pin))
        del self.cells[name], self.driver[output]
