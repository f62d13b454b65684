"""From grey or RGB pixels to bit planes."""

from typing import Any

from amaranth import Cat, Const, Module, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.settings.encoder import Comparison
from ..lib.pipeline import (
    add_delay,
    add_register,
    chain_stages,
    delay_valid,
    is_at_least,
    make_flow,
    sum_latencies,
)
from ..plan import CorePlan
from .adder_tree import AdderTree, get_tree_latency
from .channels import Channels, get_channel_bias, make_channel_layout
from .window import Window, make_line_layout


class Encoder(wiring.Component):
    """Outputs the bit planes of the footprint that ends at each pixel, plane 0 lowest.

    `levels` are the fitted thresholds. `latency` is the sum of those of the colour channels (if
    any), the window and the largest box's adder tree, plus 2.
    """

    def __init__(self, plan: CorePlan) -> None:
        design, hardware = plan.design, plan.hardware
        assert design.encoder is not None
        self.encoder, self.lanes = design.encoder, hardware.lanes
        names = sorted({plane.channel for plane in self.encoder.comparisons})
        self._fields = make_channel_layout(names)
        self._channels = Channels(names, self.lanes) if design.input.pixel_format.colour else None
        self._window = Window(
            self.encoder.footprint,
            depth=plan.line_beats,
            pixel_bits=self._fields.size,
            lanes=self.lanes,
            read_latency=hardware.read_latency,
        )
        self._sum_latency = max(
            get_tree_latency(plane.side**2, 255) for plane in self.encoder.comparisons
        )
        self.latency = sum_latencies(self._channels, self._window) + self._sum_latency + 2
        super().__init__(
            {
                "i": In(make_flow(make_line_layout(design.input.pixel_format.bits, self.lanes))),
                "levels": In(design.input.threshold_range).array(design.input.threshold_count),
                "o": Out(make_flow(make_line_layout(design.input.plane_count, self.lanes))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.window = self._window
        pixels = chain_stages(m, wiring.flipped(self.i), channels=self._channels)
        wiring.connect(m, pixels, self._window.i)
        m.d.comb += [
            self.o.valid.eq(delay_valid(m, self.i.valid, self.latency, "valid")),
            self.o.payload.last.eq(add_delay(m, self.i.payload.last, self.latency, "last")),
        ]
        thresholds = dict(zip(self.encoder.fitted_planes, self.levels, strict=True))
        for lane in range(self.lanes):
            values: dict[Any, Value] = {}
            bits = []
            for index, plane in enumerate(self.encoder.comparisons):
                if plane.value not in values:
                    values[plane.value] = self._compute_value(
                        m, lane, plane, f"{lane}_{len(values)}"
                    )
                bits.append(
                    _apply_threshold(values[plane.value], plane, thresholds.get(index, plane.level))
                )
            m.d.comb += self.o.payload.pixels[lane].eq(add_register(m, Cat(bits), f"planes_{lane}"))
        return m

    def _compute_value(self, m: Module, lane: int, plane: Comparison, name: str) -> Value:
        """Compute the value that the `Comparison` `plane` compares with its threshold."""
        field, scale = self._fields[plane.channel], plane.area.bit_length() - 1

        def get_channel_value(row: int, column: int) -> Value:
            return self._window.get_pixel(lane, row, column).bit_select(field.offset, field.width)

        # The bias cancels in a difference. Otherwise it replaces the absent operand.
        pixel = box = Const(get_channel_bias(plane.channel) << scale)
        if plane.pixel:
            pixel = (
                add_delay(m, get_channel_value(*plane.pixel), self._sum_latency, f"pixel_{name}")
                << scale
            )
        if plane.side:
            m.submodules[f"box_{name}"] = tree = AdderTree(
                plane.area, 255 + get_channel_bias(plane.channel)
            )
            for index, term in enumerate(tree.terms):
                row, column = divmod(index, plane.side)
                m.d.comb += term.eq(
                    get_channel_value(plane.corner[0] + row, plane.corner[1] + column)
                )
            box = add_delay(m, tree.sum, self._sum_latency - tree.latency, f"box_sum_{name}")
        value = pixel - box if plane.pixel else box - pixel
        return add_register(m, value, f"value_{name}", signed(field.width + 1 + scale))


def _apply_threshold(value: Value, plane: Comparison, threshold: Any) -> Value:
    scale = plane.area.bit_length() - 1
    is_above = is_at_least(value.shift_right(scale), threshold)
    if not plane.absolute:
        return is_above
    return is_above | ~is_at_least(value, 1 - (threshold << scale))
