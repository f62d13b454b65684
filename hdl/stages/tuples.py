"""Maps pattern bits to RAM addresses."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..lib.pipeline import add_register, build_mux
from ..plan import TablePlan
from . import payloads


class Tuples(wiring.Component):
    """The mapping, as wires. Latency: 1.

    A job takes several steps where RAMs are shared, and `patterns` must be stable for all of them.
    Folded, each step serves another tuple of each RAM. Learning with lanes, each step routes
    another lane's addresses to lane 0, since a RAM has one write port.
    """

    def __init__(self, plan: TablePlan) -> None:
        self.plan = plan
        lanes, fold = plan.hardware.lanes, plan.hardware.fold
        self.steps = max(fold, lanes if plan.has_learning else 1)
        super().__init__(
            {
                "start": In(1),
                "patterns": In(plan.design.input_count).array(lanes),
                "access": In(payloads.make_access_layout(plan)),
                "step": Out(range(max(2, self.steps))),
                "addresses": Out(plan.address_bits).array(lanes, plan.ram_count),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan, lanes, fold = self.plan, self.plan.hardware.lanes, self.plan.hardware.fold
        # No reset, so that a window is learned by all of the RAMs or by none.
        step = Signal(range(self.steps), reset_less=True) if self.steps > 1 else Const(0, 0)
        if self.steps > 1:
            with m.If(step.any() | (self.start & (self.access.learning | (fold > 1)))):
                m.d.sync += step.eq(step + 1)
            m.d.comb += self.step.eq(step)

        for lane, addresses in enumerate(self.addresses):
            for index, address in enumerate(addresses):
                if fold > 1:
                    folded = [self._select_tuple(0, index * fold + phase) for phase in range(fold)]
                    selected = Cat(build_mux(step, folded), step)
                elif lane == 0 and plan.has_learning:
                    selected = build_mux(
                        step, [self._select_tuple(source, index) for source in range(lanes)]
                    )
                else:
                    selected = self._select_tuple(lane, index)
                if lane % plan.copy_lanes == 0:
                    selected = Mux(self.access.by_word, self.access.word[: len(address)], selected)
                m.d.comb += address.eq(add_register(m, selected, f"address_{lane}_{index}"))
        return m

    def _select_tuple(self, lane: int, index: int) -> Value:
        design = self.plan.design
        members = design.mapping[index] if index < design.tuple_count else ()
        padding = Const(0, design.tuple_size - len(members))
        return Cat(*(self.patterns[lane][member] for member in members), padding)
