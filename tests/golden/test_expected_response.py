"""The statistics of the window that Kani and Wilson (1987) derive."""

from itertools import combinations
from math import comb

import numpy as np

from ramscan.golden import AdaptiveWindow, Design


def compute_expected_response(training, test, match_probability):
    """Apply inclusion-exclusion over the training patterns that a tuple could agree with."""
    agrees = (training == test).reshape(len(training), -1)
    return sum(
        (-1) ** (size + 1) * match_probability(int(np.all(subset, axis=0).sum()))
        for size in range(1, len(training) + 1)
        for subset in combinations(agrees, size)
    )


def add_noise(random, patterns, noise):
    return patterns ^ (random.random(patterns.shape) < noise)


def test_mean_response_matches_exact_form_not_power_form():
    pixels, tuple_size, mappings, batch = 64, 8, 20_000, 500
    random = np.random.default_rng(1)
    test = random.random(pixels) < 0.5
    training = add_noise(random, np.tile(test, (3, 1)), 0.12)

    # Each row of this window is the 64-pixel window under a different mapping.
    rows = np.arange(batch * pixels).reshape(batch, pixels)
    samples = []
    for _ in range(mappings // batch):
        mapping = random.permuted(rows, axis=1).reshape(-1, tuple_size).tolist()
        model = AdaptiveWindow(Design(window=(batch, pixels), mapping=mapping, classes=1))
        model.train_patterns(np.repeat(training[:, None], batch, axis=1), 0)
        samples.append(model.relative(model.respond([np.tile(test, (batch, 1))])).item())
    mean, error = np.mean(samples), np.std(samples, ddof=1) / np.sqrt(len(samples))

    exact = compute_expected_response(
        training, test, lambda area: comb(area, tuple_size) / comb(pixels, tuple_size)
    )
    power = compute_expected_response(training, test, lambda area: (area / pixels) ** tuple_size)
    assert abs(mean - exact) < 4 * error <= 0.004
    assert power - mean > 4 * error


def test_only_multibit_counters_tolerate_label_noise():
    random = np.random.default_rng(2)
    prototypes = random.random((2, 16, 16)) < 0.5
    classes = np.repeat([0, 1], 200)
    training = add_noise(random, prototypes[classes], 0.1)
    labels = classes ^ (random.random(len(classes)) < 0.3)
    test = add_noise(random, prototypes[classes], 0.25)

    def measure_accuracy(counter_bits):
        model = AdaptiveWindow(Design(window=(16, 16), tuple_size=4, counter_bits=counter_bits))
        model.train_patterns(training, labels)
        return np.mean(model.winner(model.respond(test)) == classes)

    assert measure_accuracy(1) < 0.8
    assert measure_accuracy(8) > 0.98
