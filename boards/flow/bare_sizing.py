"""Whether a bare core suits a board: its options, its pins, and an estimate of its cells."""

import math

from ...golden.area import estimate_luts
from ...golden.design import Design
from ...golden.engine import Engine
from ...golden.logic_plan import LUT_INPUTS, LogicPlan, find_sources
from ...golden.settings.hardware import Hardware
from ...hdl.core.bare import BareCore
from ...support.errors import InputError
from ...support.sizes import ceil_div
from ..tops.bare import BareTop
from ..tops.deserializer import count_segments
from ..tops.header import assign_header_pins
from .board import Board
from .family import Family
from .resources import FitError

BARE_OPTIONS = {"constant_tables": True, "learning": False, "inspection": False, "output": "labels"}
_MAX_OVERESTIMATE = 1.25  # up to this factor above the chip's cells, synthesis decides

# These are fitted to Yosys 0.72's netlists.
_TOP_CELLS = 100  # the reset timer, the clock divider and the pins' registers
_LUT4S_PER_LUT6 = 3.5  # in the comparators, trees and argmax
_FLIP_FLOPS_PER_LUT6 = 6.5  # in the same, with a register after every level


def is_logic_model(design: Design, hardware: Hardware) -> bool:
    """Whether this is a sample model with constant tables, which a build may not fold."""
    has_fixed_fold = "fold" in hardware.get_explicit_options()
    is_constant = hardware.constant_tables and has_fixed_fold and not design.input.is_image
    return design.per_class or is_constant


def check_bare_options(model: Engine, board: Board, hardware: Hardware, sensor: str) -> None:
    """Raise `InputError` unless the bare top takes these options, and may fit `board`."""
    if model.design.input.is_image:
        raise InputError('`top="bare"` classifies samples, but this model scans images')
    explicit = hardware.get_explicit_options()
    conflicts = {
        f'output "{hardware.output}"': explicit.get("output", "labels") != "labels",
        "loadable tables": explicit.get("constant_tables") is False,
        f"`fold={hardware.fold}`": hardware.fold > 1,
        f"`beat_features={hardware.beat_features}`": hardware.beat_features is not None,
        f'`sensor="{sensor}"`': sensor != "grey",
    }
    for option in filter(conflicts.get, conflicts):
        raise InputError(f"the bare top does not support {option}")
    if not LogicPlan(model).tables:
        raise InputError("the bare top's tables are constants, and these are empty; train a model")
    assign_header_pins(board, BareTop(BareCore(model), board.family.bare_mhz * 1e6))
    cells, available = estimate_bare_cells(model, board.family), board.capacity.logic_cells
    if cells > _MAX_OVERESTIMATE * available:
        shortage = f"about {cells:,} logic cells, and the chip has {available:,}"
        raise create_bare_fit_error(board, shortage)


def can_build_bare(model: Engine, board: Board, hardware: Hardware, sensor: str) -> bool:
    try:
        check_bare_options(model, board, hardware, sensor)
    except InputError:
        return False
    return True


def create_bare_fit_error(board: Board, shortage: str) -> FitError:
    return FitError(board, shortage, format_training_advice(board))


def format_training_advice(board: Board) -> str:
    return f'training with `board="{board.name}"` gives a model that fits'


def estimate_lookup_cells(input_count: int, family: Family) -> int:
    """Return the LUTs of a one-bit table of `input_count` inputs, with a multiplexer tree."""
    return (2 << max(input_count - family.lut_inputs, 0)) - 1


def estimate_bare_cells(model: Engine, family: Family) -> int:
    """Return the logic cells that the bare top of `model` occupies, by LUTs or by flip-flops."""
    plan, lut6_count = LogicPlan(model), estimate_luts(model)
    sizes = [len(table.inputs) for table in plan.tables]
    gates = find_sources(plan.features, plan.pattern_bits)[1].values()
    other_lut6s = lut6_count - len(gates) - sum(1 << max(size - LUT_INPUTS, 0) for size in sizes)
    sample_bits = plan.features.count * plan.features.bits
    shift_flip_flops = sample_bits + 3 * count_segments(sample_bits)
    lut_count: float = lut6_count
    if family.lut_inputs < LUT_INPUTS:
        lookups = sum(estimate_lookup_cells(size, family) for size in sizes)
        lookups += sum(ceil_div(len(gate.inputs) - 1, family.lut_inputs - 1) for gate in gates)
        lut_count = lookups + _LUT4S_PER_LUT6 * other_lut6s
    if family.has_paired_flip_flops:
        return _TOP_CELLS + math.ceil(lut_count + shift_flip_flops)
    flip_flops = shift_flip_flops + len(sizes) + len(gates)
    if family.get_bare_stages(0):  # the extra stages copy each table's and gate's inputs
        flip_flops += sum(sizes) + sum(len(gate.inputs) for gate in gates) + len(plan.pattern_bits)
    flip_flops_per_cell = family.flip_flops_per_cell
    flip_flop_cells = (flip_flops + _FLIP_FLOPS_PER_LUT6 * other_lut6s) / flip_flops_per_cell
    return _TOP_CELLS + math.ceil(max(lut_count, flip_flop_cells))
