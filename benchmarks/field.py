"""The public images that accuracy is measured on, and their split into tuning and test parts.

The data directory holds `textures` and `field`; docs/photographs.md gives their sources and layout.
Settings were compared on the tuning part alone, which was fixed first:

    textures     groups 1 to 3
    materials    every other test image of each material, from the first
    streets      the first five test images
    cracks       the first fourteen test images
    fabrics      every other test tile of each fabric, counting the good ones first

The rest was scored before the last round of tuning for `photo` and for `other`, so its figures for
those two may be slightly optimistic.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ramscan.media import image_files, read_image, read_mask
from ramscan.support.bit_depth import Pixels

PARTS = "tuning", "rest"
REPORTED = *PARTS, "all"


class LabelledImages(NamedTuple):
    images: list[Pixels]
    labels: list[Any]


class Dataset(NamedTuple):
    training: LabelledImages
    tests: dict[str, LabelledImages]  # by part


def parse_data_directory(description: str) -> Path | None:
    """Return the data directory from the command line, or None if the default is missing."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    default = Path(__file__).resolve().parents[2] / "shared"
    parser.add_argument("directory", nargs="?", type=Path, help=f"the data; by default {default}")
    argument = parser.parse_args().directory
    directory = argument or default
    if all((directory / name).is_dir() for name in ("textures", "field")):
        return directory
    if argument:
        parser.error(f"{argument} must hold the directories textures and field")
    print(f"There is no data in {directory}, so the public datasets were skipped.")
    return None


def load_texture_groups(directory: Path) -> dict[str, list[Dataset]]:
    """Return each part's groups, which train on top halves and test on bottom halves."""
    groups: dict[str, list[Dataset]] = {part: [] for part in PARTS}
    for index, group in enumerate(_list_subdirectories(directory / "textures")):
        tops, bottoms = zip(
            *(np.array_split(image, 2) for image in _read_images(group)), strict=True
        )
        classes, part = list(range(len(tops))), PARTS[index >= 3]
        test = LabelledImages(list(bottoms), classes)
        groups[part].append(Dataset(LabelledImages(list(tops), classes), {"all": test}))
    return groups | {"all": groups["tuning"] + groups["rest"]}


def load_materials(directory: Path) -> Dataset:
    training, test = (
        _read_class_directories(
            _list_subdirectories(directory / "field/materials" / name), colour=True
        )
        for name in ("train", "test")
    )
    return Dataset(training, _split_alternately(test))


def load_streets(directory: Path) -> Dataset:
    return _load_masked_dataset(directory / "field/streets", 5, colour=True, classes=range(6))


def load_cracks(directory: Path) -> Dataset:
    return _load_masked_dataset(directory / "field/cracks", 14, colour=False, classes=(0, 255))


def load_fabrics(directory: Path) -> dict[str, Dataset]:
    """A test tile's label is 0 if it is good and 1 if it has a defect."""
    return {
        fabric.name: Dataset(
            _read_class_directories([fabric / "train"]),
            _split_alternately(
                _read_class_directories([fabric / "test/good", fabric / "test/defect"])
            ),
        )
        for fabric in _list_subdirectories(directory / "field/fabrics")
    }


def print_table(title: str, rows: dict[str, dict[str, float]], digits: int = 2) -> None:
    names = list(next(iter(rows.values())))
    print(f"\n{title:<30}", *(f"{name:>9}" for name in names))
    for label, row in rows.items():
        print(f"{label:<30}", *(f"{row[name]:>9.{digits}f}" for name in names), flush=True)


def _list_subdirectories(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if path.is_dir())


def _read_images(directory: Path, colour: bool = False) -> list[Pixels]:
    return [read_image(path, colour=colour) for path in image_files(directory)]


def _read_class_directories(directories: Sequence[Path], colour: bool = False) -> LabelledImages:
    pairs = [
        (image, label)
        for label, directory in enumerate(directories)
        for image in _read_images(directory, colour)
    ]
    return LabelledImages(*map(list, zip(*pairs, strict=True)))


def _load_masked_dataset(
    directory: Path, tuning_count: int, colour: bool, classes: Sequence[int]
) -> Dataset:
    training, test = (
        LabelledImages(
            _read_images(directory / name / "images", colour),
            [read_mask(path, classes) for path in image_files(directory / name / "masks")],
        )
        for name in ("train", "test")
    )
    return Dataset(training, _split_by_slices(test, slice(tuning_count), slice(tuning_count, None)))


def _split_alternately(test: LabelledImages) -> dict[str, LabelledImages]:
    return _split_by_slices(test, slice(0, None, 2), slice(1, None, 2))


def _split_by_slices(test: LabelledImages, *parts: slice) -> dict[str, LabelledImages]:
    return {
        name: LabelledImages(test.images[part], test.labels[part])
        for name, part in zip(REPORTED, (*parts, slice(None)), strict=True)
    }
