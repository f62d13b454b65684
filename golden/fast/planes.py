"""The encoder: pixels and features to bit planes."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.bit_depth import Pixels
from ..settings.encoder import CHANNELS, Encoder
from ..settings.features import Features
from . import kernels, plane_kernels

Values = NDArray[np.int16]


def encode_pixels(encoder: Encoder | None, pixels: Pixels) -> Pixels:
    """Return (planes, ..., rows, columns) bits, wherever the footprint fits in `pixels`.

    If `encoder` is None, `pixels` is already one bit plane.
    """
    if encoder is None:
        return pixels[None]
    plan, shape = _plan_encoder(encoder), pixels.shape[: -1 if encoder.reads_colour else None]
    rows, columns = _get_output_shape(encoder, shape)
    planes = _allocate_bits((len(encoder.planes), *shape[:-2], rows, columns))
    by_image = planes.reshape(len(planes), math.prod(shape[:-2]), rows, columns)
    sums = _compute_box_sums(encoder, pixels)
    plane_kernels.threshold_planes(sums, plan.runs, plan.thresholds, *shape[-2:], by_image)
    return planes


def _allocate_bits(shape: tuple[int, ...]) -> Pixels:
    """Allocate an array whose `base` is flat and has the kernels' trailing padding."""
    return np.empty(math.prod(shape) + kernels.PADDING, np.uint8)[: -kernels.PADDING].reshape(shape)


def flatten_padded(bits: Pixels) -> Pixels:
    """Return `bits` flattened and padded. The result of `encode_pixels` is not copied."""
    base: Any = bits.base
    padded_shape = (bits.size + kernels.PADDING,)
    is_padded = getattr(base, "shape", None) == padded_shape and base.dtype == "u1"
    if not (is_padded and bits.flags.c_contiguous and bits.ctypes.data == base.ctypes.data):
        copy = _allocate_bits(bits.shape)
        copy[...], base = bits, copy.base
    return base


def encode_thermometer(features: Features, samples: NDArray[Any]) -> Pixels:
    """Return the (planes, ...) thermometer code of (..., features) `samples`."""
    by_feature = np.ascontiguousarray(samples.reshape(-1, features.count).T)
    bits = np.empty((features.bit_count, by_feature.shape[1]), bool)
    thresholds = features.bit_thresholds.astype(samples.dtype)[:, None]
    np.greater_equal(by_feature[features.sources], thresholds, out=bits[: len(thresholds)])
    planes = bits.view(np.uint8)
    if features.gates:
        inputs, counts = features.gate_arrays
        plane_kernels.evaluate_gates(planes, inputs[None], counts, planes[len(thresholds) :])
    return planes.reshape(len(bits), *samples.shape[:-1])


def iter_plane_values(encoder: Encoder, image: Pixels) -> Iterator[Values]:
    """Yield the (rows, columns) values that each plane compares with its threshold."""
    sums = _compute_box_sums(encoder, image)
    for run in _plan_encoder(encoder).runs:
        values = np.empty(_get_output_shape(encoder, image.shape[:2]), np.int16)
        plane_kernels.combine_terms(sums, run, 0, image.shape[1], values)
        yield from [values] * run[-1]


def _get_output_shape(encoder: Encoder, shape: tuple[int, ...]) -> tuple[int, int]:
    return shape[-2] - encoder.footprint[0] + 1, shape[-1] - encoder.footprint[1] + 1


def _compute_box_sums(encoder: Encoder, pixels: Pixels) -> Values:
    """Return a flat row for each channel, then one for each larger box that `encoder` reads."""
    halves, channels = _plan_encoder(encoder).halves, len(_list_channels(encoder))
    sums = np.empty((channels + len(halves), pixels.size // channels), np.int16)
    if encoder.reads_colour:
        flat = np.ascontiguousarray(pixels).reshape(-1)
        flat.flags.writeable = False  # so that Numba compiles for one array type
        plane_kernels.split_channels(flat, sums)
    else:
        sums[0].reshape(pixels.shape)[...] = pixels
    if len(halves):
        plane_kernels.sum_boxes(halves, pixels.shape[-1 - encoder.reads_colour], sums)
    return sums


def _list_channels(encoder: Encoder) -> list[str]:
    return list(CHANNELS) if encoder.reads_colour else ["luma"]


class _EncoderPlan(NamedTuple):
    """An encoder in kernel form. A run is consecutive planes that differ only in threshold."""

    halves: NDArray[np.int64]
    runs: NDArray[np.int64]
    thresholds: Values


@lru_cache(maxsize=8)
def _plan_encoder(encoder: Encoder) -> _EncoderPlan:
    planes, singles = encoder.comparisons, [(name, 1) for name in _list_channels(encoder)]
    larger = sorted({(p.channel, 2 << n) for p in planes for n in range(p.side.bit_length() - 1)})
    find_row, runs = [*singles, *larger].index, []
    for _, run in groupby(planes, attrgetter("value")):
        plane, *others = run
        pixel = find_row((plane.channel, 1)), *(plane.pixel or (0, 0))
        box = find_row((plane.channel, plane.side or 1)), *plane.corner
        weight, box_weight = (plane.area, -bool(plane.side)) if plane.pixel else (0, 1)
        sign = -1 if plane.absolute else 1
        runs.append([*pixel, weight, *box, box_weight, sign, 1 + len(others)])
    halves = [(find_row((channel, side // 2)), side // 2) for channel, side in larger]
    thresholds = [plane.level * plane.area for plane in planes]
    return _EncoderPlan(np.array(halves), np.array(runs), np.array(thresholds, np.int16))
