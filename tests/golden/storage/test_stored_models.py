"""Model files of every format keep their meaning. Never regenerate the files in `data`."""

from pathlib import Path

import numpy as np
import pytest

from ramscan.golden import AdaptiveWindow, Design, Feedback, RamClassifier, Variation, preset

DATA = Path(__file__).parents[1] / "data"
COUNTS = {
    "window": (3, 5),
    "tuple_size": 4,
    "counter_bits": 6,
    "classes": ["brick", "grass", "béton"],
    "encoder": "threshold",
}
WEIGHTS = {
    "window": (3, 3),
    "tuple_size": 5,
    "counter_bits": 8,
    "classes": ["brick", "grass", "gravel"],
    "encoder": [
        {"kind": "neighbour", "level": [-3, 4], "offset": [(0, -1), (-1, 0)]},
        {"kind": "contrast", "level": 0, "size": 4},
        {"kind": "deviation", "level": 8, "size": 4},
    ],
    "pooling": {"stride": 2, "box": 4},
    "table_kind": "weights",
}


@pytest.mark.parametrize(
    ("kind", "settings", "thresholds"), [("counts", COUNTS, (2, 0)), ("weights", WEIGHTS, (0, 12))]
)
def test_format_1_model_loads_and_reproduces_results(kind, settings, thresholds):
    path = DATA / f"{kind}-format-1.npz"
    model = AdaptiveWindow.load(path)
    with np.load(path) as stored, np.load(DATA / "expected.npz") as expected:
        assert stored["format_version"] == 1
        mapping = [row[row >= 0] for row in stored["mapping"]]
        assert model.design == Design(**settings, mapping=mapping)
        assert np.array_equal(model.tables, stored["tables"])
        assert (model.bleach, model.reject) == thresholds
        assert np.array_equal(model.scan(expected["image"]), expected[f"{kind}_responses"])
        assert np.array_equal(model.segment(expected["image"]), expected[f"{kind}_labels"])


@pytest.mark.parametrize(
    ("design", "fingerprint"),
    [
        (preset("paper"), 0x027FE1E3),
        (preset("paper-enhanced"), 0xF5514047),
        (preset("photo"), 0x3F9CD3BE),
        (preset("small"), 0xA399100A),
        (Design((4, 8), 4, 8, 3, feedback=Feedback("carry", 16)), 0x9514F8B2),
        (Design((3, 3), 3, 2, 2, planes=2, table_kind="log_counts"), 0xB721FDCC),
        (AdaptiveWindow.load(DATA / "counts-format-1.npz").design, 0x38DFE424),
        (AdaptiveWindow.load(DATA / "weights-format-1.npz").design, 0x759E88B2),
    ],
)
def test_fingerprint_matches_release_0_1(design, fingerprint):
    assert design.fingerprint == fingerprint


def test_format_2_model_loads_and_reproduces_results():
    model = AdaptiveWindow.load(DATA / "colour-format-2.npz")
    assert (model.design.fingerprint, model.design.variation) == (0x215C46DF, Variation(turn=180))
    assert (model.levels.tolist(), model.offsets.tolist()) == ([-20, 31], [90, 0, 45])
    assert (model.alarm_count, model.reject) == (7, 3)
    assert model.hardware.get_explicit_options() == {"max_width": 640, "lanes": 2}
    with np.load(DATA / "expected-format-2.npz") as expected:
        assert np.array_equal(model.scan(expected["image"]), expected["responses"])
        assert np.array_equal(model.segment(expected["image"]), expected["labels"])


def test_stored_classifier_reproduces_predictions():
    classifier = RamClassifier.load(DATA / "classifier-format-2.npz")
    assert classifier.model_.design.fingerprint == 0x32189286
    with np.load(DATA / "expected-format-2.npz") as expected:
        assert np.array_equal(classifier.predict(expected["samples"]), expected["classes"])
        assert np.allclose(classifier.predict_proba(expected["samples"]), expected["probabilities"])
