"""The soak counts what it compares, and stops at a difference."""

import math
import os
from pathlib import Path
from unittest import mock

import numba
import numpy as np
import pytest
from link_designs import BINARY
from sample_models import create_sample_model

from ramscan.golden import AdaptiveWindow


@pytest.fixture
def soak(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    monkeypatch.setattr("gc.set_threshold", lambda *_: None)
    with mock.patch.dict(os.environ):
        os.environ["NUMBA_NUM_THREADS"] = str(numba.config.NUMBA_NUM_THREADS)
        import soak
    return soak


def test_bare_check_detects_wrong_label(soak, monkeypatch):
    model = create_sample_model("shared_weights")
    soak.check_bare_core(model, np.random.default_rng(0))
    classify = AdaptiveWindow.classify
    monkeypatch.setattr(AdaptiveWindow, "classify", lambda *args: np.roll(classify(*args), 1))
    with pytest.raises(AssertionError, match="bare core"):
        soak.check_bare_core(model, np.random.default_rng(0))


@pytest.mark.full
def test_trial_reaches_window_count_and_detects_wrong_label(soak, monkeypatch):
    trial = soak.Trial(1, BINARY, 0.3)
    assert 20_000 <= soak.run_trial(trial, 20_000, math.inf)[0] < 40_000
    assert soak.run_trial(trial, 20_000, deadline=0) == (0, 0)

    def one_wrong(model, responses, right=AdaptiveWindow.winner):
        labels = right(model, responses).copy()
        labels.flat[-1] ^= labels.size > 1000
        return labels

    monkeypatch.setattr(AdaptiveWindow, "winner", one_wrong)
    with pytest.raises(AssertionError, match="winners"):
        soak.run_trial(trial, 20_000, math.inf)
