"""Frames as the consecutive strips of one unbounded image, as from a line-scan camera."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...golden.arrays.labels import Labels, find_nearest_results
from ...golden.arrays.tables import Responses
from ...golden.engine import Engine, require_two_fitted_classes
from ...support.errors import InputError


class Labelling(NamedTuple):
    """Each pixel's class and, if requested, its defect score."""

    labels: Labels
    scores: NDArray[np.int32] | None


def label_image(engine: Engine, image: ArrayLike, scored: bool = False) -> Labelling:
    """Compute `segment` and, if `scored`, `defect_scores`, in one scan."""
    if scored:
        return Labelling(*engine.segment_with_scores(image))
    return Labelling(engine.segment(image), None)


def label_web(
    engine: Engine,
    strips: Iterable[ArrayLike],
    scored: bool = False,
    on_responses: Callable[[Responses], None] | None = None,
) -> Iterator[Labelling]:
    """Yield each strip's rows of `label_image` applied to the concatenated `strips`.

    A strip is yielded once the rows that it depends on have arrived. Only those are buffered.
    Before that, `on_responses` gets the results that the strip completes, as from `scan_web`.
    """
    design, decision = engine.design, engine.decision
    if scored:
        require_two_fitted_classes(design)
    pending_shapes: deque[tuple[int, ...]] = deque()

    def record_shapes() -> Iterator[ArrayLike]:
        for strip in strips:
            pending_shapes.append(np.shape(strip))
            yield strip

    buffer, dropped_rows, top = np.empty(0, np.int32), 0, 0
    for responses in chain(engine.scan_web(record_shapes()), [None]):
        if responses is not None:
            if on_responses:
                on_responses(responses)
            buffer = np.concatenate([buffer, responses]) if len(buffer) else responses
        elif pending_shapes and not len(buffer):
            raise InputError(
                f"the web has fewer rows than the footprint's {design.input.footprint[0]}"
            )
        while pending_shapes and len(buffer):
            height, width = pending_shapes[0][:2]
            rows = find_nearest_results(design, 0, top, top + height) - dropped_rows
            if responses is not None and rows[-1] >= len(buffer):
                break
            indices = np.minimum(rows, len(buffer) - 1), find_nearest_results(design, 1, 0, width)
            strip_responses = buffer[: indices[0][-1] + 1]
            scores = None
            if scored:
                scores = _upsample_results(
                    np.diff(decision.compute_scores(strip_responses))[..., 0], *indices
                )
            labels = decision.choose_labels(strip_responses)
            yield Labelling(_upsample_results(labels, *indices), scores)
            pending_shapes.popleft()
            buffer, dropped_rows, top = (
                buffer[indices[0][-1] :],
                dropped_rows + indices[0][-1],
                top + height,
            )


def _upsample_results(results: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return results.take(columns, 1, mode="clip").take(rows, 0)
