import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramscan.golden import UNKNOWN, AdaptiveWindow, evaluate
from ramscan.media import read_image

pytestmark = pytest.mark.usefixtures("stripes")
TRUTH = np.repeat(np.uint8([[0] * 30 + [1] * 50]), 12, axis=0)  # ten columns are wrong
BOTH = "evaluate model.npz both.png --json --mask mask.png"


def read_confusion(ramscan, line):
    return json.loads(ramscan(line))["confusion"]


def compute_confusion(truth):
    scores = evaluate(AdaptiveWindow.load("model.npz"), [read_image("both.png")], [truth])
    return scores.confusion.tolist()


def test_class_directories_are_scored_by_name_and_worst_drawn(ramscan):
    Path("test/down").mkdir(parents=True)
    for name in "across", "down":
        shutil.copy(f"textures/{name}.png", "test/down")
    out = ramscan("evaluate model.npz test -o worst.png")
    assert "Accuracy 50.0% on 3,200 pixels in 2 files" in out
    assert ["1:", "down", "3,200", "50.0%", "100.0%", "50.0%"] in map(str.split, out.splitlines())
    assert "Worst:\n   0.0%  test/down/across.png\n" in out
    is_red = (np.asarray(Image.open("worst.png")) == (220, 0, 0)).all(axis=2)
    assert is_red.sum() == is_red[: len(is_red) // 2].sum() == 256 * 256
    scores = json.loads(ramscan("evaluate model.npz test --json"))
    assert scores["recall"] == [None, 0.5]
    assert scores["files"] == {"test/down/across.png": 0, "test/down/down.png": 1}


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([0, 1], ""),
        ([0, 255], ""),
        ([1, 0], "--class across=1 --class down=0"),
        ([(255, 0, 0), (0, 0, 255)], "--class down=blue --class across=red"),
    ],
)
def test_mask_scores_match_evaluate_function(ramscan, values, options):
    Image.fromarray(np.uint8(values)[TRUTH]).save("mask.png")
    assert read_confusion(ramscan, f"{BOTH} {options}") == compute_confusion(TRUTH)


@pytest.mark.parametrize("values", [[0, 255], [3, 7], [(0, 0, 255), (255, 0, 0)]], ids=str)
def test_mask_trained_model_recognizes_mask_values(ramscan, values):
    Image.fromarray(np.uint8(values)[TRUTH]).save("mask.png")
    ramscan("train both.png --mask mask.png --design design.yaml -o model.npz")
    assert read_confusion(ramscan, BOTH) == compute_confusion(TRUTH)
    Image.fromarray(np.uint8(values)[np.ones_like(TRUTH)]).save("mask.png")
    assert read_confusion(ramscan, BOTH) == compute_confusion(1)


def test_255_stays_unpainted_if_unpainted_in_training(ramscan):
    Image.fromarray(TRUTH * 2).save("mask.png")
    ramscan("train both.png --mask mask.png --design design.yaml -o model.npz")
    Image.fromarray(TRUTH * 255).save("mask.png")
    assert read_confusion(ramscan, BOTH) == compute_confusion(TRUTH * UNKNOWN)


def test_rtl_scores_match_model(ramscan):
    Image.fromarray(TRUTH).save("mask.png")
    assert read_confusion(ramscan, f"{BOTH} --engine rtl") == compute_confusion(TRUTH)


def test_unreadable_file_is_reported_and_skipped(ramscan):
    Path("textures/down.bmp").write_text("damaged")
    status, out, err = ramscan.run("evaluate model.npz textures --json")
    assert (status, json.loads(out)["accuracy"]) == (1, 1)
    assert err.startswith("ramscan: textures/down.bmp: not a readable")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("both.png --mask mask.png", "have 2, which is none of the model's classes"),
        ("both.png --mask mask.png --class dawn=2", "did you mean 'down'"),
        ("both.png --mask textures/down.png", "is 40x40, but both.png is 12x80"),
        ("both.png --mask missing.png", "missing.png: No such file"),
        ("textures -o textures/down.png", "overwrite an input"),
        ("textures -o worst.txt", ".png file"),
        ("textures --unpainted 0", "needs --mask"),
        (".", "unknown class 'both'"),
    ],
)
def test_bad_input_is_refused(ramscan, arguments, cause):
    Image.fromarray(TRUTH * 2).save("mask.png")
    assert cause in ramscan.run_failing(f"evaluate model.npz {arguments}")
