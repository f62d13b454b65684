"""Passes or drops each frame as a unit, at the core's input."""

from math import ceil
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ....hdl.core.ports import make_input_signature
from ....hdl.lib.pipeline import add_strobe, add_wire
from ....hdl.plan import CorePlan
from .capture import make_capture_layout

STALL_SECONDS = 0.05


class FrameGate(wiring.Component):
    """A frame enters if `enable` is high as it starts.

    `frame_error` strobes when the core is left with a partial frame: on `abort`, or if no pixel is
    transferred for 1 to 2 times `STALL_SECONDS` while `watchdog_enable` is high.
    """

    def __init__(self, plan: CorePlan, clock_hz: float) -> None:
        self._stall_bits = ceil(STALL_SECONDS * clock_hz).bit_length()
        super().__init__(
            {
                "i": In(stream.Signature(make_capture_layout(plan.input_bits))),
                "video": Out(make_input_signature(plan)),
                "enable": In(1),
                "abort": In(1),
                "watchdog_enable": In(1),
                "in_frame": Out(1),
                "frame_done": Out(1),
                "frame_error": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        head, video, in_frame = self.i.payload, self.video, self.in_frame
        first = Signal()
        m.d.comb += [
            video.tvalid.eq(self.i.valid & in_frame & ~head.frame_start),
            video.tdata.eq(head.pixel),
            video.tuser.eq(first),
            video.tlast.eq(head.last),
            self.i.ready.eq(~in_frame | video.tready),
        ]
        frame_start = add_wire(m, self.i.valid & head.frame_start, "frame_start")
        transfer = add_wire(m, video.tvalid & video.tready, "transfer")

        watchdog = Signal(self._stall_bits + 1, reset_less=True)
        m.d.sync += watchdog.eq(watchdog + 1)
        with m.If(add_strobe(m, transfer | ~self.watchdog_enable | watchdog[-1], "watchdog_clear")):
            m.d.sync += watchdog.eq(0)

        m.d.sync += [
            first.eq(~in_frame | first & ~transfer),
            self.frame_done.eq(transfer & head.frame_end),
            self.frame_error.eq(
                in_frame & (self.abort | frame_start) | watchdog[-1] & self.watchdog_enable
            ),
        ]
        with m.If(~in_frame):
            m.d.sync += in_frame.eq(frame_start & self.enable)
        with m.Elif(self.frame_error | transfer & head.frame_end):
            m.d.sync += in_frame.eq(0)
        return m
