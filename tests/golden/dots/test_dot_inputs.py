"""Validation of the operators' images and settings."""

import tracemalloc

import numpy as np
import pytest

from ramscan.golden import InputError, dots
from ramscan.golden.dots import CooccurrenceSettings, DotSettings, GaborSettings
from ramscan.support import threads

PIXELS = dots.dot_texture(dots.NINE_TEXTURES[0], 64)
PIXELS[:4] = np.arange(256).reshape(4, 64)
parametrize_operator = pytest.mark.parametrize(
    "operator", [dots.dot_pattern_features, dots.gabor_energy_features, dots.cooccurrence_features]
)


@parametrize_operator
def test_features_are_independent_of_image_dtype(operator):
    expected = operator(PIXELS)
    assert (expected.shape, expected.dtype) == ((64, 64, 24), np.float32)
    assert expected.flags.c_contiguous
    assert expected.any()
    pixels_16_bit = PIXELS * np.uint16(257)
    floats = [PIXELS / 255, PIXELS / np.float32(255), np.asfortranarray(PIXELS / 255), 1.0 * PIXELS]
    for image in (
        *floats,
        pixels_16_bit,
        pixels_16_bit.astype(">u2"),
        PIXELS.astype(np.int32),
        PIXELS.tolist(),
    ):
        assert np.array_equal(operator(image), expected)
    bits = PIXELS > 180
    for image in (bits, bits.astype(int), bits.astype(float)):
        assert np.array_equal(operator(image), operator(bits * np.uint8(255)))


@parametrize_operator
@pytest.mark.parametrize(
    ("image", "message"),
    [
        ([[0.5, np.nan]], "NaN"),
        ([[0.5, np.inf]], "from 0.5 to inf"),
        ([[0.5, -0.1]], "from -0.1"),
        ([[0.5, 1.5]], "floats from 0 to 1"),
        ([[0, 4000]], "uint16"),
        (np.zeros((0, 5)), "empty"),
        (np.zeros((5, 5, 3)), "grey"),
        ("dots.png", "array of numbers"),
        (np.broadcast_to(np.uint8(0), (10_000, 10_000)), "exceed the limit"),
    ],
)
def test_invalid_image_is_rejected(operator, image, message):
    with pytest.raises(InputError, match=message):
        operator(image)


@pytest.mark.parametrize(
    ("settings_type", "name", "value"),
    [
        (DotSettings, "sigmas", []),
        (DotSettings, "sigmas", [2, 2.0]),
        (DotSettings, "sigmas", [2, 0]),
        (DotSettings, "sigmas", "2"),
        (DotSettings, "zetas", [np.nan]),
        (DotSettings, "polarities", [0]),
        (DotSettings, "gamma", 1),
        (DotSettings, "theta", 1),
        (DotSettings, "beta", 10**400),
        (DotSettings, "ring_points", 0),
        (DotSettings, "min_spots", 2.5),
        (DotSettings, "seed", -1),
        (DotSettings, "literal", "no"),
        (GaborSettings, "wavelengths", 1),
        (GaborSettings, "orientations", 0),
        (CooccurrenceSettings, "levels", 1),
        (CooccurrenceSettings, "distances", [12]),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_invalid_setting_error_names_setting(settings_type, name, value):
    with pytest.raises(InputError, match=name):
        settings_type(**{name: value})


@parametrize_operator
def test_peak_memory_is_under_twice_result_size(operator, monkeypatch):
    monkeypatch.setattr(threads, "get_core_count", lambda: 2)  # each thread has a tile of its own
    image = np.tile(PIXELS, (8, 8))
    operator(PIXELS)  # compiles
    tracemalloc.start()
    result = operator(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.nbytes < peak < 2 * result.nbytes


def test_thermometer_planes_compare_each_feature_with_each_threshold():
    planes = dots.thermometer_planes([[[0.0, 0.5], [0.25, 0.9]]], [0.25, 0.75])
    assert planes.tolist() == [[[0, 0, 1, 0], [1, 0, 1, 1]]]
    for levels in ([], [0.5, 0.5], [np.nan], 4):
        with pytest.raises(InputError, match="increasing"):
            dots.thermometer_planes(np.zeros((2, 2, 2)), levels)
