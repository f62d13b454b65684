"""`ramscan train`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from ..support.errors import InputError
from .common.options import (
    Bits,
    Labelled,
    LabelsFile,
    MaskClasses,
    Masks,
    Unpainted,
    parse_class_options,
    refuse_options,
)
from .common.samples import IsRegression, MaxLuts, Target, run_sample_training
from .common.thresholds import AlarmCount, Bleach, Offsets, Reject, Threshold, parse_offsets


def _create_option(panel: str, help_text: str, *names: str, **options: Any) -> Any:
    return typer.Option(*names, help=help_text, rich_help_panel=panel, **options)


_GOOD, _SAMPLES = "A good surface", "Samples"


def train(
    source: Labelled,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="`colour` (the default if the examples have colour), `photo` (otherwise), `fine` "
            "for thin defects, `small`, `paper` or `paper-enhanced`. With `--good-only`, "
            "`inspect-colour` or `inspect`.",
        ),
    ] = None,
    design: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A YAML design, in place of a preset; or a model, to retrain within its circuit.",
        ),
    ] = None,
    mask: Masks = None,
    classes: MaskClasses = None,
    unpainted: Unpainted = None,
    bits: Bits = None,
    other: Annotated[
        bool, typer.Option("--other", help="Mark textures that it was not shown as unknown.")
    ] = False,
    good_only: Annotated[
        bool,
        _create_option(
            _GOOD, "Every image in the directory is good; mark what differs.", "--good-only"
        ),
    ] = False,
    false_alarms: Annotated[
        str | None,
        _create_option(
            _GOOD, "The false positive rate per good image, such as `0.5%`.", metavar="RATE"
        ),
    ] = None,
    area: Annotated[
        str | None,
        _create_option(
            _GOOD, "Give that rate for this area, such as `4096x1000`.", metavar="PIXELS"
        ),
    ] = None,
    defects: Annotated[
        Path | None,
        _create_option(
            _GOOD, "Images of real defects, with `--mask`, to learn too.", metavar="DIRECTORY"
        ),
    ] = None,
    labels: LabelsFile = None,
    target: Target = None,
    regression: IsRegression = False,
    max_luts: MaxLuts = None,
    board: Annotated[
        str | None,
        _create_option(
            _SAMPLES,
            "Train the most accurate model that fits this board, at one sample per clock cycle.",
            metavar="NAME",
        ),
    ] = None,
    rams: Annotated[int | None, _create_option(_SAMPLES, "How many RAMs.", metavar="N")] = None,
    tuple_size: Annotated[
        int | None, _create_option(_SAMPLES, "Inputs per RAM.", metavar="N")
    ] = None,
    weight_bits: Annotated[
        int | None, _create_option(_SAMPLES, "Bits per weight.", metavar="N")
    ] = None,
    threshold: Threshold = None,
    offsets: Offsets = None,
    alarm_count: AlarmCount = None,
    reject: Reject = None,
    bleach: Bleach = None,
) -> None:
    """Learn textures from example images, a surface from good ones alone, or labelled samples.

    Each class takes the name of its file (`DIRECTORY/brick.png`) or directory (`DIRECTORY/brick/`).
    Classes are numbered in name order, unless the design file lists them. Of two classes, one
    named `good` comes first.

    Recall is shown for a validation split, a quarter of each class: unchanged, and after blur,
    noise, JPEG, rotation, scaling and half the light. The written model learns all the examples.
    """
    from .. import workflows
    from ..media.samples import is_sample_file
    from .common import training
    from .common.progress import show_progress

    thresholds = workflows.Thresholds(
        threshold, parse_offsets(offsets), alarm_count, reject, bleach
    )
    sizes = {"rams": rams, "tuple_size": tuple_size, "weight_bits": weight_bits}
    image_options: dict[str, Any] = {
        "preset": preset,
        "classes": parse_class_options(classes) or None,
        "unpainted": unpainted,
        "bits": bits,
    }
    if not good_only:
        refuse_options("needs --good-only", false_alarms=false_alarms, area=area, defects=defects)
    if labels or is_sample_file(source):
        refuse_options(
            "is for images, not samples",
            mask=mask,
            other=other,
            good_only=good_only,
            **image_options,
        )
        return run_sample_training(
            source,
            output,
            thresholds.apply_to_model,
            labels=labels,
            target=target,
            regression=regression,
            design=design,
            max_luts=max_luts,
            board=board,
            **sizes,
        )
    refuse_options("is for samples", target=target, regression=regression, max_luts=max_luts)
    refuse_options("is for samples; for images, use a --design file", **sizes)
    refuse_options("is for samples; for images, choose a --preset, then build", board=board)
    image_options |= {"design": design, "masks": mask, "thresholds": thresholds}
    if not good_only:
        with show_progress() as progress:
            result = workflows.train_images(
                source, output, other=other, progress=progress, **image_options
            )
        return training.print_training(result, output)
    refuse_options(
        "cannot go with --good-only, which already marks all that is not good", other=other
    )
    rate, pixel_count = parse_rate(false_alarms), _parse_area(area)
    image_options |= {"false_alarms": rate, "area": pixel_count, "defects": defects}
    with show_progress() as progress:
        detector = workflows.train_good_only(source, output, progress=progress, **image_options)
    return training.print_good_only(detector, output, pixel_count)


def parse_rate(text: str | None) -> float | None:
    if text is None:
        return None
    with suppress(ValueError):
        rate = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
        if 0 < rate <= 0.5:
            return rate
    raise InputError(
        f"--false-alarms takes a rate above 0 and up to 50%, as 1% or 0.01, not {text!r}"
    )


def _parse_area(text: str | None) -> int | None:
    if text is None:
        return None
    if not (size := re.fullmatch(r"([0-9]{1,15})(?: *[xX] *([0-9]{1,15}))?", text.strip())):
        raise InputError(f"--area takes pixels, as 4096x1000 or 4096000, not {text!r}")
    return int(size[1]) * int(size[2] or 1)
