"""How many classes of each preset fit each board: the table in docs/boards.md.

These are estimates, from the count that `ramscan build` makes before synthesis. It is exact for
block RAMs but low for logic. `--build` checks the figures of one board by building them.
"""

import argparse
import tempfile
from bisect import bisect_left

from ramscan.boards.build import build
from ramscan.boards.catalog import find_board, get_boards
from ramscan.boards.flow.sizing import Sizing
from ramscan.golden import AdaptiveWindow, Hardware, InputError, preset
from ramscan.golden.design import MAX_CLASSES
from ramscan.golden.presets import PRESETS

BOARDS = [name for name in get_boards() if not name.endswith("-v3.1")]


def create_full_rate_hardware(board: str) -> Hardware:
    """Return options for one window per clock cycle; the build may still shorten the lines."""
    return Hardware(fold=1, read_latency=find_board(board).family.read_latency)


def estimate_max_classes(name: str, board: str) -> int:
    def is_too_many(classes: int) -> bool:
        return not Sizing(find_board(board), preset(name, classes), "link", ["fold"]).can_fit(
            create_full_rate_hardware(board)
        )

    return bisect_left(range(1, MAX_CLASSES + 1), True, key=is_too_many)


def find_max_built_classes(name: str, board: str, estimate: int) -> int:
    """Return the largest class count, up to `estimate`, whose build succeeds."""
    for classes in range(estimate, 0, -1):
        try:
            with tempfile.TemporaryDirectory() as directory:
                build(
                    AdaptiveWindow(preset(name, classes)),
                    board,
                    directory,
                    create_full_rate_hardware(board),
                )
        except InputError:
            continue
        return classes
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESETS, action="append", help="by default, all")
    parser.add_argument("--build", choices=BOARDS, metavar="BOARD", help="takes minutes or hours")
    options = parser.parse_args()
    print("| Preset |", " | ".join(f"`{board}`" for board in BOARDS), "|")
    print("|---" * (1 + len(BOARDS)) + "|")
    for name in options.preset or PRESETS:
        cells = {board: estimate_max_classes(name, board) for board in BOARDS}
        if board := options.build:
            cells[board] = f"{find_max_built_classes(name, board, cells[board])}, built"
        print(f"| `{name}` |", " | ".join(map(str, cells.values())), "|", flush=True)


if __name__ == "__main__":
    main()
