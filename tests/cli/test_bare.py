"""`ramscan verilog --bare`."""

import shutil
from pathlib import Path

import pytest
from exports import run_exported_bench

from ramscan.golden import AdaptiveWindow
from ramscan.golden.area import estimate_luts

STORED_MODELS = Path(__file__).parents[1] / "golden" / "data"


@pytest.fixture(autouse=True)
def model_files(ramscan):
    shutil.copy(STORED_MODELS / "classifier-format-2.npz", "model.npz")
    shutil.copy(STORED_MODELS / "counts-format-1.npz", "video.npz")


def test_stored_model_exports_with_area_estimate(ramscan):
    output = ramscan("verilog model.npz --bare --stages 4 --name sorter -o core")
    assert f"{estimate_luts(AdaptiveWindow.load('model.npz')):,} six-input LUTs" in output
    assert "| Latency | 4 clock cycles |" in Path("core/sorter.md").read_text()
    status, log = run_exported_bench("core")
    assert (status, log[:4]) == (0, "PASS")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("video.npz --bare", "scans images"),
        ("model.npz --bare --fold 2", "fold"),
        ("model.npz --stages 2", "bare core"),
    ],
)
def test_invalid_arguments_are_rejected(ramscan, arguments, message):
    assert message in ramscan.run_failing(f"verilog {arguments} -o core")
