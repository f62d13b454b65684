"""The description of a board that supplements its Amaranth platform."""

import pkgutil
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...support.errors import ToolError
from ...support.tools import INSTALL_HINT, YOSYS
from ..protocol.bridges import FT231X, SerialBridge
from .family import Family


@dataclass(frozen=True)
class Capacity:
    """Look-up tables, block RAMs and the hard multipliers that the flow uses."""

    logic_cells: int
    block_rams: int
    multipliers: int = 0


class SharedPins(NamedTuple):
    """Header pins that also lead to something on the board. Only inputs may take them.

    `advice` completes the sentence "The inputs on these pins ...".
    """

    pins: tuple[str, ...]
    advice: str


class TieOffPin(NamedTuple):
    """A pin that every bitstream ties high: `driven`, or else by the chip's weak pull-up."""

    name: str
    pin: str
    driven: bool


@dataclass(frozen=True)
class Board:
    """A board in the catalog. Pins are named as on the chip's package.

    Args:
        platform: as "module:class", an Amaranth platform with a UART.
        bridge: the USB serial bridge, which limits the baud rate.
        loader: the command that loads a bitstream, whose path is appended.
        loader_package: the Debian package that has the loader.
        header: the header pins that lead nowhere else, in the order that tops take them.
        shared: the other header pins, the least troublesome first.
    """

    name: str
    part: str
    platform: str
    family: Family
    capacity: Capacity
    bridge: SerialBridge = FT231X
    loader: tuple[str, ...] = ("openFPGALoader",)
    loader_package: str = "openfpgaloader"
    header: tuple[str, ...] = ()
    shared: tuple[SharedPins, ...] = ()
    tie_offs: tuple[TieOffPin, ...] = ()

    @property
    def oscillator_hz(self) -> float:
        return float(self.load_platform_class()().default_clk_frequency)

    def require_tools(self) -> dict[str, str]:
        """Return the origin of each tool of the flow. Raises `ToolError` if one is missing."""
        self.load_platform_class()
        return {tool.name: tool.describe_origin() for tool in (YOSYS, *self.family.tools)}

    def load_platform_class(self) -> Any:
        try:
            return pkgutil.resolve_name(self.platform)
        except ModuleNotFoundError as missing:
            raise ToolError(f"{missing.name} is not installed; {INSTALL_HINT}") from None


def parse_pins(names: str) -> tuple[str, ...]:
    """Split the space-separated pin `names`."""
    return tuple(names.split())
