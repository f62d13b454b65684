"""Measured throughput and latency, in clock cycles, against each core's data sheet."""

import re

import numpy as np
import pytest
from clocked import run_bench
from conformance import assert_same_scan, make_random_image, make_random_tables

from ramscan.golden import AdaptiveWindow, Design, Feedback, Hardware
from ramscan.golden.paper import noisy_bars
from ramscan.golden.paper.bars import DIRECTIONS, create_bars_design
from ramscan.hdl import Core, CorePlan
from ramscan.hdl.core import beats
from ramscan.hdl.export.package import render_data_sheet
from ramscan.sim import SimulatedCircuit

PLAIN = Design((2, 3), 2, 4, 3)
ROUND_TRIPS = {1: 16, 8: 17}  # by counter bits, as docs/feedback.md gives them
POOLING = {"stride": 2, "box": 2}


def read_specified(core, row):
    return int(
        re.search(rf"^\| {row}[^|]*\| (\d+)", render_data_sheet(core, "core"), re.MULTILINE)[1]
    )


def measure_cycles(core, *learning):
    """Send back-to-back frames of the maximum size, one for each flag in `learning`.

    Return the cycles of the input beats as (frames, rows, beats), and those of the output beats.
    """
    plan, source, sink = core.plan, core.s_axis, core.m_axis
    shape = 1, plan.hardware.max_height, plan.hardware.max_width
    image = make_random_image(plan.design, shape[1:], np.random.default_rng(0)).astype(np.uint8)
    labels = np.zeros(shape, np.uint8)
    frames = [
        beats.encode_frames(plan, image[None], labels if is_learning else None)
        for is_learning in learning
    ]
    inputs = beats.unpack_beats(np.concatenate(frames))
    expected_count = beats.count_result_beats(
        plan, (learning.count(False), *plan.design.result_shape(shape[1:]))
    )
    input_cycles, output_cycles = [], []

    async def testbench(context):
        context.set(sink.tready, 1)
        for clock in range(20_000):
            if (
                not (sending := len(input_cycles) < len(inputs))
                and len(output_cycles) == expected_count
            ):
                return
            context.set(source.tvalid, sending)
            if sending:
                ports = source.tdata, source.tuser, source.tlast
                for port, value in zip(ports, inputs[len(input_cycles)], strict=True):
                    context.set(port, value)
            _, _, ready, valid = await context.tick().sample(source.tready, sink.tvalid)
            input_cycles.extend([clock] * (sending and ready))
            output_cycles.extend([clock] * valid)
        pytest.fail("the core timed out")

    run_bench(core, testbench)
    return np.reshape(input_cycles, (len(frames), shape[1], -1)), np.array(output_cycles)


def create_core(design, beats_per_line=12, **options):
    width = beats_per_line * options.get("lanes", 1)
    return Core(CorePlan(design, Hardware(width, design.input.footprint[0] + 2, **options)))


