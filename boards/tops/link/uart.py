"""An 8N1 UART with a fractional baud rate generator."""

from itertools import count
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import cdc, stream, wiring
from amaranth.lib.wiring import In, Out

from ....hdl.lib.pipeline import add_register, make_flow
from ....support.errors import InputError
from ...protocol.records import MIN_CLOCKS_PER_BIT

_RATE_TOLERANCE = 0.0025


def compute_phase_step(clock_hz: float, baud: int) -> tuple[int, int]:
    """Return the width and step of the smallest phase accumulator that wraps once per bit."""
    if not 0 < baud * MIN_CLOCKS_PER_BIT <= clock_hz:
        raise InputError(
            f"a clock of {clock_hz / 1e6:g} MHz carries from 1 to "
            f"{int(clock_hz / MIN_CLOCKS_PER_BIT):,} baud, not {baud:,}"
        )
    steps = ((bits, baud / clock_hz * 2**bits) for bits in count(2))
    return next((bits, round(s)) for bits, s in steps if abs(round(s) / s - 1) <= _RATE_TOLERANCE)


class UartReceiver(wiring.Component):
    """Framing errors are not reported: the link's checksum detects the corruption."""

    def __init__(self, clock_hz: float, baud: int) -> None:
        self._bits, self._step = compute_phase_step(clock_hz, baud)
        super().__init__({"rx": In(1, init=1), "o": Out(make_flow(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line, busy = Signal(init=1), Signal()
        m.submodules.synchroniser = cdc.FFSynchronizer(self.rx, line, init=1)
        phase, tick = Signal(self._bits, reset_less=True), Signal(reset_less=True)
        # A marker bit precedes the start bit, and reaches bit 0 when the stop bit is due.
        bits = Signal(10, reset_less=True)
        m.d.comb += self.o.payload.eq(bits[2:])
        m.d.sync += self.o.valid.eq(busy & tick & bits[0])
        with m.If(busy):
            m.d.sync += [Cat(phase, tick).eq(phase + self._step), busy.eq(~(tick & bits[0]))]
            with m.If(tick & ~bits[0]):
                m.d.sync += bits.eq(Cat(bits[1:], line))
        with m.Else():
            # Half a bit period, minus the two cycles of edge detection and tick latency.
            period = 1 << self._bits
            start = min(period // 2 + 2 * self._step, period - 1)
            m.d.sync += [phase.eq(start), tick.eq(0), bits.eq(1 << 9), busy.eq(~line)]
        return m


class UartTransmitter(wiring.Component):
    """Sends bytes back to back."""

    def __init__(self, clock_hz: float, baud: int) -> None:
        self._bits, self._step = compute_phase_step(clock_hz, baud)
        super().__init__({"i": In(stream.Signature(8)), "tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        phase, wraps = Signal(self._bits, reset_less=True), Signal(reset_less=True)
        bits = Signal(9)  # zeros follow the stop bit
        empty = add_register(m, bits == 0, "empty")
        m.d.sync += [Cat(phase, wraps).eq(phase + self._step), self.i.ready.eq(wraps & empty)]
        with m.If(add_register(m, wraps, "tick")):
            with m.If(self.i.ready & self.i.valid):
                m.d.sync += [self.tx.eq(0), bits.eq(Cat(self.i.payload, 1))]
            with m.Else():
                m.d.sync += [self.tx.eq(bits[0] | self.i.ready), bits.eq(bits >> 1)]
        return m
