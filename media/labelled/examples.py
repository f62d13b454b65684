"""Example files, read as the images and labels that `fit` takes."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...golden.arrays.intensity import IntensityRange, is_deep
from ...golden.arrays.labels import UNKNOWN, Labels, crop_to_windows, list_labelled_classes
from ...golden.design import Design
from ...golden.training.splitting.similarity import create_thumbnail, group_similar_images
from ...support.bit_depth import Pixels
from ...support.errors import InputError, prefix_errors
from ...support.progress import Progress, ignore_progress
from ..directories import AnyPath, normalize_unicode
from ..formats.opening import read_header, require_one_frame
from ..images import GREY_IMAGE_MESSAGE, TrainingReader, convert_for_design, is_neutral
from . import subsampling
from .data_sets import describe_skipped, is_in_good_directory, list_class_files, summarize_paths
from .mask_values import WHITE, format_value
from .masks import MaskSet, Value, require_same_size
from .pairing import MaskSource, pair_masks
from .subsampling import Subsampler

# Lossy formats tint grey by a few levels, so colour is a wider spread over a real area.
_MAX_TINT, _COLOURED_SHARE = 6, 0.001
GOOD_ONLY_ADVICE = ", or give `good_only=True` if all the images are of a good surface"


class Example(NamedTuple):
    path: Path
    pixels: Pixels  # grey or RGB, as the file is stored; deeper than 8 bits if `fit` must map it
    label: int | Labels


@dataclass
class Examples:
    """Labelled frames, which suit any design that has their classes.

    Attributes:
        origins: where each class's examples came from, by its name, in the order of the labels.
        files: every input file.
        scenes: source ids by index into `frames`, where the file does not identify the source.
        intensity_range: a first estimate, if the files have more than 8 bits.
        remarks: how ambiguous input was interpreted, and what was skipped.
    """

    origins: dict[str, str]
    files: list[Path]
    frames: list[Example] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    scenes: dict[int, Hashable] = field(default_factory=dict)
    intensity_range: IntensityRange | None = None

    @property
    def sources(self) -> list[Hashable]:
        """A source id for each of the `frames`, as a validation split takes them."""
        return [self.scenes.get(index, frame.path) for index, frame in enumerate(self.frames)]

    @property
    def names(self) -> list[str]:
        return list(self.origins)

    @property
    def bit_depth_range(self) -> IntensityRange | None:
        """The range that records the files' bit depth, if the frames were cut to 8 bits."""
        return self.intensity_range if self.intensity_range and self.intensity_range.bits else None

    def has_colour(self) -> bool:
        """Whether any example has more colour than lossy compression adds to a grey image."""
        rgb_images = (frame.pixels for frame in self.frames if frame.pixels.ndim == 3)
        return any(_has_colour(self._to_levels(x) if is_deep(x) else x) for x in rgb_images)

    def list_grey_files(self) -> list[Path]:
        """List the files stored as grey, and those of a class that is grey though stored as RGB.

        Beside coloured examples, these would teach a colour model which camera took an image.
        """
        classes = defaultdict(list)
        for frame in self.frames:
            classes[frame.label if isinstance(frame.label, int) else None].append(frame)
        grey = [frame for frame in self.frames if frame.pixels.ndim == 2]
        for frames in classes.values():
            grey += frames if all(is_neutral(frame.pixels) for frame in frames) else []
        return list(dict.fromkeys(frame.path for frame in grey))

    def for_design(self, design: Design) -> tuple[list[Pixels], list[int | Labels]]:
        """Return the images and labels for `fit`. `design` may reorder the classes."""
        indices = np.arange(UNKNOWN + 1, dtype=np.uint8)
        order = list(map(normalize_unicode, design.class_names))
        if sorted(self.names) in (sorted(order), sorted(order[: len(order) - design.other])):
            indices[: len(self.names)] = [order.index(name) for name in self.names]
        elif design.classes != len(self.names):
            raise InputError(f"the design has the classes {order}, but the examples {self.names}")
        labels: list[int | Labels] = [
            int(indices[label]) if isinstance(label, int) else indices[label]
            for _, _, label in self.frames
        ]
        images = self.convert_images(design)
        _require_learnable(design, labels)
        return images, labels

    def convert_images(self, design: Design) -> list[Pixels]:
        colour = design.input.pixel_format.colour
        all_grey = colour and all(is_neutral(frame.pixels) for frame in self.frames)
        images: list[Pixels] = []
        for path, pixels, _ in self.frames:
            with prefix_errors(path):
                if all_grey or (colour and pixels.ndim == 2):
                    raise InputError(GREY_IMAGE_MESSAGE)
                is_mapped = design.encoder and self.intensity_range
                levels = self._to_levels(pixels) if is_mapped else pixels
                checked = convert_for_design(design, levels)
                images.append(pixels if is_mapped and is_deep(pixels) else checked)
        return images

    def _to_levels(self, pixels: Pixels) -> Pixels:
        return self.intensity_range.to_levels(pixels) if self.intensity_range else pixels


