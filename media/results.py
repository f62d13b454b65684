"""Class indices as images, files and text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..golden.arrays.colours import get_class_colours
from ..golden.arrays.labels import UNKNOWN
from ..golden.design import Design
from ..support.errors import InputError
from ..support.files import stage_file

LABEL_SUFFIXES = (".npy", ".png")
_MAX_COMPARED_CLASSES = 16


def label_picture(labels: NDArray[np.integer]) -> Image.Image:
    """Create a palette image whose pixel values are class indices. `UNKNOWN`, or -1, is grey."""
    if labels.ndim != 2 or not labels.size:
        raise InputError(f"labels must be shaped (rows, columns), not {labels.shape}")
    if labels.dtype != np.uint8:
        if (invalid := labels[(labels < -1) | (labels > UNKNOWN)]).size:
            raise InputError(f"an image holds labels from -1 to {UNKNOWN}, not {invalid[0]}")
        labels = labels.astype(np.uint8)  # -1 wraps around to UNKNOWN
    image = Image.fromarray(labels)
    palette = get_class_colours(int(labels.max()) + 1)
    palette[UNKNOWN:] = 128
    image.putpalette(palette.tobytes())
    return image


def count_labels(labels: NDArray[np.uint8], classes: int) -> NDArray[np.int64]:
    """Count the pixels of each class, and last the unknown ones."""
    if classes <= _MAX_COMPARED_CLASSES:
        counts = [int(np.count_nonzero(labels == index)) for index in range(classes)]
    else:  # np.bincount would copy to 8 bytes a pixel
        counts = Image.fromarray(labels).histogram()[:classes]
    return np.array([*counts, labels.size - sum(counts)])


def get_label_names(design: Design) -> tuple[Sequence[str], str]:
    """Return the names of the classes that keep their indices, and the name for `UNKNOWN`."""
    names = design.class_names
    return (names[:-1], "unknown") if design.other else (names, "rejected")


def format_class_shares(
    counts: NDArray[np.int64], names: Sequence[str], unknown_name: str = "rejected"
) -> str:
    """Format each class's percentage of `count_labels`."""
    entries = [*zip(names, counts, strict=False), *[(unknown_name, counts[-1])] * bool(counts[-1])]
    return ", ".join(f"{name} {count / counts.sum():.1%}" for name, count in entries)


def write_labels(path: str | Path, labels: NDArray[np.integer]) -> None:
    """Write class indices to a `.npy` file or as a `.png` image, atomically."""
    suffix = Path(path).suffix.lower()
    if suffix not in LABEL_SUFFIXES:
        raise InputError(f"cannot write {path}: class indices go in a .png or .npy file")
    with stage_file(path) as staging:
        if suffix == ".npy":
            save_array(staging, labels)
        else:
            label_picture(labels).save(staging, "PNG", compress_level=1)


def save_array(path: Path, array: NDArray[Any]) -> None:
    """Write a .npy file. Unlike `np.save`, report a full disk as such."""
    array = np.ascontiguousarray(array)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.data)
