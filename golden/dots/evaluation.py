"""Class separability of features: the Mahalanobis distance and K-means segmentation."""

import warnings
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.checks import check_choice, check_integer, to_array
from ...support.errors import InputError
from ...support.validation import require_real, validate_argument

RIDGE = 1e-6
MAX_CLUSTERS = 64
SCALINGS = ("none", "root", "standard")
# A feature with a smaller standard deviation is constant up to rounding error.
_MIN_STD = 1e-6
_SAMPLE_SIZE = 8192
# On the nine-texture mosaic as few as one initialization in four finds the best clusters.
_INITIALIZATIONS = 30
_BATCH_SIZE = 1 << 15


def mahalanobis_distance(first: ArrayLike, second: ArrayLike, ridge: float = RIDGE) -> float:
    """Return the distance between two (samples, features) clusters, under their mean covariance.

    `ridge` keeps a zero-variance direction, which a pseudo-inverse would drop even if it
    separated the clusters perfectly. Features are standardised first, so their units do not matter.
    """
    ridge = validate_argument("ridge", Annotated[float, require_real(1e-12, 1)], ridge)
    x, y = (validate_features("a cluster", cluster, 2).astype(float) for cluster in (first, second))
    if x.shape[1] != y.shape[1] or min(len(x), len(y)) < 2:
        raise InputError(
            "each cluster needs two samples or more of the same features, "
            f"but their shapes are {x.shape} and {y.shape}"
        )
    std = np.concatenate([x, y]).std(axis=0)
    varies = std > _MIN_STD
    if not varies.any():
        return 0.0
    x, y = x[:, varies] / std[varies], y[:, varies] / std[varies]
    difference = x.mean(axis=0) - y.mean(axis=0)
    covariance = (np.cov(x.T) + np.cov(y.T)) / 2 + ridge * np.eye(len(difference))
    return float(np.sqrt(difference @ np.linalg.solve(covariance, difference)))


def cluster_features(
    features: ArrayLike, clusters: int, scaling: str = "standard", seed: int = 0
) -> NDArray[np.uint8]:
    """Return each pixel's K-means cluster for (rows, columns, features), 0 being the largest.

    The best of 30 initializations is fitted to a sample of the pixels. `scaling` is "root" for dot
    features, "standard" (z-scores) for features in mixed units, or "none".
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    array = validate_features("features", features, 3)
    pixels = array.reshape(-1, array.shape[-1])
    clusters = check_integer("clusters", clusters, 1, min(MAX_CLUSTERS, len(pixels)))
    seed = check_integer("seed", seed, 0, 2**32 - 1)
    if check_choice("scaling", scaling, SCALINGS) == "root" and pixels.min() < 0:
        raise InputError(f'scaling="root" needs non-negative features, not {pixels.min():g}')
    count = min(_SAMPLE_SIZE, len(pixels))
    sample = pixels[np.random.default_rng(seed).choice(len(pixels), count, replace=False)]
    mean, std = sample.mean(axis=0, dtype=float), sample.std(axis=0, dtype=float)
    gain = (std > _MIN_STD) / np.maximum(std, _MIN_STD)

    def scale_features(values: NDArray[Any]) -> NDArray[np.float32]:
        values = values.astype(np.float32, copy=False)
        if scaling == "standard":
            return (values - mean.astype(np.float32)) * gain.astype(np.float32)
        return np.sqrt(values) if scaling == "root" else values

    labels = np.empty(len(pixels), np.uint8)
    sizes = np.zeros(clusters, int)
    # One thread makes the result deterministic.
    # A constant image has fewer distinct clusters than requested, which is correct.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        kmeans = KMeans(clusters, n_init=_INITIALIZATIONS, random_state=seed)
        kmeans.fit(scale_features(sample))
        for start in range(0, len(pixels), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            labels[batch] = kmeans.predict(scale_features(pixels[batch]))
            sizes += np.bincount(labels[batch], minlength=clusters)
    ranks = np.argsort(np.argsort(-sizes, kind="stable")).astype(np.uint8)
    return ranks[labels].reshape(array.shape[:2])


def match_labels(labels: ArrayLike, truth: ArrayLike) -> NDArray[np.int64]:
    """Relabel `labels` one to one, to maximize agreement with `truth`.

    Unmatched clusters become -1.
    """
    from scipy.optimize import linear_sum_assignment

    actual, expected = to_array("labels", labels), to_array("truth", truth)
    if actual.shape != expected.shape or actual.size == 0:
        raise InputError(f"labels is shaped {actual.shape}, but truth is shaped {expected.shape}")
    clusters, classes = np.unique(actual), np.unique(expected)
    if expected.dtype.kind == "f" or classes[0] < 0 or max(len(clusters), len(classes)) > 256:
        raise InputError("truth must hold non-negative integers, with at most 256 distinct values")
    cluster_indices = np.searchsorted(clusters, actual)
    pairs = cluster_indices * len(classes) + np.searchsorted(classes, expected)
    overlaps = np.bincount(pairs.ravel(), minlength=len(clusters) * len(classes))
    matched, matched_classes = linear_sum_assignment(
        overlaps.reshape(len(clusters), -1), maximize=True
    )
    relabeling = np.full(len(clusters), -1)
    relabeling[matched] = classes[matched_classes]
    return relabeling[cluster_indices]


def segmentation_accuracy(labels: ArrayLike, truth: ArrayLike) -> float:
    """Return the pixel accuracy under the best one-to-one matching of `labels` to `truth`."""
    return float(np.mean(match_labels(labels, truth) == np.asarray(truth)))


def validate_features(name: str, value: ArrayLike, dimensions: int) -> NDArray[Any]:
    array = to_array(name, value)
    if array.ndim != dimensions or array.size == 0:
        axes = "samples" if dimensions == 2 else "rows, columns"
        raise InputError(f"{name} must be shaped ({axes}, features), not {array.shape}")
    if not np.isfinite([array.min(), array.max()]).all():
        raise InputError(f"{name} must not hold NaN or infinite values")
    return array
