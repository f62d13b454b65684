import numpy as np
import pytest
from PIL import Image

from ramscan.golden import AdaptiveWindow, Design, InputError

GREY = np.random.default_rng(0).integers(256, size=(9, 13), dtype=np.uint8)
BITS = GREY >= 128
LAYOUTS = {
    "Fortran order": np.asfortranarray,
    "strided": lambda image: np.repeat(image, 2, axis=1)[:, ::2],
    "negative strides": lambda image: image[::-1].copy()[::-1],
    "read-only": lambda image: np.broadcast_to(image, image.shape),
    "lists": np.ndarray.tolist,
    "Pillow": Image.fromarray,
    "int64": lambda image: image.astype(np.int64),
    "whole floats": lambda image: image.astype(np.float64),
}
BIT_FORMS = LAYOUTS | {
    "0 and 1": lambda bits: bits.astype(np.uint8),
    "0 and 255": lambda bits: bits * np.uint8(255),
    "0 and 65535": lambda bits: bits * np.uint16(65535),
}
GREY_FORMS = LAYOUTS | {
    "floats from 0 to 1": lambda grey: grey / 255,
    "float32": lambda grey: (grey / 255).astype(np.float32),
    "uint16": lambda grey: grey * np.uint16(257),
    "big-endian": lambda grey: (grey * np.uint16(257)).astype(">u2"),
    "booleans": lambda grey: grey >= 128,
}


def learn_and_scan(image, encoder=None):
    model = AdaptiveWindow(Design(window=(2, 3), tuple_size=3, counter_bits=8, encoder=encoder))
    model.train(image, 0)
    model.train(image, 1, [(1, 2)])
    return model.tables.tolist(), model.scan(image).tolist()


@pytest.mark.parametrize("form", BIT_FORMS)
def test_bit_representations_give_same_result(form):
    assert learn_and_scan(BIT_FORMS[form](BITS)) == learn_and_scan(BITS)


@pytest.mark.parametrize("form", GREY_FORMS)
def test_grey_representations_match_thresholded_bits(form):
    assert learn_and_scan(GREY_FORMS[form](GREY), "threshold") == learn_and_scan(BITS)


def test_threshold_is_inclusive():
    model = AdaptiveWindow(Design(window=(1, 1), encoder={"kind": "threshold", "level": 70}))
    model.train([[255]], 0)
    assert model.scan([[69, 70, 71]])[0, :, 0].tolist() == [0, 1, 1]


def test_input_array_is_not_modified():
    image = BITS.astype(np.uint8)
    learn_and_scan(image)
    assert image.flags.writeable
    assert np.array_equal(image, BITS)


@pytest.mark.parametrize(
    ("image", "encoder", "cause"),
    [
        (GREY, None, "grey levels.*encoder"),
        (BITS * np.uint8(200), None, "grey levels"),
        (BITS - 1, None, "grey levels"),
        (BITS[:1], None, "1x13, is smaller than the window, 2x3"),
        (np.zeros((9, 9, 2)), "threshold", r"not \(9, 9, 2\)"),
        (np.where(BITS, np.nan, 0), "threshold", "NaN"),
        ([[0, 1, 0], [1]], None, "rectangular"),
        ("brick.png", None, "array of numbers"),
    ],
)
def test_invalid_image_is_rejected(image, encoder, cause):
    with pytest.raises(InputError, match=cause):
        learn_and_scan(image, encoder)


@pytest.mark.parametrize(
    ("image", "cause"), [(GREY + 0.5, "floats from 0 to 1"), (GREY.astype(int) - 100, "from -")]
)
def test_unknown_scale_requires_intensity_range(image, cause):
    with pytest.raises(InputError, match=cause):
        AdaptiveWindow(Design((1, 1), encoder="threshold")).scan(image)


def test_8_bit_values_in_uint16_array_are_rejected():
    design = Design((1, 1), encoder="threshold")
    with pytest.raises(InputError, match="reach only 200"):
        AdaptiveWindow(design).scan(np.array([[3, 200]], np.uint16))
