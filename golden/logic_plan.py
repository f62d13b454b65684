"""How the bare core splits into LUTs. The circuit and its area estimate both read this plan.

Each clock cycle holds one level of LUTs, optionally followed by a carry chain. Synthesis cannot
restructure logic across registers, so the LUT count is known without running it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from ..support.errors import InputError
from ..support.sizes import ceil_div
from .engine import Engine
from .settings.features import Features, Gate

LUT_INPUTS = 6
# A longer accumulator chain saves LUTs, but then needs more than a slice's 2 flip-flops per LUT.
_CHAIN_BITS = 4 * LUT_INPUTS
_MAX_RIPPLE_BITS = 9  # wider scores are compared on a carry chain, for a lower latency


@dataclass(frozen=True)
class Adder:
    """A compressor tree's node: the sum of `operands`, `constant` and `bit_count` bits of `column`.

    The first bit is the carry input. Up to five more are counted in the carry chain's own LUTs,
    beside a bit of the accumulator, so 3 LUTs add 6 bits. A node without operands is only wires.
    """

    column: int
    bit_count: int
    operands: tuple[Adder, ...] = ()
    constant: int = 0

    @cached_property
    def maximum(self) -> int:
        operand_sum = sum(operand.maximum for operand in self.operands)
        return operand_sum + self.constant + (self.bit_count << self.column)

    @cached_property
    def lowest_column(self) -> int:
        """The lowest column that may be nonzero."""
        if self.operands:
            return min(operand.lowest_column for operand in self.operands)
        return 0 if self.constant else self.column

    @cached_property
    def depth(self) -> int:
        return max((operand.depth + 1 for operand in self.operands), default=0)

    @cached_property
    def lut_count(self) -> int:
        if len(self.operands) == 2:
            overlap = min(operand.maximum for operand in self.operands).bit_length() - self.column
            count = max(0, overlap)
        else:
            count = max(0, self.bit_count - 1).bit_length()
        return count + sum(operand.lut_count for operand in self.operands)


@lru_cache(4096)
def plan_sum(bit_counts: tuple[int, ...], constant: int = 0) -> Adder:
    """Plan the sum of `constant` and, for each column, `bit_counts[column]` bits of that weight."""
    trees: list[Adder] = []
    for column, bit_count in enumerate(bit_counts):
        if bit_count:
            trees.append(_plan_column(column, bit_count, 0 if trees else constant))
    return _merge_trees(trees, 0) if trees else Adder(0, 0, constant=constant)


def _plan_column(column: int, bit_count: int, constant: int) -> Adder:
    chains: list[Adder] = []
    while bit_count:
        bit_count -= bool(chains)  # the carry input of the adder that merges this chain
        has_head = bit_count > 0 and bool(chains or not constant)
        chain = Adder(column, int(has_head), constant=0 if chains else constant)
        length = min(bit_count - has_head, _CHAIN_BITS)
        for group in batched(range(length), LUT_INPUTS, strict=False):
            chain = Adder(column, len(group), (chain,))
        bit_count -= has_head + length
        chains.append(chain)
    return _merge_trees(chains, 1, column)


def _merge_trees(trees: list[Adder], carry_count: int, column: int = 0) -> Adder:
    while len(trees) > 1:
        trees = [
            Adder(max(column, *(tree.lowest_column for tree in pair)), carry_count, pair)
            if len(pair) == 2
            else pair[0]
            for pair in batched(trees, 2, strict=False)
        ]
    return trees[0]


def plan_gate(gate: Gate) -> Adder:
    """Plan a gate that is too wide for a LUT, as a sum whose top bit is the gate's output."""
    input_count = len(gate.inputs)
    return plan_sum((input_count,), (1 << input_count.bit_length()) - gate.threshold)


def split_threshold(threshold: int, width: int) -> list[range]:
    """Return the bits that each LUT of `value >= threshold` reads, the lowest first.

    No LUT has six inputs, since synthesis would split it to share terms between comparators.
    """
    if not 0 < threshold < 1 << width:
        return []
    lowest_bit = (threshold & -threshold).bit_length() - 1
    edges = [lowest_bit, *reversed(range(width - 4, lowest_bit + 1, -4)), width]
    return [range(*pair) for pair in pairwise(edges)]


def split_comparison(width: int) -> list[range]:
    """Return the bits that each cycle of a comparison of two scores reads, the lowest first."""
    if width > _MAX_RIPPLE_BITS:
        return [range(width)]
    return [range(*pair) for pair in pairwise([0, *reversed(range(width - 2, 1, -2)), width])]


