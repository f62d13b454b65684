"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class EngineName(StrEnum):
    golden = "golden"
    rtl = "rtl"


class Simulator(StrEnum):
    compiled = "compiled"
    amaranth = "amaranth"


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `ramscan train`.")]
Labelled = Annotated[
    Path,
    typer.Argument(
        metavar="DIRECTORY",
        help="Holds an image, a video or a directory of them per class. With `--mask`, the images. "
        "Or a table of samples, or with `--labels` a .npy file of them.",
    ),
]
LabelsFile = Annotated[
    Path | None,
    typer.Option(
        "--labels",
        metavar="FILE",
        help="Each sample's label: a .npy array, or text with one on each line.",
        rich_help_panel="Samples",
    ),
]
Masks = Annotated[
    Path | None,
    typer.Option(
        "--mask",
        metavar="MASKS",
        help="The image's mask, with an integer or colour per class, or a directory of masks.",
    ),
]
MaskClasses = Annotated[
    list[str] | None,
    typer.Option(
        "--class",
        metavar="NAME=VALUE",
        help="Name an integer or colour of the masks; repeat for each class.",
    ),
]
Unpainted = Annotated[
    str | None,
    typer.Option(
        metavar="VALUE", help="The masks' integer or colour for unlabeled pixels, or `none`."
    ),
]
Bits = Annotated[
    int | None,
    typer.Option(
        min=8, max=16, metavar="N", help="The bits in use in 16-bit files that do not declare them."
    ),
]
EngineOption = Annotated[
    EngineName, typer.Option(help="The software model (golden) or the simulated circuit (rtl).")
]
SimulatorOption = Annotated[
    Simulator,
    typer.Option(help="compiled is fast; amaranth is Amaranth's own, and slow."),
]


def refuse_options(reason: str, **options: object) -> None:
    """Raise `InputError` if any of these options was given, since it would have no effect."""
    from ...golden import InputError

    for name, value in options.items():
        if value is not None and value is not False:
            flag = "class" if name == "classes" else name.replace("_", "-")
            raise InputError(f"--{flag} {reason}")


def parse_class_options(options: list[str] | None) -> dict[str, str]:
    """Map each class name to its mask value, from `--class NAME=VALUE` options."""
    from ...golden import InputError

    values: dict[str, str] = {}
    for option in options or []:
        name, _, value = option.rpartition("=")
        if not name:
            raise InputError(f"--class takes NAME=VALUE, such as brick=#ff0000, not {option!r}")
        if name in values:
            raise InputError(f"--class {option} repeats a name")
        values[name] = value
    return values
