"""Divides a full-size frame into bands of lines that share a row of labels, and iterates them."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..lib.pipeline import add_register, add_wire, make_flow
from ..plan import CorePlan

# The commands to the label ring buffer for one output pixel:
#   advance  go to the next label           consume  that label is read for the first time
#   mark     it is the first of a new row   rewind   return to the first label of the row
#   blank    the frame was too short to have any labels
STEP = data.StructLayout(
    dict.fromkeys(("first", "last", "blank", "advance", "consume", "mark", "rewind"), 1)
)


def create_band_layout(plan: CorePlan) -> data.StructLayout:
    """Return the layout of a band: consecutive output lines that show one row of labels.

    A `new_row` band consumes the next row. Any other repeats the previous row, as at the bottom of
    a frame. `width` and `lines` are stored minus 2, so that counting down ends at -1.
    """
    return data.StructLayout(
        {
            "width": signed(plan.hardware.max_width.bit_length() + 1),
            "lines": signed(plan.design.input.footprint[0].bit_length() + 1),
            "first": 1,
            "new_row": 1,
        }
    )


class BandPlanner(wiring.Component):
    """Counts input lines, and outputs a band for each row of labels.

    It measures each frame itself, so a truncated frame just has fewer lines. `closed` is high with
    a frame's last pixel, or in any cycle between that and the next frame.
    """

    latency = 1

    def __init__(self, plan: CorePlan) -> None:
        self.plan = plan
        self.waits_for_line = plan.lag_lines == plan.design.input.footprint[0]
        super().__init__(
            {
                "valid": In(1),
                "last": In(1),
                "closed": In(1),
                "o": Out(make_flow(create_band_layout(plan))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, out = self.plan.design, self.o.payload
        rows, stride = design.input.footprint[0], design.stride
        top_lines = self.plan.margins[0] + stride

        line_start = Signal(init=1)
        column = Signal(out.width.shape(), init=-1)
        with m.If(self.valid):
            m.d.sync += [line_start.eq(self.last), column.eq(Mux(self.last, -1, column + 1))]
        m.d.comb += out.width.eq(add_register(m, column, "width", when=self.valid & self.last))

        count_line = add_wire(
            m, self.valid & (self.last if self.waits_for_line else line_start), "count_line"
        )
        lines_to_result = Signal(range(-1, rows), init=rows - 2)
        pending_lines = Signal(out.lines.shape(), init=-2)  # lines not yet in a band, minus 2
        has_pending, first = Signal(), Signal(init=1)
        new_row = add_wire(m, count_line & lines_to_result[-1], "new_row")
        with m.If(self.closed):
            m.d.sync += [
                lines_to_result.eq(rows - 2),
                pending_lines.eq(-2),
                has_pending.eq(0),
                first.eq(1),
            ]
        with m.Elif(new_row):
            m.d.sync += [
                lines_to_result.eq(stride - 2),
                pending_lines.eq(rows - top_lines - 2),
                has_pending.eq(rows > top_lines),
                first.eq(0),
            ]
        with m.Elif(count_line):
            m.d.sync += [
                lines_to_result.eq(lines_to_result - 1),
                pending_lines.eq(pending_lines + 1),
                has_pending.eq(1),
            ]

        remaining_lines = Mux(count_line, pending_lines + 1, pending_lines)
        lines = Mux(self.closed, remaining_lines, Mux(first, top_lines - 2, stride - 2))
        m.d.sync += self.o.valid.eq(new_row | self.closed & (has_pending | count_line))
        m.d.comb += [
            out.lines.eq(add_register(m, lines, "lines", out.lines.shape())),
            out.first.eq(add_register(m, first, "band_first")),
            out.new_row.eq(add_register(m, new_row, "band_new_row")),
        ]
        return m


class BandWalker(wiring.Component):
    """Outputs a step for each pixel of each band, with no gap between bands."""

    latency = 1

    def __init__(self, plan: CorePlan) -> None:
        self.plan = plan
        super().__init__(
            {"i": In(stream.Signature(create_band_layout(plan))), "o": Out(stream.Signature(STEP))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, band = self.plan.design, self.i.payload
        margin, stride = self.plan.margins[1], design.stride
        right_margin = (
            design.input.footprint[1] - 1 - margin
        )  # from a result's first pixel to its last input

        width, pixels_left = (
            Signal.like(band.width, name=name, reset_less=True) for name in ("width", "pixels_left")
        )
        lines_left = Signal.like(band.lines, reset_less=True)
        pixels_to_result = Signal(range(-1, margin + stride + 1), reset_less=True)
        first, new_row, blank, line_start, row_done = (
            Signal(name=name, reset_less=True)
            for name in ("first", "new_row", "blank", "line_start", "row_done")
        )
        last, next_result = pixels_left[-1], pixels_to_result[-1]

        m.d.comb += self.i.ready.eq(~self.o.valid | self.o.ready & last & lines_left[-1])
        with m.If(self.i.ready):
            m.d.sync += [
                self.o.valid.eq(self.i.valid),
                width.eq(band.width),
                pixels_left.eq(band.width),
                lines_left.eq(band.lines),
                first.eq(band.first),
                new_row.eq(band.new_row),
                blank.eq(band.first & ~band.new_row),
            ]
        with m.Elif(self.o.ready):
            m.d.sync += [first.eq(0), pixels_left.eq(Mux(last, width, pixels_left - 1))]
            with m.If(last):
                m.d.sync += [lines_left.eq(lines_left - 1), new_row.eq(0)]

        with m.If(~self.o.valid | self.o.ready & last):
            m.d.sync += [line_start.eq(1), pixels_to_result.eq(margin + stride - 1), row_done.eq(0)]
        with m.Elif(self.o.ready):
            m.d.sync += [
                line_start.eq(0),
                pixels_to_result.eq(Mux(next_result, stride - 2, pixels_to_result - 1)),
                row_done.eq(row_done | (pixels_left == right_margin - 1)),
            ]

        step, next_label = self.o.payload, next_result & ~row_done
        m.d.comb += [
            step.first.eq(first),
            step.last.eq(last),
            step.blank.eq(blank),
            step.advance.eq(step.mark | next_label & ~blank),
            step.consume.eq(new_row & (line_start | next_label)),
            step.mark.eq(line_start & new_row),
            step.rewind.eq(line_start & ~new_row & ~blank),
        ]
        return m
