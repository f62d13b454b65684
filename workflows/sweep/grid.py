"""A sweep file, expanded into its points."""

import inspect
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ... import golden
from ...boards.catalog import find_board
from ...golden.storage.design_file import DESIGN_KEYS, expand_preset, read_settings
from ...media.labelled.examples import read_examples
from ...support.checks import check_choice
from ...support.errors import InputError, prefix_errors
from ...support.progress import Progress
from ...support.validation import parse_dataclass
from .dataset import ImageDataset, SampleDataset
from .measurement import Dataset, Settings

MAX_POINTS = 10_000
_TEXT_KEYS = "samples", "labels", "target", "test", "test_labels"


@dataclass(kw_only=True)
class _SweepFile:
    grid: Any
    design: Any = None
    board: Any = None


@dataclass(kw_only=True)
class _ImageSweepFile(_SweepFile):
    textures: Any = None
    masks: Any = None
    unpainted: Any = None
    bits: Any = None


@dataclass(kw_only=True)
class _SampleSweepFile(_SweepFile):
    samples: str
    labels: str | None = None
    target: str | None = None
    regression: bool = False
    test: str | None = None
    test_labels: str | None = None


class Point(NamedTuple):
    parameters: Settings  # the grid's values, by dotted name
    settings: Settings  # the contents of its design file, or its estimator's parameters


class Sweep(NamedTuple):
    points: list[Point]
    dataset: Dataset
    board: str | None


def read_sweep(path: Path, progress: Progress) -> Sweep:
    texts = _read_text_settings(path)
    has_samples = "samples" in texts
    file_type = _SampleSweepFile if has_samples else _ImageSweepFile
    names = _list_parameters(golden.RamClassifier) if has_samples else DESIGN_KEYS
    top_keys = ["samples", *inspect.signature(file_type).parameters]
    settings = read_settings(path, "sweep", {"sweep": top_keys, "grid": names, "design": names})
    with prefix_errors(path):
        file: Any = parse_dataclass(file_type, "sweep", settings | texts if texts else settings)
        shared = file.design or {}
        if not (isinstance(file.grid, dict) and isinstance(shared, dict) and file.grid):
            raise InputError("`grid` and `design` must be `key: value` settings")
        if not (has_samples or file.textures):
            raise InputError("`textures` must name a directory of examples, or `samples` a file")
        if has_samples and file.test_labels and not file.test:
            raise InputError("`test_labels` needs `test`")
        for name in file.grid | shared if has_samples and file.regression else ():
            check_choice("regression parameter", name, _list_parameters(golden.RamRegressor))
        if "classes" in file.grid or "classes" in shared:
            raise InputError("the textures give the classes; leave `classes` out")
        axes = dict(_flatten_grid(file.grid))
        if (count := math.prod(map(len, axes.values()))) > MAX_POINTS:
            raise InputError(f"the grid has {count:,} points, over the limit of {MAX_POINTS:,}")
        board = file.board and find_board(str(file.board))
        grid = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
        points = [Point(parameters, _merge_settings(shared, parameters)) for parameters in grid]
    if board:
        board.require_tools()

    def resolve_path(name: Any) -> Any:
        return None if name is None else path.parent / Path(str(name)).expanduser()

    dataset: Dataset
    if has_samples:
        training = resolve_path(file.samples), resolve_path(file.labels)
        test = (resolve_path(file.test), resolve_path(file.test_labels)) if file.test else None
        progress("Reading samples", 0, None)
        dataset = SampleDataset(training, test, file.target, file.regression)
    else:
        # `read_settings` parses a bare `none` as None.
        unpainted = "none" if "unpainted" in settings and file.unpainted is None else file.unpainted
        sources = resolve_path(file.textures), resolve_path(file.masks)
        dataset = ImageDataset(
            read_examples(*sources, unpainted=unpainted, bits=file.bits, progress=progress)
        )
        for point in points:
            point.settings["classes"] = dataset.class_names
    return Sweep(points, dataset, board.name if board else None)


def _read_text_settings(path: Path) -> Settings:
    """Return the file and column names verbatim, since a column may be headed `007`."""
    with suppress(yaml.YAMLError, RecursionError):  # `read_settings` reports these
        if isinstance(settings := yaml.load(path.read_bytes(), yaml.BaseLoader), dict):
            return {key: settings[key] for key in _TEXT_KEYS if settings.get(key)}
    return {}


def _list_parameters(estimator_type: type) -> list[str]:
    names = inspect.signature(estimator_type).parameters
    return ["hardware", *(name for name in names if name not in ("design", "check_range"))]


def _flatten_grid(grid: Settings, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for name, values in grid.items():
        if isinstance(values, dict) and not prefix:
            yield from _flatten_grid(values, f"{name}.")
        elif values == []:
            raise InputError(f"the grid gives no values for {prefix}{name}")
        else:
            yield prefix + name, values if isinstance(values, list) else [values]


def _merge_settings(design: Settings, parameters: Settings) -> Settings:
    settings = expand_preset(
        design | {name: parameters[name] for name in parameters if "." not in name}
    )
    for name, value in parameters.items():
        if "." in name:
            stage, key = name.split(".", 1)
            stage_settings = settings.get(stage) or {}
            if not isinstance(stage_settings, dict):
                raise InputError(f"to vary {name}, give the design's {stage} as `key: value`s")
            settings[stage] = stage_settings | {key: value}
    return settings
