"""The three feedback modes from the responses to the RAM inputs: open loop, carry and settle."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from ..lib.pipeline import (
    add_delay,
    add_ram,
    add_register,
    add_wire,
    build_mux,
    delay_valid,
    make_flow,
    read_ram,
    write_ram,
)
from ..plan import MIN_LINE_CLOCKS, TablePlan
from . import payloads
from .bars import BarLengths, Bars, make_lengths_layout

_FLAG_BITS = payloads.POSITION["empty"].offset  # with one lane, no lane is ever empty


class Loop(wiring.Component):
    """Connects jobs to a `Lookup`: drives its `start` and `inputs`, and reads its `responses`.

    A job arrives `setup_latency` cycles before its `patterns`. Scan results leave `o` in order.
    """

    setup_latency = 0
    capacity = 0  # scans that it may hold beyond those in its pipeline
    refresh_cycles = 0  # from new maxima to their use
    latency: int

    def __init__(self, plan: TablePlan, lookup_latency: int) -> None:
        self.plan, self.lookup_latency = plan, lookup_latency
        self.latency = self.setup_latency + lookup_latency
        design, lanes = plan.design, plan.hardware.lanes
        super().__init__(
            {
                "i": In(make_flow(payloads.make_job_layout(plan))),
                "patterns": In(design.input.bit_count).array(lanes),
                "maxima": In(payloads.make_responses_layout(plan)),
                "start": Out(1),
                "inputs": Out(design.input_count).array(lanes),
                "responses": In(payloads.make_responses_layout(plan)).array(lanes),
                "o": Out(make_flow(payloads.make_result_layout(plan))),
                "room": Out(1, init=1),
                "looping": Out(1),
            }
        )

    def _pass_jobs_through(self, m: Module) -> None:
        job = self.i.payload
        m.d.comb += [
            self.start.eq(delay_valid(m, self.i.valid, self.setup_latency, "start")),
            self.o.valid.eq(delay_valid(m, self.i.valid & ~job.learning, self.latency, "valid")),
            self.o.payload.position.eq(add_delay(m, job.position, self.latency, "position")),
            self.o.payload.responses.eq(Cat(self.responses)),
        ]


class OpenLoop(Loop):
    """No feedback."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        self._pass_jobs_through(m)
        for inputs, pattern in zip(self.inputs, self.patterns, strict=True):
            m.d.comb += inputs.eq(pattern)
        return m


class ClosedLoop(Loop):
    """Base class of the carry and settle modes."""

    setup_latency = Bars.latency

    def __init__(self, plan: TablePlan, lookup_latency: int) -> None:
        assert plan.design.feedback is not None
        self.feedback = plan.design.feedback
        self._bars, self._lengths = Bars(plan.design), BarLengths(plan.design)
        self.refresh_cycles = self._lengths.settling_cycles
        super().__init__(plan, lookup_latency)

    def _close_loop(self, m: Module, load: Value, lengths: Value, pattern: Value) -> Any:
        """Append the bars to `pattern`, and return the bar lengths of the new responses."""
        m.submodules.bars = bars = self._bars
        m.submodules.bar_lengths = scaler = self._lengths
        m.d.comb += [
            bars.load.eq(load),
            bars.learning.eq(self.i.valid & self.i.payload.learning),
            bars.label.eq(self.i.payload.marks[0].label),
            bars.lengths.eq(lengths),
            self.inputs[0].eq(Cat(pattern, bars.bits)),
            scaler.maxima.eq(self.maxima),
            scaler.responses.eq(self.responses[0]),
        ]
        return scaler.lengths


class CarryLoop(ClosedLoop):
    """One step at each position, with the bars from `delay` positions before in its line.

    A scan must come at least `round_trip` cycles after the one whose bars it uses.
    """

    @property
    def round_trip(self) -> int:
        return self.latency + self._lengths.latency + 1

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        self._pass_jobs_through(m)
        job, delay = self.i.payload, self.feedback.delay
        slot, filled = Signal(range(max(2, delay))), Signal()
        with m.If(self.i.valid & ~job.learning):
            wraps = slot == delay - 1
            m.d.sync += [
                slot.eq(Mux(wraps | job.position.last, 0, slot + 1)),
                filled.eq((filled | wraps) & ~job.position.last),
            ]
        m.submodules.ring = ring = memory.Memory(
            shape=make_lengths_layout(self.plan.design).size, depth=max(2, delay), init=()
        )
        read_port = ring.read_port(domain="comb")
        m.d.comb += read_port.addr.eq(slot)
        lengths = self._close_loop(
            m, self.i.valid, Mux(filled, read_port.data, 0), self.patterns[0]
        )
        lengths_valid = delay_valid(m, self.o.valid, self._lengths.latency, "lengths_valid")
        write_ram(m, ring, add_delay(m, slot, self.round_trip - 1, "slot"), lengths, lengths_valid)
        return m


