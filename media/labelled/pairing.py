"""Telling masks from images, and finding the image of each mask. docs/masks.md gives the rules."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from os.path import commonpath
from pathlib import Path, PurePath, PureWindowsPath

import numpy as np

from ...golden.inspection.defect_lists import GOOD
from ...support.errors import InputError
from ..directories import (
    image_files,
    list_files_recursively,
    list_subdirectories,
    normalize_unicode,
)
from ..formats.opening import IMAGE_SUFFIXES, read_header
from .annotations import Annotation, is_annotation_file, read_annotations
from .mask_values import count_values, read_mask_values

_MASK_SUFFIXES = {*IMAGE_SUFFIXES, ".npy", ".json"}
_MASK_WORD = r"(?:mask|label|gt|seg|segmentation|annotation|ground[-_ ]?truth)s?"
_MASK_AFFIX = re.compile(rf"[-_. ]{_MASK_WORD}(?P<part>[-_ ]?\d+)?$|^{_MASK_WORD}[-_. ]", re.I)
_IMAGE_DIRECTORIES = "images", "image", "imgs", "img", "jpegimages"
_MASK_DIRECTORIES = "masks", "mask", "labels", "annotations", "segmentationclass"
_MASK_DIRECTORY = re.compile(rf"{_MASK_WORD}|segmentationclass", re.I)
_JPEG_SUFFIXES = ".jpg", ".jpeg", ".jpe", ".jfif"
_MAX_FLAT_VALUES = 32  # even a dull photograph has more


@dataclass(frozen=True)
class MaskSource:
    """One image's mask: the union of image or array files, or an annotation in a JSON file."""

    files: tuple[Path, ...]
    image_name: str = ""  # within a COCO file
    annotation: Annotation | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return str(self.files[0]) + (f" ({self.image_name})" if self.image_name else "")


def open_mask(path: Path) -> MaskSource:
    """Open the mask in a file that describes one image."""
    if not is_annotation_file(path):
        return MaskSource((path,))
    annotations, _ = read_annotations(path)
    if len(annotations) != 1:
        raise InputError(
            f"{path} must be labelme or COCO JSON for one image, but describes {len(annotations)}"
        )
    return MaskSource((path,), annotation=annotations[0])


def pair_masks(source: Path, masks: Path | None) -> tuple[dict[Path, MaskSource], list[Path]]:
    """Find each image's mask, and the images without. Empty for a directory of classes."""
    if source.is_dir() and (masks is None or masks.samefile(source)):
        source, masks = _find_own_masks(source) or (source, masks)
    if masks is None:
        return {}, []
    source.stat()  # raises if it is missing, before its masks are blamed
    root = source if source.is_dir() else source.parent
    images = list_files_recursively(source) if source.is_dir() else [source]
    if masks.is_dir():
        candidates = list_files_recursively(masks, _MASK_SUFFIXES)
        if masks.samefile(root):
            detected = find_masks_among(candidates)
            candidates = [x for x in candidates if x in detected or _has_mask_name(x)]
        elif source.resolve().is_relative_to(masks.resolve()):
            resolved_images = set(map(Path.resolve, images))
            candidates = [path for path in candidates if path.resolve() not in resolved_images]
    elif is_annotation_file(masks) and read_annotations(masks)[1]:
        candidates = [masks]
    elif source.is_dir():
        raise InputError(f"{source} is a directory, so `masks=` must be one too, or a COCO file")
    else:
        return {source: open_mask(masks)}, []
    excluded = set(map(Path.resolve, [*candidates, *find_masks_among(images)]))
    images = [image for image in images if image.resolve() not in excluded]
    pairs = _Pairing(source, images, masks, candidates).find_pairs()
    if not pairs:
        raise InputError(f"{masks} has no masks for {source}")
    return pairs, [image for image in images if image not in pairs]


