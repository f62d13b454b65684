"""Learned mappings, area budgets and gates, through the estimators."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_friedman1

from ramscan.golden import InputError, RamClassifier, RamRegressor, reference
from ramscan.golden.area import estimate_luts

DIGITS, LABELS = load_digits(return_X_y=True)
BITS = np.kron(DIGITS.reshape(-1, 8, 8) > 7, np.ones((2, 2), bool))


@pytest.mark.parametrize("mapping", ["shared", "per_class"])
def test_learned_mapping_finds_informative_features(mapping):
    values = np.random.default_rng(0).normal(size=(2000, 200))
    labels = (values[:, 7] > 0.5) & (values[:, 90] < 0.8)
    learned, random = (
        RamClassifier(rams=16, mapping=kind).fit(values[:1000], labels[:1000])
        for kind in (mapping, "random")
    )
    assert learned.model_.design.per_class == (mapping == "per_class")
    assert learned.score(values[1000:], labels[1000:]) > 0.98
    assert random.score(values[1000:], labels[1000:]) < 0.93


@pytest.mark.parametrize(
    ("samples", "shape", "max_luts", "min_accuracy"),
    [(DIGITS, None, 700, 0.92), (DIGITS / 3, None, 333, 0.85), (BITS, (16, 16), 600, 0.88)],
)
def test_max_luts_is_filled_and_design_retrains(samples, shape, max_luts, min_accuracy):
    classifier = RamClassifier(shape=shape, max_luts=max_luts).fit(samples[::2], LABELS[::2])
    assert 0.85 * max_luts < estimate_luts(classifier) <= max_luts
    assert classifier.score(samples[1::2], LABELS[1::2]) > min_accuracy
    retrained = RamClassifier(design=classifier).fit(samples[1::2], LABELS[1::2])
    assert retrained.model_.design.fingerprint == classifier.model_.design.fingerprint
    assert retrained.score(samples[::2], LABELS[::2]) > min_accuracy - 0.06


def test_gates_are_all_read_and_match_reference():
    model = RamClassifier(shape=(16, 16), rams=24).fit(BITS[:600], LABELS[:600]).model_
    features, samples = model.design.features, BITS[600:660].reshape(60, -1)
    assert features.gates
    assert set(range(256, features.bit_count)) <= set(np.ravel(model.design.mapping))
    bits = reference.encode_samples(model.design, samples, model.levels)
    responses, _ = reference.run_step(model.design, model.tables, 0, bits)
    assert np.array_equal(model.respond(samples), responses)


@pytest.mark.parametrize("weights", [1e-300, 1e300, [1e-200, 1e30]], ids=str)
def test_extreme_sample_weights_are_usable(weights):
    classifier = RamClassifier(rams=32).fit(DIGITS[:400], LABELS[:400], np.resize(weights, 400))
    assert classifier.score(DIGITS[1:400:2], LABELS[1:400:2]) > 0.95


def test_regressor_fits_max_luts():
    values, targets = make_friedman1(1200, random_state=0)
    regressor = RamRegressor(max_luts=500).fit(values[:800], targets[:800])
    assert estimate_luts(regressor) <= 500
    assert regressor.score(values[800:], targets[800:]) > 0.85


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_luts": 20}, "the smallest core has"),
        ({"max_luts": 500, "table_kind": "counts"}, "weights"),
        ({"max_luts": 500, "mapping": "random"}, "learned mapping"),
        ({"mapping": "learnt"}, "mapping"),
        ({"tuple_size": 16}, "counters"),
    ],
)
def test_impossible_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        RamClassifier(**options).fit(DIGITS[:100], LABELS[:100])
