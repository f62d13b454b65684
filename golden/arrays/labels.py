"""Class labels: validation of labels and masks, and upsampling of results to pixels."""

from collections.abc import Iterable, Iterator, Set
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.bands import split_into_bands
from ...support.bit_depth import Pixels, convert_to_eight_bits
from ...support.checks import to_array
from ...support.errors import InputError
from ..design import Design
from .intensity import map_training_images

Labels = NDArray[np.uint8]
Positions = NDArray[np.int64]
# An image with one class for all of it, or with a mask.
Example = tuple[Pixels, int | Labels]

UNKNOWN = 255
_CORNER_BATCH_SIZE = 1 << 22


def check_examples(
    design: Design, images: Iterable[ArrayLike], labels: Iterable[Any]
) -> list[Example]:
    """Return each image's pixels, paired with its class index or mask."""
    if design.encoder:
        images = convert_to_eight_bits(map_training_images(images)[1][0])
    checked_images = [design.input.check_image(image) for image in images]
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise InputError("labels must be a list with one class or mask for each of the images")
    if len(labels := list(labels)) != len(checked_images):
        raise InputError(f"there are {len(checked_images)} images but {len(labels)} labels")
    if not checked_images:
        raise InputError("fit needs at least one image")
    examples = [
        (pixels, check_label(design, label, pixels))
        for pixels, label in zip(checked_images, labels, strict=True)
    ]
    if not any(
        isinstance(label, int)
        or list_labelled_classes(crop_to_windows(label, design.input.window_footprint))
        for _, label in examples
    ):
        raise InputError("the label masks paint no pixel that a window can be centred on")
    return examples


def check_label(design: Design, label: Any, pixels: Pixels) -> int | Labels:
    """Return `label` as a class index, or as a mask of class indices and `UNKNOWN`."""
    if label is None or np.isscalar(label):
        return design.get_class_index(label)  # type: ignore[arg-type]
    mask = to_array("a label mask", label)
    if mask.ndim == 0:
        return design.get_class_index(mask.item())
    if mask.shape[2:] == (1,):
        mask = mask[..., 0]
    if mask.shape != pixels.shape[:2] or mask.dtype.kind == "f":
        raise InputError(
            f"a label mask must be integers shaped like its image, {pixels.shape[:2]}, "
            f"not {mask.dtype} shaped {mask.shape}"
        )
    invalid = mask[(mask < -1) | (mask >= design.class_count) & (mask != UNKNOWN)]
    if invalid.size:
        raise InputError(
            f"a label mask holds class indices from 0 to {design.class_count - 1}, and {UNKNOWN} "
            f"or -1 where it is unpainted, not {invalid[0]}"
        )
    return mask.astype(np.uint8, copy=False)  # -1 wraps around to UNKNOWN


def check_pattern_labels(design: Design, labels: int | str | Iterable[Any], count: int) -> Labels:
    """Return the class indices of `count` patterns, from one label for all or one for each."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        return np.full(count, design.get_class_index(labels), np.uint8)
    if isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.dtype.kind in "iu":
        for label in np.unique(labels):
            design.get_class_index(label)
        indices = labels.astype(np.uint8)
    else:
        indices = np.array([design.get_class_index(label) for label in labels], np.uint8)
    if len(indices) != count:
        raise InputError(f"there are {count} patterns but {len(indices)} labels")
    return indices


def check_positions(
    design: Design, positions: ArrayLike, image_shape: tuple[int, ...]
) -> Positions:
    """Return `positions` as the (count, 2) top-left corners of windows within `image_shape`."""
    if isinstance(positions, Iterator | Set):
        positions = list(positions)
    corners = to_array("positions", positions)
    if corners.size == 0:
        return np.empty((0, 2), np.int64)
    if corners.ndim != 2 or corners.shape[1] != 2 or corners.dtype.kind not in "iu":
        raise InputError(
            "positions must be a list of (row, column) pairs of integers, "
            f"not {corners.dtype} shaped {corners.shape}"
        )
    rows, columns = design.window_shape(image_shape)
    is_outside = ((corners < 0) | (corners >= (rows, columns))).any(axis=1)
    if is_outside.any():
        raise InputError(
            f"the window at position {tuple(corners[is_outside][0].tolist())} leaves the image; "
            f"the last position is {(rows - 1, columns - 1)}"
        )
    return corners.astype(np.int64)


def crop_to_windows(mask: Labels, size: tuple[int, int]) -> Labels:
    """Return the centre pixel's label for each position at which a patch of `size` fits."""
    top, left = (size[0] - 1) // 2, (size[1] - 1) // 2
    return mask[top : len(mask) - size[0] // 2, left : mask.shape[1] - size[1] // 2]


def list_labelled_classes(mask: Labels) -> list[int]:
    present = np.zeros(UNKNOWN + 1, np.bool_)
    present[mask] = True
    return np.flatnonzero(present[:UNKNOWN]).tolist()


def iter_labelled_windows(
    design: Design, label: int | Labels
) -> Iterator[tuple[int, Positions | None]]:
    """Yield each class index with a batch of its windows' corners, or None for all windows."""
    if isinstance(label, int):
        yield label, None
        return
    corners = crop_to_windows(label, design.input.window_footprint)
    for rows, _ in split_into_bands(range(len(corners)), _CORNER_BATCH_SIZE // corners.shape[1], 1):
        for class_index in list_labelled_classes(corners[rows]):
            yield class_index, np.argwhere(corners[rows] == class_index) + np.array([rows.start, 0])


def upsample_results(
    design: Design, results: NDArray[Any], image_shape: tuple[int, ...] | None = None
) -> NDArray[Any]:
    """Give each pixel the result centred nearest to it. Even footprints round up and left.

    With a pooling stride, several sizes of image give the same results, so the shape is needed.
    """
    if design.stride == 1:
        margins = [((side - 1) // 2, side // 2) for side in design.input.footprint]
        return np.pad(results, margins, "edge")
    if image_shape is None:
        raise InputError("a design with a pooling stride needs the image's shape")
    for axis in (1, 0):
        indices = find_nearest_results(design, axis, 0, image_shape[axis])
        results = results.take(indices, axis, mode="clip")
    return results


def get_result_margin(design: Design, axis: int) -> int:
    """Return the pixel count along `axis` before the first result's `stride` pixels."""
    return (design.input.footprint[axis] - design.stride) // 2


def find_nearest_results(design: Design, axis: int, start: int, stop: int) -> NDArray[np.int64]:
    """Return the index of the nearest result to each pixel along `axis`, with no upper bound."""
    return np.maximum(np.arange(start, stop) - get_result_margin(design, axis), 0) // design.stride
