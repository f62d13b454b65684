"""Evaluates the cells that Yosys maps a memory to, for all addresses at once."""

from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....support.errors import ToolError
from .primitives import Bits, Cell, Net, get_decoder, get_integer

Drivers = dict[Net, tuple[str, int]]  # a cell's name, and the net's index in its output port


def index_drivers(cells: dict[str, Cell]) -> Drivers:
    return {
        net: (name, index)
        for name, cell in cells.items()
        for port, direction in cell.get("port_directions", {}).items()
        if direction == "output"
        for index, net in enumerate(cell["connections"].get(port, ()))
    }


class Readback:
    """The steady state of a read: `inputs` are held, so each register equals its own input.

    A net's value is a vector with one element for each of `row_count` reads.
    """

    def __init__(
        self, cells: dict[str, Cell], drivers: Drivers, inputs: dict[Net, Bits], row_count: int
    ) -> None:
        self._cells, self._drivers = cells, drivers
        self._low = np.zeros(row_count, bool)
        self._values = inputs | {"0": self._low, "x": self._low, "1": ~self._low}

    def evaluate_net(self, net: Net) -> Bits:
        if net not in self._values:
            # A net that nothing drives reads as 0, like an undefined bit.
            self._values[net] = self._low
            if net in self._drivers:
                self._evaluate_driver(net)
        return self._values[net]

    def evaluate_bus(self, nets: list[Net]) -> NDArray[np.int64]:
        """The unsigned integer on `nets`."""
        terms = (self.evaluate_net(net).astype(np.int64) << bit for bit, net in enumerate(nets))
        return sum(terms, self._low.astype(np.int64))

    def _evaluate_driver(self, net: Net) -> None:
        name, index = self._drivers[net]
        cell = self._cells[name]
        if not (decode := get_decoder(cell["type"])):
            self._values[net] = self._evaluate_logic(cell, index)
            return
        for port in decode(cell):
            if net in port.data:
                columns = port.contents[self.evaluate_bus(port.address)].T
                if port.cascade:
                    select, lower = map(self.evaluate_net, port.cascade)
                    columns = np.where(select, columns, lower)
                self._values.update(zip(port.data, columns, strict=False))

    def _evaluate_logic(self, cell: Cell, index: int) -> Any:
        """Output bit `index` of a cell that selects among RAM cells or emulates a port feature."""
        ports = cell["connections"]

        def evaluate_pin(port: str, bit: int = index) -> Bits:
            return self.evaluate_net(ports[port][bit]) if bit < len(ports[port]) else self._low

        match cell["type"]:
            case "$dff" | "$dffe" | "$sdff" | "$sdffe" | "$sdffce" | "$adff" | "$adffe":
                return evaluate_pin("D")
            case "$mux":
                return np.where(evaluate_pin("S", 0), evaluate_pin("B"), evaluate_pin("A"))
            case "$bmux":
                options = ports["A"][index :: get_integer(cell, "WIDTH")]
                values = np.array([self.evaluate_net(net) for net in options])
                return values[self.evaluate_bus(ports["S"]), np.arange(len(self._low))]
            case "$not":
                return ~evaluate_pin("A")
            case "$and":
                return evaluate_pin("A") & evaluate_pin("B")
            case "$or":
                return evaluate_pin("A") | evaluate_pin("B")
            case "$eq" if not index:
                return self.evaluate_bus(ports["A"]) == self.evaluate_bus(ports["B"])
            case "$reduce_or" if not index:
                return reduce(or_, map(self.evaluate_net, ports["A"]), self._low)
        raise ToolError(f"cannot check the tables: Yosys mapped one to a {cell['type']} cell")
