"""The anomaly threshold: from the good images' peak scores, and capped by synthetic faults."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....support.bit_depth import Pixels
from ...arrays.tables import Tables
from ...design import Design
from ...fast.scanning import Scanner
from ..augmentation import Random, to_uint8
from ..synthetic.anomalies import DEFECT, GOOD, add_anomalies
from ..synthetic.gross_faults import GROSS_FAULTS, apply_gross_fault

Scores = NDArray[np.float64]
DEFAULT_FALSE_ALARMS = 0.02
# The false positive rate for an image, up to which the threshold falls to mark a gross fault.
_MILD_FAULT_RATE, _SEVERE_FAULT_RATE, _SATURATED_FRAME_RATE = 0.1, 0.08, 0.3
_ANOMALY_COUNT = 256
_ANOMALY_BORDER = 16  # pixels of a crop, beyond the footprint
_FAULT_CROP_COUNT = 8
_FAULT_BORDER = 80
SEVERITIES = 0, 0.5, 1
_NOISE_DEVIATIONS = 0, 1.5
_FLAT_QUANTILES = 0.2, 0.5, 0.8
_SEPARABLE_FRACTION = 0.75  # of a fault's crops, that must score above the good images
_HEADROOM = 0.3  # of the gap from a fault's lowest score down to the good images' scores
_RECALL_TARGETS = 0.1, 0.05  # the first that is within reach applies
_MAX_OUTLIER_FRACTION = 0.1


class FaultScores(NamedTuple):
    """The peak scores of several crops with the same gross fault."""

    name: str
    severity: float
    peaks: Scores


class Floors(NamedTuple):
    """Scores below which a fault resembles the good images, and so does not cap the threshold."""

    mild: float
    severe: float  # for a fault above the mildest severity, and for the minimum recall
    saturated: float  # for black and white frames


def estimate_floors(highest_peak: float, estimate_at_rate: Callable[[float], float]) -> Floors:
    """`estimate_at_rate` gives the good images' threshold for a false positive rate."""
    default_threshold = estimate_at_rate(DEFAULT_FALSE_ALARMS)
    return Floors(
        mild=min(max(highest_peak, estimate_at_rate(_MILD_FAULT_RATE)), default_threshold),
        severe=min(highest_peak, estimate_at_rate(_SEVERE_FAULT_RATE)),
        saturated=min(highest_peak, estimate_at_rate(_SATURATED_FRAME_RATE)),
    )


def compute_peaks(scanner: Scanner, images: Iterable[Pixels]) -> Scores:
    """Return the maximum anomaly score of each of `images`, before the offsets."""
    responses = map(scanner.scan_image, images)
    return np.array([(x[..., DEFECT] - x[..., GOOD]).max() for x in responses], float)


def score_synthetic_anomalies(design: Design, tables: Tables, images: Sequence[Pixels]) -> Scores:
    """Return the peak scores of small synthetic anomalies that training has not seen."""
    random = np.random.default_rng(2)
    crops = _sample_crops(design, images, _ANOMALY_COUNT, _ANOMALY_BORDER, random)
    return _score_crops(design, Scanner(design, tables, 0), add_anomalies(crops, random)[0])


def score_gross_faults(
    design: Design, tables: Tables, images: Sequence[Pixels]
) -> list[FaultScores]:
    """Score every gross fault, at each severity, with and without sensor noise."""
    random, scanner = np.random.default_rng(3), Scanner(design, tables, 0)
    crops = _sample_crops(design, images, _FAULT_CROP_COUNT, _FAULT_BORDER, random)
    scores = []
    for name, severity, noise in product(GROSS_FAULTS, SEVERITIES, _NOISE_DEVIATIONS):
        faulty = apply_gross_fault(name, crops, severity, noise, random)
        scores.append(FaultScores(name, severity, _score_crops(design, scanner, faulty)))
    return scores


def score_flat_frames(
    design: Design, tables: Tables, images: Sequence[Pixels]
) -> list[FaultScores]:
    """Score blank frames at common intensities, since a mesh's holes differ from its mean."""
    random, scanner = np.random.default_rng(4), Scanner(design, tables, 0)
    crops = _sample_crops(design, images, _FAULT_CROP_COUNT, _FAULT_BORDER, random)
    scores = []
    for quantile, noise in product(_FLAT_QUANTILES, _NOISE_DEVIATIONS):
        intensities = np.quantile(crops, quantile, axis=(1, 2), keepdims=True)
        flat = to_uint8(random.normal(intensities, noise, crops.shape))
        scores.append(FaultScores("blank", 1, _score_crops(design, scanner, flat)))
    return scores


