"""From lines of pixels to the pattern of bits under each window."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.design import Design
from ..lib.pipeline import assign_all, chain_stages, make_flow, sum_latencies
from ..plan import CorePlan
from .encoder import Encoder
from .window import Window, make_line_layout


class WindowPatterns(wiring.Component):
    """The optional encoder, then the window. `patterns` are stable until the next beat's."""

    def __init__(self, plan: CorePlan) -> None:
        design, hardware = plan.design, plan.hardware
        self._encoder = Encoder(plan) if design.encoder else None
        self._window = Window(
            design.window,
            depth=plan.line_beats,
            pixel_bits=design.input.plane_count,
            lanes=hardware.lanes,
            skew=plan.skew,
            read_latency=hardware.read_latency,
            top_rows=_find_top_rows(design),
        )
        self.latency = sum_latencies(self._encoder, self._window)
        super().__init__(
            {
                "i": In(
                    make_flow(make_line_layout(design.input.pixel_format.bits, hardware.lanes))
                ),
                "levels": In(design.input.threshold_range).array(design.input.threshold_count),
                "patterns": Out(design.input.bit_count).array(hardware.lanes),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.window = window = self._window
        wiring.connect(m, chain_stages(m, wiring.flipped(self.i), encoder=self._encoder), window.i)
        if self._encoder:
            m.d.comb += assign_all(self._encoder.levels, self.levels)
        for lane, pattern in enumerate(self.patterns):
            m.d.comb += pattern.eq(window.get_pattern(lane))
        return m


def _find_top_rows(design: Design) -> list[int]:
    """Return, for each plane, the topmost window row that the mapping reads."""
    tops = [design.window[0]] * design.input.plane_count
    for members in design.mapping:
        for plane, row, _ in filter(None, map(design.locate_window_input, members)):
            tops[plane] = min(tops[plane], row)
    return tops