def find_masks_among(files: Sequence[Path]) -> set[Path]:
    """Find the `files` that are masks of the others, by name and, if ambiguous, by content."""
    is_flat = cache(_is_flat)

    def is_photograph(path: Path) -> bool:
        try:
            read_header(path)
        except InputError, OSError:
            return False
        return not is_flat(path)

    by_name, by_directory = defaultdict(list), defaultdict(list)
    for path in files:
        if path.suffix.lower() in IMAGE_SUFFIXES:
            by_name[path.parent, normalize_unicode(path.stem)].append(path)
            by_directory[path.parent].append(path)
    if not by_name:
        return set()
    common_depth = len(Path(commonpath(by_directory)).parts)
    masks, ambiguous = set(), []
    for path in (path for paths in by_directory.values() for path in paths):
        stems = _list_image_stems(path)
        siblings = [x for stem in stems for x in by_name.get((path.parent, stem), []) if x != path]
        if siblings and path.stem.lower().endswith("_mask"):
            is_mask = any(normalize_unicode(x.stem) != stems[0] for x in siblings) or is_flat(path)
        else:
            is_mask = bool(siblings) and is_flat(path) and any(map(is_photograph, siblings))
        if is_mask:
            masks.add(path)
        elif _MASK_AFFIX.search(path.stem) or any(
            map(_MASK_DIRECTORY.fullmatch, path.parent.parts[common_depth:])
        ):
            ambiguous.append(path)
    # Bilevel images are flat too, so flatness tells only among photographs.
    others = sorted({x for paths in by_name.values() for x in paths} - masks - set(ambiguous))
    if ambiguous and others and is_photograph(others[0]):
        masks |= set(filter(is_flat, ambiguous))
    # The mask of a missing image still has its neighbours' file type.
    kinds = {
        (x.parent, x.suffix) for x in masks if len(by_name[x.parent, normalize_unicode(x.stem)]) > 1
    }
    return masks | {x for x in others if (x.parent, x.suffix) in kinds and is_flat(x)}


def _is_blank(mask: Path) -> bool:
    return len(count_values(read_mask_values(mask).values)) == 1


