"""Scoring any engine on image files whose labels are known."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from ..golden import AdaptiveWindow, Design, Engine
from ..golden.arrays.labels import UNKNOWN
from ..golden.inspection.defect_lists import require_defect_scores
from ..golden.metrics.detection import Detection, Roc
from ..golden.metrics.evaluation import Evaluation, evaluate_labels, map_unknown_to_other
from ..media.directories import AnyPath
from ..media.failures import Failures
from ..media.labelled.ground_truth import GroundTruth
from ..media.labelled.masks import Value, require_same_size
from ..media.labelled.pairing import MaskSource
from ..media.samples import is_sample_file
from ..support.errors import InputError, prefix_errors
from ..support.files import refuse_overwriting, stage_file
from ..support.progress import Progress, ignore_progress
from .file_scores import FileScores, Mistake, ScoredFrame
from .scan.frames import scan_frames

type EngineFactory = Callable[[Iterable[Path]], AbstractContextManager[Engine]]


def evaluate_images(
    model: Engine | AnyPath,
    source: AnyPath,
    output: AnyPath | None = None,
    *,
    report: AnyPath | None = None,
    masks: AnyPath | None = None,
    classes: Mapping[str, Value] | None = None,
    unpainted: Value | None = None,
    bits: int | None = None,
    open_engine: EngineFactory | None = None,
    progress: Progress = ignore_progress,
) -> FileScores:
    """Score an engine or a model file on a directory of classes, or on images with `masks`.

    `output` is a PNG file for the worst frames, and `report` an HTML file for a defect detector.
    Unreadable files are listed in the result's `failures`. `open_engine` gets the images' paths
    once they are valid, and opens an engine to score in place of `model`. The other arguments are
    as for `read_examples`.
    """
    if output is not None and Path(output).suffix.lower() != ".png":
        raise InputError(f"cannot write {output}: the worst images go in a .png file")
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write {report}: a report goes in an .html file")
    model_files = [] if isinstance(model, Engine) else [Path(model)]
    engine = model if isinstance(model, Engine) else AdaptiveWindow.load(model)
    if is_sample_file(Path(source)) and engine.design.input.is_image:
        raise InputError(f"this model takes images, not samples such as {source}")
    if report is not None:
        with prefix_errors("`report=` is for a defect detector"):
            require_defect_scores(engine)
    files = LabelledFiles(
        engine.design,
        source,
        masks,
        classes=classes,
        unpainted=unpainted,
        bits=bits,
        progress=progress,
    )
    has_masks = any(isinstance(truth, MaskSource) for truth in files.truths.values())
    if report is not None and not files.is_inspection and not has_masks:
        raise InputError("`report=` needs good images in a directory `good`, or `masks=`")
    outputs = [Path(path) for path in (output, report) if path is not None]
    refuse_overwriting(outputs, [*model_files, *files.files])
    with open_engine(files.truths) if open_engine else nullcontext(engine) as opened:
        scores = files.score(opened)
    if not scores.worst and not scores.failures:
        raise InputError("the masks label no pixel of the model's classes")
    if output is not None and scores.worst:
        with stage_file(output) as staged:
            scores.draw_worst().save(staged, "PNG")
    if report is not None and scores.worst:
        from .report import write_report

        write_report(scores, Path(report), str(source))
    return scores


class LabelledFiles(GroundTruth):
    """Labelled images, matched to a design's classes once, for scoring several engines.

    The arguments after `design` are those of `read_examples`.
    """

    def __init__(self, design: Design, source: AnyPath, *arguments: Any, **options: Any) -> None:
        super().__init__(design, source, *arguments, **options)
        self._source = Path(source)

    def score(self, engine: Engine) -> FileScores:
        """Score `engine` on every readable file, and list the others in `failures`."""
        design = engine.design
        empty = Evaluation.create_empty(design.class_names)
        scores = FileScores(empty, failures=Failures(self.failures), remarks=[*self.remarks])
        if design.class_count == 2 and not design.has_counts:
            try:
                require_defect_scores(engine)
                scores.detection = Detection.empty(engine)
                scores.is_inspection = self.is_inspection
            except InputError as error:
                scores.remarks.append(f"No ROC curve: {error}")
        for index, path in enumerate(self.truths):
            self._progress("Scoring", index, len(self.truths))
            with scores.failures.collect_errors():
                self._score_file(engine, path, scores)
        self._progress("Scoring", len(self.truths), len(self.truths))
        return scores

    def _score_file(self, engine: Engine, path: Path, scores: FileScores) -> None:
        design, annotation = engine.design, self.truths[path]
        file_total, mistakes = Evaluation.create_empty(design.class_names), []
        detection = Detection.empty(engine) if scores.detection else None
        truth = self.read_truth(path)
        pixel_truth = UNKNOWN if scores.is_inspection and annotation == 1 else truth
        frames = scan_frames(engine, self.reader, path, True, bool(detection))
        for _, index, pixels, labelling, _ in frames:
            labels = map_unknown_to_other(design, labelling.labels)
            name = f"{path}, frame {index}" if index else str(path)
            mask = (
                np.full_like(labels, pixel_truth) if isinstance(pixel_truth, int) else pixel_truth
            )
            if isinstance(annotation, MaskSource):
                require_same_size(annotation, mask, path, pixels)
            file_total += (frame_total := evaluate_labels(design, labels, pixel_truth))
            frame = ScoredFrame(frame_total.accuracy, name, pixels, mask, labels, labelling.scores)
            rank = frame.accuracy
            if detection and labelling.scores is not None:
                detection += (
                    found := Detection.of(engine, labelling.scores, truth, labelling.labels)
                )
                for score in found.pictures.scores.tolist():
                    is_defective, excess = bool(found.pictures.defective), score - found.threshold
                    if is_defective != (excess > 0):
                        mistakes.append(Mistake(name, is_defective, score))
                    if self.is_inspection:  # a false negative affects few pixels
                        rank = excess - 0.5 if is_defective else 0.5 - excess
                    if is_defective:
                        scores.worst_defective.add_frame(frame._replace(score=score), score)
                    else:
                        scores.worst_good.add_frame(frame._replace(score=score), -score)
            if not math.isnan(rank):
                scores.worst.add_frame(frame, rank)
        scores.total += file_total
        if scores.detection and detection:
            scores.detection += detection
            scores.mistakes += mistakes if self.is_inspection else []
            if detection.pictures.defective:
                name = self._get_defect_type(path)
                scores.defect_types[name] = (
                    scores.defect_types.get(name, Roc()) + detection.pictures
                )
        if file_total.pixels.any():
            scores.accuracies[path] = file_total.accuracy

    def _get_defect_type(self, path: Path) -> str:
        """Return the directory of `path`, relative to the source."""
        directories = path.relative_to(self._source).parent.parts
        return "/".join(directories) or path.absolute().parent.name
