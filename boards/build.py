"""From a model to a bitstream."""

import dataclasses
import json
import shutil
import tempfile
from collections.abc import Collection, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from ..golden.engine import Engine, Model, get_model
from ..golden.settings.hardware import Hardware
from ..hdl.core.bare import BareCore
from ..hdl.core.factory import core_of
from ..hdl.plan import CorePlan
from ..support.errors import InputError, ToolError
from ..support.files import stage_directory
from ..support.progress import Progress, ignore_progress
from .catalog import find_board
from .flow import placement, steps
from .flow.bare_sizing import (
    BARE_OPTIONS,
    can_build_bare,
    check_bare_options,
    create_bare_fit_error,
    is_logic_model,
)
from .flow.board import Board
from .flow.family import TOP, Clock, Limit
from .flow.memories.check import check_tables
from .flow.resources import FitError, ResourceOverflowError, check_capacity, count_resources
from .flow.sizing import Sizing
from .protocol.records import DEFAULT_BAUD
from .tops.bare import BareTop
from .tops.board_top import BoardTop
from .tops.deserializer import get_sample_cycles
from .tops.factory import make_top
from .tops.header import describe_missing_pins, describe_shared_pins

REPORT = "report.json"
_MAX_CLOCK_ATTEMPTS = 4
_MAX_INSPECTION_UTILISATION = 1.2  # of the chip; a larger design would not fit without it either
# A new clock makes a new netlist, whose best placement may be a little slower.
_CLOCK_BACKOFF = 0.98
_FALLBACK_NOTE = (
    'The model leaves no room for the serial link, so this is `top="bare"`: it takes samples on '
    "header pins."
)


class TimingError(ToolError):
    """The design is slower than its clock. `fmax_mhz` is the rate that it reached."""

    def __init__(self, limit: Limit, clock_mhz: float) -> None:
        super().__init__(
            f"timing is not met: {limit.mhz:.1f} MHz of {clock_mhz:.1f}, limited by {limit.cause}; "
            "try a lower `clock_mhz=`"
        )
        self.fmax_mhz, self.clock_mhz = limit.mhz, clock_mhz


