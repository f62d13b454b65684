"""Dot-pattern features as the circuit's planes: examples/dot_mosaic.py."""

import importlib.util
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from conformance import VERILOG_SIMULATORS

from ramscan.sim import simulate


@pytest.fixture(scope="module")
def example():
    path = Path(__file__).parents[2] / "examples" / "dot_mosaic.py"
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.create_model_and_mosaic = cache(module.create_model_and_mosaic)
    return module


@pytest.mark.parametrize("layout", ["lattice", pytest.param("irregular", marks=pytest.mark.full)])
def test_mosaic_segmentation_matches_model(example, layout, tmp_path, capsys):
    assert example.main(["--layout", layout, "-o", str(tmp_path / "labels.npy")]) == 0
    assert "All 5,308,416 responses" in capsys.readouterr().out
    model, planes, truth = example.create_model_and_mosaic(layout, 0)
    labels = np.load(tmp_path / "labels.npy")
    assert np.array_equal(labels, model.segment(planes))
    assert np.mean(labels == truth) >= 0.95


@pytest.mark.parametrize("simulator", VERILOG_SIMULATORS)
def test_verilog_matches_model_at_texture_junction(example, simulator):
    model, planes, _ = example.create_model_and_mosaic("lattice", 0)
    crop = planes[240:272, 240:272]
    assert len(np.unique(model.segment(crop))) >= 4
    responses = simulate(model, crop, simulator=simulator, stalls=0.2)
    np.testing.assert_array_equal(responses, model.scan(crop))
