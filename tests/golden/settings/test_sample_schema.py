from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.model_selection import KFold
from sklearn.preprocessing import minmax_scale, scale

from ramscan.golden import AdaptiveWindow, InputError, RamClassifier, evaluate
from ramscan.golden.settings.sample_schema import measure_range
from ramscan.sim import simulate, verify

NAMES = "iris", "wine", "breast_cancer", "digits"
IMAGE_SCALES = {
    "8-bit": lambda x: np.rint(x * 255),
    "16-bit": lambda x: np.rint(x * 65535),
    "unit": lambda x: x,
    "signed": lambda x: 2 * x - 1,
}


@cache
def load_table(name):
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def is_refused(training, labels, samples, is_image=False):
    try:
        measure_range(training, labels, is_image).check_samples(samples)
    except InputError:
        return True
    return False


@pytest.mark.parametrize("is_image", [True, False])
@pytest.mark.parametrize("trained", IMAGE_SCALES)
@pytest.mark.parametrize("tested", IMAGE_SCALES)
def test_other_pixel_scale_is_refused(trained, tested, is_image):
    values, labels = load_table("digits")
    training, samples = IMAGE_SCALES[trained](values / 16), IMAGE_SCALES[tested](values / 16)
    assert is_refused(training[::2], labels[::2], samples[1::2], is_image) == (trained != tested)
    if (trained, tested) != ("signed", "unit"):  # one image in 0..1 may just be bright
        assert is_refused(training[::2], labels[::2], samples[1:2], is_image) == (trained != tested)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("transform", [scale, minmax_scale])
def test_scaled_and_raw_tables_are_distinguished(name, transform):
    raw, labels = load_table(name)
    assert is_refused(raw[::2], labels[::2], transform(raw)[1::2])
    assert is_refused(transform(raw)[::2], labels[::2], raw[1::2])


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_one_column_in_other_units_is_refused(factor):
    values, labels = load_table("wine")
    with pytest.raises(InputError, match="feature 2 ranges"):
        measure_range(values, labels, False).check_samples(
            values * np.where(np.arange(13) == 2, factor, 1)
        )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("transform", [np.asarray, scale, minmax_scale])
def test_legitimate_samples_are_accepted(name, transform):
    values, labels = load_table(name)
    values = transform(values)
    for fold_count in 2, 3, 5:
        for train, test in KFold(fold_count).split(values):
            assert not is_refused(values[train], labels[train], values[test])
    limits, samples = measure_range(values[::2], labels[::2], False), values[1::2]
    outliers, sentinels = samples.copy(), samples.copy()
    outliers[::10] *= 1000
    sentinels[:, 0] = sentinels[::3, 2] = -9999
    batches = [outliers, sentinels, sentinels[:1], np.zeros_like(samples), samples[:0]]
    batches += [
        samples * 1.2,
        samples * 0.8,
        samples + samples.std(0),
        samples - samples.std(0) / 2,
    ]
    batches += [samples[labels[1::2] == label] for label in np.unique(labels)]
    batches += [samples[start : start + 8] for start in range(0, len(samples), 8)]
    for batch in *batches, *samples[:300, None]:
        limits.check_samples(batch)


def test_extreme_rare_class_is_accepted():
    values = np.random.default_rng(0).normal(size=(4000, 10))
    labels = np.arange(4000) % 200 < 2
    values[labels] *= 100
    assert not is_refused(values[::2], labels[::2], values[1::2][labels[1::2]])


def get_entry_points(classifier, labels, path):
    classifier.save(path)
    loaded, engine = RamClassifier.load(path), AdaptiveWindow.load(path)
    return [
        loaded.predict,
        loaded.predict_proba,
        loaded.decision_function,
        loaded.quantise,
        engine.classify,
        engine.respond,
        lambda samples: evaluate(engine, samples, labels),
        lambda samples: simulate(engine, samples),
        lambda samples: verify(classifier, samples),
    ]


def test_every_entry_point_checks_columns_and_range(tmp_path):
    frame, labels = datasets.load_wine(return_X_y=True, as_frame=True)
    frame["is_strong"] = frame["alcohol"] > 13
    classifier = RamClassifier(rams=8).fit(frame, labels)
    assert evaluate(classifier, frame, labels).accuracy == classifier.score(frame, labels)
    for call in get_entry_points(classifier, labels, tmp_path / "model.npz"):
        for other in frame.iloc[:, ::-1], frame.rename(columns={"ash": "dust"}):
            with pytest.raises(ValueError, match="feature names should match"):
                call(other)
        with pytest.raises(InputError, match=r"range from -\d.* in training from 0 to 1\d\d\d"):
            call(pd.DataFrame(scale(frame), columns=frame.columns))


def test_every_entry_point_checks_axis_order(tmp_path):
    values, labels = (array[:200] for array in load_table("digits"))
    images = values.reshape(-1, 8, 8, 1) * [5, 8, 11] + [0, 10, 20]
    classifier = RamClassifier(shape=(8, 8, 3), rams=8).fit(images, labels)
    assert np.array_equal(classifier.predict(images), classifier.predict(images.reshape(200, -1)))
    planar = images.transpose(0, 3, 1, 2)
    for call in get_entry_points(classifier, labels, tmp_path / "model.npz"):
        for samples in planar, planar.reshape(200, -1):
            with pytest.raises(InputError, match=r"\(3, 8, 8\).*\(8, 8, 3\)"):
                call(samples)
