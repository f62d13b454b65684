"""The mapping stage, on pools of candidate bits."""

import numpy as np
import pytest
from scipy.special import softmax

from ramscan.golden.training import mapping, mapping_kernels
from ramscan.golden.training.mapping import Batch, Boosting, compute_residuals, learn_mapping
from ramscan.support import threads


def make_batch(sample_count=3000, seed=0):
    """Four classes, from a threshold on row 3 and another on row 17."""
    bins = np.random.default_rng(seed).integers(8, size=(20, sample_count), dtype=np.uint8)
    labels = (2 * (bins[3] > 5) + (bins[17] > 1)).astype(np.uint8)
    return Batch(bins, labels, np.ones(sample_count, np.float32))


def learn_batch(settings, batch, inputs=None):
    return learn_mapping(settings, lambda epoch: [lambda: batch], inputs)


@pytest.mark.parametrize(("per_class", "bits"), [(False, 3), (False, 1), (True, 1)])
def test_informative_bits_are_chosen(per_class, bits):
    ensemble = learn_batch(Boosting(4, 1, 2, bits, 1, per_class, search_epochs=1), make_batch())
    for inputs in ensemble.inputs[:, 0].tolist():
        assert sorted(inputs) == [[3, 5], [17, 1]]
    test = make_batch(seed=1)
    assert np.array_equal(ensemble.compute_scores(test.bins).argmax(axis=0), test.targets)
    assert ensemble.get_counters().max() < 1 << bits


def test_fixed_inputs_are_kept():
    inputs = np.int32([[[[3, 5], [0, 0]], [[1, 1], [17, 1]]]])
    ensemble = learn_batch(
        Boosting(4, 2, 2, 4, 0.5, rate=1, search_epochs=1), batch := make_batch(), inputs
    )
    assert np.array_equal(ensemble.inputs, inputs)
    assert np.array_equal(ensemble.compute_scores(batch.bins).argmax(axis=0), batch.targets)


def test_importance_sampling_is_accurate_and_independent_of_core_count(monkeypatch):
    monkeypatch.setattr(mapping, "_MAX_SAMPLES", 2000)
    monkeypatch.setattr(mapping, "_MAX_CLASS_SAMPLES", 600)
    monkeypatch.setattr(
        mapping, "map_parallel", lambda _, *job: threads.map_parallel(1 << 30, *job)
    )
    batch, scores = make_batch(), []
    for core_count in 1, 4:
        monkeypatch.setattr(threads, "get_core_count", lambda count=core_count: count)
        ensemble = learn_batch(Boosting(4, 6, 3, 1, 1, per_class=True, search_epochs=1), batch)
        scores.append(ensemble.compute_scores(batch.bins))
    assert np.array_equal(*scores)
    assert np.mean(scores[0].argmax(axis=0) == batch.targets) > 0.99


def test_residuals_match_softmax_gradient():
    random = np.random.default_rng(0)
    scores, weights = random.normal(0, 9, (5, 99)).astype("f4"), random.random(99, np.float32)
    labels = random.integers(5, size=99, dtype=np.uint8)
    expected = (np.eye(5)[:, labels] - softmax(scores, axis=0)) * weights
    assert np.allclose(compute_residuals(scores, labels, weights), expected, atol=1e-3)


@pytest.mark.parametrize("bin_count", [2, 5])
@pytest.mark.parametrize("stride", [0, 2, 4])
@pytest.mark.parametrize("ridge", [0.0, 2.0])
def test_gains_match_brute_force(bin_count, stride, ridge):
    random = np.random.default_rng(0)
    bins = random.integers(bin_count, size=(30, 7), dtype=np.uint8)
    cells, counts = np.int32(random.choice([0, 1, 3, 6], 30)), np.int32(random.integers(1, 9, 30))
    histograms, totals = np.full((8, bin_count - 1, 7), 999, np.uint16), np.empty(8, np.float32)
    samples, gains = np.arange(30, dtype=np.int32), np.zeros(histograms.shape[1:], np.float32)
    mapping_kernels.fill_histograms(bins, samples, cells, counts, histograms, totals)
    mapping_kernels.add_gains(histograms, totals, stride, ridge, gains)
    for threshold, row in np.ndindex(gains.shape):
        leaves = cells & ~stride & ~1 | (bins[:, row] > threshold)
        sums, sizes = np.bincount(leaves, counts * (cells % 2 * 2 - 1)), np.bincount(leaves, counts)
        expected = (sums**2 / (sizes + ridge)).sum() if ridge else abs(sums).sum()
        assert gains[threshold, row] == pytest.approx(expected, rel=1e-4)
