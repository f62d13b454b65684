"""`ramscan scan`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..boards.protocol.records import DEFAULT_BAUD
from .common.board_options import Baud, OptionalPort
from .common.engines import exit_on_failures, open_engine_from_flags
from .common.options import (
    Bits,
    EngineName,
    EngineOption,
    ModelFile,
    Simulator,
    SimulatorOption,
    refuse_options,
)
from .common.samples import print_predictions


class ResultFormat(StrEnum):
    png = "png"
    npy = "npy"


def scan(
    model_file: ModelFile,
    images: Annotated[
        list[Path],
        typer.Argument(
            metavar="IMAGE",
            help="Images, videos or directories of them, or a table or .npy file of samples.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .png or .npy file, a video, a directory, or a .csv or .json list.",
        ),
    ] = None,
    result_format: Annotated[
        ResultFormat, typer.Option("--format", help="What to write when OUT is a directory.")
    ] = ResultFormat.png,
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Tint the image by its labels, above a legend.")
    ] = False,
    heat_map: Annotated[
        bool, typer.Option("--heat-map", help="Write defect scores in place of labels.")
    ] = False,
    defects: Annotated[
        Path | None,
        typer.Option(metavar="LIST", help="List the defects in this .csv or .json file."),
    ] = None,
    parts: Annotated[
        Path | None,
        typer.Option(
            metavar="LIST",
            help="List every image's score and verdict, pass or fail, in this .csv or .json file.",
        ),
    ] = None,
    web: Annotated[
        bool, typer.Option("--web", help="Take the frames as strips of one unbounded image.")
    ] = False,
    bits: Bits = None,
    engine: EngineOption = EngineName.golden,
    simulator: SimulatorOption = Simulator.compiled,
    port: OptionalPort = None,
    baud: Baud = DEFAULT_BAUD,
) -> None:
    """Label every pixel of some images or videos with its texture, or classify samples.

    `OUT.png` gets an image with a colour for each class, `OUT.npy` an array of class indices,
    `OUT.mp4` a video, and a directory one result for each image or frame. With `--port`, a board
    runs the scan, and the model's tables replace those that it holds.

    For a model of two classes, good and defect, `OUT.csv` or `OUT.json` gets a list of the defects.
    For a model of samples, those and `OUT.npy` get each sample's label.

    Bad files are listed, the others' results are kept, and the exit status is then 1.
    """
    from .. import workflows
    from ..golden import AdaptiveWindow, InputError
    from ..media.results import format_class_shares, get_label_names
    from ..support.files import refuse_overwriting
    from .common.progress import show_progress

    model, engine_options = AdaptiveWindow.load(model_file), (engine, simulator, port, baud)
    if not model.design.input.is_image:
        image_options = {"overlay": overlay, "heat_map": heat_map, "defects": defects, "web": web}
        refuse_options(
            "is for images, and this model classifies samples",
            bits=bits,
            parts=parts,
            **image_options,
        )
        if output is None:
            raise InputError("give --output a file for the samples' labels")
        if len(images) > 1:
            raise InputError(f"give one file of samples at a time, not {len(images)} files")
        with (
            show_progress() as progress,
            open_engine_from_flags(model, [], *engine_options, progress) as scanner,
        ):
            predictions = workflows.predict_sample_file(scanner, model_file, images[0], output)
        return print_predictions(model.design, predictions, output)
    suffix = f".{result_format}"
    plan = workflows.ScanPlan(images, output, suffix, defects=defects, parts=parts, web=web)
    refuse_overwriting(plan.outputs, [model_file])
    if not plan.headers and not parts:
        exit_on_failures(plan.failures)
    with (
        show_progress() as progress,
        open_engine_from_flags(model, plan.headers, *engine_options, progress) as scanner,
    ):
        summary = workflows.scan_files(
            scanner, plan, overlay=overlay, heat_map=heat_map, bits=bits, progress=progress
        )
    for result, counts in summary.counts.items():
        print(f"{result}: {format_class_shares(counts, *get_label_names(model.design))}")
    if plan.defects and (defect_counts := summary.defects):
        total, files = defect_counts.total(), len(defect_counts)
        where = f" in {len(+defect_counts):,} of {files:,} files" * (files > 1)
        print(f"{plan.defects}: {total:,} defect{'s' * (total != 1)}{where}")
    if parts:
        fail_count = sum(part.verdict == "fail" for part in summary.parts)
        error_count = sum(part.error is not None for part in summary.parts)
        errors = f" ({error_count:,} with an error)" * bool(error_count)
        print(f"{parts}: {len(summary.parts) - fail_count:,} pass, {fail_count:,} fail{errors}")
    exit_on_failures(plan.failures)
