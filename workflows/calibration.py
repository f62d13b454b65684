"""Setting a detector's threshold from files of validation images."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from ..golden import AdaptiveWindow, threshold_offsets
from ..golden.inspection.defect_lists import require_defect_scores
from ..golden.inspection.good_only import MIN_SYNTHETIC_RECALL
from ..golden.inspection.recalibration import Calibration, ThresholdCalibrator
from ..golden.metrics.detection import Roc
from ..golden.storage.model_file import read_notes, write_model
from ..golden.training.splitting.similarity import create_thumbnail
from ..golden.training.synthetic.gross_faults import GROSS_FAULTS
from ..media.directories import AnyPath, list_files_recursively
from ..media.formats.opening import read_header
from ..media.images import FrameReader, require_image_model
from ..media.labelled.data_sets import exclude_masks
from ..media.labelled.good_surface import find_defective
from ..media.labelled.subsampling import Subsampler
from ..support.bit_depth import Pixels
from ..support.errors import InputError, prefix_errors
from ..support.files import refuse_overwriting
from ..support.progress import Progress, ignore_progress
from ..support.validation import require_real, validate_argument
from .thresholds import NO_CHANGES, Thresholds, adjust_model

_SAMPLE_PIXELS = 16_000_000  # of the good images, kept for synthetic faults


@dataclass(frozen=True)
class CalibrationResult:
    """A model with its new threshold.

    Attributes:
        scores: of the good and the defective frames. Only the good ones set the threshold.
        outliers: the good files that scored far above the rest, and may not be good.
        remarks: what was skipped.
    """

    model: AdaptiveWindow
    calibration: Calibration
    scores: Roc
    outliers: list[Path]
    remarks: list[str]


def calibrate_model(
    model_file: AnyPath,
    source: AnyPath,
    output: AnyPath | None = None,
    *,
    false_alarms: float,
    thresholds: Thresholds = NO_CHANGES,
    bits: int | None = None,
    progress: Progress = ignore_progress,
) -> CalibrationResult:
    """Set the threshold at which `false_alarms` of good images like `source`'s raise the alarm.

    `thresholds` apply first. The model is written to any `output`, which may be `model_file`,
    unless it would detect almost nothing: that raises `InputError`.
    """
    rate = validate_argument(
        "false_alarms", Annotated[float, require_real(1e-9, 0.5)], false_alarms
    )
    if thresholds.threshold is not None or thresholds.offsets:
        raise InputError("`false_alarms=` sets the threshold, so omit `threshold=` and `offsets=`")
    model, remarks = adjust_model(model_file, None, thresholds), list[str]()
    require_image_model(model.design)
    require_defect_scores(model)
    good, defective = _list_validation_files(Path(source), remarks)
    if not defective and not model.design.encoder:
        raise InputError(
            "synthetic anomalies need a design with an encoder, so recall is unknown; "
            f"add a directory `defect` of defective images to {source}"
        )
    refuse_overwriting([] if output is None else [Path(output)], good + defective)
    headers = {path: read_header(path) for path in good + defective}
    reader, calibrator = FrameReader(headers, bits), ThresholdCalibrator(model)
    done_count, frame_count = 0, sum(header.length for header in headers.values())

    def score_files(paths: list[Path]) -> Iterator[tuple[Path, Pixels, float]]:
        nonlocal done_count
        for path in paths:
            for _, samples in reader.read_model_frames(model, path):
                with prefix_errors(path):
                    pixels = model.design.input.check_image(samples, model.intensity_range)
                if math.isinf(score := calibrator.score_image(pixels)):
                    raise InputError(
                        f"{path} has fewer results than the alarm count, {model.alarm_count}, "
                        "so it could never raise the alarm; lower `alarm_count=`"
                    )
                progress("Scoring", done_count := done_count + 1, frame_count)
                yield path, pixels, score

    area = sum(headers[path].length * headers[path].pixels for path in good)
    subsampler = Subsampler(area, _SAMPLE_PIXELS)
    frame_paths, good_scores, thumbnails, crops = [], [], [], []
    for path, pixels, score in score_files(good):
        frame_paths.append(path)
        good_scores.append(score)
        thumbnails.append(create_thumbnail(pixels))
        if next(subsampler.select_frames(1, len(pixels) * pixels.shape[1])):
            crops.append(pixels[subsampler.choose_crop(pixels.shape)].copy())
    calibration = calibrator.choose_threshold(rate, np.array(good_scores, float), thumbnails, crops)
    scores = Roc.of(good_scores, [score for *_, score in score_files(defective)])
    _require_recall(calibration, scores)
    model.offsets = threshold_offsets(model.design, calibration.threshold)
    if output is not None:
        write_model(output, model, read_notes(model_file))
    outliers = list(dict.fromkeys(frame_paths[index] for index in calibration.outliers))
    return CalibrationResult(model, calibration, scores, outliers, remarks)


def _list_validation_files(source: Path, remarks: list[str]) -> tuple[list[Path], list[Path]]:
    """Return the good files and the defective ones, by the names of their directories."""
    if not source.is_dir():
        return [source], []
    files = exclude_masks(list_files_recursively(source), remarks)
    # The name of `source` counts too, so that a directory `defect` is not taken as good.
    root = Path(source.resolve().name)
    paths = {root / path.relative_to(source): path for path in files}
    defective = [paths.pop(path) for path in find_defective(list(paths), Path())]
    if not paths:
        raise InputError(f"the directory {source} has no images of a good surface")
    return list(paths.values()), defective


def _require_recall(calibration: Calibration, scores: Roc) -> None:
    """Refuse a threshold that marks almost no defects: real ones if any, or else synthetic."""
    subject, recall = "synthetic defects", calibration.synthetic_recall
    if scores.defective:
        subject, recall = "the defective images", scores.caught(calibration.threshold)
    if recall is not None and recall < MIN_SYNTHETIC_RECALL:
        cause = (
            f"recall on {subject} is {recall:.1%}, below the minimum of {MIN_SYNTHETIC_RECALL:.0%}"
        )
    elif not scores.defective and 2 * len(calibration.unmarked_faults) > len(GROSS_FAULTS):
        cause = f"most gross faults pass: {', '.join(calibration.unmarked_faults)}"
    else:
        return
    raise InputError(
        f"at threshold {calibration.threshold}, {cause}; check that the good images are good and "
        "of the model's surface, or raise `false_alarms=`"
    )
