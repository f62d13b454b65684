"""A pipelined multiplier."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...support.sizes import ceil_div
from .pipeline import add_delay, add_register

_LIMB_BITS = 17  # unsigned, which every family's DSP block accepts
_MIN_SERIAL_INTERVAL = 3


def get_multiply_latency(a_bits: int, b_bits: int, interval: int = 1, hard_clocks: int = 0) -> int:
    if interval >= _MIN_SERIAL_INTERVAL:
        return 1 + ceil_div(b_bits, ceil_div(b_bits, interval))
    return 2 * hard_clocks + 1 + (max(a_bits, b_bits) > _LIMB_BITS)


class Multiplier(wiring.Component):
    """Outputs `a * b` as `product`, `latency` cycles after `start`.

    Args:
        interval: the minimum cycles between starts. From 3, the multiplier is digit-serial in `b`,
            which needs a fraction of the logic. At 1, `start` is ignored.
        hard_clocks: registers added on each side of the multiplication. A DSP block absorbs the
            nearest two, which leaves one for the long route from its output.
    """

    def __init__(
        self, a_bits: int, b_bits: int, *, interval: int = 1, hard_clocks: int = 0
    ) -> None:
        self._hard_clocks = hard_clocks
        self._digit_bits = ceil_div(b_bits, interval)
        self._is_serial = interval >= _MIN_SERIAL_INTERVAL
        self.latency = get_multiply_latency(a_bits, b_bits, interval, hard_clocks)
        super().__init__(
            {"start": In(1), "a": In(a_bits), "b": In(b_bits), "product": Out(a_bits + b_bits)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.product.eq(
            self._multiply_digit_serial(m) if self._is_serial else self._multiply_parallel(m)
        )
        return m

    def _multiply_parallel(self, m: Module) -> Value:
        a = add_delay(m, self.a, self._hard_clocks, "a")
        b = add_delay(m, self.b, self._hard_clocks, "b")
        cycles = 1 + self._hard_clocks
        first, *others = (
            add_delay(
                m, a[i : i + _LIMB_BITS] * b[j : j + _LIMB_BITS], cycles, f"partial_product_{i}_{j}"
            )
            << i + j
            for i in range(0, len(a), _LIMB_BITS)
            for j in range(0, len(b), _LIMB_BITS)
        )
        return add_register(m, sum(others, first), "sum", len(self.product)) if others else first

    def _multiply_digit_serial(self, m: Module) -> Value:
        """Process the least significant digit first, so that each step completes one digit."""
        bits, steps = self._digit_bits, self.latency - 1
        a = add_register(m, self.a, "a", when=self.start)
        digits = Signal(bits * steps, reset_less=True)
        high = Signal(len(a) + bits, reset_less=True)
        low = Signal(bits * (steps - 1), reset_less=True)
        first = add_register(m, self.start, "first")
        m.d.sync += [
            digits.eq(Mux(self.start, self.b, digits >> bits)),
            high.eq(Mux(first, 0, high[bits:]) + a * digits[:bits]),
            low.eq(Cat(low, high)[bits:]),
        ]
        return Cat(low, high)