class _Pairing:
    """Matches masks to images by file name and by directory."""

    def __init__(self, source: Path, images: list[Path], masks: Path, files: list[Path]) -> None:
        self._source, self._files = source, files
        self._root = source if source.is_dir() else source.parent
        self._mask_root = masks if masks.is_dir() else masks.parent
        self._is_beside = masks.is_dir() and masks.samefile(self._root)
        self._root_name = _normalize_name(self._root.resolve().name)
        self._by_stem = defaultdict(list)
        for image in images:
            self._by_stem[normalize_unicode(image.stem)].append(image)
        self._keys = {x: _get_directory_key(x.parent.relative_to(self._root)) for x in images}
        self._image_keys = set(self._keys.values())
        self._image_directories = {name for key in self._image_keys for name in key}
        if source.is_dir():  # an emptied directory still claims its masks
            self._image_directories |= {
                _normalize_name(path.name)
                for path in list_subdirectories(source)
                if not any(file.is_relative_to(path) for file in files)
            }
        self._mask_directories = {name for path in files for name in self._get_mask_key(path)}
        self._per_image_parents = {
            path.parent.parent for path in files if self._is_named_after_image(path.parent)
        }

    def find_pairs(self) -> dict[Path, MaskSource]:
        pairs: dict[Path, MaskSource] = {}
        for mask, stems, key, is_part in self._list_masks():
            if self._is_out_of_scope(key):
                continue
            matches = next((self._by_stem[x] for x in stems if x in self._by_stem), [])
            owners = self._select_owners(matches, mask, key)
            is_empty = mask.annotation is not None and not mask.annotation.shapes
            if not owners and (is_empty or not self._source.is_dir()):
                continue
            if len(owners) != 1:
                problem = f"{mask} needs one image of its name in {self._source}, not {len(owners)}"
                expected = self._guess_directory(mask, key) / stems[min(1, len(stems) - 1)]
                suffix = next((image.suffix for image in matches or self._keys), "")
                raise InputError(problem + ("" if owners else f": {expected}{suffix} is missing"))
            if (earlier := pairs.setdefault(owners[0], mask)) is not mask:
                if not is_part or mask.annotation or earlier.annotation:
                    raise InputError(f"{owners[0]} has two masks, {earlier} and {mask}")
                pairs[owners[0]] = MaskSource(earlier.files + mask.files)
        return pairs

    def _list_masks(self) -> Iterator[tuple[MaskSource, list[str], tuple[str, ...], bool]]:
        """Yield each mask, its image's possible stems, its directory key, and is_part."""
        for path in self._files:
            key = self._get_mask_key(path)
            if is_annotation_file(path):
                annotations, is_coco = read_annotations(path)
                for annotation in annotations:
                    # This path class accepts either separator.
                    name = PureWindowsPath(normalize_unicode(annotation.image_name))
                    if not is_coco:
                        stems = _list_image_stems(path) + [name.stem] * bool(name.stem)
                        yield MaskSource((path,), "", annotation), stems, key, False
                        continue
                    image_key = _get_directory_key(name.parent)
                    known = {*self._image_directories, *self._sibling_names}
                    image_key = tuple(part for part in image_key if part in known)
                    mask = MaskSource((path,), annotation.image_name, annotation)
                    yield mask, [name.stem], image_key or key, False
            elif self._is_per_image(path.parent):
                yield MaskSource((path,)), _list_image_stems(path.parent, True), key[:-1], True
            else:
                affix = _MASK_AFFIX.search(path.stem)
                is_part = bool(affix and affix["part"])
                yield MaskSource((path,)), _list_image_stems(path), key, is_part

    def _get_mask_key(self, path: Path) -> tuple[str, ...]:
        return _get_directory_key(path.parent.relative_to(self._mask_root))

    def _is_named_after_image(self, directory: Path) -> bool:
        return (
            directory != self._mask_root
            and _normalize_name(directory.name) not in self._image_directories
            and any(stem in self._by_stem for stem in _list_image_stems(directory, True))
        )

    def _is_per_image(self, directory: Path) -> bool:
        """Whether a directory holds the masks of one image, even a missing one."""
        name = _normalize_name(directory.name)
        if directory == self._mask_root or name in self._image_directories:
            return False
        is_numbered = directory.name.isdecimal() and directory.parent != self._mask_root
        return is_numbered or directory.parent in self._per_image_parents

    @cached_property
    def _sibling_names(self) -> set[str]:
        """The directories beside `source`, itself included, other than that of the masks."""
        siblings = set(list_subdirectories(self._root.resolve().parent))
        return {_normalize_name(path.name) for path in siblings - {self._mask_root.resolve()}}

    def _is_out_of_scope(self, key: tuple[str, ...]) -> bool:
        """Whether a mask is for a directory beside `source`, which is one of several."""
        if not key or self._root_name in key or set(key) & self._image_directories:
            return False
        return self._root_name in {*self._mask_directories, GOOD} or (
            self._image_keys == {()} and bool(set(key) & self._sibling_names)
        )

    def _select_owners(
        self, matches: list[Path], mask: MaskSource, key: tuple[str, ...]
    ) -> list[Path]:
        if same_directory := [x for x in matches if self._keys[x] == key]:
            return same_directory
        if self._is_beside and not mask.image_name:
            return []
        if not key and (name := _normalize_name(self._mask_root.resolve().name)) in (
            self._image_directories
        ):
            key = (name,)
        if not key:
            defective = [image for image in matches if GOOD not in self._keys[image]]
            has_other_directories = any(GOOD not in image_key for image_key in self._image_keys)
            if defective or mask.annotation or not has_other_directories:
                return defective or matches
            return matches if matches and _is_blank(mask.files[0]) else []
        nested = [x for x in matches if self._keys[x] and _are_nested(self._keys[x], key)]
        if nested or set(key) & self._image_directories:
            return nested
        # The two trees name their directories differently, as in `train` and `trainannot`.
        return [
            image
            for image in matches
            if not {*self._keys[image]} & {GOOD, *self._mask_directories}
            and (len(self._image_keys) == 1 or key[-1].startswith(self._keys[image][-1:]))
        ]

    def _guess_directory(self, mask: MaskSource, key: tuple[str, ...]) -> Path:
        """Guess the directory of the missing image of `mask`."""
        for image, image_key in self._keys.items():
            if image_key == key or (image_key and key and _are_nested(image_key, key)):
                return image.parent
        parts = mask.files[0].parent.relative_to(self._mask_root).parts
        return self._root.joinpath(
            *(x for x in parts if _normalize_name(x) in set(key) - {self._root_name})
        )


