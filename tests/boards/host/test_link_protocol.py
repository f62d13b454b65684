"""The real driver and the compiled gateware, on a line in simulated time."""

import numpy as np
import pytest
from conformance import assert_conforms, assert_same_scan, make_random_image, make_random_tables
from faulty_line import Faults, FaultyLine, cut_after
from hypothesis import given, settings
from hypothesis import strategies as st
from link_designs import BINARY, GREY
from numpy.testing import assert_array_equal

from ramscan.boards.host import commands
from ramscan.boards.host.framing import Deframer, encode_frame
from ramscan.boards.host.port import RefusedError
from ramscan.boards.link import LinkDriver, LinkError
from ramscan.boards.protocol.records import (
    END,
    ESCAPE,
    HEADER,
    TRAILER,
    get_record_size,
    pack_record,
    unpack_record,
)
from ramscan.golden import UNKNOWN, AdaptiveWindow, Design, Hardware, InputError
from ramscan.hdl import CorePlan
from ramscan.hdl.core.register_map import Register
from ramscan.sim.compiled.board import CompiledBoard, SimulatedLine

DESIGN = BINARY.design


@pytest.fixture
def line():
    return FaultyLine(SimulatedLine(CompiledBoard(BINARY)))


@pytest.fixture
def board(line):
    return LinkDriver(line, DESIGN, timeout=1)


@pytest.fixture
def model(board):
    model = AdaptiveWindow(DESIGN)
    model.load_tables(make_random_tables(DESIGN, np.random.default_rng(0)))
    board.load_model(model)
    return model


def make_image(shape, seed=0, design=DESIGN):
    return make_random_image(design, shape, np.random.default_rng(seed))


def test_board_reports_identity(board):
    assert board.port.identity == (BINARY.hardware, "counts", True, 1024)


@pytest.mark.parametrize(
    "change", [{"seed": 2}, {"classes": 3}, {"window": (3, 300), "mapping": None}]
)
def test_another_design_is_refused(line, change):
    with pytest.raises(InputError, match="built for another design"):
        LinkDriver(line, DESIGN.replace(**change))


def test_grey_pixels_lanes_and_pooling_conform_under_faults():
    faults = Faults(400, 1), Faults(400, 2)
    line = FaultyLine(SimulatedLine(CompiledBoard(GREY, 12)), *faults)
    assert_conforms(LinkDriver(line, GREY.design), extra=(4, 10))
    assert all(direction.counts for direction in faults)


@pytest.mark.full
@pytest.mark.parametrize(
    ("design", "hardware"),
    [
        ({"feedback": "settle"}, {}),
        ({"feedback": "carry"}, {"read_latency": 1}),
        ({"classes": 1, "counter_bits": 1}, {"lanes": 4}),
        ({"planes": 9, "counter_bits": 12}, {"fold": 8}),
        ({"table_kind": "weights"}, {"output": "labels"}),
    ],
)
def test_other_circuits_conform_under_faults(design, hardware):
    design = Design(**{"window": (4, 4), "tuple_size": 4, "classes": 4} | design)
    board = CompiledBoard(CorePlan(design, Hardware(**hardware)), buffer_bytes=4096)
    line = FaultyLine(SimulatedLine(board), Faults(400, 1), Faults(400, 2))
    assert_conforms(LinkDriver(line, design))


def test_segment_receives_only_labels(line, board, model):
    model.reject = board.reject = 30
    image = make_image((80, 100))  # four tiles
    before = line.line.bytes_received
    labels = board.segment(image)
    assert line.line.bytes_received - before < image.size
    assert_array_equal(labels, model.segment(image))
    assert UNKNOWN in labels


def test_full_size_core_is_not_scanned(board):
    board.port.plan = CorePlan(DESIGN, BINARY.hardware.replace(output="full"))
    with pytest.raises(InputError, match='output "full" is for a video pipeline'):
        board.segment(make_image((5, 5)))


def test_long_lines_and_long_tables_take_several_commands(board, monkeypatch):
    monkeypatch.setattr(commands, "MAX_ITEMS", 8)
    assert_conforms(board, extra=(2, 20))


def test_duplicate_requests_are_learned_once(line, board):
    line.outgoing = lambda sent: sent * 2
    line.incoming = lambda received: received * 2 if received.endswith(bytes([END])) else received
    model = AdaptiveWindow(DESIGN)
    for engine in board, model:
        engine.train(make_image((5, 6)), 8)
    assert_array_equal(board.read_tables(), model.tables)


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 1000), st.lists(st.integers(1, 70), min_size=1, max_size=4))
def test_table_pointer_advances_once_per_access(seed, counts):
    line = FaultyLine(SimulatedLine(CompiledBoard(BINARY)), Faults(200, seed), Faults(150, seed))
    port = LinkDriver(line, DESIGN).port
    slices = np.random.default_rng(seed).integers(0, 8, 2 * BINARY.word_count)
    port.write(Register.TABLE_DATA, slices[:7])
    port.write(Register.TABLE_DATA, slices[7:])
    read = [port.read(Register.TABLE_DATA, count) for count in counts]
    assert_array_equal(np.concatenate(read), np.resize(slices, sum(counts)))
    assert port.read(Register.TABLE_WORD) == sum(counts) // 2 % BINARY.word_count


