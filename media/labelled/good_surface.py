"""A directory of good images, and perhaps some real defects, as `fit_good_only` takes them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ...golden.arrays.labels import UNKNOWN
from ...golden.presets import INSPECTION_CLASSES
from ...support.errors import InputError
from ...support.progress import Progress, ignore_progress
from ..directories import AnyPath, list_files_recursively
from ..formats.opening import read_header
from .data_sets import exclude_masks, summarize_paths
from .examples import (
    GOOD_ONLY_ADVICE,
    Examples,
    read_classes,
    read_masked,
    require_no_mask_options,
)
from .mask_values import BLACK, WHITE
from .masks import MaskSet, Value
from .pairing import pair_masks

_DEFECT_DIRECTORY = re.compile(
    r"(defect(s|ive)?|bad|ng|nok|anomal(y|ies|ous)|faulty|rejects?)([-_ ]?(\d+|images|parts))?",
    re.I,
)


@dataclass
class GoodSurface:
    """`area` is the mean size of the good frames, before any subsampling."""

    examples: Examples
    area: int

    @property
    def good_paths(self) -> list[Path]:
        """The file of each good frame."""
        return [frame.path for frame in self.examples.frames if isinstance(frame.label, int)]

    def fit(self, *arguments: Any, **options: Any) -> Any:
        """Call `ramscan.workflows.fit_good_surface` on this surface."""
        return import_module("ramscan.workflows").fit_good_surface(self, *arguments, **options)


def read_good_surface(
    source: AnyPath,
    defects: AnyPath | None = None,
    masks: AnyPath | None = None,
    *,
    classes: Mapping[str, Value] | None = None,
    unpainted: Value | None = None,
    bits: int | None = None,
    progress: Progress = ignore_progress,
) -> GoodSurface:
    """Read every image and frame in `source`, at any depth, as `train_good_only` does.

    `defects` and the arguments after it are images with masks, as for `read_examples`. Every value
    but the background is a defect. Of named `classes`, "good" or else the commonest is not.
    """
    source, (good, defect) = Path(source), INSPECTION_CLASSES
    defect_paths: set[Path] = set()
    if defects is not None:
        pairs, unmasked = pair_masks(Path(defects), None if masks is None else Path(masks))
        if not pairs:
            raise InputError(f"the real defects in {defects} need masks; give `masks=`")
        found = MaskSet(pairs.values(), classes, unpainted, progress, defects=True)
        if found.is_binarized:
            if not found.areas[WHITE]:
                raise InputError(f"the masks of {defects} mark no defect")
            found.classes = {good: BLACK, defect: WHITE}
            found.areas[BLACK] += 1  # a defect may fill its image
        mask_files = (path for mask in pairs.values() for path in mask.files)
        defect_paths = {path.resolve() for path in (*pairs, *mask_files)}
    elif masks is not None:
        raise InputError("good images need no masks; give those with defects to `defects=`")
    else:
        require_no_mask_options(classes, unpainted)
    remarks: list[str] = []
    files = exclude_masks(list_files_recursively(source), remarks) if source.is_dir() else [source]
    files = [path for path in files if path.resolve() not in defect_paths]
    if source.is_dir() and (defective := find_defective(files, source)):
        remarks.append(
            "Left out the directories of defective images: "
            f"{defective[0].parent / summarize_paths(defective)}"
        )
        excluded = set(defective)
        files = [path for path in files if path not in excluded]
    if not files:
        raise InputError(f"the directory {source} has no images of a good surface")

    examples = read_classes({good: files}, bits, progress)
    examples.origins[defect] = "synthetic anomalies"
    examples.remarks[:0] = remarks
    if defects is not None:
        try:
            real = read_masked(pairs, unmasked, found, bits, progress, range_paths=files)
        except InputError as error:
            raise InputError(str(error).removesuffix(GOOD_ONLY_ADVICE)) from None
        _add_defects(examples, real)
    headers = list(map(read_header, files))
    pixels = sum(header.length * header.pixels for header in headers)
    return GoodSurface(examples, round(pixels / sum(header.length for header in headers)))


def find_defective(files: list[Path], source: Path) -> list[Path]:
    """Find the files in a directory named for defects, or beside `good`, as evaluation does."""
    good = INSPECTION_CLASSES[0]
    directories = {path: path.relative_to(source).parent.parts for path in files}
    parents_of_good = {
        parts[:depth]
        for parts in directories.values()
        for depth, name in enumerate(parts)
        if name.lower() == good
    }
    return [
        path
        for path, parts in directories.items()
        if any(
            _DEFECT_DIRECTORY.fullmatch(name)
            or (parts[:depth] in parents_of_good and not name.lower().startswith(good))
            for depth, name in enumerate(parts)
        )
    ]


def _add_defects(examples: Examples, real: Examples) -> None:
    good, defect = INSPECTION_CLASSES
    areas = sum(np.bincount(np.ravel(each.label), minlength=UNKNOWN + 1) for each in real.frames)
    surface = real.names.index(good) if good in real.names else np.argmax(areas[:UNKNOWN])  # type: ignore[index]
    indices = np.ones(UNKNOWN + 1, np.uint8)
    indices[surface], indices[UNKNOWN] = 0, UNKNOWN
    examples.frames += [frame._replace(label=indices[frame.label]) for frame in real.frames]
    examples.files += real.files
    examples.remarks += real.remarks
    painted = [origin for n, origin in enumerate(real.origins.values()) if n != surface]
    examples.origins[defect] += f", and {' and '.join(painted)} in the masks"
