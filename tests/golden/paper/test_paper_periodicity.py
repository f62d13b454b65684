import numpy as np
import pytest

from ramscan.golden import AdaptiveWindow, Design, InputError, MismatchError
from ramscan.golden.paper import (
    periodicity,
    periodicity_distances,
    periodicity_experiment,
    periodicity_image,
    periodicity_radii,
    scanned_distances,
)


@pytest.mark.parametrize("size", [2, 4, 8])
def test_scanned_distances_match_map(size):
    image = periodicity_image(size)
    positions = np.random.default_rng(size).integers(241, size=(1200, 2))
    scanned = scanned_distances(AdaptiveWindow(Design((16, 16), size)), image, positions)
    assert np.array_equal(scanned, periodicity_distances(image)[:, *positions.T])


@pytest.mark.parametrize(
    ("shape", "window", "limit"),
    [((9, 14), (2, 3), 5), ((5, 5), (5, 5), 3), ((12, 7), (1, 1), 20), ((8, 8), (3, 2), 1)],
)
def test_scanned_distances_match_map_on_small_images(shape, window, limit):
    image = np.random.default_rng(0).random(shape) < 0.2
    mapped = periodicity_distances(image, window, limit)
    model = AdaptiveWindow(Design(window, 2, counter_bits=3))
    scanned = scanned_distances(model, image, np.ndindex(mapped.shape[1:]), limit)
    assert np.array_equal(scanned.reshape(mapped.shape), mapped)


def test_banding_preserves_distances(monkeypatch):
    image = np.random.default_rng(0).random((200, 30)) < 0.15
    expected = periodicity_distances(image, (3, 4), 6)
    monkeypatch.setattr(periodicity, "_BAND_PIXELS", 1)
    assert np.array_equal(periodicity_distances(image, (3, 4), 6), expected)


def test_interior_radius_equals_period():
    radii = periodicity_radii(periodicity_image(5))
    assert radii.shape == (241, 241)
    for period, top, left in (4, 0, 0), (8, 0, 128), (12, 128, 0):
        area = radii[top : top + 113, left : left + 113]
        assert (area[period:-period, period:-period] == period).all()
    assert (radii[128:, 128:] == 16).all()


def test_distances_compare_exact_greys_per_direction():
    image = np.tile(np.arange(15).reshape(3, 5), (10, 10))
    assert periodicity_distances(image, (4, 4))[:, 12, 12].tolist() == [3, 3, 5, 5]
    assert periodicity_distances(image, (4, 4))[:, 0, -1].tolist() == [16, 3, 5, 16]


def test_border_widths_are_just_below_published_values():
    result = periodicity_experiment(samples=5)
    assert [estimate.mean for estimate in result.radius.values()] == [4, 8, 12, 16]
    assert set(result.border["4|8"].per_seed) <= {26, 27}
    assert set(result.border["4|12"].per_seed) == {31}


def test_engine_mismatch_raises():
    class NonLearningEngine(AdaptiveWindow):
        def train(self, *_):
            pass

    with pytest.raises(MismatchError, match="training and scanning gives distances"):
        periodicity_experiment(1, engine=NonLearningEngine)


@pytest.mark.parametrize(
    ("image", "limit", "message"),
    [
        (np.zeros((15, 40)), 16, "at least the window"),
        (np.zeros((20, 20, 3)), 16, "rows, columns"),
        (np.full((20, 20), np.nan), 16, "NaN"),
        (np.zeros((20, 20)), 256, "from 1 to 255"),
    ],
)
def test_invalid_input_is_rejected(image, limit, message):
    with pytest.raises(InputError, match=message):
        periodicity_radii(image, limit=limit)