class SettleLoop(ClosedLoop):
    """Iterates each position until its bars converge, with many positions interleaved.

    Each position occupies a slot, which stores its pattern and then its result. A step that has not
    converged is reissued at once, and new positions fill the idle cycles. Slots retire in order, so
    there are enough to keep the pipeline full while one position runs to the step limit.
    """

    capacity = 256

    def __init__(self, plan: TablePlan, lookup_latency: int, pattern_latency: int) -> None:
        super().__init__(plan, lookup_latency)
        self._pattern_latency = pattern_latency
        self.latency += self._lengths.latency + 9  # for a position that takes one step

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, job, fold = self.plan, self.i.payload, self.plan.hardware.fold
        slot_bits = (self.capacity - 1).bit_length()
        write_pointer, issue_pointer, retire_pointer = (
            Signal(slot_bits + 1, name=n)
            for n in ("write_pointer", "issue_pointer", "retire_pointer")
        )
        occupancy = add_register(m, write_pointer - retire_pointer, "occupancy", slot_bits + 1)
        m.d.sync += self.room.eq(occupancy < self.capacity - self._pattern_latency - 8)
        m.d.comb += self.looping.eq(occupancy.any())

        scan_valid = delay_valid(m, self.i.valid & ~job.learning, self.setup_latency, "scan_valid")
        learn_valid = delay_valid(m, self.i.valid & job.learning, self.setup_latency, "learn_valid")
        entry = Cat(
            add_delay(m, job.position.as_value()[:_FLAG_BITS], self.setup_latency, "position"),
            self.patterns[0],
        )
        store = add_ram(m, "patterns", len(entry), self.capacity)
        write_ram(m, store, write_pointer[:-1], entry, scan_valid)
        m.d.sync += write_pointer.eq(write_pointer + scan_valid)

        step_layout = data.StructLayout(
            {"slot": slot_bits, "steps": 7, "lengths": make_lengths_layout(plan.design)}
        )
        reissue, reissued_step = Signal(), Signal(step_layout)
        phase = Signal(range(max(2, fold)))
        m.d.sync += phase.eq(phase + (fold > 1))
        issue_new = add_wire(
            m, (phase == 0) & ~reissue & (issue_pointer != write_pointer), "issue_new"
        )
        issued = delay_valid(m, reissue | issue_new, 1, "issued")
        issue = add_register(
            m,
            Mux(reissue, reissued_step, issue_pointer[:-1]),
            "issue",
            step_layout,
            when=reissue | issue_new,
        )
        m.d.sync += issue_pointer.eq(issue_pointer + issue_new)

        stored_entry = read_ram(m, store, issue.slot, self.setup_latency, "stored_entry")
        position, pattern = stored_entry[:_FLAG_BITS], stored_entry[_FLAG_BITS:]
        learning = add_register(m, job.learning, "learning", when=self.i.valid)
        lengths = self._close_loop(
            m,
            issued | (self.i.valid & job.learning),
            issue.lengths,
            Mux(learning, self.patterns[0], pattern),
        )
        m.d.comb += self.start.eq(learn_valid | delay_valid(m, issued, self.setup_latency, "steps"))

        scaler_latency = self._lengths.latency + 1
        loop_latency = self.setup_latency + self.lookup_latency + scaler_latency
        returned = delay_valid(m, issued, loop_latency, "returned")
        previous = add_delay(m, issue, loop_latency, "previous")
        updated = Signal(step_layout)
        m.d.comb += [
            updated.slot.eq(previous.slot),
            updated.steps.eq(previous.steps + 1),
            updated.lengths.eq(add_register(m, lengths, "lengths")),
        ]
        changed = add_wire(m, updated.lengths != previous.lengths, "changed")
        continues = add_wire(
            m, changed & (previous.steps != self.feedback.max_steps - 1), "continues"
        )
        # The round trip is a multiple of `fold`, so that a step is reissued in phase 0.
        reissue_delay = 1 + -(loop_latency + 2) % fold
        m.d.comb += [
            reissue.eq(delay_valid(m, returned & continues, reissue_delay, "reissue")),
            reissued_step.eq(add_delay(m, updated, reissue_delay, "reissued_step")),
        ]

        result = Signal(payloads.make_result_layout(plan))
        m.d.comb += [
            result.responses.eq(add_delay(m, self.responses[0], scaler_latency, "responses")),
            result.settling.steps.eq(updated.steps),
            result.settling.unsettled.eq(changed),
            result.position.eq(
                add_delay(m, position, loop_latency - self.setup_latency, "stored_position")
            ),
        ]
        self._reorder_results(m, returned & ~continues, previous.slot, result, retire_pointer)
        return m

    def _reorder_results(
        self, m: Module, done: Value, slot: Value, result: Any, retire_pointer: Signal
    ) -> None:
        """Add a reorder buffer, which holds each result until all earlier ones have retired."""
        write_enable, slot = (
            delay_valid(m, done, 1, "write_enable"),
            add_register(m, slot, "write_slot"),
        )
        results = add_ram(m, "results", result.shape().size, self.capacity)
        write_ram(m, results, slot, add_register(m, result, "result"), write_enable)
        finished = Signal(self.capacity)
        retire = Signal()
        can_retire: Any = 1
        if self.plan.design.pooling:  # restore the line gaps that the pooling's memories need
            ends_line, line_gap = Signal(self.capacity, reset_less=True), Signal(MIN_LINE_CLOCKS)
            last = add_register(m, done & result.position.last, "last")
            m.d.sync += ends_line.eq(ends_line & ~(write_enable << slot) | last << slot)
            m.d.sync += line_gap.eq(
                Mux(retire & build_mux(retire_pointer[:-1], ends_line), -1, line_gap >> 1)
            )
            can_retire = ~line_gap[0]
        m.d.comb += retire.eq(build_mux(retire_pointer[:-1], finished) & can_retire)
        m.d.sync += [
            finished.eq((finished | write_enable << slot) & ~(retire << retire_pointer[:-1])),
            retire_pointer.eq(retire_pointer + retire),
        ]
        m.d.comb += [
            self.o.valid.eq(delay_valid(m, retire, 2, "retired")),
            self.o.payload.eq(read_ram(m, results, retire_pointer[:-1], 2, "retired_result")),
        ]
