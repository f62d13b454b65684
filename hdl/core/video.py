"""The video core: pixels in, a label and the responses for every window out."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from ...golden.engine import Engine
from ...support.sizes import ceil_div
from ..lib.fifo import get_fifo_latency
from ..lib.pipeline import (
    SkidBuffer,
    add_register,
    assign_all,
    chain_stages,
    delay_valid,
    sum_latencies,
)
from ..plan import CorePlan
from ..stages import payloads
from ..stages.patterns import WindowPatterns
from ..stages.pooling import Pooling
from .base import CoreBase
from .framer import Framer
from .full_size import FullSize
from .label_counter import LabelCounter
from .output import Output
from .register_map import Register


class Core(CoreBase):
    """The video core. docs/core.md describes its ports, registers and timing.

    It powers up with the tables and settings of `model`, or with empty tables if it is None.
    `latency` is the number of clock cycles from a pixel to the result that it completes.
    """

    def __init__(self, plan: CorePlan, model: Engine | None = None) -> None:
        design, hardware = plan.design, plan.hardware
        self._buffer, self._framer = SkidBuffer(payloads.make_video_layout(plan)), Framer(plan)
        self._patterns = WindowPatterns(plan)
        self._pooling = Pooling(plan) if design.pooling else None
        # Settling produces its results in bursts.
        interval = (
            self._pooling.interval if self._pooling else 1 if plan.has_settling else hardware.fold
        )
        latency = 1 + self._patterns.latency  # the pixels are registered as their job enters
        super().__init__(
            plan,
            model,
            pattern_latency=latency,
            interval=interval,
            pooling=self._pooling,
            alarm=Out(1),
        )

        label_latency = (
            sum_latencies(self._buffer, self._framer, self.discriminator) + self._decision_latency
        )
        output_latency = label_latency + get_fifo_latency(hardware.read_latency)
        cell_beats = design.stride // hardware.lanes if design.pooling else 1
        in_flight = ceil_div(output_latency, hardware.fold * cell_beats) + 2
        buffered, self.full_size = self.discriminator.capacity, None
        if plan.is_full_size:
            self.full_size = upsampler = FullSize(
                plan, label_latency=output_latency, pending_labels=in_flight + buffered
            )
            self._output = Output(plan, upsampler.o.payload.shape(), upsampler.in_flight + 2)
        else:
            self._output = Output(plan, payloads.make_decision_layout(plan), in_flight, buffered)
        self.latency = label_latency + sum_latencies(self.full_size, self._output)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        self._connect_registers(m, self._patterns.levels)
        framed = self._connect_input(m)
        self._connect_patterns(m, framed)
        decisions = chain_stages(
            m, self.discriminator.o, pooling=self._pooling, decision=self._decision
        )
        if self._pooling:
            wiring.connect(m, self._pooling.turns, self._decision.turns)
        m.submodules.output = output = self._output
        wiring.connect(m, output.o, wiring.flipped(self.m_axis))
        frame_end = self._count_labels(m)
        if self.full_size:
            self._connect_full_size(m, framed, decisions)
            return m
        # In an endless image, only the end of a frame shows that the next result starts one.
        frame_start = Signal()
        m.d.sync += frame_start.eq(frame_end | frame_start & ~decisions.valid)
        m.d.comb += [
            output.i.valid.eq(decisions.valid),
            output.i.payload.eq(decisions.payload),
            output.i.payload.first.eq(decisions.payload.first | frame_start),
            self.discriminator.room.eq(output.has_space),
        ]
        return m

    def _connect_input(self, m: Module) -> Any:
        """Connect the video input and return the framer's output, which feeds the discriminator."""
        plan, control, video = self.plan, self._control, self.s_axis
        m.submodules.input_buffer = buffer = self._buffer
        framer, beat = self._framer, buffer.i.payload
        framed = chain_stages(m, buffer.o, framer=framer)
        for lane, pixel in enumerate(beat.pixels):
            field = video.tdata.word_select(lane, plan.design.input.pixel_format.field_bits)
            m.d.comb += pixel.eq(field.any() if len(pixel) == 1 else field)
        if plan.has_learning:
            m.d.comb += [beat.learning.eq(video.tuser[1]), beat.marks.eq(video.tuser[2:])]
            for mark in beat.marks:
                with m.If(~self._has_counts):
                    m.d.comb += mark.learn.eq(0)
        m.d.comb += [
            beat.first.eq(video.tuser[0]),
            beat.last.eq(video.tlast),
            buffer.i.valid.eq(video.tvalid & ~control.hold),
            video.tready.eq(buffer.i.ready & ~control.hold),
            framer.width.eq(control[Register.WIDTH]),
            framer.height.eq(control[Register.HEIGHT]),
            framer.endless.eq(control[Register.ENDLESS] if plan.hardware.inspection else 0),
            framer.restart.eq(control.restart),
            control.faults.eq(framer.faults),
        ]
        queued = buffer.o.valid | framed.valid | framer.padding
        self._connect_jobs(m, framed, framed.payload.job, queued, framer.in_frame)
        return framed

    def _connect_patterns(self, m: Module, framed: Any) -> None:
        m.submodules.patterns = stage = self._patterns
        m.d.comb += [
            stage.i.valid.eq(delay_valid(m, framed.valid & framed.ready, 1, "admitted")),
            stage.i.payload.pixels.eq(add_register(m, framed.payload.pixels, "pixels")),
            stage.i.payload.last.eq(add_register(m, framed.payload.job.position.last, "line_end")),
            *assign_all(self.discriminator.patterns, stage.patterns),
        ]

    def _count_labels(self, m: Module) -> Any:
        """Add the label counter; return a strobe for a frame's last labels leaving the decision."""
        if not self.plan.hardware.inspection:
            m.d.comb += self.alarm.eq(0)
            return 0
        control, windows, decision = self._control, self.discriminator.o, self._decision
        m.submodules.tally = counter = LabelCounter(self.plan)
        frame_end = delay_valid(
            m, windows.valid & windows.payload.position.ends, self._decision_latency, "frame_end"
        )
        counts = [*control.values[Register.COUNT], control[Register.UNKNOWN_COUNT]]
        m.d.comb += [
            counter.valid.eq(decision.o.valid),
            counter.labels.eq(decision.o.payload.labels),
            counter.empty_lanes.eq(decision.empty_lanes),
            counter.frame_end.eq(frame_end),
            counter.alarm_count.eq(control[Register.ALARM_COUNT]),
            *assign_all(counts, counter.counts),
            control[Register.FRAMES].eq(counter.frames),
            self.alarm.eq(counter.alarm),
        ]
        return frame_end

    def _connect_full_size(self, m: Module, framed: Any, decisions: Any) -> None:
        assert self.full_size is not None
        m.submodules.full_size = upsampler = self.full_size
        wiring.connect(m, upsampler.o, self._output.i)
        job = framed.payload.job
        m.d.comb += [
            upsampler.pixels.valid.eq(framed.valid & framed.ready & ~job.learning),
            upsampler.pixels.payload.pixel.eq(framed.payload.pixels[0]),
            upsampler.pixels.payload.last.eq(job.position.last),
            # `in_frame` is the state after the beat at the framer's output.
            upsampler.closed.eq(~self._framer.in_frame & (framed.ready | ~framed.valid)),
            upsampler.labels.valid.eq(decisions.valid),
            upsampler.labels.payload.eq(decisions.payload.labels[0]),
            upsampler.output_has_space.eq(self._output.has_space),
            self.discriminator.room.eq(upsampler.has_space),
        ]
