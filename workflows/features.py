"""Texture features of an image file, and its segmentation by K-means."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..golden.arrays.labels import UNKNOWN, Labels
from ..golden.dots import cluster_features, find_spots, segmentation_accuracy
from ..golden.dots.evaluation import MAX_CLUSTERS
from ..golden.dots.grey import Features
from ..golden.dots.operators import OPERATORS
from ..media.directories import AnyPath
from ..media.drawing.dot_figures import draw_feature_sheet
from ..media.images import read_image
from ..media.labelled.masks import read_mask, require_same_size
from ..media.results import LABEL_SUFFIXES, save_array, write_labels
from ..support.checks import check_choice, check_integer
from ..support.errors import InputError, prefix_errors
from ..support.files import refuse_overwriting, stage_directory
from ..support.validation import parse_dataclass

_SPOT_FIELDS = ["row", "column", "sigma", "polarity"]


class Clustering(NamedTuple):
    """Each pixel's cluster index, the accuracy against any ground truth, and the files written."""

    labels: Labels
    accuracy: float | None
    paths: list[Path]


def extract_features(
    image: AnyPath,
    output: AnyPath,
    *,
    operator: str = "dots",
    overrides: Mapping[str, Any] | None = None,
    bits: int | None = None,
) -> tuple[Features, list[Path]]:
    """Write the features of `image` to a .npy file, a .png file or a directory; return both.

    `overrides` changes the settings of `operator`: `dots`, `gabor` or `cooccurrence`.
    """
    settings = _parse_settings(operator, overrides)
    names = ["features.npy", "features.png"] + (["spots.csv"] if operator == "dots" else [])
    paths, pixels = _list_outputs(Path(output), names), read_image(image, bits=bits)
    refuse_overwriting(paths, [Path(image)])
    with stage_directory(paths[0].parent) as staging:
        with prefix_errors(Path(image)):
            values = OPERATORS[operator].compute_features(pixels, settings)
        for path in (staging / path.name for path in paths):
            match path.suffix.lower():
                case ".npy":
                    save_array(path, values)
                case ".png":
                    draw_feature_sheet(values, settings.feature_names).save(path)
                case _:
                    spots, header = find_spots(pixels, settings), ",".join(_SPOT_FIELDS)
                    np.savetxt(
                        path, spots[_SPOT_FIELDS], "%d,%d,%.4g,%d", header=header, comments=""
                    )
    return values, paths


def cluster_image(
    image: AnyPath,
    output: AnyPath,
    *,
    clusters: int = 2,
    operator: str = "dots",
    overrides: Mapping[str, Any] | None = None,
    bits: int | None = None,
    truth: AnyPath | None = None,
    seed: int = 0,
) -> Clustering:
    """Segment `image` by K-means on the features of `extract_features`, and write the labels."""
    settings = _parse_settings(operator, overrides)
    check_integer("`clusters=`", clusters, 1, MAX_CLUSTERS)
    check_integer("`seed=`", seed, 0, 2**32 - 1)
    paths = _list_outputs(Path(output), ["clusters.npy", "clusters.png"])
    pixels = read_image(image := Path(image), bits=bits)
    if truth:
        expected = read_mask(truth, unpainted="none")
        require_same_size(Path(truth), expected, image, pixels)
    refuse_overwriting(paths, [image, Path(truth)] if truth else [image])
    with stage_directory(paths[0].parent) as staging:
        with prefix_errors(image):
            values = OPERATORS[operator].compute_features(pixels, settings)
            if operator == "dots" and not values.any():
                raise InputError(
                    "it has no pattern of dots to cluster; look for other sizes with "
                    "`overrides={'sigmas': ...}`, or use `operator='gabor'`"
                )
            labels = cluster_features(values, clusters, OPERATORS[operator].scaling, seed)
        for path in paths:
            write_labels(staging / path.name, labels)
    if not truth:
        return Clustering(labels, None, paths)
    labelled = None, expected != UNKNOWN
    return Clustering(labels, segmentation_accuracy(labels[labelled], expected[labelled]), paths)


def _parse_settings(operator: str, overrides: Mapping[str, Any] | None) -> Any:
    check_choice("operator", operator, list(OPERATORS))
    return parse_dataclass(OPERATORS[operator].settings, operator, overrides or {})


def _list_outputs(output: Path, names: list[str]) -> list[Path]:
    """Return `output` if it names a file, or `names` within it if it is a directory."""
    if output.is_dir() or not output.suffix:
        return [output / name for name in names]
    if output.suffix.lower() not in LABEL_SUFFIXES:
        raise InputError(f"cannot write {output}: choose a .png file, a .npy file or a directory")
    return [output]
