import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import UNKNOWN, AdaptiveWindow, fit_good_only, load_design, preset
from ramscan.golden.inspection import good_only
from ramscan.media import read_image
from ramscan.media.demo_scene import TEXTURES
from ramscan.media.demo_surface import write_surface
from ramscan.media.labelled import subsampling

GOOD_ONLY = "train good --good-only -o model.npz"


@pytest.fixture(autouse=True)
def surface(ramscan):
    write_surface(Path())


@pytest.fixture
def fit_arguments(monkeypatch):
    """The arguments of the last call of `fit_good_only`, which is mocked."""
    arguments = {}

    def fit(images, design, **options):
        arguments.update(images=images, design=design, **options)
        model = AdaptiveWindow(design or preset("inspect"))
        rates = 0.01, 1, 0.05, 12, (3,), 100
        scores = (5, 50), {"black": 90, "blank": 7}
        return good_only.GoodOnlyFit(model, *rates, False, len(images), *scores)

    monkeypatch.setattr(good_only, "fit_good_only", fit)
    return arguments


def test_good_only_command_matches_fit_good_only(ramscan):
    images = [read_image(path) for path in sorted(Path("good").iterdir())]
    Path("good/later/still").mkdir(parents=True)
    shutil.move("good/11.png", "good/later/still")
    Path("design.yaml").write_text("preset: inspect\nrams: 2\nhardware: {max_width: 256}")
    out = ramscan(f"{GOOD_ONLY} --design design.yaml --false-alarms 10% --alarm-count 5")
    fit = fit_good_only(images, load_design("design.yaml")[0], false_alarms=0.1)
    model = AdaptiveWindow.load("model.npz")
    assert np.array_equal(model.defect_scores(images[0]), fit.model.defect_scores(images[0]))
    assert (model.alarm_count, model.hardware.max_width) == (5, 256)
    assert f"false positives on about {100 * fit.false_alarms:.2g}% of good images" in out


def test_false_positive_rate_is_per_full_image_after_subsampling(
    ramscan, fit_arguments, monkeypatch
):
    monkeypatch.setattr(subsampling, "MAX_PIXELS", 12 * 64 * 64)
    monkeypatch.setattr(subsampling, "_MIN_SIDE", 32)
    out = ramscan(GOOD_ONLY)
    assert (fit_arguments["images"][0].shape, fit_arguments["area"]) == ((64, 64), 128 * 128)
    assert fit_arguments["design"] is None
    assert "That is an estimate" in out
    assert "Are they good?\n  good/03.png" in out
    out = ramscan(f"{GOOD_ONLY} --area 4096x10 --false-alarms 0.005 --threshold 9")
    assert (fit_arguments["area"], fit_arguments["false_alarms"]) == (40960, 0.005)
    assert "your threshold, 9, so that rate does not hold" in out
    assert "Recall at threshold 9: 50% of 2 small synthetic defects" in out
    assert "marked: black\n" in out
    assert "below your threshold: blank\n" in out


def test_threshold_without_recall_is_refused(ramscan, fit_arguments):
    assert "recall on synthetic defects is 0.0%" in ramscan.run_failing(
        f"{GOOD_ONLY} --threshold 50"
    )
    assert not Path("model.npz").exists()


@pytest.mark.parametrize("options", ["", "--false-alarms 0.5% --area 4096x1000"])
def test_demo_defects_are_all_marked(ramscan, options):
    out = ramscan(f"{GOOD_ONLY} {options}")
    model = AdaptiveWindow.load("model.npz")
    for directory, expected in ("test/defect", True), ("test/good", False):
        marked = [model.segment(read_image(path)).any() for path in Path(directory).iterdir()]
        assert marked == [expected] * 4
    assert "e+" not in out
    assert ("about 100% of good areas" in out) == bool(options)


