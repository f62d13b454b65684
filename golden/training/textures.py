"""Supervised training on images with class labels or masks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ...support.bit_depth import Pixels
from ...support.errors import InputError
from ...support.progress import Progress, ignore_progress
from ..arrays.intensity import map_training_images
from ..arrays.labels import (
    Example,
    Positions,
    check_examples,
    iter_labelled_windows,
    list_labelled_classes,
)
from ..design import Design
from ..fast.ram_bank import learn_image
from .calibration.offsets import (
    compute_blank_responses,
    compute_labelled_responses,
    fit_balanced_offsets,
    fit_iou_offsets,
    fit_other_offset,
)
from .log_counts import compute_log_count_tables
from .optimizer import Schedule
from .pipeline import ImageJob, Job, Loadable, TrainedModel, run_pipeline
from .sampling.labelled_pixels import LabelledPixels
from .sampling.masks import has_dense_masks, unlabel_rare_class_edges
from .sampling.tiles import draw_borders, is_texture_design
from .splitting.holdout import split_examples
from .thresholds import fit_thresholds

type Examples = Sequence[Example]

_SCHEDULE = Schedule(rate=2, decay=0, damping=0.02)
# Densely labelled scenes are redundant, so they need more regularization. Offsets balance them.
_DENSE_SCHEDULE = Schedule(rate=0.5, decay=0.03, damping=2, balance=0)
_MAX_BATCH_COUNT = 800
_OTHER_RATIO = 2
_MINORITY_RATIO, _MAX_MINORITY_PIXELS = 2, 1 << 17


class Trainable(Loadable, Protocol):
    """The part of `Engine` that `fit_textures` uses. Counts are learned in the engine itself."""

    design: Design
    intensity_range: Any

    def clear(self) -> None: ...
    def _require_learning(self) -> None: ...
    def _train_image(self, pixels: Pixels, label: int, corners: Positions | None, /) -> None: ...


def fit_textures(
    engine: Trainable,
    images: Iterable[ArrayLike],
    labels: Iterable[Any],
    progress: Progress | None = None,
) -> None:
    """Replace the tables, thresholds, offsets and intensity range of `engine`; see `Engine.fit`."""
    design, intensity_range = engine.design, None
    if design.encoder:
        intensity_range, (images,) = map_training_images(images)
    examples = check_examples(design, images, labels)
    if design.has_counts:
        _learn_counts(engine, examples)
    else:
        _fit_model(design, examples, progress or ignore_progress).load_into(engine)
    # A range that only records a bit depth also holds for images already converted to 8 bits.
    if intensity_range or not (engine.intensity_range and engine.intensity_range.bits):
        engine.intensity_range = intensity_range


def _learn_counts(engine: Trainable, examples: Examples) -> None:
    design = engine.design
    engine._require_learning()  # before the old tables are cleared
    if design.other and design.class_count - 1 not in _list_classes(examples):
        raise InputError(
            "counts cannot learn the class `other` from synthetic negatives; give examples "
            'of it, or use tables of "weights"'
        )
    engine.levels = fit_thresholds(design, examples)
    engine.clear()
    for pixels, label in examples:
        for class_index, corners in iter_labelled_windows(design, label):
            engine._train_image(pixels, class_index, corners)


def _fit_model(design: Design, examples: Examples, progress: Progress) -> TrainedModel:
    classes = _list_classes(examples)
    if len(classes) + design.other < 2:
        raise InputError(
            f"fitted tables tell classes apart, and the examples are all of one class, "
            f"{design.class_names[classes[0]]!r}; add examples of another"
        )
    if design.table_kind == "log_counts":
        return run_pipeline(_LogCountJob(design), examples, progress)
    is_dense = bool(design.encoder) and has_dense_masks(examples)
    examples = unlabel_rare_class_edges(examples) if is_dense else examples
    return run_pipeline(_TextureJob(design, examples, is_dense), examples, progress)


class _LogCountJob(Job[Examples, None]):
    def choose_thresholds(self, data: Examples) -> list[int]:
        return fit_thresholds(self.design, data)

    def fit_tables(self, model: TrainedModel, data: Examples, progress: Progress) -> TrainedModel:
        design, examples = model.resolved_design, _add_negatives(self.design, data)
        counts = np.zeros(design.table_shape, np.int64)
        for done, (pixels, label) in enumerate(examples, 1):
            for class_index, corners in iter_labelled_windows(design, label):
                learn_image(design, counts, pixels, class_index, corners, limit=1 << 62)
            progress("Counting", done, len(examples))
        return replace(model, tables=compute_log_count_tables(design, counts))


class _TextureJob(ImageJob[Examples]):
    """Weights for textures. `is_dense` is whether the masks show each class's frequency."""

    def __init__(self, design: Design, examples: Examples, is_dense: bool) -> None:
        super().__init__(design)
        self._is_dense, self._is_imbalanced = is_dense, False
        if design.encoder and not is_dense:
            counts = LabelledPixels(design, examples).counts.values()
            limit = min(max(counts) / _MINORITY_RATIO, _MAX_MINORITY_PIXELS)
            self._is_imbalanced = min(counts) < limit
        # Dense masks contain real class borders.
        self.alteration = draw_borders if is_texture_design(design) and not is_dense else None
        self.class_ratios = {design.class_count - 1: _OTHER_RATIO} if design.other else None

    def choose_thresholds(self, data: Examples) -> list[int]:
        return fit_thresholds(self.design, data)

    def get_schedule(self, sample_count: int) -> Schedule:
        schedule = _DENSE_SCHEDULE if self._is_dense else _SCHEDULE
        # Single-window samples are numerous and cheap, so they take larger batches.
        return schedule._replace(batch=max(schedule.batch, sample_count // _MAX_BATCH_COUNT))

    def fit_tables(self, model: TrainedModel, data: Examples, progress: Progress) -> TrainedModel:
        return super().fit_tables(model, _add_negatives(self.design, data), progress)

    def split_folds(self, data: Examples) -> list[tuple[Examples, Examples]]:
        """Validate for minority classes and `other`, whose training scores are optimistic."""
        if not (self._is_imbalanced or self.design.other):
            return []
        training, validation = split_examples(self.design, list(data))
        return [(training, validation)] if validation else []

    def calibrate_offsets(
        self, model: TrainedModel, data: Examples, folds: Iterator[tuple[TrainedModel, Examples]]
    ) -> TrainedModel:
        design = model.resolved_design
        offsets = np.zeros(design.class_count)
        if self._is_dense:
            offsets += fit_iou_offsets(*compute_labelled_responses(design, model.tables, data))
        for fold, validation in folds:
            responses, truths = compute_labelled_responses(
                fold.resolved_design, fold.tables, validation
            )
            scores = responses * (fold.step / model.step)
            if self._is_imbalanced and len(truths):
                offsets += fit_balanced_offsets(scores + offsets, truths)
            if design.other and (is_known := truths != design.class_count - 1).any():
                offsets[-1] += fit_other_offset(
                    scores[is_known] + offsets,
                    truths[is_known],
                    compute_blank_responses(design, model.tables) + offsets,
                    design.pooled_windows / model.step,
                )
        is_trained = np.isin(range(design.class_count), _list_classes(data))
        is_trained[-1] |= design.other
        offsets = np.rint(offsets - offsets[is_trained].min()) * is_trained
        return replace(model, offsets=offsets.clip(max=design.offset_max).astype(np.int64))


def _list_classes(examples: Examples) -> list[int]:
    labels = (np.asarray(label, np.uint8) for _, label in examples)
    return sorted({index for label in labels for index in list_labelled_classes(label)})


def _add_negatives(design: Design, examples: Examples) -> Examples:
    if not design.other:
        return examples
    from .synthetic.negatives import generate_negatives

    negatives = generate_negatives(design, examples)
    return [*examples, *((pixels, design.class_count - 1) for pixels in negatives)]
