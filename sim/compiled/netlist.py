"""Translates one clock cycle of a netlist to LLVM IR, cell by cell."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

from ...hdl.lib import netlist as ir
from ...hdl.lib.netlist import Net, Netlist, Nets, drop_dont_cares, find_runs
from ...support.errors import ToolError
from ...support.sizes import ceil_div
from .ir_builder import WORD_BYTES, Integer, IrBuilder, create_constant, get_storage_bytes
from .waveforms import Probe

_BINARY = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
_RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_COMPARISONS = {"==": "eq", "!=": "ne"} | {
    sign + symbol: sign + name for sign in "us" for symbol, name in _RELATIONS.items()
}
_REDUCTIONS = {"b": ("ne", 0), "r|": ("ne", 0), "r&": ("eq", -1)}
_SHIFTS = {"<<": "shl", "u>>": "lshr", "s>>": "ashr"}
_DIGITS = re.compile(r"\d+")
_VECTOR_BYTES = 32  # bytes in a SIMD vector


class Translation(NamedTuple):
    """The IR's `clock` stores the outputs and probes as sampled at a rising edge, then applies it.

    `offsets` has each port's first byte in the state. Ports are padded to words.
    """

    module_ir: str
    state: bytes
    offsets: dict[str, int]
    probes: list[Probe]


def translate_design(top: Any, ports: Mapping[str, Any], probed: bool = False) -> Translation:
    """Translate `top`. The state starts with `ports`, in order; `probed` adds every signal."""
    return _Translator(Netlist(top, ports, "core")).translate_cycle(ports, probed)


class _Translator:
    def __init__(self, netlist: Netlist) -> None:
        self._netlist, self._builder = netlist, IrBuilder()
        self._cells: list[Any] = netlist.cells
        # For the first net of each input and register: its arena, offset and bits.
        self._stored: dict[int, tuple[str, int, int]] = {}
        self._memory_offsets: dict[int, int] = {}
        self._inputs = {
            start + bit: (start, bit)
            for start, bits in netlist.inputs.values()
            for bit in range(bits)
        }

    def translate_cycle(self, signals: Mapping[str, Any], probed: bool) -> Translation:
        builder, offsets = self._builder, {}
        for name, signal in signals.items():
            size = ceil_div(max(len(signal), 1), 8 * WORD_BYTES) * WORD_BYTES
            offsets[name] = builder.fixed.allocate_bytes(bytes(size))
        for name, (start, bits) in self._netlist.inputs.items():
            self._stored[start] = "fixed", offsets[name], bits

        for group in self._allocate_state():
            for position, index in enumerate(group):
                if position % _VECTOR_BYTES == 0:
                    builder.split_if_long()
                pointer = builder.get_pointer("next", self._stored[Net.from_cell(index)][1])
                builder.emit_store(pointer, self._emit_next_value(index))
        for name, nets in self._netlist.outputs.items():
            self._store_output(offsets[name], nets)
        probes = list(self._emit_probes()) if probed else []
        for index, cell in enumerate(self._cells):
            if isinstance(cell, ir.AsyncReadPort):
                self._get_source_value(Net.from_cell(index))
        for cell in self._cells:  # last, so that every read returns the old row
            if isinstance(cell, ir.WritePort) and cell.data:
                builder.split_if_long()
                self._emit_write(cell)
        return Translation(*builder.build_module(), offsets, probes)

    def _allocate_state(self) -> list[list[int]]:
        """Allocate the memories and registers, and return the groups of registers."""
        for index, cell in enumerate(self._cells):
            if isinstance(cell, ir.MemoryArray):
                size, modulus = get_storage_bytes(cell.width), 1 << cell.width
                rows = b"".join((row % modulus).to_bytes(size, "little") for row in cell.init)
                # Every address has a row, so none needs a check.
                padded = rows.ljust(size << (cell.depth - 1).bit_length(), b"\0")
                self._memory_offsets[index] = self._builder.fixed.allocate_bytes(padded)
        groups = self._group_registers()
        for index in chain.from_iterable(groups):
            cell = self._cells[index]
            bits, initial = cell.bits, cell.init if isinstance(cell, ir.FlipFlop) else 0
            offset = self._builder.registers.allocate_integer(bits, initial)
            self._stored[Net.from_cell(index)] = "now", offset, bits
        return groups

    def _group_registers(self) -> list[list[int]]:
        """Group the registers by their role in a repeated structure, such as one for each RAM.

        A group is contiguous in the state, so LLVM updates it with vector instructions.
        """
        modules, groups = self._netlist.modules, defaultdict(list)
        stems = [_DIGITS.sub("", ".".join(module.path)) for module in modules]
        counts = Counter(stems)
        for module, stem in zip(modules, stems, strict=True):
            signals = module.signals if counts[stem] == 1 else ()
            names = {nets[0].cell: name for _, name, nets in signals if nets}
            for position, index in enumerate(module.cells):
                cell = self._cells[index]
                is_register = isinstance(cell, ir.FlipFlop | ir.SyncReadPort)
                if is_register and cell.bits:
                    role = position if counts[stem] > 1 else _DIGITS.sub("", names.get(index, ""))
                    groups[stem, role, get_storage_bytes(cell.bits)].append(index)
        return list(groups.values())

    def _emit_next_value(self, index: int) -> Integer:
        cell = self._cells[index]
        if isinstance(cell, ir.FlipFlop):
            return self._get_value(cell.data)
        row = self._builder.emit_load(self._get_row_pointer(cell), cell.bits)
        previous = self._get_source_value(Net.from_cell(index))
        return self._builder.emit_select(self._get_value([cell.enable]), row, previous)

    def _get_row_pointer(self, port: Any) -> str:
        builder, size = self._builder, get_storage_bytes(self._cells[port.memory].width)
        offset = builder.emit_op("mul", builder.resize_to(self._get_value(port.address), 64), size)
        offset = builder.emit_op("add", offset, self._memory_offsets[port.memory])
        return builder.get_pointer("fixed", offset.name)

    def _emit_write(self, port: Any) -> None:
        builder, pointer = self._builder, self._get_row_pointer(port)
        data, mask = self._get_value(port.data), self._get_value(port.enable)
        enables = self._get_value(sorted(set(port.enable)))
        label = builder.start_if(builder.emit_op("icmp ne", enables, 0))
        if len(set(port.enable)) > 1:
            old = builder.emit_load(pointer, data.bits)
            changed = builder.emit_op("and", builder.emit_op("xor", old, data), mask)
            data = builder.emit_op("xor", old, changed)
        builder.emit_store(pointer, data)
        builder.end_if(label)

    def _store_output(self, offset: int, nets: Nets) -> None:
        self._builder.split_if_long()
        self._builder.emit_store(self._builder.get_pointer("fixed", offset), self._get_value(nets))

    def _emit_probes(self) -> Iterator[Probe]:
        offsets: dict[Nets, int | None] = {(self._netlist.clock,): None}
        for module in self._netlist.modules:
            signals = {name: nets for name, _, nets in module.signals}
            if module.parent is None:
                signals |= {name: nets for name, (nets, _) in module.ports.items()}
            for name, nets in signals.items():
                if nets and nets not in offsets:
                    offsets[nets] = offset = self._builder.fixed.allocate_integer(len(nets))
                    self._store_output(offset, nets)
                if nets:
                    yield Probe([*module.path, name], offsets[nets], len(nets))

    def _get_value(self, nets: Nets) -> Integer:
        """Return `nets` as one integer, the first lowest. An empty `nets` is a single 0 bit."""
        builder, bits = self._builder, max(len(nets), 1)
        ones = sum(1 << bit for bit, net in enumerate(nets) if net == 1)
        parts = [create_constant(ones, bits)] if ones else []
        for start, first, bit, length, is_repeated in find_runs(nets, self._locate_net):
            part = self._get_source_value(first)
            part = builder.emit_op("lshr", part, bit) if bit else part
            part = builder.resize_to(part, 1 if is_repeated else length)
            part = builder.resize_to(builder.resize_to(part, length, "sext"), bits)
            parts.append(builder.emit_op("shl", part, start) if start else part)
        return reduce(partial(builder.emit_op, "or"), parts) if parts else create_constant(0, bits)

    def _locate_net(self, net: Net) -> tuple[int, int]:
        """Return the first net of the source that drives `net`, and the bit index in it."""
        return self._netlist.locate_net(net) if net.cell else self._inputs[net]

    def _get_source_value(self, first: int) -> Integer:
        builder = self._builder
        if first in self._stored:
            arena, offset, bits = self._stored[first]
            return builder.emit_load(builder.get_pointer(arena, offset), bits)
        return builder.get_cached(first) or builder.cache_value(first, self._emit_cell(Net(first)))

    def _emit_cell(self, first: Net) -> Integer:
        builder, get_value, cell = self._builder, self._get_value, self._cells[first.cell]
        match cell:
            case ir.Operator():
                return self._emit_operator(cell.operator, *map(get_value, cell.inputs))
            case ir.PartSelect():
                operand = builder.resize_to(get_value(cell.value), max(len(cell.value), cell.bits))
                offset = builder.resize_to(get_value(cell.offset), len(cell.offset) + 32)
                amount = builder.emit_op("mul", offset, cell.stride)
                return builder.resize_to(self._emit_shift("lshr", operand, amount), cell.bits)
            case ir.AsyncReadPort():
                return builder.emit_load(self._get_row_pointer(cell), cell.bits)
            case ir.Matches():
                tests = [self._emit_match(cell.value, pattern) for pattern in cell.patterns]
                return reduce(partial(builder.emit_op, "or"), tests, create_constant(0, 1))
            case ir.PriorityMatch():
                conditions = [*cell.inputs[: first.bit + 1], cell.enable]
                return self._emit_match(conditions, "11" + "0" * first.bit)
            case ir.AssignmentList():
                (_, default), *others = self._netlist.get_source(first).choices
                result = get_value(default)
                for condition, nets in others:
                    result = builder.emit_select(get_value([condition]), get_value(nets), result)
                return result
        raise ToolError(f"the compiled simulator does not support a cell of kind {cell.kind}")

    def _emit_operator(self, operator: str, first: Integer, *others: Integer) -> Integer:
        builder = self._builder
        if operator == "m":
            return builder.emit_select(first, *others)
        if operator == "~":
            return builder.emit_op("xor", first, -1)
        if operator == "-" and not others:
            return builder.emit_op("sub", create_constant(0, first.bits), first)
        if operator in _REDUCTIONS:
            predicate, operand = _REDUCTIONS[operator]
            return builder.emit_op(f"icmp {predicate}", first, operand)
        if operator in _COMPARISONS:
            return builder.emit_op(f"icmp {_COMPARISONS[operator]}", first, *others)
        if operator in _SHIFTS:
            return self._emit_shift(_SHIFTS[operator], first, *others)
        if operator in _BINARY:
            return builder.emit_op(_BINARY[operator], first, *others)
        raise ToolError(f"the compiled simulator does not support the operator {operator}")

    def _emit_shift(self, operation: str, value: Integer, amount: Integer) -> Integer:
        """Shift as hardware does: LLVM leaves an `amount` of the full width or more undefined."""
        builder, last = self._builder, value.bits - 1
        widened = builder.resize_to(amount, max(amount.bits, 32))
        in_range = builder.emit_op("icmp ule", widened, last)
        zero = create_constant(0, value.bits)
        overflow = builder.emit_op("ashr", value, last) if operation == "ashr" else zero
        shifted = builder.emit_op(operation, value, builder.resize_to(amount, value.bits))
        return builder.emit_select(in_range, shifted, overflow)

    def _emit_match(self, nets: Nets, pattern: str) -> Integer:
        """Compare `nets` with `pattern`, which has 0, 1 or - for each net, the last first."""
        compared, expected = drop_dont_cares(nets, pattern)
        return self._builder.emit_op("icmp eq", self._get_value(compared), expected)
