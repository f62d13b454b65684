"""Defects as boxes, from a two-class model's scores; see docs/commands.md."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.checks import check_integer, to_array
from ...support.errors import InputError
from ..design import Design
from ..engine import Engine

GOOD = "good"
_CHUNK_PIXELS = 1 << 20
# A component is a row of top, left, bottom, right, area and score. These merge two components.
_REDUCERS = np.minimum, np.minimum, np.maximum, np.maximum, np.add, np.maximum
Components = NDArray[np.int64]


class Defect(NamedTuple):
    """A connected component of scores above 0: its bounding box, area and maximum score."""

    top: int
    left: int
    height: int
    width: int
    area: int
    score: int


def find_defects(scores: ArrayLike) -> list[Defect]:
    """Return the 8-connected defects in an image's `defect_scores`, from the top.

    >>> find_defects([[0, 5, 0], [0, 0, 9]])
    [Defect(top=0, left=1, height=2, width=2, area=2, score=9)]
    """
    finder = DefectFinder()
    return sorted(finder.push(scores) + finder.finish())


class DefectFinder:
    """Streaming `find_defects`, for an endless image in strips. It stores one row."""

    def __init__(self) -> None:
        self.rows = 0
        self._open: Components = np.empty((0, len(_REDUCERS)), np.int64)
        self._edge: NDArray[np.intp] | None = None  # the last row's open components, or -1

    def push(self, scores: ArrayLike) -> list[Defect]:
        """Add the next rows of `scores`, and return the defects that have ended."""
        array = to_array("scores", scores)
        if array.ndim != 2 or not array.shape[1] or array.dtype.kind == "f":
            raise InputError(
                f"scores must be (rows, columns) of integers, not {array.dtype} {array.shape}"
            )
        if self._edge is not None and len(self._edge) != array.shape[1]:
            raise InputError(
                f"a web's strips must all be {len(self._edge)} pixels wide, not {array.shape[1]}"
            )
        step = 1 + _CHUNK_PIXELS // array.shape[1]
        ended = (self._push_chunk(array[top : top + step]) for top in range(0, len(array), step))
        return sorted(defect for components in ended for defect in _to_defects(components))

    def finish(self) -> list[Defect]:
        """Return the defects that reach the last row."""
        last, self._open, self._edge = self._open, self._open[:0], None
        return sorted(_to_defects(last))

    def _push_chunk(self, scores: NDArray[np.integer]) -> Components:
        top, self.rows = self.rows, self.rows + len(scores)
        edge = self._edge = np.full(scores.shape[1], -1) if self._edge is None else self._edge
        marked = np.vstack([edge >= 0, scores > 0])
        if not marked.any():
            return self._open
        from scipy.ndimage import label
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        labels, count = label(marked, np.ones((3, 3)))
        # An open component may be disconnected in its last row, so labels are merged through it.
        links = labels[0, marked[0]] - 1, count + edge[marked[0]]
        graph = coo_array((np.ones(len(links[0])), links), (count + len(self._open),) * 2)
        total, component_ids = connected_components(graph, directed=False)

        rows, columns = np.divmod(indices := np.flatnonzero(marked[1:]), scores.shape[1])
        fields = (top + rows, columns) * 2 + (np.ones_like(indices), scores[rows, columns])
        pixel_ids = component_ids[labels[1:][rows, columns] - 1]
        component_indices = np.r_[pixel_ids, component_ids[count:]]
        components = np.zeros((len(_REDUCERS), total), np.int64)
        components[:2] = np.iinfo(np.int64).max
        for reducer, reduced, new, old in zip(
            _REDUCERS, components, fields, self._open.T, strict=True
        ):
            reducer.at(reduced, component_indices, np.r_[new, old])

        is_open = components[2] == self.rows - 1
        self._edge = np.where(marked[-1], (is_open.cumsum() - 1)[component_ids[labels[-1] - 1]], -1)
        self._open = components.T[is_open]
        return components.T[~is_open]


def _to_defects(components: Components) -> list[Defect]:
    return [
        Defect(top, left, bottom - top + 1, right - left + 1, area, score)
        for top, left, bottom, right, area, score in components.tolist()
    ]


def require_defect_scores(engine: Engine) -> None:
    """Raise `InputError` unless `engine` has `defect_scores`, with class 1 as the defect."""
    source = engine.design.input
    engine.defect_scores(np.zeros(source.footprint + source.pixel_format.axes, np.uint8))
    require_good_first(engine.design)


def require_good_first(design: Design) -> None:
    names = design.class_names
    if len(names) == 2 and names[1].lower() == GOOD:
        raise InputError(
            f"defect scores and the alarm take class 1 for the defect, and here it is {names[1]}; "
            f"train with a design that lists classes: [{names[1]}, {names[0]}]"
        )


def threshold_offsets(design: Design, threshold: int) -> list[int]:
    """Return the offsets with which class 1 wins where its margin exceeds `threshold`.

    >>> threshold_offsets(Design((4, 4), table_kind="weights", counter_bits=8), -20)
    [0, 20]
    """
    if design.class_count != 2 or design.has_counts:
        raise InputError("a threshold needs fitted tables of two classes; set offsets instead")
    threshold = check_integer("threshold", threshold, -design.offset_max, design.offset_max)
    return [max(threshold, 0), max(-threshold, 0)]


def get_threshold(engine: Engine) -> int:
    """Return the threshold that the two offsets of `engine` encode."""
    return int(engine.offsets[0] - engine.offsets[1])
