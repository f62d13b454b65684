"""A FIFO without input backpressure: the writer uses credit-based flow control."""

from typing import Any

from amaranth import Cat, Module, Shape, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from .pipeline import SkidBuffer, add_ram, add_register, add_wire, make_flow, read_ram, write_ram


def get_fifo_latency(read_latency: int) -> int:
    return read_latency + 2


class StreamFifo(wiring.Component):
    """Holds `depth` payloads, a power of two. `level` is the occupancy, one cycle late.

    The RAM's latency is `read_latency` cycles, and `o.ready` drives only a register.
    """

    def __init__(self, payload: Any, depth: int, read_latency: int) -> None:
        self.payload, self.depth, self.read_latency = payload, depth, read_latency
        self.latency = get_fifo_latency(read_latency)
        super().__init__(
            {
                "i": In(make_flow(payload)),
                "o": Out(stream.Signature(payload)),
                "level": Out(range(depth + 1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.output_buffer = buffer = SkidBuffer(self.payload)
        wiring.connect(m, buffer.o, wiring.flipped(self.o))
        storage = add_ram(m, "storage", Shape.cast(self.payload).width, self.depth)
        write_pointer, read_pointer = Signal(range(self.depth)), Signal(range(self.depth))
        write_ram(m, storage, write_pointer, self.i.payload, self.i.valid)

        # The RAM's occupancy minus one, so that the sign bit is the empty flag.
        count_minus_one = Signal(range(-1, self.depth), init=-1)
        advance = buffer.i.ready
        pop = add_wire(m, advance & ~count_minus_one[-1], "pop")
        in_flight = Signal(self.read_latency)
        with m.If(self.i.valid):
            m.d.sync += write_pointer.eq(write_pointer + 1)
        with m.If(pop):
            m.d.sync += read_pointer.eq(read_pointer + 1)
        with m.If(self.i.valid ^ pop):
            m.d.sync += count_minus_one.eq(count_minus_one + Cat(1, ~self.i.valid).as_signed())
        with m.If(advance):
            m.d.sync += in_flight.eq(in_flight << 1 | pop)
        m.d.comb += [
            buffer.i.valid.eq(in_flight[-1]),
            buffer.i.payload.eq(
                read_ram(m, storage, read_pointer, self.read_latency, "read_data", when=advance)
            ),
            self.level.eq(add_register(m, count_minus_one + 1, "level", self.level.shape())),
        ]
        return m
