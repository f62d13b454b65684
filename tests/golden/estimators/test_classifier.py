import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from ramscan.golden import AdaptiveWindow, Design, InputError, RamClassifier, reference


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", ["counts", "log_counts", "weights"])
def test_estimator_checks_pass(kind):
    check_estimator(RamClassifier(table_kind=kind))


@pytest.mark.parametrize("kind", ["counts", "log_counts", "weights"])
@pytest.mark.parametrize(("load", "minimum"), [(load_wine, 0.92), (load_digits, 0.87)])
def test_table_accuracy(kind, load, minimum):
    scores = cross_val_score(RamClassifier(table_kind=kind), *load(return_X_y=True), cv=2)
    assert scores.mean() >= minimum


def test_thermometer_size_follows_distinct_values():
    values = np.c_[np.arange(8) % 2, np.arange(8)]
    classifier = RamClassifier(thermometer_bits=3, table_kind="counts").fit(
        values, np.arange(8) // 4
    )
    assert classifier.model_.design.features.steps == (1, 3)
    assert classifier.model_.levels.tolist() == [1, 2, 4, 6]
    assert classifier.quantise([[1, 4], [-3, 999], [0.5, 1.5]]).tolist() == [
        [1, 4],
        [0, 255],
        [0, 2],
    ]


def test_auto_bleach_handles_saturated_rams():
    random = np.random.default_rng(0)
    labels = random.integers(4, size=4000)
    bits = (random.random((4, 64)) < 0.5)[labels] ^ (random.random((4000, 64)) < 0.2)
    fixed, chosen = (
        RamClassifier(4, table_kind="counts", bleach=bleach).fit(bits[:3000], labels[:3000])
        for bleach in (1, "auto")
    )
    assert fixed.score(bits[3000:], labels[3000:]) < 0.8
    assert chosen.score(bits[3000:], labels[3000:]) > 0.97
    assert fixed.model_.design.counter_bits == 1
    assert (
        chosen.model_.design.counter_bits == chosen.model_.bleach.bit_length()
        or not chosen.model_.bleach
    )


DIGITS, WINE = load_digits(return_X_y=True), load_wine(return_X_y=True)


@pytest.mark.parametrize(
    ("data", "scale", "shape"),
    [
        (WINE, 1, None),
        (WINE, -1e-9, None),
        (DIGITS, 1, (8, 8)),
        (DIGITS, 1 / 16, (8, 8)),
        (DIGITS, 999, (8, 8)),
    ],
)
def test_predictions_match_reference_outside_training_range(data, scale, shape):
    values, labels = data[0] * scale, data[1]
    classifier = RamClassifier(shape=shape, check_range=False).fit(values[::2], labels[::2])
    assert classifier.score(values[1::2], labels[1::2]) > 0.93
    model, outliers = (
        classifier.model_,
        values[:60] * np.random.default_rng(0).normal(1, 2, (60, 1)),
    )
    for samples in outliers, outliers.astype(np.float32), outliers.astype(int):
        bits = reference.encode_samples(model.design, samples, model.levels)
        responses, _ = reference.run_step(model.design, model.tables, 0, bits)
        assert np.array_equal(model.respond(samples), responses)
        assert np.array_equal(classifier.predict(samples), responses.argmax(axis=1))


def test_shape_gives_local_tuples_and_shift_augmentation():
    values, labels = DIGITS
    moved = np.roll(values.reshape(-1, 8, 8), 1, axis=2).reshape(-1, 64)[1::2]
    unshifted, shifted = (
        RamClassifier(shape=(8, 8), shift=shift, rams=40, mapping="random").fit(
            values[::2], labels[::2]
        )
        for shift in (0, 1)
    )
    assert shifted.score(moved, labels[1::2]) > unshifted.score(moved, labels[1::2]) + 0.15
    design = shifted.model_.design
    rows, columns = np.divmod(design.features.sources[np.array(design.mapping)], 8)
    assert np.ptp(rows, axis=1).mean() + np.ptp(columns, axis=1).mean() < 6


@pytest.mark.parametrize("names", [["b", "", "é"], [7, -2, 30], [0.0, 2.0, 1.0]], ids=str)
def test_save_keeps_thresholds_and_labels(names, tmp_path):
    values, labels = WINE[0], np.array(names)[WINE[1]]
    classifier = RamClassifier(rams=20, weight_bits=2).fit(values, labels)
    classifier.save(tmp_path / "wine.npz")
    loaded = RamClassifier.load(tmp_path / "wine.npz")
    assert loaded.get_params() == classifier.get_params()
    assert loaded.classes_.dtype == labels.dtype
    assert np.array_equal(loaded.predict(values), classifier.predict(values))
    assert np.array_equal(loaded.predict_proba(values), classifier.predict_proba(values))
    AdaptiveWindow(Design((2, 2))).save(tmp_path / "texture.npz")
    with pytest.raises(InputError, match="not one that a RamClassifier saved"):
        RamClassifier.load(tmp_path / "texture.npz")


