"""Classification metrics: the confusion matrix, accuracy, recall, precision and IoU."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.bit_depth import convert_to_eight_bits
from ...support.checks import check_choice
from ...support.errors import InputError
from ..arrays.labels import UNKNOWN, Labels, check_label
from ..design import Design
from ..engine import Engine, Label, Model, get_model
from ..regression import RegressionScores, predict_values, score_regression

_CHUNK_PIXELS = 1 << 18
_REJECTED_LABELS = "unknown", "-1"  # what `scan` writes for a rejected sample


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A confusion matrix of labelled pixels, and its metrics. `+` pools two evaluations.

    A metric with no pixels is NaN. A rejected pixel counts as an error.

    >>> scores = Evaluation.of(["a", "b"], np.uint8([[0, 0, 1, 255]]), np.uint8([[0, 1, 1, 1]]))
    >>> scores.confusion.tolist(), scores.rejected.tolist()
    ([[1, 0], [1, 1]], [0, 1])
    >>> scores.accuracy, scores.iou.round(2).tolist()
    (0.5, [0.5, 0.33])
    """

    classes: tuple[str, ...]
    confusion: NDArray[np.int64]  # [true class, predicted class]
    rejected: NDArray[np.int64]  # the pixels of each true class that were labelled `UNKNOWN`

    @classmethod
    def create_empty(cls, classes: Sequence[str]) -> Self:
        count = len(classes)
        return cls(tuple(classes), np.zeros((count, count), np.int64), np.zeros(count, np.int64))

    @classmethod
    def of(cls, classes: Sequence[str], labels: Labels, truth: int | Labels) -> Self:
        """Evaluate one image's `labels` against `truth`, a class index or a mask."""
        counts = np.zeros(1 << 16, np.int64)
        labels, truths = labels.reshape(-1), np.broadcast_to(truth, labels.shape).reshape(-1)
        for start in range(0, labels.size, _CHUNK_PIXELS):
            part = slice(start, start + _CHUNK_PIXELS)
            chunk_counts = np.bincount(truths[part].astype(np.uint16) << 8 | labels[part])
            counts[: len(chunk_counts)] += chunk_counts
        rows = counts.reshape(256, 256)[: len(classes)]
        return cls(tuple(classes), rows[:, : len(classes)].copy(), rows[:, UNKNOWN].copy())

    def __add__(self, other: Self) -> Self:
        confusion, rejected = self.confusion + other.confusion, self.rejected + other.rejected
        return type(self)(self.classes, confusion, rejected)

    @property
    def pixels(self) -> NDArray[np.int64]:
        """Each class's support: its count of true pixels."""
        return self.confusion.sum(axis=1) + self.rejected

    @property
    def accuracy(self) -> float:
        return float(divide_or_nan(self.confusion.trace(), self.pixels.sum()))

    @property
    def recall(self) -> NDArray[np.float64]:
        return divide_or_nan(self.confusion.diagonal(), self.pixels)

    @property
    def precision(self) -> NDArray[np.float64]:
        return divide_or_nan(self.confusion.diagonal(), self.confusion.sum(axis=0))

    @property
    def iou(self) -> NDArray[np.float64]:
        """Each class's intersection over union."""
        correct = self.confusion.diagonal()
        return divide_or_nan(correct, self.pixels + self.confusion.sum(axis=0) - correct)

    @property
    def mean_recall(self) -> float:
        """The balanced accuracy."""
        return _compute_nanmean(self.recall)

    @property
    def mean_iou(self) -> float:
        return _compute_nanmean(self.iou)

    def as_dict(self) -> dict[str, Any]:
        """Return the metrics as JSON data, with None for NaN."""
        names = "accuracy mean_recall mean_iou pixels recall precision iou confusion rejected"
        values = {name: np.asarray(getattr(self, name)) for name in names.split()}
        return {"classes": list(self.classes)} | {
            name: np.where(np.isnan(value), np.array(None), value).tolist()
            for name, value in values.items()
        }


