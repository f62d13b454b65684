"""Each class's highest possible response."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..lib.pipeline import add_delay, add_register, delay_valid
from ..plan import TablePlan
from . import payloads


class Maxima(wiring.Component):
    """Sums the largest counter of each tuple, as every word is read in order.

    `counters` come `word_latency` cycles after `sweeping` and `word`, and `maxima` is complete
    three cycles after the last of them. Sharing the scan's adder trees saves a comparator and a
    register for each class in each RAM.
    """

    def __init__(self, plan: TablePlan, word_latency: int) -> None:
        self.plan, self.word_latency = plan, word_latency
        super().__init__(
            {
                "restart": In(1),
                "sweeping": In(1),
                "word": In(range(plan.word_count)),
                "counters": In(payloads.make_responses_layout(plan)),
                "maxima": Out(payloads.make_responses_layout(plan)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design = self.plan.design
        address = self.word[: design.tuple_size]
        tuple_start = add_delay(m, address == 0, self.word_latency + 1, "tuple_start")
        tuple_done = delay_valid(
            m, self.sweeping & address.all(), self.word_latency + 2, "tuple_done"
        )
        for label in range(design.class_count):
            counter = add_register(m, self.counters[label], f"counter_{label}", design.counter_bits)
            largest = Signal(design.counter_bits, name=f"largest_{label}", reset_less=True)
            total = Signal(design.window_response_bits, name=f"maximum_{label}", reset_less=True)
            m.d.sync += largest.eq(Mux(tuple_start | (counter > largest), counter, largest))
            with m.If(self.restart):
                m.d.sync += total.eq(0)
            with m.Elif(tuple_done):
                m.d.sync += total.eq(total + largest)
            m.d.comb += self.maxima[label].eq(total)
        return m
