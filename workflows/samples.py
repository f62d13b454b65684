"""Train, predict and evaluate on files of samples: arrays and tables."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import golden
from ..golden.design import MAX_CLASSES
from ..golden.engine import Engine
from ..golden.metrics.evaluation import Evaluation, encode_sample_labels, evaluate_samples
from ..golden.metrics.validation import held_back_samples
from ..golden.model import AdaptiveWindow
from ..golden.regression import RegressionScores, predict_values, score_regression
from ..media import samples as files
from ..media.directories import AnyPath
from ..media.numbers import parse_numbers
from ..support.errors import InputError, prefix_errors
from ..support.files import refuse_overwriting
from ..support.progress import Progress, ignore_progress

# An alias is evaluated lazily, so prediction does not wait for scikit-learn's import.
type Estimator = golden.RamClassifier | golden.RamRegressor

_SIZE_PARAMETERS = "max_luts", "rams", "tuple_size", "weight_bits", "thermometer_bits", "mapping"
_VALIDATION_FRACTION, _MIN_VALIDATION_SAMPLES, _MIN_CLASS_SAMPLES = 0.25, 20_000, 8
_MAX_FRACTIONAL_CLASSES = 20  # more distinct fractions than this are measurements


@dataclass(frozen=True)
class SampleTraining:
    """The saved estimator and its targets.

    Attributes:
        scores: on the validation split, or None if no split was possible.
        subset_size: the samples that were split for validation: all, or a subset of a large set.
        lut_count: the estimated six-input LUTs of the bare core.
    """

    estimator: Estimator
    targets: NDArray[Any]
    scores: Evaluation | RegressionScores | None
    subset_size: int
    lut_count: int


def train_sample_file(
    source: AnyPath,
    output: AnyPath,
    *,
    labels: AnyPath | None = None,
    target: str | None = None,
    regression: bool = False,
    design: AnyPath | None = None,
    board: str | None = None,
    adjust: Callable[[Engine], None] | None = None,
    progress: Progress = ignore_progress,
    **parameters: Any,
) -> SampleTraining:
    """Fit a `RamClassifier` or `RamRegressor` with `parameters` to `source`, and save it.

    The targets are the file `labels`, or the column `target`. `design` is a model file whose
    circuit is kept, `board` is one to fit the model to, and `adjust` changes each fitted model.
    """
    from ..golden.area import estimate_luts

    for name in _SIZE_PARAMETERS:
        if design and parameters.get(name) is not None:
            raise InputError(f"`{name}=` cannot go with `design=`, which fixes the circuit's size")
    circuit = AdaptiveWindow.load(design).design if design else None
    if circuit and not circuit.features:
        raise InputError(f"{design} is a model of images, and {source} holds samples")
    regression = regression or bool(circuit and circuit.regression)
    samples, targets = files.read_labelled_samples(
        source, labels, target, regression, circuit.features if circuit else None
    )
    refuse_overwriting([Path(output)], [Path(path) for path in (source, labels) if path])
    if not regression:
        require_classes(targets, labels or source)
    estimator = create_estimator(samples, regression, design=circuit, **parameters)
    if board is None:
        progress("Fitting", 0, None)
        estimator.fit_with_progress(samples, targets, progress)
    else:
        from .board_fit import fit_for_board  # it imports Amaranth

        fit_for_board(estimator, samples, targets, board, progress)
    model = estimator.model_
    if adjust:
        adjust(model)
    progress("Validating", 0, None)
    is_used = _draw_validation_subset(np.zeros(len(targets)) if regression else targets)
    subset = samples if is_used.all() else samples[is_used]
    scores = held_back_samples(estimator, subset, targets[is_used], adjust)
    estimator.save(output)
    return SampleTraining(estimator, targets, scores, len(subset), estimate_luts(model))


def create_estimator(samples: Any, regression: bool, **parameters: Any) -> Estimator:
    """Return an unfitted estimator. If `samples` are images, they give the default `shape`."""
    parameters = {"shape": samples.shape[1:] if samples.ndim > 2 else None} | parameters
    return (golden.RamRegressor if regression else golden.RamClassifier)(**parameters)


def _draw_validation_subset(strata: NDArray[Any]) -> NDArray[np.bool_]:
    """Return the mask of a stratified subset, which bounds the cost of the validation fit."""
    fraction = max(_VALIDATION_FRACTION, _MIN_VALIDATION_SAMPLES / len(strata))
    is_used, random = np.zeros(len(strata), np.bool_), np.random.default_rng(0)
    for stratum in np.unique(strata):
        rows = random.permutation(np.flatnonzero(strata == stratum))
        is_used[rows[: max(round(fraction * len(rows)), _MIN_CLASS_SAMPLES)]] = True
    return is_used


def predict_sample_file(
    engine: Engine, model_file: AnyPath, source: AnyPath, output: AnyPath
) -> NDArray[Any]:
    """Write a prediction for each sample of `source`, and return the class indices or values.

    `model_file` gives the labels that the classes had in training.
    """
    samples = files.read_samples(source, engine)
    if Path(output).suffix.lower() not in files.SAMPLE_RESULT_SUFFIXES:
        raise InputError(f"cannot write {output}: samples' labels go in a .npy, .csv or .json file")
    refuse_overwriting([Path(output)], [Path(model_file), Path(source)])
    if engine.design.regression:
        files.write_predictions(output, values := _predict_in_batches(engine, samples))
        return values
    indices = files.classify_samples(engine, samples)
    files.write_sample_labels(output, indices, files.class_labels(model_file, engine.design))
    return indices


def evaluate_sample_file(
    engine: Engine, source: AnyPath, *, labels: AnyPath | None = None, target: str | None = None
) -> Evaluation | RegressionScores:
    """Score `engine` on `source`, against the file `labels` or the column `target`."""
    design = engine.design
    samples, targets = files.read_labelled_samples(
        source, labels, target, bool(design.regression), design.features, engine
    )
    if design.regression:
        return score_regression(_predict_in_batches(engine, samples), targets)
    with prefix_errors(labels or source):
        encode_sample_labels(design, targets)
    return evaluate_samples(design, files.classify_samples(engine, samples), targets)


def _predict_in_batches(engine: Engine, samples: Any) -> NDArray[np.float64]:
    return np.concatenate([predict_values(engine, batch) for batch in files.split_batches(samples)])


def require_classes(labels: NDArray[Any], source: AnyPath) -> None:
    """Raise `InputError` if `labels` look like measurements."""
    distinct = np.unique(labels).astype(str).tolist()
    values, text_rows = parse_numbers([text.replace(",", ".") for text in distinct], ".")
    has_fractions = bool((values % 1 > 0).any())
    limit = 0 if labels.dtype.kind == "f" else _MAX_FRACTIONAL_CLASSES
    if not len(text_rows) and len(distinct) > (limit if has_fractions else MAX_CLASSES):
        raise InputError(
            f"{source}: class labels must be integers or text, and at most {MAX_CLASSES} distinct, "
            f"not {len(distinct):,} measurements; to predict a number, give `regression=True`"
        )
