"""Thresholds from a small decision tree, which quantiles can miss, and cheaper ones for logic."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ...settings.features import Features, Quantised

_MAX_VALUES, _MAX_ROWS, _MIN_CLASS_ROWS = 1 << 19, 1 << 15, 64
_MAX_LEAVES = 32
_MAX_MOVED, _MAX_MOVED_TAIL = 0.005, 0.03  # of all the samples, and of those beyond a threshold


def find_tree_thresholds(values: NDArray[Any], targets: NDArray[Any]) -> dict[int, list[float]]:
    """Return thresholds by feature index, in the order that the tree chose them."""
    is_regression = targets.dtype.kind == "f"
    rows = _select_rows(np.zeros_like(targets) if is_regression else targets, values.shape[1])
    values, targets = np.nan_to_num(values[rows].astype(np.float64), nan=-np.inf), targets[rows]
    # Minimum description length: a split must save more bits than it takes to name it.
    limits = {"min_impurity_decrease": np.log2(values.size) / len(values), "random_state": 0}
    tree = DecisionTreeRegressor() if is_regression else DecisionTreeClassifier(criterion="entropy")
    ranks = rankdata(values, "dense", axis=0).astype(np.float32)  # trees round to float32
    nodes = tree.set_params(max_leaf_nodes=_MAX_LEAVES, **limits).fit(ranks, targets).tree_
    thresholds: dict[int, list[float]] = {}
    for feature, rank in zip(nodes.feature.tolist(), nodes.threshold, strict=True):
        if feature >= 0:
            below, above = np.unique(values[:, feature])[int(rank) - 1 : int(rank) + 1].tolist()
            if below > -np.inf:  # missing values get their own threshold anyway
                thresholds.setdefault(feature, []).append(below / 2 + above / 2)
    return thresholds


def round_thresholds(features: Features, values: Quantised) -> list[int]:
    """Return the thresholds of `features`, rounded so that comparators ignore more low bits.

    Each moves past only a few of the (count, features) `values`.
    """
    ordered = np.sort(values[:: 1 + len(values) // _MAX_ROWS], axis=0).T
    rounded = []
    for feature, threshold in zip(features.sources, features.bit_thresholds.tolist(), strict=True):
        column = ordered[feature]
        rank = int(column.searchsorted(threshold))
        slack = int(min(_MAX_MOVED * len(column), _MAX_MOVED_TAIL * min(rank, len(column) - rank)))
        low = int(column[rank - slack - 1]) if rank else threshold - 1
        high = int(column[rank + slack]) if rank < len(column) else threshold
        shift = (low ^ high).bit_length() - 1  # the integer in (low, high] with most zeros
        rounded.append(high >> shift << shift)
    return rounded


def _select_rows(labels: NDArray[Any], feature_count: int) -> NDArray[np.intp]:
    """Return the indices of all of a rare class, and of a random subset of a large one."""
    classes, random = np.unique(labels), np.random.default_rng(0)
    limit = max(min(_MAX_VALUES // feature_count, _MAX_ROWS) // len(classes), _MIN_CLASS_ROWS)
    return np.concatenate(
        [random.permutation(np.flatnonzero(labels == label))[:limit] for label in classes]
    )
