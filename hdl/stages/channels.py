"""From RGB pixels to the channels that an encoder reads."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.settings.encoder import CHANNELS
from ...golden.settings.pixel_format import RGB, RGB_BYTES
from ..lib.pipeline import add_delay, add_register, delay_valid, make_flow
from .window import make_line_layout


def get_channel_bias(channel: str) -> int:
    """Return the offset that makes `channel` non-negative."""
    return -255 * sum(weight for weight in CHANNELS[channel][:3] if weight < 0)


def make_channel_layout(channels: Sequence[str]) -> data.StructLayout:
    return data.StructLayout(
        {name: (255 + get_channel_bias(name)).bit_length() for name in channels}
    )


class Channels(wiring.Component):
    """Converts each pixel to biased channel values, packed as `make_channel_layout`."""

    latency = 3

    def __init__(self, channels: Sequence[str], lanes: int) -> None:
        self._fields = make_channel_layout(channels)
        beats = make_line_layout(RGB.bits, lanes), make_line_layout(self._fields.size, lanes)
        super().__init__({"i": In(make_flow(beats[0])), "o": Out(make_flow(beats[1]))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += [
            self.o.valid.eq(delay_valid(m, self.i.valid, self.latency, "valid")),
            self.o.payload.last.eq(add_delay(m, self.i.payload.last, self.latency, "last")),
        ]
        for lane, pixel in enumerate(self.i.payload.pixels):
            colours = [pixel.word_select(byte, 8) for byte in RGB_BYTES]
            values = (
                self._compute_channel(m, colours, str(name), f"{lane}_{index}")[: field.width]
                for index, (name, field) in enumerate(self._fields)
            )
            m.d.comb += self.o.payload.pixels[lane].eq(Cat(values))
        return m

    def _compute_channel(self, m: Module, colours: list[Any], channel: str, name: str) -> Any:
        """Sum with one adder level per cycle. Inverting a subtracted colour adds the bias."""
        *weights, shift = CHANNELS[channel]
        terms = [
            (colour if weight > 0 else ~colour) << bit
            for colour, weight in zip(colours, weights, strict=True)
            for bit in range(abs(weight).bit_length())
            if abs(weight) >> bit & 1
        ]
        adder_depth = (len(terms) - 1).bit_length()
        terms = [
            add_delay(m, term, self.latency - adder_depth, f"term_{name}_{n}")
            for n, term in enumerate(terms)
        ]
        for depth in range(adder_depth):
            terms = [
                add_register(m, sum(terms[i + 1 : i + 2], terms[i]), f"sum_{name}_{depth}_{i}")
                for i in range(0, len(terms), 2)
            ]
        return terms[0][shift:]
