import csv
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_wine

from ramscan.golden import RamClassifier, RamRegressor, held_back_samples
from ramscan.golden.area import estimate_luts
from ramscan.workflows.sweep.dataset import SampleDataset

WINE = load_wine(as_frame=True)
X, Y = WINE.data, np.array(["low", "=mid", "high"])[WINE.target]
MANUAL = Path(__file__).parents[2] / "docs" / "sweeps.md"


@pytest.fixture(autouse=True)
def sample_files(ramscan):
    table = X.assign(grade=Y)
    table[::2].to_csv("parts.csv", index=False)
    table.assign(note="x").iloc[1::2, ::-1].to_csv("parts-test.csv", index=False)
    np.save("x.npy", X.to_numpy()[:, 1:])
    np.save("y.npy", X["alcohol"].to_numpy())


def run_sweep_text(ramscan, text):
    Path("sweep.yaml").write_text(text)
    out = ramscan("sweep sweep.yaml --jobs 1")
    with open("sweep-results/results.csv", encoding="utf-8-sig", newline="") as file:
        return out, list(csv.DictReader(file))


@pytest.mark.full
def test_manual_example_saves_measured_models(ramscan):
    example = re.search(r"```yaml\n(samples:.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    _, rows = run_sweep_text(ramscan, example)
    assert len(rows) == 6
    for row in rows:
        classifier = RamClassifier.load(f"sweep-results/models/{row['point']}.npz")
        assert classifier.tuple_size == int(row["tuple_size"])
        assert float(row["accuracy"]) == classifier.score(X[1::2], Y[1::2]) > 0.7
        assert int(row["LUTs"]) == estimate_luts(classifier) <= int(row["max_luts"])
        assert float(row["accuracy on =mid"]) > 0.5
    assert max(rows, key=lambda row: (float(row["accuracy"]), -int(row["LUTs"])))["best"] == "True"

    cache = {path: path.stat().st_mtime_ns for path in Path("sweep-results/finished").iterdir()}
    assert (
        run_sweep_text(ramscan, example.replace(", 200, 400", ""))[1][1]["LUTs"] == rows[1]["LUTs"]
    )
    assert {path: path.stat().st_mtime_ns for path in cache} == cache
    assert {path.name for path in Path("sweep-results/models").iterdir()} == {"1.npz", "2.npz"}


def test_regression_uses_validation_split_and_lists_impossible_point(ramscan):
    text = "samples: x.npy\nlabels: y.npy\nregression: true\ngrid: {max_luts: [1, 300]}"
    out, (impossible, row) = run_sweep_text(ramscan, text)
    expected = held_back_samples(RamRegressor(max_luts=300), np.load("x.npy"), np.load("y.npy"))
    assert float(row["R2"]) == expected.r2
    assert (impossible["best"], row["best"]) == ("False", "True")
    assert "too few" in out
    assert RamRegressor.load("sweep-results/models/2.npz").max_luts == 300


def test_cache_key_covers_target_and_both_files():
    def get_cache_key(target="grade", regression=False):
        files = (Path("parts.csv"), None), (Path("parts-test.csv"), None)
        return b"".join(SampleDataset(*files, target, regression).iter_bytes())

    keys = [get_cache_key(), get_cache_key("ash", True), get_cache_key("hue", True)]
    for path in map(Path, ["parts.csv", "parts-test.csv"]):
        path.write_text("\n".join(path.read_text().splitlines()[:-1]))
        keys.append(get_cache_key())
    assert len(set(keys)) == 5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("grid: {max_lut: [9]}", "did you mean 'max_luts'"),
        ("grid: {window: [2x2]}", "unknown grid setting 'window'"),
        ("regression: true\ngrid: {bleach: [1]}", "regression parameter 'bleach'"),
        ("target: 007\ngrid: {rams: [1]}", "no column is headed '007'"),
        ("target: grade\ntest: x.npy\ngrid: {rams: [1]}", "takes (count, 13) samples"),
        ("test_labels: y.npy\ngrid: {rams: [1]}", "needs `test`"),
        ("textures: .\ngrid: {rams: [1]}", "unknown sweep setting 'textures'"),
    ],
    ids=range(7),
)
def test_invalid_sweep_file_raises(ramscan, text, cause):
    Path("sweep.yaml").write_text(f"samples: parts.csv\n{text}")
    assert cause in ramscan.run_failing("sweep sweep.yaml")