class Table(NamedTuple):
    """A function of the pattern bits `inputs`. Bit a of `contents` is its value at address a."""

    inputs: tuple[int, ...]
    contents: int

    @property
    def depth(self) -> int:
        return 1 + ceil_div(max(0, len(self.inputs) - LUT_INPUTS), 2)

    @property
    def parts(self) -> list[Table]:
        """The tables among which the last one or two inputs select. Empty if one LUT suffices."""
        if len(self.inputs) <= LUT_INPUTS:
            return []
        inputs = self.inputs[: LUT_INPUTS + 2 * (self.depth - 2)]
        size = 1 << len(inputs)
        starts = range(0, 1 << len(self.inputs), size)
        return [Table(inputs, self.contents >> start & (1 << size) - 1) for start in starts]


class Score(NamedTuple):
    """A class's score: (`constant` + its tables by column) * `multiplier` >> `LogicPlan.shift`."""

    columns: list[list[Table]]
    constant: int
    multiplier: int

    @property
    def response(self) -> Adder:
        return plan_sum(tuple(map(len, self.columns)), self.constant)

    @property
    def partial_products(self) -> list[list[int]]:
        """For each column of the product, the indices of the response's bits that it adds."""
        bits = range(self.response.maximum.bit_length())
        return [
            [bit for bit in bits[: column + 1] if self.multiplier >> column - bit & 1]
            for column in range(len(bits) + self.multiplier.bit_length())
        ]

    @property
    def product(self) -> Adder:
        return plan_sum(tuple(map(len, self.partial_products)) if self.multiplier > 1 else ())


class LogicPlan:
    """The constants of a model's bare core. Raises `InputError` unless `model` has features."""

    def __init__(self, model: Engine) -> None:
        self.design = design = model.design.with_thresholds(model.levels)
        if design.features is None:
            raise InputError(
                "a bare core classifies samples, but this model scans images; export it without "
                "`bare=True`, or train it with RamClassifier"
            )
        self.features: Features = design.features
        counters = model.read_tables()
        if model.bleach and design.has_counts:
            counters = (counters >= model.bleach).astype(np.uint16)
        constants = [0] * design.class_count if design.regression else model.offsets.tolist()
        columns: list[list[list[Table]]] = [
            [[] for _ in range(design.counter_bits)] for _ in constants
        ]
        for index, inputs in enumerate(design.mapping):
            size = 1 << len(inputs)
            for label in [index % len(constants)] if design.per_class else range(len(constants)):
                for column, tables in enumerate(columns[label]):
                    bits = counters[index, :size, label] >> column & 1
                    contents = int.from_bytes(np.packbits(bits, bitorder="little"), "little")
                    if contents == (1 << size) - 1:
                        constants[label] += 1 << column
                    elif contents:
                        tables.append(Table(inputs, contents))
        multipliers, self.shift = [1] * len(constants), 0
        if design.has_counts:
            divisors = model.decision.divisors.tolist()
            multipliers, self.shift = _invert_divisors(
                divisors, max(divisors) + int(model.offsets.max())
            )
        if max(multipliers) == 1 and not design.regression:
            constants = [constant - min(constants) for constant in constants]
        self.scores = list(map(Score, columns, constants, multipliers, strict=True))

    @cached_property
    def tables(self) -> set[Table]:
        return {table for score in self.scores for column in score.columns for table in column}

    @cached_property
    def pattern_bits(self) -> list[int]:
        """The indices of the pattern bits that the tables read."""
        return sorted({bit for table in self.tables for bit in table.inputs})

    @cached_property
    def score_bits(self) -> int:
        maximum = max(score.response.maximum * score.multiplier for score in self.scores)
        return max(1, (maximum >> self.shift).bit_length())


def _invert_divisors(divisors: Sequence[int], max_score: int) -> tuple[list[int], int]:
    """Return multipliers and a right shift that order scores exactly as score / divisor does."""
    # Unequal ratios differ by at least 1 / max(divisors)**2, so floor(ratio * scale) keeps their
    # order and their ties. The shift drops the error of rounding each reciprocal up.
    scale, shift = max(divisors) ** 2, (max_score * max(divisors)).bit_length()
    if (multiple := math.lcm(*divisors)) <= scale << shift // 2:
        scale, shift = multiple, 0
    return [ceil_div(scale << shift, divisor) for divisor in divisors], shift


def find_sources(features: Features, bits: Iterable[int]) -> tuple[list[int], dict[int, Gate]]:
    """Return the thermometer bits that the pattern `bits` depend on, and their gates by bit."""
    indices, first_gate = set(map(int, bits)), len(features.sources)
    gates = {bit: features.gates[bit - first_gate] for bit in sorted(indices) if bit >= first_gate}
    indices.update(bit for gate in gates.values() for bit in gate.inputs)
    return sorted(indices - gates.keys()), gates
