"""Resource estimates before synthesis, and the changes that make a design fit a chip."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

from amaranth.hdl import Fragment

from ...golden.design import Design
from ...golden.logic_plan import find_sources
from ...golden.settings.hardware import Hardware
from ...hdl.core.factory import make_core
from ...hdl.lib.netlist import get_memory_info, list_driven_signals, walk_fragments
from ...hdl.plan import CorePlan
from ...hdl.stages.ram_bank import TABLE_PREFIX, format_table_name
from ...support.errors import InputError
from ...support.sizes import ceil_div, ceil_power_of_two
from ..catalog import get_boards
from ..protocol.records import DEFAULT_BAUD
from ..tops.factory import make_top, select_top_hardware
from ..tops.header import assign_header_pins
from .bare_sizing import estimate_lookup_cells, format_training_advice
from .board import Board
from .family import Family
from .resources import FitError, ResourceOverflowError

_MIN_TILE_FOOTPRINTS = 4  # footprints; narrower tiles would send most pixels twice
_MAX_SPILL_UTILISATION = 0.5  # of the logic, by a low estimate; a fuller chip would not route
_MAX_SPILLED_CELLS = 30_000  # past this, the router may never finish
_FLIP_FLOP_BITS = 64  # Yosys keeps smaller memories out of an iCE40's blocks
# Routed designs take about this many cells, plus this factor times `estimate_min_logic_cells`.
_OVERHEAD_CELLS, _LOGIC_FACTOR = 3000, 1.3
_LUT_RAM_CELLS_PER_BIT = 10 / 64  # without LUT RAM, a bit takes a flip-flop and a multiplexer
_KEPT_REGISTER_FRACTION = 0.8  # synthesis merges or removes the other register bits
_MIN_LOOKUP_FRACTION = 0.5  # of a constant table's multiplexer tree, after optimisation


@dataclass(frozen=True)
class Sizing:
    """A design on a board. `fixed` names the hardware options that the user chose."""

    board: Board
    design: Design
    top: str
    fixed: Collection[str] = ()
    sensor: str = "grey"
    baud: int = DEFAULT_BAUD
    clock_mhz: float | None = None
    fits_bare_top: bool = False  # for the advice

    def apply_defaults(self, hardware: Hardware) -> Hardware:
        """Return `hardware` with the top's output and the family's read latency, unless fixed."""
        hardware = select_top_hardware(self.top, hardware, "output" in self.fixed)
        if "read_latency" in self.fixed:
            return hardware
        return hardware.replace(read_latency=self.board.family.read_latency)

    def iter_fitting_hardware(self, hardware: Hardware) -> Iterator[Hardware]:
        """Yield the options that should fit, fastest first.

        Raises:
            InputError: if there are none, naming the shortage and the remedies.
        """
        found = False
        for candidate in self._list_candidates(hardware):
            if not self.find_shortage(candidate):
                found = True
                yield candidate
        if not found:
            raise self.create_fit_error(hardware)

    def can_fit(self, hardware: Hardware) -> bool:
        """Whether these options should fit, once those that are not fixed are chosen."""
        return any(not self.find_shortage(candidate) for candidate in self._list_smallest(hardware))

    def estimate_logic_cells(self, hardware: Hardware) -> int:
        """Return the logic cells that the routed design likely occupies, by LUTs or flip-flops."""
        plan, family = CorePlan(self.design, hardware), self.board.family
        cells = _OVERHEAD_CELLS + _LOGIC_FACTOR * estimate_min_logic_cells(plan, family)
        if not (plan.hardware.constant_tables or self._count_copy_blocks(plan)):
            table_bits = plan.ram_count * hardware.lanes * plan.word_bits << plan.address_bits
            cells += table_bits * (_LUT_RAM_CELLS_PER_BIT if family.lut_ram_depth else 2)
        # Flip-flops limit a wide pattern core. A design that is too large is not elaborated.
        if (
            self.design.features
            and hardware.fold == 1
            and cells < 2 * self.board.capacity.logic_cells
        ):
            register_bits = _elaborate_top(self.design, hardware, self.top, self.sensor)[2]
            cells = max(cells, _KEPT_REGISTER_FRACTION * register_bits / family.flip_flops_per_cell)
        return round(cells)

    def count_block_rams(self, hardware: Hardware) -> int:
        """Count the design's block RAMs if no table spills into LUT RAM."""
        # The fold shapes only the pooling's memories, and the largest is quickest to elaborate.
        folded = hardware if self.design.pooling else self._fold_fully(hardware)
        _, others, _ = _elaborate_top(self.design, folded, self.top, self.sensor)
        return self._count_table_blocks(hardware) + sum(
            self._count_blocks(*memory) for memory in others
        )

    def list_spilled_tables(self, hardware: Hardware) -> list[str]:
        """Return the memories that go into LUT RAM, because the block RAMs have run out."""
        plan = CorePlan(self.design, hardware)
        if not self._count_spillable_blocks(plan):
            return []
        missing = max(0, self.count_block_rams(hardware) - self.board.capacity.block_rams)
        # Every RAM keeps some copies in blocks, whose fixed sites then draw the others to them.
        names = [
            format_table_name(ram, copy)
            for copy in range(plan.copies)
            for ram in range(plan.ram_count)
        ]
        return names[: ceil_div(missing, self._count_copy_blocks(plan))]

    def find_shortage(self, hardware: Hardware) -> str | None:
        """Describe the first resource that `hardware` would exhaust, or return None."""
        capacity, plan = self.board.capacity, CorePlan(self.design, hardware)
        max_blocks = capacity.block_rams + self._count_spillable_blocks(plan)
        # The cheap checks come first, so that a huge design is never elaborated.
        if (tables := self._count_table_blocks(hardware)) > max_blocks:
            return f"{tables:,} block RAMs for its tables, and the chip has {capacity.block_rams}"
        if (cells := estimate_min_logic_cells(plan, self.board.family)) > capacity.logic_cells:
            return f"at least {cells:,} logic cells, and the chip has {capacity.logic_cells:,}"
        if pins := self._find_pin_shortage(hardware):
            return pins
        if (blocks := self.count_block_rams(hardware)) > max_blocks:
            return (
                f"{blocks:,} block RAMs ({tables} for its tables), "
                f"and the chip has {capacity.block_rams}"
            )
        return None

    def create_fit_error(
        self, hardware: Hardware, overflow: ResourceOverflowError | None = None
    ) -> FitError:
        """`overflow` is the shortage that synthesis found, if the estimate found none."""
        smallest = min(self._list_candidates(hardware), key=self._get_size_key)
        remedies = ['`top="bare"`'] * self.fits_bare_top + self._find_remedies(hardware, overflow)
        advice = f"{' or '.join(remedies)} should fit" if remedies else "make it much smaller"
        if self.design.features and not self.fits_bare_top:
            advice += f"; {format_training_advice(self.board)}"
        return FitError(self.board, overflow or self.find_shortage(smallest), advice)

    def _list_smallest(self, hardware: Hardware) -> list[Hardware]:
        """Return the smallest candidate for each fold."""
        return list(
            {candidate.fold: candidate for candidate in self._list_candidates(hardware)}.values()
        )

    def _fold_fully(self, hardware: Hardware) -> Hardware:
        max_fold = min(1024, ceil_power_of_two(self.design.tuple_count))
        return hardware if hardware.lanes > 1 else hardware.replace(fold=max_fold)

    def _find_pin_shortage(self, hardware: Hardware) -> str | None:
        if self.top == "link":
            return None
        top, *_ = _elaborate_top(self.design, self._fold_fully(hardware), self.top, self.sensor)
        try:
            assign_header_pins(self.board, top)
        except InputError:
            ports = top.pins.signature.members.keys() - {"alarm"}  # that one is optional
            pin_count = sum(len(getattr(top.pins, name)) for name in ports)
            return (
                f"{pin_count} header pins for the {self.top} top, "
                f"and the board has {len(self.board.header)} free"
            )
        return None

    def _get_size_key(self, hardware: Hardware) -> tuple[int, int, int]:
        return self._count_table_blocks(hardware), -hardware.fold, hardware.max_width

    def _list_candidates(self, hardware: Hardware) -> Iterator[Hardware]:
        """Yield each set of options that the build may choose, fastest first.

        Over the serial link a wide image goes as tiles, so shorter lines lose nothing. A folded
        pattern core takes a feature a beat, since a whole beat would wait in a second register.
        """
        folds = [hardware.fold]
        # A fold would only add multiplexers to a per-class design's constant tables.
        if "fold" not in self.fixed and hardware.lanes == 1 and not self.design.per_class:
            max_fold = min(1024, ceil_power_of_two(self.design.tuple_count))
            folds = [1 << n for n in range(max_fold.bit_length())]
        feedback = self.design.feedback
        tiles = (
            self.top == "link"
            and self.design.input.is_image
            and not (feedback and feedback.mode == "carry")
        )
        widths = [hardware.max_width]
        if tiles and "max_width" not in self.fixed:
            widths += _list_shorter_widths(
                hardware, _MIN_TILE_FOOTPRINTS * self.design.input.footprint[1]
            )
        outputs = [hardware.output]
        if hardware.output == "responses" and "output" not in self.fixed:
            outputs.append("labels")
        inspections = [hardware.inspection]
        if hardware.inspection and "inspection" not in self.fixed:
            inspections.append(False)
        for fold, output, inspection, width in product(folds, outputs, inspections, widths):
            candidate = hardware.replace(
                fold=fold, output=output, inspection=inspection, max_width=width
            )
            narrows = (
                not self.design.input.is_image and fold > 1 and "beat_features" not in self.fixed
            )
            yield candidate.replace(beat_features=1) if narrows else candidate

    def _find_remedies(
        self, hardware: Hardware, overflow: ResourceOverflowError | None
    ) -> list[str]:
        """Return the parameter changes that each pass every check before synthesis."""
        capacity, plan = self.board.capacity, CorePlan(self.design, hardware)
        # A family that is slower than a required clock would only trade this failure for another.
        min_mhz = min(
            self.clock_mhz or 0, max(b.family.get_default_mhz(plan) for b in get_boards().values())
        )
        # After synthesis, only a measured count is known to be enough.
        min_cells = overflow.used if overflow and overflow.resource == "logic_cells" else 0
        larger_boards = [
            replace(self, board=board)
            for board in sorted(get_boards().values(), key=lambda b: b.capacity.logic_cells)
            if board.family.bitstream
            and board.capacity.logic_cells > max(capacity.logic_cells, min_cells)
            and board.family.get_default_mhz(plan) >= min_mhz
        ]
        remedies = [] if overflow else list(self._find_option_remedies(hardware))
        if other := next(
            (candidate for candidate in larger_boards if candidate.is_advisable(hardware)), None
        ):
            remedies.append(f'`board="{other.board.name}"`')
        for other in larger_boards:
            if remedies:
                break
            changes = other._find_option_remedies(hardware)
            remedies = [f'`board="{other.board.name}"` with {change}' for change in changes]
        return remedies

    def _find_option_remedies(self, hardware: Hardware) -> Iterator[str]:
        """Yield the smallest change of each option that makes the design fit this board."""
        design = self.design
        choices = {
            "fold": [hardware.fold << n for n in range(1, 11) if "fold" in self.fixed],
            "lanes": [hardware.lanes >> n for n in range(1, hardware.lanes.bit_length())],
            "max_width": _list_shorter_widths(hardware, 2 * design.input.footprint[1]),
        }
        for name, values in choices.items():
            if value := next((v for v in values if self.is_advisable(hardware, {name: v})), None):
                yield f"`{name}={value}`"
        if CorePlan(design, hardware).has_learning and self.is_advisable(
            hardware, {"learning": False}
        ):
            yield "`learning=False`"
        for bits in (bits for bits in (8, 4, 2, 1) if bits < design.counter_bits):
            with suppress(InputError):
                if replace(self, design=design.replace(counter_bits=bits)).is_advisable(hardware):
                    yield f"counter_bits: {bits}"
                    break
        if self.top != "link" and replace(self, top="link", sensor="grey").is_advisable(hardware):
            yield '`top="link"`' + " without `sensor=`" * (self.sensor != "grey")

    def is_advisable(self, hardware: Hardware, changes: dict[str, Any] | None = None) -> bool:
        """Whether a build with `changes` passes its checks, and has room for its likely logic."""
        changes, board = changes or {}, self.board
        trial = replace(self, fixed={*self.fixed, *changes})
        try:
            board.bridge.check_baud(self.baud, board.name)
            candidates = trial._list_smallest(trial.apply_defaults(hardware.replace(**changes)))
            return any(
                self.estimate_logic_cells(candidate) <= board.capacity.logic_cells
                and not trial.find_shortage(candidate)
                for candidate in candidates
            )
        except InputError:
            return False

    def _count_table_blocks(self, hardware: Hardware) -> int:
        plan = CorePlan(self.design, hardware)
        return plan.ram_count * plan.copies * self._count_copy_blocks(plan)

    def _count_spillable_blocks(self, plan: CorePlan) -> int:
        """Count the block RAMs that LUT RAM could replace. With one lane, a fold is cheaper."""
        table_cells = self.board.family.count_lut_ram_cells(plan.word_bits, 1 << plan.address_bits)
        if plan.hardware.lanes == 1 or table_cells is None:
            return 0
        free_cells = int(
            _MAX_SPILL_UTILISATION * self.board.capacity.logic_cells
        ) - estimate_min_logic_cells(plan, self.board.family)
        free_cells = min(max(free_cells, 0), _MAX_SPILLED_CELLS)
        copies = min(free_cells // (table_cells * plan.copy_lanes), plan.ram_count * plan.copies)
        return copies * self._count_copy_blocks(plan)

    def _count_copy_blocks(self, plan: CorePlan) -> int:
        if plan.hardware.constant_tables:
            return 0
        # Groups are written alone, so each starts on a byte of its block.
        byte = self.board.family.byte_bits if plan.group_count > 1 else 1
        starts = range(0, plan.word_bits, plan.group_bits)
        width = sum(
            ceil_div(min(plan.group_bits, plan.word_bits - start), byte) * byte for start in starts
        )
        depth = 1 << plan.address_bits
        return self._count_blocks(width, depth, plan.copy_lanes, not plan.has_learning)

    def _count_blocks(
        self, width: int, depth: int, readers: int = 1, shared_port: bool = False
    ) -> int:
        if depth <= self.board.family.lut_ram_depth or width * depth <= _FLIP_FLOP_BITS:
            return 0
        return self.board.family.count_block_rams(width, depth, readers, shared_port)


def estimate_min_logic_cells(plan: CorePlan, family: Family) -> int:
    """Return a low estimate, from the window or comparators, the tables and the adder trees."""
    design, lanes = plan.design, plan.hardware.lanes
    counter_count = lanes * (1 if design.per_class else design.class_count)
    sums = counter_count * (design.counter_bits + 1)
    increments = 3 * plan.address_bits + 4 * plan.group_bits if plan.has_learning else 0
    bits = set().union(*design.mapping)
    cells = len(bits) + plan.ram_count * (sums + increments)
    if features := design.features:
        sources, _ = find_sources(features, bits)
        lanes_read = features.sources[sources] % plan.beat_features
        comparators = set(zip(lanes_read, features.threshold_indices[sources], strict=True))
        # A comparator, or a threshold's register, takes at least a cell for two bits.
        cells += (
            (len(comparators) + design.input.threshold_count)
            * (features.bits - features.shift)
            // 2
        )
        if plan.beat_features == features.count:  # the deserializer
            cells += features.count * features.bits
        if plan.hardware.constant_tables:
            lookups = sum(estimate_lookup_cells(len(inputs), family) for inputs in design.mapping)
            cells += int(counter_count * design.counter_bits * lookups * _MIN_LOOKUP_FRACTION)
    return cells


def _list_shorter_widths(hardware: Hardware, min_width: int) -> list[int]:
    return [
        w for w in (1920, 1280, 1024, 640, 512, 256, 128) if min_width <= w < hardware.max_width
    ]


@lru_cache(maxsize=32)
def _elaborate_top(
    design: Design, hardware: Hardware, top: str, sensor: str
) -> tuple[Any, list[tuple[int, int]], int]:
    """Return the top, the width and depth of each memory but the tables, and its register bits."""
    circuit = make_top(top, make_core(CorePlan(design, hardware)), 100e6, DEFAULT_BAUD, sensor)
    fragments = list(walk_fragments(Fragment.get(circuit, None)))
    memories = [
        (memory.width, memory.depth)
        for path, fragment in fragments
        if (memory := get_memory_info(fragment))
        and not path.rpartition(".")[2].startswith(TABLE_PREFIX)
    ]
    driven = (each for _, fragment in fragments for each in list_driven_signals(fragment))
    return circuit, memories, sum(len(signal) for domain, signal in driven if domain != "comb")
