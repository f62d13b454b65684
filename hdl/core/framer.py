"""Tracks each pixel's position in its frame, and recovers from malformed frames."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..lib.pipeline import add_register, add_wire
from ..plan import MIN_LINE_CLOCKS, CorePlan
from ..stages import payloads


class Framer(wiring.Component):
    """Turns video into complete lines, each beat with the job for the windows that it completes.

    A frame takes its size from `width` and `height` as its first pixel arrives. At a fault, the
    current line is completed with black pixels that are never learned, a bit of `faults` is
    high for one cycle, and input is dropped until the next start of frame.

    While `endless`, a frame needs no start mark, and its windows extend into the previous frame.
    A fault, a learning frame or `restart` makes the next frame the top of a new image.

    A line of fewer than `MIN_LINE_CLOCKS` beats is followed by that many idle cycles.
    """

    latency = 1

    def __init__(self, plan: CorePlan) -> None:
        self.plan = plan
        hardware = plan.hardware
        beat = data.StructLayout(
            {"pixels": payloads.make_pixels_layout(plan), "job": payloads.make_job_layout(plan)}
        )
        super().__init__(
            {
                "i": In(stream.Signature(payloads.make_video_layout(plan))),
                "o": Out(stream.Signature(beat)),
                "width": In(range(hardware.max_width + 1), init=hardware.max_width),
                "height": In(range(hardware.max_height + 1), init=hardware.max_height),
                "endless": In(1),
                "restart": In(1),
                "faults": Out(payloads.FAULTS),
                "in_frame": Out(1),
                "padding": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, lanes = self.plan, self.plan.hardware.lanes
        beat, in_frame = self.i.payload, self.in_frame
        next_size = self._register_size(m)
        size = Signal.like(next_size, reset_less=True)

        # Each counter reaches -1 at its event, so that its sign bit is the flag.
        rows, columns = plan.design.input.window_footprint
        fill_beats = (columns - 1 + plan.skew) // lanes
        beats_left = Signal(size.beats.shape(), reset_less=True)
        lines_left = Signal(size.lines.shape(), reset_less=True)
        beats_to_window = Signal(range(-1, fill_beats + 1), reset_less=True)
        has_rows = Signal(reset_less=True)  # enough lines have arrived for a window
        last_pixel, last_line = beats_left[-1], lines_left[-1]
        has_window = add_wire(m, beats_to_window[-1] & has_rows, "has_window")

        filling = Signal()  # padding a malformed line
        tail = Signal()  # adding a beat for the windows that lag the last pixel
        dropping = Signal()  # a fault has been flagged, so stray pixels are expected
        mid_line = Signal()
        idle_cycles = Signal(MIN_LINE_CLOCKS, init=0b11)  # at power-up, the size takes two cycles
        learning = Signal(reset_less=True)
        first = Signal(reset_less=True)  # the image has had no window yet

        line_start, needs_no_mark = Signal(init=1), Signal()
        next_starts_line = Mux(self.i.valid & self.i.ready, beat.last, line_start)
        m.d.sync += [
            line_start.eq(next_starts_line),
            needs_no_mark.eq(next_starts_line & self.endless),
        ]
        frame_start = beat.first | needs_no_mark

        output_free = add_wire(m, self.o.ready | ~self.o.valid, "output_free")
        enable = add_wire(m, output_free & ~idle_cycles[0], "enable")
        padding = add_wire(m, filling | tail, "insert_padding")
        input_valid = add_wire(m, self.i.valid & ~padding, "input_valid")
        early_start = add_wire(m, input_valid & in_frame & beat.first, "early_start")
        outside_frame = add_wire(m, input_valid & ~in_frame & ~frame_start, "outside_frame")
        valid_beat = add_wire(
            m, input_valid & Mux(in_frame, ~beat.first, frame_start), "valid_beat"
        )
        advance = add_wire(m, enable & (valid_beat | padding), "advance")
        line_end = add_wire(m, Mux(size.tail, tail, last_pixel), "line_end")
        short_line = add_wire(m, valid_beat & beat.last & ~last_pixel, "short_line")
        long_line = add_wire(m, valid_beat & ~beat.last & last_pixel, "long_line")
        malformed = filling | long_line | (tail & dropping)
        frame_end = add_wire(m, line_end & (last_line | malformed), "frame_end")
        m.d.comb += [
            self.i.ready.eq(enable & ~padding & ~(in_frame & beat.first)),
            self.padding.eq(padding),
        ]

        m.d.sync += self.faults.eq(0)
        with m.If(output_free):
            m.d.sync += idle_cycles.eq(idle_cycles >> 1)
        with m.If(enable):
            m.d.sync += [
                self.faults.short_line.eq(short_line),
                self.faults.long_line.eq(long_line),
                self.faults.missing_start.eq(outside_frame & ~dropping),
                self.faults.early_start.eq(early_start),
            ]
            with m.If(early_start):
                # The counters reload in the idle cycle.
                m.d.sync += [filling.eq(mid_line), in_frame.eq(mid_line), idle_cycles.eq(1)]
            with m.If(valid_beat | outside_frame):
                m.d.sync += dropping.eq(short_line | long_line | outside_frame)
        with m.If(advance):
            m.d.sync += [
                in_frame.eq(~frame_end),
                mid_line.eq(~line_end),
                filling.eq((filling | short_line) & ~line_end),
                tail.eq(size.tail & last_pixel & ~tail),
            ]
            with m.If(long_line & self.endless):  # as for an early start
                m.d.sync += idle_cycles.eq(1)
            with m.If(line_end & size.narrow):
                m.d.sync += idle_cycles.eq(-1)

        between_frames = add_wire(m, Mux(advance, frame_end, ~in_frame), "between_frames")
        with m.If(between_frames):
            m.d.sync += [
                size.eq(next_size),
                beats_left.eq(next_size.beats),
                lines_left.eq(next_size.lines),
                beats_to_window.eq(fill_beats - 1),
            ]
        with m.Elif(advance & line_end):
            m.d.sync += [
                beats_left.eq(size.beats),
                lines_left.eq(lines_left - 1),
                beats_to_window.eq(fill_beats - 1),
            ]
        with m.Elif(advance):
            m.d.sync += [
                beats_left.eq(beats_left - 1),
                beats_to_window.eq(beats_to_window - ~beats_to_window[-1]),
            ]

        new_image = Signal(init=1)  # the next frame does not continue this one
        # `advance` is timing-critical, so only these bits read it, as data, not as an enable.
        image_start = add_wire(m, new_image & between_frames, "image_start")
        next_line = add_wire(m, advance & line_end, "next_line")
        will_have_rows = self._count_rows(m, image_start, next_line)
        m.d.sync += [
            has_rows.eq(~image_start & (has_rows | next_line & will_have_rows) | (rows == 1)),
            first.eq(image_start | first & ~(advance & has_window)),
        ]

        out = Signal.like(self.o.payload, reset_less=True)
        m.d.comb += self.o.payload.eq(out)
        is_learning = add_wire(
            m, Mux(in_frame, learning, beat.learning) & plan.has_learning, "is_learning"
        )
        used_lanes = add_wire(m, Mux(line_end, size.last_lanes, (1 << lanes) - 1), "used_lanes")
        marks = self._skew_marks(m, padding, advance)
        learned = Cat(mark.learn for mark in marks) & used_lanes
        discontinuity = self.restart | enable & (
            short_line | long_line | early_start | outside_frame | valid_beat & is_learning
        )
        m.d.sync += [
            learning.eq(is_learning),
            new_image.eq(~self.endless | discontinuity | new_image & ~between_frames),
        ]
        with m.If(output_free):
            m.d.sync += [
                self.o.valid.eq(advance),
                out.pixels.eq(Mux(padding, 0, beat.pixels.as_value())),
                out.job.learning.eq(is_learning),
                out.job.active.eq(has_window & (~is_learning | learned.any())),
                out.job.position.first.eq(first),
                out.job.position.last.eq(line_end),
                out.job.position.ends.eq(frame_end),
                out.job.position.empty.eq(Mux(line_end, size.empty_lanes, 0)),
            ]
            for lane, mark in enumerate(marks):
                m.d.sync += out.job.marks[lane].label.eq(mark.label)
                m.d.sync += out.job.marks[lane].learn.eq(learned[lane])

        out_of_reset = Signal()
        was_in_frame = add_register(m, in_frame, "was_in_frame", when=out_of_reset)
        m.d.sync += out_of_reset.eq(1)
        with m.If(~out_of_reset & was_in_frame):
            m.d.sync += [self.faults.reset_in_frame.eq(1), dropping.eq(1)]
        return m

    def _count_rows(self, m: Module, image_start: Signal, next_line: Signal) -> Any:
        """Return whether the next line completes a window's rows. This lags by less than a line."""
        rows = self.plan.design.input.window_footprint[0]
        if rows <= 2:
            return 1
        lines_to_window = Signal(range(-1, rows), init=rows - 3, reset_less=True)
        restarted, ended = (
            add_register(m, image_start, "restarted"),
            add_register(m, next_line, "ended"),
        )
        with m.If(restarted):
            m.d.sync += lines_to_window.eq(rows - 3)
        with m.Elif(ended):
            m.d.sync += lines_to_window.eq(lines_to_window - ~lines_to_window[-1])
        return lines_to_window[-1] & ~restarted

    def _register_size(self, m: Module) -> Any:
        """Register the next frame's size, in the forms that the counters need."""
        lanes, skew = self.plan.hardware.lanes, self.plan.skew
        lane_bits = lanes.bit_length() - 1
        size = Signal(
            data.StructLayout(
                {
                    "beats": signed(len(self.width) + 1),
                    "lines": signed(len(self.height) + 1),
                    "last_lanes": lanes,
                    "empty_lanes": lane_bits,
                    "tail": 1,
                    "narrow": 1,
                }
            ),
            name="next_size",
            reset_less=True,
        )
        narrow = (MIN_LINE_CLOCKS - 1) * lanes
        last_pixel_lane = (self.width - 1)[:lane_bits]
        last_window_lane = (last_pixel_lane + skew)[:lane_bits]
        m.d.sync += [
            size.beats.eq(self.width - (lanes + 1) >> lane_bits),
            size.lines.eq(self.height - 2),
            size.last_lanes.eq(Cat(1, *(last_window_lane >= lane for lane in range(1, lanes)))),
            size.empty_lanes.eq(~last_window_lane),
            size.tail.eq(last_pixel_lane >= lanes - skew if skew else 0),
            size.narrow.eq(self.width <= narrow if self.plan.hardware.max_width > narrow else 1),
        ]
        return size

    def _skew_marks(self, m: Module, padding: Signal, advance: Signal) -> list[Any]:
        """Shift the marks to the lanes in which their windows are output."""
        plan, lanes = self.plan, self.plan.hardware.lanes
        marks = Signal(payloads.make_marks_layout(plan))
        for mark, input_mark in zip(marks, self.i.payload.marks, strict=True):
            is_class = input_mark.label < plan.design.class_count if plan.has_learning else Const(0)
            m.d.comb += [
                mark.learn.eq(input_mark.learn & is_class & ~padding),
                mark.label.eq(input_mark.label),
            ]
        if not plan.skew:
            return list(marks)
        two_beats = [*add_register(m, marks, "previous_marks", when=advance), *marks]
        return two_beats[lanes - plan.skew :][:lanes]
