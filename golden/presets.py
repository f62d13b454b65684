"""Preset designs; see docs/photographs.md."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..support.checks import check_choice
from .design import Design
from .settings.encoder import CHANNELS

_LEFT_AND_UP = [(0, -1), (-1, 0)]
_FAR_LEFT_AND_UP = [(0, -4), (-4, 0)]
_COLOUR_DIFFERENCES = "red-green", "blue-green"
_DIAGONALS = [(-1, -1), (-1, 1)]
_TENTHS = [n / 10 for n in range(1, 10)]
_PAPER = {"window": (24, 24), "tuple_size": 8, "seed": 1, "encoder": "threshold"}
_WEIGHTS = {"window": (4, 4), "tuple_size": 9, "counter_bits": 8, "table_kind": "weights"}

INSPECTION_CLASSES = "good", "defect"
_INSPECTION = _WEIGHTS | {
    "classes": INSPECTION_CLASSES,
    "tuple_size": 10,
    "pooling": {"stride": 2, "box": 3},
    # A line's camera is fixed, and a blurred or rotated region is a defect.
    "variation": {
        "blur": 0.4,
        "noise": 2,
        "jpeg": None,
        "turn": 3,
        "distance": 1.06,
        "exposure": 1.15,
        "tint": 0.02,
    },
}


def _create_once_planes(
    kind: str, size: int, channel: str, **thresholds: list[Any]
) -> dict[str, Any]:
    return {"kind": kind, "size": size, "channel": channel, "once": True} | thresholds


# Thresholds are paired as 1 - n and n, so that they are symmetric in the sign of a difference.
PRESETS: dict[str, dict[str, Any]] = {
    "photo": _WEIGHTS
    | {
        "encoder": [
            {"kind": "neighbour", "offset": _LEFT_AND_UP, "level": [-7, -1, 2, 8]},
            {"kind": "neighbour", "offset": _DIAGONALS, "level": [-2, 3]},
        ],
        "pooling": {"stride": 4, "box": 7},
    },
    "colour": _WEIGHTS
    | {
        "encoder": [
            {"kind": "neighbour", "offset": _LEFT_AND_UP, "level": [-2, 3]},
            {"kind": "neighbour", "offset": _FAR_LEFT_AND_UP, "level": [-12, 1, 13]},
            *(_create_once_planes("mean", 4, channel, quantile=_TENTHS) for channel in CHANNELS),
            _create_once_planes("deviation", 4, "luma", level=[2, 6, 18]),
            *(
                _create_once_planes("deviation", 4, channel, level=[1, 2, 4])
                for channel in _COLOUR_DIFFERENCES
            ),
        ],
        "pooling": {"stride": 8, "box": 5},
    },
    "fine": _WEIGHTS
    | {
        "encoder": {
            "kind": "neighbour",
            "offset": [(0, 7), (7, 0), (0, -7), (-7, 0)],
            "level": -14,
        },
        "window": (11, 11),
        "rams": 32,
        "pooling": {"stride": 1, "box": 5},
    },
    "inspect": _INSPECTION
    | {
        "encoder": [
            {"kind": "neighbour", "offset": _LEFT_AND_UP, "quantile": [0.2, 0.8]},
            {"kind": "contrast", "size": 8, "quantile": [0.03, 0.2, 0.8, 0.97]},
            {"kind": "mean", "size": 2, "quantile": [0.01, 0.1, 0.9, 0.99]},
        ],
        "rams": 15,
    },
    # A line of colour takes three times the storage, so these planes span fewer lines.
    "inspect-colour": _INSPECTION
    | {
        "encoder": [
            {"kind": "neighbour", "offset": _LEFT_AND_UP, "quantile": 0.5},
            {"kind": "neighbour", "offset": [(0, -4), (-2, 0)], "quantile": [0.1, 0.9]},
            {"kind": "mean", "size": 2, "quantile": [0.01, 0.1, 0.9, 0.99]},
            *(
                _create_once_planes("mean", 2, channel, quantile=[0.001, 0.02, 0.5, 0.98, 0.999])
                for channel in _COLOUR_DIFFERENCES
            ),
        ],
        "window": (3, 4),
    },
    "small": {
        "encoder": {"kind": "neighbour", "offset": _LEFT_AND_UP, "level": [-3, 4]},
        "window": (4, 4),
        "tuple_size": 8,
        "counter_bits": 4,
        "table_kind": "weights",
        "pooling": {"stride": 8, "box": 3},
    },
    "paper": _PAPER | {"counter_bits": 1},
    "paper-enhanced": _PAPER | {"counter_bits": 8},
}
DEFAULT_PRESET = "photo"
_WINDOW_STRETCH = 8
_WIDE_POOLINGS = {"stride": 8, "box": 3}, {"stride": 8, "box": 5}


def preset(name: str = DEFAULT_PRESET, classes: int | Iterable[str] | None = None) -> Design:
    """Return the preset `name`, for `classes`: a count or a list of names.

    By default there are four classes or, for inspection, "good" and "defect".
    """
    settings = {"classes": 4} | PRESETS[check_choice("preset", name, PRESETS)]
    return Design(**settings if classes is None else settings | {"classes": classes})


def widen_inspection_design(design: Design) -> Iterator[Design]:
    """Yield variants of `design` with increasing footprints, and the same planes and RAM count.

    The mapping is stretched along the rows, which needs no more line buffers.
    """
    random, (rows, columns) = np.random.default_rng(0), design.window
    mapping = [
        [index * _WINDOW_STRETCH + int(random.integers(_WINDOW_STRETCH)) for index in inputs]
        for inputs in design.mapping
    ]
    window = rows, columns * _WINDOW_STRETCH
    for pooling in _WIDE_POOLINGS:
        yield design.replace(window=window, mapping=mapping, rams=len(mapping), pooling=pooling)
