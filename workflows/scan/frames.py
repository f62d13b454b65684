"""The labeled frames of a file, or of the files that form a web."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...golden.arrays.tables import Responses
from ...golden.engine import Engine
from ...golden.metrics.detection import compute_alarm_score, select_results
from ...media.formats.video import VIDEO_SUFFIXES
from ...media.images import FrameReader
from ...support.bit_depth import Pixels
from ...support.errors import InputError, prefix_errors
from .background import prefetch_items
from .web import Labelling, label_image, label_web


class ScannedFrame(NamedTuple):
    """With defect scores, `score` is the frame's `compute_alarm_score`."""

    path: Path
    frame_index: int
    pixels: Pixels
    labelling: Labelling
    score: int | None


def scan_frames(
    engine: Engine, reader: FrameReader, path: Path, shown: bool = False, scored: bool = False
) -> Iterator[ScannedFrame]:
    """Yield each frame with its labels. With `shown`, `pixels` keep their colour for display."""
    for index, (pixels, model_input) in enumerate(_read_frames(engine, reader, path, shown)):
        with prefix_errors(path):
            labelling = label_image(engine, model_input, scored)
        score = None
        if labelling.scores is not None:
            labels, scores = (
                select_results(engine.design, x) for x in (labelling.labels, labelling.scores)
            )
            score = compute_alarm_score(scores, labels, max(engine.alarm_count, 1))
        yield ScannedFrame(path, index, pixels, labelling, score)


def scan_web_frames(
    engine: Engine, reader: FrameReader, paths: Iterable[Path], shown: bool, scored: bool
) -> Iterator[ScannedFrame]:
    """Yield the frames of all `paths`, labeled as the strips of one image."""
    pending: deque[tuple[Path, int, Pixels]] = deque()
    scores: deque[int | None] = deque()
    decision = engine.decision

    def read_strips() -> Iterator[Pixels]:
        width = 0
        for path in paths:
            frames = _read_frames(engine, reader, path, shown, strips=True)
            for index, (pixels, strip) in enumerate(frames):
                if strip.shape[1] != (width := width or strip.shape[1]):
                    raise InputError(
                        f"{path} is {strip.shape[1]} pixels wide, but earlier strips are {width}"
                    )
                pending.append((path, index, pixels))
                yield strip

    def score_strip(responses: Responses) -> None:
        """The core counts the results that a strip completes, not those centred in it."""
        margins = np.diff(decision.compute_scores(responses))
        labels = decision.choose_labels(responses)
        scores.append(compute_alarm_score(margins[..., 0], labels, max(engine.alarm_count, 1)))

    for labelling in label_web(engine, read_strips(), scored, score_strip if scored else None):
        yield ScannedFrame(*pending.popleft(), labelling, scores.popleft() if scored else None)


def _read_frames(
    engine: Engine, reader: FrameReader, path: Path, shown: bool, strips: bool = False
) -> Iterator[tuple[Pixels, Pixels]]:
    frames = reader.read_model_frames(engine, path, shown, strips)
    return prefetch_items(frames) if path.suffix.lower() in VIDEO_SUFFIXES else frames
