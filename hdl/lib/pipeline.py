"""Building blocks of a free-running pipeline, which has no backpressure.

Data registers have no reset and no enable: a reset net or a stall signal with that fan-out would
limit the clock rate. Only the valid bits are reset.
"""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

from amaranth import Const, Module, Mux, Signal, Value, unsigned
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

MAX_INTERVAL = 16  # for a `SparseDelay`: a longer interval saves little logic
_MAX_LUT_BITS = 4  # up to this width, a comparator is smaller without a carry chain


def make_flow(payload: Any) -> stream.Signature:
    """Return the signature of a stream without backpressure."""
    return stream.Signature(payload, always_ready=True)


def add_register(m: Module, value: Any, name: str, shape: Any = None, when: Any = None) -> Any:
    """Return `value` registered and truncated to `shape`. `when` is the clock enable."""
    output = Signal(value.shape() if shape is None else shape, name=name, reset_less=True)
    if when is None:
        m.d.sync += output.eq(value)
    else:
        with m.If(when):
            m.d.sync += output.eq(value)
    return output


def is_at_least(value: Value, threshold: Value | int) -> Value:
    """Return `value >= threshold`, without the equality test that Yosys adds to a carry chain.

    Constants and narrow unsigned signals are compared in LUTs. Carry chains for several constants
    would share their first cells, and the fan-out from those splits a chain into slow segments.
    """
    if not isinstance(threshold, int):
        if not value.shape() == threshold.shape() == unsigned(min(len(value), _MAX_LUT_BITS)):
            return ~(value - threshold)[-1]
        result: Value = Const(1)
        for a, b in zip(value, threshold, strict=True):  # least significant bit first
            result = a & ~b | (a | ~b) & result
        return result
    bits: list[Value] = list(value)
    if value.shape().signed:  # convert to offset binary
        bits[-1], threshold = ~bits[-1], threshold + (1 << len(bits) - 1)
    if not 0 < threshold < 1 << len(bits):
        return Const(threshold <= 0, 1)
    lowest_set_bit = (threshold & -threshold).bit_length() - 1
    result = bits[lowest_set_bit]
    for index in range(lowest_set_bit + 1, len(bits)):
        result = bits[index] & result if threshold >> index & 1 else bits[index] | result
    return result


def add_taps(m: Module, value: Any, cycles: int, name: str) -> list[Any]:
    """Return `value` delayed by 0, 1, ... `cycles` cycles."""
    stages = [value]
    for cycle in range(1, cycles + 1):
        stages.append(add_register(m, stages[-1], f"{name}_{cycle}"))
    return stages


def add_delay(m: Module, value: Any, cycles: int, name: str) -> Any:
    """Return `value` delayed by `cycles` cycles."""
    return add_taps(m, value, cycles, name)[-1]


def add_valid_taps(m: Module, valid: Value, cycles: int, name: str) -> list[Value]:
    """Return `valid` delayed by 0, 1, ... `cycles` cycles, in registers that a reset clears."""
    shift_register = Signal(cycles, name=name)
    if cycles:
        m.d.sync += shift_register.eq(shift_register << 1 | valid)
    return [valid, *shift_register]


def delay_valid(m: Module, valid: Value, cycles: int, name: str) -> Value:
    """Return `valid` delayed by `cycles` cycles, in registers that a reset clears."""
    return add_valid_taps(m, valid, cycles, name)[-1]


def sum_latencies(*stages: Any) -> int:
    """Return the total latency of `stages` in series, skipping those that are None."""
    return sum(stage.latency for stage in stages if stage is not None)


def assign_all(sinks: Iterable[Any], sources: Iterable[Any]) -> list[Any]:
    """Return statements that assign each source to its sink."""
    return [sink.eq(source) for sink, source in zip(sinks, sources, strict=True)]


def chain_stages(m: Module, source: Any, **stages: Any) -> Any:
    """Add the `stages` that are not None, connect each `o` to the next `i`, return the last `o`."""
    for name, stage in stages.items():
        if stage is not None:
            m.submodules[name] = stage
            wiring.connect(m, source, stage.i)
            source = stage.o
    return source


def add_strobe(m: Module, condition: Any, name: str) -> Value:
    """Return `condition` delayed by one cycle, and low after a reset."""
    return delay_valid(m, condition, 1, name)


