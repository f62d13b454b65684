"""The options that trade recall against false positives, which `train` and `adjust` share."""

from typing import Annotated

import typer

from ...support.errors import InputError

_PANEL = "Thresholds"
Threshold = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="For two classes, the margin that the second needs. Higher marks less.",
        rich_help_panel=_PANEL,
    ),
]
Offsets = Annotated[
    list[str] | None,
    typer.Option(
        "--offset",
        metavar="CLASS=N",
        help="Set what is added to a class's response; repeat for others.",
        rich_help_panel=_PANEL,
    ),
]
AlarmCount = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="The marked results in a frame that raise the core's alarm; 0 is off.",
        rich_help_panel=_PANEL,
    ),
]
Reject = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=255,
        help="Mark a pixel unknown if its confidence is at most this over 256.",
        rich_help_panel=_PANEL,
    ),
]
Bleach = Annotated[
    int | None,
    typer.Option(
        min=0,
        help="Respond with the number of counters at or above this; 0 sums.",
        rich_help_panel=_PANEL,
    ),
]


def parse_offsets(options: list[str] | None) -> dict[str, int] | None:
    """Parse `--offset CLASS=N` options."""
    offsets = {}
    for option in options or []:
        name, _, value = option.rpartition("=")
        if not name or not value.strip().isdecimal():
            raise InputError(f"--offset takes CLASS=N, with N from 0 up, not {option!r}")
        offsets[name] = int(value)
    return offsets or None
