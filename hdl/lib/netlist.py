"""The only module that uses Amaranth's private API.

`Netlist` copies Amaranth's netlist IR into the types below, from which the Verilog and the compiled
simulator are both generated. Both reject an `UnsupportedCell`, and tests/hdl/test_every_cell.py
compares them with Amaranth's simulator. The last section inspects and edits elaborated fragments.
"""

from bisect import bisect, bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

from amaranth import Fragment, Instance, Shape, Signal, Value
from amaranth.hdl import _nir as nir
from amaranth.hdl._ast import SignalDict, Switch
from amaranth.hdl._ir import build_netlist
from amaranth.hdl._mem import MemoryInstance

from ...support.errors import ToolError


class Net(int):
    """One bit: the constant 0 or 1, or an output of a cell. Cell 0 drives the top's inputs."""

    __slots__ = ()

    @classmethod
    def from_cell(cls, cell: int, bit: int = 0) -> Self:
        return cls(cell << 16 | bit)

    @property
    def cell(self) -> int:
        return self >> 16

    @property
    def bit(self) -> int:
        return self & 0xFFFF

    @property
    def is_const(self) -> bool:
        return self < 2


Nets = Sequence[Net]


@dataclass
class Cell:
    module: int
    bits: int  # of its output


@dataclass
class UnsupportedCell(Cell):
    kind: str


@dataclass
class Operator(Cell):
    operator: str
    inputs: Sequence[Nets]


@dataclass
class PartSelect(Cell):
    value: Nets
    offset: Nets
    stride: int


@dataclass
class Matches(Cell):
    value: Nets
    patterns: Sequence[str]


@dataclass
class PriorityMatch(Cell):
    enable: Net
    inputs: Nets


@dataclass
class AssignmentList(Cell):
    default: Nets
    assignments: Sequence[tuple[Net, int, Nets]]  # condition, start bit, value


@dataclass
class FlipFlop(Cell):
    data: Nets
    init: int


@dataclass
class MemoryArray(Cell):
    name: str
    width: int
    depth: int
    init: Sequence[int]


@dataclass
class MemoryPort(Cell):
    memory: int
    address: Nets


class AsyncReadPort(MemoryPort):
    pass


@dataclass
class SyncReadPort(MemoryPort):
    enable: Net


@dataclass
class WritePort(MemoryPort):
    enable: Nets
    data: Nets


@dataclass
class InstanceCell(Cell):
    kind: str
    name: str
    parameters: dict[str, Any]
    inputs: dict[str, Nets]
    outputs: Sequence[str]


class NetlistModule(NamedTuple):
    path: Sequence[str]
    parent: int | None
    cells: Sequence[int]
    ports: dict[str, tuple[Nets, bool]]  # nets, is_input
    signals: list[tuple[str, str, Nets]]  # name in this module, `Signal.name`, nets


class Run(NamedTuple):
    """`length` nets from `start`: a source's bits from `bit` up, or that one bit repeated."""

    start: int
    source: Any
    bit: int
    length: int
    is_repeated: bool


class Source(NamedTuple):
    """Consecutive outputs of a cell that are computed together.

    For a slice of a signal, `choices` lists its (condition, value) assignments. The last one whose
    condition is true wins, and the first is unconditional.
    """

    first: Net
    bits: int
    choices: Sequence[tuple[Net, Nets]] = ()