@pytest.mark.parametrize(
    ("design", "options"),
    [
        (PLAIN, {}),
        (PLAIN.replace(counter_bits=1, classes=5), {"read_latency": 1, "output": "labels"}),
        (PLAIN.replace(encoder="contrast", window=(1, 2)), {"read_latency": 3}),
        (PLAIN, {"lanes": 2, "learning": False}),
        (PLAIN.replace(feedback="carry"), {}),
    ],
)
def test_scan_throughput_and_latency_match_data_sheet(design, options):
    core = create_core(design, 24, **options)
    input_cycles, output_cycles = measure_cycles(core, False, False, False)
    assert read_specified(core, "Each beat, scanning") == 1
    assert set(np.diff(input_cycles[1:].flat)) == {1}
    rows, columns = design.input.footprint
    completing = input_cycles[-1, rows - 1 :, (columns - 1) // core.plan.hardware.lanes :].ravel()
    assert set(output_cycles[-len(completing) :] - completing) == {
        read_specified(core, "From a beat")
    }


@pytest.mark.parametrize("feedback", [None, "settle", Feedback("carry", 1)], ids=str)
def test_learning_runs_at_one_window_per_cycle(feedback):
    core = create_core(PLAIN.replace(feedback=feedback))
    input_cycles, _ = measure_cycles(core, True, True, True)
    assert read_specified(core, "Each beat, learning") == 1
    assert set(np.diff(input_cycles[1:].flat)) == {1}


def measure_frame_cycles(core, learning):
    input_cycles, _ = measure_cycles(core, *[learning] * 4)
    return input_cycles[3, 0, 0] - input_cycles[2, 0, 0], input_cycles[0].size


@pytest.mark.parametrize("learning", [False, True])
@pytest.mark.parametrize("options", [{"fold": 4}, {"lanes": 4}], ids=str)
def test_lanes_and_fold_throughput_matches_data_sheet(options, learning):
    core = create_core(Design((1, 1), 1, planes=4), **options)  # every beat has its windows
    clocks, beat_count = measure_frame_cycles(core, learning)
    assert clocks == beat_count * read_specified(
        core, f"Each beat, {'learning' if learning else 'scanning'}"
    )


def test_skew_adds_at_most_one_cycle_per_line():
    clocks, beat_count = measure_frame_cycles(create_core(PLAIN, lanes=4), learning=False)
    assert beat_count <= clocks <= beat_count + 4


def test_pooling_keeps_throughput_within_specified_latency():
    core = create_core(PLAIN.replace(pooling=POOLING))
    input_cycles, output_cycles = measure_cycles(core, False, False, False)
    assert set(np.diff(input_cycles[1:].flat)) == {1}
    assert (
        0
        <= read_specified(core, "From a beat") - (output_cycles[-1] - input_cycles[-1, -1, -1])
        <= 2
    )


def test_single_step_settling_latency_matches_data_sheet():
    core = create_core(PLAIN.replace(feedback="settle"))  # empty tables give empty bars
    input_cycles, output_cycles = measure_cycles(core, False, False, False)
    assert set(np.diff(input_cycles[1:].flat)) == {1}
    assert output_cycles[-1] - input_cycles[-1, -1, -1] == read_specified(core, "From a beat")


@pytest.mark.parametrize("feedback", [None, "carry"])
def test_mode_switch_stalls_are_within_data_sheet_bounds(feedback):
    core = create_core(PLAIN.replace(feedback=feedback and Feedback(feedback, 40)))
    input_cycles, _ = measure_cycles(core, True, True, False, False, True, True)
    to_scanning, to_learning = np.diff(input_cycles[1::2, 0, 0]) - 2 * input_cycles[0].size
    change, refresh = (
        read_specified(core, "A change between"),
        read_specified(core, "Added before the first scan"),
    )
    assert 0 < to_learning <= change
    assert refresh < to_scanning <= change + refresh


def test_carry_stalls_by_round_trip_minus_delay():
    def create_carry_core(delay):
        design = Design((1, 1), 2, planes=4, feedback=Feedback("carry", delay))
        return create_core(design, 4 * delay if delay > 1 else 8)

    round_trip = read_specified(create_carry_core(1), "Round trip")
    for delay in 1, 5, round_trip - 1, round_trip:
        clocks, windows = measure_frame_cycles(create_carry_core(delay), learning=False)
        assert clocks == windows // delay * round_trip


@pytest.mark.parametrize(("bits", "clocks"), ROUND_TRIPS.items())
def test_round_trip_at_paper_size(bits, clocks):
    design = Design((24, 24), 8, bits, 4, feedback=Feedback("carry", 16))
    assert read_specified(Core(CorePlan(design, Hardware())), "Round trip") == clocks


def measure_added_cycles(circuit, model, image, rows):
    """Return the cycles that the last `rows` of `image` add, excluding set-up and latency."""
    circuit.max_response()
    clocks = [circuit.clocks]
    for part in image[:-rows], image:
        assert_same_scan(circuit, model, part)
        clocks.append(circuit.clocks)
        circuit.max_response()
        clocks.append(circuit.clocks)
    return (clocks[3] - clocks[2]) - (clocks[1] - clocks[0])


@pytest.mark.full
@pytest.mark.parametrize("bits", [1, 8])
def test_carry_runs_at_one_window_per_cycle_at_paper_size(bits):
    feedback = Feedback("carry", max(16, ROUND_TRIPS[bits]))
    model = AdaptiveWindow(Design((24, 24), 8, bits, 4, feedback=feedback))
    rng = np.random.default_rng(0)
    model.tables = make_random_tables(model.design, rng)
    image = make_random_image(model.design, (44, 256), rng)
    with SimulatedCircuit.from_model(model) as circuit:
        assert measure_added_cycles(circuit, model, image, 20) == 20 * 256


@pytest.mark.full
def test_settle_takes_at_most_two_cycles_per_step_on_noisy_bars():
    model = AdaptiveWindow(create_bars_design(seed=0, feedback=Feedback("settle")))
    model.fit([noisy_bars(direction, shape=(27, 27)) for direction in DIRECTIONS], DIRECTIONS)
    with SimulatedCircuit.from_model(model) as circuit:
        for flip in 0, 0.1, 0.2, 0.3, 0.4, 0.5:
            image = noisy_bars("vertical", flip, shape=(32, 256))
            steps = model.settle(image).steps[1:].sum()
            clocks = measure_added_cycles(circuit, model, image, 8)
            print(
                f"noise {flip}: {steps / (8 * 233):.1f} steps, {clocks / steps:.2f} clocks a step"
            )
            assert clocks <= 2 * steps
