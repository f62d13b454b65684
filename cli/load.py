"""`ramscan load` and `ramscan counts`."""

import json
from typing import Annotated

import typer

from ..boards.protocol.records import DEFAULT_BAUD
from .common.board_options import Baud, SerialPort
from .common.options import ModelFile


def load(
    model_file: ModelFile,
    port: SerialPort,
    baud: Baud = DEFAULT_BAUD,
    width: Annotated[int | None, typer.Option(help="Set the pixels in each line of video.")] = None,
    height: Annotated[int | None, typer.Option(help="Set the lines in each frame.")] = None,
    endless: Annotated[
        bool | None,
        typer.Option("--endless/--frames", help="Take frames as strips of a line camera's web."),
    ] = None,
) -> None:
    """Replace a running board's tables and thresholds with a model's.

    The bitstream must be of the model's design. The board keeps them until it loses power.
    """
    from ..golden import AdaptiveWindow
    from ..workflows.engines import load_board
    from .common.progress import show_progress

    model = AdaptiveWindow.load(model_file)
    with show_progress() as progress:
        size = load_board(
            model, port, baud=baud, width=width, height=height, endless=endless, progress=progress
        )
    print(f"Loaded {model_file} into the board on {port}")
    if size:
        print("It expects frames {} wide and {} high".format(*size))


def counts(
    model_file: ModelFile,
    port: SerialPort,
    baud: Baud = DEFAULT_BAUD,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Show how many results of each class a running board found in its last frame.

    The model gives the design and the classes' names. The board's tables stay as they are.
    """
    from ..boards.host.line import SerialLine
    from ..boards.host.link_driver import LinkDriver
    from ..golden import AdaptiveWindow
    from ..media.results import get_label_names

    design = AdaptiveWindow.load(model_file).design
    with LinkDriver(SerialLine(port, baud), design) as board:
        found = board.label_counts()
    names, grey = get_label_names(design)
    classes = dict(zip(names, found.classes, strict=False))
    if as_json:
        print(json.dumps(found._asdict() | {"classes": classes}))
    else:
        shown = ", ".join(f"{name} {n:,}" for name, n in [*classes.items(), (grey, found.unknown)])
        print(f"Frames scanned: {found.frames:,}. Results in the last: {shown}")
