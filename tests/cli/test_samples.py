import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from ramscan.golden import AdaptiveWindow, RamClassifier, RamRegressor, evaluate, preset
from ramscan.golden.area import estimate_luts
from ramscan.sim.virtual_board import VirtualBoard

DIGITS = load_digits(n_class=3)
X, Y = DIGITS.data[:160], DIGITS.target[:160] * 5 + 1  # the labels are not the class indices
NAMES = np.array(["=one", "two", "é"])[DIGITS.target[:160]]


@pytest.fixture(scope="module")
def fitted():
    return RamClassifier(4, rams=6, shape=(8, 8)).fit(X[:60], Y[:60])


@pytest.fixture(autouse=True)
def sample_files(ramscan, fitted):
    fitted.save("model.npz")
    np.save("x.npy", X.reshape(-1, 8, 8))
    np.save("y.npy", Y)


@pytest.mark.parametrize("shape", [(64,), (8, 8), (8, 4, 2)], ids=str)
def test_train_matches_python_fit(ramscan, shape):
    np.save("x.npy", X.reshape(-1, *shape))
    out = ramscan("train x.npy --labels y.npy --rams 6 --tuple-size 4 -o new.npz")
    assert "class 0: 1, from 54 samples: " in out
    assert "Validation accuracy: " in out
    expected = RamClassifier(4, rams=6, shape=shape if shape[1:] else None).fit(X, Y)
    assert np.array_equal(RamClassifier.load("new.npz").predict_proba(X), expected.predict_proba(X))


def test_every_engine_matches_predict(ramscan, fitted):
    with VirtualBoard(fitted.model_.design) as board:
        for engine in "", "--engine rtl", f"--port {board.port}":
            assert "160 labels" in ramscan(f"scan model.npz x.npy -o labels.npy {engine}")
            assert np.array_equal(np.load("labels.npy"), fitted.predict(X))
    out = ramscan("simulate model.npz x.npy")
    assert "Simulated 160 samples" in out
    assert "All 480 responses equal" in out


def test_text_labels_survive_adjust(ramscan):
    Path("y.csv").write_text("\r\n".join(["kind", *NAMES, ""]), "utf-8-sig")
    ramscan("train x.npy --labels y.csv --rams 6 -o new.npz")
    ramscan("adjust new.npz --alarm-count 2 -o new.npz")
    ramscan("scan new.npz x.npy -o out.csv")
    with open("out.csv", newline="", encoding="utf-8") as file:
        labels = [row["label"] for row in csv.DictReader(file)]
    expected = RamClassifier.load("new.npz").predict(X)
    assert labels == [label.replace("=", "'=") for label in expected]
    assert set(expected) == set(NAMES)


def test_model_of_fractions_refuses_pixel_values(ramscan):
    RamClassifier(4, rams=6, shape=(8, 8)).fit(X / 16, Y).save("fractions.npz")
    assert "range from 0 to 16" in ramscan.run_failing("scan fractions.npz x.npy -o labels.npy")
    np.save("x.npy", X / 15)
    ramscan("scan fractions.npz x.npy -o labels.npy")


def test_rejected_samples_get_label_minus_one(ramscan):
    ramscan("adjust model.npz --reject 255 -o model.npz")
    assert "rejected 100.0%" in ramscan("scan model.npz x.npy -o labels.npy")
    assert (np.load("labels.npy") == -1).all()


@pytest.mark.parametrize("labels", ["y.npy", "floats.npy", "floats.txt", "table.csv"])
def test_evaluate_matches_scikit_learn_score(ramscan, fitted, labels):
    np.save("floats.npy", Y[:, None].astype(np.float32))
    np.savetxt("floats.txt", Y)
    np.savetxt("table.csv", np.c_[Y * 0, Y], "%d", ",", header="id,Label", comments="")
    scores = json.loads(ramscan(f"evaluate model.npz x.npy --labels {labels} --json"))
    assert scores["accuracy"] == fitted.score(X, Y) < 1
    assert scores == evaluate(fitted, X, Y).as_dict()
    assert "on 160 samples" in ramscan(f"evaluate model.npz x.npy --labels {labels}")


def create_table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"mass": random.normal(size=120), "line": random.choice(["a", "b"], 120)})
    frame.loc[::9, "mass"] = np.nan
    return frame, frame["mass"].fillna(2) + 3 * (frame["line"] == "a")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_table_columns_match_by_name(ramscan, suffix):
    frame, values = create_table()
    labels = np.where(values > 1.5, "007", "1E2")
    getattr(frame.assign(grade=labels), f"to_{suffix}")(f"train.{suffix}")
    getattr(frame.assign(note="x").iloc[:, ::-1], f"to_{suffix}")(f"new.{suffix}")
    assert "column line: 2 categories" in ramscan(f"train train.{suffix} --target grade -o m.npz")
    expected = RamClassifier().fit(frame, labels)
    ramscan(f"scan m.npz new.{suffix} -o labels.npy")
    assert np.array_equal(np.load("labels.npy"), expected.predict(frame))
    scores = json.loads(ramscan(f"evaluate m.npz train.{suffix} --target grade --json"))
    assert scores["accuracy"] == expected.score(frame, labels) > 0.9
    frame[["line"]].to_csv("narrow.csv")
    assert "no column is headed 'mass'" in ramscan.run_failing(
        "scan m.npz narrow.csv -o labels.npy"
    )


