"""`ramscan build`, `ramscan boards` and `ramscan program`."""

import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .common.core_source import CoreSource, add_core_source_options
from .common.messages import format_message


class Top(StrEnum):
    link = "link"
    pins = "pins"
    camera = "camera"
    bare = "bare"


@add_core_source_options
def build(
    source: CoreSource,
    board: Annotated[str, typer.Option(metavar="NAME", help="One of `ramscan boards`.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The directory to write into.")
    ],
    top: Annotated[
        Top | None,
        typer.Option(
            help="Input comes over the serial link, on header pins or from a camera. `bare` is the "
            "bare core, on header pins. By default `link`, or `bare` if only that fits."
        ),
    ] = None,
    sensor: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="What a camera sends: `grey`, `yuyv`, `uyvy` or `rgb565`."
        ),
    ] = "grey",
    clock: Annotated[
        float | None,
        typer.Option(
            metavar="MHZ", help="The minimum clock frequency. Unset, it is lowered until it is met."
        ),
    ] = None,
    baud: Annotated[int | None, typer.Option(help="The serial link's rate.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The placer's first seed.")] = 1,
) -> None:
    """Synthesise, place, route and pack a bitstream. Unless set, fold is chosen so that it fits."""
    from ..boards import build as flow
    from ..boards.protocol.records import DEFAULT_BAUD
    from ..support.files import refuse_overwriting
    from .common.progress import format_duration, show_progress

    refuse_overwriting([output / flow.REPORT], [source.path])
    start = time.monotonic()
    with show_progress(log=True) as progress:
        report = flow.build(
            source.model,
            board,
            output,
            source.hardware,
            top=top.value if top else None,
            sensor=sensor,
            clock_mhz=clock,
            baud=DEFAULT_BAUD if baud is None else baud,
            seed=seed,
            progress=progress,
        )
    print(*_format_summary(report), sep="\n")
    print(f"It took {format_duration(time.monotonic() - start)}.")
    for name in [*report["files"], flow.REPORT]:
        print(f"Wrote {output / name}")


def _format_summary(report: dict[str, Any]) -> list[str]:
    from ..boards.flow.resources import format_resource_name

    clock, hardware = report["clock_mhz"], report["hardware"]
    timing = (
        f"Placed and routed for {clock:.4g} MHz; timing allows {report['fmax_mhz']:.4g}."
        if report["fmax_mhz"]
        else f"Resources counted by Yosys. Vivado has yet to route it for {clock:.4g} MHz."
    )
    if "classifications_per_second" in report:
        rate = (
            f"{report['classifications_per_second']:,} classifications/s in the core, each after "
            f"{report['latency_clocks']} clocks. The {report['top']} top can feed it "
            f"{report['fed_per_second']:,}."
        )
    else:
        rate = (
            f"{clock * report['windows_per_clock']:.4g} M windows/s, with lanes "
            f"{hardware['lanes']}, fold {hardware['fold']} and lines of up to "
            f"{hardware['max_width']} pixels. It gives {hardware['output']} output."
        )
    return [
        timing,
        rate,
        *(
            f"  {count['used']:,} of {count['available']:,} {format_resource_name(name)}"
            for name, count in report["resources"].items()
        ),
        *map(format_message, report["notes"]),
    ]


def boards() -> None:
    """List the boards that `build` takes."""
    from rich import print
    from rich.table import Table

    from ..boards.catalog import get_boards

    table = Table("Board", "Part", "Logic cells", "Block RAMs", "Gives", box=None, pad_edge=False)
    for name, board in get_boards().items():
        size = f"{board.capacity.logic_cells:,}", str(board.capacity.block_rams)
        gives = "a bitstream" if board.family.bitstream else "a Vivado project"
        table.add_row(name, board.part, *size, gives)
    print(table)


def program(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", help="A directory from `ramscan build`.")
    ],
) -> None:
    """Load a bitstream into its board, with the board's usual loader."""
    from ..boards.program import program as load

    print(f"Programmed the {load(directory)}.")
