"""The training job for samples that are feature vectors; docs/patterns.md has the method."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...support.checks import check_integer
from ...support.errors import InputError
from ...support.progress import Progress, ignore_progress
from ..design import Design
from ..model import AdaptiveWindow
from ..settings.features import Features
from .log_counts import compute_log_count_tables
from .mapping import Ensemble
from .pipeline import Job, TrainedModel, run_pipeline
from .thermometer import choose_features
from .vectors import counts
from .vectors.candidates import CandidatePool, drop_unused_bits, propose_gates
from .vectors.learner import Samples, TableLearner
from .vectors.options import SampleOptions
from .vectors.thresholds import find_tree_thresholds, round_thresholds

__all__ = ["SampleOptions", "train_samples"]

_MIN_IMAGE_BITS = 512  # an image of fewer pixels needs their grey levels too
_MIN_FINE_ROWS, _MAX_FINE_FEATURES = 2000, 20  # such a table gains from more thresholds
_MIN_WEIGHT, _MAX_MEAN_WEIGHT = 1e-9, 1e6  # sums of squares must stay within float32
_STATISTICS_ROWS = 4096
_MIN_VARIANCE = 1e-3  # of a pixel that is worth reading


def train_samples(
    values: NDArray[Any],
    targets: NDArray[Any],
    weights: NDArray[np.float64] | None,
    options: SampleOptions,
    progress: Progress = ignore_progress,
) -> AdaptiveWindow:
    """Return a model of (count, features) `values`, in which NaN is a missing value.

    `targets` are uint8 class indices, or floats to regress. A weight of n counts as n samples;
    weights are scaled up if their mean is below 1.
    """
    weights = (
        np.ones(len(values))
        if weights is None
        else weights / weights.mean() * np.clip(weights.mean(), 1, _MAX_MEAN_WEIGHT)
    )
    weights = np.maximum(weights, _MIN_WEIGHT)
    job = _SampleJob(options, values, targets, weights)
    trained = run_pipeline(job, job.samples, progress)
    model = AdaptiveWindow(trained.design)
    trained.load_into(model)
    model.bleach = job.bleach
    return model


class _SampleJob(Job[Samples, None]):
    def __init__(
        self,
        options: SampleOptions,
        values: NDArray[Any],
        targets: NDArray[Any],
        weights: NDArray[np.float64],
    ) -> None:
        self._options, self._random = options, np.random.default_rng(options.seed)
        self._target_mean, self._target_deviation = 0.0, 1.0
        if options.classes is None:
            self._target_mean = float(np.average(targets, weights=weights))
            variance = np.average(np.square(targets - self._target_mean), weights=weights)
            self._target_deviation = float(np.sqrt(variance)) or 1.0
            targets = ((targets - self._target_mean) / self._target_deviation).astype(np.float32)
        features, self._thresholds = self._choose_features(values, targets)
        self._shape = options.shape if features.shared else None
        self.samples = Samples(features.quantise(values), targets, weights.astype(np.float32))
        self.bleach: Any = 0 if options.bleach == "auto" else options.bleach
        super().__init__(self._create_design(features))

    def choose_thresholds(self, data: Samples) -> Sequence[int]:
        features = self.design.features
        if self._options.max_luts and features and not features.shared:
            return round_thresholds(features.with_thresholds(self._thresholds), data.values)
        return self._thresholds

    def choose_mapping(
        self, model: TrainedModel, data: Samples, progress: Progress
    ) -> TrainedModel:
        options, features = self._options, model.design.features
        if options.design:
            return model
        assert features
        filled = features.with_thresholds(model.levels)
        if options.table_kind != "weights" or options.mapping == "random":
            return self._draw_mapping(model, filled, data)
        bits = np.arange(features.bit_count)
        if self._shape:
            means = _compute_bit_means(filled, data)
            gate_size = min(max(options.tuple_size or 6, 4), 6)
            gates = propose_gates(means, self._shape, gate_size, self._random)
            features = dataclasses.replace(features, gates=gates)
            variances = means * (1 - means)
            bits = np.flatnonzero(variances >= min(_MIN_VARIANCE, variances.max()))
            bits = np.r_[bits, len(means) : features.bit_count]
        learner = TableLearner(options, model.design.class_count, data, self._shape)
        pool = CandidatePool(features.with_thresholds(model.levels), bits)
        pool, ensemble = learner.learn_tables(pool, progress)
        mapping = pool.to_bits(ensemble.inputs).swapaxes(0, 1)
        model = _set_mapping(
            model,
            features,
            mapping.reshape(-1, mapping.shape[-1]),
            counter_bits=ensemble.settings.counter_bits,
            per_class=options.is_per_class,
        )
        return self._set_tables(model, ensemble)

    def fit_tables(self, model: TrainedModel, data: Samples, progress: Progress) -> TrainedModel:
        if model.tables.size:  # the mapping was learned with them
            return model
        design = model.design
        assert design.features
        bits = [bit for members in design.mapping for bit in members]
        pool = CandidatePool(design.features.with_thresholds(model.levels), bits)
        inputs = pool.to_inputs(design.mapping, design.tuple_size)
        if design.table_kind == "weights":
            inputs = inputs.reshape(design.tuples_per_class, -1, *inputs.shape[1:]).swapaxes(0, 1)
            learner = TableLearner(self._options, design.class_count, data, self._shape, inputs)
            return self._set_tables(model, learner.learn_tables(pool, progress)[1])
        batch = data.to_batch(pool)
        batch = batch._replace(bins=pool.apply_gates(batch.bins))
        tables, addresses = counts.count_addresses(design, inputs, batch)
        if not design.has_counts:
            return dataclasses.replace(model, tables=compute_log_count_tables(design, tables))
        max_count = np.iinfo(np.uint16).max
        tables = np.minimum(tables, max_count)
        if self._options.bleach == "auto":
            self.bleach = counts.choose_bleach(design, tables, addresses, data.targets)
        bleach = check_integer("bleach", self.bleach, 0, max_count)
        if not (self._options.design or self._options.weight_bits):
            # A count past the threshold changes nothing.
            design = design.replace(counter_bits=(bleach or int(tables.max())).bit_length())
        if self._options.bleach == "auto":
            self.bleach = min(bleach, design.counter_max)
        tables = np.minimum(tables, design.counter_max)
        return dataclasses.replace(model, design=design, tables=tables.astype(np.uint16))

    def _choose_features(
        self, values: NDArray[Any], targets: NDArray[Any]
    ) -> tuple[Features, list[int]]:
        options, feature_count = self._options, values.shape[1]
        like = options.design.features if options.design else None
        if options.design and (not like or like.count != feature_count):
            raise InputError(f"the design does not take samples of {feature_count} features")
        is_image = like.shared if like else options.shape is not None
        if is_image:
            steps = min(max(_MIN_IMAGE_BITS // feature_count, 1), 4)
        else:
            is_fine = len(values) >= _MIN_FINE_ROWS and feature_count <= _MAX_FINE_FEATURES
            steps = 16 if options.table_kind != "weights" else 64 if is_fine else 32
        steps = options.thermometer_bits or steps
        # Few distinct integers all get a threshold anyway.
        is_coarse = not like and values.dtype.kind != "f" and np.ptp(values.astype(float)) <= steps
        is_supervised = options.table_kind == "weights" and not (is_image or is_coarse)
        required = find_tree_thresholds(values, targets) if is_supervised else None
        return choose_features(values, steps, is_image, like, required)

    def _create_design(self, features: Features) -> Design:
        """Return the given design with these features, or one whose mapping is yet to be chosen."""
        options = self._options
        settings: dict[str, Any] = {"features": features, "classes": options.classes or 1}
        settings["regression"] = None if options.classes else {"offset": 0, "scale": 1}
        if given := options.design:
            if bool(given.regression) != (options.classes is None):
                kind = "regressor" if given.regression else "classifier"
                raise InputError(f"the design is a {kind}'s, so only a {kind} can retrain it")
            count = settings["classes"]
            if (count := count if isinstance(count, int) else len(count)) != given.class_count:
                raise InputError(f"the design has {given.class_count} classes, and y has {count}")
            return given.replace(mapping=given.mapping, **settings)
        settings |= {"table_kind": options.table_kind, "seed": options.seed}
        design = Design((1, 1), rams=1, mapping=[[0]], **settings)
        if options.table_kind == "weights" and options.classes and design.class_count < 2:
            raise InputError("weights tell classes apart, and y has only one class")
        return design

    def _draw_mapping(self, model: TrainedModel, filled: Features, data: Samples) -> TrainedModel:
        options, features = self._options, model.design.features
        assert features
        default_bits = {"weights": 3 if options.classes else 8, "log_counts": 8, "counts": 16}
        bits = options.weight_bits or default_bits[options.table_kind]
        size = options.tuple_size or 8
        if not (options.rams or self._shape or options.table_kind == "weights"):
            changes = {"mapping": None, "rams": None, "tuple_size": size, "counter_bits": bits}
            return dataclasses.replace(model, design=model.design.replace(**changes))
        means, shape = _compute_bit_means(filled, data), (options.rams or 128, size)
        mapping = counts.draw_mapping(means, features.sources, self._shape, shape, self._random)
        return _set_mapping(model, features, mapping, counter_bits=bits)

    def _set_tables(self, model: TrainedModel, ensemble: Ensemble) -> TrainedModel:
        design, step = model.design, ensemble.settings.step
        tables = np.zeros(design.table_shape, np.uint16)
        groups = ensemble.get_counters()
        for group, counters in enumerate(groups):
            outputs = slice(group, group + counters.shape[1])
            tables[group :: len(groups), :, outputs] = counters.swapaxes(1, 2)
        if design.regression:
            scale = step * self._target_deviation
            offset = self._target_mean - scale * design.tuple_count * design.counter_max / 2
            regression = {"offset": offset, "scale": scale}
            design = design.replace(regression=regression, mapping=design.mapping)
        return dataclasses.replace(model, design=design, tables=tables, step=step)


def _compute_bit_means(features: Features, data: Samples) -> NDArray[np.floating]:
    """Return the mean of each thermometer bit, over a subset of the samples."""
    values = data.values[:: 1 + len(data.values) // _STATISTICS_ROWS]
    return (values[:, features.sources] >= features.bit_thresholds).mean(axis=0)


def _set_mapping(
    model: TrainedModel, features: Features, mapping: NDArray[np.integer], **changes: Any
) -> TrainedModel:
    features, thresholds, tuples = drop_unused_bits(features, list(model.levels), mapping)
    changes |= {"features": features, "mapping": tuples, "rams": len(tuples), "tuple_size": None}
    return TrainedModel(model.design.replace(**changes), thresholds)
