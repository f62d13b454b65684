"""The camera top, as Verilog under cocotb. camera_bench.py holds the scenarios."""

import re
from pathlib import Path

import numpy as np
import pytest
from amaranth_boards.ulx3s import ULX3S_85F_Platform
from cocotb_runs import assert_bench_passes

from ramscan.boards.catalog import find_board
from ramscan.boards.tops.camera.register_map import CameraRegister
from ramscan.boards.tops.camera.top import CameraTop
from ramscan.boards.tops.header import assign_header_pins, is_input
from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.hdl import core_of
from ramscan.support.errors import InputError

PAGE = Path(__file__).parents[3] / "docs" / "camera.md"
HARDWARE = Hardware(40, 12, learning=False, output="overlay")
PLAIN = Design((3, 2), 3, 2, classes=3, encoder="threshold")
POOLED = Design(
    (2, 2), 2, 3, classes=3, table_kind="weights", pooling={"stride": 2, "box": 3},
    encoder={"kind": "neighbour", "offset": [(0, -1)], "level": [0]},
)  # fmt: skip
COLOUR = Design(
    (2, 2), 4, 2, classes=3, encoder={"kind": "mean", "channel": "red-green", "level": 9}
)
ONE_ROW = Design((1, 4), 2, 2, classes=3, encoder="threshold", table_kind="weights")


def make_random_model(design, seed):
    model = AdaptiveWindow(design)
    rng = np.random.default_rng(seed)
    model.tables = rng.integers(0, design.counter_max + 1, design.table_shape)
    model.reject = 10 * seed
    return model


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.full)])
@pytest.mark.parametrize(
    ("design", "scenario"),
    [
        pytest.param(POOLED, "test_steady_video/half_period=5101", id="fast camera"),
        pytest.param(
            POOLED, "test_steady_video/half_period=31337", id="slow camera", marks=pytest.mark.full
        ),
        pytest.param(ONE_ROW, "test_steady_video/half_period=5101", id="one row"),
        pytest.param(PLAIN, "test_overflow_and_recovery", id="overflow", marks=pytest.mark.full),
        pytest.param(PLAIN, "test_resize_and_camera_stall", id="sizes", marks=pytest.mark.full),
        pytest.param(PLAIN, "test_tables_load_between_frames", id="load"),
    ],
)
def test_camera_scenario_passes(design, scenario, simulator, tmp_path, monkeypatch):
    model = make_random_model(design, 1)
    model.save(tmp_path / "first.npz")
    make_random_model(design, 2).save(tmp_path / "second.npz")
    top = CameraTop(core_of(model, HARDWARE), 40_000, 10_000)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    test = {"test_filter": scenario, "extra_env": {"CAMERA_MODELS": str(tmp_path)}}
    assert_bench_passes(top, simulator, tmp_path, test_module="camera_bench", **test)


@pytest.mark.parametrize(
    ("design", "sensor"),
    [
        (COLOUR, "yuyv"),
        (COLOUR, "rgb565"),
        pytest.param(COLOUR, "uyvy", marks=pytest.mark.full),
        pytest.param(PLAIN, "uyvy", marks=pytest.mark.full),
        pytest.param(PLAIN, "rgb565", marks=pytest.mark.full),
    ],
)
def test_two_byte_sensor_matches_model(design, sensor, tmp_path, monkeypatch):
    model = make_random_model(design, 1)
    model.save(tmp_path / "first.npz")
    top = CameraTop(core_of(model, HARDWARE), 40_000, 10_000, sensor)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    environment = {"CAMERA_MODELS": str(tmp_path), "CAMERA_SENSOR": sensor}
    test = {"test_filter": "two_bytes", "extra_env": environment}
    assert_bench_passes(top, "icarus", tmp_path, test_module="camera_bench", **test)


def test_manual_matches_pins_and_registers():
    connector_pins = {
        ball: pin for pin, ball in ULX3S_85F_Platform().connectors["gpio", 0].mapping.items()
    }
    top = CameraTop(core_of(make_random_model(PLAIN, 1), HARDWARE), 150e6)
    expected = [
        (
            name,
            "in" if is_input(top, name) else "out",
            " ".join(map(connector_pins.get, balls)),
            " ".join(balls),
        )
        for name, balls in assign_header_pins(find_board("ulx3s-85f"), top).items()
    ]
    page = PAGE.read_text()
    assert re.findall(r"^\| `(\w+)` \| (in|out) \| (.+?) \| (.+?) \|", page, re.M) == expected
    registers = re.findall(r"^\| `(0x\w+)` \| (\w+) \|", page, re.M)
    assert registers == [(f"0x{register:03X}", register.name) for register in CameraRegister]


def test_incompatible_cores_are_rejected():
    with pytest.raises(InputError, match="needs an encoder"):
        CameraTop(core_of(AdaptiveWindow(Design((2, 2))), HARDWARE), 150e6)
    with pytest.raises(InputError, match='sensor="yuyv"'):
        CameraTop(core_of(AdaptiveWindow(COLOUR), HARDWARE), 150e6)
    with pytest.raises(InputError, match="takes output overlay"):
        CameraTop(core_of(AdaptiveWindow(PLAIN), HARDWARE.replace(output="full")), 150e6)
