"""From patterns to responses: tuples, RAM bank and adder trees."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.arrays.tables import Tables
from ..lib.pipeline import add_delay, build_mux
from ..plan import TablePlan
from . import payloads
from .adder_tree import AdderTree
from .ram_bank import RamBank
from .tuples import Tuples


class Lookup(wiring.Component):
    """Scans or learns `patterns`. They and `marks` must be stable from `start` to the last step.

    Latency: `latency` from `start` to `responses`, and `word_latency` from `access.word`.
    """

    def __init__(self, plan: TablePlan, tables: Tables | None = None) -> None:
        self.plan = plan
        design, lanes, fold = plan.design, plan.hardware.lanes, plan.hardware.fold
        self._tuples, self._bank = Tuples(plan), RamBank(plan, tables)
        self._class_rams: list[list[int]] = [[] for _ in range(design.class_count)]
        for ram_index in range(plan.ram_count):
            for label in plan.list_classes(ram_index):
                self._class_rams[label].append(ram_index)
        term_count = max(map(len, self._class_rams))  # so that the trees have one latency
        self._trees = [
            [AdderTree(term_count, design.counter_max) for _ in range(design.class_count)]
            for _ in range(lanes)
        ]
        self._sum_latency = 1 + self._bank.latency + self._trees[0][0].latency
        self.word_latency = self._sum_latency + (fold > 1)
        self.latency = self.word_latency + fold - 1
        self.learning_steps = self._tuples.steps
        self.busy_cycles = max(self.latency, self.learning_steps + self._bank.write_latency)
        super().__init__(
            {
                "start": In(1),
                "marks": In(payloads.make_marks_layout(plan)),
                "patterns": In(design.input_count).array(lanes),
                "access": In(payloads.make_access_layout(plan)),
                "responses": Out(payloads.make_responses_layout(plan)).array(lanes),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        fold, response_bits = self.plan.hardware.fold, self.plan.design.window_response_bits
        m.submodules.tuples = tuples = self._tuples
        m.submodules.ram_bank = bank = self._bank
        mark = self.marks.shape().elem_shape(build_mux(tuples.step, self.marks))
        m.d.comb += [
            tuples.start.eq(self.start),
            tuples.access.eq(self.access),
            bank.access.eq(self.access),
            bank.step.eq(tuples.step),
            bank.learn.eq((self.start | tuples.step.any()) & self.access.learning & mark.learn),
            bank.label.eq(mark.label),
        ]
        accumulate = (
            add_delay(m, tuples.step.any(), self._sum_latency, "accumulate") if fold > 1 else 0
        )

        for lane, trees in enumerate(self._trees):
            m.d.comb += tuples.patterns[lane].eq(self.patterns[lane])
            for sink, source in zip(bank.addresses[lane], tuples.addresses[lane], strict=True):
                m.d.comb += sink.eq(source)
            for label, tree in enumerate(trees):
                m.submodules[f"adder_tree_{lane}_{label}"] = tree
                for term, ram_index in zip(tree.terms, self._class_rams[label], strict=False):
                    m.d.comb += term.eq(bank.counters[lane][ram_index][label])
                total = tree.sum
                if fold > 1:
                    total = Signal(response_bits, name=f"total_{label}", reset_less=True)
                    m.d.sync += total.eq(Mux(accumulate, total, 0) + tree.sum)
                m.d.comb += self.responses[lane][label].eq(total)
        return m