class SparseDelay:
    """A stage of a pipeline whose values arrive at least `interval` cycles apart.

    A delay line then needs one register per `interval` cycles instead of one per cycle.
    """

    def __init__(self, m: Module, valid: Value, interval: int, cycles: int) -> None:
        self._m, self._interval = m, interval
        self._valid = add_valid_taps(m, valid, cycles, "valid_after")

    @property
    def valid(self) -> Value:
        return self._valid[0]

    def advance_by(self, cycles: int) -> SparseDelay:
        shifted = copy.copy(self)
        shifted._valid = self._valid[cycles:]
        return shifted

    def hold_value(self, value: Any, name: str, shape: Any = None) -> Any:
        """Register this stage's `value`, and hold it for a full interval."""
        return add_register(self._m, value, name, shape, self.valid if self._interval > 1 else None)

    def delay_value(self, value: Any, cycles: int, name: str, is_stable: bool = False) -> Any:
        """Return this stage's `value` delayed by `cycles` cycles.

        `is_stable` means that the source already holds `value` for a full interval.
        """
        for cycle in range(self._interval - 1 if is_stable else 0, cycles, self._interval):
            value = self.advance_by(cycle).hold_value(value, f"{name}_{cycle + 1}")
        return value


def add_wire(m: Module, value: Any, name: str, shape: Any = None) -> Any:
    """Assign `value` to a named wire, so that all its uses share one copy of the logic."""
    wire = Signal(value.shape() if shape is None else shape, name=name)
    m.d.comb += wire.eq(value)
    return wire


def build_mux(index: Value, options: Sequence[Any]) -> Value:
    """Return `options[index]` as a multiplexer tree. An out-of-range index selects any option."""
    level = [Value.cast(option) for option in options]
    for bit in index:
        pairs = [level[i : i + 2] for i in range(0, len(level), 2)]
        level = [Mux(bit, *reversed(pair)) if len(pair) == 2 else pair[0] for pair in pairs]
    return level[0]


def add_ram(m: Module, name: str, shape: Any, depth: int, init: Any = ()) -> memory.Memory:
    """Add a memory whose read-during-write result is undefined.

    This omits the bypass logic that would otherwise define that result on a block RAM.
    """
    m.submodules[name] = storage = memory.Memory(
        shape=shape, depth=max(depth, 2), init=init, attrs={"no_rw_check": 1}
    )
    return storage


def add_logic_rom(m: Module, name: str, shape: Any, depth: int, init: Any) -> memory.Memory:
    """Add a ROM that synthesis implements in LUTs."""
    m.submodules[name] = storage = memory.Memory(
        shape=shape, depth=depth, init=init, attrs={"rom_style": "logic"}
    )
    return storage


def read_ram(
    m: Module, storage: memory.Memory, address: Any, latency: int, name: str, when: Any = None
) -> Any:
    """Add a read port, and return its data after `latency` cycles. `when` is the clock enable.

    The second cycle maps to a block RAM's output register.
    """
    port = storage.read_port()
    m.d.comb += port.addr.eq(address)
    if when is not None:
        m.d.comb += port.en.eq(when)
    row = port.data
    for cycle in range(1, latency):
        row = add_register(m, row, f"{name}_{cycle}", when=when)
    return row


def write_ram(
    m: Module, storage: memory.Memory, address: Any, data: Any, enable: Any, **port_options: Any
) -> None:
    """Add a write port that writes `data` to `address` while `enable` is high."""
    port = storage.write_port(**port_options)
    m.d.comb += [port.addr.eq(address), port.data.eq(data), port.en.eq(enable)]


class SkidBuffer(wiring.Component):
    """Registers a stream in both directions, at one transfer per cycle."""

    latency = 1

    def __init__(self, payload: Any) -> None:
        super().__init__({"i": In(stream.Signature(payload)), "o": Out(stream.Signature(payload))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        full = Signal()
        skid = add_register(m, self.i.payload, "skid", when=~full)
        advance = add_wire(m, self.o.ready | ~self.o.valid, "advance")
        available = full | self.i.valid
        output_payload = add_register(
            m, Mux(full, skid, self.i.payload), "output_payload", when=advance & available
        )
        m.d.comb += [self.i.ready.eq(~full), self.o.payload.eq(output_payload)]
        m.d.sync += full.eq(~advance & available)
        with m.If(advance):
            m.d.sync += self.o.valid.eq(available)
        return m
