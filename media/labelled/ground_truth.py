"""The ground truth of image files, in terms of a model's classes."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...golden.arrays.labels import Labels
from ...golden.design import Design
from ...golden.inspection.defect_lists import GOOD
from ...support.checks import check_choice
from ...support.errors import InputError
from ...support.progress import Progress, ignore_progress
from ..directories import AnyPath, list_files_recursively, normalize_unicode
from ..failures import Failures
from ..formats.opening import require_one_frame
from ..images import FrameReader, require_image_model
from .annotations import BACKGROUND
from .data_sets import describe_skipped, exclude_masks, is_in_good_directory, list_class_files
from .examples import require_no_mask_options
from .mask_values import BLACK, WHITE, format_value, parse_value
from .masks import MaskSet, Value, is_none
from .pairing import MaskSource, pair_masks


class GroundTruth:
    """A directory of classes, or images with masks, matched to the classes of `design`.

    Attributes:
        truths: each image's class index or mask.
        is_inspection: whether class 1 labels a whole image as defective, not each of its pixels.
    """

    def __init__(
        self,
        design: Design,
        source: AnyPath,
        masks: AnyPath | None = None,
        *,
        classes: Mapping[str, Value] | None = None,
        unpainted: Value | None = None,
        bits: int | None = None,
        progress: Progress = ignore_progress,
    ) -> None:
        require_image_model(design)
        self._names = names = list(map(normalize_unicode, design.class_names))
        self._progress, self.failures = progress, Failures()
        self.remarks: list[str] = []
        self.is_inspection = len(names) == 2 and names[0].lower() == GOOD
        pairs, unmasked = pair_masks(Path(source), None if masks is None else Path(masks))
        self.truths: dict[Path, int | MaskSource] = dict(pairs)
        if pairs:
            has_good = any(is_in_good_directory(path, Path(source)) for path in unmasked)
            # A model trained on masks has its classes named after their values or labels.
            is_binary = names in (["0", "1"], ["0", "255"]) or not _parse_class_names(names)
            defects = self.is_inspection or (
                has_good and is_binary and len(names) == 2 and names[1].lower() != GOOD
            )
            found = MaskSet(pairs.values(), classes, unpainted, progress, self.failures, defects)
            self.truths = {path: mask for path, mask in pairs.items() if mask in found.present}
            self._masks = found
            self._add_unmasked(unmasked, Path(source))
            self._class_indices = self._map_mask_values(bool(classes), unpainted)
        else:
            require_no_mask_options(classes, unpainted)
            self._add_classes(Path(source), design.other)
        self.files = [*self.truths, *(path for mask in pairs.values() for path in mask.files)]
        self.reader = FrameReader(self.truths, bits)

    def read_truth(self, path: Path) -> int | Labels:
        """Read the class index, or the mask of class indices, of the image at `path`."""
        if isinstance(truth := self.truths[path], int):
            return truth
        require_one_frame(path)
        return self._masks.read_labels(truth, self._class_indices)

    def _add_classes(self, source: Path, other: bool) -> None:
        names = self._names
        source_name = normalize_unicode(source.resolve().name)
        is_one_class = self.is_inspection and source_name in names
        if is_one_class and (files := list_files_recursively(source)):
            found = {source_name: exclude_masks(files, self.remarks)}
        else:
            found = list_class_files(source, self.remarks)
        good = [name for name in found if name.lower() == GOOD]
        if good and len(names) == 2 and not other and names[1].lower() != GOOD:
            self.is_inspection |= not set(found) & set(names)
        unmatched = [name for name in found if name not in names]
        indices = {name: index for index, name in enumerate(names)}
        if good and self.is_inspection:
            indices |= {name: int(name not in good) for name in unmatched}
        elif other:
            indices |= dict.fromkeys(unmatched, len(names) - 1)
        elif unmatched and self.is_inspection:
            raise InputError(
                f"{source} has no directory `{GOOD}`; put the good images in one, and those with "
                "defects in others beside it"
            )
        for name, paths in found.items():
            index = indices[name if name in indices else check_choice("class", name, names)]
            self.truths |= dict.fromkeys(paths, index)
        if assignments := [f"{name} as {names[indices[name]]}" for name in unmatched]:
            self.remarks.append(f"Took {', '.join(assignments)}")

    def _add_unmasked(self, unmasked: list[Path], source: Path) -> None:
        """Label the images in a directory `good`, which need no mask."""
        good = [path for path in unmasked if is_in_good_directory(path, source)]
        if good and len(self._names) == 2 and self._names[1].lower() != GOOD:
            self.is_inspection = True
            self.truths |= dict.fromkeys(good, 0)
        self.remarks += describe_skipped([path for path in unmasked if path not in self.truths])

    def _map_mask_values(self, are_named: bool, unpainted: Value | None) -> dict[int, int]:
        """Map each mask value to a class index."""
        masks, names = self._masks, self._names
        if are_named:
            self.remarks += masks.remarks
            return {
                value: names.index(check_choice("class", name, names))
                for name, value in masks.classes.items()
            }
        if masks.is_binarized and len(names) == 2 and WHITE not in _parse_class_names(names[:1]):
            self.remarks += masks.remarks
            return {BLACK: 0, WHITE: 1}
        if masks.label_values and not _parse_class_names(names):
            labels = {name: x for name, x in masks.classes.items() if name != BACKGROUND}
            if len(labels) != 1 or len(names) != 2 or set(labels) <= set(names):
                return {
                    value: names.index(check_choice("class", name, names))
                    for name, value in masks.classes.items()
                    if name in labels or name in names
                }
        values, indices = set(masks.classes.values()), _parse_class_names(names)
        if values == {BLACK, WHITE} and names == ["0", "1"]:  # as `read_mask` indexes them
            indices = {}
        if indices:  # the model was trained on such masks, which settles what 255 or white is
            if WHITE not in indices and not is_none(unpainted):
                values.discard(WHITE)
            if unpainted is not None:
                indices = {value: indices[value] for value in values & set(indices)}
        else:
            self.remarks += masks.remarks
            is_pair = len(names) == 2 and values == {BLACK, WHITE}
            indices = {BLACK: 0, WHITE: 1} if is_pair else {n: n for n in range(len(names))}
            if values == {BLACK, WHITE} and not is_pair:
                values.discard(WHITE)
            indices = {value: indices[value] for value in sorted(values) if value in indices}
            if assignments := ", ".join(f"{x} as {names[index]}" for x, index in indices.items()):
                self.remarks.append(
                    f"Took the masks' {assignments}; `classes={{NAME: VALUE}}` overrides this"
                )
        if unmatched := values - set(indices):
            raise InputError(
                f"the masks have {format_value(min(unmatched))}, which is none of the model's "
                f"classes, {', '.join(names)}; give `classes={{NAME: VALUE}}`, or `unpainted=`"
            )
        return indices


def _parse_class_names(names: list[str]) -> dict[int, int]:
    """Map mask values to class indices, if all `names` are formatted mask values."""
    with suppress(InputError):
        values = list(map(parse_value, names))
        if list(map(format_value, values)) == names:
            return {value: index for index, value in enumerate(values)}
    return {}
