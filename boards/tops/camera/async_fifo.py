"""A clock domain crossing for a stream."""

from typing import Any

from amaranth import Cat, DomainRenamer, Module, Shape, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from ....hdl.lib.pipeline import SkidBuffer, add_wire


class AsyncStreamFifo(wiring.Component):
    """A FIFO of `depth` entries, a power of two, whose pointers cross in Gray code.

    Amaranth's AsyncFIFO compares, adds and encodes in one cycle, which is too long a path for the
    core's rate. Here a handshake only enables registers. The pointers ignore resets, since either
    cycle may be absent during one; a reader in reset empties the FIFO instead.
    """

    def __init__(self, payload: Any, depth: int, *, i_domain: str, o_domain: str) -> None:
        self.payload, self.depth, self.domains = payload, depth, (i_domain, o_domain)
        super().__init__({"i": In(stream.Signature(payload)), "o": Out(stream.Signature(payload))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        write_domain, read_domain = self.domains
        m.submodules.storage = storage = memory.Memory(
            shape=Shape.cast(self.payload), depth=self.depth, init=[]
        )
        m.submodules.buffer = buffer = DomainRenamer(read_domain)(SkidBuffer(self.payload))
        wiring.connect(m, buffer.o, wiring.flipped(self.o))

        push, pop = Signal(), Signal()
        write_pointer, _, write_gray_synced = self._add_pointer(
            m, "write_pointer", push, write_domain, read_domain
        )
        read_pointer, read_gray, read_gray_synced = self._add_pointer(
            m, "read_pointer", pop, read_domain, write_domain
        )

        read_pointer_synced, level = (
            Signal.like(write_pointer, name=name) for name in ("read_pointer_synced", "level")
        )
        m.d[write_domain] += [
            read_pointer_synced.eq(
                Cat(read_gray_synced[bit:].xor() for bit in range(len(read_pointer_synced)))
            ),
            level.eq(write_pointer - read_pointer_synced),
            self.i.ready.eq(level < self.depth - 2),  # two more may come before this falls
        ]
        port = storage.write_port(domain=write_domain)
        m.d.comb += [
            push.eq(self.i.valid & self.i.ready),
            port.addr.eq(write_pointer),
            port.data.eq(self.i.payload),
            port.en.eq(push),
        ]

        port = storage.read_port(domain="comb")
        read_data = Signal.like(port.data, reset_less=True)
        # A bubble held in `read_data` during a stall would come out in the middle of a line.
        advance = add_wire(m, buffer.i.ready | ~buffer.i.valid, "advance")
        m.d.comb += [
            pop.eq(advance & (read_gray != write_gray_synced)),
            port.addr.eq(read_pointer),
            buffer.i.payload.eq(read_data),
        ]
        with m.If(advance):
            m.d[read_domain] += [buffer.i.valid.eq(pop), read_data.eq(port.data)]
        return m

    def _add_pointer(
        self, m: Module, name: str, advance: Value, domain: str, other_domain: str
    ) -> tuple[Signal, Signal, Signal]:
        """Add a pointer. Return its count, its Gray code, and that code in `other_domain`."""
        count, gray, next_count, gray_synced = (
            Signal(
                range(2 * self.depth), name=name + suffix, init=suffix == "_next", reset_less=True
            )
            for suffix in ("", "_gray", "_next", "_synced")
        )
        with m.If(advance):
            m.d[domain] += [
                next_count.eq(next_count + 1),
                count.eq(next_count),
                gray.eq(next_count ^ next_count >> 1),
            ]
        m.submodules[f"{name}_crossing"] = FFSynchronizer(gray, gray_synced, o_domain=other_domain)
        return count, gray, gray_synced
