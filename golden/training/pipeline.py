"""The training pipeline: sample, augment, encode, choose the mapping, fit, quantize, calibrate.

A `Job` configures the stages, and `run_pipeline` runs them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ...support.progress import Progress, ignore_progress
from ..arrays.labels import Example
from ..arrays.tables import Tables
from ..design import Design
from .optimizer import Schedule, fit_weights
from .sampling.tiles import Alteration, draw_samples


class Loadable(Protocol):
    """The part of `Engine` that receives a model. `Engine` itself imports this package."""

    levels: Any
    offsets: Any

    def load_tables(self, tables: ArrayLike) -> None: ...


@dataclass(frozen=True)
class TrainedModel:
    """What the stages have learned so far.

    Attributes:
        levels: the encoder's thresholds.
        step: what 1 in a table adds to its class's log odds.
    """

    design: Design
    levels: Sequence[int]
    tables: Tables = field(default_factory=lambda: np.empty((0, 0, 0), np.uint16))
    step: float = 1
    offsets: ArrayLike | None = None

    @property
    def resolved_design(self) -> Design:
        """The design with `levels` filled in, as the encoder needs it."""
        return self.design.with_thresholds(self.levels)

    def load_into(self, engine: Loadable) -> None:
        """Load the tables, thresholds and offsets into `engine`, which has this design."""
        engine.load_tables(self.tables)
        engine.levels = self.levels
        engine.offsets = [0] * self.design.class_count if self.offsets is None else self.offsets


class Job[Data, Validation](ABC):
    """The stages of one kind of training, in order. `Validation` is what a fold excludes."""

    def __init__(self, design: Design) -> None:
        self.design = design

    @abstractmethod
    def choose_thresholds(self, data: Data) -> Sequence[int]:
        """Return the encoder's thresholds, which all folds share."""

    def choose_mapping(self, model: TrainedModel, data: Data, progress: Progress) -> TrainedModel:
        """Return `model`, or one with a learned design, its thresholds and perhaps its tables."""
        return model

    @abstractmethod
    def fit_tables(self, model: TrainedModel, data: Data, progress: Progress) -> TrainedModel:
        """Return `model` with quantized tables."""

    def split_folds(self, data: Data) -> Sequence[tuple[Data, Validation]]:
        """Return the training and validation data of each fold that `calibrate_offsets` needs."""
        return []

    def calibrate_offsets(
        self, model: TrainedModel, data: Data, folds: Iterator[tuple[TrainedModel, Validation]], /
    ) -> TrainedModel:
        """Return `model` with offsets. Each of `folds` is fitted when it is requested."""
        return model


class ImageJob[Validation](Job[Sequence[Example], Validation]):
    """A job that fits weights to augmented tiles of images.

    Attributes:
        alteration: draws synthetic content on the tiles.
        class_ratios: tiles of a class, relative to those of an unlisted class.
    """

    alteration: Alteration | None = None
    class_ratios: Mapping[int, float] | None = None

    @abstractmethod
    def get_schedule(self, sample_count: int) -> Schedule: ...

    def fit_tables(
        self, model: TrainedModel, data: Sequence[Example], progress: Progress
    ) -> TrainedModel:
        design = model.resolved_design
        samples = draw_samples(design, data, progress, self.alteration, self.class_ratios)
        schedule = self.get_schedule(len(samples.labels))
        weights = fit_weights(samples, design.table_shape, design.counter_bits, schedule, progress)
        return replace(model, tables=weights.tables, step=weights.step)


def run_pipeline[Data, Validation](
    job: Job[Data, Validation], data: Data, progress: Progress = ignore_progress
) -> TrainedModel:
    """Fit a model to all of `data`, and calibrate it by cross-validation."""
    initial = TrainedModel(job.design, job.choose_thresholds(data))

    def fit_model(subset: Data, suffix: str = "") -> TrainedModel:
        def report_progress(stage: str, done: int, total: int | None) -> None:
            progress(stage + suffix, done, total)

        mapped = job.choose_mapping(initial, subset, report_progress)
        return job.fit_tables(mapped, subset, report_progress)

    splits = job.split_folds(data)
    folds = (
        (fit_model(training, f" fold {index} of {len(splits)}"), validation)
        for index, (training, validation) in enumerate(splits, 1)
    )
    return job.calibrate_offsets(fit_model(data), data, folds)
