"""Upsamples rows of labels to frames of the input's size, as `model.segment` does."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, wiring
from amaranth.lib.wiring import In, Out

from ...support.sizes import ceil_div, ceil_power_of_two
from ..lib.pipeline import SkidBuffer, add_delay, add_register, add_wire, delay_valid, make_flow
from ..lib.ring import RingBuffer
from ..plan import MIN_LINE_CLOCKS, CorePlan
from .full_size_bands import STEP, BandPlanner, BandWalker, create_band_layout

# Exceeds the beats that can enter between a buffer passing its limit and the input stopping.
_OVERRUN_BEATS = 8


class FullSize(wiring.Component):
    """Outputs a label for every pixel of a frame, and in the "overlay" mode the pixel too.

    The decision outputs one label for each cell, and none near the edges. This stores them in a
    ring buffer, and repeats each horizontally and vertically as `model.segment` does. `BandPlanner`
    assigns output lines to rows of labels, and `BandWalker` expands that into one step for each
    output pixel. The output lags the input by `plan.lag_lines`, which sizes the buffers.

    `label_latency` is from a pixel at `pixels` to the label that it completes at `labels`.
    `pending_labels` is the maximum number that arrive after `has_space` stops the pixels.

    `closed` is as for `BandPlanner`. Pixels must stop from the second cycle after `has_space`
    falls. `o` outputs at most `in_flight` more beats once `output_has_space` is low. A frame's
    first pixel leaves `latency` cycles after its first label arrives.
    """

    def __init__(self, plan: CorePlan, *, label_latency: int, pending_labels: int) -> None:
        self.plan = plan
        design, hardware = plan.design, plan.hardware
        columns, stride = design.input.footprint[1], design.stride
        self._planner = BandPlanner(plan)
        extra_lines = self._planner.waits_for_line
        row_labels = design.result_shape((0, hardware.max_width))[1]
        buffered_rows = ceil_div(plan.margins[0] + extra_lines, stride)
        # The output's lag within a line, with a margin for this module's latency.
        lag = columns + 2 * stride + label_latency + 8

        self._label_limit = buffered_rows * row_labels + ceil_div(lag, stride)
        self._labels = RingBuffer(
            plan.result.label_bits,
            self._label_limit + pending_labels + _OVERRUN_BEATS + row_labels,
            hardware.read_latency,
        )
        self._pixel_limit = plan.lag_lines * hardware.max_width + lag
        self._pixels = None
        if hardware.output == "overlay":
            depth = self._pixel_limit + _OVERRUN_BEATS
            self._pixels = RingBuffer(design.input.pixel_format.bits, depth, hardware.read_latency)
        self._band_limit = buffered_rows + ceil_div(lag, max(columns, MIN_LINE_CLOCKS)) + 2

        rings = [ring for ring in (self._labels, self._pixels) if ring]
        self.memory_bits = sum(ring.bits * ring.depth for ring in rings)
        self._read_latency = max(ring.latency for ring in rings)
        self.latency = self._read_latency + 4
        self.in_flight = self.latency - 1

        label = {"labels": data.ArrayLayout(plan.result.label_bits, 1)}
        pixel = {"pixel": design.input.pixel_format.bits} if self._pixels else {}
        super().__init__(
            {
                "pixels": In(
                    make_flow(
                        data.StructLayout({"pixel": design.input.pixel_format.bits, "last": 1})
                    )
                ),
                "closed": In(1),
                "labels": In(make_flow(plan.result.label_bits)),
                "has_space": Out(1),
                "o": Out(make_flow(data.StructLayout(label | pixel | {"first": 1, "last": 1}))),
                "output_has_space": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pixel_valid = delay_valid(m, self.pixels.valid, 1, "pixel_valid")
        beat = add_register(m, self.pixels.payload, "beat")
        steps, band_space = self._generate_steps(m, pixel_valid, beat.last)

        m.submodules.labels = labels = self._labels
        m.d.comb += [
            labels.i.valid.eq(delay_valid(m, self.labels.valid, 1, "label_valid")),
            labels.i.payload.eq(add_register(m, self.labels.payload, "new_label")),
        ]

        # The ring buffer keeps one row beyond the unread labels, for the lines that repeat it.
        consume = steps.valid & steps.ready & steps.payload.consume
        unread = _create_occupancy(m, "unread", labels.depth, labels.i.valid, consume)
        m.d.comb += steps.ready.eq(self.output_has_space & ~(steps.payload.consume & unread[-1]))
        step_valid = delay_valid(m, steps.valid & steps.ready, 1, "step_valid")
        step = add_register(m, steps.payload, "step")
        m.d.comb += [
            labels.advance.eq(step_valid & step.advance),
            labels.mark.eq(step_valid & step.mark),
            labels.rewind.eq(step_valid & step.rewind),
        ]
        space_flags = [band_space, add_register(m, unread < self._label_limit, "label_space")]

        out, delay = Signal.like(self.o.payload, reset_less=True), self._read_latency
        if pixels := self._pixels:
            m.submodules.pixels = pixels
            pixel_count = _create_occupancy(m, "pixel_count", pixels.depth, pixel_valid, step_valid)
            space_flags.append(add_register(m, pixel_count < self._pixel_limit, "pixel_space"))
            m.d.comb += [
                pixels.i.valid.eq(pixel_valid),
                pixels.i.payload.eq(beat.pixel),
                pixels.advance.eq(step_valid),
            ]
            m.d.sync += out.pixel.eq(add_delay(m, pixels.data, delay - pixels.latency, "pixel"))

        label = add_delay(m, labels.data, delay - labels.latency, "label")
        m.d.sync += [
            self.has_space.eq(Cat(space_flags).all()),
            out.labels.eq(Mux(add_delay(m, step.blank, delay, "blank"), -1, label)),
            out.first.eq(add_delay(m, step.first, delay, "first")),
            out.last.eq(add_delay(m, step.last, delay, "last")),
        ]
        m.d.comb += [
            self.o.valid.eq(delay_valid(m, step_valid, delay + 1, "valid")),
            self.o.payload.eq(out),
        ]
        return m

    def _generate_steps(self, m: Module, pixel_valid: Value, last: Value) -> tuple[Any, Value]:
        """Return the stream of steps, and whether the band FIFO has space."""
        shape = create_band_layout(self.plan)
        m.submodules.planner = planner = self._planner
        m.submodules.bands = bands = fifo.SyncFIFOBuffered(
            width=shape.size, depth=ceil_power_of_two(self._band_limit + _OVERRUN_BEATS + 2) + 1
        )
        m.submodules.band_buffer = band_buffer = SkidBuffer(shape)
        m.submodules.walker = walker = BandWalker(self.plan)
        m.submodules.step_buffer = step_buffer = SkidBuffer(STEP)
        m.d.comb += [
            planner.valid.eq(pixel_valid),
            planner.last.eq(last),
            planner.closed.eq(delay_valid(m, self.closed, 1, "closed")),
            bands.w_en.eq(planner.o.valid),
            bands.w_data.eq(planner.o.payload),
            band_buffer.i.valid.eq(bands.r_rdy),
            band_buffer.i.payload.eq(bands.r_data),
            bands.r_en.eq(band_buffer.i.ready),
        ]
        wiring.connect(m, band_buffer.o, walker.i)
        wiring.connect(m, walker.o, step_buffer.i)
        return step_buffer.o, add_register(m, bands.r_level <= self._band_limit, "band_space")


def _create_occupancy(
    m: Module, name: str, depth: int, increment: Value, decrement: Value
) -> Signal:
    """Create a counter of the occupancy minus 1, so that its sign bit means empty.

    `decrement` stays out of the carry chain.
    """
    level = Signal(range(-1, depth), name=name, init=-1)
    with m.If(add_wire(m, increment ^ decrement, f"{name}_changes")):
        m.d.sync += level.eq(level + Mux(increment, 1, -1))
    return level
