"""A streaming writer of tables as CSV or JSON files."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..support.errors import InputError
from ..support.files import stage_file

TABLE_SUFFIXES = ".csv", ".json"
Rows = Iterable[Sequence[Any]]
# Text that already starts with apostrophes gets one more, so that reading it back is exact.
_FORMULA = re.compile(r"'*\s*[=+@-]")


@contextmanager
def table_writer(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Rows], None]]:
    """Yield a function that adds rows to `path`, which is replaced only if the block succeeds."""
    if (suffix := path.suffix.lower()) not in TABLE_SUFFIXES:
        raise InputError(f"cannot write {path}: a list goes in a .csv or .json file")
    with (
        stage_file(path) as staged_path,
        staged_path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        if suffix == ".csv":
            csv.writer(file).writerow(columns)
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            yield lambda rows: writer.writerows(map(_escape_cell, row) for row in rows)
            return
        separator = ""

        def add_rows(rows: Rows) -> None:
            nonlocal separator
            for row in rows:
                record = json.dumps(dict(zip(columns, row, strict=True)), default=str)
                file.write(f"{separator}\n{record}")
                separator = ","

        file.write("[")
        yield add_rows
        file.write("\n]\n")


def _escape_cell(value: Any) -> Any:
    """Prefix text that a spreadsheet would run as a formula."""
    if isinstance(value, Path | str) and _FORMULA.match(str(value)):
        return f"./{value}" if isinstance(value, Path) else f"'{value}"
    return value


def unescape_cell(cell: str) -> str:
    """Undo `_escape_cell`, and `="007"`, with which other programs keep a cell as text."""
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:].strip()
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell
