"""A top that shifts samples into a bare core from a header pin."""

import math
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...hdl.core.bare import BareCore
from ...hdl.lib.pipeline import add_delay, add_register
from ...support.sizes import ceil_div
from .deserializer import add_shift_register, count_segments

_MAX_PIN_HZ = 40e6  # a typical device meets every family's set-up time at this rate
_ROUTE_CYCLES = 2  # registers on the route between a pin and the core
# From the fall of `pins.clock` to the transfer: an I/O register, the route, and one more register.
_INPUT_CYCLES = _ROUTE_CYCLES + 2


class BareTop(wiring.Component):
    """The core reads a shift register as wide as a sample, on every cycle.

    `pins.clock` is the core's clock divided by `clock_divisor`. On each rising edge with
    `in_valid`, `in_data` is the next bit of the core's `features`, the lowest first. After the
    bit with `in_last`, the device waits for `out_valid`, which marks `result` for one period.
    `sample_cycles` is the minimum number of core cycles between two samples. The UART is idle.
    """

    def __init__(self, core: BareCore, clock_hz: float) -> None:
        self.core, bit_count = core, len(core.features)
        self.clock_divisor = divisor = 2 * math.ceil(clock_hz / (2 * _MAX_PIN_HZ))
        latency = _INPUT_CYCLES + 1 + count_segments(bit_count) + core.latency + _ROUTE_CYCLES
        self._result_cycles = divisor * ceil_div(latency, divisor)
        self.sample_cycles = divisor * bit_count + self._result_cycles
        pins = {
            "clock": Out(1),
            "in_valid": In(1),
            "in_last": In(1),
            "in_data": In(1),
            "out_valid": Out(1),
            "result": Out(len(core.output)),
        }
        super().__init__({"rx": In(1, init=1), "tx": Out(1), "pins": Out(wiring.Signature(pins))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.bare_core = core = self.core  # the ECP5's synthesis script selects this name
        pins, phase = self.pins, Signal(self.clock_divisor // 2)
        m.d.sync += phase.eq(Cat(~phase[-1], phase))  # a Johnson counter
        clock = add_delay(m, phase[-1], _ROUTE_CYCLES, "pin_clock")
        has_fallen = add_register(m, clock, "previous_clock") & ~clock
        capture = add_delay(m, has_fallen, _INPUT_CYCLES - 1, "capture")
        inputs = Cat(pins.in_valid, pins.in_last, pins.in_data)
        valid, last, data = add_delay(m, inputs, _ROUTE_CYCLES, "inputs")
        transfer = add_register(m, capture & valid, "transfer")
        sample = add_shift_register(m, add_register(m, data, "data"), transfer, len(core.features))
        sample_end = add_register(m, valid & last, "sample_end", when=capture)
        m.d.comb += [
            core.features.eq(sample),
            pins.clock.eq(clock),
            pins.out_valid.eq(
                add_delay(m, sample_end, self._result_cycles - _INPUT_CYCLES, "result_valid")
            ),
            pins.result.eq(add_delay(m, core.output, _ROUTE_CYCLES, "result")),
            self.tx.eq(1),
        ]
        return m
