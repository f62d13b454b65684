"""Malformed frames and resets match the data sheet, at every beat position."""

from typing import NamedTuple

import numpy as np
import pytest
from conformance import VERILOG_SIMULATORS, assert_same_scan, make_random_image, make_random_tables
from numpy.testing import assert_array_equal

from ramscan.golden import AdaptiveWindow, Design, Feedback, Hardware
from ramscan.hdl.core import beats
from ramscan.hdl.core.register_map import Command, Register, Status
from ramscan.sim import SimulatedCircuit
from ramscan.sim.compiled.port import CompiledPort

PLAIN = Design((2, 3), 3, 7, 2)
POOLED = PLAIN.replace(encoder="neighbour", window=(1, 3), pooling={"stride": 2, "box": 2})
SETTLING = PLAIN.replace(feedback=Feedback(max_steps=4))
CARRYING = PLAIN.replace(feedback=Feedback("carry", 2))
# The compiled simulator is fast enough to try a fault at every beat. cocotb tries a few.
CORES = {
    "plain": (PLAIN, Hardware(16, 16), "compiled"),
    "lanes": (PLAIN, Hardware(16, 16, lanes=4), "compiled"),
    "pooled": (POOLED, Hardware(16, 16, lanes=2), "compiled"),
    "settle": (SETTLING, Hardware(16, 16, fold=2), "compiled"),
    "carry": (CARRYING, Hardware(16, 16), VERILOG_SIMULATORS[0]),
}
WIDTH = 11


class Fault(NamedTuple):
    """The beats to send, how many of them are accepted, and the status flag that they raise."""

    sent: np.ndarray
    accepted_count: int
    flag: Status


def inject_short_line(frame, index, line_beats):
    sent = frame.copy()
    sent["last"][index] = 1
    if (index + 1) % line_beats:
        return Fault(
            np.delete(sent, np.s_[index + 1 : index - index % line_beats + line_beats]),
            index + 1,
            Status.SHORT_LINE,
        )


def inject_long_line(frame, index, line_beats):
    if not (index + 1) % line_beats:
        sent = np.insert(frame, index, frame[[index, index]])
        sent["last"][index : index + 2] = 0
        return Fault(sent, index + 1, Status.LONG_LINE)


def inject_missing_start(frame, index, line_beats):
    """Drop the start of `frame`, or append extra lines to it."""
    if index % line_beats:
        return Fault(frame[index:], 0, Status.MISSING_START)
    if index:
        return Fault(np.concatenate([frame, frame[index:]]), len(frame), Status.MISSING_START)


def inject_early_start(frame, index, line_beats):
    if index:
        return Fault(frame[:index], index, Status.EARLY_START)


