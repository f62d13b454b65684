"""Stratified sampling of the examples' labelled pixels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays.labels import Example, crop_to_windows, list_labelled_classes
from ...design import Design

Indices = NDArray[np.int64]


class Locations(NamedTuple):
    image_indices: Indices
    centres: Indices  # (count, 2): row and column
    classes: Indices


class LabelledPixels:
    """An index of each class's pixels, over all the examples."""

    def __init__(self, design: Design, examples: Sequence[Example]) -> None:
        self._sources: dict[int, list[_Source]] = defaultdict(list)
        for image, (pixels, label) in enumerate(examples):
            if isinstance(label, int):
                self._sources[label].append(_Source(image, pixels.shape, design.input.footprint))
                continue
            size = design.input.window_footprint
            corners = crop_to_windows(label, size)
            for class_index in list_labelled_classes(corners):
                masked = corners, class_index, np.count_nonzero(corners == class_index, axis=1)
                self._sources[class_index].append(_Source(image, pixels.shape, size, masked))
        self.image_count = len(examples)
        self.counts = {n: sum(x.count for x in sources) for n, sources in self._sources.items()}

    def sample_stratified(
        self, counts: Mapping[int, int], random: np.random.Generator
    ) -> Locations:
        """Return `counts[class]` shuffled locations for each class, one from each equal stratum."""
        parts = []
        for class_index, sources in sorted(self._sources.items()):
            count = counts[class_index]
            starts = np.cumsum([0] + [source.count for source in sources])
            chosen = ((np.arange(count) + random.random(count)) * starts[-1] / count).astype(int)
            edges = pairwise(np.searchsorted(chosen, starts))
            for source, start, (first, stop) in zip(sources, starts, edges, strict=False):
                if stop > first:
                    centres = source.get_centres(chosen[first:stop] - start)
                    origins = np.tile([source.image_index, class_index], (stop - first, 1))
                    parts.append(np.c_[centres, origins])
        shuffled = random.permutation(np.concatenate(parts))
        return Locations(shuffled[:, 2], shuffled[:, :2], shuffled[:, 3])


class _Source:
    """One class's pixels in one image, where a patch of `size` fits, indexed in raster order."""

    def __init__(
        self,
        image_index: int,
        shape: tuple[int, ...],
        size: tuple[int, int],
        masked: tuple[NDArray[np.uint8], int, Indices] | None = None,
    ) -> None:
        self.image_index, self._masked = image_index, masked
        self._columns, self._center_offset = shape[1] - size[1] + 1, (np.array(size) - 1) // 2
        self.count = int(masked[2].sum()) if masked else (shape[0] - size[0] + 1) * self._columns

    def get_centres(self, indices: Indices) -> Indices:
        """Return the (row, column) coordinates of the pixels at the sorted `indices`."""
        if not self._masked:
            return np.column_stack(np.divmod(indices, self._columns)) + self._center_offset
        corners, label, row_counts = self._masked
        ends = row_counts.cumsum()
        rows = np.searchsorted(ends, indices, side="right")
        used, inverse = np.unique(rows, return_inverse=True)
        columns = np.flatnonzero(corners[used] == label) % self._columns
        positions = row_counts[used].cumsum()[inverse] + indices - ends[rows]
        return np.c_[rows, columns[positions]] + self._center_offset
