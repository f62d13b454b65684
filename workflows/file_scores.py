"""The scores of a set of files, as data and as an image."""

import math
from bisect import bisect
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..golden.arrays.labels import UNKNOWN, Labels
from ..golden.metrics.detection import Detection, Roc
from ..golden.metrics.evaluation import Evaluation
from ..media.drawing.heat_map import heat_picture
from ..media.drawing.image_grid import draw_image_grid
from ..media.drawing.overlay import add_legend, get_legend_entries, stack_images, tint_by_labels
from ..media.drawing.roc_plot import roc_picture
from ..media.failures import Failures
from ..support.bit_depth import Pixels
from ..support.errors import InputError

_WORST_COUNT = 6
_THUMBNAIL_SIDE = 512  # the maximum size of a stored frame


class ScoredFrame(NamedTuple):
    """One frame, downsampled for display. `score` is its anomaly score, before the threshold."""

    accuracy: float
    name: str
    pixels: Pixels
    truth: Labels
    labels: Labels
    scores: NDArray[np.int32] | None = None
    score: int | None = None

    def create_thumbnail(self) -> ScoredFrame:
        """Return a thumbnail. `scores` are max-pooled, so that a thin defect stays marked."""
        step, scores = math.ceil(max(self.labels.shape) / _THUMBNAIL_SIDE), self.scores
        if scores is not None:
            for axis, length in enumerate(scores.shape):
                scores = np.maximum.reduceat(scores, np.arange(0, length, step), axis)
        pixels, truth, labels = (
            x[::step, ::step].copy() for x in (self.pixels, self.truth, self.labels)
        )
        return self._replace(pixels=pixels, truth=truth, labels=labels, scores=scores)


class WorstFrames(list[ScoredFrame]):
    """The few frames of the lowest rank, lowest first."""

    def __init__(self) -> None:
        self._ranks: list[float] = []

    def add_frame(self, frame: ScoredFrame, rank: float) -> None:
        if (index := bisect(self._ranks, rank)) < _WORST_COUNT:
            self.insert(index, frame.create_thumbnail())
            self._ranks.insert(index, rank)
            del self[_WORST_COUNT:], self._ranks[_WORST_COUNT:]


class Mistake(NamedTuple):
    """A false positive or false negative frame. `lead` is its anomaly score."""

    name: str
    is_defective: bool
    lead: int


@dataclass
class FileScores:
    """The scores of all the files together and of each, and the worst frames, worst first.

    `detection` is for a fitted model of two classes. `is_inspection` says that they are a good
    surface and its defects, and then `mistakes` lists the frames that the alarm gets wrong.
    `defect_types` has the scores of the defective images in each directory.
    """

    total: Evaluation
    accuracies: dict[Path, float] = field(default_factory=dict)
    worst: WorstFrames = field(default_factory=WorstFrames)
    failures: Failures = field(default_factory=Failures)
    remarks: list[str] = field(default_factory=list)
    detection: Detection | None = None
    is_inspection: bool = False
    mistakes: list[Mistake] = field(default_factory=list)
    defect_types: dict[str, Roc] = field(default_factory=dict)
    worst_good: WorstFrames = field(default_factory=WorstFrames)
    worst_defective: WorstFrames = field(default_factory=WorstFrames)

    def as_dict(self) -> dict[str, Any]:
        """Convert the scores to plain data for JSON."""
        files = {str(path): accuracy for path, accuracy in self.accuracies.items()}
        plain = self.total.as_dict() | {"files": files}
        if self.detection:
            mistakes = [mistake._asdict() for mistake in self.mistakes]
            plain["detection"] = self.detection.as_dict() | {"mistakes": mistakes}
        return plain | {"remarks": self.remarks, "failures": self.failures}

    def draw_worst(self) -> Image.Image:
        """Draw any ROC curves, and the ground truth, labels and errors of the worst frames."""
        if not self.worst:
            raise InputError("no frame was scored, so there is none to show")
        panels: list[tuple[str, Image.Image] | None] = []
        for accuracy, name, pixels, truth, labels, scores, _ in self.worst:
            errors = np.array(Image.fromarray(pixels).convert("L").convert("RGB"))
            errors[(labels != truth) & (truth != UNKNOWN)] = 220, 0, 0
            suffix = "" if math.isnan(accuracy) else f": {accuracy:.1%} accuracy"
            panels += [
                (name if len(name) < 36 else f"...{name[-32:]}", Image.fromarray(pixels)),
                ("Truth", tint_by_labels(pixels, truth, self.total.classes)),
                (f"Labels{suffix}", tint_by_labels(pixels, labels, self.total.classes)),
                ("Wrong pixels, in red", Image.fromarray(errors)),
                *([] if scores is None else [("Heat map", heat_picture(scores))]),
            ]
        grid = draw_image_grid(panels, len(panels) // len(self.worst))
        sheet = add_legend(grid, get_legend_entries(self.total.classes, "unpainted or rejected"))
        curves = self.detection and roc_picture(self.detection)
        return stack_images(curves, sheet) if curves else sheet
