"""Finding labelled images in the usual directory layouts."""

from collections import defaultdict
from pathlib import Path

from ...golden.design import MAX_CLASSES
from ...golden.inspection.defect_lists import GOOD
from ...support.errors import InputError
from ..directories import (
    image_files,
    list_files_recursively,
    list_subdirectories,
    normalize_unicode,
)
from .pairing import find_masks_among


def list_class_files(
    directory: Path, remarks: list[str], advice: str = ""
) -> dict[str, list[Path]]:
    """List the files of each class, `<class>.png` and `<class>/**`, in name order.

    Masks among them are omitted, with a line in `remarks`.
    """
    if directory.is_file():
        raise InputError(
            f"{directory} is a file; give a directory of classes, an image with `masks=`, or "
            "samples with `labels=`"
        )
    classes: dict[str, list[Path]] = defaultdict(list)
    images = set(exclude_masks(list_files_recursively(directory), remarks))
    for path in filter(images.__contains__, image_files(directory)):
        classes[normalize_unicode(path.stem)].append(path)
    for path in list_subdirectories(directory):
        if not (files := list_files_recursively(path)):
            raise InputError(f"the class directory {path} has no images")
        if files := [file for file in files if file in images]:
            classes[normalize_unicode(path.name)] += files
    if not 1 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{directory} has {len(classes) or 'no'} classes; it can have up to {MAX_CLASSES}, "
            f"each an image or a directory of images{advice if classes else ''}"
        )
    return dict(sorted(classes.items()))


def exclude_masks(files: list[Path], remarks: list[str]) -> list[Path]:
    """Remove the masks from `files`, and name them in `remarks`."""
    if masks := find_masks_among(files):
        remarks.append(f"Left out the masks among the images: {summarize_paths(sorted(masks))}")
    return [path for path in files if path not in masks]


def is_in_good_directory(path: Path, source: Path) -> bool:
    directories = path.relative_to(source).parent.parts
    return GOOD in map(str.lower, [source.resolve().name, *directories])


def describe_skipped(unmasked: list[Path]) -> list[str]:
    return [f"Left out what has no mask: {summarize_paths(unmasked)}"] if unmasked else []


def summarize_paths(paths: list[Path]) -> str:
    return paths[0].name + (f" and {len(paths) - 1:,} more" if paths[1:] else "")
