"""Progress bars on stderr."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console
from rich.progress import BarColumn, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ...support.progress import Progress


def format_duration(seconds: float) -> str:
    """Format `seconds` as minutes and seconds.

    >>> format_duration(65.2)
    '1:05'
    """
    return "{}:{:02}".format(*divmod(round(seconds), 60))


@contextmanager
def show_progress(log: bool = False) -> Iterator[Progress]:
    """Yield a `progress(stage, done, total)` callback that shows a bar for each unfinished stage.

    A total of None means unknown; such a stage ends at the next report of another.
    The bars are erased at the end, and only a terminal gets them. With `log`, a file or a pipe gets
    a line as each stage begins, with the minutes and seconds since the start.
    """
    console = Console(stderr=True)
    bars = rich.progress.Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=Console().is_terminal,  # results sent to a file must stay there
        disable=not console.is_terminal,
    )
    stages: dict[str, TaskID] = {}
    start = time.monotonic()

    def report_progress(stage: str, done: int, total: int | None) -> None:
        if stage not in stages:
            stages[stage] = bars.add_task(stage, total=total)
            if log and not console.is_terminal:
                elapsed = format_duration(time.monotonic() - start)
                print(f"[{elapsed}] {stage}", file=sys.stderr, flush=True)
        bars.update(stages[stage], completed=done, total=total)
        for task in bars.tasks:
            if task.finished or (task.total is None and task.description != stage):
                bars.remove_task(stages.pop(task.description))

    with bars:
        yield report_progress
