"""The fast operator and each of its stages against the SciPy reference."""

import numpy as np
import pytest
from dot_oracles import (
    compute_reference_dot_features,
    find_reference_candidates,
    find_reference_spots,
)
from scipy import ndimage

from ramscan.golden import InputError, dots
from ramscan.golden.dots import DotSettings
from ramscan.golden.dots.gaussian import apply_blurs, smooth_planes

MOSAIC = dots.mosaic(dots.nine_textures(48, "irregular"))[0][:139, :127] / np.float32(255)
NON_DEFAULT = {
    "sigmas": (3.3, 1.7),
    "zetas": (2, 5),
    "polarities": (-1, 1),
    "gamma": 0.4,
    "max_response": 2,
    "semi_saturation": 0.08,
    "epsilon": 0.05,
    "ring_radius": 1.6,
    "ring_points": 11,
    "rho": 0.7,
    "theta": 0.5,
    "noise_floor": 0.04,
    "reach": 1.8,
    "margin": 3,
    "probes": 12,
    "probe_spread": 1,
    "tau": 1.4,
    "min_spots": 2,
    "beta": 4,
    "seed": 5,
}


@pytest.mark.parametrize(
    "overrides", [{}, NON_DEFAULT, NON_DEFAULT | {"beta": 1}], ids=["default", "unusual", "narrow"]
)
@pytest.mark.parametrize("literal", [False, True])
def test_features_match_reference(overrides, literal):
    settings = DotSettings(**overrides, literal=literal)
    expected = compute_reference_dot_features(MOSAIC, settings)
    assert expected.max() > 0.1
    np.testing.assert_allclose(dots.dot_pattern_features(MOSAIC, settings), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 2), (9, 13), (31, 70)])
def test_images_smaller_than_filters_match_reference(shape):
    image = np.random.default_rng(0).random(shape) ** 4
    settings = DotSettings(margin=0, min_spots=1)
    expected = compute_reference_dot_features(image, settings)
    np.testing.assert_allclose(dots.dot_pattern_features(image, settings), expected, atol=1e-4)


def test_stages_match_reference_and_compose_into_operator():
    settings, candidates = DotSettings(), []
    for sigma in settings.sigmas:
        s, v, passing = find_reference_candidates(MOSAIC.astype(float), sigma, -1, settings)
        linear, mean = dots.centre_surround(MOSAIC, sigma, -1)
        response = dots.normalise_contrast(linear, mean)
        candidates.append(dots.lateral_inhibition(linear, response, sigma, -1))
        np.testing.assert_allclose([linear, response], [s, v], atol=1e-12)
        assert candidates[-1][["row", "column"]].tolist() == list(
            zip(*passing.nonzero(), strict=True)
        )

    spots = dots.winner_take_all(np.concatenate(candidates), MOSAIC.shape)
    assert len(spots) == find_reference_spots(MOSAIC.astype(float), -1, settings).sum() > 0
    subunits = dots.pattern_subunits(spots, MOSAIC.shape, 2.83, 4.5, -1)
    expected = dots.dot_pattern_features(MOSAIC)[..., 16]
    assert expected.any()
    np.testing.assert_allclose(dots.pool(subunits, settings.sigmas[1]), expected, atol=1e-4)


def test_negative_linear_response_normalises_to_zero():
    response = dots.normalise_contrast([[-1, -0.05, 0, 0.05]], [[0.99] * 4])
    np.testing.assert_allclose(response, [[0, 0, 0, 0.5]])


@pytest.mark.parametrize("width", [0.1, 1, 5.9, 6, 16, 45.3])
def test_gaussians_match_scipy(width):
    y, x = np.indices((150, 203))
    planes = [np.random.default_rng(0).random(x.shape), x % 40 < 20, (x // 30 + y // 30) % 2]
    expected = np.stack([ndimage.gaussian_filter(1.0 * plane, width) for plane in planes], axis=-1)
    np.testing.assert_allclose(apply_blurs(planes[0], [width])[0], expected[..., 0], atol=1e-13)
    np.testing.assert_allclose(
        smooth_planes(planes.__getitem__, [width] * 3, x.shape), expected, atol=1e-4
    )


def test_stages_reject_inconsistent_arguments():
    spots = dots.find_spots(MOSAIC)
    with pytest.raises(InputError, match="shapes differ"):
        dots.lateral_inhibition(MOSAIC, MOSAIC[1:], 2, 1)
    with pytest.raises(InputError, match="outside"):
        dots.winner_take_all(spots, (20, 20))
    with pytest.raises(InputError, match="find_spots"):
        dots.pattern_subunits([(1, 2)], (20, 20), 2, 3, 1)
    with pytest.raises(InputError, match="polarity"):
        dots.centre_surround(MOSAIC, 2, 0)
