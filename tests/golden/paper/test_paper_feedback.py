import numpy as np
import pytest

from ramscan.golden import InputError
from ramscan.golden.paper import (
    bars_experiment,
    feedback_experiment,
    feedback_recurrence,
    improvement_factor,
    settled_responses,
)

# From a separate implementation, at N = 2, 3, 4, 6, 8, 12 and 16.
IMPROVEMENT = {
    1: [179.7, 48.6, 20.5, 5.0, 1.3, 0.1, 0.0],
    2: [108.4, 136.4, 109.2, 41.2, 9.2, -11.4, -14.8],
    3: [23.4, 36.4, 41.1, 33.3, 17.9, -3.2, -11.6],
    4: [2.2, 8.6, 12.4, 14.1, 10.9, 0.3, -7.3],
    8: [-18.7, -18.0, -16.9, -14.7, -12.8, -9.8, -8.1],
}
# From the same, over 200 mappings: accuracy, then confidence, at noise 0 to 0.5.
BARS = {
    "none": ([1, 1, 1.00, 0.96, 0.67, 0.5], [0.56, 0.45, 0.31, 0.17, 0.05, 0]),
    "settle": ([1, 1, 0.98, 0.80, 0.57, 0.5], [0.82, 0.62, 0.39, 0.18, 0.04, 0]),
    "carry 1": ([1, 1, 0.99, 0.88, 0.61, 0.5], [0.82, 0.64, 0.41, 0.20, 0.05, 0]),
    "carry 16": ([1, 1, 0.99, 0.88, 0.61, 0.5], [0.76, 0.59, 0.38, 0.18, 0.05, 0]),
}
FIXED_POINTS = [
    ((1, 0.9), 4, (0.495949, 0.139197)),
    ((0.9, 0.8, 0.7, 0.6), 8, (0.229392, 0.099507, 0.049592, 0.025076)),
]


def test_figure_3_matches_reference():
    result = feedback_experiment(seeds=1)
    columns = [result.tuple_sizes.index(size) for size in (2, 3, 4, 6, 8, 12, 16)]
    for count, expected in IMPROVEMENT.items():
        assert result.improvement[count][columns] == pytest.approx(expected, abs=0.2)


def test_figure_3_slowest_point_converges_to_closed_form():
    runner_up = 1.1 - np.sqrt(0.4)  # the stable root of R = ((0.9 + R) / 2) ** 2
    limit = 100 * ((1 - runner_up) / 0.19 - 1)
    actual = improvement_factor([1, 0.9], 2, single=True, steps=20_000)
    assert actual == pytest.approx(limit, abs=0.06)


@pytest.mark.parametrize(("overlaps", "size", "expected"), FIXED_POINTS)
def test_recurrence_and_bit_level_model_share_fixed_point(overlaps, size, expected):
    assert feedback_recurrence(overlaps, size)[-1] == pytest.approx(expected, abs=1e-6)
    assert settled_responses(overlaps, size, seeds=300).mean == pytest.approx(expected, abs=0.02)


def test_recurrence_preserves_overlap_ranking():
    rng = np.random.default_rng(0)
    for _ in range(50):
        overlaps = np.sort(rng.uniform(0.5, 1, rng.integers(2, 9)))
        history = feedback_recurrence(overlaps, rng.integers(2, 17), steps=100)
        assert (np.diff(history[1:]) > 0).all()


def test_best_tuple_size_is_near_twice_discriminator_count():
    for count, expected in {2: 3, 3: 5, 4: 8, 5: 10, 6: 11, 8: 15}.items():
        overlaps = [1, 0.99] + [0.5] * (count - 2)
        assert max(range(2, 17), key=lambda n: improvement_factor(overlaps, n)) == expected


@pytest.mark.parametrize(
    ("overlaps", "message"),
    [
        ([1, 1], "one best overlap"),
        ([1], "one best overlap"),
        ([1, 90], "from 0 to 1, not 90"),
        ([1, np.nan], "not nan"),
        ([1] + [0.9999] * 15, "not settled"),
    ],
)
def test_undefined_improvement_is_rejected(overlaps, message):
    with pytest.raises(InputError, match=message):
        improvement_factor(overlaps, 16)


@pytest.mark.full
def test_feedback_raises_confidence_and_lowers_accuracy_on_noisy_bars():
    result = bars_experiment(seeds=40)
    for mode, (accuracy, confidence) in BARS.items():
        tolerance = 0.09 if "carry" in mode else 0.05
        assert result.accuracy[mode].mean == pytest.approx(accuracy, abs=tolerance)
        assert result.confidence[mode].mean == pytest.approx(confidence, abs=0.04)


def test_feedback_lowers_confidence_with_large_tuples():
    confidence = bars_experiment(seeds=10, noise=[0], tuple_size=8).confidence
    assert confidence["settle"].mean < confidence["none"].mean