class Netlist:
    """The cells of `design`. Raises `ToolError` unless it has one clock and a synchronous reset."""

    def __init__(self, design: Any, ports: Mapping[str, Any], name: str) -> None:
        undirected = {port: (signal, None) for port, signal in ports.items()}
        ir = build_netlist(Fragment.get(design, None), undirected, name=name)
        clocked = [cell for cell in ir.cells if hasattr(cell, "clk")]
        clocks = {Net(cell.clk) for cell in clocked}
        if len(clocks) > 1 or any(c.clk_edge != "pos" or getattr(c, "arst", 0) for c in clocked):
            raise ToolError("design must have one rising-edge clock and a synchronous reset")
        self.clock = clocks.pop() if clocks else Net(0)
        self.cells: list[Any] = [_convert_cell(cell, index) for index, cell in enumerate(ir.cells)]
        self.modules = [_convert_module(module, ir.signals) for module in ir.modules]
        self.inputs: dict[str, tuple[int, int]] = ir.top.ports_i  # first net, width
        self.outputs = {port: _convert_nets(nets) for port, nets in ir.top.ports_o.items()}
        self._sources: dict[int, Source] = {}

    def get_source(self, net: Net) -> Source:
        if net not in self._sources:
            for source in self._split_cell(net.cell):
                nets = range(source.first, source.first + source.bits)
                self._sources |= dict.fromkeys(nets, source)
        return self._sources[net]

    def locate_net(self, net: Net) -> tuple[Net, int]:
        """Return the first net of the source of `net`, and its bit index in that source."""
        first = self.get_source(net).first
        return first, net - first

    def _split_cell(self, index: int) -> Iterator[Source]:
        """Yield a source for each case or signal field, since one field may depend on another."""
        cell, get_net = self.cells[index], partial(Net.from_cell, index)
        if isinstance(cell, PriorityMatch):
            yield from (Source(get_net(bit), 1) for bit in range(len(cell.inputs)))
        elif isinstance(cell, AssignmentList):
            assignments = [(Net(1), 0, cell.default), *cell.assignments]
            edges = sorted({start + n for _, start, nets in assignments for n in (0, len(nets))})
            choices: dict[int, list[tuple[Net, Nets]]] = {}
            for condition, start, nets in assignments:
                covered = edges[bisect_left(edges, start) : bisect(edges, start + len(nets))]
                for low, high in pairwise(covered):
                    earlier = [] if condition == 1 else choices[low]
                    choices[low] = [*earlier, (condition, nets[low - start : high - start])]
            for low, high in pairwise(edges):
                yield Source(get_net(low), high - low, choices[low])
        else:
            yield Source(get_net(0), cell.bits)


def find_runs(nets: Nets, locate: Callable[[Net], tuple[Any, int]]) -> Iterator[Run]:
    """Yield the runs of non-constant `nets`. `locate` returns a net's source and bit index."""
    start = 0
    while start < len(nets):
        end = start + 1
        if not nets[start].is_const:
            source, bit = locate(nets[start])
            is_repeated = end < len(nets) and nets[end] == nets[start]
            while (
                end < len(nets)
                and nets[end] == nets[end - 1] + (not is_repeated)
                and locate(nets[end])[0] == source
            ):
                end += 1
            yield Run(start, source, bit, end - start, is_repeated)
        start = end


def drop_dont_cares(nets: Nets, pattern: str) -> tuple[Nets, int]:
    """Return the `nets` for which `pattern` has 0 or 1 rather than -, and their expected value."""
    pairs = [pair for pair in zip(nets, reversed(pattern), strict=True) if pair[1] != "-"]
    return [net for net, _ in pairs], sum(int(digit) << i for i, (_, digit) in enumerate(pairs))


def _convert_nets(nets: Iterable[int]) -> Nets:
    return tuple(map(Net, nets))


def _convert_module(module: Any, signals: Any) -> NetlistModule:
    ports = {
        name: (_convert_nets(nets), flow == nir.ModuleNetFlow.Input)
        for name, (nets, flow) in module.ports.items()
    }
    names = [
        (name, signal.name, _convert_nets(signals[signal]))
        for signal, name in module.signal_names.items()
    ]
    return NetlistModule(module.name, module.parent, module.cells, ports, names)


def _convert_cell(cell: Any, index: int) -> Cell:
    base, nets = (cell.module_idx, len(cell.output_nets(index))), _convert_nets
    match cell:
        case nir.Operator():
            return Operator(*base, cell.operator, tuple(map(nets, cell.inputs)))
        case nir.Part(value_signed=False):
            return PartSelect(*base, nets(cell.value), nets(cell.offset), cell.stride)
        case nir.Matches():
            return Matches(*base, nets(cell.value), cell.patterns)
        case nir.PriorityMatch():
            return PriorityMatch(*base, Net(cell.en), nets(cell.inputs))
        case nir.AssignmentList():
            assignments = [(Net(a.cond), a.start, nets(a.value)) for a in cell.assignments]
            return AssignmentList(*base, nets(cell.default), assignments)
        case nir.FlipFlop():
            return FlipFlop(*base, nets(cell.data), cell.init)
        case nir.Memory():
            return MemoryArray(*base, cell.name, cell.width, cell.depth, cell.init)
        case nir.AsyncReadPort():
            return AsyncReadPort(*base, cell.memory, nets(cell.addr))
        case nir.SyncReadPort() if not cell.transparent_for:
            return SyncReadPort(*base, cell.memory, nets(cell.addr), Net(cell.en))
        case nir.SyncWritePort():
            return WritePort(*base, cell.memory, nets(cell.addr), nets(cell.en), nets(cell.data))
        case nir.Instance():
            inputs = {pin: nets(value) for pin, value in cell.ports_i.items()}
            return InstanceCell(
                *base, cell.type, cell.name, cell.parameters, inputs, [*cell.ports_o]
            )
    return UnsupportedCell(*base, type(cell).__name__)


