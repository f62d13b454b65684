"""The core in your own Amaranth design, joined to your stages with `amaranth.lib.stream`."""

import numpy as np
from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.hdl import StreamCore


class Labeller(wiring.Component):
    """Pixels in, and a label for each window out."""

    def __init__(self, model, width, height):
        # With nothing on the register bus, frames have the largest size.
        self.core = StreamCore(model, Hardware(width, height, learning=False))
        super().__init__({"i": In(self.core.i.signature.flip()), "o": Out(stream.Signature(8))})

    def elaborate(self, platform):
        m = Module()
        m.submodules.core = core = self.core
        wiring.connect(m, wiring.flipped(self.i), core.i)
        m.d.comb += [
            self.o.payload.eq(core.o.payload.results[0].label),
            self.o.valid.eq(core.o.valid),
            core.o.ready.eq(self.o.ready),
        ]
        return m


stripes = np.indices((6, 12)) % 2  # across, and then down
model = AdaptiveWindow(Design(window=(3, 3), tuple_size=3, classes=2))
for label, stripe_image in enumerate(stripes):
    model.train(stripe_image, label)
image = np.hstack(stripes)
expected = model.winner(model.scan(image))
top, labels = Labeller(model, image.shape[1], image.shape[0]), []


async def send_pixels(context):
    for (row, column), pixel in np.ndenumerate(image):
        flags = {"first": row == column == 0, "last": column == image.shape[1] - 1}
        context.set(top.i.payload, {"pixels": [int(pixel)], **flags})
        context.set(top.i.valid, 1)
        await context.tick().until(top.i.ready)
    context.set(top.i.valid, 0)


async def receive_labels(context):
    context.set(top.o.ready, 1)
    for _ in range(expected.size):
        labels.extend(await context.tick().sample(top.o.payload).until(top.o.valid))


simulator = Simulator(top)
simulator.add_clock(1e-8)
simulator.add_testbench(send_pixels)
simulator.add_testbench(receive_labels)
simulator.run()
assert labels == expected.ravel().tolist()
print(f"PASS: {len(labels)} labels are the golden model's")
