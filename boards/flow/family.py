"""What differs between FPGA families."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from amaranth import Module, Signal
from amaranth.lib import io

from ...hdl.plan import CorePlan
from ...support.errors import InputError
from ...support.sizes import ceil_div
from ...support.tools import Tool

TOP = "ramscan"  # the top module, and the stem of every file of a build
_DEVICE_DELAY_NS = 5  # clock-to-output, of a typical device on the header


class Clock(NamedTuple):
    """A PLL output frequency, and the parameters that generate it."""

    hz: float
    parameters: dict[str, Any]

    @property
    def mhz(self) -> float:
        return self.hz / 1e6


class Limit(NamedTuple):
    """A maximum frequency. `cause` completes the words "limited by"."""

    mhz: float
    cause: str


class PinTiming(NamedTuple):
    """The header pins of the `pins` top, against the falling edge of its `clock` pin.

    An input must be steady from `setup_ns` before that edge until `hold_ns` after it. The hold
    time is negative, since the clock takes a while to leave the chip. An output changes within
    `output_skew_ns` of the edge.
    """

    setup_ns: float
    hold_ns: float
    output_skew_ns: float

    @property
    def stall_mhz(self) -> float:
        """The maximum frequency at which a typical device can respond to a stall."""
        return 500 / (self.setup_ns + _DEVICE_DELAY_NS)

    def format_advice(self, clock_mhz: float) -> str:
        """Describe the input timing that a device must meet at `clock_mhz`."""
        spare_ns = 500 / clock_mhz - self.setup_ns
        if spare_ns > 0:
            return f"Header inputs must settle within {spare_ns:.1f} ns of `clock` rising."
        return (
            f"Header inputs must be steady from {self.setup_ns:g} to {-self.hold_ns:g} ns before "
            "`clock` falls, which is before it rises. So a device cannot answer a stall in time: "
            "hold `out_ready` high, or build with a lower `clock_mhz=`."
        )


class Family(ABC):
    """A subclass defines the PLL and the commands that produce a bitstream."""

    # A block RAM's depth at each width. Most families have this 18-kbit block.
    block_shapes: ClassVar = {1: 16384, 2: 8192, 4: 4096, 9: 2048, 18: 1024, 36: 512}
    true_dual_width = 18  # up to this width, both of a block's ports can read
    byte_bits = 9  # the write granularity of a block
    lut_ram_depth = 32  # memories of up to this many rows go into look-up tables
    read_latency: int
    bare_mhz: float  # the target frequency of a bare core
    lut_inputs = 4
    io_attributes: ClassVar[dict[str, str]]
    constraints: str  # the suffix of the pin file
    bitstream: str | None  # its suffix; None where the vendor's tool takes over
    resource_names: ClassVar[dict[str, str]]  # from nextpnr's cell types to report keys
    # For each resource that nextpnr does not report, what each of Yosys's cells takes of it.
    cell_costs: ClassVar[dict[str, dict[str, int]]] = {}
    flip_flops_per_cell: float = 1
    has_paired_flip_flops = False  # whether a flip-flop's input must pass through its cell's LUT
    tools: tuple[Tool, ...] = ()
    synthesis_files: tuple[Path, ...] = ()  # that its Yosys commands read
    weak_high_attributes: ClassVar[dict[str, str]]  # a pull-up and the weakest drive
    pin_timing: PinTiming | None = None
    block_ram_limit: Limit | None = None  # None where the vendor's tool checks it

    @abstractmethod
    def get_default_mhz(self, plan: CorePlan) -> float:
        """Return the target frequency to try first."""

    @abstractmethod
    def iter_clocks(self, input_hz: float) -> Iterator[Clock]:
        """Yield every setting of the PLL that is within its limits."""

    @abstractmethod
    def add_pll(self, m: Module, platform: Any, port: Any, clock: Clock, output: Signal) -> Signal:
        """Drive `output` from the oscillator at `port`, and return whether the PLL has locked."""

    @abstractmethod
    def create_synthesis_script(self, hard_multipliers: bool) -> str:
        """Return Yosys commands that map the design and write the snapshots for `check_tables`."""

    def get_bare_stages(self, depth: int) -> int:
        """Return the pipeline stages of a bare core that has `depth` levels of logic."""
        return depth

    def count_lut_ram_cells(self, width: int, depth: int) -> int | None:
        """Return the logic cells of a one-reader table in LUT RAM, or None if unsuitable."""
        return None

    def tune_netlist(  # noqa: B027
        self, netlist: dict[str, Any], platform: Any, block_rams: int, spills: bool
    ) -> None:
        """Optimise a mapped module in Yosys's JSON form, preserving its behaviour.

        `spills` says that the chip's `block_rams` ran out, and some tables are in LUT RAM.
        """

    def iter_block_limits(self, netlist: dict[str, Any]) -> Iterator[Limit]:
        """Yield the limits of the hard blocks in `netlist`, which nextpnr does not check."""
        if self.block_ram_limit:
            yield self.block_ram_limit

    def find_untimed_paths(self, directory: Path) -> list[Limit]:
        """Return the limits from paths of a routed design that nextpnr does not time."""
        return []

    def get_route_command(self, platform: Any) -> tuple[Tool, list[str]]:
        """Return nextpnr, with the arguments that name the part and the files."""
        raise NotImplementedError

    def pack_bitstream(self, platform: Any, directory: Path) -> None:
        """Write the bitstream."""
        raise NotImplementedError

    def select_clock(self, input_hz: float, mhz: float, *, at_most: bool = False) -> Clock:
        """Return the PLL's nearest frequency at or above `mhz`; with `at_most`, at or below."""
        clocks = sorted(self.iter_clocks(input_hz), key=lambda clock: clock.hz, reverse=at_most)
        low, high = sorted(clocks[end].mhz for end in (0, -1))
        if not low <= mhz <= high:
            raise InputError(f"this board's PLL makes {low:.4g} to {high:.4g} MHz, not {mhz:.4g}")
        sign = -1 if at_most else 1
        return next(clock for clock in clocks if sign * (clock.hz - mhz * 1e6) > -1)

    def count_block_rams(
        self, width: int, depth: int, readers: int = 1, shared_port: bool = False
    ) -> int:
        """Count a memory's block RAMs. With `shared_port`, one reader uses the write address."""
        return min(
            ceil_div(width, block_width)
            * ceil_div(depth, block_depth)
            * max(1, readers - (shared_port and block_width <= self.true_dual_width))
            for block_width, block_depth in self.block_shapes.items()
        )


def create_dfflegalize_command(min_count: int) -> str:
    """Return a Yosys command that turns control sets of under `min_count` flip-flops into logic.

    Adjacent cells share enables and resets, so each rare one wastes area and slows the placer.
    """
    kinds = ("DFF_?_", "DFFE_??_", "SDFF_???_", "SDFFE_????_", "SDFFCE_????_", "DFF_???_")
    cells = " ".join(f"-cell $_{kind} 01" for kind in kinds)
    return f"dfflegalize {cells} -mince {min_count} -minsrst {min_count}"


def add_input_buffer(m: Module, port: Any) -> Signal:
    """Buffer the input pin `port`, and return its value."""
    buffer = io.Buffer("i", port)
    m.submodules += buffer
    return buffer.i
