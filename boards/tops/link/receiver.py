"""Reassembles requests into a command stream with no corruption, loss or duplication."""

from typing import Any

from amaranth import Cat, Module, Mux, ResetInserter, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....hdl.lib.pipeline import (
    add_ram,
    add_register,
    add_strobe,
    add_wire,
    build_mux,
    make_flow,
    read_ram,
    write_ram,
)
from ...protocol.records import (
    CHECKSUM_BYTES,
    END,
    ESCAPE,
    ESCAPED_BIT,
    HEADER,
    TRAILER,
    get_record_size,
)
from .parts import BIT_SOURCE, Checksum

_REPORT_BIT = 6  # the host's credit is reported whenever this bit of the read pointer changes


class CommitFifo(wiring.Component):
    """A FIFO of bytes in and bits out, whose uncommitted bytes can be rolled back.

    `commit` releases all stored bytes except the checksum. `rollback` discards uncommitted ones.
    """

    def __init__(self, depth: int) -> None:
        self._depth = depth
        super().__init__(
            {
                "byte": In(8),
                "store": In(1),
                "commit": In(1),
                "rollback": In(1),
                "full": Out(1),
                "consumed": Out(TRAILER["consumed"]),
                "freed": Out(1),
                "o": Out(BIT_SOURCE),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        storage = add_ram(m, "storage", 8, self._depth)
        write_pointer = Signal(range(2 * self._depth))
        commit_pointer = Signal.like(write_pointer)
        consumed = Signal.like(write_pointer)
        write_ram(m, storage, write_pointer[:-1], self.byte, self.store)
        with m.If(self.store | self.rollback):
            m.d.sync += write_pointer.eq(Mux(self.rollback, commit_pointer, write_pointer + 1))
        with m.If(self.commit):
            m.d.sync += commit_pointer.eq(write_pointer - CHECKSUM_BYTES)

        bit_index = Signal(3)
        at_end, at_start = bit_index == 7, bit_index == 0
        byte_ends = add_wire(m, self.o.take & at_end | self.o.align & ~at_start, "byte_ends")
        advance = add_strobe(m, byte_ends, "advance")
        fetching = add_strobe(m, advance, "fetching")
        with m.If(self.o.take | self.o.align):
            m.d.sync += bit_index.eq(Mux(self.o.align, 0, bit_index + 1))
        with m.If(advance):
            m.d.sync += consumed.eq(consumed + 1)
        byte = read_ram(m, storage, consumed[:-1], 2, "byte")
        has_byte = add_strobe(m, consumed != commit_pointer, "has_byte")
        reported = add_strobe(m, consumed[_REPORT_BIT], "reported")
        m.d.sync += self.o.ready.eq(has_byte & ~byte_ends & ~advance & ~fetching)
        m.d.comb += [
            self.o.bit.eq(add_register(m, build_mux(bit_index, list(byte)), "bit")),
            self.full.eq(add_register(m, write_pointer ^ consumed == self._depth, "is_full")),
            self.consumed.eq(consumed[-len(self.consumed) :]),
            self.freed.eq(reported ^ consumed[_REPORT_BIT]),
        ]
        return m


class Receiver(wiring.Component):
    """Commits a request only if it is intact, of this session, in sequence, and fits the FIFO.

    An empty request is never committed: it only polls for a reply. `restart` strobes when a new
    session opens, and `status_changed` when the host should be sent `status`.
    """

    def __init__(self, buffer_bytes: int) -> None:
        self._buffer_bytes = buffer_bytes
        super().__init__(
            {
                "i": In(make_flow(8)),
                "o": Out(BIT_SOURCE),
                "status": Out(data.StructLayout(TRAILER)),
                "status_changed": Out(1),
                "restart": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        buffer = CommitFifo(self._buffer_bytes)
        m.submodules.buffer = ResetInserter(self.restart)(buffer)
        m.submodules.checksum = checksum = Checksum()
        wiring.connect(m, buffer.o, wiring.flipped(self.o))

        escaped = Signal()
        byte = add_register(m, self.i.payload ^ escaped * ESCAPED_BIT, "byte", 8, when=self.i.valid)
        with m.If(self.i.valid):
            m.d.sync += escaped.eq(self.i.payload == ESCAPE)
        frame_end = add_strobe(m, self.i.valid & (self.i.payload == END), "frame_end")
        byte_valid = add_strobe(m, self.i.valid & (self.i.payload[1:] != END >> 1), "byte_valid")

        header = Signal(data.StructLayout(HEADER), reset_less=True)
        received = Signal(
            get_record_size(HEADER) + CHECKSUM_BYTES + 1
        )  # bit n: the frame has reached byte n
        overflowed = Signal()
        in_body = received[get_record_size(HEADER) - 1]
        with m.If(byte_valid):
            m.d.sync += [
                received.eq(Cat(1, received)),
                overflowed.eq(overflowed | in_body & buffer.full),
            ]
        with m.If(add_strobe(m, byte_valid & ~in_body, "in_header")):
            m.d.sync += header.eq(Cat(header.as_value()[8:], byte))

        session = Signal(HEADER["session"])
        attempt = Signal()
        last_received, expected = Signal(HEADER["number"]), Signal(HEADER["number"])
        same_session = add_register(m, header.session == session, "same_session")
        in_order = add_register(m, header.number == expected, "in_order")
        frame_valid = add_strobe(m, frame_end & received[-2] & checksum.matches, "frame_valid")
        acknowledge = add_strobe(m, frame_valid & same_session & ~header.opens, "acknowledge")
        is_acceptable = add_register(
            m, same_session & ~header.opens & received[-1] & ~overflowed, "is_acceptable"
        )
        commit = add_strobe(m, frame_valid & is_acceptable & in_order, "commit")
        frame_done = add_strobe(
            m, add_strobe(m, add_strobe(m, frame_end, "end_delay_1"), "end_delay_2"), "frame_done"
        )
        m.d.sync += [
            self.restart.eq(frame_valid & header.opens & ~same_session),
            self.status_changed.eq(add_strobe(m, frame_valid, "was_valid") | buffer.freed),
        ]
        with m.If(acknowledge):
            m.d.sync += [attempt.eq(header.attempt), last_received.eq(header.number)]
        with m.If(commit):
            m.d.sync += expected.eq(expected + 1)
        with m.If(self.restart):
            m.d.sync += [session.eq(header.session), attempt.eq(0), expected.eq(0)]
        with m.If(frame_done):
            m.d.sync += [received.eq(0), overflowed.eq(0)]

        m.d.comb += [
            checksum.byte.eq(byte),
            checksum.add.eq(byte_valid),
            checksum.clear.eq(frame_done),
            buffer.byte.eq(byte),
            buffer.store.eq(add_strobe(m, byte_valid & in_body & ~buffer.full, "store")),
            buffer.commit.eq(commit),
            buffer.rollback.eq(frame_done),
            self.status.session.eq(session),
            self.status.attempt.eq(attempt),
            self.status.heard.eq(last_received),
            self.status.expected.eq(expected),
            self.status.consumed.eq(buffer.consumed),
        ]
        return m
