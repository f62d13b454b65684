"""The AXI4-Lite registers."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..lib.axi import AXI_LITE, SLVERR
from ..lib.pipeline import add_register, add_strobe, build_mux
from ..plan import CorePlan
from ..stages import payloads
from ..stages.payloads import Action
from .register_map import Command, Register, RegisterSpec, describe_registers, get_revision

# These have side effects or are stored elsewhere. The other writable ones are plain storage.
_NOT_STORED = Register.STATUS, Register.COMMAND, Register.BLEACH, Register.TABLE_DATA
# A write to one of these waits for the results in flight, whose labels it would change.
_AFFECT_LABELS = Register.REJECT, Register.TABLE_KIND, Register.OFFSET, Register.LEVEL
_MUX_SELECT_BITS = 4  # index bits that one pipeline stage of the read multiplexer decodes


class Control(wiring.Component):
    """Serves one access at a time. An invalid access gets SLVERR and changes nothing.

    `values` has each register's signals: outputs for stored registers, and otherwise inputs to read
    back. `initial` has the power-up values of stored registers, which a reset does not change.

    Writes and table reads raise `hold` and wait for `drained`, so that they take effect after all
    earlier pixels. `restart` pulses after a write that ends an endless image.
    """

    def __init__(self, plan: CorePlan, initial: Mapping[Register, Sequence[int]]) -> None:
        self.plan, self._registers = plan, describe_registers(plan)
        self._stored = [
            name
            for name, spec in self._registers.items()
            if spec.writable and name not in _NOT_STORED
        ]
        self.values: dict[Register, list[Signal]] = {}
        for name, spec in self._registers.items():
            count = plan.design.input.threshold_count if name == Register.LEVEL else spec.count
            bits, inits = spec.bits, initial.get(name, ())
            self.values[name] = [
                Signal(
                    bits, name=f"{name.name.lower()}_{position}", init=init or 0, reset_less=True
                )
                for position, init in zip_longest(range(count), inits)
            ]
        super().__init__(
            {
                "bus": In(AXI_LITE),
                "host": Out(stream.Signature(payloads.make_request_layout(plan))),
                "word": In(payloads.make_responses_layout(plan)),
                "faults": In(payloads.FAULTS),
                "busy": In(1),
                "hold": Out(1),
                "drained": In(1),
                "restart": Out(1),
            }
        )

    def __getitem__(self, name: Register) -> Signal:
        (value,) = self.values[name]
        return value

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus, host = self.bus, self.host
        idle = Signal()
        writing = Signal(reset_less=True)
        full_strobe = Signal(reset_less=True)
        write_request = bus.awvalid & bus.wvalid
        address = add_register(
            m, Mux(write_request, bus.awaddr, bus.araddr)[2:], "address", when=idle
        )
        value = add_register(m, bus.wdata, "value", when=idle & write_request)
        selected = {
            name: add_register(
                m, _is_in_block(address, name // 4, spec.count), f"selected_{name.name.lower()}"
            )
            for name, spec in self._registers.items()
        }

        def is_selected(*names: Register) -> Value:
            return Cat(selected[name] for name in names if name in selected).any()

        is_valid = {
            name: add_register(
                m, self._is_valid_value(name, spec, value), f"valid_{name.name.lower()}"
            )
            for name, spec in self._registers.items()
            if spec.writable
        }
        write_valid = full_strobe & Cat(selected[name] & is_valid[name] for name in is_valid).any()
        reads_tables = is_selected(Register.TABLE_DATA, Register.MAXIMUM)
        has_side_effect = is_selected(Register.COMMAND, Register.BLEACH, *_AFFECT_LABELS)
        needs_request = add_register(m, reads_tables | (writing & has_side_effect), "needs_request")

        action = Signal(Action, reset_less=True)
        with m.If(selected[Register.TABLE_DATA]):
            m.d.sync += action.eq(Mux(writing, Action.WRITE, Action.READ))
        with m.Elif(selected[Register.BLEACH]):
            m.d.sync += action.eq(Action.BLEACH)
        with m.Elif(is_selected(*_AFFECT_LABELS)):
            m.d.sync += action.eq(Action.DRAIN)
        with m.Elif(selected[Register.COMMAND] & (value[:2] == Command.CLEAR)):
            m.d.sync += action.eq(Action.CLEAR)
        with m.Else():
            m.d.sync += action.eq(Action.REFRESH)

        failed, done = Signal(reset_less=True), Signal()
        m.d.sync += Cat(bus.awready, bus.arready, done).eq(0)
        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += idle.eq(1)
                m.d.sync += [
                    writing.eq(write_request),
                    full_strobe.eq(bus.wstrb.all()),
                    self.hold.eq(write_request),
                    bus.awready.eq(write_request),
                    bus.arready.eq(bus.arvalid & ~write_request),
                ]
                with m.If(write_request | bus.arvalid):
                    m.next = "DECODE"
            with m.State("DECODE"):
                m.next = "CHECK"
            with m.State("CHECK"):
                m.d.sync += [
                    failed.eq(~Mux(writing, write_valid, is_selected(*selected))),
                    self.hold.eq(writing | reads_tables),
                ]
                m.next = "WAIT"
            with m.State("WAIT"):
                with m.If(failed):
                    m.next = "RESPOND"
                with m.Elif(self.drained | ~self.hold):
                    with m.If(needs_request):
                        m.d.sync += host.valid.eq(1)
                        m.next = "REQUEST"
                    with m.Else():
                        m.d.sync += done.eq(1)
                        m.next = "RESPOND"
            with m.State("REQUEST"):
                m.d.sync += [host.valid.eq(host.valid & ~host.ready), done.eq(host.ready)]
                with m.If(done):
                    m.next = "RESPOND"
            with m.State("RESPOND"):
                m.d.comb += [bus.bvalid.eq(writing), bus.rvalid.eq(~writing)]
                with m.If(Mux(writing, bus.bready, bus.rready)):
                    m.next = "IDLE"

        written = {name: done & writing & select for name, select in selected.items()}
        self._store_writes(m, written, address, value)
        self._drive_status(m, written[Register.STATUS], value)
        self._advance_table_pointer(
            m, done & selected[Register.TABLE_DATA], written[Register.TABLE_WORD]
        )
        read_data = Const(0)
        for name in self._registers:
            read_data |= Mux(selected[name], self._select_read_value(m, name, address), 0)
        counters = (field[: self.plan.design.counter_bits] for field in self._split_counters(value))
        restart = done & writing & is_selected(Register.WIDTH, Register.ENDLESS)
        m.d.comb += [
            bus.wready.eq(bus.awready),
            bus.bresp.eq(Mux(failed, SLVERR, 0)),
            bus.rresp.eq(bus.bresp),
            bus.rdata.eq(add_register(m, read_data, "read_data", when=~bus.rvalid & ~idle)),
            host.payload.action.eq(action),
            host.payload.counters.eq(Cat(counters)),
            self.restart.eq(restart),
        ]
        return m

    def _split_counters(self, value: Value) -> list[Value]:
        """Split a TABLE_DATA `value` into its padded counters."""
        plan = self.plan
        return [value.word_select(n, plan.counter_field_bits) for n in range(plan.slice_counters)]

    def _is_valid_value(self, name: Register, spec: RegisterSpec, value: Value) -> Value:
        if name == Register.TABLE_DATA:
            return (
                Cat(field[self.plan.design.counter_bits :] for field in self._split_counters(value))
                == 0
            )
        return _is_in_range(value, spec.low, spec.high)

    def _get_index(self, name: Register, address: Value) -> Value:
        """Return the index of the value of register `name` that an access selects."""
        if name == Register.LEVEL:
            return self[Register.LEVEL_NUMBER]
        return address[: (len(self.values[name]) - 1).bit_length()]

    def _store_writes(
        self, m: Module, written: dict[Register, Value], address: Value, value: Value
    ) -> None:
        for name in self._stored:
            signals, index, write_enable = (
                self.values[name],
                self._get_index(name, address),
                written[name],
            )
            if len(signals) > 1:  # the index and the value are stable for one more cycle
                write_enable = add_strobe(m, write_enable, f"write_enable_{name.name.lower()}")
            for position, signal in enumerate(signals):
                with m.If(write_enable & (index == position)):
                    m.d.sync += signal.eq(value)

    def _select_read_value(self, m: Module, name: Register, address: Value) -> Value:
        choices: list[Any] = self.values[name]
        index, size = self._get_index(name, address), 1 << _MUX_SELECT_BITS
        while len(choices) > 1:
            choices = [
                add_register(
                    m,
                    build_mux(index[:_MUX_SELECT_BITS], choices[start : start + size]),
                    "read_mux",
                )
                for start in range(0, len(choices), size)
            ]
            index = index[_MUX_SELECT_BITS:]
        return choices[0]

    def _drive_status(self, m: Module, clear: Value, value: Value) -> None:
        faults = Signal(payloads.FAULTS.size)
        m.d.sync += faults.eq(Mux(clear, faults & ~value[1:], faults) | self.faults.as_value())
        m.d.comb += [
            self[Register.DESIGN].eq(self.plan.design.fingerprint),
            self[Register.COMMAND].eq(get_revision(self.plan)),
            self[Register.STATUS].eq(Cat(add_register(m, self.busy, "busy"), faults)),
        ]

    def _advance_table_pointer(self, m: Module, advance: Value, seek: Value) -> None:
        plan, word, request = self.plan, self[Register.TABLE_WORD], self.host.payload
        slice_index = Signal.like(request.slice, reset_less=True)
        last_slice = add_register(m, slice_index == plan.slice_count - 1, "last_slice")
        last_word = add_register(m, word == plan.word_count - 1, "last_word")
        with m.If(seek):
            m.d.sync += slice_index.eq(0)
        with m.If(advance):
            m.d.sync += slice_index.eq(Mux(last_slice, 0, slice_index + 1))
            with m.If(last_slice):
                m.d.sync += word.eq(Mux(last_word, 0, word + 1))

        bits, size = plan.design.counter_bits, plan.slice_counters
        padding = Const(0, plan.counter_field_bits - bits)
        fields = [Cat(counter[:bits], padding) for counter in self.word]
        slices = [Cat(fields[start : start + size]) for start in range(0, len(fields), size)]
        m.d.comb += [request.word.eq(word), request.slice.eq(slice_index)]
        m.d.comb += self[Register.TABLE_DATA].eq(build_mux(slice_index, slices))


def _is_in_block(address: Value, first: int, count: int) -> Value:
    """Test whether `address` is among the `count` from `first`, which must be naturally aligned."""
    bits = (count - 1).bit_length()
    return (address[bits:] == first >> bits) & _is_in_range(address[:bits], 0, count - 1)


def _is_in_range(value: Value, low: int, high: int) -> Value:
    """Test `low <= value <= high` with the shortest possible carry chain."""
    bits = high.bit_length()
    in_range = value[bits:] == 0
    if high != (1 << bits) - 1:
        in_range &= value[:bits] <= high
    return in_range & (value[:bits] >= low) if low else in_range
