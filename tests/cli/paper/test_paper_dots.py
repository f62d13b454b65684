"""`ramscan paper dots`, and the paper's claims."""

import dataclasses
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden.dots import dot_pattern_features, experiment, stimuli

compare_operators = experiment.compare_operators


@cache
def get_comparison(layout, seed):
    return compare_operators(layout, seed)


@pytest.fixture(autouse=True)
def _cached_comparison(monkeypatch):
    monkeypatch.setattr(
        experiment, "compare_operators", lambda *arguments: get_comparison(*arguments[:2])
    )


@pytest.mark.parametrize("layout", ["lattice", "irregular"])
def test_ranking_holds_and_dot_features_segment_mosaic(ramscan, layout):
    printed = json.loads(ramscan("paper dots --json"))
    assert not list(Path().iterdir())
    assert printed["published"]["gabor"] == {"average": 8.83, "minimum": 1.02, "maximum": 32.38}
    dots, gabor, cooccurrence = (printed[layout][n] for n in ("dots", "gabor", "cooccurrence"))
    assert len(dots["distances"]) == len(printed["pairs"]) == 36
    assert dots["average"] > gabor["average"] > cooccurrence["average"]
    assert dots["minimum"] > 10
    assert dots["accuracy"] >= 0.9

    # Pooling inflates the baselines' averages, but not their worst pairs or their segmentations.
    for name in ("gabor", "cooccurrence"):
        pooled = printed[layout][f"{name}_pooled"]
        assert pooled["average"] > 3 * printed[layout][name]["average"]
        assert pooled["minimum"] < 10
        assert pooled["accuracy"] < 0.8


def test_command_prints_published_values_and_draws_figures(ramscan):
    printed = " ".join(ramscan("paper dots").split())
    assert (
        f"dot pattern {get_comparison('lattice', 0).scores['dots'].summary.average:.1f}" in printed
    )
    for text in ("29.51 / 5.47 / 159.35", "Gabor, pooled", "images are lost", "ridge of 1e-06"):
        assert text in printed
    figures = sorted(Path("ramscan-paper-dots").iterdir())
    assert [figure.name[:7] for figure in figures] == ["figure1", "figure2", "figure3"]
    for figure in figures:
        with Image.open(figure) as image:
            assert np.std(image) > 50


@pytest.mark.parametrize(
    ("substitute", "message"), [("cooccurrence", "ranking"), ("gabor_pooled", "90%")]
)
def test_failed_claim_fails_command(ramscan, monkeypatch, substitute, message):
    real = get_comparison("lattice", 0)
    failing = dataclasses.replace(real, scores=real.scores | {"dots": real.scores[substitute]})
    monkeypatch.setattr(experiment, "compare_operators", lambda *_: failing)
    assert message in ramscan.run_failing("paper dots --json")


def test_invalid_options_are_rejected(ramscan):
    assert "no circuit" in ramscan.run_failing("paper dots --engine rtl")
    assert "seed" in ramscan.run_failing("paper dots --seed -1")


def test_figure_1_detects_each_dot_in_one_channel():
    for column, stages in zip(
        (14, 30, 49, 72), stimuli.compute_stage_images(stimuli.draw_shapes()).values(), strict=True
    ):
        winners = stages[stimuli.STAGES.index("winner-take-all")]
        assert np.argwhere(winners).tolist() == [[22, column], [54, column]]


def test_figure_2_responds_only_to_dot_patterns():
    nothing, sparse, patch = map(dot_pattern_features, stimuli.draw_patterns().values())
    assert not nothing.any()
    assert 0 < sparse[..., 7].max() < 0.2
    assert patch[160, 110, 7] > 0.8
    assert patch[:, 310:, 7].max() < 0.01
