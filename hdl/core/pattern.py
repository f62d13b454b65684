"""The pattern core: one sample in, and its label and responses out, every clock cycle."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.engine import Engine
from ...support.sizes import ceil_div
from ..lib.fifo import get_fifo_latency
from ..lib.pipeline import MAX_INTERVAL, chain_stages, sum_latencies
from ..plan import CorePlan
from ..stages import payloads
from ..stages.thermometer import Thermometer
from .base import CoreBase
from .output import Output


class SampleFramer(wiring.Component):
    """Indexes the beats of samples of `beats` beats each. `tlast` is ignored if that is 1.

    `completes` is high when the current beat ends a sample of the correct length. After a misplaced
    `tlast`, a fault is high for one cycle, and the next sample starts after the next `tlast`.
    """

    def __init__(self, beats: int) -> None:
        self.beats = beats
        super().__init__(
            {
                "transfer": In(1),
                "last": In(1),
                "index": Out(range(beats)),
                "completes": Out(1),
                "faults": Out(payloads.FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        if self.beats == 1:
            m.d.comb += self.completes.eq(1)
            return m
        final_beat, overrun = Signal(), Signal()
        m.d.comb += self.completes.eq(final_beat & self.last)
        m.d.sync += [
            self.faults.short_line.eq(self.transfer & self.last & ~final_beat & ~overrun),
            self.faults.long_line.eq(self.transfer & ~self.last & final_beat),
        ]
        with m.If(self.transfer):
            m.d.sync += [
                self.index.eq(Mux(self.last | final_beat | overrun, 0, self.index + 1)),
                final_beat.eq(~self.last & ~overrun & (self.index == self.beats - 2)),
                overrun.eq(~self.last & (final_beat | overrun)),
            ]
        return m


class PatternCore(CoreBase):
    """The data path with no line buffer and no pooling. docs/patterns.md describes it.

    It powers up with the tables and settings of `model`, or with empty tables if it is None.
    `latency` is the number of clock cycles from a sample's last beat to its result.
    """

    def __init__(self, plan: CorePlan, model: Engine | None = None) -> None:
        self._thermometer, fold = Thermometer(plan), plan.hardware.fold
        interval = min(fold + plan.sample_beats - 1, MAX_INTERVAL)
        super().__init__(plan, model, pattern_latency=self._thermometer.latency, interval=interval)
        label_latency = sum_latencies(self.discriminator, self._decision)
        in_flight = (
            ceil_div(label_latency + get_fifo_latency(plan.hardware.read_latency), interval) + 2
        )
        self._output = Output(plan, payloads.make_decision_layout(plan), in_flight)
        self.latency = label_latency + self._output.latency

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        thermometer, output, samples = self._thermometer, self._output, self.s_axis
        self._connect_registers(m, thermometer.levels)
        m.submodules.thermometer = thermometer
        m.submodules.framer = framer = SampleFramer(self.plan.sample_beats)
        chain_stages(m, self.discriminator.o, decision=self._decision, output=output)
        wiring.connect(m, output.o, wiring.flipped(self.m_axis))

        # A sample is too wide to buffer, so each beat is a job and is accepted along with it.
        jobs = stream.Signature(payloads.make_job_layout(self.plan)).create()
        self._connect_jobs(m, jobs, jobs.payload, queued=0, busy=framer.index.any())
        transfer = jobs.valid & jobs.ready
        m.d.comb += [
            jobs.valid.eq(samples.tvalid & ~self._control.hold),
            samples.tready.eq(jobs.ready & ~self._control.hold),
            jobs.payload.active.eq(framer.completes & self._is_active(m, jobs.payload)),
            jobs.payload.position.first.eq(1),
            jobs.payload.position.last.eq(1),
            framer.transfer.eq(transfer),
            framer.last.eq(samples.tlast),
            self._control.faults.eq(framer.faults),
            thermometer.i.valid.eq(transfer),
            thermometer.i.payload.features.eq(samples.tdata),
            thermometer.i.payload.number.eq(framer.index),
            self.discriminator.patterns[0].eq(thermometer.pattern),
            self.discriminator.room.eq(output.has_space),
        ]
        return m

    def _is_active(self, m: Module, job: Any) -> Value | int:
        """Return whether the current beat is to be classified, or learned as a valid class."""
        if not self.plan.has_learning:
            return 1
        mark, user = job.marks[0], self.s_axis.tuser
        m.d.comb += [job.learning.eq(user[1]), mark.eq(user[2:])]
        can_learn = mark.learn & (mark.label < self.plan.design.class_count) & self._has_counts
        return ~job.learning | can_learn