# Elaborated fragments.


class PortSignals(NamedTuple):
    enable: Value
    address: Value
    data: Value


class MemoryInfo(NamedTuple):
    shape: Any
    width: int
    depth: int
    init: Sequence[Any]
    attributes: Mapping[str, Any]
    read_ports: list[PortSignals]
    write_ports: list[PortSignals]


def walk_fragments(fragment: Fragment, path: str = "") -> Iterator[tuple[str, Fragment]]:
    """Yield `fragment` and its descendants with their dotted paths, parents first."""
    yield path, fragment
    for child, name, _ in fragment.subfragments:
        yield from walk_fragments(child, f"{path}.{name}")


def get_docstring(fragment: Fragment) -> str:
    """Return the docstring of the class that `fragment` was elaborated from."""
    return (fragment.origins and type(fragment.origins[0]).__doc__) or ""


def list_driven_signals(fragment: Fragment) -> list[tuple[str, Signal]]:
    """Return (domain, signal) for each signal that `fragment` itself assigns."""
    domains = fragment.statements.items()
    return [(domain, signal) for domain, body in domains for signal in body._lhs_signals()]


def get_memory_info(fragment: Fragment) -> MemoryInfo | None:
    """Return None unless `fragment` is a memory."""
    if not isinstance(fragment, MemoryInstance):
        return None
    reads, writes = (
        [PortSignals(port._en, port._addr, port._data) for port in ports]
        for ports in (fragment._read_ports, fragment._write_ports)
    )
    data = fragment._data
    width = Shape.cast(data.shape).width
    return MemoryInfo(data.shape, width, data.depth, data.init, fragment._attrs, reads, writes)


def replace_memories(top: Fragment, create: Callable[[MemoryInfo, str], Instance | None]) -> None:
    """Replace each memory under `top` with `create(memory, name)`, unless that is None."""
    for _, fragment in walk_fragments(top):
        for index, (child, name, location) in enumerate(fragment.subfragments):
            if (memory := get_memory_info(child)) and (instance := create(memory, name)):
                fragment.subfragments[index] = instance, name, location


def replace_flip_flops(
    top: Fragment,
    signals: Sequence[Signal],
    create: Callable[[list[Signal]], Mapping[str, Instance]],
) -> None:
    """Replace the flip-flops of `signals` with the named instances of `create(next_values)`.

    The logic that assigned `signals` now drives `next_values` combinationally.
    """
    for _, fragment in list(walk_fragments(top)):
        if not _is_assigned(fragment.statements.get("sync", ()), signals[0]):
            continue
        targets = SignalDict((old, Signal(len(old), name=f"next_{old.name}")) for old in signals)
        unchanged, redirected = _redirect_statements(fragment.statements.pop("sync"), targets)
        fragment.add_statements("sync", unchanged)
        fragment.add_statements("comb", [targets[old].eq(old) for old in signals], redirected)
        for name, instance in create([targets[old] for old in signals]).items():
            fragment.add_subfragment(instance, name)


def _is_assigned(statements: Any, signal: Signal) -> bool:
    return any(
        any(_is_assigned(body, signal) for _, body, _ in statement.cases)
        if isinstance(statement, Switch)
        else statement.lhs is signal
        for statement in statements
    )


def _redirect_statements(statements: Any, targets: SignalDict) -> tuple[list[Any], list[Any]]:
    """Return the `statements` that assign no key of `targets`, and the rest, retargeted."""
    unchanged: list[Any] = []
    redirected: list[Any] = []
    for statement in statements:
        if isinstance(statement, Switch):
            cases = [
                (patterns, _redirect_statements(body, targets), location)
                for patterns, body, location in statement.cases
            ]
            for side, output in enumerate((unchanged, redirected)):
                branches = [(patterns, pair[side], location) for patterns, pair, location in cases]
                if any(body for _, body, _ in branches):
                    output.append(Switch(statement.test, branches))
        elif isinstance(statement.lhs, Signal) and statement.lhs in targets:
            redirected.append(targets[statement.lhs].eq(statement.rhs))
        else:
            unchanged.append(statement)
    return unchanged, redirected
