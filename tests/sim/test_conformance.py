"""The exported Verilog against the golden model, under cocotb, with every interface stalling."""

import numpy as np
import pytest
from conformance import (
    VERILOG_SIMULATORS,
    assert_conforms,
    assert_same_scan,
    make_random_image,
    make_random_tables,
)
from designs import draw_random_plan
from numpy.testing import assert_array_equal

from ramscan.golden import AdaptiveWindow, Design, Feedback, Hardware, preset
from ramscan.sim import SimulatedCircuit, verify

SMALL = Hardware(max_width=64, max_height=48)
SETTLE, CARRY = Feedback("settle", max_steps=9), Feedback("carry", 3)
EVERY_KIND = [{"kind": "threshold", "level": 40}, "neighbour", "contrast", "deviation"]
COLOUR = [
    {"kind": "neighbour", "offset": (-1, 0), "level": 3},
    {"kind": "threshold", "channel": "blue-green", "level": -9},
    {"kind": "deviation", "channel": "red-green", "size": 2, "quantile": 0.5, "once": True},
    {"kind": "mean", "channel": "red-green", "quantile": [0.3, 0.6], "once": True},
]


def make_case(window, tuple_size, bits, classes, hardware=None, **stages):
    design = Design(window, tuple_size, bits, classes, seed=1, **stages)
    return design, SMALL.replace(**hardware or {})


def make_pooling(stride, box):
    return {"stride": stride, "box": box}


ON_EVERY_SIMULATOR = {
    "1-bit, with a short last tuple": make_case((3, 5), 4, 1, 4),
    "8-bit, on four lanes": make_case((4, 3), 3, 8, 3, {"lanes": 4}),
    "settle, folded": make_case((3, 3), 3, 3, 3, {"fold": 2}, feedback=SETTLE),
    "colour, on two lanes": make_case((2, 2), 3, 4, 2, {"lanes": 2}, encoder=COLOUR, other=True),
    "carry": make_case((2, 5), 3, 1, 2, feedback=CARRY),
    "every encoder, pooled": make_case(
        (1, 2), 3, 5, 3, encoder=EVERY_KIND, pooling=make_pooling(2, 3)
    ),
}
ON_ONE_SIMULATOR = {
    "one pixel, one class": make_case((1, 1), 1, 1, 1),
    "one row, 16-bit": make_case((1, 9), 2, 16, 3, {"read_latency": 1}),
    "one column, two slices a word": make_case((7, 1), 3, 3, 9, {"read_latency": 3}),
    "64 classes": make_case((2, 2), 2, 1, 64),
    "uneven tuples": make_case((2, 3), 4, 2, 5, mapping=[[5], [0, 4, 2, 1], [3]]),
    "the smallest frame, so tiles": make_case((2, 3), 3, 4, 2, {"max_width": 3, "max_height": 2}),
    "16 lanes": make_case((2, 2), 2, 2, 2, {"lanes": 16}),
    "lanes, learning off": make_case((3, 4), 3, 1, 4, {"lanes": 4, "learning": False}),
    "fold past the tuples": make_case((3, 5), 3, 6, 3, {"fold": 8}),
    "fold, learning off": make_case(
        (3, 4), 2, 9, 3, {"fold": 4, "learning": False, "read_latency": 1}
    ),
    "labels": make_case((3, 3), 3, 4, 5, {"output": "labels", "lanes": 2}),
    "threshold": make_case((2, 3), 3, 2, 2, encoder={"kind": "threshold", "level": 50}),
    "thermometer": make_case((1, 2), 4, 1, 3, encoder="thermometer"),
    "a large box": make_case(
        (2, 1), 2, 3, 2, {"lanes": 2}, encoder={"kind": "contrast", "size": 8}
    ),
    "planes in two bytes": make_case((1, 2), 3, 2, 2, {"lanes": 2}, planes=9),
    "a sliding box": make_case((2, 2), 2, 3, 3, {"fold": 2}, pooling=make_pooling(1, 4)),
    "cells alone": make_case((2, 3), 3, 4, 2, pooling=make_pooling(3, 1), table_kind="log_counts"),
    "weights, pooled on lanes": make_case(
        (2, 2),
        4,
        8,
        4,
        {"lanes": 4},
        encoder="neighbour",
        pooling=make_pooling(4, 2),
        table_kind="weights",
    ),
    "classes that take turns in the pooling": make_case(
        (1, 2), 2, 3, 6, {"read_latency": 1}, pooling=make_pooling(3, 1), table_kind="weights"
    ),
    "weights that are ranked in turn": make_case(
        (1, 2),
        2,
        2,
        3,
        {"read_latency": 1},
        pooling=make_pooling(4, 1),
        table_kind="weights",
        other=True,
    ),
    "counts that take turns, folded": make_case(
        (2, 2), 2, 4, 4, {"fold": 2}, pooling=make_pooling(2, 2)
    ),
    "shared and unused inputs": make_case((3, 2), 3, 2, 2, rams=2, mapping=[[5, 2], [2, 4, 4]]),
    "settle, 1-bit": make_case((4, 4), 3, 1, 2, feedback="settle"),
    "settle in one step, one class": make_case((2, 2), 2, 4, 1, feedback=Feedback(max_steps=1)),
    "settle, pooled": make_case(
        (2, 3), 3, 2, 2, {"learning": False}, feedback=SETTLE, pooling=make_pooling(2, 2)
    ),
    "carry 1, 8-bit": make_case((3, 4), 3, 8, 5, feedback=Feedback("carry", 1)),
    "carry, folded": make_case((3, 3), 2, 2, 3, {"fold": 4}, feedback=CARRY, encoder="threshold"),
}


