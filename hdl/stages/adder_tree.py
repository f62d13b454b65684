"""Pipelined sums: a binary tree of words, and a compressor tree of single bits."""

from collections.abc import Iterator, Sequence
from typing import Any

from amaranth import Cat, Const, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.logic_plan import Adder
from ...support.sizes import ceil_div
from ..lib.pipeline import add_register
from ..lib.scheduler import Scheduler, Timed, read_lut


class AdderTree(wiring.Component):
    """Sums `count` terms, each at most `largest`, every cycle.

    Latency: one cycle for each halving of the terms, and one fewer for single bits.
    """

    def __init__(self, count: int, largest: int) -> None:
        self.largest = largest
        self._fan_ins = list(_iterate_fan_ins(count, largest))
        self.latency = len(self._fan_ins)
        super().__init__(
            {"terms": In(range(largest + 1)).array(count), "sum": Out(range(count * largest + 1))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        level = [(term, self.largest) for term in self.terms]
        for depth, fan_in in enumerate(self._fan_ins):
            groups = [level[i : i + fan_in] for i in range(0, len(level), fan_in)]
            level = []
            for index, group in enumerate(groups):
                first, *others = (term for term, _ in group)
                largest = sum(maximum for _, maximum in group)
                total = add_register(
                    m, sum(others, first), f"sum_{depth}_{index}", range(largest + 1)
                )
                level.append((total, largest))
        m.d.comb += self.sum.eq(level[0][0])
        return m


def get_tree_latency(count: int, largest: int) -> int:
    return len(list(_iterate_fan_ins(count, largest)))


def _iterate_fan_ins(count: int, largest: int) -> Iterator[int]:
    fan_in = 4 if largest == 1 else 2  # four single bits fit one LUT
    while count > 1:
        yield fan_in
        count, fan_in = ceil_div(count, fan_in), 2


def add_compressor_tree(
    scheduler: Scheduler,
    root: Adder,
    columns: Sequence[Sequence[Timed]],
    name: str,
    has_count_level: bool = False,
) -> Timed:
    """Return the sum that `root` plans, of the bits in `columns`, each of weight 2**column.

    With `has_count_level`, bits are counted a level before they are added. That takes one more
    level in all, and the counts no longer share the carry chains' LUTs.
    """
    unused_bits = [list(column) for column in columns]

    def add_node(node: Adder) -> Timed:
        operands = [add_node(operand) for operand in node.operands]
        bits = [unused_bits[node.column].pop() for _ in range(node.bit_count)]
        width, low = node.maximum.bit_length(), node.column
        level = max((operand.level for operand in operands + bits), default=0)
        if not operands:
            return Timed(Cat(Const(0, low), bits[0].value) if bits else Const(node.constant), level)
        if has_count_level and len(bits) > 2:
            level = max(level, *(bit.level + 1 for bit in bits))
            count = _count_ones([scheduler.delay_to(bit, level - 1) for bit in bits[1:]])
            count = scheduler.add_level(count, level - 1, f"{name}_count").value
        else:
            count = _count_ones([scheduler.delay_to(bit, level) for bit in bits[1:]])
        values = [scheduler.delay_to(operand, level) for operand in operands]
        terms = [_resize_value(term, width) for term in (*values, Cat(Const(0, low), count))]
        # Extra low bits bring the carry in. With 4 bits or fewer, an ECP5 would get no carry chain.
        carry = scheduler.delay_to(bits[0], level) if bits else Const(0, 1)
        carry = carry.replicate(1 + (width - low == 3))
        augend, addend = Cat(carry, terms[0][low:]), terms[1][low:]
        if has_count_level:
            total = augend + Cat(Const(1, len(carry)), addend)
        else:
            # As a subtraction, Yosys feeds the carry chain's bypass from the augend, so the count
            # shares the chain's LUTs.
            total = augend - ~Cat(Const(0, len(carry)), addend)
        lowest_columns = [operand.lowest_column for operand in node.operands]
        low_bits = terms[lowest_columns.index(node.lowest_column)][:low]  # the other term's are 0
        result = Cat(low_bits, total[len(carry) :])[:width]
        return scheduler.add_level(result, level, f"{name}_sum")

    return add_node(root)


def _count_ones(bits: Sequence[Value]) -> Value:
    addresses = range(1 << len(bits))
    return Cat(
        read_lut(sum((a.bit_count() >> index & 1) << a for a in addresses), Cat(bits))
        for index in range(len(bits).bit_length())
    )


def _resize_value(value: Value, width: int) -> Value:
    return Cat(value, Const(0, width))[:width]
