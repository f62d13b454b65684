"""The commands that simulate or export the circuit."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.cli.common.core_source import load_source
from ramscan.golden import AdaptiveWindow, Hardware
from ramscan.hdl import export_core

pytestmark = pytest.mark.usefixtures("stripes")


def read_directory(directory):
    files = [path for path in Path(directory).rglob("*") if path.is_file()]
    return {path.relative_to(directory): path.read_bytes() for path in files}


def test_rtl_scan_matches_model(ramscan, monkeypatch):
    ramscan("scan model.npz both.png textures -o golden --format npy")
    monkeypatch.setattr(AdaptiveWindow, "segment", None)
    ramscan("scan model.npz both.png textures -o rtl --format npy --engine rtl")
    assert read_directory("rtl") == read_directory("golden")


@pytest.mark.parametrize("simulator", ["compiled", "amaranth"])
def test_simulate_counts_responses_and_writes_waveforms(ramscan, simulator):
    out = ramscan(f"simulate model.npz both.png --simulator {simulator} --vcd waves.vcd")
    assert "Simulated 960 pixels" in out
    assert f"All {9 * 77 * 2:,} responses equal" in out
    assert "$enddefinitions" in Path("waves.vcd").read_text()


@pytest.mark.parametrize("line", ["simulate model.npz both.png", "demo"])
def test_mismatch_fails_command(ramscan, monkeypatch, line):
    def scan_with_mismatch(model, image, original_scan=AdaptiveWindow.scan):
        responses = original_scan(model, image)
        responses[3, 5, 1] += 1
        return responses

    monkeypatch.setattr(AdaptiveWindow, "scan", scan_with_mismatch)
    assert "row 3, column 5" in ramscan.run_failing(line)


def test_verilog_applies_hardware_options(ramscan):
    flags = "--max-width 64 --max-height 48 --read-latency 1 --no-learning --core-output labels"
    out = ramscan(f"verilog model.npz -o core --name sorter {flags}")
    hardware = Hardware(64, 48, read_latency=1, learning=False, output="labels")
    files = export_core(AdaptiveWindow.load("model.npz"), "expected", hardware, "sorter")
    assert read_directory("core") == read_directory("expected")
    assert out.count("Wrote core") == len(files)


def test_image_updates_exported_core(ramscan):
    ramscan("verilog model.npz -o core --max-width 64 --max-height 48")
    before, model = read_directory("core"), AdaptiveWindow.load("model.npz")
    model.tables = np.roll(model.tables, 1, axis=1)
    model.save("retrained.npz")
    ramscan("image retrained.npz core -o new")
    assert read_directory("core") == before
    ramscan("image retrained.npz core")
    export_core(model, "expected", Hardware(64, 48))
    assert (
        before
        != read_directory("core")
        == read_directory("expected")
        == before | read_directory("new")
    )
    assert "export a core" in ramscan.run_failing("image retrained.npz new")


def test_load_source_applies_flags_and_detects_models():
    Path("design.yaml").write_text("window: 4x4\nhardware: {max_width: 64, max_height: 48}")
    _, model, hardware = load_source(Path("design.yaml"), {"max_height": 32})
    assert hardware == Hardware(max_width=64, max_height=32)
    assert not np.any(model.tables)
    assert np.any(load_source(Path(shutil.copy("model.npz", "model")), {}).model.tables)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulate model.npz tiny.png", "tiny.png: the image, 3x3, is smaller"),
        ("simulate model.npz both.png --vcd both.png", "overwrite an input"),
        ("verilog cut.npz -o core", "cut.npz is damaged"),
        ("verilog both.png -o core", "both.png is not a YAML design"),
        ("verilog model.npz -o both.png", "both.png is a file"),
        ("verilog model.npz -o core --max-width 0", "max_width"),
        ("verilog model.npz -o core --lanes 3", "lanes must be a power of two"),
        ("verilog model.npz -o core --fold 3", "fold must be a power of two"),
        ("verilog model.npz -o core --name 'my core'", "my core"),
        ("demo -o both.png", "both.png is a file"),
    ],
)
def test_bad_input_is_refused(ramscan, line, cause):
    Image.new("1", (3, 3)).save("tiny.png")
    Path("cut.npz").write_bytes(Path("model.npz").read_bytes()[:200])
    assert cause in ramscan.run_failing(line)
