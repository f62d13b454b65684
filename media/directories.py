"""Listing the image files in directories."""

import unicodedata
from collections.abc import Collection
from os import PathLike
from pathlib import Path

from .formats.opening import IMAGE_SUFFIXES

AnyPath = str | PathLike[str]


def image_files(folder: AnyPath, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    """List the images and videos directly in a directory, in name order, without hidden files."""
    return [
        path
        for path in _list_visible(Path(folder))
        if path.suffix.lower() in suffixes and not path.is_dir()
    ]


def list_files_recursively(
    directory: Path, suffixes: Collection[str] = IMAGE_SUFFIXES
) -> list[Path]:
    """List the `image_files` of `directory`, and then those of its subdirectories."""
    paths = image_files(directory, suffixes)
    for child in list_subdirectories(directory):
        paths += list_files_recursively(child, suffixes)
    return paths


def list_subdirectories(directory: Path) -> list[Path]:
    return [path for path in _list_visible(directory) if path.is_dir()]


def normalize_unicode(name: str) -> str:
    """Normalize `name` to NFC: macOS stores file names decomposed, and editors do not."""
    return unicodedata.normalize("NFC", name)


def _list_visible(directory: Path) -> list[Path]:
    """List the entries of `directory`, without system metadata such as `.DS_Store`."""
    return sorted(
        path
        for path in directory.iterdir()
        if not path.name.startswith(".") and path.name not in ("__MACOSX", "@eaDir")
    )