def test_good_only_uses_colour_when_present(ramscan, fit_arguments):
    for path in Path("good").iterdir():
        Image.fromarray(read_image(path, colour=True) // np.uint8([1, 2, 3])).save(path)
    assert "--preset inspect learns in grey" in ramscan(GOOD_ONLY)
    assert {image.ndim for image in fit_arguments["images"]} == {3}


@pytest.mark.parametrize("values", [(0, 255), (255, 0), (0, 1)], ids=str)
def test_real_defects_are_rarer_value_and_excluded_from_good(ramscan, fit_arguments, values):
    masks = {path: read_image(path) // 255 for path in sorted(Path("masks").iterdir())}
    for path, mask in masks.items():
        Image.fromarray(np.uint8(values)[mask]).save(path)
    ramscan("train test --good-only --defects test/defect --mask masks -o model.npz")
    assert len(fit_arguments["images"]) == len(fit_arguments["defect_images"]) == 4
    assert np.array_equal(fit_arguments["defect_masks"], list(masks.values()))
    out = ramscan("train test --good-only -o model.npz")
    assert "defective images: test/defect/12.png and 3 more" in out
    assert len(fit_arguments["images"]) == 4


def test_numbered_images_suggest_good_only(ramscan):
    assert "give --good-only" in ramscan("train test/good --preset paper -o model.npz")
    Path("design.yaml").write_text("preset: paper\nclasses: [defect, good]")
    assert "classes: [good, defect]" in ramscan("train test --design design.yaml -o model.npz")


def test_validation_report_applies_offsets(ramscan):
    Path("design.yaml").write_text("preset: small\ntable_kind: log_counts")
    out = ramscan("train test --design design.yaml --threshold -60000 -o model.npz")
    assert AdaptiveWindow.load("model.npz").offsets.tolist() == [0, 60000]
    assert "good, from 12.png and 3 more: 0.0% validation recall" in out
    assert "defect, from 12.png and 3 more: 100.0% validation recall" in out


def test_other_class_is_labelled_unknown_and_scored_correct(ramscan):
    Path("known").mkdir()
    for name in "brick", "grass":
        shutil.copy(TEXTURES / f"{name}.png", "known")
    out = ramscan("train known --other --preset small -o model.npz")
    assert "% unknown\nclass 2: other, from synthetic textures" in out
    Image.new("L", (64, 64), 255).save("known/white.png")
    assert "grass 0.0%, unknown 100.0%" in ramscan("scan model.npz known/white.png -o white.npy")
    assert (np.load("white.npy") == UNKNOWN).all()
    ramscan("scan model.npz known/white.png -o white.png --overlay")
    assert np.ptp(read_image("white.png", colour=True)[:64, :64]) == 0
    scores = json.loads(ramscan("evaluate model.npz known --json -o worst.png"))
    assert (scores["recall"][2], scores["rejected"]) == (1, [0, 0, 0])
    assert scores["remarks"] == ["Took white as other"]
    Path("known/white.png").rename("known/other.png")
    out = ramscan("train known --other --preset paper -o model.npz")
    assert "class 2: other, from other.png" in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("one", "give --good-only"),
        ("good/00.png --mask blank.png", "give --good-only"),
        ("good --false-alarms 1%", "--false-alarms needs --good-only"),
        ("good --good-only --false-alarms 5", "as 1% or 0.01"),
        ("good --good-only --area 1m", "--area takes pixels"),
        ("good --good-only --other", "--other cannot go with"),
        ("good --good-only --preset paper", "tables of weights"),
        ("good --good-only --mask masks", "--defects"),
        ("good --good-only --defects test/defect", "need masks"),
        ("good --good-only --offset bad=1", "unknown class 'bad'"),
        ("empty --good-only", "has no images"),
        ("missing --good-only", "No such file"),
    ],
)
def test_bad_input_is_refused(ramscan, arguments, cause):
    shutil.copytree("good", "one/cloth")
    Path("empty").mkdir()
    Image.new("L", (128, 128)).save("blank.png")
    assert cause in ramscan.run_failing(f"train {arguments} -o model.npz")
