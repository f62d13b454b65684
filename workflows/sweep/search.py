"""A sweep, from its file to its report."""

import sys
from pathlib import Path
from typing import NamedTuple

from ...media.directories import AnyPath
from ...support.checks import check_integer
from ...support.errors import InputError
from ...support.progress import Progress, ignore_progress
from .execution import measure_points
from .grid import read_sweep
from .report import Row, create_rows, write_report


class SweepResult(NamedTuple):
    rows: list[Row]  # one for each point, with the columns of results.csv
    parameters: list[str]  # the columns that the grid varies
    remarks: list[str]  # on how the data was read
    paths: list[Path]  # what was written


def run_sweep(
    path: AnyPath,
    output_directory: AnyPath | None = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
) -> SweepResult:
    """Measure every point of the sweep file `path`, and write the report.

    Args:
        output_directory: by default `NAME-results`, beside `path`. Its cached points are reused.
        jobs: the number of worker processes; by default, one per core. They import the main
            module, so a script needs an `if __name__ == "__main__"` guard.
        scheduler: the address of a Dask cluster to use instead.
    """
    path = Path(path)
    directory = Path(output_directory or path.with_name(f"{path.stem}-results"))
    jobs = None if jobs is None else check_integer("jobs", jobs, 1, sys.maxsize)
    sweep = read_sweep(path, progress)
    measurements = measure_points(sweep, directory / "finished", jobs, scheduler, progress)
    if not any(sweep.dataset.score in measurement.metrics for measurement in measurements):
        raise InputError(f"every point failed, the first with: {measurements[0].problem}")
    rows = create_rows(sweep, measurements)
    paths = write_report(sweep, measurements, rows, directory)
    return SweepResult(rows, list(sweep.points[0].parameters), sweep.dataset.remarks, paths)
