"""Gabor energy and co-occurrence features against scikit-image."""

import math

import numpy as np
import pytest
from dot_oracles import compute_reference_cooccurrence, compute_window_matrices, quantize_grey
from scipy import signal
from skimage import feature, filters

from ramscan.golden import dots
from ramscan.golden.dots import CooccurrenceSettings, GaborSettings


def create_random_pixels(shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("wavelength", GaborSettings().wavelengths)
def test_gabor_kernels_match_zero_mean_scikit_image_kernels(wavelength):
    half = math.ceil(3.36 * wavelength)
    widths = {"sigma_x": 0.56 * wavelength, "sigma_y": 1.12 * wavelength, "n_stds": 9}
    for angle in GaborSettings().angles:
        expected_kernel = filters.gabor_kernel(1 / wavelength, angle, **widths)
        expected_kernel = expected_kernel[
            tuple(slice(n // 2 - half, n // 2 + half + 1) for n in expected_kernel.shape)
        ]
        envelope = abs(expected_kernel) / abs(expected_kernel).sum()
        expected_kernel /= abs(expected_kernel).sum()
        actual = dots.gabor_kernel(wavelength, angle)
        np.testing.assert_allclose(
            actual, expected_kernel - expected_kernel.sum() * envelope, atol=1e-12
        )
        assert abs(actual.sum()) < 1e-12


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((1, 1), GaborSettings()),
        ((37, 50), GaborSettings()),
        ((20, 9), GaborSettings(wavelengths=4, orientations=1)),
        ((531, 1030), GaborSettings(wavelengths=5.5, orientations=3, width=0.4, aspect=0.7)),
    ],
)
def test_gabor_energy_matches_mirrored_convolution(shape, settings):
    pixels, expected = create_random_pixels(shape), []
    for wavelength in settings.wavelengths:
        for angle in settings.angles:
            kernel = dots.gabor_kernel(wavelength, angle, settings)
            padded = np.pad(pixels / 255, len(kernel) // 2, "symmetric")
            expected.append(abs(signal.fftconvolve(padded, kernel, "valid")))
    actual = dots.gabor_energy_features(pixels, settings)
    np.testing.assert_allclose(actual, np.stack(expected, axis=-1), atol=1e-6)


def test_grating_excites_matching_gabor_feature():
    y, x = np.indices((128, 128))
    grating = 0.5 + 0.4 * np.cos(2 * np.pi / 12 * (x + y) / math.sqrt(2))
    energies = dots.gabor_energy_features(grating)[64, 64]
    assert GaborSettings().feature_names[energies.argmax()] == "wavelength 12, 45 degrees"
    assert energies.max() == pytest.approx(0.2, rel=0.01)


def test_gabor_energy_is_invariant_to_brightness_and_polarity():
    image = create_random_pixels((40, 40)) / 512
    energies = [dots.gabor_energy_features(grey) for grey in (image, image + 0.5, 1 - image)]
    np.testing.assert_allclose(energies[1:], [energies[0]] * 2, atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "overrides"),
    [
        ((1, 1), {}),
        ((19, 23), {}),
        ((180, 2), {}),
        ((2, 140), {}),
        ((9, 8), {"levels": 2, "window": 64, "distances": (1, 63)}),
        ((4, 5), {"levels": 256, "window": 5, "distances": 1}),
    ],
)
def test_cooccurrence_matches_graycomatrix_at_every_pixel(shape, overrides):
    pixels, settings = create_random_pixels(shape), CooccurrenceSettings(**overrides)
    expected = compute_reference_cooccurrence(pixels, settings)
    actual = dots.cooccurrence_features(pixels, settings)
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)


def test_cooccurrence_statistics_match_graycoprops():
    pixels, settings = create_random_pixels((12, 12)), CooccurrenceSettings()
    matrices = compute_window_matrices(quantize_grey(pixels, settings), settings)[..., None]
    expected = np.hstack([feature.graycoprops(matrices, p) for p in ("ASM", "contrast", "entropy")])
    np.testing.assert_allclose(dots.cooccurrence_features(pixels)[6, 6], expected.flat, rtol=1e-6)


@pytest.mark.parametrize("window", [12, 64])
def test_faint_noise_on_mid_grey_stays_in_one_bin(window):
    image = 0.5 + np.random.default_rng(0).uniform(-0.03, 0.03, (30, 30))
    features = dots.cooccurrence_features(image, CooccurrenceSettings(window=window))
    np.testing.assert_allclose(features, np.tile([1, 0, 0], (30, 30, 8)), atol=1e-6)