def assert_circuit_conforms(design, hardware, simulator, stalls=0.3, **options):
    with SimulatedCircuit(design, hardware, simulator=simulator, stalls=stalls) as circuit:
        assert_conforms(circuit, **options)
        assert not len(circuit.port.drain_output(200)), "unexpected output beats"


@pytest.mark.parametrize("simulator", VERILOG_SIMULATORS)
@pytest.mark.parametrize("name", ON_EVERY_SIMULATOR)
def test_every_simulator_conforms(name, simulator):
    assert_circuit_conforms(*ON_EVERY_SIMULATOR[name], simulator)


@pytest.mark.parametrize("name", ON_ONE_SIMULATOR)
def test_shapes_stages_and_options(name):
    assert_circuit_conforms(*ON_ONE_SIMULATOR[name], VERILOG_SIMULATORS[0])


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(6, 36))]
)
def test_random_designs(seed):
    plan, stalls = draw_random_plan(seed), [0, 0.2, 0.5][seed % 3]
    assert_circuit_conforms(plan.design, plan.hardware, VERILOG_SIMULATORS[0], stalls, seed=seed)


def test_amaranth_simulator_conforms():
    assert_circuit_conforms(*make_case((2, 3), 3, 2, 2), "amaranth")


def test_maximum_tuple_size_conforms():
    assert_circuit_conforms(*make_case((3, 5), 16, 2, 2), "compiled")


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "lanes"), [("photo", 4), ("colour", 4), ("small", 1), ("paper-enhanced", 2)]
)
def test_presets_conform(name, lanes):
    assert_circuit_conforms(preset(name), Hardware(lanes=lanes), "compiled", extra=(9, 40))


@pytest.mark.parametrize("simulator", VERILOG_SIMULATORS)
def test_preloaded_core_matches_under_backpressure(simulator):
    design, hardware = make_case((2, 3), 3, 5, 3, {"learning": False})
    rng = np.random.default_rng(0)
    model = AdaptiveWindow(design)
    model.tables, model.bleach, model.reject = make_random_tables(design, rng), 3, 30
    with SimulatedCircuit.from_model(model, hardware, simulator=simulator, stalls=0.6) as circuit:
        assert (circuit.bleach, circuit.reject) == (3, 30)
        assert_same_scan(circuit, model, make_random_image(design, (40, 64), rng))
        assert_array_equal(circuit.read_tables(), model.tables)


@pytest.mark.parametrize("options", [{}, {"read_latency": 3, "lanes": 2}, {"fold": 2}], ids=str)
def test_blank_image_counts_and_saturates(options):
    design, hardware = make_case((2, 3), 3, 7, 2, options)
    blank = np.zeros((3, 52), bool)  # 100 windows, each straight after the last
    with SimulatedCircuit(design, hardware, simulator=VERILOG_SIMULATORS[0]) as circuit:
        for count in 100, 127:
            circuit.train(blank, 1)
            assert (circuit.scan(blank) == [0, 2 * count]).all()
            tables = circuit.read_tables()
            assert tables[:, 0, 1].tolist() == [count, count]
            assert np.count_nonzero(tables) == 2


def test_untrained_class_offset_ranking_after_pooling():
    model = AdaptiveWindow(Design((1, 2), 2, 1, 2, pooling={"stride": 3, "box": 1}))
    model.tables[0, 3, 1] = 1
    image = np.ones((3, 4), bool)
    # Class 1 has 9 of 9, and class 0 its offset out of 9.
    for offset, winner in (8, 1), (9, 0):
        model.offsets = [offset, 0]
        assert verify(model, image).winners.tolist() == [[winner]]
        assert (model.segment(image) == winner).all()


@pytest.mark.parametrize("columns", [3, 4, 5])
def test_pooling_of_bursty_narrow_lines_matches_model(columns):
    design = Design((5, 2), 1, 8, 5, feedback="settle", pooling={"stride": 1, "box": 2})
    model, rng = AdaptiveWindow(design), np.random.default_rng(0)
    model.tables = rng.integers(0, 256, design.table_shape)
    image = rng.random((200, columns)) < 0.5
    steps = AdaptiveWindow(design.replace(pooling=None))
    steps.tables = model.tables
    assert np.ptp(steps.settle(image).steps) > 0  # so some results wait for others
    verify(model, image)
