"""Label counts, the alarm and endless images match the data sheet."""

from functools import partial

import numpy as np
import pytest
from clocked import run_bench
from conformance import (
    VERILOG_SIMULATORS,
    assert_counted,
    assert_same_scan,
    assert_same_web,
    assert_strip,
    make_random_image,
    make_random_model,
    make_random_tables,
)
from numpy.testing import assert_array_equal

from ramscan.golden import AdaptiveWindow, Design, Feedback, Hardware, InputError
from ramscan.hdl import core_of
from ramscan.hdl.core import beats
from ramscan.hdl.core.register_map import Register
from ramscan.sim import SimulatedCircuit

PLAIN = Design((3, 2), 3, 4, 3)
POOLED = Design((2, 2), 4, 6, 2, encoder="neighbour", pooling={"stride": 3, "box": 2})
CORES = {
    "lanes": (PLAIN, Hardware(24, 12, lanes=4)),
    "pooled": (POOLED.replace(table_kind="weights"), Hardware(24, 12)),
    "settle": (PLAIN.replace(feedback=Feedback(max_steps=3)), Hardware(24, 12)),
}
SHAPE = 10, 20


@pytest.fixture(scope="module", params=CORES)
def model_and_circuit(request):
    design, hardware = CORES[request.param]
    model = AdaptiveWindow(design)
    model.tables, model.reject = make_random_tables(design, np.random.default_rng(3)), 2
    options = {"simulator": VERILOG_SIMULATORS[0], "stalls": 0.2}
    with SimulatedCircuit.from_model(model, hardware, **options) as circuit:
        yield model, circuit


def create_strips(design, count):
    rng = np.random.default_rng(count)
    return np.array([make_random_image(design, SHAPE, rng) for _ in range(count)], np.uint8)


def test_label_counts_match_model(model_and_circuit):
    model, circuit = model_and_circuit
    frames = circuit.label_counts().frames
    for image in create_strips(model.design, 2):
        circuit.scan(image)
        assert_counted(circuit, model.winner(model.scan(image)))
    assert circuit.label_counts().frames == frames + 2


def test_ranking_matches_model(model_and_circuit):
    model, circuit = model_and_circuit
    responses = model.scan(create_strips(model.design, 1)[0])
    for method in "winner", "relative", "confidence":
        assert_array_equal(getattr(circuit, method)(responses), getattr(model, method)(responses))


def test_endless_image_covers_all_rows_without_start_marks(model_and_circuit):
    model, circuit = model_and_circuit
    web = create_strips(model.design, 4)
    assert_same_web(circuit, model, web)

    # Back-to-back strips; then a fault, after which the next strip starts a new image.
    circuit.set_endless(True)
    expected = model.scan(np.concatenate(web))
    shape = 1, *expected.shape[:2]
    sent = beats.encode_frames(circuit.plan, web)
    actual = circuit.port.stream_beats(sent, beats.count_result_beats(circuit.plan, shape))
    assert_array_equal(beats.decode_results(circuit.plan, actual, shape).responses[0], expected)
    assert actual["user"].sum() == len(web)
    sent = beats.encode_frames(circuit.plan, web[:1])
    damaged = sent[:2].copy()
    damaged["last"][-1] = 1
    circuit.port.stream_beats(damaged, 0)
    circuit.port.drain_output(400)
    assert_strip(circuit, model, sent, model.scan(web[0]))
    circuit.port.write(Register.STATUS, [0x3E])
    circuit.set_endless(False)


def test_full_size_core_rejects_endless_mode():
    hardware = Hardware(8, 8, output="full")
    with SimulatedCircuit(Design((1, 1)), hardware, simulator="amaranth") as circuit:
        with pytest.raises(InputError, match="endless"):
            circuit.set_endless(True)


@pytest.mark.parametrize(
    ("alarm_count", "expected"), [(3, [0, 1, 1, 0]), (1, [1, 1, 1, 0]), (0, [0] * 4)]
)
def test_alarm_rises_mid_frame_and_falls_after_clean_frame(alarm_count, expected):
    model = AdaptiveWindow(Design((1, 1), 1, table_kind="weights"))
    model.tables, model.alarm_count = [[[1, 0], [0, 1]]], alarm_count  # a pixel is its own label
    core, after_frames, within_frames = core_of(model, Hardware(8, 8)), [], []
    video = core.s_axis

    async def testbench(context):
        context.set(core.m_axis.tready, 1)
        for defects in 2, 3, 40, 0:
            frame = (np.arange(64) < defects).astype(np.uint8).reshape(1, 8, 8)
            context.set(video.tvalid, 1)
            for beat in beats.unpack_beats(beats.encode_frames(core.plan, frame)):
                for port, value in zip((video.tdata, video.tuser, video.tlast), beat, strict=True):
                    context.set(port, value)
                await context.tick().until(video.tready)
            context.set(video.tvalid, 0)
            within_frames.append(context.get(core.alarm))
            await context.tick().repeat(core.latency + 8)
            after_frames.append(context.get(core.alarm))

    run_bench(core, testbench)
    assert after_frames == expected
    assert within_frames == [*expected[:3], expected[2]]


def test_core_without_inspection_rejects_only_inspection_features():
    """To the driver, a bitstream of 0.1.0 is such a core."""
    encoder = {"kind": "mean", "quantile": 0.5}
    model = make_random_model(PLAIN.replace(encoder=encoder), 1)
    hardware, simulator = Hardware(24, 12, inspection=False), VERILOG_SIMULATORS[0]
    with SimulatedCircuit(model.design, hardware, simulator=simulator) as circuit:
        circuit.load_model(model)
        assert_same_scan(circuit, model, create_strips(model.design, 1)[0])
        model.offsets = [0, 1, 0]
        rejected = partial(circuit.load_model, model), partial(circuit.set_endless, True)
        for action in *rejected, circuit.label_counts:
            with pytest.raises(InputError, match="inspection=True"):
                action()
