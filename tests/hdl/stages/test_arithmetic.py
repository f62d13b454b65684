"""The adder tree, the multiplier, the winner and the feedback bars, in isolation."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from clocked import run_bench, trace_outputs

from ramscan.golden import UNKNOWN, Decision, Design
from ramscan.hdl import AdderTree, Winner
from ramscan.hdl.lib.multiplier import Multiplier
from ramscan.hdl.stages.bars import BarLengths, Bars


@pytest.mark.parametrize(
    ("count", "largest"), [(1, 1), (1, 7), (2, 1), (5, 1), (72, 1), (3, 65535), (23, 5), (72, 255)]
)
def test_adder_tree_sums_every_cycle(count, largest):
    tree = AdderTree(count, largest)
    terms = np.random.default_rng(0).integers(largest + 1, size=(30, count))
    terms[3], terms[4] = largest, 0
    steps = [list(zip(tree.terms, row, strict=True)) for row in terms.tolist()]
    sums = trace_outputs(tree, steps, [tree.sum], tree.latency)
    assert np.ravel(sums).tolist() == terms.sum(axis=1).tolist()


def assert_winners(design, maxima, reject, responses):
    dut = Winner(design)
    maxima = np.array(maxima)
    settings = [(dut.rule.maxima, maxima.tolist()), (dut.rule.reject, reject)]
    # Both are settings, which the core changes only while no result is in flight.
    steps = [settings] * dut.latency + [[(dut.responses, row)] for row in responses.tolist()]
    outputs = trace_outputs(dut, steps, [dut.label, dut.unknown], dut.latency)[dut.latency :]
    labels = [UNKNOWN if unknown else label for label, unknown in outputs]
    assert labels == Decision(design, maxima, 0, reject).choose_labels(responses).tolist()
    return set(labels)


@pytest.mark.parametrize("reject", [0, 1, 64, 128, 255])
def test_winner_matches_model_on_ties_and_reject_thresholds(reject):
    maxima = [4, 6, 3]
    responses = np.array(list(product(*(range(maximum + 1) for maximum in maxima))))
    labels = assert_winners(Design((2, 3), 1, classes=3), maxima, reject, responses)
    assert labels == {0, 1, 2} | ({UNKNOWN} if reject else set())


@pytest.mark.parametrize("kind", ["counts", "weights"])
@pytest.mark.parametrize(("classes", "bits"), [(1, 2), (2, 16), (4, 8), (5, 1), (7, 3), (12, 4)])
def test_winner_matches_model_on_random_responses(classes, bits, kind):
    design = Design((3, 3), 2, bits, classes, table_kind=kind, pooling={"stride": 1, "box": 2})
    rng = np.random.default_rng(classes)
    largest = design.tuple_count * design.counter_max
    maxima = rng.integers(largest // 2, largest + 1, classes)
    maxima[-1] = largest
    responses = rng.integers(maxima * design.pooled_windows + 1, size=(100, classes))
    responses[0], responses[1] = 0, maxima * design.pooled_windows
    assert UNKNOWN in assert_winners(design, maxima, 40, responses)


@pytest.mark.parametrize(
    ("design", "maxima"),
    [
        (Design((3, 4), 2, 1, 2, feedback="carry"), [(0, 12), (1, 2), (4, 11), (3, 8)]),
        (Design((24, 24), 8, 1, 4, feedback="carry"), [(144, 143, 96, 32)]),
        (Design((5, 7), 8, 6, 3, feedback="settle"), [(567, 566, 22), (2, 484, 0)]),
        (Design((9, 9), 4, 16, 2, feedback="settle"), [(41 * 65535, 80 * 33_333)]),
    ],
)
def test_bar_lengths_round_half_up(design, maxima):
    dut, full = BarLengths(design), design.bar_bits
    steps, expected = [], {}
    for class_maxima in maxima:
        steps += [[(dut.maxima, class_maxima)]] * dut.settling_cycles
        for length, offset in product(range(full + 1), (0, 1)):
            row = [
                min(maximum, (2 * length + 1) * maximum // (2 * full) + offset)
                for maximum in class_maxima
            ]
            ratios = (
                Fraction(r, maximum or 1) for r, maximum in zip(row, class_maxima, strict=True)
            )
            expected[len(steps)] = tuple(int(full * share + Fraction(1, 2)) for share in ratios)
            steps.append([(dut.responses, row)])
    lengths = trace_outputs(dut, steps, list(dut.lengths), getattr(dut, "latency", 1))
    assert {cycle: lengths[cycle] for cycle in expected} == expected


def test_bars_encode_lengths_or_learning_label():
    design = Design((3, 5), 4, 1, 3, feedback="settle")
    dut = Bars(design)
    bar_positions = [
        design.locate_bar_input(n) for n in range(design.input.bit_count, design.input_count)
    ]

    async def run_steps(context):
        async def assert_bars(lengths):
            context.set(dut.load, 1)
            await context.tick()
            context.set(dut.load, 0)
            context.set(dut.lengths, [1, 1, 1])
            for _ in range(dut.latency - 1):
                await context.tick()
            for _ in range(2):
                bits = [context.get(bit) for bit in dut.bits]
                assert bits == [lengths[bar] > level for bar, level in bar_positions]
                await context.tick()

        for lengths in [0, 5, 2], [5, 0, 1], [3, 4, 5]:
            context.set(dut.lengths, lengths)
            await assert_bars(lengths)
        context.set(dut.learning, 1)
        for label in range(3):
            context.set(dut.label, label)
            await assert_bars([5 * (bar == label) for bar in range(3)])

    run_bench(dut, run_steps)


@pytest.mark.parametrize(
    ("a_bits", "b_bits", "interval", "hard_clocks"),
    [(1, 1, 1, 0), (7, 7, 1, 1), (35, 18, 2, 1), (9, 8, 3, 0), (5, 3, 8, 1), (20, 15, 4, 0)],
)
def test_multiplier_is_exact_at_maximum_throughput(a_bits, b_bits, interval, hard_clocks):
    dut = Multiplier(a_bits, b_bits, interval=interval, hard_clocks=hard_clocks)
    pairs = np.random.default_rng(0).integers([1 << a_bits, 1 << b_bits], size=(48, 2)).tolist()
    pairs[0] = (1 << a_bits) - 1, (1 << b_bits) - 1
    steps = [
        [(dut.start, cycle % interval == 0), (dut.a, a), (dut.b, b)]
        for cycle, (a, b) in enumerate(pairs)
    ]
    products = trace_outputs(dut, steps, [dut.product], dut.latency)
    assert products[::interval] == [(a * b,) for a, b in pairs[::interval]]