@pytest.mark.parametrize(
    ("address", "value"), [(Register.WIDTH, 65), (Register.TABLE_DATA, 8), (0x800, 0)]
)
def test_refused_access_aborts_later_accesses(board, model, address, value):
    with pytest.raises(RefusedError, match=hex(address)):
        board.port.write(address, [value, 5])
    with pytest.raises(RefusedError):
        board.port.read(0x800)
    assert board.registers.read_frame_size() == (64, 64)
    assert_array_equal(board.read_tables(), model.tables)


@pytest.mark.parametrize("method_name", ["scan", "train", "load_tables", "read_tables"])
@pytest.mark.parametrize("delivered_bytes", [9, 140, 300])
def test_reconnect_after_host_crash(line, board, model, method_name, delivered_bytes):
    arguments = {
        "scan": [make_image((60, 61))],
        "train": [make_image((60, 61)), 1],
        "load_tables": [model.tables],
        "read_tables": [],
    }
    # The host dies at its first wait, with the board in the middle of its work.
    line.outgoing, line.read = cut_after(delivered_bytes), raise_interrupt
    with pytest.raises(KeyboardInterrupt):
        getattr(board, method_name)(*arguments[method_name])
    with pytest.raises(LinkError, match="has ended; connect again"):
        board.clear()

    board = LinkDriver(line.line, DESIGN)
    model.load_tables(board.read_tables())
    assert_same_scan(board, model, make_image((6, 9)))


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("direction", ["outgoing", "incoming"])
def test_disconnection_raises_link_error(line, board, direction):
    setattr(line, direction, cut_after(200))
    with pytest.raises(LinkError, match="made no progress for 1 s; check its cable"):
        board.scan(make_image((60, 60)))


def test_board_reset_raises_link_error(line, board):
    line.line.board = CompiledBoard(BINARY)
    with pytest.raises(LinkError, match="has been reset"):
        board.train(make_image((9, 9)), 0)
    assert not LinkDriver(line, DESIGN).read_tables().any()


@pytest.mark.parametrize("reply", [b"", b"login: \xf6"])
def test_unrelated_device_is_rejected(line, reply):
    line.incoming = lambda received: reply
    with pytest.raises(LinkError, match=r"no board answers .* at 1,000,000 baud"):
        LinkDriver(line, DESIGN, timeout=0.2)


def test_session_id_collision_is_resolved(line, monkeypatch):
    monkeypatch.setattr("secrets.choice", lambda names: 5)
    LinkDriver(line, DESIGN).reject = 7
    assert LinkDriver(line, DESIGN).reject == 7


def test_link_utilisation():
    # Only the bits that the work needs are counted, at 1 Mbaud behind a slow bridge.
    latency = 0.004
    line = SimulatedLine(CompiledBoard(GREY, 12), latency=latency)
    board, image = LinkDriver(line, GREY.design), make_image((64, 256), design=GREY.design)
    start = line.slots
    board.segment(image)
    assert image.size / (line.slots - start) >= 0.8

    line = SimulatedLine(CompiledBoard(BINARY), latency=latency)
    board = LinkDriver(line, DESIGN)
    start = line.slots
    responses = board.scan(make_image((64, 64)))
    assert responses.size * DESIGN.response_bits / 8 / (line.slots - start) >= 0.8


class RawHost:
    """Sends what it is told to, whatever the board's credit is."""

    def __init__(self):
        self.board = CompiledBoard(BINARY)
        self.send_bytes(encode_frame(pack_record(HEADER, session=9, opens=1)))

    def send_bytes(self, sent):
        """The last trailer that comes back, if any does."""
        replies = Deframer().extract_frames(self.board.run(sent, len(sent) + 60))
        return unpack_record(TRAILER, replies[-1][-get_record_size(TRAILER) :]) if replies else None


def encode_request(number, body=commands.IDENTIFY, session=9):
    return encode_frame(pack_record(HEADER, session=session, number=number) + body)


def test_board_accepts_only_expected_request():
    host = RawHost()
    for ignored in (
        encode_request(1),
        encode_request(0, session=8),
        encode_request(255),
        encode_request(0, b""),
    ):
        assert host.send_bytes(ignored)["expected"] == 0
    assert host.send_bytes(encode_request(0))["produced"] == 8
    assert (
        host.send_bytes(encode_frame(pack_record(HEADER, session=9, opens=1)) + encode_request(0))[
            "produced"
        ]
        == 8
    )


@pytest.mark.parametrize(
    "junk", [b"", bytes(4), encode_frame(b"\x09")[:-1], bytes([ESCAPE]), bytes(3000)]
)
def test_board_ignores_invalid_frames(junk):
    host = RawHost()
    assert host.send_bytes(junk + bytes([END])) is None
    assert host.send_bytes(encode_request(0))["produced"] == 8


def test_board_drops_request_over_credit():
    host = RawHost()
    refused, _ = commands.encode_read(0x800, 1)  # which stops the board from consuming any more
    assert host.send_bytes(encode_request(0, refused))["refused"]
    assert host.send_bytes(encode_request(1, bytes(1021)))["expected"] == 1
    assert host.send_bytes(encode_request(1, bytes(1020)))["expected"] == 2
