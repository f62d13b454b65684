"""Boolean features, gates and missing values, against the NumPy reference."""

import dataclasses

import numpy as np
import pytest

from ramscan.golden import Design, InputError, reference
from ramscan.golden.fast.planes import encode_thermometer
from ramscan.golden.settings.features import Features, Gate
from ramscan.golden.training.thermometer import choose_features

BITS = np.random.default_rng(0).random((50, 6)) < 0.5


def encode_checked(features, levels, values):
    design = Design((1, 1), 2, classes=2, features=features)
    bits = encode_thermometer(features.with_thresholds(levels), features.quantise(values)).T
    assert np.array_equal(bits, reference.encode_samples(design, values, levels))
    assert design.input.plane_count == bits.shape[1]
    assert Design(**design.as_dict()).features == features
    return bits


@pytest.mark.parametrize("is_image", [False, True])
@pytest.mark.parametrize("dtype", [bool, np.uint8, int, float])
def test_boolean_features_take_one_bit(dtype, is_image):
    features, levels = choose_features(BITS.astype(dtype), 4, is_image)
    assert (features.bits, features.steps, set(levels)) == (1, (1,) * 6, {1})
    assert np.array_equal(encode_checked(features, levels, BITS.astype(dtype)), BITS)
    assert choose_features(BITS, 4, is_image, like=Features((1,) * 6))[0].bits == 8


@pytest.mark.parametrize("is_image", [False, True])
def test_gates_count_thermometer_bits(is_image):
    features, levels = choose_features(BITS, 1, is_image)
    gated = dataclasses.replace(features, gates=(Gate((0, 1), 1), Gate((2, 3, 4), 3)))
    expected = np.c_[BITS, BITS[:, :2].any(axis=1), BITS[:, 2:5].all(axis=1)]
    assert np.array_equal(encode_checked(gated, levels, BITS), expected)
    refitted, levels = choose_features(BITS * 7.5 - 2, 1, is_image, like=gated)
    assert np.array_equal(encode_checked(refitted, levels, BITS * 7.5 - 2), expected)


def test_invalid_gates_are_refused():
    with pytest.raises(InputError, match="reads bit 2 of 2"):
        Features((1, 1), gates=[Gate((0, 2))])
    with pytest.raises(InputError, match="threshold, 3, exceeds"):
        Gate((0, 1), 3)


@pytest.mark.parametrize("scale", [1, 51, 0.37])
def test_missing_values_get_reserved_integer_or_median(scale):
    values = scale * np.array([[0, 0], [1, 1], [np.nan, 2], [5, 3], [0, 4]])
    features, levels = choose_features(values, 8, False)
    assert features.steps == (3, 4)
    bits = encode_checked(features, levels, values)
    assert bits[:, :3].sum(axis=1).tolist() == [1, 2, 0, 3, 1]
    quantized = features.quantise(np.array([[np.nan, np.nan], [-1e9, 2 * scale]]))
    assert quantized[:, 0].tolist() == [0, 1]
    assert quantized[0, 1] == quantized[1, 1]
