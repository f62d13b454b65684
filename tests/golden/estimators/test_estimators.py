"""What both estimators share: weights, missing values, categories and `design=`."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import load_wine, make_friedman1
from sklearn.utils.estimator_checks import check_estimator

from ramscan.golden import AdaptiveWindow, InputError, RamClassifier, RamRegressor, evaluate
from ramscan.golden.estimators.duplicates import merge_duplicates
from ramscan.sim import verify

WINE = load_wine(return_X_y=True)


def create_table(count, seed):
    """The label depends on a category and on whether a value is missing."""
    random = np.random.default_rng(seed)
    lines, is_missing = random.integers(12, size=count), random.random(count) < 0.3
    frame = pd.DataFrame(
        {
            "line": [f"L{line}" for line in lines],
            "mass": pd.array(np.where(is_missing, np.nan, random.normal(size=count)), "Float64"),
            "shift": pd.Categorical(random.integers(3, size=count)),
            "serial": [f"S{seed}-{index}" for index in range(count)],
            "is_new": random.random(count) < 0.5,
            "width": random.normal(size=count),
        }
    )
    return frame, (lines % 2 == 0) | is_missing


@pytest.fixture(scope="module")
def table_classifier():
    return RamClassifier(rams=8).fit(*create_table(2400, 0))


def test_categories_and_missing_values_are_learned(table_classifier):
    assert table_classifier.score(*create_table(300, 1)) > 0.98
    lines, _, shifts, serials, *_ = table_classifier.model_.design.features.sample_schema.categories
    assert np.count_nonzero(np.diff([int(name[1:]) % 2 for name in lines])) == 1
    assert (sorted(shifts), serials) == (["0", "1", "2"], ())


def test_every_engine_takes_dataframe(table_classifier, tmp_path):
    frame, _ = create_table(20, 2)
    table_classifier.save(tmp_path / "model.npz")
    engine, expected = AdaptiveWindow.load(tmp_path / "model.npz"), table_classifier.predict(frame)
    for samples in (
        frame,
        frame.to_numpy(),
        frame.to_numpy().tolist(),
        table_classifier.encode(frame),
    ):
        assert np.array_equal(engine.classify(samples), expected)
    assert np.array_equal(verify(engine, frame).responses.reshape(20, -1), engine.respond(frame))


def test_unseen_category_and_every_null_count_as_missing(table_classifier):
    frame = create_table(1, 3)[0].iloc[[0] * 4].astype(object)
    frame["line"] = np.array(["unseen", None, pd.NA, np.nan], object)
    frame["width"] = np.array([np.nan, None, pd.NA, np.nan], object)
    assert len(np.unique(table_classifier.quantise(frame), axis=0)) == 1


def test_text_among_numbers_is_refused(table_classifier):
    frame, labels = create_table(40, 0)
    frame["width"] = [*frame["width"][1:], "broken"]
    with pytest.raises(InputError, match=r"'width' mixes numbers and text.*broken"):
        RamClassifier().fit(frame, labels)
    with pytest.raises(InputError, match=r"'width' must hold numbers.*broken"):
        table_classifier.predict(frame)


def test_duplicates_merge_in_any_order_and_dtype():
    values = np.array([[1, np.nan], [0.0, 2], [1, -np.nan], [-0.0, 2], [0, 2], [5, 5]])
    targets, weights = np.uint8([0, 0, 0, 0, 1, 1]), np.array([1.0, 2, 3, 4, 7, 0])
    merged = merge_duplicates(values, targets, weights)
    assert sorted(merged[2]) == [4, 6, 7]
    reverse = merge_duplicates(values[::-1].astype(np.float32), targets[::-1], weights[::-1])
    np.testing.assert_equal(merged, reverse)


def test_class_weight_raises_recall_and_is_saved(tmp_path):
    random = np.random.default_rng(0)
    labels = (random.random(3000) < 0.1).astype(int)
    values = random.normal(size=(3000, 2)) + labels[:, None] * 0.7
    plain, balanced, explicit = (
        RamClassifier(rams=8, class_weight=weight).fit(values[:1500], labels[:1500])
        for weight in (None, "balanced", {1: 9})
    )
    positives = values[1500:][labels[1500:] == 1]
    for weighted in balanced, explicit:
        assert weighted.predict(positives).mean() > plain.predict(positives).mean() + 0.25
        weighted.save(tmp_path / "model.npz")
        assert RamClassifier.load(tmp_path / "model.npz").get_params() == weighted.get_params()


def test_regressor_passes_estimator_checks():
    check_estimator(RamRegressor(), on_skip=None)


def test_regressor_is_scored_and_saved(tmp_path):
    values, targets = make_friedman1(1200, 5, random_state=0)
    regressor = RamRegressor().fit(values[:900], targets[:900])
    regressor.save(path := tmp_path / "model.npz")
    predicted, expected = RamRegressor.load(path).predict(values[900:]), targets[900:]
    assert np.array_equal(predicted, regressor.predict(values[900:]))
    scores = evaluate(AdaptiveWindow.load(path), values[900:], expected)
    assert scores.r2 == pytest.approx(metrics.r2_score(expected, predicted))
    assert scores.rmse == pytest.approx(metrics.root_mean_squared_error(expected, predicted))
    assert scores.mae == pytest.approx(metrics.mean_absolute_error(expected, predicted))
    assert scores.r2 > 0.85
    with pytest.raises(InputError, match="not one that a RamClassifier saved"):
        RamClassifier.load(path)


def test_design_takes_estimator_model_or_path(tmp_path):
    first = RamClassifier(rams=8).fit(WINE[0][::2], WINE[1][::2])
    first.save(path := tmp_path / "first.npz")
    for design in first, first.model_, path, str(path):
        second = clone(RamClassifier(design=design)).fit(WINE[0][1::2], WINE[1][1::2])
        assert second.model_.design.fingerprint == first.model_.design.fingerprint


def test_design_refuses_reordered_columns(table_classifier):
    frame, labels = create_table(40, 4)
    with pytest.raises(InputError, match="expected the order"):
        RamClassifier(design=table_classifier).fit(frame.iloc[:, ::-1], labels)
