"""The reader of CSV and TSV files, as spreadsheets save them."""

import bz2
import csv
import gzip
import lzma
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..golden.settings.columns import is_mostly_numeric
from ..support.errors import InputError
from .numbers import find_decimal_mark, parse_number, parse_numbers
from .tables import unescape_cell

DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DELIMITERS = ",;\t|"
_PREVIEW_ROWS, _BATCH_ROWS = 40, 64
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_LOCAL_DATE = re.compile(
    rf"(\d\d?[/.-]\d\d?[/.-]|\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?, )"
    r"(\d\d){1,2}( [\d:]+( [ap]m)?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TextTable:
    """The (rows, columns) text `cells` of a file, and each row's line number."""

    header: list[str] | None
    cells: NDArray[Any]
    lines: list[int]
    delimiter: str

    def parse_column(self, index: int, allow_text: bool = False) -> NDArray[Any]:
        """Return column `index` as floats, or with `allow_text` as objects if it is categorical."""
        cells = self.cells[:, index].tolist()
        mark = find_decimal_mark(cells[:1000]) or self._decimal_mark
        values, text_rows = parse_numbers(cells, mark or ("," if self.delimiter == ";" else "."))
        if len(text_rows):
            row = text_rows[0]
            if all(_LOCAL_DATE.fullmatch(cells[row]) for row in text_rows):
                raise self._create_error(row, index, "is a date; write dates as YYYY-MM-DD")
            if allow_text and not is_mostly_numeric(
                np.append(values[~np.isnan(values)], values[text_rows])
            ):
                return np.array([cell or None for cell in cells], object)
            raise self._create_error(row, index, "is not a number; correct it, or leave it empty")
        separator = "." if self.delimiter == ";" else ","
        row = next((row for row, cell in enumerate(cells) if separator in cell), 0)
        if not mark and separator in cells[row] and ":" not in cells[row]:
            cause = f"is ambiguous, as {separator!r} may mark decimals or thousands"
            raise self._create_error(row, index, f"{cause}; save 4 decimals, or no separators")
        if np.isinf(values).any():
            raise self._create_error(int(np.isinf(values).argmax()), index, "is infinite")
        return values

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark of most columns, for one whose cells are all like 1,234."""
        marks = Counter(find_decimal_mark(column.tolist()) for column in self.cells[:1000].T)
        del marks[None]
        return max(marks, key=marks.__getitem__, default=None)

    def _create_error(self, row: int, index: int, cause: str) -> InputError:
        name = self.header[index] if self.header else index + 1
        cell = self.cells[row, index]
        return InputError(f"line {self.lines[row]}, column {name!r}: {cell!r} {cause}")


def find_columns(header: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Return each name's index in `header`. Case matters only between `names` that differ in it."""
    indices: dict[str, list[int]] = {}
    for index, heading in enumerate(header):
        indices.setdefault(normalize_name(heading), []).append(index)
    found, name_counts = [], Counter(map(normalize_name, names))
    for name in names:
        matches = indices.get(key := normalize_name(name), [])
        if name_counts[key] > 1:
            matches = [index for index in matches if header[index].strip() == name.strip()]
        if len(matches) > 1:
            raise InputError(f"several columns are headed `{name}`")
        found.append(matches[0] if matches else None)
    return found


def read_delimited(path: Path, headings: Collection[str], guess_header: bool = False) -> TextTable:
    """Read a UTF-8 file delimited by commas, semicolons, tabs or bars. No cell is converted.

    The header is the first row with the most of `headings`, which also identifies the delimiter.
    Failing that, with `guess_header`, it is the first full row, unless that has only numbers.
    Titles above the header, repeats of it, blank rows and spaces around cells are dropped.
    """
    try:
        delimiter, header, header_line = _find_header(path, headings, guess_header)
        lines: list[int] = []
        batches = []
        for batch in batched(_parse_rows(path, delimiter, strict=True), _BATCH_ROWS, strict=False):
            rows = {
                n: row for n, row in batch if n > header_line and (row != header or len(row) < 2)
            }
            for line, row in rows.items():
                if header and len(row) > len(header):
                    raise InputError(
                        f"{path}: line {line} has {len(row)} cells, but the header has "
                        f"{len(header)}; put quotes around a cell that contains {delimiter!r}"
                    )
            width = max(map(len, [header or [""], *rows.values()]))
            padded = [row + [""] * (width - len(row)) for row in rows.values()]
            batches.append(np.array(padded, "T").reshape(-1, width))
            lines += rows
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}") from None
    cells = np.zeros((len(lines), max((batch.shape[1] for batch in batches), default=1)), "T")
    end = len(lines)
    while batches:
        block = batches.pop()
        cells[end - len(block) : end, : block.shape[1]] = block
        end -= len(block)
    return TextTable(header, cells, lines, delimiter)


def _find_header(
    path: Path, headings: Collection[str], guess_header: bool
) -> tuple[str, list[str] | None, int]:
    """Return the delimiter, the header if there is one, and the last line before the data."""
    previews = {key: list(islice(_parse_rows(path, key), _PREVIEW_ROWS)) for key in _DELIMITERS}
    keys = set(map(normalize_name, headings))
    candidates = [
        (-count, len(row) == 1, line, -len(row), _DELIMITERS.index(delimiter), row)
        for delimiter, rows in previews.items()
        for line, row in rows
        if (count := len(keys.intersection(map(normalize_name, row))))
    ]
    if candidates:
        _, _, line, _, rank, row = min(candidates)
        return _DELIMITERS[rank], row, line
    widths = {
        key: int(np.median([len(row) for _, row in rows] or 0)) for key, rows in previews.items()
    }
    # Decimal commas also split a row, so any other delimiter that does so takes precedence.
    delimiter = next((key for key in "\t;|" if widths[key] > 1), ",")
    for line, row in previews[delimiter] if guess_header else ():
        if sum(map(bool, row)) > widths[delimiter] / 2:
            has_text = any(parse_number(c) is None and parse_number(c, ",") is None for c in row)
            names = [cell for cell in row if cell]
            is_header = has_text or (len(names) > 2 and names == list(map(str, range(len(names)))))
            return (delimiter, row, line) if is_header else (delimiter, None, line - 1)
    return delimiter, None, 0


def _parse_rows(
    path: Path, delimiter: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each row that is not blank, without trailing blanks."""
    with closing(_read_lines(path)) as file:
        lines = (unicodedata.normalize("NFC", f"{line.rstrip()}\n") for line in file)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
        for row in reader:
            if "\0" in (joined := "".join(row)):
                raise UnicodeError
            cells = list(map(str.strip, row))
            if "'" in joined or "=" in joined:
                cells = list(map(unescape_cell, cells))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells


def _read_lines(path: Path) -> Generator[str]:
    """Yield the lines of `path`, decompressed if its suffix says so."""
    with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rt", encoding="utf-8-sig") as file:
        try:
            yield from file
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{path}: not a readable {path.suffix} file: {error}") from None


def normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