def test_regression_on_table(ramscan):
    frame, values = create_table()
    frame.assign(label=values).to_csv("parts.csv", sep=";", decimal=",")
    assert "give --regression" in ramscan.run_failing("train parts.csv -o m.npz")
    assert "Validation: R2 0." in ramscan("train parts.csv --regression --rams 16 -o m.npz")
    expected = RamRegressor(rams=16).fit(frame, values)
    for engine in "golden", "rtl":
        ramscan(f"scan m.npz parts.csv -o values.npy --engine {engine}")
        assert np.array_equal(np.load("values.npy"), expected.predict(frame))
    scores = json.loads(ramscan("evaluate m.npz parts.csv --json"))
    assert scores["r2"] == pytest.approx(expected.score(frame, values))
    assert "All 120 responses equal" in ramscan("simulate m.npz parts.csv")

    frame.assign(label=2 * values).iloc[60:, ::-1].to_csv("later.csv")
    ramscan("train later.csv --design m.npz -o later.npz")
    retrained = RamRegressor.load("later.npz")
    assert retrained.model_.design.fingerprint == expected.model_.design.fingerprint
    assert retrained.score(frame, 2 * values) > 0.8


def test_train_prints_area_within_max_luts(ramscan):
    out = ramscan("train x.npy --labels y.npy --max-luts 150 -o new.npz")
    lut_count = estimate_luts(RamClassifier.load("new.npz"))
    assert f"bare core: {lut_count} six-input LUTs" in out
    assert 75 < lut_count <= 150
    assert "subset" not in out


def test_large_set_validates_on_stratified_subset(ramscan):
    values = np.random.default_rng(0).random((100_000, 2))
    np.save("x.npy", values)
    np.save("y.npy", np.r_[[2] * 8, values[8:, 0] > 0.5])
    out = ramscan("train x.npy --labels y.npy --rams 4 -o new.npz")
    assert "a subset of 25,006 samples" in out
    assert "too little data" not in out


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_compressed_table_matches_plain_table(ramscan, suffix):
    frame, values = create_table()
    path = Path(f"parts.csv.{suffix}")
    frame.assign(label=values).to_csv(path)
    ramscan(f"train {path} --regression --rams 4 -o m.npz")
    ramscan(f"scan m.npz {path} -o values.npy")
    expected = RamRegressor(rams=4).fit(frame, values).predict(frame)
    assert np.array_equal(np.load("values.npy"), expected)
    for content in path.read_bytes()[:-40], b"mass,line,label\n1,a,2\n":
        path.write_bytes(content)
        assert f"not a readable .{suffix} file" in ramscan.run_failing(f"evaluate m.npz {path}")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("scan model.npz a.png -o out.npy", "samples of 64 numbers, not images"),
        ("simulate model.npz a.png", "samples of 64 numbers, not images"),
        ("evaluate model.npz .", "samples of 64 numbers, not images"),
        ("scan photo.npz x.npy -o out.npy", "an image is needed"),
        ("simulate photo.npz x.npy", "an image is needed"),
        ("evaluate photo.npz x.npy", "takes images, not samples"),
        ("scan model.npz x.npy -o out.png", ".npy, .csv or .json"),
        ("scan model.npz x.npy -o x.npy", "overwrite an input"),
        ("scan model.npz x.npy -o out.npy --web", "--web is for images"),
        ("scan model.npz y.npy -o out.npy", "shaped (count, features)"),
        ("scan model.npz narrow.npy -o out.npy", "takes (count, 64) samples"),
        ("scan model.npz scaled.npy -o out.npy", "range from 0 to 1, but in training from 0 to 16"),
        ("scan model.npz cut.npy -o out.npy", "not a readable NumPy array"),
        ("evaluate model.npz x.npy", "give --labels"),
        ("evaluate model.npz x.npy --labels unseen.npy", "unseen.npy: unknown label '12'"),
        ("train x.npy -o new.npz", "give --labels"),
        ("train nan.npy --labels y.npy -o new.npz", "NaN"),
        ("train x.npy --labels narrow.npy -o new.npz", "one label for each of the 160"),
        ("train x.npy --labels long.txt -o new.npz", "one label for each of the 160"),
        ("train x.npy --labels halves.npy -o new.npz", "integers or text"),
        ("train x.npy --labels y.npy -o y.npy", "overwrite an input"),
        ("train x.npy --labels y.npy --preset photo -o new.npz", "--preset is for images"),
        ("train . --regression -o new.npz", "--regression is for samples"),
        ("train x.npy --labels y.npy --design model.npz --rams 5 -o new.npz", "--rams cannot"),
        ("train x.npy --labels y.npy --design photo.npz -o new.npz", "a model of images"),
        ("train . --rams 5 -o new.npz", "--rams is for samples"),
    ],
)
def test_bad_input_is_refused(ramscan, line, cause):
    AdaptiveWindow(preset("photo")).save("photo.npz")
    Image.new("L", (8, 8)).save("a.png")
    bad = {
        "narrow": X[:, 1:],
        "scaled": X / 16,
        "nan": X * np.nan,
        "unseen": Y + 1,
        "halves": Y / 2,
    }
    for name, array in bad.items():
        np.save(name, array)
    np.savetxt("long.txt", np.r_[99, Y])
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:200])
    assert cause in ramscan.run_failing(line)
