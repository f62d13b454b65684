"""Fits the quantization and the thermometer thresholds of feature vectors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..settings.features import Features
from ..settings.sample_schema import SampleSchema

_IMAGE_SAMPLES = 2000  # enough to find the range of an image's pixels
_RANK_TOLERANCE = 1e-4  # the fraction of the values that rounding may move across a threshold
_MAX_SENTINELS, _MAX_SENTINEL_SHARE = 4, 0.2
# In multiples of the other pixels' range. High values need more, as they may be the foreground.
_LOW_SENTINEL_DISTANCE, _HIGH_SENTINEL_DISTANCE = 2, 100


def choose_features(
    values: NDArray[Any],
    max_steps: int,
    is_image: bool,
    like: Features | None = None,
    required: Mapping[int, Sequence[float]] | None = None,
) -> tuple[Features, list[int]]:
    """Return the `Features` of (count, features) `values`, and their integer thresholds.

    An image's pixels share evenly spaced thresholds. Any other feature has its own: those that
    `required` gives for its index, quantiles, and first, if it has NaN, one that isolates it.
    With `like`, only scales and thresholds are new.
    """
    if like.shared if like else is_image:
        return _choose_shared_features(values, like.steps[0] if like else max_steps, like)
    limits = like.steps if like else [max_steps] * values.shape[1]
    has_missing = np.isnan(values.max(axis=0))
    width = _measure_bit_width(values, has_missing)
    bits = like.bits if like else 1 if width <= 1 else 8 if width <= 8 else 16
    is_nullable = has_missing & (bits > 1)
    levels, lows, scales, medians = [], [], [], []
    for index, (column, limit) in enumerate(zip(values.T, limits, strict=True)):
        ordered = np.sort(column).astype(np.float64)
        ordered = ordered[: np.searchsorted(ordered, np.nan)]
        minimum = int(is_nullable[index])  # the lowest integer of a value that is present
        cut_count = max(limit - minimum, min(limit, 1))
        cuts = np.array((required or {}).get(index, ())[:cut_count], np.float64)
        cuts = np.union1d(
            cuts[np.isfinite(cuts)], _find_quantile_cuts(ordered, cut_count - len(cuts))
        )
        low, scale = (-minimum, 1.0) if width <= bits else _choose_scale(ordered, cuts, bits)
        thresholds = _quantize_cuts(cuts, low, scale, bits).clip(1 + minimum)
        if minimum and (not like or len(thresholds) < limit):
            thresholds = np.append(1, thresholds)
        levels.append(np.resize(thresholds, limit).clip(1) if like else np.unique(thresholds))
        lows.append(low)
        scales.append(scale)
        medians.append(ordered[len(ordered) // 2] if len(ordered) else 0)
    shift = like.shift if like else 0
    is_scaled = width > bits or is_nullable.any()
    features = Features(
        tuple(map(len, levels)),
        bits,
        shift=shift,
        lows=tuple(lows) if is_scaled else (),
        scales=tuple(scales) if is_scaled else (),
        sample_schema=SampleSchema(
            medians=tuple(medians), nullable=tuple(np.flatnonzero(is_nullable))
        ),
        gates=like.gates if like else (),
    )
    return features, (np.concatenate(levels).astype(int) >> shift).tolist()


def _quantize_cuts(
    cuts: NDArray[np.float64], low: float, scale: float, bits: int
) -> NDArray[np.float64]:
    """Return the minimum integer above each cut. One out of range isolates the clipped values."""
    return (np.floor((cuts - low) * scale) + 1).clip(1, 2**bits - 1)


def _choose_scale(
    ordered: NDArray[np.float64], cuts: NDArray[np.float64], bits: int
) -> tuple[float, float]:
    """Return the low and scale whose integer thresholds best split `ordered` as `cuts` do.

    The cuts get the middle half of the integers. If that is too coarse, as when one lies beside a
    sentinel or an outlier, the outermost are left to clipping, one at a time.
    """
    if not len(cuts):
        return 0.0, 1.0
    expected = np.searchsorted(ordered, cuts)
    candidates: list[tuple[int, int, float, float]] = []
    first, last = 0, len(cuts) - 1
    while True:
        span = cuts[last] - cuts[first]
        if not span:  # twice the distance to the nearest other value
            distances = abs(ordered - cuts[first])
            span = 2 * distances[distances > 0].min(initial=np.inf)
        if not np.finfo(float).tiny * 2**bits <= span < np.inf:
            span = 1
        low, scale = float(cuts[first] - span / 2), float(max((2**bits - 1) / 2, 1) / span)
        effective = (_quantize_cuts(cuts, low, scale, bits) - 0.5) / scale + low
        moved_count = abs(np.searchsorted(ordered, effective) - expected).sum()
        candidates.append((moved_count, len(candidates), low, scale))
        if first == last or moved_count <= len(cuts) * len(ordered) * _RANK_TOLERANCE:
            return min(candidates)[2:]
        middle = cuts[(first + last) // 2] / 2 + cuts[(first + last + 1) // 2] / 2
        if middle - cuts[first] > cuts[last] - middle:
            first += 1
        else:
            last -= 1


def _choose_shared_features(
    values: NDArray[Any], steps: int, like: Features | None
) -> tuple[Features, list[int]]:
    count, subset = values.shape[1], values[:: 1 + len(values) // _IMAGE_SAMPLES].astype(float)
    width = _measure_bit_width(values)
    bits = like.bits if like else 1 if width <= 1 else 16 if 8 < width <= 16 else 8
    pixels = subset[~np.isnan(subset)]
    low, high = np.quantile(_drop_sentinels(pixels), [0.001, 0.999]) if pixels.size else (0, 1)
    if low == high:
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if like is None and (bits == 1 or ((pixels == low) | (pixels == high)).all()):
        steps = 1
    # A shared threshold cannot isolate one pixel's missing values, so the medians replace them.
    subset.sort(axis=0)
    medians = np.nan_to_num(subset[(~np.isnan(subset)).sum(axis=0) // 2, np.arange(count)], nan=low)
    scaling: dict[str, Any] = {}
    # An existing circuit ignores the low `shift` bits, which may be all that these values use.
    is_too_narrow = like and like.shift and (high - low + 1) / (steps + 1) < 2**like.shift / 2
    if is_too_narrow or width > bits:
        scale = (2**bits - 1) / (high - low or 1)
        scaling, low, high = {"lows": [low] * count, "scales": [scale] * count}, 0, 2**bits - 1
    # A comparison of few bits is small, and the levels need be no finer than their spacing.
    shift = like.shift if like else max(0, round((high - low + 1) / (steps + 1)).bit_length() - 1)
    levels = np.linspace(low, high + 1, steps + 2)[1:-1] / 2**shift
    schema, gates = SampleSchema(medians=tuple(medians)), like.gates if like else ()
    features = Features(
        (steps,) * count, bits, True, shift, **scaling, sample_schema=schema, gates=gates
    )
    return features, np.rint(levels).clip(1, (2**bits - 1) >> shift).astype(int).tolist()


def _drop_sentinels(pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """Drop a few distinct values, such as -9999, that lie far from all the other `pixels`."""
    distinct = np.unique(pixels)
    if len(distinct) < 4 * _MAX_SENTINELS:
        return pixels
    low, high = distinct[_MAX_SENTINELS], distinct[-1 - _MAX_SENTINELS]
    is_sentinel = pixels < min(low - _LOW_SENTINEL_DISTANCE * (high - low), 0)
    is_sentinel |= pixels > high + _HIGH_SENTINEL_DISTANCE * (high - low)
    return pixels[~is_sentinel] if is_sentinel.mean() < _MAX_SENTINEL_SHARE else pixels


def _measure_bit_width(values: NDArray[Any], offsets: Any = 0) -> int:
    """Return the bit width of `values + offsets` as unsigned integers, or 64. NaN is ignored."""
    if values.dtype.kind == "f" and any(
        (np.rint(rows) - rows).any(where=~np.isnan(rows))
        for rows in np.array_split(values, 1 + values.size // 2**16)
    ):
        return 64
    if np.fmin.reduce(values, axis=None) < 0:
        return 64
    maximum = (np.nan_to_num(np.fmax.reduce(values, axis=0).astype(np.float64)) + offsets).max()
    return int(max(maximum, 2 * np.any(offsets))).bit_length()


def _find_quantile_cuts(ordered: NDArray[np.float64], limit: int) -> NDArray[np.float64]:
    """Return up to `limit` midpoints between adjacent values that split `ordered` evenly."""
    if not limit or not len(ordered):
        return np.empty(0)
    if ordered[0] == ordered[-1]:
        return ordered[:1]
    ends = np.append(np.flatnonzero(ordered[1:] > ordered[:-1]) + 1, len(ordered))
    values = ordered[ends - 1]
    gaps = np.arange(len(values) - 1)
    if len(gaps) > limit:
        ranks = np.arange(1, limit + 1) * len(ordered) / (limit + 1)
        gaps = np.unique(np.searchsorted(ends, ranks).clip(max=gaps[-1]))
    return values[gaps] / 2 + values[gaps + 1] / 2
