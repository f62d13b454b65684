"""The layout of a design's counters and pixels in the RAMs and on the buses.

The circuit, its driver and its data sheet all read these widths from here.
"""

from dataclasses import dataclass
from functools import cached_property

from ..golden.arrays.labels import get_result_margin
from ..golden.design import Design
from ..golden.settings.hardware import Hardware
from ..support.errors import InputError
from ..support.sizes import ceil_div, ceil_power_of_two
from .lib.bus import BUS_BITS
from .result_format import ResultFormat

# The minimum number of clock cycles between two accesses to one column of a line memory.
MIN_LINE_CLOCKS = 8


@dataclass(frozen=True)
class TablePlan:
    """The layout of a design's tables under some hardware options, independent of frames.

    A *word* is one address's counters, a counter for each class. A RAM writes a *group* of them
    at a time, and the register bus carries a *slice* of them.

    A per-class design always has constant tables, and a regression always outputs its response.

    Raises:
        InputError: if `hardware` is incompatible with `design`.
    """

    design: Design
    hardware: Hardware

    def __post_init__(self) -> None:
        design, hardware = self.design, self.hardware
        if design.per_class:
            vars(self)["hardware"] = self.hardware.replace(constant_tables=True)
        if design.regression and hardware.output == "labels":
            vars(self)["hardware"] = self.hardware.replace(output="responses")
        if hardware.fold > ceil_power_of_two(design.tuple_count):
            raise InputError(
                f"fold is {hardware.fold}, but {design.tuple_count} tuples fold at most "
                f"{ceil_power_of_two(design.tuple_count)} times"
            )
        if hardware.lanes > 1 and design.feedback:
            raise InputError(
                f"a design with feedback takes one pixel a clock, but lanes is {hardware.lanes}; "
                "set lanes to 1"
            )

    @property
    def has_learning(self) -> bool:
        return (
            self.hardware.learning and self.design.has_counts and not self.hardware.constant_tables
        )

    @property
    def has_settling(self) -> bool:
        return self.design.feedback is not None and self.design.feedback.mode == "settle"

    @property
    def timeout_clocks(self) -> int:
        """An upper bound on the cycles of a clear, a maxima refresh and the slowest feedback."""
        return 4 * self.word_count + (50_000 if self.has_settling else 1000) * self.hardware.fold

    # The RAMs.

    @property
    def ram_count(self) -> int:
        """Tuple t is in RAM t // fold."""
        return ceil_div(self.design.tuple_count, self.hardware.fold)

    def list_classes(self, ram_index: int) -> list[int]:
        """Return the classes that have counters in a RAM."""
        design, fold = self.design, self.hardware.fold
        if not design.per_class:
            return list(range(design.class_count))
        tuples = range(design.tuple_count)[ram_index * fold : (ram_index + 1) * fold]
        return sorted({index % design.class_count for index in tuples})

    @property
    def copy_lanes(self) -> int:
        """Lanes that read each copy of a RAM.

        Without learning, the write port is idle in a scan, so a block RAM serves two lanes.
        With it, synthesis makes the copies, since they share the one write address.
        """
        return self.hardware.lanes if self.has_learning else min(2, self.hardware.lanes)

    @property
    def copies(self) -> int:
        """The number of copies of each RAM."""
        return self.hardware.lanes // self.copy_lanes

    @property
    def address_bits(self) -> int:
        return self.design.tuple_size + self.hardware.fold.bit_length() - 1

    @property
    def word_count(self) -> int:
        """Word index tuple * 2**tuple_size + address is also RAM * 2**address_bits + row."""
        return self.design.tuple_count << self.design.tuple_size

    @property
    def group_counters(self) -> int:
        """Counters in a group: as many as fit a block RAM's byte write enable.

        Counters of an odd width would waste much of the byte, so unless they learn, it is a slice.
        """
        if not self.has_learning and self.counter_field_bits != self.design.counter_bits:
            return self.slice_counters
        return min(self.design.class_count, max(1, 8 // self.counter_field_bits))

    @property
    def group_count(self) -> int:
        return ceil_div(self.design.class_count, self.group_counters)

    @property
    def group_bits(self) -> int:
        return self.group_counters * self.design.counter_bits

    @property
    def word_bits(self) -> int:
        """Width of a RAM. An increment writes a full group, even a partly empty last one."""
        padded_bits = self.group_count * self.group_bits
        return (
            padded_bits if self.has_learning else self.design.class_count * self.design.counter_bits
        )

    # The register bus.

    @property
    def counter_field_bits(self) -> int:
        return ceil_power_of_two(self.design.counter_bits)

    @property
    def slice_counters(self) -> int:
        return min(self.design.class_count, BUS_BITS // self.counter_field_bits)

    @property
    def slice_count(self) -> int:
        return ceil_div(self.design.class_count, self.slice_counters)

    @property
    def slice_groups(self) -> int:
        return ceil_div(self.slice_counters, self.group_counters)


@dataclass(frozen=True)
class CorePlan(TablePlan):
    """The layout of a complete core: its tables, its frames or samples, and its two streams."""

    def __post_init__(self) -> None:
        super().__post_init__()
        design, hardware = self.design, self.hardware
        rows, columns = design.input.footprint
        if rows > hardware.max_height or columns > hardware.max_width:
            raise InputError(
                f"max_height x max_width, {hardware.max_height}x{hardware.max_width}, is smaller "
                f"than the window, {rows}x{columns}"
            )
        if not design.input.is_image and (hardware.lanes > 1 or self.is_full_size):
            raise InputError(
                'a design with features takes one sample at a time, and gives "responses" or '
                '"labels"; beat_features sets the width of its input'
            )
        if hardware.beat_features and design.input.is_image:
            raise InputError(
                f"beat_features is for samples, but is {hardware.beat_features} for a video "
                "design; set lanes instead"
            )
        if design.pooling and design.stride % hardware.lanes:
            raise InputError(
                f"lanes, {hardware.lanes}, must divide the pooling's stride, {design.stride}"
            )
        if self.is_full_size and hardware.lanes > 1:
            raise InputError(
                f'output "{hardware.output}" gives one pixel a clock, but lanes is '
                f"{hardware.lanes}; set lanes to 1"
            )
        if hardware.output == "overlay" and design.planes > 8:
            raise InputError(
                f'the output "overlay" carries 8 bits of each pixel, not {design.planes} planes; '
                'use "full"'
            )

    # Frames.

    @property
    def is_full_size(self) -> bool:
        return self.hardware.output in ("full", "overlay")

    @property
    def margins(self) -> tuple[int, int]:
        """In a full-size frame, the top lines and left pixels that repeat the first result."""
        return get_result_margin(self.design, 0), get_result_margin(self.design, 1)

    @property
    def skew(self) -> int:
        """Pixels by which the windows lag the input, so that a line's first is in lane 0."""
        return (1 - self.design.input.window_footprint[1]) % self.hardware.lanes

    @property
    def line_beats(self) -> int:
        """Clock cycles that the longest line takes inside the core."""
        return ceil_div(self.hardware.max_width + self.skew, self.hardware.lanes)

    @property
    def lag_lines(self) -> int:
        """Lines by which a full-size output lags the input.

        The first result is complete during its footprint's last line. Where it labels that line
        too, the output waits for the line's end, since the frame may stop there.
        """
        rows = self.design.input.footprint[0]
        return rows if rows == self.design.stride else rows - 1

    @property
    def count_bits(self) -> int:
        """Width of a count of one frame's results."""
        sides = self.hardware.max_height, self.hardware.max_width
        rows, columns = (ceil_div(side, self.design.stride) for side in sides)
        return min((rows * columns).bit_length(), BUS_BITS)

    # The streams.

    @property
    def beat_features(self) -> int:
        """For samples, the features in each beat."""
        count = self.design.input.pixel_format.component_count
        return min(self.hardware.beat_features or count, count)

    @property
    def sample_beats(self) -> int:
        """Beats that a sample takes. A pixel takes one."""
        return ceil_div(self.design.input.pixel_format.component_count, self.beat_features)

    @property
    def input_bits(self) -> int:
        """Width of the input's `tdata`."""
        if self.design.features:
            return 8 * ceil_div(self.beat_features * self.design.features.bits, 8)
        return self.hardware.lanes * self.design.input.pixel_format.field_bits

    @property
    def mark_bits(self) -> int:
        """Bits of `tuser` for each pixel: whether its window is learned, then the class."""
        return 1 + self.design.class_bits

    @property
    def user_bits(self) -> int:
        """Start of frame; then, in a core that learns, a learning frame and each lane's mark."""
        return 2 + self.hardware.lanes * self.mark_bits if self.has_learning else 1

    @cached_property
    def result(self) -> ResultFormat:
        lanes = 1 if self.design.pooling else self.hardware.lanes
        return ResultFormat.from_design(self.design, self.hardware.output, lanes)
