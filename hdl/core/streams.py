"""A core whose two ports are `amaranth.lib.stream`s, for a user's own Amaranth design."""

from typing import Any

from amaranth import Cat, Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.engine import Model
from ...golden.settings.hardware import Hardware
from ..lib.axi import AXI_LITE
from ..plan import CorePlan
from ..stages import payloads
from .factory import core_of

_COLOUR = data.StructLayout({"green": 8, "blue": 8, "red": 8})


class StreamCore(wiring.Component):
    """A model's core. It adds no logic, so the data sheet's timing holds.

    `i` carries `pixels`, one for each lane, or a beat of `features`; then `first` and `last`, which
    are `tuser[0]` and `tlast`; and, if the core learns, `learning` and `marks`. `o` carries
    `results`, each with the data sheet's fields, and `first` and `last`.

    `s_axil` may be left unconnected: frames then have the maximum size of `hardware`.
    """

    def __init__(self, model: Model, hardware: Hardware | None = None) -> None:
        self.core = core_of(model, hardware)
        self.plan, self.latency = self.core.plan, self.core.latency
        ports = {
            "i": In(stream.Signature(_create_input_layout(self.plan))),
            "o": Out(stream.Signature(_create_output_layout(self.plan))),
            "s_axil": In(AXI_LITE),
        }
        super().__init__(ports | {"alarm": Out(1)} if self.plan.design.input.is_image else ports)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self.core
        wiring.connect(m, wiring.flipped(self.s_axil), core.s_axil)
        core_input, core_output = core.s_axis, core.m_axis
        m.d.comb += [
            Cat(core_input.tdata, core_input.tlast, core_input.tuser).eq(self.i.payload),
            core_input.tvalid.eq(self.i.valid),
            self.i.ready.eq(core_input.tready),
            self.o.payload.eq(Cat(core_output.tdata, core_output.tlast, core_output.tuser)),
            self.o.valid.eq(core_output.tvalid),
            core_output.tready.eq(self.o.ready),
        ]
        if self.plan.design.input.is_image:
            m.d.comb += self.alarm.eq(core.alarm)
        return m


def _create_input_layout(plan: CorePlan) -> data.StructLayout:
    """Return the input payload's layout: `tdata`, `tlast` and `tuser`, in that order."""
    pixel = plan.design.input.pixel_format
    if not plan.design.input.is_image:
        fields: dict[str, Any] = {"features": data.ArrayLayout(pixel.depth, plan.beat_features)}
        if padding := plan.input_bits - pixel.depth * plan.beat_features:
            fields["padding"] = padding
    else:
        shape = _COLOUR if pixel.colour else pixel.field_bits
        fields = {"pixels": data.ArrayLayout(shape, plan.hardware.lanes)}
    learning = (
        {"learning": 1, "marks": payloads.make_marks_layout(plan)} if plan.has_learning else {}
    )
    return data.StructLayout(fields | {"last": 1, "first": 1} | learning)


def _create_output_layout(plan: CorePlan) -> data.StructLayout:
    result: dict[str, Any] = {field.name: 8 * field.size for field in plan.result.fields}
    if "responses" in result:
        result["responses"] = data.ArrayLayout(result["responses"], plan.design.class_count)
    if "pixel" in result and plan.design.input.pixel_format.colour:
        result["pixel"] = _COLOUR
    results = data.ArrayLayout(data.StructLayout(result), plan.result.lanes)
    return data.StructLayout({"results": results, "last": 1, "first": 1})
