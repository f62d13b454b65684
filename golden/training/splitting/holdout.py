"""The validation split: about a quarter of the examples, which share no scene with the rest."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ....support.bit_depth import Pixels
from ....support.errors import InputError
from ....support.sizes import ceil_div
from ...arrays.labels import UNKNOWN, Example, Labels, crop_to_windows, list_labelled_classes
from ...design import Design
from .similarity import group_similar_images, select_distinct_images

_VALIDATION_PERIOD = 4
_KEYFRAME_CANDIDATES = 32
_MIN_KEYFRAMES = 8

Split = tuple[list[Example], list[Example]]


def split_examples(
    design: Design, examples: list[Example], sources: Sequence[Hashable] | None = None
) -> Split:
    """Split `examples` into two sets that share no pixel, source or near-identical image.

    Only a class or mask set that is all one source is divided, and some images are then omitted.
    """
    source_ids = range(len(examples)) if sources is None else sources
    if len(source_ids) != len(examples):
        raise InputError(f"there are {len(examples)} images but {len(source_ids)} sources")

    def select_examples(class_index: int | None) -> tuple[list[Example], NDArray[np.intp]]:
        """Return the examples of one class, or those with masks, and the group of each."""
        indices = [
            index
            for index, (_, label) in enumerate(examples)
            if (label if isinstance(label, int) else None) == class_index
        ]
        images, ids = [examples[n][0] for n in indices], [source_ids[n] for n in indices]
        return [examples[n] for n in indices], group_similar_images(images, ids, overlapping=True)

    training: list[Example] = []
    validation: list[Example] = []
    for class_index in range(design.class_count):
        selected, groups = select_examples(class_index)
        for pixels, is_validation in _split_images(design, [x for x, _ in selected], groups):
            (validation if is_validation else training).append((pixels, class_index))
    masked_training, masked_validation = _split_masked(design, *select_examples(None))
    return training + masked_training, validation + masked_validation


def select_validation_groups(groups: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Mark the items in every fourth group, or in the last of two or three groups.

    A group with over half of the items stays in training.
    """
    sizes = np.bincount(groups)
    period = max(2, min(len(sizes), _VALIDATION_PERIOD))
    is_validation = np.arange(len(sizes)) % period == period - 1
    if 2 * sizes[is_validation].max(initial=0) > len(groups):
        is_validation = np.roll(is_validation, -1)
    return is_validation[groups]


def _split_images(
    design: Design, images: list[Pixels], groups: NDArray[np.intp]
) -> Iterator[tuple[Pixels, bool]]:
    """Yield one class's images or their parts, and whether each is for validation."""
    if len(images) > 1 and not groups.any():
        yield from _split_sequence(design, images)
        return
    cuts = [_split_image(design, image) for image in images]
    if len(images) >= _VALIDATION_PERIOD or len(set(groups)) < len(images) or not any(cuts):
        yield from zip(images, select_validation_groups(groups).tolist(), strict=True)
        return
    for image, parts in zip(images, cuts, strict=True):
        yield from zip(parts or [image], [False, True], strict=False)


def _split_sequence(design: Design, frames: list[Pixels]) -> Iterator[tuple[Pixels, bool]]:
    """Split one scene: a long pan by time, and otherwise one frame by position.

    The same cut through every frame would leak as soon as the camera moved.
    """
    candidates = frames[:: ceil_div(len(frames), _KEYFRAME_CANDIDATES)]
    keyframes = [candidates[index] for index in select_distinct_images(candidates)]
    if len(keyframes) < _MIN_KEYFRAMES:
        yield from zip(_split_image(design, frames[0]) or frames[:1], [False, True], strict=False)
        return
    boundary = len(keyframes) - len(keyframes) // _VALIDATION_PERIOD
    # Adjacent keyframes may still share an edge, so one is omitted.
    yield from ((x, n >= boundary) for n, x in enumerate(keyframes) if n != boundary - 1)


def _split_masked(design: Design, examples: list[Example], groups: NDArray[np.intp]) -> Split:
    """Split each mask by position, unless some of the images show the same scene."""
    if len(set(groups)) < len(examples):
        classes = [set(list_labelled_classes(np.asarray(mask))) for _, mask in examples]
        is_validation = select_validation_groups(groups)
        sides = np.flatnonzero(~is_validation), np.flatnonzero(is_validation)
        training_classes, validation_classes = ({c for n in x for c in classes[n]} for x in sides)
        if training_classes == validation_classes:
            return [examples[n] for n in sides[0]], [examples[n] for n in sides[1]]
        covered: set[tuple[int, int]] = set()
        representatives = []
        for example, group, selected in zip(examples, groups.tolist(), classes, strict=True):
            if added := {(group, class_index) for class_index in selected} - covered:
                covered |= added
                pixels, mask = example
                is_added = np.isin(mask, [class_index for _, class_index in added])
                representatives.append((pixels, np.where(is_added, mask, np.uint8(UNKNOWN))))
        examples = list(representatives)
    training: list[Example] = []
    validation: list[Example] = []
    for pixels, label in examples:
        training_mask, validation_mask = _split_mask(design, np.asarray(label))
        training.append((pixels, training_mask))
        if list_labelled_classes(validation_mask):
            validation.append((pixels, validation_mask))
    return training, validation


def _split_image(design: Design, image: Pixels) -> list[Pixels]:
    """Split `image` across its length; return [] if a part would be under a footprint."""
    axis = int(np.divide(image.shape[:2], design.input.footprint).argmax())
    length, min_length = image.shape[axis], design.input.footprint[axis]
    boundary = length - max(length // _VALIDATION_PERIOD, min_length)
    return np.split(image, [boundary], axis) if boundary >= min_length else []


def _split_mask(design: Design, mask: Labels) -> tuple[Labels, Labels]:
    from scipy.ndimage import maximum_filter

    validation = np.full_like(mask, UNKNOWN)
    for class_index in list_labelled_classes(mask):
        validation[_select_last_quarter(mask == class_index)] = class_index
    # Neither a result nor a training sample reaches further than half of this from its pixel.
    exclusion_size = [2 * (side + design.stride) + 1 for side in design.input.footprint]
    is_excluded = maximum_filter(validation != UNKNOWN, exclusion_size)
    training = np.where(is_excluded, np.uint8(UNKNOWN), mask)
    learned = list_labelled_classes(crop_to_windows(training, design.input.footprint))
    for class_index in set(list_labelled_classes(mask)) - set(learned):
        # This class is too small to split, so no validation pixel may lie near it.
        selected = mask == class_index
        training[selected] = class_index
        validation[maximum_filter(selected, exclusion_size)] = UNKNOWN
    return training, validation


def _select_last_quarter(is_labelled: np.ndarray) -> np.ndarray:
    """Mark the last quarter of the labelled pixels, along the axis that they span more of."""
    rows, columns = is_labelled.sum(axis=1, keepdims=True), is_labelled.sum(axis=0, keepdims=True)
    lines = max(rows, columns, key=np.count_nonzero)
    totals = lines.cumsum().reshape(lines.shape)
    return is_labelled & (totals > lines.sum() * (1 - 1 / _VALIDATION_PERIOD))
