"""What the commands that label files share: the choice of engine, and the list of bad files."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from .messages import format_message
from .options import EngineName, Simulator

if TYPE_CHECKING:
    from ...golden import AdaptiveWindow, Engine
    from ...support.progress import Progress


def open_engine_from_flags(
    model: AdaptiveWindow,
    images: Iterable[Path],
    engine: EngineName,
    simulator: Simulator,
    port: str | None,
    baud: int,
    progress: Progress,
) -> AbstractContextManager[Engine]:
    """Call `open_engine` with a command's flags."""
    from ...support.errors import InputError
    from ...workflows.engines import open_engine

    if port is not None and engine is EngineName.rtl:
        raise InputError("give --port for a board or --engine rtl for a simulation, not both")
    name = simulator.value if engine is EngineName.rtl else None
    return open_engine(model, images, simulator=name, port=port, baud=baud, progress=progress)


def exit_on_failures(failures: list[str]) -> None:
    for failure in failures:
        print("ramscan:", *format_message(failure).splitlines(), file=sys.stderr)
    if failures:
        raise typer.Exit(1)
