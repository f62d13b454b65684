"""The registers and the input stream's marks match the data sheet."""

from contextlib import suppress

import numpy as np
import pytest
from clocked import run_bench
from conformance import assert_same_scan, make_random_tables
from numpy.testing import assert_array_equal

from ramscan.boards.host.port import RefusedError
from ramscan.golden import UNKNOWN, AdaptiveWindow, Design, Hardware
from ramscan.golden.paper.textures import draw_noise
from ramscan.hdl import Core, CorePlan
from ramscan.hdl.core import beats
from ramscan.hdl.core.register_map import Register, Status
from ramscan.sim import SimulatedCircuit
from ramscan.sim.port import HungError

DESIGN = Design((2, 3), 3, 5, 5)  # two slices a word, with spare bits in each field
PLAN = CorePlan(DESIGN, Hardware(40, 30))
SETTINGS = [
    Register[name] for name in ["WIDTH", "HEIGHT", "BLEACH", "REJECT", "TABLE_KIND", "TABLE_WORD"]
]
IMAGE = draw_noise((4, 12)).astype(np.uint8)


@pytest.fixture
def model():
    model = AdaptiveWindow(DESIGN)
    model.tables = make_random_tables(DESIGN, np.random.default_rng(0))
    return model


@pytest.fixture
def circuit(model):
    with SimulatedCircuit.from_model(model, PLAN.hardware) as circuit:
        yield circuit


def read_settings(circuit):
    return [circuit.port.read(register)[0] for register in SETTINGS]


def prepare_frame(circuit, image, labels=None):
    circuit.port.write(Register.HEIGHT, [len(image)])
    circuit.port.write(Register.WIDTH, [image.shape[1]])
    return beats.encode_frames(PLAN, image[None], labels)


def decode_output(output, image):
    return beats.decode_results(PLAN, output, (1, *DESIGN.result_shape(image.shape)))


def test_power_up_settings():
    with SimulatedCircuit(DESIGN, PLAN.hardware) as circuit:
        assert read_settings(circuit) == [40, 30, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("register", "values"),
    [
        (Register.WIDTH, [0, 2, 41, 1 << 31 | 10]),
        (Register.HEIGHT, [1, 31, 32 + 10]),
        (Register.BLEACH, [32]),
        (Register.REJECT, [256]),
        (Register.TABLE_KIND, [3]),
        (Register.TABLE_WORD, [16]),
        (Register.TABLE_DATA, [32, 1 << 31]),
        (Register.COMMAND, [0, 3, 5]),
        (Register.DESIGN, [0]),
        (Register.MAXIMUM, [0]),
        (Register.OFFSET + 4, [64]),
        (Register.OFFSET + 4 * 5, [0]),
        (Register.COUNT, [0]),
        (Register.LEVEL, [0]),
        (0xFFC, [0]),
    ],
)
def test_invalid_write_is_rejected_without_side_effects(circuit, model, register, values):
    before = read_settings(circuit)
    for value in values:
        with pytest.raises(RefusedError):
            circuit.port.write(register, [value])
    assert read_settings(circuit) == before
    assert_array_equal(circuit.read_tables(), model.tables)


@pytest.mark.parametrize("address", [0xFC, Register.MAXIMUM + 4 * 5, 0x800])
def test_unknown_address_read_is_rejected(circuit, address):
    with pytest.raises(RefusedError):
        circuit.port.read(address)


def test_partial_write_is_rejected():
    core = Core(PLAN)
    bus = core.s_axil

    async def testbench(context):
        for port, value in (bus.awaddr, Register.REJECT), (bus.wdata, 9), (bus.wstrb, 0b0001):
            context.set(port, value)
        context.set(bus.awvalid, 1)
        context.set(bus.wvalid, 1)
        await context.tick().repeat(50)
        assert (context.get(bus.bvalid), context.get(bus.bresp)) == (1, 0b10)

    run_bench(core, testbench)


def test_table_words_allow_random_access(circuit, model):
    circuit.port.write(Register.TABLE_WORD, [8 + 3])
    circuit.port.write(Register.TABLE_DATA, [0x04_03_02_01, 5])
    assert circuit.port.read(Register.TABLE_WORD)[0] == 8 + 4
    assert circuit.port.read(Register.TABLE_DATA, 2)[1] == model.tables[1, 4, 4]
    model.tables[1, 3] = 1, 2, 3, 4, 5
    assert_same_scan(circuit, model, IMAGE)
    assert_array_equal(circuit.read_tables(), model.tables)


def test_fitted_tables_rank_raw_responses_and_ignore_learning(circuit, model):
    fitted = AdaptiveWindow(DESIGN.replace(table_kind="weights"))
    fitted.tables = model.tables
    assert (fitted.segment(IMAGE) != model.segment(IMAGE)).any()
    circuit.load_model(fitted)
    circuit.port.stream_beats(prepare_frame(circuit, IMAGE, np.zeros_like(IMAGE)[None]), 0)
    assert_same_scan(circuit, fitted, IMAGE)


def test_windows_learn_marked_classes(circuit, model):
    labels = np.random.default_rng(1).integers(8, size=IMAGE.shape, dtype=np.uint8)
    circuit.port.stream_beats(prepare_frame(circuit, IMAGE, labels[None]), 0)
    for label in range(5):  # the other three do not exist
        model.train(IMAGE, label, np.argwhere(labels[1:, 2:] == label))
    assert_array_equal(circuit.read_tables(), model.tables)


def test_nonzero_pixel_is_binary_one(circuit, model):
    levels = IMAGE << np.arange(12, dtype=np.uint8) % 8
    output = circuit.port.stream_beats(prepare_frame(circuit, levels), 30)
    assert_array_equal(decode_output(output, IMAGE).responses[0], model.scan(IMAGE))


def test_frame_size_is_latched_at_start(circuit, model):
    frame = prepare_frame(circuit, IMAGE)
    circuit.port.stream_beats(frame[:1], 0)
    prepare_frame(circuit, draw_noise((9, 20)))
    assert circuit.port.read(Register.STATUS)[0] == Status.BUSY
    output = circuit.port.stream_beats(frame[1:], 30)
    assert_array_equal(decode_output(output, IMAGE).responses[0], model.scan(IMAGE))
    circuit.port.drain_output(200)
    assert circuit.port.read(Register.STATUS)[0] == 0


@pytest.mark.parametrize(
    ("register", "value"),
    [
        (Register.REJECT, 255),
        (Register.TABLE_KIND, 2),
        (Register.BLEACH, 20),
        (Register.OFFSET, 63),
        (Register.COMMAND, 1),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_write_does_not_affect_earlier_pixels(circuit, model, register, value):
    circuit.port.stream_beats(prepare_frame(circuit, IMAGE), 0)
    circuit.port.write(register, [value])
    results = decode_output(circuit.port.drain_output(300), IMAGE)
    assert_array_equal(results.responses[0], model.scan(IMAGE))
    assert_array_equal(results.winners[0], model.winner(model.scan(IMAGE)))
    assert UNKNOWN not in results.winners


def test_bus_responds_during_output_backpressure(circuit, model):
    image = draw_noise((30, 40)).astype(np.uint8)
    frame = prepare_frame(circuit, image)

    def is_accepted(index):
        with suppress(HungError):
            circuit.port.stream_beats(frame[index : index + 1], 0)
            return True

    sent = next(index for index in range(len(frame)) if not is_accepted(index))
    assert_array_equal(circuit.read_tables(), model.tables)
    output = circuit.port.stream_beats(frame[sent:], 29 * 38)
    assert_array_equal(decode_output(output, image).responses[0], model.scan(image))