def _list_image_stems(mask: Path, is_directory: bool = False) -> list[str]:
    """`x_mask.png` and `x.jpg.png` may belong to `x`. The second stem is without any affix."""
    stem = normalize_unicode(mask.name if is_directory else mask.stem)
    return [stem, stripped := _MASK_AFFIX.sub("", stem, count=1), _strip_image_suffix(stripped)]


def _strip_image_suffix(name: str) -> str:
    return PurePath(name).stem if PurePath(name).suffix.lower() in IMAGE_SUFFIXES else name


def _normalize_name(directory_name: str) -> str:
    name = _MASK_AFFIX.sub("", normalize_unicode(directory_name).lower())
    return re.sub(r"[-_. ](image|img)s?$", "", name)


def _get_directory_key(directory: PurePath) -> tuple[str, ...]:
    """Split a relative path, omitting generic names such as `images` and `masks`."""
    return tuple(
        _normalize_name(part)
        for part in directory.parts
        if part.lower() not in _IMAGE_DIRECTORIES and not _MASK_DIRECTORY.fullmatch(part)
    )


def _are_nested(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether the shorter key is a subsequence of the longer."""
    shorter, longer = sorted([first, second], key=len)
    remaining = iter(longer)
    return all(name in remaining for name in shorter)


def _find_own_masks(directory: Path) -> tuple[Path, Path] | None:
    """Find the directories of images and of masks, if their names are unambiguous."""
    children = {path.name.lower(): path for path in list_subdirectories(directory)}
    images = [children[name] for name in _IMAGE_DIRECTORIES if name in children]
    masks = [children[name] for name in _MASK_DIRECTORIES if name in children]
    if images and masks:
        return images[0], masks[0]
    files = image_files(directory, _MASK_SUFFIXES)
    stems = {path.stem for path in files if path.suffix.lower() in IMAGE_SUFFIXES}
    has_masks = find_masks_among(files) or any(
        (path.suffix.lower() == ".npy" and _list_image_stems(path)[1] in stems and _is_flat(path))
        or (is_annotation_file(path) and stems and _has_annotations(path))
        for path in files
    )
    return (directory, directory) if has_masks else None


def _has_annotations(path: Path) -> bool:
    """Other JSON, even if broken, may lie among images."""
    text = path.read_bytes()
    return (b'"shapes"' in text or b'"annotations"' in text) and bool(read_annotations(path)[0])


def _has_mask_name(path: Path) -> bool:
    """Whether the name alone suits a mask, in a directory that is said to hold masks."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        return _has_annotations(path)
    if suffix == ".npy" or ((affix := _MASK_AFFIX.search(path.stem)) and affix.start()):
        return True
    jpeg_suffixes = [*_JPEG_SUFFIXES, *map(str.upper, _JPEG_SUFFIXES)]
    return suffix not in _JPEG_SUFFIXES and any(path.with_suffix(x).exists() for x in jpeg_suffixes)


def _is_flat(path: Path) -> bool:
    """Whether a file has a mask's pixels: few values, or flat areas with antialiased edges."""
    is_named = _MASK_AFFIX.search(path.stem) or _MASK_DIRECTORY.fullmatch(path.parent.name)
    if path.suffix.lower() in _JPEG_SUFFIXES and not is_named:
        return False
    try:
        values = read_mask_values(path).values
    except InputError, OSError:  # not a mask; a damaged image is reported when it is read
        return False
    areas = sorted(count_values(values).values())
    flat_share = 1 - np.count_nonzero(np.diff(values)) / values.size
    if len(areas) <= _MAX_FLAT_VALUES:
        return bool(flat_share > 0.5)
    return bool(flat_share > 0.75 and sum(areas[-8:]) > 0.75 * values.size)
