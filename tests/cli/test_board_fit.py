"""`train --board`, and the top that `build` chooses for a model in logic."""

import json
from pathlib import Path

import numpy as np
import pytest

from ramscan.boards.catalog import find_board
from ramscan.boards.flow import steps
from ramscan.boards.flow.bare_sizing import estimate_bare_cells
from ramscan.boards.flow.resources import ResourceOverflowError
from ramscan.boards.flow.sizing import Sizing
from ramscan.golden import AdaptiveWindow, InputError, RamClassifier
from ramscan.workflows import fit_for_board


class SynthesisReachedError(Exception):
    """Carries the name of the top's class."""


@pytest.fixture
def stop_at_synthesis(monkeypatch):
    def stop_build(board, chip, directory):
        raise SynthesisReachedError(type(chip.top).__name__)

    monkeypatch.setattr(steps, "write_sources", stop_build)


def make_samples(feature_count=40):
    samples = np.random.default_rng(0).random((120, feature_count)) < 0.5
    return samples, samples[:, :9].sum(axis=1) // 2


@pytest.fixture
def sample_files(ramscan):
    for name, array in zip(("x.npy", "y.npy"), make_samples(), strict=True):
        np.save(name, array)


@pytest.mark.parametrize(
    ("options", "tables", "top"),
    [
        ("--board icebreaker", "constant", "BareTop"),
        ("--board icebreaker --regression", "constant", "BareTop"),
        pytest.param("--board tang-nano-9k", "constant", "LinkTop", marks=pytest.mark.full),
        ("--board ulx3s-85f", "loadable", "LinkTop"),
    ],
)
def test_board_model_builds_without_flags(
    ramscan, sample_files, stop_at_synthesis, options, tables, top
):
    board = options.split()[1]
    out = ramscan(f"train x.npy --labels y.npy -o model.npz {options}")
    assert f"Sized for the {board}, with {tables} tables" in out
    model = AdaptiveWindow.load("model.npz")
    assert model.hardware.get_explicit_options()["fold"] == 1
    if top == "BareTop":
        assert 3000 < estimate_bare_cells(model, find_board(board).family) < 0.8 * 5280
    with pytest.raises(SynthesisReachedError, match=top):
        ramscan.run(f"build model.npz --board {board} -o out")


def test_samples_wider_than_board_are_refused():
    samples, _ = make_samples(6000)
    with pytest.raises(InputError, match="a sample has 6,000 bits"):
        fit_for_board(RamClassifier(), samples[:4], [0, 1, 0, 1], "icebreaker")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("x.npy --labels y.npy --board icebreaker --max-luts 99", "--max-luts cannot go with"),
        ("x.npy --labels y.npy --board nowhere", "nowhere"),
        (". --board icebreaker", "--board is for samples"),
    ],
)
def test_train_rejects_bad_board_options(ramscan, sample_files, arguments, cause):
    assert cause in ramscan.run_failing(f"train {arguments} -o model.npz")


def test_build_chooses_top_for_lut_budget(ramscan, stop_at_synthesis, monkeypatch):
    RamClassifier(max_luts=800).fit(*make_samples()).save("model.npz")
    build = "build model.npz -o out --board"
    for options, top in [
        ("ulx3s-25f", "LinkTop"),
        ("ulx3s-25f --top bare", "BareTop"),
        ("icebreaker", "BareTop"),
    ]:
        with pytest.raises(SynthesisReachedError, match=top):
            ramscan.run(f"{build} {options}")
    assert "does not support --fold 2" in ramscan.run_failing(
        f"{build} icebreaker --top bare --fold 2"
    )
    assert "header pins" in ramscan.run_failing(f"{build} tang-nano-9k --top bare")

    def overflow_link_top(board, chip, directory):
        if (name := type(chip.top).__name__) == "LinkTop":
            raise ResourceOverflowError("logic_cells", 99_999, board.capacity.logic_cells)
        raise SynthesisReachedError(name)

    monkeypatch.setattr(steps, "write_sources", overflow_link_top)
    assert "--top bare should fit" in ramscan.run(f"{build} ulx3s-25f --top link")[2]
    with pytest.raises(SynthesisReachedError, match="BareTop"):
        ramscan.run(f"{build} ulx3s-25f")


def test_bare_top_rejects_image_design(ramscan):
    Path("design.yaml").write_text("preset: small")
    command = "build design.yaml --board icebreaker --top bare -o out"
    assert "scans images" in ramscan.run_failing(command)


@pytest.mark.full
@pytest.mark.parametrize(
    ("options", "top"),
    [("icebreaker", "bare"), ("icebreaker --regression", "bare"), ("tang-nano-9k", "link")],
)
def test_board_model_routes(ramscan, sample_files, options, top):
    board = find_board(options.split()[0])
    ramscan(f"train x.npy --labels y.npy -o model.npz --board {options}")
    ramscan(f"build model.npz --board {board.name} -o out")
    report, model = (
        json.loads(Path("out/report.json").read_text()),
        AdaptiveWindow.load("model.npz"),
    )
    assert report["top"] == top
    assert report["classifications_per_second"] == round(1e6 * report["clock_mhz"])
    estimate = (
        estimate_bare_cells(model, board.family)
        if top == "bare"
        else Sizing(board, model.design, top).estimate_logic_cells(model.hardware)
    )
    assert report["resources"]["logic_cells"]["used"] == pytest.approx(estimate, rel=0.25)
