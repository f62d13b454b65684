"""Target encoding: a column's categories become integers in the order of a target statistic."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...support.errors import InputError
from ..settings.columns import (
    Categories,
    convert_column,
    factorize_column,
    is_mostly_numeric,
    is_numeric_table,
    to_dataframe,
)

_SMOOTHING = 10  # the weight of the overall mean in a category's statistic, in samples
# Among many categories, a rare one's statistic would only memorize its samples' targets.
_MANY_CATEGORIES, _MIN_SUPPORT = 32, 10


def find_categories(samples: Any) -> Categories:
    """Return each column's sorted categories, or None for numbers. Empty if all are numbers."""
    if is_numeric_table(samples):
        return ()
    categories = tuple(_list_categories(column) for _, column in to_dataframe(samples).items())
    return categories if any(keys is not None for keys in categories) else ()


def _list_categories(column: Any) -> tuple[str, ...] | None:
    import pandas as pd

    if not isinstance(column.dtype, pd.CategoricalDtype):
        try:
            convert_column(column)
        except (TypeError, ValueError) as error:
            if is_mostly_numeric(pd.to_numeric(column.dropna().astype(str), errors="coerce")):
                raise InputError(
                    f"column {column.name!r} mixes numbers and text ({error}); use NaN for "
                    'missing values, or astype("category")'
                ) from None
        else:
            return None
    return tuple(factorize_column(column)[1])


def order_categories(
    values: NDArray[Any], categories: Categories, targets: NDArray[Any], weights: NDArray[Any]
) -> Categories:
    """Recode the categorical columns of `values` in place, and return their new categories.

    `targets` holds floats or class indices. A rare category becomes a missing value.
    """
    ordered = list(categories)
    for index, keys in enumerate(categories):
        if keys is not None:
            is_present = ~np.isnan(values[:, index])
            codes = values[is_present, index].astype(np.intp)
            order = _sort_codes(codes, targets[is_present], weights[is_present])
            ranks = np.full(len(keys), np.nan)
            ranks[order] = np.arange(len(order))
            values[is_present, index] = ranks[codes]
            ordered[index] = tuple(keys[code] for code in order)
    return tuple(ordered)


def _sort_codes(codes: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Sort the frequent codes by mean target, or by their class frequencies' first component."""
    if not len(codes):
        return codes
    weights = weights / min(weights.mean(), 1)
    support = np.bincount(codes, weights)
    is_few = np.count_nonzero(support) <= min(_MANY_CATEGORIES, weights.sum() / 2)
    frequent = np.flatnonzero(support > 0 if is_few else support >= _MIN_SUPPORT)
    if len(frequent) < 2:
        return frequent
    outputs = [targets] if targets.dtype.kind == "f" else targets == np.unique(targets)[:, None]
    residuals = [
        np.bincount(codes, weights * (output - np.average(output, weights=weights)))[frequent]
        for output in outputs
    ]
    means = np.transpose(residuals) / (support[frequent, None] + _SMOOTHING)
    axis = np.linalg.svd(means * np.sqrt(support[frequent, None]), full_matrices=False)[2][0]
    return frequent[np.argsort(means @ axis * np.copysign(1, axis[-1]), stable=True)]