def evaluate(
    model: Model, images: Iterable[ArrayLike], truths: Iterable[Label]
) -> Evaluation | RegressionScores:
    """Score any engine's `segment`. A truth is a class or a mask, as for `fit`.

    Images are taken one at a time, so both arguments may be iterators. For an estimator or an
    engine of its design, they are the samples and their labels or targets.
    """
    design = (model := get_model(model)).design
    if not design.input.is_image:
        samples: Any = images
        if design.regression:
            return score_regression(predict_values(model, samples), truths)
        return evaluate_samples(design, model.classify(samples), truths)
    total = Evaluation.create_empty(design.class_names)
    for image, truth in iter_labelled_images(model, images, truths):
        labels = model.segment(image)
        total += evaluate_labels(design, labels, check_label(design, truth, labels))
    if not total.pixels.any():
        raise InputError("evaluate needs an image with a class, or with a labelled pixel")
    return total


def evaluate_labels(design: Design, labels: Labels, truth: int | Labels) -> Evaluation:
    return Evaluation.of(design.class_names, map_unknown_to_other(design, labels), truth)


def map_unknown_to_other(design: Design, labels: Labels) -> Labels:
    """Map `UNKNOWN` to the class `other`, if `design` has it."""
    return np.minimum(labels, design.class_count - 1) if design.other else labels


def evaluate_samples(design: Design, predictions: Labels, truths: Any) -> Evaluation:
    """Evaluate the class indices `predictions` against the labels `truths`."""
    truth = encode_sample_labels(design, truths)
    if truth.shape != predictions.shape:
        raise InputError(f"there are {len(predictions):,} samples but {truth.size:,} labels")
    # A sample that `scan` rejected has no label to compare. Elsewhere such a label is an error.
    if (is_unlabelled := (truth == UNKNOWN) & (predictions != UNKNOWN)).any():
        check_choice("label", str(np.ravel(truths)[is_unlabelled.argmax()]), design.class_names)
    return evaluate_labels(design, predictions, truth)


def encode_sample_labels(design: Design, labels: ArrayLike) -> Labels:
    """Return each label's class index. 7, 7.0 and "7" are equal, but "007" and "7e0" are not."""
    texts, inverse = np.unique(np.asarray(labels).astype(str), return_inverse=True)
    names = design.class_names
    keys = [_normalise_label(name) for name in names]
    counts, indices = Counter(keys), []
    for text in texts.tolist():
        if text in names:
            indices.append(names.index(text))
        elif counts[key := _normalise_label(text)] == 1:
            indices.append(keys.index(key))
        elif key in _REJECTED_LABELS:
            indices.append(UNKNOWN)
        else:
            check_choice("label", text, names)
    return np.array(indices, np.uint8)[inverse.reshape(-1)]


def iter_labelled_images(
    model: Engine, images: Iterable[ArrayLike], truths: Iterable[Label]
) -> Iterator[tuple[Any, Any]]:
    if isinstance(truths, str) or not isinstance(truths, Iterable):
        raise InputError("truths must be a list with one class or mask for each of the images")
    if model.design.encoder and not model.intensity_range:
        images = convert_to_eight_bits(images)
    missing = object()
    for index, (image, truth) in enumerate(zip_longest(images, truths, fillvalue=missing)):
        if image is missing or truth is missing:
            fewer, more = ("images", "truths") if image is missing else ("truths", "images")
            raise InputError(f"there are {index} {fewer}, but more {more}")
        yield image, truth


def saturated_share(model: Engine) -> float:
    """Return the fraction of all counts at addresses where several classes have saturated.

    Such an address cannot tell those classes apart. Tables that are not counts give 0.
    """
    if not model.design.has_counts:
        return 0.0
    tables = model.read_tables()
    is_shared = np.count_nonzero(tables == model.design.counter_max, axis=2) > 1
    return float(tables[is_shared].sum() / max(1, tables.sum()))


def divide_or_nan(numerator: ArrayLike, denominator: ArrayLike) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return np.divide(numerator, denominator, dtype=np.float64)


def _normalise_label(text: str) -> str:
    """Return one spelling for a label that was saved as an integer, a float or a boolean."""
    text = text.strip()
    if match := re.fullmatch(r"(0|-?[1-9][0-9]*)\.0+", text):
        return match[1]
    return {"True": "1", "TRUE": "1", "False": "0", "FALSE": "0"}.get(text, text)


def _compute_nanmean(scores: NDArray[np.float64]) -> float:
    return float(divide_or_nan(np.nansum(scores), np.count_nonzero(~np.isnan(scores))))
