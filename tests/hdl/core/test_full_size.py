"""The "full" and "overlay" outputs, as Verilog under cocotb, against `model.segment`."""

import subprocess
from contextlib import closing

import numpy as np
import pytest
from amaranth.sim import Simulator
from cocotb_runs import generate_flat_verilog
from conformance import VERILOG_SIMULATORS

from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.hdl import CorePlan, core_of, export_core
from ramscan.hdl.core import beats
from ramscan.hdl.core.register_map import Register, Status
from ramscan.hdl.lib import ring
from ramscan.sim import SimulatedCircuit
from ramscan.sim.cocotb_port import CocotbPort
from ramscan.support.errors import InputError

PLAIN = Design((5, 4), 4, 2, classes=3, encoder="threshold")
POOLED = Design((2, 3), 3, 3, classes=4, planes=2, pooling={"stride": 3, "box": 2})
ONE_CELL = Design((1, 1), 3, 3, classes=2, planes=3, pooling={"stride": 2, "box": 1})
ONE_ROW = Design((1, 4), 2, 3, classes=3)


def create_model(design, reject=0):
    model = AdaptiveWindow(design)
    model.tables = np.random.default_rng(3).integers(0, design.counter_max + 1, design.table_shape)
    model.reject = reject
    return model


def create_frames(design, count, shape, seed=0):
    planes = (design.planes,) if design.planes > 1 else ()
    levels = 256 if design.encoder else 2
    return np.random.default_rng(seed).integers(0, levels, (count, *shape, *planes), np.uint8)


def compute_expected(model, plan, frames):
    """Return each expected beat's tdata, tuser and tlast."""
    expected = []
    for frame in frames:
        words = np.full(frame.shape[:2], 255)
        if len(frame) >= model.design.input.footprint[0]:
            words = model.segment(frame).astype(int)
        if plan.hardware.output == "overlay":
            words += 256 * (
                frame @ 2 ** np.arange(frame.shape[2]) if frame.ndim == 3 else 1 * frame.astype(int)
            )
        for (row, column), word in np.ndenumerate(words):
            expected.append((word, row == column == 0, column == words.shape[1] - 1))
    return expected


def open_port(model, hardware, simulator, stalls):
    core = core_of(model, hardware)
    return closing(CocotbPort(core.plan, generate_flat_verilog(core), simulator, stalls))


def set_size(port, shape):
    port.write(Register.HEIGHT, [shape[0]])
    port.write(Register.WIDTH, [shape[1]])


