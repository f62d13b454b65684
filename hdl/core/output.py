"""The core's output stream."""

from typing import Any

from amaranth import Cat, Module
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...support.sizes import ceil_power_of_two
from ..lib.fifo import StreamFifo
from ..lib.pipeline import add_register, make_flow
from ..plan import CorePlan
from .ports import make_output_signature, select_result_bits


class Output(wiring.Component):
    """Buffers results from a pipeline that cannot stall, and formats them as output beats.

    While `has_space` is high, the FIFO can accept `in_flight` more results from the pipeline, and
    `buffered` more that are stored upstream.
    """

    def __init__(
        self, plan: CorePlan, entry: data.StructLayout, in_flight: int, buffered: int = 0
    ) -> None:
        self.plan, self._reserved = plan, in_flight + buffered
        depth = ceil_power_of_two(self._reserved + in_flight)
        self.queue = StreamFifo(entry, depth, plan.hardware.read_latency)
        self.latency = self.queue.latency
        super().__init__(
            {"i": In(make_flow(entry)), "has_space": Out(1), "o": Out(make_output_signature(plan))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.queue = queue = self.queue
        wiring.connect(m, wiring.flipped(self.i), queue.i)
        head, result = queue.o.payload, self.plan.result
        m.d.comb += [
            self.has_space.eq(
                add_register(m, queue.level <= queue.depth - self._reserved, "below_limit")
            ),
            queue.o.ready.eq(self.o.tready),
            self.o.tvalid.eq(queue.o.valid),
            self.o.tuser.eq(head.first),
            self.o.tlast.eq(head.last),
        ]
        for lane, label in enumerate(head.labels):
            byte = self.o.tdata.bit_select(lane * result.result_bits, 8)
            m.d.comb += byte.eq(Cat(label, label.all().replicate(8 - len(label))))
        for field in result.fields[1:]:
            m.d.comb += select_result_bits(self.plan, self.o.tdata, field.name).eq(head[field.name])
        return m
