"""The pattern core against the golden model, under cocotb."""

import numpy as np
import pytest
from clocked import run_bench
from conformance import VERILOG_SIMULATORS, assert_conforms, make_random_model, make_random_samples
from numpy.testing import assert_array_equal

from ramscan.golden import Design, Hardware, InputError
from ramscan.hdl import core_of
from ramscan.hdl.core import beats
from ramscan.hdl.core.register_map import Register, Status
from ramscan.sim import SimulatedCircuit, verify

ROW = Design((1, 1), 3, 4, 3, features={"steps": [2, 0, 1, 3, 1]})
WIDE = ROW.replace(
    features={"steps": [1, 2, 2], "bits": 16, "lows": [-9, 0, 1], "scales": [3, 1, 0.5]}
)
IMAGE = Design(
    (1, 1), 3, 3, 10, table_kind="weights", rams=5,
    features={"steps": [2] * 19, "shared": True, "shift": 5},
)  # fmt: skip
CASES = {
    "counts": (ROW, Hardware()),
    "counts, folded, in beats": (ROW, Hardware(fold=2, beat_features=2, read_latency=1)),
    "16-bit features, folded": (WIDE, Hardware(fold=2)),
    "image": (IMAGE, Hardware()),
    "image, one feature per beat": (IMAGE, Hardware(fold=4, beat_features=1, output="labels")),
}


@pytest.mark.parametrize(
    ("case", "simulator"),
    [*((case, VERILOG_SIMULATORS[0]) for case in CASES), ("image", VERILOG_SIMULATORS[-1])],
)
def test_core_matches_model(case, simulator):
    with SimulatedCircuit(*CASES[case], simulator=simulator, stalls=0.3) as circuit:
        assert_conforms(circuit)
        assert not len(circuit.port.drain_output(200))


@pytest.mark.parametrize("simulator", ["compiled", VERILOG_SIMULATORS[0]])
def test_constant_tables_match_model_and_reject_changes(simulator):
    model, hardware = make_random_model(IMAGE, 1), Hardware(constant_tables=True)
    samples = make_random_samples(IMAGE, 30, np.random.default_rng(0))
    with SimulatedCircuit.from_model(model, hardware, simulator=simulator) as circuit:
        assert_array_equal(circuit.respond(samples), model.respond(samples))
        for change in circuit.clear, lambda: circuit.load_model(make_random_model(IMAGE, 2)):
            with pytest.raises(InputError, match="constants"):
                change()
        assert_array_equal(circuit.classify(samples), model.classify(samples))


def test_wrong_length_sample_is_dropped_and_flagged():
    model, hardware = make_random_model(ROW, 1), Hardware(beat_features=2)
    samples = make_random_samples(ROW, 2, np.random.default_rng(0))
    with SimulatedCircuit.from_model(model, hardware, simulator=VERILOG_SIMULATORS[0]) as circuit:
        good = beats.encode_frames(circuit.plan, ROW.input.check_patterns(samples))
        for damaged, flag in ([1, 2], Status.SHORT_LINE), ([0, 1, 0, 1, 0, 2], Status.LONG_LINE):
            output = circuit.port.stream_beats(np.concatenate([good[damaged], good]), 2)
            results = beats.decode_results(circuit.plan, output, (2, 1, 1))
            assert_array_equal(results.responses[:, 0, 0], model.respond(samples))
            assert not len(circuit.port.drain_output(100))
            assert circuit.port.read(Register.STATUS)[0] == flag
            circuit.port.write(Register.STATUS, [flag])


def test_throughput_and_latency_match_specification():
    core, input_cycles, output_cycles = core_of(make_random_model(IMAGE, 1)), [], []

    async def testbench(context):
        context.set(core.s_axis.tvalid, 1)
        context.set(core.m_axis.tready, 1)
        for clock in range(300):
            _, _, ready, valid = await context.tick().sample(core.s_axis.tready, core.m_axis.tvalid)
            input_cycles.extend([clock] * ready)
            output_cycles.extend([clock] * valid)

    run_bench(core, testbench)
    assert len(output_cycles) > 200
    assert set(np.diff(input_cycles)) == set(np.diff(output_cycles)) == {1}
    assert output_cycles[0] - input_cycles[0] == core.latency


def test_verify_counts_samples_and_segment_is_rejected():
    model = make_random_model(ROW, 1)
    run = verify(model, make_random_samples(ROW, 7, np.random.default_rng(0)), simulator="amaranth")
    assert run.responses.shape == (7, 3)
    with pytest.raises(InputError, match="classifies samples"):
        model.segment(np.zeros((4, 5)))
