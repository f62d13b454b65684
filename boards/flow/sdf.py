"""Timing analysis of a routed design from its SDF file, for paths that nextpnr leaves out.

The file has the delay of every routed wire, even where nextpnr has no model of the cell at its end.
"""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from typing import NamedTuple

_MAX_DELAY = r"\(-?[\d.]+:-?[\d.]+:(-?[\d.]+)\)"  # of (fastest:typical:slowest) picoseconds
_CELL = re.compile(r'\(CELLTYPE "(\w+)"\)\s*\(INSTANCE (\S*)\)\n')
_WIRE = re.compile(rf"\(INTERCONNECT (\S+)/(\S+) (\S+)/(\S+) {_MAX_DELAY}")
_ARC = re.compile(rf"\(IOPATH (\S+) (\S+) {_MAX_DELAY}")
_SETUP = re.compile(rf"\(SETUPHOLD \(\w+ (\S+)\) \(\w+ (\S+)\) {_MAX_DELAY}")


class Pin(NamedTuple):
    cell: str
    port: str


class Delays:
    """A design with one clock, as a graph of pins. Times are in picoseconds.

    Attributes:
        cell_types: each cell's type.
        arcs: for each pin, the pins that lead to it and their delays.
        setups: for each register's input, its clock pin and its set-up time.
        drivers, loads: the pins at the starts and at the ends of wires.
    """

    def __init__(self, sdf: str) -> None:
        self.cell_types: dict[str, str] = {}
        self.arcs: dict[Pin, dict[Pin, float]] = defaultdict(dict)
        self.setups: dict[Pin, tuple[Pin, float]] = {}
        self.drivers: set[Pin] = set()
        self.loads: set[Pin] = set()
        _, *parts = _CELL.split(sdf.replace("\\", ""))
        for kind, cell, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            self.cell_types[cell] = kind
            for *ends, delay in _WIRE.findall(body):
                driver, load = Pin(*ends[:2]), Pin(*ends[2:])
                self.arcs[load][driver] = float(delay)
                self.drivers.add(driver)
                self.loads.add(load)
            for start, end, delay in _ARC.findall(body):
                self.arcs[Pin(cell, end)][Pin(cell, start)] = float(delay)
            for port, clock, setup in _SETUP.findall(body):
                self.setups[Pin(cell, port)] = Pin(cell, clock), float(setup)

    def find_critical_path(self) -> tuple[float, str]:
        """Return the maximum frequency in MHz, and the critical path's start and end cells."""
        arrivals: dict[Pin, tuple[float, str]] = {}  # the latest time, and where its path began
        for pin in TopologicalSorter(self.arcs).static_order():
            incoming_arcs = self.arcs.get(pin, {}).items()
            times = [
                (arrivals[source][0] + delay, arrivals[source][1])
                for source, delay in incoming_arcs
            ]
            time, start = max(times, default=(0.0, pin.cell))
            arrivals[pin] = time, pin.cell if pin.port.startswith("CLK") else start
        period, start, end = max(
            (arrivals[pin][0] + setup - arrivals[clock][0], arrivals[pin][1], pin.cell)
            for pin, (clock, setup) in self.setups.items()
            if pin in arrivals and clock in arrivals
        )
        return 1e6 / period, f"{start} to {end}"
