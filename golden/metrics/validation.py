"""Validation scores, from a copy of a model that is fitted without the validation split."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise, product, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...support.progress import Progress, ignore_progress
from ...support.sizes import ceil_div
from ..arrays.labels import UNKNOWN, Example, check_examples, list_labelled_classes
from ..design import Design
from ..engine import Engine, Label
from ..estimators.categories import find_categories
from ..estimators.duplicates import hash_rows
from ..model import AdaptiveWindow
from ..regression import RegressionScores
from ..settings.columns import convert_samples
from ..training.augmentation import STANDARD_PERTURBATIONS, Perturbation
from ..training.splitting.holdout import split_examples
from .evaluation import Evaluation, evaluate, evaluate_labels

_SAMPLE_PIXELS = 1 << 21  # that are scored after each perturbation
_TILE_SIDE = 192
_MIN_COST = 1 << 13  # a smaller image takes about as long as this many pixels


class ValidationReport(NamedTuple):
    """Scores on the validation split.

    `changed` scores a sample of it: unperturbed under "clean", and after each perturbation.
    """

    scores: Evaluation
    changed: dict[str, Evaluation]


def held_back_report(
    model: Engine,
    images: Iterable[ArrayLike],
    labels: Iterable[Label],
    changes: Mapping[str, Perturbation] = STANDARD_PERTURBATIONS,
    progress: Progress = ignore_progress,
    adjust: Callable[[Engine], None] | None = None,
    sources: Sequence[Hashable] | None = None,
) -> ValidationReport:
    """Fit a copy of `model` to three quarters of the examples, and evaluate it on the rest.

    `images` and `labels` are as for `fit`. A class with too little data to split has no pixels.

    Args:
        changes: perturbations to evaluate too, if the design has an encoder.
        adjust: applies the final model's settings to the fitted copy.
        sources: an id for each image, such as its video file, to keep on one side of the split.
    """
    design = model.design
    training, validation = split_examples(design, check_examples(design, images, labels), sources)
    if not validation:
        return ValidationReport(Evaluation.create_empty(design.class_names), {})
    fold_model = AdaptiveWindow(design)
    fold_model.bleach, fold_model.reject = model.bleach, model.reject
    fold_model.offsets = model.offsets
    fold_model.fit(
        [pixels for pixels, _ in training],
        [label for _, label in training],
        lambda stage, done, total: progress(f"{stage} for validation", done, total),
    )

    if adjust:
        adjust(fold_model)

    def evaluate_examples(examples: Iterable[Example]) -> Evaluation:
        evaluations = (evaluate_labels(design, fold_model.segment(x), y) for x, y in examples)
        return sum(evaluations, Evaluation.create_empty(design.class_names))

    stage = "Validating"
    progress(stage, 0, len(changes) + 1)
    report = ValidationReport(evaluate_examples(validation), {})
    if changes and design.encoder:
        sample = _sample_tiles(design, validation)
        is_sampled = sample is not validation
        report.changed["clean"] = evaluate_examples(sample) if is_sampled else report.scores
        for done, (name, perturbation) in enumerate(changes.items(), 1):
            progress(stage, done, len(changes) + 1)
            report.changed[name] = evaluate_examples(
                perturbation(x, y, design.input.footprint) for x, y in sample
            )
    progress(stage, len(changes) + 1, len(changes) + 1)
    return report


def held_back_samples(
    classifier: Any,
    samples: Any,
    labels: np.ndarray,
    adjust: Callable[[Engine], None] | None = None,
) -> Evaluation | RegressionScores | None:
    """Fit a clone of an estimator without every fourth sample of each class, and score those.

    Equal samples count as one. None if no class has four distinct samples.
    """
    from sklearn.base import clone, is_regressor

    is_validation = np.zeros(len(labels), np.bool_)
    hashes = hash_rows(convert_samples(samples, find_categories(samples)).reshape(len(labels), -1))
    strata = np.zeros(len(labels)) if is_regressor(classifier) else labels
    for label in np.unique(strata):
        groups: dict[int, int] = {}
        for index in np.flatnonzero(strata == label):
            is_validation[index] = groups.setdefault(hashes[index], len(groups)) % 4 == 3
    if not is_validation.any():
        return None
    fold_model = clone(classifier).fit(samples[~is_validation], labels[~is_validation])
    if adjust:
        adjust(fold_model.model_)
    return evaluate(fold_model, samples[is_validation], labels[is_validation])


def _estimate_cost(examples: list[Example]) -> int:
    return sum(max(pixels.shape[0] * pixels.shape[1], _MIN_COST) for pixels, _ in examples)


def _sample_tiles(design: Design, validation: list[Example]) -> list[Example]:
    """Return `validation` if it is small, or else tiles of it, stratified by class."""
    side = max(_TILE_SIDE, 2 * max(design.input.footprint))
    if _estimate_cost(validation) <= _SAMPLE_PIXELS:
        return validation
    tiles: list[list[Example]] = [[] for _ in range(design.class_count)]
    for pixels, label in validation:
        cuts = [np.linspace(0, n, max(1, n // side) + 1).astype(int) for n in pixels.shape[:2]]
        for box in product(*(starmap(slice, pairwise(edges)) for edges in cuts)):
            tile_label = label if isinstance(label, int) else label[box]
            for class_index in list_labelled_classes(np.asarray(tile_label, np.uint8)):
                tiles[class_index].append((pixels[box], tile_label))
    sample = []
    for class_index, class_tiles in enumerate(tiles):
        step = max(1, ceil_div(_estimate_cost(class_tiles) * design.class_count, _SAMPLE_PIXELS))
        for pixels, truth in class_tiles[min(step, len(class_tiles)) // 2 :: step]:
            if not isinstance(truth, int):  # a tile counts only for the class it was sampled for
                truth = np.where(truth == class_index, truth, UNKNOWN)
            sample.append((pixels, truth))
    return sample
