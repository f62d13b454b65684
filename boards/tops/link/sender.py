"""Frames response bytes into replies, which are sent once and never retransmitted."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ....hdl.lib.pipeline import add_register, add_strobe, add_wire
from ...protocol.records import (
    CHECKSUM_BYTES,
    END,
    ESCAPE,
    ESCAPED_BIT,
    REPLY_BYTES,
    TRAILER,
    get_record_size,
)
from .parts import BIT_SINK, Checksum, OneHotFsm, shift_in


class Sender(wiring.Component):
    """A reply ends when it is full or no byte is pending. `status_changed` forces one.

    A forced reply may be empty. It fills in `status.produced` itself. After a reset it ends
    whatever frame it was sending.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "i": In(BIT_SINK),
                "status": In(data.StructLayout(TRAILER)),
                "status_changed": In(1),
                "o": Out(stream.Signature(8)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.checksum = checksum = Checksum()
        state = OneHotFsm("load", "sum", "escape", "send", "sent", "next_field", "select")
        # One-hot: a bit for the payload, one for each byte after it, and one for END.
        field_count = 1 + get_record_size(TRAILER) + CHECKSUM_BYTES + 1
        field = Signal(field_count, init=1 << field_count - 1)
        in_payload, at_end = field[0], field[-1]
        in_checksum = add_register(m, field[-1 - CHECKSUM_BYTES : -1].any(), "in_checksum")
        pop = add_strobe(m, state.load & in_payload, "pop")
        payload_byte, has_payload = self._deserialize_byte(m, pop)

        produced, reply_pending = Signal(TRAILER["produced"]), Signal()
        trailer = Cat(self.status.as_value()[: -len(produced)], produced)
        is_full = add_register(m, (produced & REPLY_BYTES - 1) == 0, "is_full")
        with m.If(pop):
            m.d.sync += produced.eq(produced + 1)
        m.d.sync += reply_pending.eq(
            self.status_changed | pop | reply_pending & ~(state.next_field & in_payload)
        )
        with m.If(state.next_field):
            m.d.sync += field.eq(field.rotate_left(1))

        options = [(in_payload, payload_byte), (in_checksum, checksum.low_byte)]
        options += [
            (field[1 + n], trailer.word_select(n, 8)) for n in range(get_record_size(TRAILER))
        ]
        selected = Const(0, 8)
        for condition, value in options:
            selected |= Mux(condition, value, 0)
        byte = add_register(m, selected, "byte", when=state.load)
        needs_escape = add_register(m, byte[1:] == END >> 1, "needs_escape")
        continues = add_wire(m, in_payload & ~is_full, "continues")
        state.add_transitions(
            m,
            load={"sum": 1},
            sum={"escape": checksum.done & needs_escape, "send": checksum.done & ~needs_escape},
            escape={"send": self.o.ready},
            send={"sent": self.o.ready},
            sent={"select": continues, "next_field": ~continues},
            next_field={"select": 1},
            select={
                "load": ~in_payload | has_payload,
                "next_field": in_payload & ~has_payload & reply_pending,
            },
        )
        encoded = byte ^ needs_escape * ESCAPED_BIT
        m.d.comb += [
            checksum.byte.eq(byte),
            checksum.add.eq(state.load),
            checksum.sending.eq(in_checksum),
            checksum.clear.eq(add_strobe(m, at_end, "clear_checksum")),
            self.o.valid.eq(state.escape | state.send),
            self.o.payload.eq(Mux(at_end, END, Mux(state.escape, ESCAPE, encoded))),
        ]
        return m

    def _deserialize_byte(self, m: Module, pop: Signal) -> tuple[Signal, Any]:
        """Return the byte assembled from the input bits, and whether it is complete."""
        byte, count, padding = Signal(8, reset_less=True), Signal(4), Signal()
        complete = count[-1]
        pad_bit = Signal()
        m.d.sync += [
            padding.eq(self.i.pad | padding & count[:-1].any()),
            pad_bit.eq(padding & count[:-1].any() & ~pad_bit),
        ]
        shift_enable = add_wire(m, self.i.put | pad_bit, "shift_enable")
        shift_in(m, byte, self.i.bit & ~pad_bit, shift_enable)
        with m.If(shift_enable):
            m.d.sync += count.eq(count + 1)
        with m.If(pop):
            m.d.sync += complete.eq(0)
        m.d.comb += self.i.ready.eq(~complete & ~padding)
        return byte, complete
