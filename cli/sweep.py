"""`ramscan sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common.messages import format_message

if TYPE_CHECKING:
    from ..workflows import SweepResult


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A YAML grid; see docs/sweeps.md.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="By default FILE's name with `-results`."
        ),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Worker processes. By default, one per core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
    ] = None,
) -> None:
    """Measure accuracy against area over a grid of designs, on images or on samples.

    Finished points are cached in the output directory, so the same command resumes a sweep.
    """
    from ..workflows import run_sweep
    from .common.progress import show_progress

    with show_progress() as progress:
        result = run_sweep(file, output, jobs=jobs, scheduler=scheduler, progress=progress)
    for remark in result.remarks:
        print(format_message(remark))
    _print_table(result)
    print("Wrote", ", ".join(map(str, result.paths)))


def _print_table(result: SweepResult) -> None:
    from rich.console import Console
    from rich.table import Table

    from ..workflows.sweep.report import OBJECTIVES

    metrics = [name for name in OBJECTIVES if name in result.rows[0]]
    formats = dict.fromkeys(metrics, ",") | {"accuracy": ".2%", "R2": ".4f", "M windows/s": ".1f"}
    columns = ["point", *result.parameters, *metrics]
    table = Table(*columns, "best", box=None, pad_edge=False)
    for row in result.rows:
        cells = (
            "-" if row[name] is None else format(row[name], formats.get(name, ""))
            for name in columns
        )
        table.add_row(*cells, "*" * row["best"])
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = max(console.width, 0 if console.is_terminal else 1000)
    console.print(table)
    print("* Pareto-optimal: no other point is as good in every metric and better in one.")
    for row in result.rows:
        if row["problem"]:
            print(f"Point {row['point']}: {format_message(row['problem'])}")
