"""The Mahalanobis distance, K-means segmentation and the synthetic textures."""

import math

import numpy as np
import pytest
from scipy import spatial

from ramscan.golden import InputError, dots
from ramscan.golden.dots.textures import LAYOUTS, draw_discs, sample_dot_centres

pytestmark = pytest.mark.filterwarnings("error")


def create_clusters():
    rng = np.random.default_rng(0)
    return rng.normal(size=(2, 1000, 3)) @ rng.normal(size=(2, 3, 3)) + [[[0]], [[2]]]


def test_distance_matches_scipy_in_any_units():
    first, second = create_clusters()
    inverse = np.linalg.inv((np.cov(first.T) + np.cov(second.T)) / 2)
    expected = spatial.distance.mahalanobis(first.mean(axis=0), second.mean(axis=0), inverse)
    for units in (1, [1e-3, 1, 1e6]):
        assert dots.mahalanobis_distance(first * units, second * units) == pytest.approx(
            expected, 1e-4
        )


def test_distance_within_texture_is_small():
    draws = (dots.dot_texture(dots.NINE_TEXTURES[1], 512, "irregular", seed) for seed in (0, 1))
    samples = (dots.dot_pattern_features(draw)[64:-64:12, 64:-64:12] for draw in draws)
    assert 0 < dots.mahalanobis_distance(*(sample.reshape(-1, 24) for sample in samples)) < 2


def test_distance_ignores_constant_and_duplicate_features():
    padded = [np.hstack([cluster, 0 * cluster, cluster]) for cluster in create_clusters()]
    expected = dots.mahalanobis_distance(*create_clusters())
    assert dots.mahalanobis_distance(*padded) == pytest.approx(expected, 1e-4)
    assert dots.mahalanobis_distance(np.ones((5, 2)), np.ones((9, 2))) == 0


def test_ridge_bounds_distance_of_perfectly_separating_feature():
    noise, _ = create_clusters()
    first, second = (np.column_stack([noise, np.full(1000, level)]) for level in (0, 1))
    assert dots.mahalanobis_distance(first, second) == pytest.approx(2000)
    assert dots.mahalanobis_distance(first[:, 3:], second[:, 3:], ridge=0.01) == pytest.approx(20)


@pytest.mark.parametrize("second", [np.ones((1, 2)), np.ones((5, 3)), np.full((5, 2), np.nan), [1]])
def test_invalid_clusters_are_rejected(second):
    with pytest.raises(InputError, match="cluster"):
        dots.mahalanobis_distance(np.ones((5, 2)), second)


def test_accuracy_uses_optimal_label_matching():
    assert dots.segmentation_accuracy([5, 5, 2, 2], [0, 0, 1, 1]) == 1
    assert dots.segmentation_accuracy([0, 0, 0, 0], [0, 0, 1, 2]) == 0.5
    assert dots.match_labels([0, 0, 1, 2, 2], [7, 7, 7, 3, 3]).tolist() == [7, 7, -1, 3, 3]
    # Taking the largest overlap first would get 3 of 7.
    assert dots.segmentation_accuracy([0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 0, 0]) == 4 / 7
    with pytest.raises(InputError, match="shaped"):
        dots.segmentation_accuracy([0, 1], [0, 1, 1])


def test_standard_scaling_equalizes_feature_units():
    truth = (np.indices((200, 200))[1] >= 150).astype(int)
    features = np.dstack([np.random.default_rng(0).normal(0, 100, truth.shape), truth, 0 * truth])
    assert np.array_equal(dots.cluster_features(features, 2), truth)
    assert dots.segmentation_accuracy(dots.cluster_features(features, 2, "none"), truth) < 0.6
    with pytest.raises(InputError, match="negative"):
        dots.cluster_features(features, 2, "root")


def test_root_scaling_separates_sparse_textures():
    features = np.array([[[0], [0.09], [0.8], [1]]]).repeat(5, axis=0)
    root, raw = (dots.cluster_features(features, 3, scaling)[0] for scaling in ("root", "none"))
    assert root[0] != root[1]
    assert raw[0] == raw[1]


def test_constant_features_give_one_cluster():
    assert not dots.cluster_features(np.ones((8, 8, 3)), 4).any()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_has_lattice_density_and_minimum_spacing(layout):
    centres = sample_dot_centres(400, 10, layout, np.random.default_rng(0))
    inside = ((centres >= 0) & (centres < 400)).all(axis=1).sum()
    assert inside == pytest.approx(400**2 / (100 * math.sqrt(3) / 2), rel=0.03)
    assert spatial.distance.pdist(centres).min() >= 7


def test_disc_coverage_sums_to_area():
    assert draw_discs((20, 20), (9.3, 10.6), 5).sum() == pytest.approx(25 * math.pi, rel=0.01)


def test_mosaic_indexes_tiles_in_row_major_order():
    image, truth = dots.mosaic([np.full((2, 3), 10 * n, np.uint8) for n in range(9)])
    assert np.array_equal(image, 10 * truth)
    assert truth[::2, ::3].tolist() == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
