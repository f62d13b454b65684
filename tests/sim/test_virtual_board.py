"""The real driver and the commands, through a pseudo-terminal."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conformance import assert_conforms, make_random_image, make_random_model, make_random_tables
from faulty_line import FAULTS, Faults, FaultyLine
from link_designs import BINARY
from numpy.testing import assert_array_equal
from PIL import Image

from ramscan.boards.host.line import SerialLine
from ramscan.boards.link import LinkDriver, LinkError, connect
from ramscan.cli.main import app
from ramscan.golden import AdaptiveWindow, Design, Hardware, InputError, RamClassifier
from ramscan.sim.virtual_board import VirtualBoard

DESIGN = BINARY.design
TIMEOUT_SECONDS = 120  # for a machine that is busy with other work


@pytest.fixture
def board():
    with VirtualBoard(DESIGN, BINARY.hardware) as board:
        yield board


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Also in model.npz, beside image.png."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    model = AdaptiveWindow(DESIGN)
    model.load_tables(make_random_tables(DESIGN, rng))
    model.bleach, model.reject = 2, 9
    model.save("model.npz")
    Image.fromarray(make_random_image(DESIGN, (20, 70), rng)).save("image.png")
    return model


def run_command(line):
    assert not app(line.split(), standalone_mode=False)


def test_results_match_under_1000_line_faults(board):
    directions = Faults(250, 1), Faults(250, 2)
    line = FaultyLine(SerialLine(board.port), *directions)
    with LinkDriver(line, DESIGN, timeout=TIMEOUT_SECONDS) as engine:
        seed = 0
        while (counts := directions[0].counts + directions[1].counts).total() < 1000:
            assert_conforms(engine, seed := seed + 1, extra=(9, 40))
    print(f"{seed} runs with {counts.total()} faults: {[dict(d.counts) for d in directions]}")
    assert all(direction.counts[fault] >= 25 for direction in directions for fault in FAULTS)


def test_connect_loads_model_but_not_design(board, model):
    connect(board.port, model).close()
    with connect(board.port, DESIGN) as engine:
        assert_array_equal(engine.read_tables(), model.tables)
        assert (engine.bleach, engine.reject) == (2, 9)


def test_connect_rejects_other_table_kind(board):
    weights = DESIGN.replace(table_kind="weights")
    connect(board.port, AdaptiveWindow(weights)).close()
    with pytest.raises(InputError, match="the board's tables are weights"):
        connect(board.port, DESIGN)
    with connect(board.port, weights) as engine:
        assert engine.design == weights


def test_port_lock_rejects_second_host(board):
    with connect(board.port, DESIGN), pytest.raises(LinkError, match="another program is using"):
        connect(board.port, DESIGN)


def test_mid_frame_disconnection_raises(board):
    def disconnect_on_reply(received):
        if received:
            board.close()
        return received

    line = FaultyLine(SerialLine(board.port))
    with LinkDriver(line, DESIGN, timeout=TIMEOUT_SECONDS) as engine:
        line.incoming = disconnect_on_reply
        with pytest.raises(LinkError, match="has gone; is the board's cable plugged in"):
            engine.scan(np.zeros((64, 64), bool))


@pytest.mark.parametrize(
    ("port", "cause"), [("absent", "there is no such port"), ("model.npz", "not a serial port")]
)
def test_invalid_port_is_reported_and_unchanged(model, port, cause):
    before = Path("model.npz").read_bytes()
    with pytest.raises(LinkError, match=f"cannot open {port}: .*{cause}"):
        run_command(f"scan model.npz image.png -o labels.npy --port {port}")
    assert Path("model.npz").read_bytes() == before
    assert not Path("labels.npy").exists()


def test_scan_rejects_port_with_rtl_engine(model):
    with pytest.raises(InputError, match="not both"):
        run_command("scan model.npz image.png -o labels.npy --port absent --engine rtl")


def test_load_sets_tables_and_frame_size_atomically(board, model):
    with pytest.raises(InputError, match=r"frame height .* 3 to 64, not 65"):
        run_command(f"load model.npz --port {board.port} --width 40 --height 65")
    with connect(board.port, DESIGN) as engine:
        assert engine.registers.read_frame_size() == (64, 64)
        assert not engine.read_tables().any()

    run_command(f"load model.npz --port {board.port} --width 40")
    with connect(board.port, DESIGN) as engine:
        assert engine.registers.read_frame_size() == (40, 64)
        assert_array_equal(engine.read_tables(), model.tables)


def test_load_with_other_mapping_advises_retraining(board, model):
    AdaptiveWindow(DESIGN.replace(seed=2)).save("other.npz")
    command = [sys.executable, "-m", "ramscan.cli.main", "load", "other.npz", "--port", board.port]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode
    assert "train --design MODEL" in result.stderr


def test_virtual_board_command_serves_model(model, monkeypatch):
    command = ["virtual-board", "model.npz", "--max-width", "64", "--max-height", "64"]
    with subprocess.Popen(
        [sys.executable, "-m", "ramscan.cli.main", *command], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            port = process.stdout.readline().strip()
            with connect(port, DESIGN, timeout=TIMEOUT_SECONDS) as engine:
                assert_array_equal(engine.read_tables(), model.tables)
                engine.clear()
            run_command("scan model.npz image.png -o golden.npy")
            monkeypatch.setattr(AdaptiveWindow, "segment", None)
            run_command(f"scan model.npz image.png -o board.npy --port {port}")
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert_array_equal(np.load("board.npy"), np.load("golden.npy"))


@pytest.mark.parametrize(
    ("kind", "hardware"),
    [("counts", Hardware()), ("weights", Hardware(beat_features=3, constant_tables=True))],
)
def test_classifier_matches_over_link(kind, hardware):
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(60, 19)), rng.integers(3, size=60)
    fitted = RamClassifier(3, 2, kind, rams=5).fit(values, labels)
    model = fitted.model_
    with VirtualBoard(fitted, hardware) as virtual:
        with connect(virtual.port, fitted) as board:
            assert np.array_equal(board.classify(values), fitted.predict(values))
            if kind == "counts":
                for engine in board, model:
                    engine.train_patterns(-values[:9], labels[:9])
        with connect(virtual.port, model.design) as board:  # which reads the levels back
            assert np.array_equal(board.levels, model.levels)
            assert np.array_equal(board.respond(values), model.respond(values))


def test_colour_model_matches_over_link():
    encoder = {"kind": "neighbour", "channel": "blue-green", "quantile": [0.2, 0.6]}
    model = make_random_model(Design((2, 1), 4, 3, encoder=encoder), 0)
    model.levels, model.offsets = [-40, 9, -3, 70], [0, 2]
    image = make_random_image(model.design, (9, 12), np.random.default_rng(0))
    with VirtualBoard(model, Hardware(16, 16)) as virtual:
        with connect(virtual.port, model.design) as board:
            assert (board.levels.tolist(), board.offsets.tolist()) == ([-40, 9, -3, 70], [0, 2])
            assert np.array_equal(board.segment(image), model.segment(image))
            found = np.bincount(model.winner(model.scan(image)).ravel())
            assert board.label_counts().classes == found.tolist()


def test_board_reports_hardware_options():
    hardware = Hardware(40, 30, 1, fold=2, learning=False, output="labels", inspection=False)
    with VirtualBoard(DESIGN, hardware) as virtual, connect(virtual.port, DESIGN) as engine:
        assert engine.plan.hardware == engine.port.identity.hardware == hardware


def test_board_reports_inspection(board):
    with connect(board.port, DESIGN) as engine:
        assert engine.plan.hardware == BINARY.hardware
        assert engine.plan.hardware.inspection