def build(
    model: Model,
    board: str,
    folder: str | PathLike[str],
    hardware: Hardware | None = None,
    *,
    top: str | None = None,
    sensor: str = "grey",
    clock_mhz: float | None = None,
    baud: int = DEFAULT_BAUD,
    seed: int = 1,
    fixed: Collection[str] = (),
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write a bitstream, or a Vivado project, and its report into `folder`; return the report.

    `hardware` is by default the model's. The build picks the options that it does not give,
    unless they are named in `fixed`. `top` is by default "link", or "bare" for a model in logic
    that leaves no room for the serial link. `sensor` is what the camera of the camera top sends.
    If the placement with `seed` misses the clock, it tries the next seeds. Without `clock_mhz`,
    that clock is the family's usual one, and slower ones follow if no placement meets it.

    Raises:
        InputError: if the design does not fit.
        TimingError: if it misses its clock. Nothing is written.
        TableMismatchError: if the mapped memories do not hold the model's tables.
    """
    model = get_model(model)
    target, hardware = find_board(board), hardware or model.hardware
    fixed = {*fixed, *hardware.get_explicit_options()}
    if model.offsets.any() or model.alarm_count > 1:
        fixed.add("inspection")
    target.bridge.check_baud(baud, f"the {target.name}")
    sizing = Sizing(target, model.design, top or "link", fixed, sensor, baud, clock_mhz)
    if top == "bare":
        check_bare_options(model, target, hardware, sensor)
    elif is_logic_model(model.design, hardware):
        fits_bare_top = can_build_bare(model, target, hardware, sensor)
        sizing = dataclasses.replace(sizing, fits_bare_top=fits_bare_top)
    hardware, may_fall_back = sizing.apply_defaults(hardware), top is None and sizing.fits_bare_top
    progress, tools = progress or ignore_progress, target.require_tools()
    job = _BuildJob(model, target, sizing.top, sensor, clock_mhz, baud, seed, progress, tools)
    with stage_directory(folder) as staged:
        if top != "bare" and (not may_fall_back or sizing.is_advisable(hardware, {"fold": 1})):
            try:
                return _build_fitting_core(job, sizing, hardware, staged)
            except FitError:
                if not may_fall_back:
                    raise
        notes = [_FALLBACK_NOTE] * may_fall_back
        job = dataclasses.replace(job, top="bare", notes=notes)
        try:
            return job.run(hardware.replace(**BARE_OPTIONS), [], staged)
        except ResourceOverflowError as overflow:
            raise create_bare_fit_error(target, str(overflow)) from None


def _build_fitting_core(
    job: _BuildJob, sizing: Sizing, hardware: Hardware, output: Path
) -> dict[str, Any]:
    """Build with the first of the hardware options from `sizing` that fits after synthesis."""
    overflow, overflow_fold = None, 0
    logic_utilisation: dict[tuple[int, str, bool], float] = {}
    for candidate in sizing.iter_fitting_hardware(hardware):
        fold, result = candidate.fold, candidate.output
        if fold > overflow_fold >= sizing.design.tuple_count / 4:
            break  # little is left to fold
        is_oversized = logic_utilisation.get((fold, result, True), 0) > _MAX_INSPECTION_UTILISATION
        if is_oversized or (fold, result, candidate.inspection) in logic_utilisation:
            continue
        try:
            return job.run(candidate, sizing.list_spilled_tables(candidate), output)
        except ResourceOverflowError as error:
            overflow, overflow_fold = error, fold
            if error.resource != "block_rams":  # shorter lines would not help
                logic_utilisation[fold, result, candidate.inspection] = error.utilisation
    raise sizing.create_fit_error(hardware, overflow)


@dataclasses.dataclass
class _BuildJob:
    """The parameters that stay constant while a build tries hardware options and clocks."""

    model: Engine
    board: Board
    top: str
    sensor: str
    clock_mhz: float | None
    baud: int
    seed: int
    progress: Progress
    tools: dict[str, str]
    hard_multipliers: bool = True
    notes: Sequence[str] = ()

    def run(self, hardware: Hardware, spilled: list[str], output: Path) -> dict[str, Any]:
        """Build with these options at the highest clock that is met. `spilled` go in LUT RAM."""
        family, input_hz = self.board.family, self.board.oscillator_hz
        plan, is_bare = CorePlan(self.model.design, hardware), self.top == "bare"
        usual_mhz = family.bare_mhz if is_bare else family.get_default_mhz(plan)
        clock = family.select_clock(
            input_hz, usual_mhz if self.clock_mhz is None else self.clock_mhz
        )
        timing = family.pin_timing if self.top == "pins" else None
        # A folded core stalls its input on every window, so the handshake must work.
        if timing and hardware.fold > 1 and self.clock_mhz is None and clock.mhz > timing.stall_mhz:
            clock = family.select_clock(input_hz, timing.stall_mhz, at_most=True)
            usual_mhz = clock.mhz
        # A serial link has a block RAM.
        if not is_bare and (ram := family.block_ram_limit) and clock.mhz > ram.mhz:
            raise InputError(
                f"the {self.board.name} runs at up to {ram.mhz:.4g} MHz, limited by {ram.cause}, "
                f"not at {clock.mhz:.4g}"
            )
        attempts_left = _MAX_CLOCK_ATTEMPTS if self.clock_mhz is None else 1
        while True:
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    return self._build_at_clock(
                        hardware, spilled, clock, usual_mhz, Path(scratch), output
                    )
            except ResourceOverflowError as error:
                if error.resource != "multipliers" or not self.hard_multipliers:
                    raise
                self.hard_multipliers = False
            except TimingError as timing_error:
                slower = clock.mhz * _CLOCK_BACKOFF * timing_error.fmax_mhz / timing_error.clock_mhz
                slowest = min(setting.mhz for setting in family.iter_clocks(input_hz))
                if not (attempts_left := attempts_left - 1) or slower < slowest:
                    raise
                clock = family.select_clock(input_hz, slower, at_most=True)

    def _build_at_clock(
        self,
        hardware: Hardware,
        spilled: list[str],
        clock: Clock,
        usual_mhz: float,
        work_directory: Path,
        output: Path,
    ) -> dict[str, Any]:
        board, family = self.board, self.board.family
        plan = CorePlan(self.model.design, hardware)
        core, top = self._create_top(hardware, clock)
        chip = BoardTop(board, top, clock, far_reset=bool(spilled))
        self.progress(f"Synthesising for {clock.mhz:.4g} MHz, fold {hardware.fold}", 0, None)
        platform = steps.write_sources(board, chip, work_directory)
        netlist = steps.synthesise_netlist(board, work_directory, self.hard_multipliers, spilled)
        check_tables(plan, self.model.read_tables(), netlist, work_directory)
        resources, limit, seed = count_resources(board, netlist), None, self.seed
        if family.bitstream:
            routed, limit = self._route_netlist(platform, netlist, clock, work_directory)
            self.progress("Packing the bitstream", 0, None)
            family.pack_bitstream(platform, work_directory := routed.directory)
            resources, seed = routed.resources | resources, routed.seed
            files = [TOP + family.bitstream, placement.ROUTE_LOG]
        else:
            check_capacity(resources)
            steps.write_verilog(work_directory)
            files = [f"{TOP}.tcl", f"{TOP}.v"]
        files.append(TOP + family.constraints)

        notes = [*self.notes, *describe_shared_pins(board, chip.header)]
        notes += describe_missing_pins(chip.top, chip.header)
        if not hardware.inspection and self.top != "bare":
            notes.append(
                "It has no offsets, label counts, alarm or endless images: see `inspection=`."
            )
        if spilled:
            notes.append(f"The block RAMs ran out, so {len(spilled)} tables are in LUT RAM.")
        if self.clock_mhz is None and clock.mhz < usual_mhz:
            notes.append(
                f"This is slower than the usual {usual_mhz:g} MHz, which no placement met. "
                "Another `seed=` may."
            )
        pin_mhz = clock.mhz / getattr(top, "clock_divisor", 1)
        timing = family.pin_timing if self.top in ("pins", "bare") else None
        if timing:
            notes.append(timing.format_advice(pin_mhz))
        if self.top == "camera":
            rate = clock.mhz * hardware.lanes / hardware.fold
            if rate < top.input_clocks["pixel_clock"] / 1e6:
                notes.append(f"The camera may send up to {rate:.4g} M pixels/s; more overflows.")
        report = {
            "board": board.name,
            "part": board.part,
            "top": self.top,
            "sensor": self.sensor if self.top == "camera" else None,
            "fmax_mhz": limit and round(limit.mhz, 2),
            "limited_by": limit and limit.cause,
            "clock_mhz": clock.mhz,
            "usual_mhz": usual_mhz,
            "windows_per_clock": hardware.lanes / hardware.fold,
            "latency_clocks": core.latency,
            **self._compute_sample_rates(plan, top, clock),
            "resources": resources,
            "hardware": dataclasses.asdict(hardware),
            "baud": self.baud,
            "seed": seed,
            "pins": chip.get_used_pins(platform),
            "pin_clock_mhz": pin_mhz if "clock" in chip.header else None,
            "pin_timing": timing and timing._asdict(),
            "notes": notes,
            "tools": self.tools,
            "files": files,
        }
        for name in files:
            shutil.copyfile(work_directory / name, output / name)
        (output / REPORT).write_text(json.dumps(report, indent=2) + "\n")
        return report

    def _create_top(self, hardware: Hardware, clock: Clock) -> tuple[Any, Any]:
        """Return the core and the top around it."""
        if self.top == "bare":
            stages = self.board.family.get_bare_stages(BareCore(self.model).depth)
            bare = BareCore(self.model, stages)
            return bare, BareTop(bare, clock.hz)
        core = core_of(self.model, hardware)
        return core, make_top(self.top, core, clock.hz, self.baud, self.sensor)

    def _compute_sample_rates(self, plan: CorePlan, top: Any, clock: Clock) -> dict[str, float]:
        """Return a sample core's throughput, and the maximum input rate of this top."""
        if plan.design.input.is_image:
            return {}
        core_rate = clock.hz / (plan.sample_beats - 1 + plan.hardware.fold)
        input_rate = clock.hz / (
            top.sample_cycles if self.top == "bare" else get_sample_cycles(plan)
        )
        if self.top == "link":  # ten bits on the line for each byte, and a byte of command
            input_rate = min(
                input_rate, self.baud / 10 / (plan.design.input.pixel_format.field_bits // 8 + 1)
            )
        return {
            "classifications_per_second": round(core_rate),
            "fed_per_second": round(min(core_rate, input_rate)),
        }

    def _route_netlist(
        self, platform: Any, netlist: dict[str, Any], clock: Clock, work_directory: Path
    ) -> tuple[placement.RoutedDesign, Limit]:
        """Return a placement that meets timing at `clock`, and its maximum frequency."""
        family, stage = self.board.family, f"Placing and routing for {clock.mhz:.4g} MHz"
        limits = [] if self.top == "bare" else list(family.iter_block_limits(netlist))
        if limits and min(limits).mhz < clock.mhz:
            raise TimingError(min(limits), clock.mhz)

        def report_miss(seed: int, routed: placement.RoutedDesign | None) -> None:
            outcome = f"reached {routed.margin * clock.mhz:.1f}" if routed else "timed out"
            self.progress(f"{stage} again: seed {seed} {outcome}", 0, None)

        self.progress(stage, 0, None)
        timeout = placement.estimate_timeout(netlist)
        route_seed = partial(
            placement.place_and_route, family, platform, work_directory, clock.mhz, timeout
        )
        routed = placement.find_best_placement(route_seed, self.seed, report_miss)
        if routed.margin < 1:
            raise TimingError(routed.tightest, routed.needed_mhz)
        return routed, min([routed.limit, *limits])
