"""Samples of more than 8 bits in a narrow range, as thermal cameras give them."""

import numpy as np
import pytest

from ramscan.golden import (
    AdaptiveWindow,
    Design,
    InputError,
    IntensityRange,
    evaluate,
    held_back_report,
)
from ramscan.golden.arrays.intensity import estimate_intensity_range
from ramscan.hdl import export_core
from ramscan.sim import SimulatedCircuit, verify

DESIGN = Design((4, 4), 8, 16, encoder={"kind": "neighbour", "level": 12})
Y, X = np.indices((48, 48))
NOISE = np.random.default_rng(0).integers(0, 4, (2, 48, 48))
TEXTURES = 30 * np.array([Y % 4 < 2, X % 4 < 2]) + NOISE
ENCODINGS = {
    "14-bit": lambda x: (7500 + x).astype(np.uint16),
    "12-bit": lambda x: (900 + x).astype(np.uint16),
    "centikelvin": lambda x: (29_300 + 9 * x).astype(">u2"),
    "signed": lambda x: (x - 2000).astype(np.int16),
    "32-bit": lambda x: (3_000_000 + 50 * x).astype(np.uint32),
    "celsius": lambda x: (21.5 + x / 20).astype(np.float32),
    "unit float": lambda x: 0.45 + x / 16_384,
}
THERMAL = ENCODINGS["14-bit"](TEXTURES)


def fit_model(images):
    model = AdaptiveWindow(DESIGN)
    model.fit(images, [0, 1])
    return model


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_range_is_learned_stored_and_applied(tmp_path, encoding):
    images = ENCODINGS[encoding](TEXTURES)
    fit_model(images).save(tmp_path / "model.npz")
    model = AdaptiveWindow.load(tmp_path / "model.npz")
    assert evaluate(model, images, [0, 1]).accuracy == 1
    assert held_back_report(model, images, [0, 1], {}).scores.accuracy == 1
    assert model.classify(images[:, :5, :5]).tolist() == [0, 1]
    assert np.array_equal(next(model.scan_web([images[0]])), model.scan(images[0]))
    levels = model.intensity_range.to_levels(images)
    assert 45 <= levels.min() < levels.max() - 30 < 196 - 30


def test_range_ignores_stuck_pixels_and_dropped_frames():
    images = np.concatenate([THERMAL, np.zeros_like(THERMAL[:1])])
    stuck = np.random.default_rng(1).random(THERMAL.shape)
    images[:2][stuck < 0.02], images[:2][stuck > 0.98] = 12, 15_000
    images[:2, :, 7], images[0, :6] = 300, 16_383
    estimate = estimate_intensity_range(images)
    assert estimate.step == 1
    assert estimate.low + 45 < 7500 < estimate.high - 90


def test_out_of_range_samples_saturate():
    levels = estimate_intensity_range(THERMAL).to_levels(np.uint16([[0, 7000, 8000, 65_535]]))
    assert levels.tolist() == [[0, 0, 255, 255]]


@pytest.mark.parametrize("scale", [np.uint16(257), 1 / 255, np.int64(1)])
def test_8_bit_content_in_wider_dtype_gives_same_model(scale):
    images = (100 + TEXTURES // 2).astype(np.uint8)
    model = fit_model(images * scale)
    assert np.array_equal(model.tables, fit_model(images).tables)
    assert np.array_equal(model.scan(images[0]), model.scan(images[0] * scale))


def test_undeclared_14_bit_images_keep_contrast():
    images = (450 * TEXTURES + 7).astype(np.uint16)
    assert np.ptp(estimate_intensity_range(images).to_levels(images)) > 220


@pytest.mark.parametrize(
    ("encoding", "image"),
    [
        ("14-bit", TEXTURES[0].astype(np.uint8)),
        ("14-bit", TEXTURES[0] / 255),
        ("celsius", THERMAL[0]),
    ],
)
def test_image_in_other_units_is_rejected(encoding, image):
    with pytest.raises(InputError, match="trained on samples in the intensity range"):
        fit_model(ENCODINGS[encoding](TEXTURES)).segment(image)


def test_refit_on_8_bit_images_drops_range():
    model = fit_model(THERMAL)
    model.fit(TEXTURES.astype(np.uint8), [0, 1])
    assert model.intensity_range is None


def test_incremental_training_keeps_first_range():
    model = AdaptiveWindow(DESIGN)
    for label, image in enumerate(THERMAL):
        model.train(image, label)
    assert evaluate(model.log_counts(), THERMAL, [0, 1]).accuracy == 1
    with pytest.raises(InputError, match="outside the model's intensity_range"):
        model.train(THERMAL[0] + 900, 0)


def test_model_without_range_keeps_top_8_bits():
    model = fit_model(TEXTURES.astype(np.uint8))
    model.train(THERMAL[0], 0)
    assert model.intensity_range is None
    assert np.array_equal(model.scan(THERMAL[1]), model.scan((THERMAL[1] >> 8).astype(np.uint8)))


def test_load_model_copies_range_to_circuit(tmp_path):
    model = fit_model(THERMAL)
    assert (verify(model, THERMAL[1]).winners == 1).all()
    with SimulatedCircuit(DESIGN) as circuit:
        circuit.load_model(model)
        assert (circuit.segment(THERMAL[1]) == 1).all()
    assert export_core(model, tmp_path)


def test_invalid_range_is_rejected():
    with pytest.raises(InputError, match="low < high"):
        IntensityRange(5, 5)
    with pytest.raises(InputError, match="needs a design with an encoder"):
        AdaptiveWindow(Design((2, 2))).intensity_range = IntensityRange(0, 1)
