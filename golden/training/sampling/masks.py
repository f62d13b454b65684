"""Label masks: their density, and the label noise around rare classes."""

from collections.abc import Sequence

import numpy as np

from ...arrays.labels import UNKNOWN, Example, Labels

_MIN_COVERAGE = 0.5
_NEIGHBOUR_OFFSET = 12, 7  # rows and columns away
_RARE_AREA_RATIO = 0.1  # of the commonest class's area
_EDGE_WIDTH = 2
_SUBSAMPLE_STEP = 13


def has_dense_masks(examples: Sequence[Example]) -> bool:
    """Return whether the labels show each class's frequency, unlike strokes or image labels.

    They do if masks cover most of the images, and most of each class's neighbourhood.
    """
    areas, surrounded = np.zeros((2, UNKNOWN + 1), np.int64)
    for _, mask in examples:
        if not isinstance(mask, int):
            labels = _subsample_mask(mask)
            neighbours = _subsample_mask(np.roll(mask, _NEIGHBOUR_OFFSET, (0, 1)))
            areas += np.bincount(labels, minlength=len(areas))
            surrounded += np.bincount(labels[neighbours != UNKNOWN], minlength=len(areas))
    total = sum(len(pixels) * pixels.shape[1] for pixels, _ in examples) / _SUBSAMPLE_STEP
    is_surrounded = surrounded >= _MIN_COVERAGE * areas
    return bool(areas[:UNKNOWN].sum() > _MIN_COVERAGE * total and is_surrounded[:UNKNOWN].all())


def unlabel_rare_class_edges(examples: Sequence[Example]) -> list[Example]:
    """Return `examples` with the pixels just outside each rare class unlabelled.

    A crack's outline is a pixel or two off, and those pixels would outnumber its own.
    """
    areas = np.zeros(UNKNOWN + 1, np.int64)
    for pixels, label in examples:
        mask = np.broadcast_to(np.asarray(label, np.uint8), pixels.shape[:2])
        areas += np.bincount(_subsample_mask(mask), minlength=len(areas))
    is_rare = areas < _RARE_AREA_RATIO * areas[:UNKNOWN].max()
    rare_classes = np.flatnonzero(is_rare[:UNKNOWN] & (areas[:UNKNOWN] > 0))
    if not len(rare_classes):
        return list(examples)

    def unlabel_edges(mask: Labels) -> Labels:
        rare = np.logical_or.reduce([mask == index for index in rare_classes.tolist()])
        dilated = rare.copy()
        for _ in range(_EDGE_WIDTH):
            before = dilated.copy()
            for grown, old in (dilated, before), (dilated.T, before.T):
                grown[1:] |= old[:-1]
                grown[:-1] |= old[1:]
        return np.where(dilated & ~rare, np.uint8(UNKNOWN), mask)

    return [(x, label if isinstance(label, int) else unlabel_edges(label)) for x, label in examples]


def _subsample_mask(mask: Labels) -> Labels:
    return mask.reshape(-1)[::_SUBSAMPLE_STEP]
