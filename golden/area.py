"""Upper bounds on a bare core's six-input LUTs, as Yosys's `synth_xilinx -flatten` counts them.

They hold for the default number of pipeline stages, and need no synthesis.
"""

import math
from collections.abc import Iterable

from .engine import Model, get_model
from .logic_plan import (
    LUT_INPUTS,
    LogicPlan,
    Table,
    find_sources,
    plan_gate,
    plan_sum,
    split_comparison,
    split_threshold,
)
from .settings.features import Features

# ABC prices a LUT6 as a LUT5 plus a LUT2, so it splits a few functions that would fit one LUT.
_SPLIT_RATE = 0.01
_MIN_SPLITS = 2
# It also factors out terms of LUTs that read the same bits, as comparators and wide tables do.
_SHARING_RATE = 0.1


def estimate_luts(model: Model) -> int:
    """Return the LUTs of the bare core of `model`, given its tables' contents and its offsets."""
    plan = LogicPlan(get_model(model))
    tables = list(plan.tables)
    for table in tables:
        tables += table.parts
    design, scores = plan.design, plan.scores
    count = _estimate_response_luts(
        len(set(tables)),
        sum(score.response.lut_count for score in scores),
        design.tuple_size,
        design.counter_bits * (1 if design.per_class else design.class_count),
    )
    count += _add_sharing_margin(sum(score.product.lut_count for score in scores))
    count += _count_argmax_luts(len(scores), plan.score_bits)
    return estimate_input_luts(plan.features, plan.pattern_bits) + _add_margin(count)


def estimate_input_luts(features: Features, bits: Iterable[int]) -> int:
    """Return the LUTs of the comparators and gates behind the pattern bits `bits`.

    `features` has its thresholds filled in, by `with_thresholds`.
    """
    thermometer_bits, gates = find_sources(features, bits)
    sources = features.sources[thermometer_bits].tolist()
    thresholds = features.bit_thresholds[thermometer_bits].tolist()
    comparators = {
        (source, span.stop, threshold % (1 << span.stop))
        for source, threshold in zip(sources, thresholds, strict=True)
        for span in split_threshold(threshold, features.bits)
        if len(span) > 1
    }
    return _add_sharing_margin(len(comparators)) + sum(
        plan_gate(gate).lut_count if len(gate.inputs) > LUT_INPUTS else len(gate.inputs) > 1
        for gate in gates.values()
    )


def estimate_table_luts(
    class_count: int,
    tables_per_class: int,
    tuple_size: int,
    counter_bits: int,
    per_class: bool = True,
    max_offset: int = 0,
) -> int:
    """Return the LUTs of the tables, compressor trees and argmax, for any fitted weights.

    `class_count` is 1 for regression. `max_offset` bounds the classes' offsets.
    """
    tree = plan_sum((tables_per_class,) * counter_bits, max_offset if class_count > 1 else 0)
    table_luts = tables_per_class * counter_bits * _count_lookup_luts(Table((0,) * tuple_size, 0))
    argmax_luts = _count_argmax_luts(class_count, tree.maximum.bit_length())
    # Where a table of all ones becomes a constant, the tree may grow by a LUT for each column.
    tree_luts = tree.lut_count + counter_bits - 1
    word_bits = counter_bits * (1 if per_class else class_count)
    response_luts = _estimate_response_luts(
        class_count * table_luts, class_count * tree_luts, tuple_size, word_bits
    )
    return _add_margin(response_luts + argmax_luts)


def _estimate_response_luts(
    table_luts: int, tree_luts: int, tuple_size: int, word_bits: int
) -> int:
    """Add the margins for tuples that address `word_bits` one-bit tables each."""
    if tuple_size < LUT_INPUTS - 1:  # small functions have many common terms
        table_luts = _add_sharing_margin(table_luts)
    return _add_sharing_margin(table_luts + tree_luts) if word_bits > 1 else table_luts + tree_luts


def _count_lookup_luts(table: Table) -> int:
    parts = table.parts
    return 1 + len(parts) * _count_lookup_luts(parts[0]) if parts else 1


def _count_argmax_luts(class_count: int, score_bits: int) -> int:
    spans = split_comparison(score_bits)
    compare_luts = score_bits if len(spans[0]) > 3 else len(spans)
    count = label_bits = 0
    while class_count > 1:
        pair_count, class_count = class_count // 2, (class_count + 1) // 2
        count += pair_count * (compare_luts + label_bits + score_bits * (class_count > 1))
        label_bits += 1
    return count


def _add_margin(lut_count: int) -> int:
    return lut_count + _MIN_SPLITS + math.ceil(_SPLIT_RATE * lut_count)


def _add_sharing_margin(lut_count: int) -> int:
    return lut_count + math.ceil(_SHARING_RATE * lut_count)
