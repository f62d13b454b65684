"""A trained detector's threshold, set again from validation images; see docs/evaluation.md."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ...support.bit_depth import Pixels
from ...support.errors import InputError
from ..decision import REJECT_SCALE
from ..engine import Engine
from ..fast.scanning import Scanner
from ..metrics.detection import compute_alarm_score
from ..training.calibration import anomaly_threshold as estimates
from ..training.calibration.anomaly_threshold import FaultScores, Scores
from ..training.splitting.folds import MIN_TILE_COUNT, cluster_by_keyframe
from ..training.splitting.similarity import Plane, group_similar_images
from ..training.synthetic.gross_faults import GROSS_FAULTS, apply_gross_fault
from . import good_only

_FAULT_IMAGE_COUNT = 8


class Calibration(NamedTuple):
    """A threshold, and what to expect of it.

    Attributes:
        false_alarms: the probability that a new good image raises the alarm.
        distinct_image_count: the count of good images, with near-identical ones counted once.
        required_image_count: how many of those measure the requested rate without extrapolation.
        is_capped: whether the threshold is below that for the requested rate, to mark faults.
        outliers: the indices of the good images that scored far above the rest.
        synthetic_recall: on small synthetic anomalies. None without an encoder, or with `reject`.
        unmarked_faults: the kinds of gross fault that can pass.
    """

    threshold: int
    false_alarms: float
    distinct_image_count: int
    required_image_count: int
    is_capped: bool
    outliers: tuple[int, ...]
    synthetic_recall: float | None
    unmarked_faults: tuple[str, ...]


class ThresholdCalibrator:
    """Chooses the threshold for `model`, with its alarm count and reject threshold."""

    def __init__(self, model: Engine) -> None:
        self._model, self._tables = model, model.read_tables()
        self._design = model.design.with_thresholds(model.levels)
        self._scanner = Scanner(self._design, self._tables, 0)

    def score_image(self, pixels: Pixels) -> float:
        """Return the lowest threshold at which `pixels` raise no alarm; -inf if none raises it."""
        good, defect = np.moveaxis(self._scanner.scan_image(pixels), -1, 0)
        margins = defect - good
        if reject := self._model.reject:
            # Class 0 needs 256 * score 1 < (256 - reject) * score 0. A negative threshold is
            # class 1's offset, and a positive one class 0's.
            excess = REJECT_SCALE * margins.astype(np.int64) + reject * good.astype(np.int64)
            margins = excess // (REJECT_SCALE - reject * (excess > 0)) + 1
        score = compute_alarm_score(margins, None, max(self._model.alarm_count, 1))
        return -math.inf if score is None else score

    def choose_threshold(
        self, rate: float, scores: Scores, thumbnails: Sequence[Plane], crops: Sequence[Pixels]
    ) -> Calibration:
        """Calibrate for the false positive `rate`, by the rules of `fit_good_only`.

        `scores` and `thumbnails` have an entry for each good image; `crops` are a sample of them.
        """
        groups = group_similar_images(thumbnails, overlapping=True)
        clusters = cluster_by_keyframe(thumbnails, thumbnails, groups)  # type: ignore[arg-type]
        if (count := len(clusters)) < 2:
            raise InputError(
                "a false positive rate needs at least two good images that are not near-identical"
            )
        peaks = np.array([np.quantile(scores[x], good_only.FRAME_QUANTILE) for x in clusters])
        spread = max(good_only.TAIL_SCALE * abs(float(np.median(peaks))), 1)
        min_scale = spread * max(1 - count / MIN_TILE_COUNT, 0)
        is_outlier = estimates.find_outliers(peaks, spread)
        inliers = peaks[~is_outlier]
        counted = peaks if rate * (count + 1) >= is_outlier.sum() + 1 else inliers

        def estimate_floor(floor_rate: float) -> float:
            return estimates.estimate_threshold(inliers, floor_rate, min_scale)

        design, cap, recall = self._design, math.inf, None
        requested = math.ceil(estimates.estimate_threshold(counted, rate, min_scale))
        faults: list[FaultScores] = []
        if design.encoder:
            floors = estimates.estimate_floors(inliers.max(), estimate_floor)
            anomaly_scores = estimates.score_synthetic_anomalies(design, self._tables, crops)
            faults = self._score_faults(crops)
            cap = estimates.compute_threshold_cap(faults, anomaly_scores, floors)
            flat_frames = estimates.score_flat_frames(design, self._tables, crops)
            if not self._model.reject:  # which these peaks ignore
                faults += [x for x in flat_frames if np.median(x.peaks) <= min(requested, cap)]
            cap = estimates.compute_threshold_cap(faults, anomaly_scores, floors)
        threshold = math.floor(np.clip(min(requested, cap), -design.offset_max, design.offset_max))
        if design.encoder and not self._model.reject:
            recall = float(np.mean(anomaly_scores > threshold))
        unmarked = (x.name for x in faults if x.severity and np.median(x.peaks) <= threshold)
        pass_rate = 1 - estimates.estimate_exceedance(counted, threshold, min_scale)
        return Calibration(
            threshold,
            false_alarms=1 - pass_rate * len(counted) / count,
            distinct_image_count=count,
            required_image_count=math.ceil(round(1 / rate, 6)) - 1,
            is_capped=bool(cap < requested),
            outliers=tuple(clusters[index][0] for index in np.flatnonzero(is_outlier)),
            synthetic_recall=recall,
            unmarked_faults=tuple(dict.fromkeys(unmarked)),
        )

    def _score_faults(self, crops: Sequence[Pixels]) -> list[FaultScores]:
        """The peaks of training's small crops predict the alarm only at the default settings."""
        model, random = self._model, np.random.default_rng(0)
        if model.alarm_count <= 1 and not model.reject:
            return estimates.score_gross_faults(self._design, self._tables, crops)

        def score_fault(name: str, severity: float, pixels: Pixels) -> float:
            faulty = apply_gross_fault(name, np.atleast_3d(pixels)[None], severity, 1, random)
            return self.score_image(faulty.reshape(pixels.shape))

        sample = crops[:: math.ceil(len(crops) / _FAULT_IMAGE_COUNT)]
        return [
            FaultScores(name, severity, np.array([score_fault(name, severity, x) for x in sample]))
            for name, severity in product(GROSS_FAULTS, estimates.SEVERITIES)
        ]
