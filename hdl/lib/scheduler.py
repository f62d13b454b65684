"""A feed-forward pipeline that aligns its operands, and of whose registers any may be omitted."""

from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Value

from .pipeline import add_register, add_wire


class Timed(NamedTuple):
    """A value that follows `level` levels of logic."""

    value: Value
    level: int = 0

    def select_bits(self, key: int | slice) -> Timed:
        return Timed(self.value[key], self.level)


class Scheduler:
    """Adds logic to `m`, with a register after each level that is in `registered_levels`."""

    def __init__(self, m: Module, registered_levels: Container[int]) -> None:
        self._m, self._registered_levels = m, registered_levels
        # The keys are object ids. The first tap keeps its object alive.
        self._taps: dict[tuple[int, int], list[Value]] = {}

    def add_level(self, value: Any, level: int, name: str) -> Timed:
        """Return `value`, which is logic on operands at `level`, at the next level."""
        add = add_register if level + 1 in self._registered_levels else add_wire
        return Timed(add(self._m, value, name), level + 1)

    def delay_to(self, operand: Timed, level: int) -> Value:
        """Return the value of `operand` at `level`. All its readers share one delay line."""
        if isinstance(operand.value, Const):
            return operand.value
        taps = self._taps.setdefault((id(operand.value), operand.level), [operand.value])
        for next_level in range(operand.level + len(taps), level + 1):
            name = f"{getattr(operand.value, 'name', 'delayed')}_at_{next_level}"
            is_registered = next_level in self._registered_levels
            taps.append(add_register(self._m, taps[-1], name) if is_registered else taps[-1])
        return taps[level - operand.level]

    def align_operands(self, operands: Sequence[Timed]) -> tuple[list[Value], int]:
        """Return the values of `operands` at the level of the latest, and that level."""
        level = max((operand.level for operand in operands), default=0)
        return [self.delay_to(operand, level) for operand in operands], level

    def copy_bits(self, bits: Sequence[Timed], name: str) -> list[Timed]:
        """Add a level that only copies `bits`, into registers that nothing else reads."""
        values, level = self.align_operands(bits)
        copy = self.add_level(Cat(values), level, name)
        return [copy.select_bits(index) for index in range(len(bits))]

    def add_lut(self, contents: int, inputs: Sequence[Timed], name: str) -> Timed:
        """Add a level that selects a bit of `contents`. The first of `inputs` is the lowest bit."""
        address, level = self.align_operands(inputs)
        return self.add_level(read_lut(contents, Cat(address)), level, name)


def read_lut(contents: int, address: Value) -> Value:
    """Return bit `address` of `contents`."""
    # The two inversions stop Yosys from turning constant entries into a flip-flop's reset.
    return ~(Const(~contents, 1 << len(address)) >> address)[0]
