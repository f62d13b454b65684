"""A discriminator from the parts: your own wiring, a RAM bank, and one adder tree per class."""

import numpy as np
from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.hdl import AdderTree, RamBank, TablePlan


class Responder(wiring.Component):
    """Takes a pattern every clock, and gives each class's response `latency` clocks later."""

    def __init__(self, model):
        self.design = design = model.design
        self.bank = RamBank(TablePlan(design, Hardware(learning=False)), model.tables)
        self.trees = [AdderTree(design.tuple_count, design.counter_max) for _ in design.class_names]
        self.latency = self.bank.latency + self.trees[0].latency
        responses = Out(design.response_bits).array(design.class_count)
        super().__init__({"pattern": In(design.input_count), "responses": responses})

    def elaborate(self, platform):
        m = Module()
        m.submodules.bank = bank = self.bank
        for address, members in zip(bank.addresses[0], self.design.mapping, strict=True):
            m.d.comb += address.eq(Cat(self.pattern[bit] for bit in members))
        for label, tree in enumerate(self.trees):
            m.submodules[f"tree_{label}"] = tree
            for term, counters in zip(tree.terms, bank.counters[0], strict=True):
                m.d.comb += term.eq(counters[label])
            m.d.comb += self.responses[label].eq(tree.sum)
        return m


patterns = np.random.default_rng(0).integers(2, size=(20, 4, 4))
model = AdaptiveWindow(Design(window=(4, 4), tuple_size=4, counter_bits=4, classes=3))
model.train_patterns(patterns, np.arange(20) % 3)
top, outputs = Responder(model), []


async def drive_patterns(context):
    for pattern in [*patterns, *patterns[: top.latency]]:
        context.set(top.pattern, sum(int(bit) << index for index, bit in enumerate(pattern.flat)))
        outputs.append([context.get(response) for response in top.responses])
        await context.tick()


simulator = Simulator(top)
simulator.add_clock(1e-8)
simulator.add_testbench(drive_patterns)
simulator.run()
assert outputs[top.latency :] == model.respond(patterns).tolist()
print(f"PASS: {len(patterns)} patterns got the golden model's responses")
