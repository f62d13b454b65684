"""`ramscan virtual-board`."""

import os
import sys
from contextlib import suppress

from .common.core_source import CoreSource, add_core_source_options


@add_core_source_options
def virtual_board(source: CoreSource) -> None:
    """Simulate a board, serial link included, and print the port to give to `--port`.

    It serves one host after another until Ctrl-C.
    """
    from ..support.errors import ToolError

    if os.name != "posix":
        raise ToolError("the virtual board needs a pseudo-terminal; on Windows, run it under WSL")

    from ..sim.virtual_board import VirtualBoard
    from .common.progress import show_progress

    with show_progress() as progress:
        board = VirtualBoard(source.model, source.hardware, progress=progress)
    with suppress(KeyboardInterrupt), board:
        print(board.port, flush=True)
        print("The virtual board is running. Ctrl-C stops it.", file=sys.stderr)
        board.wait_until_closed()
