"""Anomaly detection metrics: recall against the false positive rate, at every threshold."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.errors import InputError
from ..arrays.labels import Labels, check_label, get_result_margin
from ..design import Design
from ..engine import Engine, Label
from ..inspection.defect_lists import get_threshold
from .evaluation import divide_or_nan, iter_labelled_images

_CURVE_STEPS = 256


@dataclass(frozen=True, eq=False)
class Roc:
    """The ROC curve of good and defective items. `+` pools two curves.

    An item is marked if its anomaly score, class 1's response minus class 0's, exceeds the
    threshold. A rate with no items is NaN.

    >>> roc = Roc.of(good=[-5, 1], defects=[1, 7])
    >>> roc.area, roc.caught(1), roc.false_alarms(0)
    (0.875, 0.5, 0.5)
    """

    scores: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))  # sorted
    # The count of good items, and then of defective ones, at each score.
    counts: NDArray[np.int64] = field(default_factory=lambda: np.empty((2, 0), np.int64))

    @classmethod
    def of(cls, good: ArrayLike = (), defects: ArrayLike = ()) -> Self:
        parts = []
        for row, values in zip(np.eye(2, dtype=np.int64), (good, defects), strict=True):
            scores, counts = np.unique(values, return_counts=True)
            parts.append(cls(scores.astype(np.int64), np.outer(row, counts)))
        return parts[0] + parts[1]

    def __add__(self, other: Self) -> Self:
        scores = np.sort(np.r_[self.scores, other.scores], kind="stable")  # a merge of two runs
        scores = scores[np.diff(scores, prepend=scores[:1] - 1) > 0]
        counts = np.zeros((2, len(scores)), np.int64)
        for roc in self, other:
            counts[:, np.searchsorted(scores, roc.scores)] += roc.counts
        return type(self)(scores, counts)

    @property
    def good(self) -> int:
        return int(self.counts[0].sum())

    @property
    def defective(self) -> int:
        return int(self.counts[1].sum())

    @property
    def area(self) -> float:
        """The AUROC: the probability that a defective item outscores a good one, ties as half."""
        good, defects = self.counts
        return float(
            divide_or_nan((good.cumsum() - good / 2) @ defects, float(self.good * self.defective))
        )

    @property
    def good_items(self) -> Self:
        """This curve without its defective items."""
        return type(self)(self.scores, self.counts * np.array([[1], [0]], np.int64))

    def count_marked(self, threshold: int) -> list[int]:
        """Return the counts of good and of defective items that score above `threshold`."""
        return self.counts[:, self.scores > threshold].sum(axis=1).tolist()

    def caught(self, threshold: int) -> float:
        return float(divide_or_nan(self.count_marked(threshold)[1], self.defective))

    def false_alarms(self, threshold: int) -> float:
        return float(divide_or_nan(self.count_marked(threshold)[0], self.good))

    def find_threshold(self, false_alarms: float) -> int:
        """Return the lowest threshold whose false positive rate is at most `false_alarms`."""
        if not self.good:
            raise InputError("a threshold for a false positive rate needs at least one good item")
        marked = self.good - self.counts[0].cumsum()
        return int(self.scores[np.argmax(marked <= false_alarms * self.good)])

    def curve(self) -> dict[str, list[Any]]:
        """Return descending thresholds, and both rates at each. A long curve is subsampled."""
        if not self.good or not self.defective:
            return {"thresholds": [], "false_alarms": [], "caught": []}
        thresholds = np.r_[self.scores[::-1], self.scores[0] - 1]
        marked = np.pad(self.counts[:, ::-1].cumsum(axis=1), [(0, 0), (1, 0)])
        rates = marked / marked[:, -1:]
        indices: Any = slice(None)
        if len(thresholds) > 2 * _CURVE_STEPS:
            indices = np.unique(np.floor(rates.sum(axis=0) * _CURVE_STEPS), return_index=True)[1]
        return {
            "thresholds": thresholds[indices].tolist(),
            "false_alarms": rates[0, indices].tolist(),
            "caught": rates[1, indices].tolist(),
        }

    def as_dict(self, threshold: int) -> dict[str, Any]:
        """Return the metrics at `threshold` as JSON data, with None for NaN."""
        rates = {
            "auc": self.area,
            "caught": self.caught(threshold),
            "false_alarms": self.false_alarms(threshold),
        }
        known = {name: None if np.isnan(rate) else rate for name, rate in rates.items()}
        return {"good": self.good, "defective": self.defective, **known, "roc": self.curve()}


@dataclass(frozen=True)
class Detection:
    """ROC curves for images and pixels, with the threshold and alarm count. `+` pools two.

    An image is marked when the core's alarm would rise: at `alarm_count` results not of class 0.
    """

    threshold: int
    alarm_count: int
    pictures: Roc = field(default_factory=Roc)
    pixels: Roc = field(default_factory=Roc)

    @classmethod
    def empty(cls, engine: Engine) -> Self:
        return cls(get_threshold(engine), max(engine.alarm_count, 1))

    @classmethod
    def of(
        cls,
        engine: Engine,
        scores: NDArray[np.int32],
        truth: int | Labels,
        labels: Labels | None = None,
    ) -> Self:
        """Evaluate one image's `defect_scores` against `truth`, a class index or a mask.

        Class 1 does not locate the defect, so it adds nothing to `pixels`. `labels` is the image's
        `segment`: a rejected result counts towards the alarm, as if just above the threshold.
        """
        design, empty = engine.design, cls.empty(engine)
        raw_scores, results = scores + empty.threshold, select_results(design, scores)
        winners = None if labels is None else select_results(design, labels)
        score = compute_alarm_score(results, winners, empty.alarm_count)
        image_score = [-design.offset_max - 1 if score is None else score + empty.threshold]
        if isinstance(truth, int):
            pixels, has_defect = Roc() if truth else Roc.of(raw_scores), bool(truth)
        else:
            pixels = Roc.of(raw_scores[truth == 0], raw_scores[truth == 1])
            if not (has_defect := bool(pixels.defective)) and not pixels.good:
                return empty
        pictures = Roc.of(defects=image_score) if has_defect else Roc.of(image_score)
        return cls(empty.threshold, empty.alarm_count, pictures, pixels)

    def __add__(self, other: Self) -> Self:
        pictures, pixels = self.pictures + other.pictures, self.pixels + other.pixels
        return type(self)(self.threshold, self.alarm_count, pictures, pixels)

    @property
    def curves(self) -> dict[str, Roc]:
        """`pictures`, and `pixels` if a mask labels any defect."""
        pixel_curves = {"pixels": self.pixels} if self.pixels.defective else {}
        return {"pictures": self.pictures} | pixel_curves

    def as_dict(self) -> dict[str, Any]:
        curves = {name: roc.as_dict(self.threshold) for name, roc in self.curves.items()}
        return {"threshold": self.threshold, "alarm_count": self.alarm_count} | curves


def select_results(design: Design, upsampled: NDArray[Any]) -> NDArray[Any]:
    """Return one pixel of `upsampled` for each result: the inverse of `upsample_results`."""
    top, left = get_result_margin(design, 0), get_result_margin(design, 1)
    rows, columns = design.result_shape(upsampled.shape)
    return upsampled[top :: design.stride, left :: design.stride][:rows, :columns]


def compute_alarm_score(
    scores: NDArray[Any], labels: NDArray[Any] | None, alarm_count: int
) -> int | None:
    """Return the `alarm_count`th highest of a frame's result `scores`, or None if it has fewer.

    It is above 0 exactly if the alarm rises, since a result with a nonzero label scores at least 1.
    """
    if scores.size < alarm_count:
        return None
    if labels is not None:
        scores = np.where(labels, scores.clip(min=1), scores)
    return int(np.partition(scores, -alarm_count, axis=None)[-alarm_count])


def evaluate_detection(
    engine: Engine, images: Iterable[ArrayLike], truths: Iterable[Label]
) -> Detection:
    """Score any engine's `defect_scores`. The arguments are those of `evaluate`."""
    total = Detection.empty(engine)
    for image, truth in iter_labelled_images(engine, images, truths):
        labels, scores = engine.segment_with_scores(image)
        total += Detection.of(engine, scores, check_label(engine.design, truth, labels), labels)
    return total
