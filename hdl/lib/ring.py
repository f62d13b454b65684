"""A ring buffer that may span many block RAMs and still run at the core's clock rate."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...support.sizes import ceil_div, ceil_power_of_two
from .pipeline import add_delay, add_ram, add_register, build_mux, make_flow, read_ram, write_ram

_BLOCK_BITS = 1 << 14


class RingBuffer(wiring.Component):
    """Entries are written sequentially. The read pointer can rewind to a marked entry.

    `advance` moves the pointer to the next entry, which `mark` also saves; `rewind` restores the
    saved pointer. `data` is that entry `latency` cycles later. The caller must advance no earlier
    than the cycle after the entry was written, and must prevent overwriting of unread entries.
    """

    def __init__(self, bits: int, depth: int, read_latency: int) -> None:
        self.bits, self.depth, self.read_latency = bits, depth, read_latency
        # Synthesis would put the bank multiplexer before the block RAMs' output registers.
        self._bank_rows = min(_BLOCK_BITS // ceil_power_of_two(bits), ceil_power_of_two(depth))
        self._bank_count = ceil_div(depth, self._bank_rows)
        self.latency = 3 + read_latency + ceil_div((self._bank_count - 1).bit_length(), 2)
        super().__init__(
            {
                "i": In(make_flow(bits)),
                "advance": In(1),
                "mark": In(1),
                "rewind": In(1),
                "data": Out(bits),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # Pointers count down to -1, so the sign bit is the wrap flag. The address is pointer + 1.
        shape = range(-1, self.depth - 1)
        write_pointer = Signal(shape, init=self.depth - 2)
        read_pointer = Signal(shape, init=-1)
        marked_pointer = Signal(shape, reset_less=True)

        def advance_pointer(pointer: Signal) -> Value:
            return Mux(pointer[-1], self.depth - 2, pointer - 1)

        with m.If(self.i.valid):
            m.d.sync += write_pointer.eq(advance_pointer(write_pointer))
        with m.If(self.rewind):
            m.d.sync += read_pointer.eq(marked_pointer)
        with m.Elif(self.advance):
            m.d.sync += read_pointer.eq(advance_pointer(read_pointer))
        with m.If(self.mark):
            m.d.sync += marked_pointer.eq(advance_pointer(read_pointer))

        row_bits = self._bank_rows.bit_length() - 1
        write_enable = add_register(m, self.i.valid, "write_enable")
        write_address = add_register(m, write_pointer + 1, "write_address", range(self.depth))
        write_row = add_register(m, write_address[:row_bits], "write_row")
        write_data = add_delay(m, self.i.payload, 2, "write_data")
        read_address = add_delay(
            m,
            add_register(m, read_pointer + 1, "read_address", range(self.depth)),
            1,
            "read_address",
        )

        bank_data = []
        for bank in range(self._bank_count):
            rows = min(self._bank_rows, self.depth - bank * self._bank_rows)
            storage = add_ram(m, f"bank_{bank}", self.bits, rows)
            bank_enable = add_register(
                m, write_enable & (write_address[row_bits:] == bank), f"write_enable_{bank}"
            )
            write_ram(m, storage, write_row, write_data, bank_enable)
            bank_data.append(
                read_ram(m, storage, read_address[:row_bits], self.read_latency, f"read_{bank}")
            )

        bank_index = add_delay(m, read_address[row_bits:], self.read_latency, "bank")
        while len(bank_data) > 1:
            bank_data = [
                add_register(
                    m, build_mux(bank_index[:2], bank_data[i : i + 4]), f"of_{len(bank_data)}_{i}"
                )
                for i in range(0, len(bank_data), 4)
            ]
            bank_index = add_register(m, bank_index[2:], f"bank_of_{len(bank_data)}")
        m.d.comb += self.data.eq(bank_data[0])
        return m
