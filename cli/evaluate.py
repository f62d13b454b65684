"""`ramscan evaluate`."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..boards.protocol.records import DEFAULT_BAUD
from .common.board_options import Baud, OptionalPort
from .common.engines import exit_on_failures, open_engine_from_flags
from .common.options import (
    Bits,
    EngineName,
    EngineOption,
    Labelled,
    LabelsFile,
    MaskClasses,
    Masks,
    ModelFile,
    Simulator,
    SimulatorOption,
    Unpainted,
    parse_class_options,
    refuse_options,
)
from .common.samples import Target, format_regression_scores

if TYPE_CHECKING:
    from ..golden import Detection, Evaluation
    from ..workflows import FileScores

_FALSE_POSITIVE_RATES = 0, 0.01, 0.05, 0.1, 0.2
_MAX_MISTAKES = 5


def evaluate(
    model_file: ModelFile,
    source: Labelled,
    mask: Masks = None,
    labels: LabelsFile = None,
    target: Target = None,
    classes: MaskClasses = None,
    unpainted: Unpainted = None,
    bits: Bits = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUT.png", help="Draw the worst images, and any ROC curves."
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a defect detector's scores as one page."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    engine: EngineOption = EngineName.golden,
    simulator: SimulatorOption = Simulator.compiled,
    port: OptionalPort = None,
    baud: Baud = DEFAULT_BAUD,
) -> None:
    """Score a model on known labels: a directory of classes, images with masks, or samples.

    It prints the accuracy, each class's recall and intersection over union (IoU), the confusion
    matrix and the worst files. For a model of two classes, good and defect, it also gives the
    AUROC, the recall and the false positive rate. Use images that the model did not learn.
    """
    from ..golden import AdaptiveWindow, Evaluation
    from ..support.files import refuse_overwriting
    from ..workflows import evaluate_images
    from .common.messages import format_message
    from .common.progress import show_progress

    model, choice = AdaptiveWindow.load(model_file), (engine, simulator, port, baud)
    if not model.design.input.is_image:
        from ..workflows import evaluate_sample_file

        options = {"mask": mask, "classes": classes or None, "unpainted": unpainted, "bits": bits}
        refuse_options(
            "is for images, and this model classifies samples",
            output=output,
            report=report,
            **options,
        )
        with (
            show_progress() as progress,
            open_engine_from_flags(model, [], *choice, progress) as chosen,
        ):
            total = evaluate_sample_file(chosen, source, labels=labels, target=target)
        if as_json:
            return print(json.dumps(total.as_dict()))
        if isinstance(total, Evaluation):
            return _print_classes(total, "samples")
        return print(format_regression_scores(total))
    refuse_options("is for samples, and this model takes images", labels=labels, target=target)
    refuse_overwriting(filter(None, [output, report]), [model_file])
    with show_progress() as progress:
        scores = evaluate_images(
            model,
            source,
            output,
            report=report,
            masks=mask,
            classes=parse_class_options(classes),
            unpainted=unpainted,
            bits=bits,
            open_engine=lambda paths: open_engine_from_flags(model, paths, *choice, progress),
            progress=progress,
        )
    scores.remarks[:] = map(format_message, scores.remarks)
    scores.failures[:] = map(format_message, scores.failures)
    if scores.worst and as_json:
        print(json.dumps(scores.as_dict()))
    elif scores.worst:
        _print_scores(scores)
        written = [f"Wrote {path}" for path in (output, report) if path]
        print(*written or ["-o worst.png draws the worst images"], sep="\n")
    exit_on_failures(scores.failures)


def _print_scores(scores: FileScores) -> None:
    for remark in scores.remarks:
        print(remark)
    # Without masks, the defective pixels of a defective image are unknown.
    if not scores.is_inspection or scores.total.pixels[1]:
        count = len(scores.accuracies)
        _print_classes(scores.total, "pixels", f" in {count:,} file{'s' * (count > 1)}")
        print()
    if scores.detection:
        _print_detection(scores.detection, scores.total.classes[1])
    if not scores.is_inspection:
        print(
            "Worst:", *(f"{frame.accuracy:7.1%}  {frame.name}" for frame in scores.worst), sep="\n"
        )
    for heading, is_defective in ("False negatives", True), ("False positives", False):
        names = [
            mistake.name for mistake in scores.mistakes if mistake.is_defective == is_defective
        ]
        if len(names) > _MAX_MISTAKES:
            names[_MAX_MISTAKES:] = [f"and {len(names) - _MAX_MISTAKES:,} more"]
        if names:
            print(f"{heading}:", *names, sep="\n  ")


def _print_detection(detection: Detection, defect: str) -> None:
    threshold, images = detection.threshold, detection.pictures
    print(
        f"Finding class 1, {defect}, at the stored threshold of {threshold} and alarm count of "
        f"{detection.alarm_count}"
    )
    _print_table(
        ["", "good", "defective", "recall", "false positive rate", "AUROC"],
        *(
            [
                "images" if roc is images else name,
                f"{roc.good:,}",
                f"{roc.defective:,}",
                _format_percent(roc.caught(threshold)),
                _format_percent(roc.false_alarms(threshold), 1 if roc is images else 3),
                "-" if math.isnan(roc.area) else f"{roc.area:.3f}",
            ]
            for name, roc in detection.curves.items()
        ),
    )
    if images.good and images.defective:
        full_recall = int(images.scores[images.counts[1] > 0][0]) - 1
        candidates = {full_recall, *map(images.find_threshold, _FALSE_POSITIVE_RATES)}
        print("\nOn these images, `ramscan adjust --threshold N` would give")
        _print_table(
            ["N", "recall", "false positive rate"],
            *(
                [
                    str(candidate),
                    _format_percent(images.caught(candidate)),
                    _format_percent(images.false_alarms(candidate)),
                ]
                for candidate in sorted(candidates, reverse=True)
                if candidate >= min(full_recall, max(candidates))
            ),
        )
    print()


def _print_classes(total: Evaluation, unit: str, suffix: str = "") -> None:
    print(
        f"Accuracy {total.accuracy:.1%} on {total.pixels.sum():,} {unit}{suffix}; "
        f"mean recall {total.mean_recall:.1%}, mean IoU {total.mean_iou:.1%}\n"
    )
    names = [
        name if name == str(index) else f"{index}: {name}"
        for index, name in enumerate(total.classes)
    ]
    measures = zip(names, total.pixels, total.recall, total.precision, total.iou, strict=True)
    _print_table(
        ["class", unit, "recall", "precision", "IoU"],
        *(
            [name, f"{pixels:,}", *map(_format_percent, shares)]
            for name, pixels, *shares in measures
        ),
    )
    print("\nConfusion: the share of each true class (row) that got each label (column)")
    columns = dict(enumerate(total.confusion.T)) | (
        {"rejected": total.rejected} if total.rejected.any() else {}
    )
    _print_table(
        ["", *map(str, columns)],
        *(
            [names[row], *(_format_percent(column[row] / pixels) for column in columns.values())]
            for row, pixels in enumerate(total.pixels)
            if pixels
        ),
    )


def _print_table(*rows: list[str]) -> None:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(first), *map(str.rjust, cells, widths, strict=True), sep="  ")


def _format_percent(share: float, decimals: int = 1) -> str:
    return "-" if math.isnan(share) else f"{share:.{decimals}%}"