class Harness:
    def __init__(self, circuit):
        self.circuit, self.port, self.plan = circuit, circuit.port, circuit.plan
        self.design, self.lanes = circuit.design, circuit.plan.hardware.lanes
        self.shape = self.design.input.footprint[0] + 2, WIDTH
        self.line_beats = -(-WIDTH // self.lanes)
        self.rng = np.random.default_rng(0)
        self.model = AdaptiveWindow(self.design)
        self.is_fast = isinstance(self.port, CompiledPort)
        self.drain_cycles = 3000 if self.is_fast else 300

    def list_fault_indices(self):
        count = self.shape[0] * self.line_beats
        return (
            range(count)
            if self.is_fast
            else [2 * self.line_beats - 1, 2 * self.line_beats + 4, 3 * self.line_beats]
        )

    def reload_core(self):
        """Load new tables with headroom for counting, set the frame size, and clear the flags."""
        self.model.tables = make_random_tables(self.design, self.rng) // 4
        self.circuit.load_tables(self.model.tables)
        self.port.write(Register.HEIGHT, [self.shape[0]])
        self.port.write(Register.WIDTH, [WIDTH])
        self.port.write(Register.STATUS, [~Status.BUSY])

    def create_frame(self, learning):
        image = make_random_image(self.design, self.shape, self.rng).astype(np.uint8)
        labels = np.ones((1, *self.shape), np.uint8) if learning else None
        return image, beats.encode_frames(self.plan, image[None], labels)

    def get_pixel_mask(self, beat_count):
        """Return the mask of the pixels in the first `beat_count` beats."""
        rows, columns = np.indices(self.shape)
        return rows * self.line_beats + columns // self.lanes < beat_count

    def list_windows(self, beat_count):
        """Return the corners of the windows that `beat_count` beats complete, in order."""
        rows, columns = self.design.input.window_footprint
        return np.argwhere(self.get_pixel_mask(beat_count)[rows - 1 :, columns - 1 :])

    def compute_expected(self, image):
        """Return the expected beats for `image`, and the mask of their significant bytes."""
        if len(image) < self.design.input.footprint[0]:
            return np.zeros((2, 0), beats.get_output_dtype(self.plan))
        responses = self.model.scan(image)
        settling = np.zeros(responses.shape[:2], np.uint8)
        if "settling" in self.plan.result:
            _, steps, unsettled = self.model.settle(image)
            settling = steps + np.uint8(128) * unsettled
        arrays = [self.model.winner(responses), responses, settling]
        ones = [np.full(array.shape, -1) for array in arrays]
        return np.array(
            [
                beats.encode_results(self.plan, beats.Results(*(a[None] for a in fields)))
                for fields in (arrays, ones)
            ]
        )

    def assert_output(self, sent, images):
        expected, mask = np.concatenate([self.compute_expected(image) for image in images], axis=1)
        actual = self.port.stream_beats(sent, len(expected))
        assert not len(self.port.drain_output(self.drain_cycles)), "unexpected extra results"
        assert_array_equal(actual["data"] & mask["data"], expected["data"])
        assert_array_equal(actual[["user", "last"]], expected[["user", "last"]])

    def read_status(self):
        return Status(int(self.port.read(Register.STATUS)[0]))


@pytest.fixture(scope="module", params=CORES)
def harness(request):
    design, hardware, simulator = CORES[request.param]
    with SimulatedCircuit(design, hardware, simulator=simulator, stalls=0.2) as circuit:
        yield Harness(circuit)


@pytest.mark.parametrize("learning", [False, True], ids=["scanning", "learning"])
@pytest.mark.parametrize(
    "inject", [inject_short_line, inject_long_line, inject_missing_start, inject_early_start]
)
def test_fault_is_flagged_and_next_frame_is_exact(harness, inject, learning):
    case_count = 0
    for index in harness.list_fault_indices():
        image, frame = harness.create_frame(learning)
        if not (injected := inject(frame, index, harness.line_beats)):
            continue
        harness.reload_core()
        good_image, good_frame = harness.create_frame(learning=False)
        if learning:
            harness.model.train(image, 1, harness.list_windows(injected.accepted_count))
        arrived = harness.get_pixel_mask(injected.accepted_count)
        padded = (image * arrived)[arrived.any(axis=1) & (not learning)]
        harness.assert_output(np.concatenate([injected.sent, good_frame]), [padded, good_image])
        assert harness.read_status() == injected.flag, f"at beat {index}"
        assert_array_equal(harness.circuit.read_tables(), harness.model.tables, f"at beat {index}")
        harness.port.write(Register.STATUS, [injected.flag])
        assert not harness.read_status() & ~Status.BUSY
        case_count += 1
    assert case_count


@pytest.mark.parametrize("learning", [False, True], ids=["scanning", "learning"])
@pytest.mark.parametrize("busy", [False, True], ids=["after a pause", "with results in flight"])
def test_mid_frame_reset_loses_only_current_frame(harness, learning, busy):
    # cocotbext-axi sends whole lines only.
    for index in harness.list_fault_indices()[1:] if harness.is_fast else [2 * harness.line_beats]:
        harness.reload_core()
        image, frame = harness.create_frame(learning)
        harness.port.stream_beats(frame[:index], 0)
        harness.port.drain_output(index % 5 if busy else harness.drain_cycles)
        harness.port.reset_core()

        tables, windows = (
            harness.circuit.read_tables(),
            harness.list_windows(index if learning else 0),
        )
        learned = int(tables.sum() - harness.model.tables.sum()) // harness.design.tuple_count
        # A lane's window may wait for the next beat.
        waiting = len(windows) if busy else harness.plan.skew
        assert len(windows) - waiting <= learned <= len(windows), f"at beat {index}"
        harness.model.train(image, 1, windows[:learned])
        assert_array_equal(tables, harness.model.tables, f"at beat {index}")

        good_image, good_frame = harness.create_frame(learning=False)
        harness.assert_output(np.concatenate([frame[index:], good_frame]), [good_image])
        # A reset that comes before the core has seen the first beat finds no frame to interrupt.
        unseen = [Status.MISSING_START] * (busy and index < harness.line_beats)
        assert harness.read_status() in [Status.RESET_IN_FRAME, *unseen], f"at beat {index}"


def test_reset_between_frames_keeps_settings_without_flag(harness):
    harness.reload_core()
    settings = [Register.WIDTH, Register.HEIGHT, Register.BLEACH, Register.REJECT]
    for engine in harness.circuit, harness.model:
        engine.bleach, engine.reject = 9, 50
    try:
        harness.port.reset_core()
        assert [harness.port.read(index)[0] for index in settings] == [
            WIDTH,
            harness.shape[0],
            9,
            50,
        ]
        assert_same_scan(harness.circuit, harness.model, harness.create_frame(learning=False)[0])
    finally:
        for engine in harness.circuit, harness.model:
            engine.bleach = engine.reject = 0


def test_interrupted_clear_restarts(harness):
    for delay in range(24) if harness.is_fast else [3]:
        harness.reload_core()
        harness.port.write(Register.COMMAND, [Command.CLEAR])
        harness.port.drain_output(delay)
        harness.port.reset_core()
        assert not harness.circuit.read_tables().any(), f"after {delay} clocks"


def test_maxima_refresh_survives_reset(harness):
    for delay in range(0, 160, 3) if harness.is_fast else [40]:
        harness.reload_core()
        harness.port.stream_beats(
            harness.create_frame(learning=False)[1][: 1 if harness.is_fast else harness.line_beats],
            0,
        )
        harness.port.drain_output(delay)
        harness.port.reset_core()
        assert_array_equal(harness.circuit.max_response(), harness.model.max_response())
        image, frame = harness.create_frame(learning=False)
        harness.assert_output(frame, [image])
