"""The video output, in the camera's clock domain."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ....golden.arrays.colours import get_class_colours
from ....golden.design import Design
from ....golden.settings.pixel_format import RGB_BYTES
from ....hdl.lib.pipeline import add_register, add_valid_taps, add_wire, build_mux, delay_valid
from .capture import COUNT_BITS, TIMING

SYNC_LINES = 2
VIDEO = {"hsync": 1, "vsync": 1, "data_enable": 1, "red": 8, "green": 8, "blue": 8}


def make_overlay_layout(design: Design) -> data.StructLayout:
    return data.StructLayout(
        {
            "pixel": design.input.pixel_format.bits,
            "label": design.class_bits,
            "unknown": 1,
            "first": 1,
        }
    )


class Raster(wiring.Component):
    """Repeats the camera's `timing`, `lag_lines` lines and `lag_cycles` cycles after `frame_start`.

    The timing never waits for pixels. After an underrun, the rest of the frame is black, and `i` is
    drained up to the first pixel of the next frame. Each pixel is output for `pixel_cycles` cycles:
    1 or 2.
    """

    def __init__(self, design: Design, lag_lines: int, lag_cycles: int, pixel_cycles: int) -> None:
        self.pixel_cycles = pixel_cycles
        self.design, self.lag_lines, self.lag_cycles = design, lag_lines, lag_cycles
        super().__init__(
            {
                "timing": In(TIMING),
                "frame_start": In(1),
                "i": In(stream.Signature(make_overlay_layout(design))),
            }
            | {name: Out(bits) for name, bits in VIDEO.items()}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lagging, last_lag_line, restart = self._add_lag_timer(m)
        timing = add_register(m, self.timing, "frame_timing", when=restart)
        column = Signal(COUNT_BITS, init=1)
        idle_line = -SYNC_LINES - 1
        lines_left = Signal(signed(COUNT_BITS + 1), init=idle_line)
        with m.If(restart):
            m.d.sync += [column.eq(1), lines_left.eq(self.timing.height - 1)]
        with m.Elif(column != timing.line_cycles):
            m.d.sync += column.eq(column + 1)
        # If the frame period is not a multiple of the line period, the last blank line is longer.
        with m.Elif(~last_lag_line):
            m.d.sync += column.eq(1)
            with m.If(lines_left != idle_line):
                m.d.sync += lines_left.eq(lines_left - 1)

        quarter = add_register(m, timing.line_cycles - timing.width >> 2, "quarter", COUNT_BITS)
        sync_start = add_register(m, timing.width + quarter, "sync_start", COUNT_BITS)
        sync_end = add_register(m, sync_start + quarter, "sync_end", COUNT_BITS)
        hsync, vsync, active, pixel_request, last_pixel = (
            Signal(name=n) for n in ("h", "v", "active", "pixel_request", "last_pixel")
        )
        in_sync = add_wire(m, (column > sync_start) & (column <= sync_end), "in_sync")
        m.d.sync += [
            hsync.eq(in_sync),
            active.eq((column <= timing.width) & ~lines_left[-1]),
            pixel_request.eq(
                (column <= timing.width) & ~lines_left[-1] & (column[0] | (self.pixel_cycles == 1))
            ),
            last_pixel.eq((column == timing.width - (self.pixel_cycles - 1)) & (lines_left == 0)),
        ]
        with m.If(in_sync):
            m.d.sync += vsync.eq(lines_left[-1] & (lines_left != idle_line))

        restarted = delay_valid(m, restart, 1, "restarted")
        first = delay_valid(m, restarted, 1, "first")
        head, synchronized = self.i.payload, Signal()
        is_aligned = Mux(first, head.first, synchronized & ~head.first)
        pop = add_wire(m, pixel_request & self.i.valid & is_aligned, "pop")
        with m.If(pixel_request):
            m.d.sync += synchronized.eq(pop & ~last_pixel)
        is_next_frame = head.first & (lagging | restarted)
        m.d.comb += self.i.ready.eq(pop | ~synchronized & ~is_next_frame)

        self._blend_overlay(m, head, pop)
        for pin, source in [(self.hsync, hsync), (self.vsync, vsync), (self.data_enable, active)]:
            m.d.comb += pin.eq(delay_valid(m, source, 3, f"{pin.name}_delay"))
        return m

    def _add_lag_timer(self, m: Module) -> tuple[Value, Value, Value]:
        """Return whether the lag timer is running, is in its last line, and is expiring."""
        cycles_left, lines_left = (
            Signal(range(maximum + 1), name=name)
            for name, maximum in {
                "lag_cycles": self.lag_cycles,
                "lag_lines": self.lag_lines,
            }.items()
        )
        column = Signal(COUNT_BITS, name="lag_column")
        line_ends = add_wire(m, column == self.timing.line_cycles, "lag_line_ends")
        m.d.sync += [
            cycles_left.eq(Mux(self.frame_start, self.lag_cycles, cycles_left - cycles_left.any())),
            column.eq(Mux(line_ends, 1, column + 1)),
        ]
        with m.If(cycles_left == 1):
            m.d.sync += [column.eq(1), lines_left.eq(self.lag_lines)]
        with m.Elif(line_ends & lines_left.any()):
            m.d.sync += lines_left.eq(lines_left - 1)
        last_line = add_wire(m, lines_left == 1, "last_lag_line")
        restart = add_wire(m, last_line & line_ends, "restart")
        return cycles_left.any() | lines_left.any(), last_line, restart

    def _blend_overlay(self, m: Module, pixel: Any, valid: Value) -> None:
        """Output the mean of `pixel` and its class's colour, or `pixel` alone if it is unknown."""
        pixel = add_register(m, pixel, "pixel", when=valid)
        byte_indices = RGB_BYTES if self.design.input.pixel_format.colour else (0, 0, 0)
        pixel_rgb = Cat(pixel.pixel.word_select(byte, 8) for byte in byte_indices)
        colours = [Cat(Const(channel, 8) for channel in rgb) for rgb in self._colours]
        tint = add_register(
            m, Mux(pixel.unknown, pixel_rgb, build_mux(pixel.label, colours)), "tint"
        )
        background = add_register(m, pixel_rgb, "background")
        visible = Cat(add_valid_taps(m, valid, 1 + self.pixel_cycles, "visible")[2:]).any()
        for index, channel in enumerate((self.red, self.green, self.blue)):
            mean = background.word_select(index, 8) + tint.word_select(index, 8) >> 1
            m.d.sync += channel.eq(Mux(visible, mean, 0))

    @property
    def _colours(self) -> list[list[int]]:
        return get_class_colours(self.design.class_count).tolist()
