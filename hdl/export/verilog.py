"""A core's ports, by the names that vendors' tools recognise."""

from typing import Any

from amaranth import ClockDomain, Module, Signal
from amaranth.lib.wiring import In

from ..core.base import CoreBase


def list_core_ports(core: CoreBase) -> list[tuple[str, bool, Any]]:
    """Return (name, is_input, signal) for each port of `core`, except the clock and reset."""
    return [
        ("_".join(path), member.flow == In, signal)
        for path, member, signal in core.signature.flatten(core)
    ]


def add_clock_domain(core: CoreBase) -> tuple[Module, dict[str, Any]]:
    """Wrap `core` with AXI's clock and reset; return the module and its ports by name."""
    m = Module()
    m.domains.sync = domain = ClockDomain()
    m.submodules.core = core
    reset_n = Signal(name="aresetn")
    m.d.comb += domain.rst.eq(~reset_n)
    ports = {port: signal for port, _, signal in list_core_ports(core)}
    return m, {"aclk": domain.clk, "aresetn": reset_n} | ports
