"""Columns of text cells as numbers, in the notations that spreadsheets save."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MISSING = {"", "na", "n/a", "nan", "null", "none", "?", "-", "#n/a", "<na>"}
_MISSING |= {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}  # a formula gave no value
_CONSTANTS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_MISSING, np.nan)
# Currency symbols, and the spaces and apostrophes that group digits or mark a cell as text.
_DECORATION = re.compile(r"[$€£¥]|^'|(?<=\d)[\s'\u2019](?=\d{3}(?!\d))|\s(?=[%$€£¥])")
_GROUPED = {
    mark: re.compile(
        rf"[+-]?[1-9]\d{{0,2}}(\{separator}\d{{2,3}})*\{separator}\d{{3}}(\{mark}\d*)?"
    )
    for mark, separator in (".,", ",.")
}
_ACCOUNTING_NEGATIVE = re.compile(r"^\((.+)\)$|^(.+)-$")
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([T ][\d:.+-]+Z?)?")


def parse_number(cell: str, decimal_mark: str = ".") -> float | None:
    """Return the value of `cell`: NaN if it is missing, and None if it is text.

    A boolean is 0 or 1, a percentage a fraction, and an ISO date seconds since 1970.
    """
    if (constant := _CONSTANTS.get(cell.casefold())) is not None:
        return constant
    with suppress(ValueError):
        if _ISO_DATE.fullmatch(cell):
            time = datetime.fromisoformat(cell.replace("/", "-"))
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        text = (
            _DECORATION.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-").strip()
        )
        text = _ACCOUNTING_NEGATIVE.sub(r"-\1\2", text)
        text, exponent = (text[:-1], "e-2") if text.endswith("%") else (text, "")
        separator = "," if decimal_mark == "." else "."
        if _GROUPED[decimal_mark].fullmatch(text):
            text = text.replace(separator, "")
        if separator not in text and "_" not in text:
            return float(text.replace(",", ".") + exponent)
    return None


def find_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark of the first cell that is a number under only one of "." and ","."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark in ".," if parse_number(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def parse_numbers(cells: list[str], decimal_mark: str) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Return the values of `cells`, with NaN for text, and the indices of the text cells."""
    joined = "".join(cells)
    if "_" not in joined and (decimal_mark == "." or "." not in joined):
        with suppress(ValueError):  # the usual case, many times faster
            texts = cells if decimal_mark == "." else [cell.replace(",", ".") for cell in cells]
            return np.array([float(text or "nan") for text in texts]), np.empty(0, np.intp)
    distinct = {cell: parse_number(cell, decimal_mark) for cell in set(cells)}
    values = [distinct[cell] for cell in cells]
    return np.array(values, np.float64), np.flatnonzero([value is None for value in values])
