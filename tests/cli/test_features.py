"""`ramscan features` and `ramscan cluster`."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import dots

PIXELS = np.hstack([dots.dot_texture(dots.NINE_TEXTURES[n], 96) for n in (0, 2)])
TRUTH = np.indices(PIXELS.shape)[1] // 96


@pytest.fixture(autouse=True)
def _image(ramscan):
    Image.fromarray(PIXELS).save("dots.png")


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("dots", dots.dot_pattern_features),
        ("gabor", dots.gabor_energy_features),
        ("cooccurrence", dots.cooccurrence_features),
    ],
)
def test_commands_match_library_for_each_operator(ramscan, name, operator):
    ramscan(f"features dots.png --operator {name} -o out")
    assert np.array_equal(np.load("out/features.npy"), operator(PIXELS))
    with Image.open("out/features.png") as sheet:
        assert len(sheet.getcolors()) > 100

    ramscan(f"cluster dots.png --operator {name} -k 3 -o out")
    with Image.open("out/clusters.png") as image:
        assert np.array_equal(image, np.load("out/clusters.npy"))
        assert np.unique(image).tolist() == [0, 1, 2]


def test_directory_output_includes_spots(ramscan):
    ramscan("features dots.png -o out")
    table, spots = (
        np.genfromtxt("out/spots.csv", delimiter=",", names=True),
        dots.find_spots(PIXELS),
    )
    for field in ("row", "column", "sigma", "polarity"):
        np.testing.assert_allclose(table[field], spots[field], atol=1e-3)


def test_set_option_overrides_settings(ramscan):
    ramscan("features dots.png -o F.NPY --set sigmas=2,3 --set 'zetas=[4]' --set literal=True")
    settings = dots.DotSettings(sigmas=(2, 3), zetas=4, literal=True)
    assert np.array_equal(np.load("F.NPY"), dots.dot_pattern_features(PIXELS, settings))


def test_truth_accuracy_is_independent_of_file_format(ramscan):
    np.save("truth.npy", TRUTH)
    Image.fromarray(TRUTH.astype(np.uint16)).save("deep.png")
    same_grey = np.array([(255, 0, 0), (0, 130, 0)], np.uint8)
    Image.fromarray(same_grey[TRUTH]).save("colours.png")
    for truth in ("truth.npy", "deep.png", "colours.png"):
        printed = ramscan(f"cluster dots.png -o labels.npy --truth {truth}")
        accuracy = dots.segmentation_accuracy(np.load("labels.npy"), TRUTH)
        assert accuracy > 0.95
        assert f"{accuracy:.1%} of the pixels agree" in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("features missing.png -o out", "missing.png"),
        ("features damaged.npy -o out", "not a readable"),
        ("features dots.png -o dots.png", "overwrite"),
        ("features dots.png -o out.jpg", r"\.png file"),
        ("features dots.png -o out --set sigma=2", "did you mean 'sigmas'"),
        ("features dots.png -o out --set sigmas", "NAME=VALUE"),
        ("features dots.png -o out --set beta=nan", "beta must be"),
        ("cluster dots.png -o out -k 0", "--clusters"),
        ("cluster flat.png -o out", "no pattern of dots"),
        ("cluster dots.png -o out --truth flat.png", "is 30x40, but"),
        ("cluster dots.png -o out --truth dots.png", "one flat colour"),
        ("cluster dots.png -o out --truth damaged.npy", "not a readable"),
        ("cluster dots.png -o out --truth empty.npy", "not a readable"),
    ],
)
def test_invalid_input_gives_one_line_error(ramscan, line, message):
    Image.new("L", (40, 30), 128).save("flat.png")
    Path("damaged.npy").write_text("not an array")
    Path("empty.npy").touch()
    assert re.search(message, ramscan.run_failing(line))