def compute_threshold_cap(
    faults: Iterable[FaultScores], anomaly_scores: Scores, floors: Floors
) -> float:
    """Return the highest threshold that marks `faults`, and half of the detectable anomalies."""
    detectable = anomaly_scores[anomaly_scores > floors.mild]
    caps = [float(np.median(detectable)) - 1 if len(detectable) else math.inf]
    recall_limits = np.quantile(anomaly_scores, 1 - np.array(_RECALL_TARGETS), method="lower") - 1
    caps.extend(recall_limits[recall_limits >= floors.severe][:1])
    for name, severity, peaks in faults:
        for limit in floors if name in ("black", "white") else floors[: 2 if severity else 1]:
            if np.mean(peaks > limit) >= _SEPARABLE_FRACTION:
                lowest = peaks[peaks > limit].min()
                caps.append(lowest - max(_HEADROOM * (lowest - limit), 1))
                break
    return min(caps)


def find_outliers(peaks: Scores, min_spread: float) -> NDArray[np.bool_]:
    """Mark the few `peaks` above about the 99.9th percentile of the others' distribution."""
    median, quartile = np.quantile(peaks, [0.5, 0.75])
    fence = median + 7 * max(quartile - median, min_spread)
    return peaks > max(fence, np.sort(peaks)[::-1][int(_MAX_OUTLIER_FRACTION * len(peaks))])


def combine_probabilities(probability: float, trial_count: float) -> float:
    """Return the probability of at least one event in `trial_count` independent trials."""
    return -math.expm1(math.log1p(-min(probability, 1 - 1e-12)) * trial_count)


def estimate_threshold(peaks: Scores, probability: float, min_scale: float = 0) -> float:
    """Return the threshold that a new value, distributed as `peaks`, exceeds with `probability`.

    Of n values, the kth highest is exceeded with probability k / (n + 1), for any distribution.
    Beyond the highest, the tail is taken to be exponential, and is fitted to the top values,
    with a scale of at least `min_scale`.
    """
    ranked, rank = np.sort(peaks)[::-1], probability * (len(peaks) + 1)
    if rank >= 1:
        return float(np.interp(rank, np.arange(1, len(ranked) + 1), ranked))
    count, excess = _fit_tail(ranked, min_scale)
    # This is more than -log(rank) mean excesses, since their mean is itself uncertain.
    return float(ranked[0] + excess * (rank ** (-1 / count) - 1))


def estimate_exceedance(peaks: Scores, threshold: float, min_scale: float = 0) -> float:
    """Return the probability of exceeding `threshold`: the inverse of `estimate_threshold`."""
    ranked = np.sort(peaks)[::-1]
    if threshold < ranked[0]:
        rank = np.interp(threshold, ranked[::-1], np.arange(len(ranked), 0, -1))
        return float(rank) / (len(ranked) + 1)
    count, excess = _fit_tail(ranked, min_scale)
    return float((1 + (threshold - ranked[0]) / max(excess, 1e-9)) ** -count) / (len(ranked) + 1)


def _fit_tail(ranked: Scores, min_scale: float) -> tuple[int, float]:
    """Return the count of values in the tail, and their total excess over the next value."""
    count = max(min(len(ranked) - 1, 4), len(ranked) // 4)
    return count, max(float((ranked[:count] - ranked[count]).sum()), count * min_scale)


def _sample_crops(
    design: Design, images: Sequence[Pixels], count: int, border: int, random: Random
) -> Pixels:
    """Return (count, rows, columns, channels) crops, spread evenly over `images`."""
    chosen = [images[index * len(images) // count] for index in range(count)]
    shapes = np.add(design.input.footprint, border), *(image.shape[:2] for image in chosen)
    rows, columns = np.min(shapes, axis=0)
    corners = (random.integers(np.subtract(x.shape[:2], (rows, columns)) + 1) for x in chosen)
    crops = [
        image[top : top + rows, left : left + columns]
        for image, (top, left) in zip(chosen, corners, strict=True)
    ]
    return np.reshape(crops, (count, rows, columns, -1))


def _score_crops(design: Design, scanner: Scanner, crops: Pixels) -> Scores:
    return compute_peaks(scanner, crops if design.input.pixel_format.axes else crops[..., 0])
