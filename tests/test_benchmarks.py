"""The benchmark scripts import, and a regression fails them."""

import json
import math
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
# Only `make bench` installs the two peers.
IMPORT_SCRIPTS = """
import importlib, sys
from unittest.mock import Mock
sys.modules.update({name: Mock() for name in ("cv2", "wisardpkg")})
for name in sys.argv[1:]:
    importlib.import_module(name)
"""


@pytest.fixture
def measure(monkeypatch, tmp_path):
    """The module `measure`, with a temporary baseline file."""
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.delenv("RAMSCAN_UPDATE_BASELINE", raising=False)
    module = import_module("measure")
    monkeypatch.setattr(module, "BASELINE_PATH", tmp_path / "baseline.json")
    module.BASELINE_PATH.write_text('{"example": 100}')
    return module


def test_scripts_import():
    """A subprocess, since the scripts change `sys.path` and the environment."""
    names = [path.stem for path in BENCHMARKS.glob("*.py")]
    assert "golden_model" in names
    subprocess.run([sys.executable, "-c", IMPORT_SCRIPTS, *names], cwd=BENCHMARKS, check=True)


@pytest.mark.parametrize(
    ("tolerance", "passing", "failing"),
    [
        ("SPEEDUP", [67, 1000], [50, math.nan, math.inf]),
        ("TIME_RATIO", [1, 150], [200, math.nan]),
        ("ACCURACY_PERCENT", [99.6], [99]),
        ("AT_LEAST", [100], [99.9]),
        ("AT_MOST", [100], [100.1]),
    ],
)
def test_measurement_fails_only_on_regression(measure, capsys, tolerance, passing, failing):
    for value in passing + failing:
        passed = measure.report_measurement("example", value, getattr(measure, tolerance))
        assert passed == (value in passing)
        assert ("REGRESSED" in capsys.readouterr().out) != passed
    assert json.loads(measure.BASELINE_PATH.read_text()) == {"example": 100}


def test_update_records_value_and_keeps_other_baselines(measure, monkeypatch):
    monkeypatch.setenv("RAMSCAN_UPDATE_BASELINE", "1")
    assert measure.report_measurement("added", 2.5, measure.SPEEDUP)
    assert json.loads(measure.BASELINE_PATH.read_text()) == {"added": 2.5, "example": 100}


def test_script_exit_status_reports_regression(measure, monkeypatch):
    link = import_module("link")
    monkeypatch.setattr(link, "CASES", [(link.BINARY, 4, 1024, 0.002)])
    monkeypatch.setenv("RAMSCAN_UPDATE_BASELINE", "1")
    assert link.main() == 0
    monkeypatch.delenv("RAMSCAN_UPDATE_BASELINE")
    assert link.main() == 0

    baselines = json.loads(measure.BASELINE_PATH.read_text())
    baselines["link: train (binary, 1024 B, 2 ms), utilization"] += 0.05
    measure.BASELINE_PATH.write_text(json.dumps(baselines))
    assert link.main() == 1
