"""Converts a netlist's cells to each module's wires, ports and instances.

Only logic that an output depends on is emitted. There is no `always @*`, which Icarus would leave
unknown at time 0, and no implicit extension or truncation, which linters would flag.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import product
from typing import Any

from ...support.errors import ToolError
from ..lib import netlist as ir
from ..lib.netlist import Net, Netlist, Nets, drop_dont_cares, find_runs
from .formatting import Instance, Term, Wire, create_literal, sanitize_identifier

_UNARY_TEMPLATES = {"~": "~{}", "-": "-{}", "b": "|{}", "r|": "|{}", "r&": "&{}"}
_RELATIONS = "<", "<=", ">", ">="
_TEMPLATES = {
    **{
        symbol: f"{{}} {symbol} {{}}" for symbol in ("+", "-", "*", "&", "|", "^", "==", "!=", "<<")
    },
    **{f"u{symbol}": f"{{}} {symbol} {{}}" for symbol in (*_RELATIONS, ">>")},
    **{f"s{symbol}": f"$signed({{}}) {symbol} $signed({{}})" for symbol in _RELATIONS},
    "s>>": "$unsigned($signed({}) >>> {})",
    "m": "{} ? {} : {}",
}
_LAST_ORDER = 1 << 62  # sorts after every cell
Operand = Term | Wire


def build_scopes(netlist: Netlist) -> list[Scope]:
    """Return a scope for each module that the top's outputs depend on, parents first."""
    worklist: deque[Callable[[], None]] = deque()
    scopes: list[Scope] = []
    for module in netlist.modules:
        scopes.append(Scope(netlist, module, scopes, worklist))
    for port in netlist.modules[0].ports:
        scopes[0].get_port(port)
    while worklist:
        worklist.popleft()()
    return [scope for scope in scopes if scope.ports]


