"""The feedback histogram: from responses to bar lengths, and from lengths to input bits."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.design import Design
from ..lib.multiplier import Multiplier, get_multiply_latency
from ..lib.pipeline import add_register, add_wire


def make_lengths_layout(design: Design) -> data.ArrayLayout:
    return data.ArrayLayout(design.bar_bits.bit_length(), design.class_count)


class BarLengths(wiring.Component):
    """Rounds B r / rmax half up, by multiplying r with a stored scale.

    The scale is floor(B 2**s / rmax) + 1, so the product is high by at most rmax / 2**s. B r / rmax
    + 1/2 is a multiple of 1 / (2 rmax), so with 2**s > 2 rmax**2 the error never reaches the next
    integer. The scales follow a change of `maxima` within `settling_cycles`, at one quotient bit
    per cycle.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self._shift = 2 * design.window_response_bits + 1
        self._scale_bits = self._shift + design.bar_bits.bit_length()
        self.settling_cycles = 2 * (self._scale_bits + 1)
        self.latency = get_multiply_latency(design.window_response_bits, self._scale_bits)
        responses = data.ArrayLayout(design.window_response_bits, design.class_count)
        super().__init__(
            {
                "maxima": In(responses),
                "responses": In(responses),
                "lengths": Out(make_lengths_layout(design)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bits_left = Signal(range(-1, self._scale_bits), init=-1)
        done = bits_left[-1]
        m.d.sync += bits_left.eq(Mux(done, self._scale_bits - 1, bits_left - 1))
        for label, maximum in enumerate(self.maxima):
            # Restoring division: the dividend shifts out as the quotient shifts in.
            digits = Signal(self._scale_bits, name=f"digits_{label}", reset_less=True)
            remainder = Signal(len(maximum), name=f"remainder_{label}", reset_less=True)
            shifted = Cat(digits[-1], remainder)
            difference = add_wire(m, shifted - maximum, f"difference_{label}")
            m.d.sync += [
                digits.eq(
                    Mux(done, self.design.bar_bits << self._shift, Cat(~difference[-1], digits))
                ),
                remainder.eq(Mux(done, 0, Mux(difference[-1], shifted, difference))),
            ]
            scale = add_register(m, digits + 1, f"scale_{label}", self._scale_bits, when=done)
            m.submodules[f"scaled_{label}"] = scaled = Multiplier(len(maximum), len(scale))
            m.d.comb += [scaled.a.eq(self.responses[label]), scaled.b.eq(scale)]
            half_units = scaled.product[self._shift - 1 : self._scale_bits]
            m.d.comb += self.lengths[label].eq(half_units + 1 >> 1)
        return m


class Bars(wiring.Component):
    """The histogram's bits, stable from `latency` cycles after one `load` to the next.

    While `learning` the loop is open: bar `label` is full and the others are empty.
    """

    latency = 2

    def __init__(self, design: Design) -> None:
        self.design = design
        super().__init__(
            {
                "load": In(1),
                "learning": In(1),
                "label": In(design.class_bits),
                "lengths": In(make_lengths_layout(design)),
                "bits": Out(design.class_count * design.bar_bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        full_length = self.design.bar_bits
        for label, fed_back in enumerate(self.lengths):
            selected = Mux(self.learning, Mux(self.label == label, full_length, 0), fed_back)
            length = add_register(m, selected, f"length_{label}", when=self.load)
            thermometer = ~(Const(-1, full_length) << length)
            bar = add_register(m, thermometer, f"bar_{label}", full_length)
            m.d.comb += self.bits.word_select(label, full_length).eq(bar)
        return m
