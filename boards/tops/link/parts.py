"""Components that several stages of the link share."""

from typing import Any

from amaranth import Cat, Module, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.wiring import In, Out

from ....hdl.lib.pipeline import add_register, add_strobe

# A strobe is high for one cycle, and never for two in a row.
BIT_SOURCE = wiring.Signature({"ready": Out(1), "bit": Out(1), "take": In(1), "align": In(1)})
"""`take` may strobe in the cycle after `ready`. `align` skips the rest of a byte."""
BIT_SINK = wiring.Signature({"ready": In(1), "bit": Out(1), "put": Out(1), "pad": Out(1)})
"""`put` may strobe in the cycle after `ready`. `pad` completes a byte."""


def shift_in(m: Module, shift_register: Value, bit: Any, enable: Any) -> None:
    with m.If(enable):
        m.d.sync += shift_register.eq(Cat(shift_register[1:], bit))


class OneHotFsm:
    """A state machine with a flip-flop for each state, which `m.FSM` would encode in binary."""

    def __init__(self, *names: str) -> None:
        self._bits = {name: Signal(name=f"in_{name}", init=name == names[0]) for name in names}

    def __getattr__(self, name: str) -> Signal:
        return self._bits[name]

    def add_transitions(self, m: Module, **transitions: dict[str, Any]) -> None:
        """Add `transitions`: for each state, its successors with mutually exclusive conditions."""
        for name, bit in self._bits.items():
            entry_conditions = [
                self._bits[source] & targets[name]
                for source, targets in transitions.items()
                if name in targets
            ]
            exit_condition = Cat(
                Value.cast(condition) for condition in transitions[name].values()
            ).any()
            m.d.sync += bit.eq(Cat(entry_conditions).any() | bit & ~exit_condition)


class Checksum(wiring.Component):
    """CRC-32, as zlib's. From the strobe `add` until `done`, `byte` must be stable.

    `low_byte` is the next byte of the checksum to send. Adding it with `sending` high advances to
    the next. `matches` means that the bytes so far end with their own checksum.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "clear": In(1),
                "add": In(1),
                "byte": In(8),
                "sending": In(1),
                "done": Out(1),
                "low_byte": Out(8),
                "matches": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        crc = CRC32_ISO_HDLC(data_width=1).create()
        m.submodules.crc = ResetInserter(self.clear)(crc)
        bit_select = Signal(8)
        m.d.sync += [bit_select.eq(Cat(self.add, bit_select)), self.done.eq(bit_select[-1])]
        m.d.comb += [
            crc.data.eq(add_register(m, (bit_select & self.byte).any() ^ self.sending, "bit")),
            crc.valid.eq(add_strobe(m, bit_select.any(), "adding")),
            self.low_byte.eq(crc.crc),
            self.matches.eq(add_register(m, crc.match_detected, "matched")),
        ]
        return m
