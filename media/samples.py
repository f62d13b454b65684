"""Files of samples and of their labels, for the estimators' models; see docs/tables.md."""

import json
import math
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..golden.arrays.labels import UNKNOWN, Labels
from ..golden.design import Design
from ..golden.engine import Engine
from ..golden.settings.features import Features
from ..golden.storage.model_file import read_notes
from ..support.errors import InputError, prefix_errors
from ..support.files import stage_file
from .delimited import DECOMPRESSORS, find_columns, read_delimited
from .directories import AnyPath
from .numbers import parse_number
from .results import save_array
from .sample_tables import TABLE_FILE_SUFFIXES, SampleTable
from .tables import TABLE_SUFFIXES, table_writer

SAMPLE_RESULT_SUFFIXES = ".npy", *TABLE_SUFFIXES
_BATCH_VALUES = 1 << 23
_MAX_RANGE_FACTOR = 10
_DEFAULT_TARGET = "label"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_SAVETXT_FLOAT = re.compile(r"-?[0-9]\.[0-9]{18}e[+-][0-9]{2}")  # NumPy's default format


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() == ".npy" and not path.is_dir()


def is_table_file(path: Path) -> bool:
    name = Path(path.stem) if path.suffix.lower() in DECOMPRESSORS else path
    return name.suffix.lower() in TABLE_FILE_SUFFIXES and not path.is_dir()


def is_sample_file(path: Path) -> bool:
    return is_array_file(path) or is_table_file(path)