@pytest.mark.parametrize(
    ("data", "options"), [(WINE, {}), (WINE, {"table_kind": "counts"}), (DIGITS, {"shape": (8, 8)})]
)
def test_design_retrains_within_existing_circuit(data, options):
    values, labels = data
    first = RamClassifier(**options).fit(values[::2], labels[::2]).model_.design
    retrained = RamClassifier(**options, design=first).fit(values[1::2] * 3.1 - 5, labels[1::2])
    assert retrained.model_.design.fingerprint == first.fingerprint
    assert retrained.score(values[::2] * 3.1 - 5, labels[::2]) > 0.88


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bleach": "often"}, "bleach"),
        ({"bleach": 2}, "only counts can be bleached"),
        ({"shape": (2, 2)}, "does not hold 1 features"),
        ({"rams": 0}, "rams"),
        ({"weight_bits": 17}, "weight_bits"),
        ({"design": Design((2, 2))}, "does not take samples"),
    ],
)
def test_invalid_parameter_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        RamClassifier(**options).fit([[0], [1]], [0, 1])


def test_load_model_copies_retrained_scaling():
    samples = np.random.default_rng(0).normal(size=(80, 4))
    labels, moved = samples[:, 0] > 0, 3 * samples + 50
    old = RamClassifier().fit(samples, labels).model_
    new = RamClassifier(design=old).fit(moved, labels).model_
    old.load_model(new)
    assert np.array_equal(old.respond(moved), new.respond(moved))


def test_failed_fit_changes_nothing():
    classifier = RamClassifier(rams=8)
    with pytest.raises(InputError, match="only one class"):
        classifier.fit([[0], [1]], [0, 0])
    with pytest.raises(NotFittedError):
        classifier.predict([[0]])
    expected = classifier.fit(*WINE).predict(WINE[0])
    with pytest.raises(InputError, match="only one class"):
        classifier.fit([[0], [1]], [0, 0])
    assert np.array_equal(classifier.predict(WINE[0]), expected)


def test_save_keeps_parameters_and_string_dtype_labels(tmp_path):
    values = DIGITS[0][:90]
    labels = np.array(["007", "1E2"], np.dtypes.StringDType())[DIGITS[1][:90] % 2]
    options = {"rams": 8, "shape": (8, 8), "random_state": None, "check_range": False}
    design = RamClassifier(**options).fit(values, labels).model_.design
    classifier = RamClassifier(**options, design=design).fit(values, labels)
    classifier.save(tmp_path / "model.npz")
    loaded = RamClassifier.load(tmp_path / "model.npz")
    assert loaded.get_params() == classifier.get_params()
    assert loaded.classes_.dtype == labels.dtype
    assert np.array_equal(loaded.predict(values), classifier.predict(values))


@pytest.mark.parametrize("sentinels", [[-999999], [1e30, -9999, -999], [65535]], ids=str)
def test_sentinels_do_not_merge_thresholds(sentinels):
    random = np.random.default_rng(1)
    values = random.normal(size=(2000, 3))
    labels = values[:, 0] > 0.2
    if sentinels == [65535]:
        values = np.rint(100 * values + 1000)
    is_missing = random.random(2000) < 0.12
    values[is_missing, 0] = random.choice(sentinels, is_missing.sum())
    classifier = RamClassifier().fit(values[:1000], labels[:1000])
    is_test = ~is_missing & (np.arange(2000) >= 1000)
    assert classifier.score(values[is_test], labels[is_test]) > 0.98


def test_sentinel_pixels_do_not_set_image_thresholds():
    values, labels = DIGITS[0] / 16, DIGITS[1]
    values[np.random.default_rng(0).random(values.shape) < 0.01] = -9999
    classifier = RamClassifier(shape=(8, 8)).fit(values[::2], labels[::2])
    assert classifier.score(values[1::2], labels[1::2]) > 0.9


@pytest.mark.parametrize(("feature_count", "sign"), [(3, 1), (30, -1)])
def test_rare_class_in_tail_is_found(feature_count, sign):
    values = np.random.default_rng(1).normal(size=(8000, feature_count))
    labels = sign * values[:, 1] > 2.3
    predicted = RamClassifier().fit(values[:2000], labels[:2000]).predict(values[2000:])
    assert predicted[labels[2000:]].mean() > 0.85
    assert predicted[~labels[2000:]].mean() < 0.002


def test_channels_first_images_get_local_tuples():
    images = np.repeat(DIGITS[0][:200].reshape(-1, 1, 8, 8), 3, axis=1)
    classifier = RamClassifier(shape=(3, 8, 8), rams=40, mapping="random")
    design = classifier.fit(images, DIGITS[1][:200]).model_.design
    columns = design.features.sources[np.array(design.mapping)] % 8
    assert np.ptp(columns, axis=1).mean() < 3


def test_existing_circuit_learns_narrower_pixel_range():
    values, labels = DIGITS[0][:600], DIGITS[1][:600]
    design = RamClassifier(shape=(8, 8)).fit(values * 15, labels).model_.design
    retrained = RamClassifier(shape=(8, 8), design=design).fit(values[::2], labels[::2])
    assert retrained.score(values[1::2], labels[1::2]) > 0.9


@pytest.mark.parametrize("majority", [False, True])
def test_sentinel_samples_get_majority_class(majority):
    values = np.random.default_rng(2).normal(size=(1000, 3))
    labels = values[:, 0] > 0
    values[:60, 0], labels[:60] = -999999, (np.arange(60) % 10 > 0) == majority
    classifier = RamClassifier().fit(values, labels)
    unseen = np.c_[np.full(300, -999999), values[-300:, 1:]]
    assert np.mean(classifier.predict(unseen) == majority) > 0.9
