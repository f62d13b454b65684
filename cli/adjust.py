"""`ramscan adjust`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common.options import Bits, ModelFile, refuse_options
from .common.thresholds import AlarmCount, Bleach, Offsets, Reject, Threshold, parse_offsets
from .train import parse_rate

if TYPE_CHECKING:
    from ..workflows import CalibrationResult


def adjust(
    model_file: ModelFile,
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIRECTORY]", help="For `--false-alarms`: good images that it did not learn."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="MODEL", help="The model to write; may be the same."
        ),
    ] = None,
    false_alarms: Annotated[
        str | None,
        typer.Option(
            metavar="RATE",
            help="Set the threshold for this false positive rate on DIRECTORY, such as `1%`.",
        ),
    ] = None,
    bits: Bits = None,
    threshold: Threshold = None,
    offsets: Offsets = None,
    alarm_count: AlarmCount = None,
    reject: Reject = None,
    bleach: Bleach = None,
) -> None:
    """Show or change a model's thresholds, to trade recall against the false positive rate.

    The tables stay as they are. `ramscan evaluate` suggests thresholds, and `ramscan load` sends
    them to a running board.
    """
    from .. import workflows
    from ..golden import InputError
    from ..golden.inspection.defect_lists import get_threshold
    from ..workflows import Thresholds
    from .common.progress import show_progress

    thresholds = Thresholds(threshold, parse_offsets(offsets), alarm_count, reject, bleach)
    rate = parse_rate(false_alarms)
    if (rate is None) != (source is None):
        raise InputError("give --false-alarms and a directory of validation images together")
    if not output and (rate or thresholds != Thresholds()):
        raise InputError(f"give -o a file for the changed model; it may be {model_file} itself")
    if rate and source:
        with show_progress() as progress:
            result = workflows.calibrate_model(
                model_file,
                source,
                output,
                false_alarms=rate,
                thresholds=thresholds,
                bits=bits,
                progress=progress,
            )
        _print_calibration(result)
        model = result.model
    else:
        refuse_options("needs --false-alarms", bits=bits)
        model = workflows.adjust_model(model_file, output, thresholds)
    design = model.design
    if design.class_count == 2 and not design.has_counts:
        print(f"threshold: {get_threshold(model)}")
    print("offsets:", *map("{}={}".format, design.class_names, model.offsets, strict=True))
    print(f"alarm count: {model.alarm_count}\nreject: {model.reject}\nbleach: {model.bleach}")
    if output:
        print(f"Wrote {output}")


def _print_calibration(result: CalibrationResult) -> None:
    from .common.training import format_rate

    calibration, scores = result.calibration, result.scores
    threshold, distinct_count = calibration.threshold, calibration.distinct_image_count
    false_positive_count, detected_count = scores.count_marked(threshold)
    for remark in result.remarks:
        print(remark)
    print(
        f"Threshold {threshold}: expect false positives on about "
        f"{format_rate(calibration.false_alarms)} of good images; "
        f"{false_positive_count:,} of these {scores.good:,} fail"
    )
    if distinct_count < scores.good:
        print(f"  Some nearly repeat another, so they count as {distinct_count:,}")
    if distinct_count < calibration.required_image_count:
        print(
            "  Too few images to measure the requested rate, which takes "
            f"{calibration.required_image_count:,}, so this is an estimate"
        )
    if calibration.is_capped:
        print("  The threshold for the requested rate would pass gross faults or most defects")
    if result.outliers:
        print(
            "  That rate allows for these outliers. Are they good?", *result.outliers, sep="\n    "
        )
    if scores.defective:
        print(
            f"Recall: {scores.caught(threshold):.1%}, "
            f"{detected_count:,} of {scores.defective:,} defective images"
        )
    if calibration.synthetic_recall is not None:
        print(f"Small synthetic defects with a pixel marked: {calibration.synthetic_recall:.0%}")
    if calibration.unmarked_faults:
        print(f"Gross faults that can pass: {', '.join(calibration.unmarked_faults)}")
