"""Samples the camera's pins, in the camera's clock domain."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ....hdl.lib.pipeline import add_delay, add_register, add_wire, delay_valid
from .sensor import make_camera_signature

COUNT_BITS = 16
TIMING = data.StructLayout({"width": COUNT_BITS, "height": COUNT_BITS, "line_cycles": COUNT_BITS})


def make_capture_layout(pixel_bits: int) -> data.StructLayout:
    """Return an entry's layout. `frame_start` entries have no pixel, and `last` ends a line."""
    return data.StructLayout({"pixel": pixel_bits, "frame_start": 1, "last": 1, "frame_end": 1})


class Capture(wiring.Component):
    """Measures each frame, and forwards the next one assuming that it has the same size.

    An entry is valid for one cycle. If `o` is not ready, `overflow` strobes; then, or when a
    frame's size differs, `abort` strobes and the rest of the frame is dropped. `timing` updates
    at the end of a frame, and `resized` then strobes if the size changed. Its `width` is in cycles,
    with `pixel_cycles` (1 or 2) per pixel.
    """

    def __init__(self, pixel_bits: int, pixel_cycles: int) -> None:
        self.pixel_cycles = pixel_cycles
        super().__init__(
            {
                "i": In(make_camera_signature(pixel_bits)),
                "o": Out(stream.Signature(make_capture_layout(pixel_bits))),
                "timing": Out(TIMING),
                "frame_start": Out(1),
                "resized": Out(1),
                "overflow": Out(1),
                "abort": Out(1),
                "overflowed": Out(1),  # sticky until a complete frame has passed
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        frame_valid = add_register(m, self.i.frame_valid, "frame_valid")
        line_valid = add_register(m, self.i.line_valid, "line_valid")
        # Do not measure a frame that was in progress at the reset.
        synchronized = Signal()
        m.d.sync += synchronized.eq(synchronized | ~frame_valid)
        next_valid = add_wire(m, frame_valid & line_valid & synchronized, "next_valid")
        valid = delay_valid(m, next_valid, 1, "valid")
        line_start = add_wire(m, next_valid & ~valid, "line_start")
        last = add_wire(m, valid & ~next_valid, "last")
        in_frame = Signal()
        frame_done = add_wire(m, in_frame & ~frame_valid & ~valid, "frame_done")

        column, row, cycles = (Signal(COUNT_BITS, name=n, init=1) for n in ("x", "y", "cycles"))
        measurement, timing, measured = Signal(TIMING), self.timing, Signal()
        m.d.sync += [
            in_frame.eq(next_valid | in_frame & ~frame_done),
            column.eq(Mux(valid, column + 1, 1)),
            cycles.eq(Mux(line_start, 1, cycles + 1)),
            self.resized.eq(0),
        ]
        with m.If(line_start & in_frame):
            m.d.sync += measurement.line_cycles.eq(cycles)
        with m.If(last):
            m.d.sync += [measurement.width.eq(column), measurement.height.eq(row), row.eq(row + 1)]
        with m.If(frame_done):
            resized = (measurement.width != timing.width) | (measurement.height != timing.height)
            m.d.sync += [
                timing.eq(measurement),
                measured.eq(1),
                row.eq(1),
                self.resized.eq(resized),
            ]

        forwarding = Signal()
        frame_start = add_wire(m, line_start & ~in_frame & measured, "frame_start")
        pixel_complete = (column & self.pixel_cycles - 1) == 0  # the pixel's last byte has arrived
        wrong_end = (last != (column == timing.width)) | last & ~pixel_complete
        size_mismatch = add_wire(m, valid & wrong_end | frame_done, "size_mismatch")
        frame_end = add_wire(m, last & (row == timing.height), "frame_end")
        dropped = add_wire(m, self.o.valid & ~self.o.ready, "dropped")
        m.d.sync += [
            forwarding.eq((frame_start | forwarding & ~size_mismatch & ~frame_end) & ~dropped),
            self.o.valid.eq(
                (frame_start | forwarding & valid & pixel_complete & ~size_mismatch) & ~dropped
            ),
            self.o.payload.frame_start.eq(frame_start),
            self.o.payload.last.eq(last),
            self.o.payload.frame_end.eq(frame_end),
            self.frame_start.eq(frame_start),
            self.overflow.eq(dropped),
            self.abort.eq(dropped | forwarding & size_mismatch),
        ]
        m.d.comb += self.o.payload.pixel.eq(add_delay(m, self.i.data, 3, "pixel"))
        with m.If(self.o.valid & (~self.o.ready | self.o.payload.frame_end)):
            m.d.sync += self.overflowed.eq(~self.o.ready)
        return m
