"""Serializes the core's results."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....hdl.core.ports import make_output_signature
from ....hdl.lib.pipeline import add_register, add_strobe, add_wire
from ....hdl.plan import CorePlan
from ...protocol.packing import result_bits
from .parts import BIT_SINK


class Collector(wiring.Component):
    """Each line of results starts a new byte. Unless `labels` is high, results are dropped."""

    def __init__(self, plan: CorePlan) -> None:
        self._label_bits, self._all_bits = result_bits(plan, False), result_bits(plan, True)
        super().__init__(
            {
                "i": In(make_output_signature(plan)),
                "labels": In(1),
                "responses": In(1),
                "o": Out(BIT_SINK),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        video, sink, is_loaded = self.i, self.o, Signal()
        result = Cat(video.tdata[bit] for bit in self._all_bits)
        will_load = add_wire(
            m, video.tvalid & self.labels & ~is_loaded & ~video.tready, "will_load"
        )
        will_put = add_wire(m, is_loaded & sink.ready & ~sink.put, "will_put")
        load = add_strobe(m, will_load, "load")

        bits = Signal(len(result), reset_less=True)
        bits_left = Signal(range(-1, len(result)), reset_less=True)  # -1 at the last bit
        with m.If(add_strobe(m, will_load | will_put, "shift_enable")):
            length = Mux(self.responses, len(result) - 2, len(self._label_bits) - 2)
            m.d.sync += [
                bits.eq(Mux(load, result, bits >> 1)),
                bits_left.eq(Mux(load, length, bits_left - 1)),
            ]
        result_end = sink.put & bits_left[-1]
        m.d.sync += [
            video.tready.eq(will_load | ~self.labels),
            is_loaded.eq(load | is_loaded & ~result_end),
            sink.put.eq(will_put),
            sink.pad.eq(result_end & add_register(m, video.tlast, "ends_line", when=load)),
        ]
        m.d.comb += sink.bit.eq(bits[0])
        return m
