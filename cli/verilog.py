"""`ramscan verilog`, and the commands for a core that it exported: `image` and `tune`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from .common.core_source import CoreSource, add_core_source_options


@add_core_source_options
def verilog(
    source: CoreSource,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The directory to write into.")
    ],
    name: Annotated[str, typer.Option(help="The top module's name.")] = "ramscan_core",
    bare: Annotated[
        bool, typer.Option("--bare", help="Write a sample model as constant logic, with no bus.")
    ] = False,
    stages: Annotated[
        int | None,
        typer.Option(help="Pipeline stages of a bare core. The default has the fewest LUTs."),
    ] = None,
) -> None:
    """Export the core as Verilog, with memory files, a data sheet, a bench and a C driver."""
    from ..golden.area import estimate_luts
    from ..hdl import export_core

    # A bare core ignores the options in the model's file, but not those given as flags.
    hardware = None if bare and source.hardware == source.model.hardware else source.hardware

    def export_files(scratch: Path) -> list[Path]:
        return export_core(source.model, scratch, hardware, name, bare=bare, stages=stages)

    _stage_export("Writing Verilog", export_files, output, source.path)
    if not source.model.design.input.is_image:
        subject = "Estimated area" if bare else "Estimated area with --bare"
        condition = "" if stages is None else ", with the default --stages"
        print(f"{subject}: {estimate_luts(source.model):,} six-input LUTs{condition}")


def image(
    model: Annotated[Path, typer.Argument(help="A model of the design that was exported.")],
    core: Annotated[Path, typer.Argument(help="The directory that `ramscan verilog` wrote.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Where to write, if not that directory."
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The core, if the directory has several.")
    ] = None,
) -> None:
    """Write a retrained model's loadable image and memory files for an exported core."""
    from ..golden import AdaptiveWindow
    from ..hdl import export_model

    def export_files(scratch: Path) -> list[Path]:
        return export_model(AdaptiveWindow.load(model), core, name, scratch)

    _stage_export("Writing the model's files", export_files, output or core, model)


def tune(
    netlist: Annotated[Path, typer.Argument(help="What `synth_ecp5 -json` wrote.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The netlist for nextpnr.")
    ],
    size: Annotated[
        str | None,
        typer.Option(help="The chip, `12k`, `25k`, `45k` or `85k`, to place its block RAMs too."),
    ] = None,
) -> None:
    """Speed up the exported cores in your own ECP5 netlist, between Yosys and nextpnr."""
    from ..boards.tuning import tune_netlist
    from ..support.files import refuse_overwriting

    refuse_overwriting([output], [netlist])
    tuned = tune_netlist(netlist, output, size)
    print(
        f"Wrote {output}: {tuned.registered} of the core's {tuned.block_rams} block RAMs use their "
        "output registers"
    )


def _stage_export(
    stage: str, export_files: Callable[[Path], list[Path]], output: Path, source: Path
) -> None:
    from ..support.files import refuse_overwriting, stage_directory
    from .common.progress import show_progress

    with show_progress() as progress, stage_directory(output) as scratch:
        progress(stage, 0, None)
        files = [output / path.relative_to(scratch) for path in export_files(scratch)]
        refuse_overwriting(files, [source])
    for path in files:
        print(f"Wrote {path}")