def assert_output(port, model, frames, sent=None):
    expected = compute_expected(model, port.plan, frames)
    sent = beats.encode_frames(port.plan, frames) if sent is None else sent
    assert beats.unpack_beats(port.stream_beats(sent, len(expected))) == expected
    return {word & 255 for word, _, _ in expected}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Small frames then span many banks, as real ones do."""
    monkeypatch.setattr(ring, "_BLOCK_BITS", 64)


@pytest.mark.parametrize("simulator", VERILOG_SIMULATORS)
@pytest.mark.parametrize(
    ("design", "options", "reject"),
    [
        pytest.param(PLAIN, {"output": "overlay"}, 20, id="plain"),
        pytest.param(POOLED, {"output": "overlay", "read_latency": 1}, 5, id="pooled"),
        pytest.param(ONE_CELL, {"output": "overlay"}, 0, id="one cell"),
        pytest.param(ONE_ROW, {"output": "full", "fold": 2}, 30, id="one row, folded"),
        pytest.param(
            Design((2, 3), 4, 2, feedback="settle"), {"output": "full"}, 0, id="settle"
        ),
        pytest.param(
            Design((3, 2), 4, 2, feedback="carry"), {"output": "overlay"}, 0, id="carry",
            marks=pytest.mark.full,
        ),
    ],
)  # fmt: skip
def test_output_matches_segment_for_any_frame_size(design, options, reject, simulator):
    model = create_model(design, reject)
    rows, columns = design.input.footprint
    sizes = [(rows + 7, 17), (rows, columns), (rows + 2, columns + 1), (rows + 3, 15)]
    labels = set()
    with open_port(model, Hardware(17, 20, **options), simulator, 0.3) as port:
        for seed, shape in enumerate(sizes):
            set_size(port, shape)
            labels |= assert_output(port, model, create_frames(design, 2, shape, seed))
        assert len(port.drain_output(100)) == 0
    assert len(labels - {255}) > 1
    assert (255 in labels) == bool(reject)


@pytest.mark.parametrize("simulator", VERILOG_SIMULATORS)
@pytest.mark.parametrize("design", [PLAIN, POOLED, ONE_CELL], ids=["plain", "pooled", "one cell"])
def test_recovery_from_malformed_frames_learning_and_reset(design, simulator):
    model, rows, width = create_model(design), design.input.footprint[0], 11
    good, other = create_frames(design, 2, (rows + 4, width))
    with open_port(model, Hardware(12, 20, output="overlay"), simulator, 0.2) as port:
        set_size(port, good.shape)
        good_beats = beats.encode_frames(port.plan, good[None])
        for lines, pixels, has_tlast in [
            (1, 0, False),  # the next frame starts after a whole line
            (rows, 0, False),
            (rows + 1, 5, False),  # or inside one
            (0, 3, True),  # a short line
            (rows - 1, 4, True),
        ]:
            sent = beats.encode_frames(port.plan, other[None])[: lines * width + pixels]
            sent["last"][-1] |= has_tlast
            truncated = other[: lines + bool(pixels)].copy()
            truncated[lines:, pixels:] = 0
            assert_output(port, model, [truncated, good], np.concatenate([sent, good_beats]))

        long_line = beats.encode_frames(port.plan, other[None])
        long_line["last"][(rows + 1) * width - 1] = 0
        assert_output(port, model, [other[: rows + 1]], long_line)
        faults = Status.SHORT_LINE | Status.LONG_LINE | Status.EARLY_START
        assert port.read(Register.STATUS)[0] & ~Status.BUSY == faults

        port.stream_beats(good_beats[: (rows + 2) * width], 0)
        port.reset_core()
        assert_output(
            port, model, [good], np.concatenate([good_beats[(rows + 2) * width :], good_beats])
        )

        training_beats = beats.encode_frames(
            port.plan, other[None], np.ones((1, rows + 4, width), "u1")
        )
        expected = compute_expected(model, port.plan, [good])
        model.train(other, 1)
        expected += compute_expected(model, port.plan, [good])
        actual = port.stream_beats(
            np.concatenate([good_beats, training_beats, good_beats]), len(expected)
        )
        assert beats.unpack_beats(actual) == expected
        assert len(port.drain_output(100)) == 0


def simulate_cycles(core, frames, is_ready):
    """Return the input cycles, the output cycles and the output beats."""
    sent, input_cycles, outputs = beats.unpack_beats(beats.encode_frames(core.plan, frames)), [], []

    async def testbench(ctx):
        source, sink = core.s_axis, core.m_axis
        for clock in range(2 * len(sent) + 1500):
            if len(outputs) == len(sent):
                break
            ctx.set(source.tvalid, len(input_cycles) < len(sent))
            for port, value in zip(
                (source.tdata, source.tuser, source.tlast),
                sent[len(input_cycles) % len(sent)],
                strict=True,
            ):
                ctx.set(port, value)
            ctx.set(sink.tready, is_ready(clock))
            _, _, accepted, emitted, *beat = await ctx.tick().sample(
                source.tvalid & source.tready,
                sink.tvalid & sink.tready,
                sink.tdata,
                sink.tuser,
                sink.tlast,
            )
            input_cycles.extend([clock] * accepted)
            outputs.extend([(clock, tuple(beat))] * emitted)

    simulator = Simulator(core)
    simulator.add_clock(1e-8)
    simulator.add_testbench(testbench)
    simulator.run()
    return input_cycles, *map(list, zip(*outputs, strict=True))


@pytest.mark.parametrize(
    ("design", "shape"),
    [(PLAIN, (9, 50)), (PLAIN, (5, 8)), (POOLED, (12, 50)), (ONE_CELL, (3, 50)), (ONE_ROW, (1, 8))],
)
def test_back_to_back_frames_run_at_one_pixel_per_cycle(design, shape):
    model = create_model(design.replace(table_kind="weights"))
    core = core_of(model, Hardware(shape[1], shape[0], output="overlay"))
    frames = create_frames(design, max(2, 300 // np.prod(shape)), shape)
    input_cycles, output_cycles, actual = simulate_cycles(core, frames, lambda clock: True)
    assert actual == compute_expected(model, core.plan, frames)
    assert set(np.diff(input_cycles[8:])) == set(np.diff(output_cycles)) == {1}
    rows, columns = design.input.footprint
    if rows > design.stride:
        completing_index = (
            (rows - 1) * shape[1] + columns - 1 + (design.stride if design.pooling else 0)
        )
        slack = core.latency - (output_cycles[0] - input_cycles[completing_index])
        assert slack == (design.stride if design.pooling else 0)  # a line's end takes longer


@pytest.mark.parametrize(
    ("design", "output", "shape"),
    [(PLAIN, "overlay", (6, 24)), (ONE_ROW, "full", (3, 90)), (POOLED, "full", (7, 8))],
    ids=["pixels", "labels", "bands"],
)
def test_backpressure_fills_buffers_without_data_loss(design, output, shape):
    model = create_model(design.replace(table_kind="weights"))
    core = core_of(model, Hardware(shape[1], shape[0], output=output))
    frames = create_frames(design, 1 + 600 // np.prod(shape), shape)
    input_cycles, _, actual = simulate_cycles(core, frames, lambda clock: clock > 700)
    assert np.diff(input_cycles).max() > 50
    assert actual == compute_expected(model, core.plan, frames)


@pytest.mark.parametrize(("design", "output"), [(PLAIN, "full"), (POOLED, "overlay")])
def test_exported_bench_passes(design, output, tmp_path):
    export_core(create_model(design), tmp_path, Hardware(16, 12, output=output), "core")
    subprocess.run(["iverilog", "-o", "bench", "core_tb.v", "core.v"], cwd=tmp_path, check=True)
    process = subprocess.run(["vvp", "bench"], cwd=tmp_path, capture_output=True, text=True)
    assert process.stdout.startswith("PASS")
    assert "a frame of the same size" in (tmp_path / "core.md").read_text()


def test_driver_segments_in_tiles():
    model, hardware = create_model(POOLED, 5), Hardware(12, 12, output="overlay")
    image = create_frames(POOLED, 1, (11, 18))[0]
    with SimulatedCircuit.from_model(model, hardware, simulator="amaranth") as circuit:
        assert np.array_equal(circuit.segment(image), model.segment(image))


def test_unsupported_output_options_are_rejected():
    with pytest.raises(InputError, match="set lanes to 1"):
        CorePlan(PLAIN, Hardware(lanes=2, output="full"))
    with pytest.raises(InputError, match="not 9 planes"):
        CorePlan(Design((2, 2), planes=9), Hardware(output="overlay"))
