"""What `ramscan train` prints."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...golden import AdaptiveWindow, Evaluation
from ...golden.inspection.defect_lists import get_threshold
from ...golden.metrics.validation import ValidationReport
from .messages import format_message

if TYPE_CHECKING:
    from ...golden.inspection.good_only import GoodOnlyFit
    from ...workflows import GoodOnlyResult, TrainingResult

_NEAR_CERTAIN_RATE = 0.99  # more images would not refine an estimate this high


def print_training(result: TrainingResult, output: Path) -> None:
    _print_messages(result.remarks)
    print_class_recall(result.validation.scores, result.origins, result.model.design.other)
    if names := result.unvalidated_classes:
        print(f"No validation accuracy, since there is no validation data for {', '.join(names)}")
    else:
        _print_robustness(result.validation)
    _print_messages(result.warnings)
    print_model_summary(output, result.model)


def print_good_only(result: GoodOnlyResult, output: Path, area: int | None) -> None:
    fit, threshold = result.fit, result.calibrated_threshold
    _print_messages(result.remarks)
    for index, (name, origin) in enumerate(result.origins.items()):
        print(f"class {index}: {name}, from {origin}")
    _print_calibration(fit, threshold, "images" if area is None else f"areas of {area:,} pixels")
    if (duplicate_count := len(result.paths) - fit.distinct_image_count) > 0:
        print(
            f"  {duplicate_count:,} of the {len(result.paths):,} images nearly repeat "
            f"another, so they count as {fit.distinct_image_count:,}"
        )
    if result.outliers:
        print(
            "That rate allows for these outliers, which scored far above the rest. Are they good?"
        )
        print(*(f"  {path}" for path in result.outliers), sep="\n")
    _print_recall(fit, threshold)
    print_model_summary(output, result.model)


def _print_messages(messages: list[str]) -> None:
    for message in messages:
        print(format_message(message))


def print_class_recall(
    scores: Evaluation, origins: Sequence[str | None], other: bool = False
) -> None:
    """Print each class's origin, None if it is synthetic, and its validation recall."""
    for index, (name, origin) in enumerate(zip(scores.classes, origins, strict=True)):
        summary = "too little data for a validation split, so its recall is unknown"
        if pixel_count := scores.pixels[index]:
            summary = f"{scores.recall[index]:.1%} validation recall"
            if rejected := scores.rejected[index]:
                summary += f", {rejected / pixel_count:.1%} rejected"
            if other and index < len(origins) - 1:
                summary += f", {scores.confusion[index, -1] / pixel_count:.1%} unknown"
        if origin is None:
            origin, summary = "synthetic textures", "labelled as unknown"
        print(f"class {index}: {name}, from {origin}: {summary}")


def _print_robustness(report: ValidationReport) -> None:
    recalls = {name: x.mean_recall for name, x in report.changed.items() if x.pixels.any()}
    if len(recalls) > 1:
        clean = recalls.pop("clean")
        print(
            f"Mean validation recall: {clean:.1%} clean, "
            f"{sum(recalls.values()) / len(recalls):.1%} after a change of camera"
        )
        print("  " + ", ".join(f"{name} {recall:.1%}" for name, recall in recalls.items()))


def _print_calibration(fit: GoodOnlyFit, threshold: int, unit: str) -> None:
    print(
        f"Threshold {threshold}: expect false positives on about {format_rate(fit.false_alarms)} "
        f"of good {unit}, by cross-validation on {fit.tile_count:,} images or tiles"
    )
    if fit.is_capped:
        print("  The threshold for the requested rate would pass gross faults or most defects")
    if not fit.is_measured and fit.false_alarms < _NEAR_CERTAIN_RATE:
        print(
            "  That is an estimate. These images can measure "
            f"{format_rate(fit.least_measurable)} or more; this rate would take "
            f"{fit.area_to_measure / 1e6:,.1f} million good pixels"
        )
    if (stored := get_threshold(fit.model)) != threshold:
        print(f"  The model has your threshold, {stored}, so that rate does not hold for it")
    elif fit.model.alarm_count > 1:
        print(
            f"  With an alarm count of {fit.model.alarm_count}, the alarm itself is rarer, "
            "for defects too"
        )


def _print_recall(fit: GoodOnlyFit, calibrated_threshold: int) -> None:
    threshold = get_threshold(fit.model)
    print(
        f"Recall at threshold {threshold}: {fit.synthetic_recall:.0%} of "
        f"{len(fit.anomaly_scores)} small synthetic defects, many of them faint"
    )
    unmarked = fit.unmarked_faults
    if marked := [name for name in fit.gross_fault_scores if name not in unmarked]:
        print(f"  Gross faults that are marked: {', '.join(marked)}")
    if unmarked:
        cause = (
            "parts of the good images score as high"
            if threshold == calibrated_threshold
            else "they score below your threshold"
        )
        print(f"  Gross faults that can pass, since {cause}: {', '.join(unmarked)}")


def format_rate(rate: float) -> str:
    """Format a percentage with two significant digits, and no exponent."""
    digits = np.format_float_positional(100 * rate, 2, fractional=False, trim="-")
    return f"{digits}%"


def print_model_summary(output: Path, model: AdaptiveWindow) -> None:
    design = model.design
    if model.intensity_range:
        print(f"Intensity range {model.intensity_range}: level = {model.intensity_range.formula}")
    print(f"Wrote {output}: {design.tuple_count} RAMs, {design.table_bits:,} table bits")
