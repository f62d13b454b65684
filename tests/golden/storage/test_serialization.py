"""Model files and bitstreams hold these values, as released. Never update them."""

import dataclasses
import json

import pytest

from ramscan.golden import Design, Hardware, Plane, Regression

RELEASED = [
    (
        {"window": (2, 2), "mapping": [[0, 3], [1, 2]]},
        0x18581AF8,
        {
            "window": [2, 2],
            "tuple_size": 2,
            "counter_bits": 1,
            "classes": 2,
            "seed": 0,
            "mapping": [[0, 3], [1, 2]],
            "encoder": None,
            "feedback": None,
            "planes": 1,
            "pooling": None,
            "table_kind": "counts",
        },
    ),
    (
        {
            "window": (1, 2),
            "classes": ["a", "é"],
            "feedback": {"mode": "carry", "delay": 3, "max_steps": 9},
            "mapping": [[0, 2], [1, 3]],
            "seed": 5,
        },
        0xFAE8EE8D,
        {
            "window": [1, 2],
            "tuple_size": 2,
            "counter_bits": 1,
            "classes": ["a", "é"],
            "seed": 5,
            "mapping": [[0, 2], [1, 3]],
            "encoder": None,
            "feedback": {"mode": "carry", "delay": 3, "max_steps": 9},
            "planes": 1,
            "pooling": None,
            "table_kind": "counts",
        },
    ),
    (
        {
            "window": (1, 1),
            "counter_bits": 8,
            "table_kind": "weights",
            "encoder": [
                {"kind": "neighbour", "level": -2, "offset": (0, 1)},
                {"kind": "mean", "size": 4, "channel": "red-green", "quantile": 0.5, "once": True},
            ],
            "pooling": {"stride": 2, "box": 3},
            "rams": 1,
            "mapping": [[1, 0]],
            "other": True,
            "variation": {"turn": 180, "jpeg": None},
        },
        0x15E10FCA,
        {
            "window": [1, 1],
            "tuple_size": 2,
            "counter_bits": 8,
            "classes": 2,
            "seed": 0,
            "mapping": [[1, 0]],
            "encoder": [
                {"kind": "neighbour", "level": -2, "offset": [0, 1]},
                {"kind": "mean", "size": 4, "channel": "red-green", "quantile": 0.5, "once": True},
            ],
            "feedback": None,
            "planes": 1,
            "pooling": {"stride": 2, "box": 3},
            "table_kind": "weights",
            "rams": 1,
            "other": True,
            "variation": {
                "blur": 1.3,
                "noise": 7.0,
                "jpeg": 100,
                "turn": 180.0,
                "distance": [0.75, 1.33],
                "exposure": [0.45, 1.4],
                "tint": 0.05,
            },
        },
    ),
    (
        {
            "window": (1, 1),
            "features": {
                "steps": [2, 1],
                "bits": 16,
                "shift": 4,
                "lows": [0.5, -1],
                "scales": [2, 3],
            },
            "mapping": [[0, 1, 2]],
        },
        0xA4D7B56D,
        {
            "window": [1, 1],
            "tuple_size": 3,
            "counter_bits": 1,
            "classes": 2,
            "seed": 0,
            "mapping": [[0, 1, 2]],
            "encoder": None,
            "feedback": None,
            "planes": 1,
            "pooling": None,
            "table_kind": "counts",
            "features": {
                "steps": [2, 1],
                "bits": 16,
                "shared": False,
                "shift": 4,
                "lows": [0.5, -1.0],
                "scales": [2.0, 3.0],
            },
        },
    ),
]
REGRESSOR = {
    "window": (1, 1),
    "features": {"steps": [2, 1]},
    "table_kind": "weights",
    "classes": 1,
    "regression": {"offset": -1.5, "scale": 0.25},
}


@pytest.mark.parametrize(("arguments", "fingerprint", "stored"), RELEASED)
def test_serialized_form_and_fingerprint_are_as_released(arguments, fingerprint, stored):
    design = Design(**arguments)
    assert json.dumps(design.as_dict()) == json.dumps(stored)
    assert design.fingerprint == fingerprint
    assert Design(**stored) == design


def test_every_field_is_serialized():
    designs = [Design(**arguments) for arguments, _, _ in RELEASED]
    keys = {key for design in designs for key in design.as_dict()}
    keys |= Design(**REGRESSOR, per_class=True).as_dict().keys()
    assert len(keys) == len(dataclasses.fields(Design))
    _, feedback, weights, _ = designs
    for design, name in (feedback, "feedback"), (weights, "pooling"), (weights, "variation"):
        assert len(design.as_dict()[name]) == len(dataclasses.fields(getattr(design, name)))
    plane_keys = {key for plane in weights.as_dict()["encoder"] for key in plane}
    assert len(plane_keys) == len(Plane._fields)


def test_fingerprint_includes_regression_without_values():
    design = Design(**REGRESSOR)
    assert Design(**design.as_dict()).regression == Regression(-1.5, 0.25)
    assert design.replace(regression=Regression(7, 3)).fingerprint == design.fingerprint
    assert design.replace(regression=None).fingerprint != design.fingerprint
    assert design.replace(per_class=True).fingerprint != design.fingerprint


def test_hardware_options_read_back():
    hardware = Hardware(640, 480, 3, 1, 4, False, "full", True, 7, False)
    stored = hardware.get_explicit_options()
    keys = "max_width max_height read_latency lanes fold learning output constant_tables"
    assert list(stored) == [*keys.split(), "beat_features", "inspection"]
    assert len(stored) == len(dataclasses.fields(Hardware))
    assert Hardware(**stored) == hardware
