"""Formats one readable Verilog module: ports, registers, wires, instances and logic."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .names import RESERVED

_MAX_INLINE_LENGTH, _MAX_SHARED_INLINE_LENGTH = 70, 18


class Term(NamedTuple):
    """An expression: a template for `str.format`, and its operands.

    Operands have the width of their operator, so that nesting causes no implicit extension.
    """

    template: str
    operands: tuple[Term | Wire, ...] = ()
    is_atom: bool = False  # needs no parentheses


@dataclass(eq=False)
class Wire:
    """A wire, register or port. One with no `name` is inlined, if its expression is short."""

    name: str | None
    bits: int
    order: int  # the sort key for statements
    direction: str = ""
    value: Term | Wire | None = None
    initial: int | None = None  # for a register
    rows: int = 0  # for a memory; every row starts as `initial`
    # A register's (condition, target, value) updates. The last whose condition is true wins.
    updates: list[tuple[Term | Wire | None, Term, Term | Wire]] = field(default_factory=list)
    fanout: int = 0
    is_indexed: bool = False  # if so it cannot be inlined

    def format_slice(self, first: int, count: int) -> str:
        last = first + count - 1
        return "" if count == self.bits else f"[{first}]" if count == 1 else f"[{last}:{first}]"


@dataclass
class Instance:
    kind: str
    label: str
    parameters: dict[str, int | str] = field(default_factory=dict)
    pins: dict[str, Term | Wire] = field(default_factory=dict)


def create_literal(value: int, bits: int) -> Term:
    return Term(f"{bits}'h{value % (1 << bits):x}", is_atom=True)


def sanitize_identifier(name: str) -> str:
    stem = re.sub(r"\W+", "_", re.sub(r"\$\d+", "", name), flags=re.ASCII).strip("_")
    return stem if stem[:1].isalpha() else f"net_{stem}"


class ModuleFormatter:
    """Assigns the wires their final names. `format_body` returns the text after the module name."""

    def __init__(self, wires: Iterable[Wire], instances: Iterable[Instance]) -> None:
        self._instances = sorted(instances, key=lambda instance: _get_natural_key(instance.label))
        self._used_names, self._suffixes = set(RESERVED), Counter[str]()
        self._labels = [self._make_unique(instance.label) for instance in self._instances]
        self._wires = sorted(wires, key=lambda wire: wire.order)
        self._inlined: dict[Wire, Term] = {}
        self.names: dict[Wire, str] = {}
        for wire in sorted(self._wires, key=lambda wire: not wire.direction):
            if wire.name:
                self.names[wire] = self._make_unique(wire.name)
        for wire in self._wires:
            self._render_term(wire)

    def format_body(self, register_attribute: str = "") -> str:
        named = sorted(self.names, key=lambda wire: _get_natural_key(self.names[wire]))
        ports = sorted(
            (wire for wire in named if wire.direction),
            key=lambda wire: (self.names[wire] not in ("clk", "rst"), wire.direction),
        )
        inner = [wire for wire in named if not wire.direction]
        updates = "".join(self._format_updates())
        parts = [
            "".join(f"  {self._format_declaration(w)};\n" for w in inner if w.initial is not None),
            "".join(f"  {self._format_declaration(w)};\n" for w in inner if w.initial is None),
            "".join(map(self._format_instance, self._instances, self._labels, strict=False)),
            "".join(
                _format_statement(
                    "  ", f"assign {self.names[wire]} = {self._format_expression(wire.value)}"
                )
                for wire in self._wires
                if wire.value and wire in self.names
            ),
            updates and f"  {register_attribute}always @(posedge clk) begin\n{updates}  end\n",
        ]
        header = ",\n".join(
            f"  {wire.direction} {self._format_declaration(wire)}" for wire in ports
        )
        return f"(\n{header}\n);\n" + "\n".join(filter(None, parts)) + "endmodule\n"

    def _make_unique(self, preferred: str) -> str:
        stem = name = sanitize_identifier(preferred)
        while name in self._used_names:
            self._suffixes[stem] += 1
            name = f"{stem}_{self._suffixes[stem]}"
        self._used_names.add(name)
        return name

    def _render_term(self, term: Term | Wire) -> Term:
        """Return `term` with its operands substituted."""
        if isinstance(term, Term):
            parts = map(self._render_term, term.operands)
            texts = [
                operand.template if operand.is_atom else f"({operand.template})"
                for operand in parts
            ]
            return Term(term.template.format(*texts), is_atom=term.is_atom)
        if term not in self._inlined and term not in self.names:
            nested = self._render_term(term.value) if term.value and not term.is_indexed else None
            max_length = _MAX_INLINE_LENGTH if term.fanout == 1 else _MAX_SHARED_INLINE_LENGTH
            if nested and len(nested.template) <= max_length:
                self._inlined[term] = nested
            else:
                self.names[term] = self._make_unique("net")
        return self._inlined.get(term) or Term(self.names[term], is_atom=True)

    def _format_expression(self, term: Term | Wire) -> str:
        return self._render_term(term).template

    def _format_declaration(self, wire: Wire) -> str:
        declarator = f"[{wire.bits - 1}:0] " * (wire.bits > 1) + self.names[wire]
        if wire.initial is None:
            return f"wire {declarator}"
        initial = create_literal(wire.initial, wire.bits).template
        if not wire.rows:
            return f"reg {declarator} = {initial}"
        name, row = self.names[wire], f"{self.names[wire]}_row"
        return (
            f"reg {declarator} [0:{wire.rows - 1}];\n  integer {row};\n  initial for ({row} = 0; "
            f"{row} < {wire.rows}; {row} = {row} + 1) {name}[{row}] = {initial}"
        )

    def _format_updates(self) -> Iterator[str]:
        resets = []
        for wire in self._wires:
            for condition, target, value in wire.updates:
                guard = f"if ({self._format_expression(condition)}) " if condition else ""
                update = f"{self._format_expression(target)} <= {self._format_expression(value)}"
                if guard == "if (rst) ":
                    resets.append(_format_statement("      ", update))
                else:
                    yield _format_statement("    ", guard + update)
        if resets:
            yield f"    if (rst) begin\n{''.join(resets)}    end\n"

    def _format_instance(self, instance: Instance, label: str) -> str:
        def format_connections(pairs: dict[str, str]) -> str:
            lines = (
                _format_statement("    ", f".{name}({pairs[name]})")[:-2]
                for name in sorted(pairs, key=_get_natural_key)
            )
            return "(\n" + ",\n".join(lines) + "\n  )"

        values = {
            name: f'"{n}"' if isinstance(n, str) else str(n)
            for name, n in instance.parameters.items()
        }
        pins = {name: self._format_expression(term) for name, term in instance.pins.items()}
        settings = f"#{format_connections(values)} " if values else ""
        return f"  {instance.kind} {settings}{label} {format_connections(pins)};\n"


def _format_statement(indent: str, text: str) -> str:
    if len(text := f"{indent}{text};") > 100:
        text = textwrap.fill(
            text,
            100,
            subsequent_indent=f"{indent}    ",
            break_on_hyphens=False,
            break_long_words=False,
        )
    return text + "\n"


def _get_natural_key(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(8), name)