def read_examples(
    source: AnyPath,
    masks: AnyPath | None = None,
    *,
    classes: Mapping[str, Value] | None = None,
    unpainted: Value | None = None,
    bits: int | None = None,
    progress: Progress = ignore_progress,
) -> Examples:
    """Read a directory of classes, or images with their `masks`, as `train_images` does.

    `classes` gives the mask's integer or colour for each class's name.
    """
    pairs, unmasked = pair_masks(Path(source), None if masks is None else Path(masks))
    if pairs:
        found = MaskSet(pairs.values(), classes, unpainted, progress)
        has_good = any(is_in_good_directory(path, Path(source)) for path in unmasked)
        if has_good and not classes and unpainted is None and _has_bright_defects(found):
            found = MaskSet(pairs.values(), progress=progress, defects=True)
        return read_masked(pairs, unmasked, found, bits, progress)
    require_no_mask_options(classes, unpainted)
    remarks: list[str] = []
    files = list_class_files(Path(source), remarks, GOOD_ONLY_ADVICE)
    examples = read_classes(files, bits, progress)
    examples.remarks[:0] = remarks
    if _are_one_series(files):
        examples.remarks.append(
            "Took each numbered image as a class; if all are good, give `good_only=True`"
        )
    return examples


def _has_bright_defects(masks: MaskSet) -> bool:
    """Whether 255 is one of several defect types, as in MVTec LOCO, and so is not unpainted."""
    values = set(masks.areas) - {0}
    return len(values) > 1 and WHITE in values and all(WHITE // 2 < x <= WHITE for x in values)


def _are_one_series(classes: dict[str, list[Path]]) -> bool:
    kinds = {re.sub(r"[0-9]+", "0", name) for name in classes}
    are_single = all([path.stem for path in paths] == [name] for name, paths in classes.items())
    return len(classes) > 2 and len(kinds) == 1 and are_single


def require_no_mask_options(classes: Mapping[str, Value] | None, unpainted: Value | None) -> None:
    if classes or unpainted is not None:
        option = "`classes=`" if classes else "`unpainted=`"
        raise InputError(f"{option} refers to mask values, so it needs `masks=`")


def read_classes(classes: dict[str, list[Path]], bits: int | None, progress: Progress) -> Examples:
    files = [path for paths in classes.values() for path in paths]
    examples = Examples({name: summarize_paths(paths) for name, paths in classes.items()}, files)
    reader, headers = TrainingReader(files, bits), {path: read_header(path) for path in files}
    examples.intensity_range = reader.intensity_range
    done, total = 0, sum(header.length for header in headers.values())
    for index, (name, paths) in enumerate(classes.items()):
        area = sum(headers[path].length * headers[path].pixels for path in paths)
        subsampler = Subsampler(area, subsampling.MAX_PIXELS // len(classes))
        start = len(examples.frames)
        # One video must be divided into scenes, and crops no longer show which frames are alike.
        thumbnails = []
        needs_scenes = subsampler.share < 1 or (len(paths) == 1 and headers[paths[0]].length > 1)
        for path in paths:
            is_selected = list(subsampler.select_frames(headers[path].length, headers[path].pixels))
            frames = reader.read_frames(path, iter(is_selected)) if any(is_selected) else ()
            for frame_index, pixels in zip(np.flatnonzero(is_selected), frames, strict=False):
                progress("Reading images", done + int(frame_index), total)
                crop = pixels[subsampler.choose_crop(pixels.shape)].copy()
                examples.frames.append(Example(path, crop, index))
                thumbnails += [create_thumbnail(pixels)] if needs_scenes else []
            done += len(is_selected)
        if needs_scenes:
            frame_paths = [frame.path for frame in examples.frames[start:]]
            groups = group_similar_images(thumbnails, frame_paths if len(paths) > 1 else None)
            examples.scenes |= {n: (name, x) for n, x in enumerate(groups.tolist(), start)}
        if subsampler.share < 1:
            total_frames = sum(headers[path].length for path in paths)
            examples.remarks.append(
                _describe_subsampling(name, subsampler, len(examples.frames) - start, total_frames)
            )
    progress("Reading images", total, total)
    return examples


def read_masked(
    pairs: dict[Path, MaskSource],
    unmasked: list[Path],
    masks: MaskSet,
    bits: int | None,
    progress: Progress,
    range_paths: list[Path] | None = None,
) -> Examples:
    """Read the images in `pairs` and their labels. `unmasked` are the images without a mask."""
    reader = TrainingReader(pairs, bits, range_paths)
    values, area = list(masks.classes.values()), masks.areas.total()
    for value in values:
        if not masks.areas[value]:
            raise InputError(f"the masks have {format_value(value)} nowhere")
    if len(values) < 2:
        found = f"one class, {format_value(values[0])}" if values else "no classes"
        raise InputError(
            f"the masks have {found}, and need two or more; "
            f"see `classes=` and `unpainted=`{GOOD_ONLY_ADVICE}"
        )
    origins = {
        name: f"the {masks.areas[value] / area:.1%} painted {format_value(value)}"
        for name, value in masks.classes.items()
    }
    mask_files = dict.fromkeys(path for mask in pairs.values() for path in mask.files)
    examples = Examples(origins, [*pairs, *mask_files], intensity_range=reader.intensity_range)
    examples.remarks = describe_skipped(unmasked) + masks.remarks
    indices = {value: index for index, value in enumerate(values)}
    subsampler = Subsampler(area, subsampling.MAX_PIXELS)
    pixel_counts = np.zeros(UNKNOWN + 1, np.int64)
    for done, (path, mask) in enumerate(pairs.items()):
        progress("Reading images", done, len(pairs))
        require_one_frame(path)
        present = [indices[value] for value in masks.present[mask] if value in indices]
        if not present or not (
            next(subsampler.select_frames(1, read_header(path).pixels))
            or not pixel_counts[present].all()
        ):
            continue
        (pixels,) = reader.read_frames(path)
        labels = masks.read_labels(mask, indices)
        require_same_size(mask, labels, path, pixels)
        boxes = [subsampler.choose_crop(labels.shape)]
        if labels[boxes[0]].size < labels.size:  # centre the crop on the rarest class
            present.sort(key=lambda index: (pixel_counts[index], index))
            boxes = [subsampler.choose_crop(labels.shape, _find_median_pixel(labels == present[0]))]
            seen = {*np.flatnonzero(pixel_counts), *list_labelled_classes(labels[boxes[0]])}
            boxes += [
                subsampler.choose_crop(labels.shape, _find_median_pixel(labels == n))
                for n in present
                if n not in seen
            ]
        for box in boxes:
            examples.frames.append(Example(path, pixels[box].copy(), part := labels[box].copy()))
            pixel_counts += np.bincount(part.reshape(-1), minlength=len(pixel_counts))
    progress("Reading images", len(pairs), len(pairs))
    if subsampler.share < 1:
        used = len({frame.path for frame in examples.frames})
        examples.remarks.append(_describe_subsampling("the images", subsampler, used, len(pairs)))
    return examples


def _find_median_pixel(region: np.ndarray) -> tuple[int, int]:
    """Find the median set pixel of the median non-empty row."""
    rows = np.flatnonzero(region.any(axis=1))
    columns = np.flatnonzero(region[row := rows[len(rows) // 2]])
    return int(row), int(columns[len(columns) // 2])


def _describe_subsampling(
    subject: str, subsampler: Subsampler, frames: int, total_frames: int
) -> str:
    return (
        f"Kept {subsampler.share:.1%} of the pixels of {subject}, from {frames:,} of "
        f"{total_frames:,} frames, to bound memory"
    )


def _has_colour(pixels: Pixels) -> bool:
    step = 1 + max(pixels.shape) // 512
    red, green, blue = np.moveaxis(pixels[::step, ::step], 2, 0).astype(np.int16)
    return np.mean(np.maximum(abs(red - green), abs(blue - green)) > _MAX_TINT) > _COLOURED_SHARE


def _require_learnable(design: Design, labels: list[int | Labels]) -> None:
    if design.class_count == 1 and not design.has_counts:
        raise InputError(
            "fitted tables tell classes apart, and the examples are all of one class, "
            f"{design.class_names[0]!r}; add examples of another{GOOD_ONLY_ADVICE}"
        )
    missing = set(range(design.class_count - design.other))
    for label in labels:
        if isinstance(label, int):
            missing.discard(label)
        elif missing:
            centres = crop_to_windows(label, design.input.window_footprint)
            missing -= set(list_labelled_classes(centres))
    if missing:
        name = design.class_names[min(missing)]
        raise InputError(f"the masks have {name} only at the very edge, where no window is centred")
