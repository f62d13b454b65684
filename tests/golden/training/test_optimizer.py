import numpy as np
import pytest

from ramscan.golden import UNKNOWN
from ramscan.golden.training import kernels
from ramscan.golden.training import optimizer as optimizer
from ramscan.golden.training.calibration.offsets import fit_iou_offsets
from ramscan.golden.training.optimizer import Samples, Schedule, fit_weights


def create_noisy_patterns(count, classes=10, rams=24):
    """Four-bit addresses, in which each class has its own probability for each bit."""
    random = np.random.default_rng(0)
    probabilities = random.uniform(0.25, 0.75, (classes, rams, 4))
    labels = random.integers(classes, size=count, dtype=np.uint8)
    addresses = (random.random((count, rams, 4)) < probabilities[labels]) @ [1, 2, 4, 8]
    return Samples(addresses.astype(np.uint16)[..., None, None], labels[:, None])


def compute_accuracy(tables, samples):
    scores = tables[np.arange(len(tables)), samples.addresses[..., 0, 0]].sum(axis=1)
    return np.mean(scores.argmax(axis=1) == samples.labels[:, 0])


def test_row_sums_and_transpose_match_numpy():
    random = np.random.default_rng(0)
    addresses = random.integers(16, size=(30, 3, 2, 4), dtype=np.uint16)
    batch_indices = random.integers(30, size=20)
    weights, scores = random.random((3, 16, 8), np.float32), random.random((80, 8), np.float32)
    hits = (addresses[batch_indices, ..., None] == np.arange(16)).sum(axis=2).swapaxes(1, 2)
    hits = hits.reshape(80, 3, 16)
    gathered, scattered = np.zeros_like(scores), np.zeros_like(weights)
    kernels.add_addressed_rows(weights, addresses, batch_indices, gathered, transpose=False)
    kernels.add_addressed_rows(scattered, addresses, batch_indices, scores, transpose=True)
    assert np.allclose(gathered, np.einsum("rak,nra->nk", weights, hits), atol=1e-4)
    assert np.allclose(scattered, np.einsum("nk,nra->rak", scores, hits), atol=1e-4)


def test_fit_matches_logistic_regression():
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder

    samples = create_noisy_patterns(20_000, rams=8)
    hits, labels = OneHotEncoder().fit_transform(samples.addresses[..., 0, 0]), samples.labels[:, 0]
    best = LogisticRegression(alpha=0.01, max_iter=1000).fit(hits, labels).score(hits, labels)
    assert (
        compute_accuracy(fit_weights(samples, (8, 16, 10), 8, Schedule()).tables, samples)
        >= best - 0.005
    )


@pytest.mark.parametrize(("bits", "gain"), [(1, 0.01), (2, 0)])
def test_quantization_aware_training_beats_post_training(monkeypatch, bits, gain):
    samples, shape, schedule = create_noisy_patterns(4000), (24, 16, 10), Schedule(batch=128)
    quantization_aware = fit_weights(samples, shape, bits, schedule).tables
    monkeypatch.setattr(optimizer, "_MAX_QAT_BITS", 0)
    post_training = fit_weights(samples, shape, bits, schedule).tables
    assert quantization_aware.max() == (1 << bits) - 1
    assert (
        compute_accuracy(quantization_aware, samples)
        > compute_accuracy(post_training, samples) + gain
    )


def test_unlabelled_results_and_absent_classes_are_ignored():
    addresses = np.uint16([0, 1, *[1] * 50]).reshape(-1, 1, 1, 1)
    labels = np.uint8([0, 2, *[UNKNOWN] * 50])[:, None]
    tables = fit_weights(Samples(addresses, labels), (1, 2, 3), 8, Schedule()).tables
    assert tables[0].argmax(axis=1).tolist() == [0, 2]
    assert not tables[..., 1].any()


def test_iou_offsets_maximize_rare_class_iou():
    random = np.random.default_rng(0)
    truths = (random.random(50_000) < 0.02).astype(np.uint8)
    margins = np.rint(random.normal(300.0 * truths - 100, 100)).astype(np.int32)

    def compute_iou(offset):
        predicted = margins + offset > 0
        return sum(np.mean((predicted == truths)[(predicted == n) | (truths == n)]) for n in (0, 1))

    offsets = fit_iou_offsets(np.c_[0 * margins + 1000, margins + 1000], truths)
    assert compute_iou(offsets[1] - offsets[0]) >= max(map(compute_iou, range(-300, 100, 5))) - 1e-3
