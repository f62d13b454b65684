"""Samples in CSV, TSV and Parquet files, as DataFrames; see docs/tables.md."""

import re
import reprlib
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..golden.settings.features import Features
from ..golden.settings.sample_schema import SampleSchema
from ..support.errors import InputError, prefix_errors
from .delimited import TextTable, find_columns, normalize_name, read_delimited
from .numbers import parse_number

if TYPE_CHECKING:
    import pandas as pd

TABLE_FILE_SUFFIXES = ".csv", ".tsv", ".txt", ".parquet"
_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


class SampleTable:
    """A table file. `headings` are names that its header may have, which help to find it."""

    def __init__(self, path: Path, headings: list[str]) -> None:
        self.path = path
        self.source: TextTable | pd.DataFrame
        if path.suffix.lower() == ".parquet":
            self.source = _read_parquet(path, headings)
            self.header, self.shape = list(map(str, self.source.columns)), self.source.shape
        else:
            self.source = read_delimited(path, headings, guess_header=True)
            self.header, self.shape = self.source.header or [], self.source.cells.shape
        if not self.shape[0]:
            raise InputError(f"{path} has no rows of samples")

    def read_features(self, target: str, features: Features | None = None) -> Any:
        """Return the columns that `features` names, or else every named one but `target`."""
        import pandas as pd

        schema = (features and features.sample_schema) or SampleSchema()
        with prefix_errors(self.path):
            indices = self._require_columns(schema.columns) or self._list_features(target)
            if features and len(indices) != features.count:
                raise InputError(
                    f"the model takes {features.count:,} columns by position, not {len(indices):,}"
                )
            columns = {}
            for position, index in enumerate(indices):
                categories = schema.categories[position] if schema.categories else None
                columns[position] = self._read_column(index, categories, allow_text=not features)
        frame = pd.DataFrame(columns, copy=False)
        if self.header and (schema.columns or not features):
            frame.columns = list(schema.columns) or [self.header[index] for index in indices]
        return frame

    def read_targets(self, target: str, is_numeric: bool) -> NDArray[Any]:
        """Return the column `target`: floats if `is_numeric`, and otherwise as it is stored."""
        with prefix_errors(self.path):
            (index,) = self._require_columns((target,), "; name the target with `target=`")
            if isinstance(source := self.source, TextTable):
                values = source.parse_column(index) if is_numeric else source.cells[:, index]
                is_missing = np.isnan(values) if is_numeric else values == ""
            else:
                column = source.iloc[:, index]
                values, is_missing = np.array(column.tolist()), column.isna().to_numpy()
            if is_missing.any():
                row = int(is_missing.argmax())
                where = (
                    f"line {source.lines[row]}" if isinstance(source, TextTable) else f"row {row}"
                )
                raise InputError(f"{where} has no value in the column {target!r}")
        return values

    def _require_columns(self, names: tuple[str, ...], advice: str = "") -> list[int]:
        indices = find_columns(self.header, names)
        if missing := [name for name, index in zip(names, indices, strict=True) if index is None]:
            found = (
                f"its columns are {reprlib.repr(self.header)}"
                if self.header
                else "it has no header"
            )
            raise InputError(f"no column is headed {reprlib.repr(missing)[1:-1]}: {found}{advice}")
        return [index for index in indices if index is not None]

    def _list_features(self, target: str) -> list[int]:
        """Return the indices of the feature columns. Leading unnamed ones are an index."""
        if not self.header:
            return list(range(self.shape[1]))
        (target_index,), indices = find_columns(self.header, [target]), []
        for index, name in enumerate(self.header):
            if index == target_index:
                continue
            if not _UNNAMED.fullmatch(name):
                indices.append(index)
            elif (
                indices and isinstance(self.source, TextTable) and self.source.cells[:, index].any()
            ):
                raise InputError(f"column {index + 1} has values but no heading")
        if not indices:
            raise InputError(f"it has no column of features besides {target!r}")
        name, count = Counter(self.header[index] for index in indices).most_common(1)[0]
        if count > 1:
            raise InputError(f"several columns are headed `{name}`")
        return indices

    def _read_column(self, index: int, categories: tuple[str, ...] | None, allow_text: bool) -> Any:
        if not isinstance(self.source, TextTable):
            return self.source.iloc[:, index]
        if categories is None:
            return self.source.parse_column(index, allow_text)
        # A category may be spelled in another case or spacing, or as 1.0 for 1.
        known = {normalize_name(key): key for key in categories} | {key: key for key in categories}
        cells = self.source.cells[:, index].tolist()
        values = {
            cell: known.get(cell) or known.get(normalize_name(cell)) or parse_number(cell)
            for cell in set(cells)
        }
        return np.array([values[cell] for cell in cells], object)


def _read_parquet(path: Path, headings: list[str]) -> pd.DataFrame:
    import pandas as pd
    import pyarrow as pa

    with path.open("rb") as file:
        try:
            frame = pd.read_parquet(file)
        except (pa.ArrowException, OSError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{path}: not a readable Parquet file: {cause}") from None
    levels = [name for name in frame.index.names if name in headings and name not in frame]
    return frame.reset_index(levels or None, drop=not levels).reset_index(drop=True)
