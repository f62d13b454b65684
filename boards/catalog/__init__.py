"""The boards. Each module here lists some in `BOARDS`, so a new board is one new file."""

import importlib
import pkgutil

from ...support.checks import check_choice
from ..flow.board import Board


def get_boards() -> dict[str, Board]:
    modules = (
        importlib.import_module(f".{module.name}", __name__)
        for module in pkgutil.iter_modules(__path__)
    )
    return {board.name: board for module in modules for board in module.BOARDS}


def find_board(name: str) -> Board:
    boards = get_boards()
    return boards[check_choice("board", name.lower(), boards)]