def read_array(path: Path) -> NDArray[Any]:
    """Memory-map a `.npy` file."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except (ValueError, EOFError, TokenError) as error:
        raise InputError(f"{path}: not a readable NumPy array: {error}") from None


def read_samples(path: AnyPath, model: Engine | None = None) -> Any:
    """Read an array of samples, or a table as a DataFrame, and check it against `model`."""
    features = model.design.features if model else None
    if is_table_file(path := Path(path)):
        samples = _open_table(path, _DEFAULT_TARGET, features).read_features(
            _DEFAULT_TARGET, features
        )
    else:
        samples = _read_sample_array(path, features)
    return _check_samples(path, samples, model)


def read_labelled_samples(
    path: AnyPath,
    labels: AnyPath | None = None,
    target: str | None = None,
    is_numeric: bool = False,
    features: Features | None = None,
    model: Engine | None = None,
) -> tuple[Any, NDArray[Any]]:
    """Read samples and their targets, from the file `labels` or else the column `target`.

    `features` selects a table's columns, and the samples are checked against `model`.
    """
    column = _DEFAULT_TARGET if target is None else target
    if is_table_file(path := Path(path)):
        table = _open_table(path, column, features)
        if labels is None:
            targets = _check_labels(path, table.read_targets(column, is_numeric), is_numeric)
            return _check_samples(path, table.read_features(column, features), model), targets
        samples = table.read_features(column, features)
    else:
        samples = _read_sample_array(path, features)
    if labels is None:
        raise InputError(f"the samples in {path} need their labels; give `labels=`")
    targets = read_sample_labels(labels, len(samples), column, is_numeric)
    return _check_samples(path, samples, model), targets


def _open_table(path: Path, target: str, features: Features | None) -> SampleTable:
    schema = features and features.sample_schema
    return SampleTable(path, [target, *(schema.columns if schema else ())])


def _read_sample_array(path: Path, features: Features | None) -> NDArray[Any]:
    if not is_array_file(path):
        expected = (
            f"this model takes samples of {features.count:,} numbers, not images; "
            if features
            else ""
        )
        raise InputError(
            f"{path}: {expected}samples must be in a .npy, .csv, .tsv or .parquet file"
        )
    samples = read_array(path)
    with prefix_errors(path):
        if samples.dtype.kind not in "biuf" or not 2 <= samples.ndim <= 4 or not samples.size:
            raise InputError(
                "samples must be numbers shaped (count, features) or (count, rows, columns"
                f"[, channels]), not {samples.dtype} shaped {samples.shape}"
            )
        if features and math.prod(samples.shape[1:]) != features.count:
            raise InputError(
                f"the model takes (count, {features.count}) samples, not {samples.shape}"
            )
        if np.isinf([np.fmin.reduce(samples, None), np.fmax.reduce(samples, None)]).any():
            raise InputError("the samples have infinite values")
    return samples


def _check_samples(path: Path, samples: Any, model: Engine | None) -> Any:
    if model and (features := model.design.features):
        with prefix_errors(path):
            values = features.check_samples(samples)
            if not features.sample_schema:
                _require_same_scale(features, model.levels, values)
    return samples


def _require_same_scale(features: Features, levels: NDArray[Any], samples: NDArray[Any]) -> None:
    """Check a format 2 model, which stores no range, by its thresholds and scales."""
    low, high = float(samples.min()), float(samples.max())
    advice = "scale them as its training samples were"
    if not features.scales:
        maximum = int(levels.max()) << features.shift
        if maximum > 1 and 0 <= low < high <= 1 and (samples % 1).any():
            raise InputError(
                "the samples are fractions from 0 to 1, but the model learned integers up to "
                f"{maximum} or more; {advice}"
            )
    elif features.shared and features.scales[0] > 0:
        span = (1 << features.bits) / features.scales[0]
        if high > features.lows[0] + _MAX_RANGE_FACTOR * span:
            raise InputError(
                f"the samples reach {high:g}, but the model learned numbers up to about "
                f"{features.lows[0] + span:.2g}; {advice}"
            )


def read_sample_labels(
    path: AnyPath, count: int, target: str = _DEFAULT_TARGET, is_numeric: bool = False
) -> NDArray[Any]:
    """Read a label for each of `count` samples from a `.npy`, JSON, Parquet or delimited file.

    Text may have a header. If it has several columns, one must be headed `target`.
    """
    if is_array_file(path := Path(path)):
        labels = read_array(path)
    elif path.suffix.lower() == ".json":
        labels = _read_json_labels(path, target)
    elif path.suffix.lower() == ".parquet":
        labels = SampleTable(path, [target]).read_targets(target, is_numeric)
    else:
        labels = _read_text_labels(path, count, target, is_numeric)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{path} must hold one label for each of the {count:,} samples, not {labels.dtype} "
            f"shaped {labels.shape}"
        )
    return _check_labels(path, labels.ravel(), is_numeric)


def _check_labels(path: Path, labels: NDArray[Any], is_numeric: bool) -> NDArray[Any]:
    if labels.dtype.kind == "T":  # the cells of a text file
        labels = _parse_labels(labels.tolist())
    if labels.dtype.kind not in ("biuf" if is_numeric else "biufUS"):
        expected = "numbers" if is_numeric else "integers or text"
        raise InputError(f"{path}: the targets must be {expected}, not {labels.dtype}")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise InputError(
            f"{path}: sample {np.isfinite(labels).argmin()} has a NaN or infinite target"
        )
    return np.char.decode(labels, "utf-8", "replace") if labels.dtype.kind == "S" else labels


def split_batches(samples: Any) -> list[Any]:
    """Split `samples` evenly, since a short last batch would be range-checked on its own."""
    count = min(1 + samples.size // _BATCH_VALUES, max(len(samples), 1))
    bounds = np.linspace(0, len(samples), count + 1).astype(int).tolist()
    return [samples[start:stop] for start, stop in pairwise(bounds)]


def classify_samples(engine: Engine, samples: Any) -> Labels:
    """Run `engine.classify` a batch at a time."""
    return np.concatenate([engine.classify(batch) for batch in split_batches(samples)])


def class_labels(model_file: AnyPath, design: Design) -> NDArray[Any]:
    """Return the label that each class had in training, as a number if it was one."""
    notes = json.loads(read_notes(model_file) or "{}")
    return np.array(notes.get("classes", design.class_names))


def write_sample_labels(path: AnyPath, numbers: Labels, classes: NDArray[Any]) -> None:
    """Write `classes[numbers]` as `.npy`, `.csv` or `.json`.

    A rejected sample gets "unknown", or -1 among labels that are numbers from 0 up.
    """
    classes = np.array(classes.tolist())  # `classes_` may be unsigned, or hold Python objects
    if (is_unknown := numbers == UNKNOWN).any():
        are_numbers = classes.dtype.kind in "if" and classes.min() >= 0
        classes = np.r_[classes, -1] if are_numbers else np.r_[classes.astype(str), ["unknown"]]
    write_predictions(path, classes[np.where(is_unknown, len(classes) - 1, numbers)])


def write_predictions(path: AnyPath, predictions: NDArray[Any]) -> None:
    if is_array_file(path := Path(path)):
        with stage_file(path) as staged_path:
            save_array(staged_path, predictions)
    else:
        with table_writer(path, ["sample", _DEFAULT_TARGET]) as add_rows:
            add_rows(enumerate(predictions.tolist()))


def _read_json_labels(path: Path, target: str) -> NDArray[Any]:
    try:
        records = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if isinstance(records, list):
        records = [item if isinstance(item, dict) else {target: item} for item in records]
        labels = [record.get(target) for record in records]
        if all(isinstance(label, str | int | float) for label in labels):
            indices = [str(record.get("sample")) for record in records]
            return _sort_by_sample(np.array(labels), indices)
    raise InputError(f'{path} must hold a list of labels, or of objects with a "{target}"')


def _read_text_labels(path: Path, count: int, target: str, is_numeric: bool) -> NDArray[Any]:
    table = read_delimited(path, [target])
    if not table.header:
        if table.cells.shape[1] > 1:
            raise InputError(f"{path} has several columns, so one must be headed `{target}`")
        texts = table.cells[:, 0].tolist()
        # A heading occurs once and is no number; any other extra label is an error.
        start = (
            len(texts) == count + 1
            and texts.count(texts[0]) == 1
            and parse_number(texts[0]) is None
        )
        table = replace(
            table, header=[target], cells=table.cells[start:], lines=table.lines[start:]
        )
    with prefix_errors(path):
        index, sample_index = find_columns(table.header or (), [target, "sample"])
        assert index is not None
        labels = table.parse_column(index) if is_numeric else table.cells[:, index]
    if "" in (texts := table.cells[:, index].tolist()):
        raise InputError(f"{path} has no label for sample {texts.index('')}")
    return _sort_by_sample(
        labels, [] if sample_index is None else table.cells[:, sample_index].tolist()
    )


def _sort_by_sample(labels: NDArray[Any], indices: list[str]) -> NDArray[Any]:
    """Restore the order of the `sample` column that `scan` writes, if the rows were sorted."""
    if indices and set(indices) == set(map(str, range(len(labels)))):
        return labels[np.argsort(np.array(indices, np.int64))]
    return labels


def _parse_labels(texts: list[str]) -> NDArray[Any]:
    """Return integers if that changes no spelling, and otherwise text, such as `007` or `1.0`."""
    distinct = set(texts)
    if all(map(_INTEGER.fullmatch, distinct)):
        return np.array(texts, np.int64)
    if all(map(_SAVETXT_FLOAT.fullmatch, distinct)):
        numbers = np.array(texts, float)
        are_integers = ((abs(numbers) < 1 << 53) & (numbers == numbers.round())).all()
        return numbers.astype(np.int64) if are_integers else numbers
    return np.array(texts, str)
