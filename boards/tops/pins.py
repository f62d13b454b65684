"""A top that streams video in and out on the board's header pins, at full throughput."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...hdl.core.base import CoreBase
from ...hdl.core.ports import decode_labels
from ...hdl.lib.pipeline import SkidBuffer, add_delay, add_register, add_strobe, add_wire
from ..protocol.packing import pixel_bits
from ..protocol.records import DEFAULT_BAUD
from .deserializer import wrap_wide_core
from .link.top import HostLink


class PinsTop(wiring.Component):
    """The core's two streams without their padding bits, timed by `pins.clock`.

    `pins.labels` has, for each lane, the class and then a bit for unknown. The serial link reaches
    the registers.

    `BoardTop` drives `pins.clock`, and puts an I/O register between each other member and its pin.
    The external device acts on the rising edges of that clock, which fall in the middle of the
    core's cycles. So during a cycle, the input registers hold what the device drives at that edge,
    and the output registers what it samples. This component's inputs are the former, and its
    outputs are the next values of the latter.
    """

    def __init__(self, core: CoreBase, clock_hz: float, baud: int = DEFAULT_BAUD) -> None:
        self.core = wrap_wide_core(core)
        plan, design = self.core.plan, core.plan.design
        self._link = HostLink(plan, clock_hz, baud, streams=False)
        pins = {
            "clock": Out(1),
            "in_valid": In(1),
            "in_ready": Out(1),
            "in_last": In(1),
            "in_user": In(plan.user_bits),
            "pixels": In(len(pixel_bits(plan))),
            "out_valid": Out(1),
            "out_ready": In(1),
            "out_last": Out(1),
            "out_user": Out(1),
            "labels": Out(plan.result.lanes * (design.class_bits + 1)),
        } | ({"alarm": Out(1)} if design.input.is_image else {})
        super().__init__({"rx": In(1, init=1), "tx": Out(1), "pins": Out(wiring.Signature(pins))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        m.submodules.link = link = self._link
        wiring.connect(m, link.m_axil, core.s_axil)
        m.d.comb += [link.rx.eq(self.rx), self.tx.eq(link.tx)]
        if core.plan.design.input.is_image:
            m.d.comb += self.pins.alarm.eq(add_delay(m, core.alarm, 2, "alarm"))
        self._connect_input(m)
        self._connect_output(m)
        return m

    def _connect_input(self, m: Module) -> None:
        plan, pins, video = self.core.plan, self.pins, self.core.s_axis
        beat = Cat(pins.pixels, pins.in_user, pins.in_last)
        # The second buffer lets the core be placed far from the pins.
        m.submodules.near_pins = near = SkidBuffer(len(beat))
        m.submodules.near_core = far = SkidBuffer(len(beat))
        wiring.connect(m, near.o, far.i)
        fields = (video.tdata[bit] for bit in pixel_bits(plan))
        m.d.comb += [
            # A skid buffer whose output advances is ready in the next cycle.
            pins.in_ready.eq((near.o.ready | ~near.o.valid) & add_strobe(m, 1, "running")),
            near.i.valid.eq(pins.in_valid & add_register(m, pins.in_ready, "pin_ready")),
            near.i.payload.eq(beat),
            Cat(*fields, video.tuser, video.tlast).eq(far.o.payload),
            video.tvalid.eq(far.o.valid),
            far.o.ready.eq(video.tready),
        ]

    def _connect_output(self, m: Module) -> None:
        plan, pins, results = self.core.plan, self.pins, self.core.m_axis
        labels = Cat(Cat(*fields) for fields in decode_labels(plan, results.tdata))
        beat = Cat(pins.labels, pins.out_user, pins.out_last)
        # As for the input, two buffers pipeline the route between the core and the pins.
        m.submodules.results_near_core = far = SkidBuffer(len(beat))
        m.submodules.results_near_pins = buffer = SkidBuffer(len(beat))
        wiring.connect(m, far.o, buffer.i)
        # Nothing can read an I/O cell's output register, so these are copies.
        pin_data, pin_valid = add_register(m, beat, "pin_data"), Signal()
        m.d.sync += pin_valid.eq(pins.out_valid)
        advance = add_wire(m, pins.out_ready | ~pin_valid, "advance")
        m.d.comb += [
            far.i.valid.eq(results.tvalid),
            results.tready.eq(far.i.ready),
            far.i.payload.eq(Cat(labels, results.tuser, results.tlast)),
            buffer.o.ready.eq(advance),
            pins.out_valid.eq(buffer.o.valid | ~advance),
            beat.eq(Mux(advance, buffer.o.payload, pin_data)),
        ]
