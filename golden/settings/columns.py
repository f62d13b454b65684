"""Conversion of arrays and DataFrames, with missing values and categories, to numbers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.checks import to_array
from ...support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Categories = tuple[tuple[str, ...] | None, ...]


def is_numeric_table(samples: Any) -> bool:
    """Return whether every column of `samples` has one of NumPy's numeric dtypes."""
    dtypes = set(samples.dtypes) if hasattr(samples, "columns") else [np.asarray(samples).dtype]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in dtypes)


def is_mostly_numeric(values: ArrayLike) -> bool:
    """Return whether a column, with NaN for its text cells, holds measurements and not codes."""
    numbers = np.extract(~np.isnan(values), values)
    is_continuous = len(np.unique(numbers)) > 10 or bool((np.modf(numbers)[0]).any())
    return is_continuous and len(numbers) >= 0.75 * np.size(values)


def to_dataframe(samples: Any) -> pd.DataFrame:
    import pandas as pd

    if isinstance(samples, pd.DataFrame):
        return samples
    array = np.asarray(samples, object)
    if array.ndim != 2:
        raise InputError(f"samples must be shaped (count, features), not {array.shape}")
    return pd.DataFrame(array, columns=getattr(samples, "columns", None))


def convert_samples(
    samples: Any, categories: Categories = (), names: Sequence[str] = ()
) -> NDArray[Any]:
    """Return `samples` as numbers. A category becomes its index, and NaN if unseen or missing."""
    if not hasattr(samples, "columns") and not categories:
        try:
            return to_array("samples", samples)
        except InputError:
            if not isinstance(samples, np.ndarray | list) or np.array(samples, object).ndim != 2:
                raise
    elif not categories and is_numeric_table(samples):
        array = np.asarray(samples)
        return to_array("samples", array.astype(float) if array.dtype == object else array)
    frame = to_dataframe(samples)
    if categories and frame.shape[1] != len(categories):
        raise InputError(f"samples must be shaped (count, {len(categories)}), not {frame.shape}")
    values = np.empty(frame.shape)
    for index, (name, column) in enumerate(frame.items()):
        if categories and (known := categories[index]) is not None:
            codes, keys = factorize_column(column)
            indices = {key: code for code, key in enumerate(known)}
            known_codes = np.array([*(indices.get(key, np.nan) for key in keys), np.nan])
            values[:, index] = known_codes[codes]
            continue
        try:
            values[:, index] = convert_column(column)
        except (TypeError, ValueError) as error:
            name = names[index] if index < len(names) else name
            raise InputError(f"column {name!r} must hold numbers: {error}") from None
    return values


def convert_column(column: pd.Series) -> NDArray[np.float64]:
    """Return `column` as floats, with NaN for missing values. Times become seconds."""
    if column.dtype.kind in "mM":
        ticks = column.dt.as_unit("ms").array.view("i8")
        return np.where(column.isna(), np.nan, ticks / 1000)
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
    return column.to_numpy(np.float64, na_value=np.nan)


def factorize_column(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """Return the distinct values of `column` as sorted text, and each row's index (-1: missing)."""
    if column.dtype == object:  # its values may be unhashable
        column = column.map(format_category, na_action="ignore")
    codes, distinct = column.factorize()
    keys, indices = np.unique(np.array(list(map(format_category, distinct)), object), False, True)
    return np.append(indices, -1)[codes], keys.tolist()


def format_category(value: Any) -> str:
    """Return the text of a category. 1.0 and True equal 1, since one NaN makes a column floats."""
    is_number = isinstance(value, float | np.floating | bool | np.bool_)
    return str(int(value) if is_number and float(value).is_integer() else value)