class Scope:
    """One module. Requesting a net's value adds its drivers, here and in other modules.

    A cell's own inputs are deferred to `worklist`, which keeps the recursion shallow.
    """

    def __init__(
        self, netlist: Netlist, module: ir.NetlistModule, scopes: list[Scope], worklist: deque[Any]
    ) -> None:
        self._netlist, self._module = netlist, module
        self._scopes, self._worklist = scopes, worklist
        self.path = ".".join(module.path)
        self.label = sanitize_identifier(module.path[-1])
        self.parent = None if module.parent is None else scopes[module.parent]
        self.wires: dict[Any, Wire] = {}
        self.instances: list[Instance] = []
        self.ports: dict[str, Wire] = {}
        self.connections: dict[Wire, Operand] = {}  # what the parent connects to each port
        # For each net driven by the parent or a child: the module, its port and the bit index.
        self._entries: dict[int, tuple[tuple[Scope, str], int]] = {}
        for port, (nets, is_input) in module.ports.items():
            if reader := (self if is_input else self.parent):
                reader._entries |= {net: ((self, port), bit) for bit, net in enumerate(nets)}
        self._names: dict[Nets, str] = {}
        for name, _, nets in sorted(module.signals, key=lambda signal: "__" in signal[0]):
            if not name.startswith("$"):
                self._names.setdefault(nets, name)

    def get_port(self, name: str) -> Wire:
        if name in self.ports:
            return self.ports[name]
        nets, is_input = self._module.ports[name]
        port_name = self._derive_port_name(nets) if name.startswith("port$") else name
        if is_input:
            wire = self.ports[name] = self.wires[self, name] = Wire(
                port_name, len(nets), 0, "input"
            )
            if self.parent:
                self.connections[wire] = self.parent.get_operand(nets)
            return wire
        value = self.get_operand(nets)
        if isinstance(value, Wire) and not value.direction:
            wire = value
        else:
            wire = self.wires[self, name] = Wire(None, len(nets), _LAST_ORDER, value=value)
        wire.name, wire.direction, self.ports[name] = port_name, "output", wire
        return wire

    def get_operand(self, nets: Nets) -> Operand:
        """Return `nets` as one operand. An empty `nets` is a single 0 bit."""
        parts: list[Operand] = []
        end = 0
        for start, source, bit, length, is_repeated in find_runs(nets, self._locate_net):
            parts += _format_constant(nets[end:start])
            wire, end = self._get_wire(source), start + length
            bits = wire.format_slice(bit, 1 if is_repeated else length)
            wire.fanout, wire.is_indexed = wire.fanout + 1, wire.is_indexed or bool(bits)
            part = Term("{}" + bits, (wire,), True) if bits else wire
            parts.append(
                Term("{{" + str(length) + "{{{}}}}}", (part,), True) if is_repeated else part
            )
        return (
            _concatenate_operands(parts + _format_constant(nets[end:]))
            if nets
            else create_literal(0, 1)
        )

    def _locate_net(self, net: Net) -> tuple[Any, int]:
        return self._entries.get(net) or self._netlist.locate_net(net)

    @cached_property
    def _net_names(self) -> dict[Net, str]:
        return {net: name for nets, name in reversed(self._names.items()) for net in nets}

    def _derive_port_name(self, nets: Nets) -> str:
        """Derive the name of an anonymous port from the module and the signal that drive it."""
        owner = self._scopes[self._netlist.cells[nets[0].cell].module]
        return f"{owner.label}_{owner._names.get(nets) or owner._net_names.get(nets[0], 'out')}"

    def _get_wire(self, source: Any) -> Wire:
        if source in self.wires:
            return self.wires[source]
        if not isinstance(source, tuple):
            return self._create_cell_wire(source)
        scope, name = source
        port = scope.get_port(name)
        if scope is not self:
            local_name = self._names.get(scope._module.ports[name][0], "__")
            wire_name = f"{scope.label}_{port.name}" if "__" in local_name else local_name
            self.wires[source] = scope.connections[port] = Wire(wire_name, port.bits, 0)
        return self.wires[source]

    def _create_cell_wire(self, first: Net) -> Wire:
        cell = self._netlist.cells[first.cell]
        bits = self._netlist.get_source(first).bits
        nets = tuple(map(Net, range(first, first + bits)))
        wire = self.wires[first] = Wire(self._names.get(nets), bits, first)
        if isinstance(cell, ir.FlipFlop):
            wire.name, wire.initial = wire.name or "state", cell.init
            self._worklist.append(partial(self._add_register_updates, wire, cell, nets))
        elif isinstance(cell, ir.SyncReadPort):
            wire.name, wire.initial = wire.name or "row", 0
            self._worklist.append(partial(self._add_memory_read, wire, cell))
        elif isinstance(cell, ir.InstanceCell):
            (output,), label = cell.outputs, sanitize_identifier(cell.name)
            wire.name = f"{label}_{output}"
            self.instances.append(Instance(cell.kind, label, dict(cell.parameters), {output: wire}))
            self._worklist.append(partial(self._connect_instance, self.instances[-1], cell))
        elif isinstance(cell, ir.PartSelect):
            wire.bits = max(bits, len(cell.value))
            operand, offset = _zero_extend(cell.value, wire.bits), _zero_extend(cell.offset, 32)
            shifted = f"{{}} >> {{}} * {create_literal(cell.stride, len(offset)).template}"
            wire.value = Term(shifted, (self.get_operand(operand), self.get_operand(offset)))
        else:
            self._worklist.append(
                lambda: setattr(wire, "value", self._translate_logic(cell, first))
            )
        return wire

    def _connect_instance(self, instance: Instance, cell: Any) -> None:
        instance.pins |= {pin: self.get_operand(nets) for pin, nets in cell.inputs.items()}

    def _add_register_updates(self, register: Wire, cell: Any, outputs: Nets) -> None:
        self.get_operand([self._netlist.clock])
        index = cell.data[0].cell
        driver = self._netlist.cells[index]
        is_inlined = (
            isinstance(driver, ir.AssignmentList)
            and driver.module == cell.module
            and list(cell.data) == [Net.from_cell(index, bit) for bit in range(driver.bits)]
        )
        default = driver.default if is_inlined else cell.data
        if default != outputs:
            register.updates.append((None, Term("{}", (register,)), self.get_operand(default)))
        for enable, start, nets in driver.assignments if is_inlined else ():
            if nets:
                part = Term("{}" + register.format_slice(start, len(nets)), (register,))
                condition = None if enable == 1 else self.get_operand([enable])
                register.updates.append((condition, part, self.get_operand(nets)))

    def _select_row(self, port: Any) -> Term:
        """Return the row that `port` addresses in a small memory. Block RAMs are instances."""
        if (first := Net.from_cell(port.memory)) not in self.wires:
            memory = self._netlist.cells[port.memory]
            rows = Wire(memory.name, memory.width, first, initial=0, rows=memory.depth)
            self.wires[first] = rows
            self._worklist.append(partial(self._add_memory_writes, rows, port.memory))
        return Term("{}[{}]", (self.wires[first], self.get_operand(port.address)), True)

    def _add_memory_read(self, register: Wire, port: Any) -> None:
        register.updates.append(
            (self.get_operand([port.enable]), Term("{}", (register,)), self._select_row(port))
        )

    def _add_memory_writes(self, rows: Wire, memory: int) -> None:
        cells = self._netlist.cells
        for port in (cells[index] for index in self._module.cells):
            if isinstance(port, ir.WritePort) and port.memory == memory:
                if len(set(port.enable)) > 1 or any(cells[memory].init):
                    raise ToolError(
                        f"cannot export memory {rows.name}: it has byte enables or contents"
                    )
                self.get_operand([self._netlist.clock])
                enable, row = self.get_operand(port.enable[:1]), self._select_row(port)
                rows.updates.append((enable, row, self.get_operand(port.data)))

    def _translate_logic(self, cell: Any, first: Net) -> Operand:
        match cell:
            case ir.Operator(operator="<<" | "u>>", inputs=(nets, amount)) if {*amount} <= {0, 1}:
                zeros = [Net(0)] * min(_decode_constant(amount), len(nets))
                shifted = (
                    [*zeros, *nets] if cell.operator == "<<" else [*nets, *zeros][len(zeros) :]
                )
                return self.get_operand(shifted[: len(nets)])
            case ir.AsyncReadPort():
                return self._select_row(cell)
            case ir.Operator():
                templates = _UNARY_TEMPLATES if len(cell.inputs) == 1 else _TEMPLATES
                if cell.operator in templates:
                    return Term(templates[cell.operator], tuple(map(self.get_operand, cell.inputs)))
                raise ToolError(f"cannot export the operator {cell.operator} as Verilog")
            case ir.Matches():
                tests = [
                    self._compare_equal(*drop_dont_cares(cell.value, pattern))
                    for pattern in cell.patterns
                ]
                return _join_terms(" | ", tests) if tests else create_literal(0, 1)
            case ir.PriorityMatch():
                terms = list(self._generate_case_terms(cell, first.bit))
                return _join_terms(" & ", terms or [create_literal(1, 1)])
            case ir.AssignmentList():
                (_, default), *others = self._netlist.get_source(first).choices
                result = self.get_operand(default)
                for condition, nets in others:
                    operands = self.get_operand([condition]), self.get_operand(nets), result
                    result = Term(_TEMPLATES["m"], operands)
                return result
        raise ToolError(f"cannot export a cell of kind {cell.kind} as Verilog")

    def _compare_equal(self, nets: Nets, expected: int) -> Operand:
        if len(nets) > 1:
            return Term("{} == {}", (self.get_operand(nets), create_literal(expected, len(nets))))
        if not nets:
            return create_literal(1, 1)
        return self.get_operand(nets) if expected else Term("~{}", (self.get_operand(nets),))

    def _generate_case_terms(self, switch: Any, index: int) -> Iterator[Operand]:
        """Yield the conditions of case `index`: enabled, matching, and no earlier case matching."""
        *earlier, match = switch.inputs[: index + 1]
        yield from (self.get_operand([net]) for net in (switch.enable, match) if net != 1)
        for net in earlier:
            if not self._are_exclusive(net, match):
                yield Term("~{}", (self.get_operand([net]),))

    def _are_exclusive(self, *nets: Net) -> bool:
        """Return whether two `nets` match one value against mutually exclusive patterns."""
        left, right = (self._netlist.cells[net.cell] for net in nets)
        if not (isinstance(left, ir.Matches) and isinstance(right, ir.Matches)):
            return False
        return left.value == right.value and all(
            any({*digits} == {"0", "1"} for digits in zip(*patterns, strict=True))
            for patterns in product(left.patterns, right.patterns)
        )


def _zero_extend(nets: Nets, bits: int) -> Nets:
    return [*nets, *[Net(0)] * (bits - len(nets))]


def _decode_constant(constants: Nets) -> int:
    return sum(net << bit for bit, net in enumerate(constants))


def _format_constant(nets: Nets) -> list[Operand]:
    return [create_literal(_decode_constant(nets), len(nets))] if nets else []


def _join_terms(separator: str, terms: Sequence[Operand]) -> Operand:
    return terms[0] if len(terms) == 1 else Term(separator.join(["{}"] * len(terms)), (*terms,))


def _concatenate_operands(parts: Sequence[Operand]) -> Operand:
    """Concatenate `parts`, the first in the lowest bits."""
    template = "{{" + ", ".join(["{}"] * len(parts)) + "}}"
    return parts[0] if len(parts) == 1 else Term(template, (*reversed(parts),), True)
