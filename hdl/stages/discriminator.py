"""The RAM discriminator: one pattern in and every class's response out, per cycle."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.arrays.tables import Tables
from ..lib.pipeline import add_delay, add_register, add_wire, delay_valid, make_flow
from ..plan import TablePlan
from . import payloads
from .feedback import CarryLoop, ClosedLoop, Loop, OpenLoop, SettleLoop
from .lookup import Lookup
from .maxima import Maxima
from .sequencer import Sequencer, WaitCycles


class Discriminator(wiring.Component):
    """Scans and learns patterns, and lets a host clear, write and read its tables.

    Args:
        tables, bleach: their values at power-up.
        lead: `patterns` belong to the job that entered `lead` cycles before, and are stable until
            the next job's. It is the latency of the pipeline that makes them, or 0.
        trail: cycles for which later stages still use `maxima` after a result has left.

    A scan's result leaves `o` after `latency` cycles, or later with `settle` feedback. `o` has no
    backpressure, but no scan is accepted from the second cycle after `room` falls. `word` holds the
    counters when the host's READ is ready.
    """

    def __init__(
        self,
        plan: TablePlan,
        *,
        tables: Tables | None = None,
        bleach: int = 0,
        lead: int = 0,
        trail: int = 0,
    ) -> None:
        self.plan, self.lead = plan, lead
        design = plan.design
        self._lookup = lookup = Lookup(plan, tables)
        self._lookup_delay = max(lead, ClosedLoop.setup_latency if design.feedback else 1)
        self._loop: Loop
        if plan.has_settling:
            self._loop = SettleLoop(plan, lookup.latency, self._lookup_delay)
        else:
            self._loop = (CarryLoop if design.feedback else OpenLoop)(plan, lookup.latency)
        self.latency = self._lookup_delay - self._loop.setup_latency + self._loop.latency
        self.capacity = self._loop.capacity
        drain = max(self.latency + trail, self._lookup_delay + lookup.busy_cycles) + 4
        self.waits = WaitCycles(drain, lookup.word_latency, drain + self._loop.refresh_cycles)
        self._sequencer = Sequencer(plan, self.waits, bleach)
        self.threshold = self._sequencer.threshold  # the register behind `bleach`
        super().__init__(
            {
                "i": In(stream.Signature(payloads.make_job_layout(plan))),
                "patterns": In(design.input.bit_count).array(plan.hardware.lanes),
                "o": Out(make_flow(payloads.make_result_layout(plan))),
                "room": In(1, init=1),
                "host": In(stream.Signature(payloads.make_request_layout(plan))),
                "word": Out(payloads.make_responses_layout(plan)),
                "maxima": Out(payloads.make_responses_layout(plan)),
                "bleach": Out(design.counter_bits),
                "busy": Out(1),
            }
        )

    @property
    def round_trip(self) -> int:
        """With `carry` feedback, the minimum delay that never stalls; otherwise 0."""
        return self._loop.round_trip if isinstance(self._loop, CarryLoop) else 0

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.sequencer = sequencer = self._sequencer
        m.submodules.loop = loop = self._loop
        m.submodules.lookup = lookup = self._lookup
        m.submodules.maximum = maxima = Maxima(self.plan, lookup.word_latency)
        wiring.connect(m, wiring.flipped(self.host), sequencer.host)
        wiring.connect(m, loop.o, wiring.flipped(self.o))

        job = self.i.payload
        scan_ready, learn_ready = Signal(), Signal()
        m.d.sync += [
            scan_ready.eq(sequencer.scan_grant & self.room & loop.room),
            learn_ready.eq(sequencer.learn_grant),
        ]
        accept = add_wire(m, self.i.valid & self.i.ready & job.active, "accept")
        m.d.comb += [
            self.i.ready.eq(
                Mux(job.learning, learn_ready, scan_ready) & self._check_issue_ready(m, accept)
            ),
            sequencer.scan_pending.eq(self.i.valid & ~job.learning),
            sequencer.learn_pending.eq(self.i.valid & job.learning),
            sequencer.looping.eq(loop.looping),
        ]

        def delay_from_accept(value: Any, cycles: int, name: str) -> Any:
            """Sample `value` as the job is accepted, delay it, and hold it for the job's steps."""
            if cycles == 0:
                return value
            latched = add_register(m, value, name, when=self.i.ready if self._max_stall else None)
            return add_delay(m, latched, cycles - 1, name)

        loop_delay = self._lookup_delay - loop.setup_latency
        m.d.comb += [
            loop.i.valid.eq(delay_valid(m, accept, loop_delay, "accepted")),
            loop.i.payload.eq(delay_from_accept(job, loop_delay, "job")),
            loop.maxima.eq(maxima.maxima),
            lookup.start.eq(loop.start),
            lookup.marks.eq(delay_from_accept(job.marks, self._lookup_delay, "marks")),
            lookup.access.eq(sequencer.access),
            maxima.restart.eq(sequencer.sweep_start),
            maxima.sweeping.eq(sequencer.sweeping),
            maxima.word.eq(sequencer.access.word),
            maxima.counters.eq(lookup.responses[0]),
            self.word.eq(lookup.responses[0]),
            self.maxima.eq(maxima.maxima),
            self.bleach.eq(sequencer.bleach),
            self.busy.eq(sequencer.busy),
        ]
        for lane, pattern in enumerate(self.patterns):
            delay, name = self._lookup_delay - self.lead, f"pattern_{lane}"
            latched = (
                add_delay(m, pattern, delay, name)
                if self.lead
                else delay_from_accept(pattern, delay, name)
            )
            m.d.comb += [
                loop.patterns[lane].eq(latched),
                lookup.patterns[lane].eq(loop.inputs[lane]),
                loop.responses[lane].eq(lookup.responses[lane]),
            ]
        return m

    @property
    def _carry_stall(self) -> int:
        """Stall cycles after every `delay` scans, so that each scan's bars arrive in time."""
        feedback = self.plan.design.feedback
        hidden_latency = feedback.delay * self.plan.hardware.fold if feedback else 0
        return max(0, self.round_trip - hidden_latency)

    @property
    def _max_stall(self) -> int:
        return self._lookup.learning_steps - 1 + self._carry_stall

    def _check_issue_ready(self, m: Module, accept: Value) -> Any:
        """Return a bit that is low during the previous job's steps and feedback stall."""
        if not self._max_stall:
            return 1
        learning, feedback = self.i.payload.learning, self.plan.design.feedback
        stall = self.plan.hardware.fold - 1
        if feedback and self._carry_stall:
            scan_count = Signal(range(max(2, feedback.delay)))
            with m.If(accept & ~learning):
                m.d.sync += scan_count.eq(Mux(scan_count == feedback.delay - 1, 0, scan_count + 1))
            stall = Mux(scan_count == feedback.delay - 1, stall + self._carry_stall, stall)
        stall_timer = Signal(range(-1, self._max_stall + 1), init=-1)
        stall = Mux(learning, self._lookup.learning_steps - 1, stall)
        m.d.sync += stall_timer.eq(Mux(accept, stall - 1, stall_timer - ~stall_timer[-1]))
        return stall_timer[-1]
