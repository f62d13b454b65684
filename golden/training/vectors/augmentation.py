"""Each epoch's batches: images are warped, and the rows of a small table get noise."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..mapping import Batch, Bins
from .candidates import CandidatePool, arrange_bits

type Loaders = Callable[[int], Sequence[Callable[[], Batch]]]

_WARPED_SAMPLES, _MAX_WARPED_COPIES = 480_000, 12  # in each epoch after the first
_PART_BYTES = 1 << 26
_MIN_RUN, _MAX_RUNS = 64, 32  # a run of samples shares one warp
# Standard deviations: of the affine matrix's entries, in radians, and in image sides.
_SHEAR, _ROTATION, _ELASTIC = 0.03, 0.05, 0.012
_ELASTIC_KNOTS = 5
_FULL_SIDE = 24  # from this many pixels on, every copy is warped
_NOISY_SAMPLES, _NOISY_VALUES = 4000, 1 << 22
_NOISE_WEIGHT = 20  # of a sample's noisy copies together
_NOISE, _MIN_INDEPENDENT_NOISE = 0.9, 0.4  # of the spread within a class
_CORRELATED_ROWS = 12  # among more features, a few samples estimate the correlations poorly


def split_batch(batch: Batch, part_count: int = 1) -> list[Batch]:
    """Cut `batch` into at least `part_count` parts, each of a bounded size."""
    part_count = max(part_count, -(-batch.bins.size // _PART_BYTES))
    parts = (np.array_split(array, part_count, axis=-1) for array in batch)
    return [Batch(*map(np.ascontiguousarray, part)) for part in zip(*parts, strict=True)]


def repeat_batch(pool: CandidatePool, batch: Batch) -> Loaders:
    """Return loaders of the same samples for every epoch."""
    parts = split_batch(batch._replace(bins=pool.apply_gates(batch.bins)))
    return lambda epoch: [part._replace for part in parts]


def warp_images(
    pool: CandidatePool, batch: Batch, shape: tuple[int, ...], shift: int, seed: int
) -> Loaders:
    """Return loaders of the images, moved by up to `shift` pixels and slightly deformed."""
    grid, parts = arrange_bits(len(batch.bins), shape), split_batch(batch)
    copy_count = min(max(_WARPED_SAMPLES // len(batch.targets), 1), _MAX_WARPED_COPIES)

    def load_copy(part: Batch, *key: int) -> Batch:
        random = np.random.default_rng([seed, *key])
        run_count = min(max(len(part.targets) // _MIN_RUN, 1), _MAX_RUNS)
        orders = np.array([_draw_warp(grid, shift, random) for _ in range(run_count)])
        return part._replace(bins=pool.apply_gates(part.bins, orders))

    def get_loaders(epoch: int) -> list[Callable[[], Batch]]:
        count = copy_count if epoch else -(-copy_count // 8)  # a rough first epoch is enough
        return [partial(load_copy, part, epoch, i) for i, part in enumerate(parts * count)]

    return get_loaders


def _draw_warp(grid: NDArray[np.intp], shift: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Return, for each bit of the (rows, columns, planes) `grid`, the bit that it reads."""
    sides = np.array(grid.shape[:2])[:, None, None]
    if random.random() * _FULL_SIDE > sides.max():  # a pixel is a large step in a small image
        return np.arange(grid.size)
    angle = random.normal() * _ROTATION
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    matrix = (np.eye(2) + random.normal(size=(2, 2)) * _SHEAR) @ rotation
    points = np.tensordot(matrix, np.indices(grid.shape[:2]) - (sides - 1) / 2, 1) + (sides - 1) / 2
    knots = random.normal(size=(2, _ELASTIC_KNOTS, _ELASTIC_KNOTS)) * _ELASTIC * sides
    points += _make_basis(grid.shape[0]) @ knots @ _make_basis(grid.shape[1]).T
    points += random.uniform(-shift, shift, (2, 1, 1))
    order = np.empty(grid.size, np.intp)
    order[grid] = grid[*np.rint(points).clip(0, sides - 1).astype(int)]
    return order


def _make_basis(length: int) -> NDArray[np.float64]:
    """Return (length, knots) Gaussian weights that interpolate noise without changing its size."""
    distances = np.linspace(0, _ELASTIC_KNOTS - 1, length)[:, None] - np.arange(_ELASTIC_KNOTS)
    basis = np.exp(-np.square(distances))
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def add_noise(batch: Batch, seed: int) -> Loaders:
    """Return loaders of a table's rows with noisy copies, which smooth the class boundaries.

    The noise is added to the bins, so outliers do not affect it. Part of it is the difference of
    two rows of the same class, which keeps the features' correlations.
    """
    bins, labels, weights = batch
    copy_count = max(min(_NOISY_SAMPLES // len(labels), _NOISY_VALUES // bins.size), 1)
    order, counts = np.argsort(labels, stable=True), np.bincount(labels)
    residuals = bins.astype(np.float32)
    for label in np.unique(labels):
        residuals[:, labels == label] -= residuals[:, labels == label].mean(axis=1, keepdims=True)
    deviations, maxima = residuals.std(axis=1, keepdims=True), bins.max(axis=1, keepdims=True)
    correlated = _NOISE * min(_CORRELATED_ROWS / len(bins), 1)
    independent = _NOISE - correlated * (1 - _MIN_INDEPENDENT_NOISE / _NOISE)
    copies = np.tile(labels, copy_count)

    def load_copies(epoch: int) -> Batch:
        random = np.random.default_rng([seed, epoch])
        offsets = random.integers(counts[copies], size=(2, len(copies)))
        first, second = order[(counts.cumsum() - counts)[copies] + offsets]
        noisy: Any = random.standard_normal((len(bins), len(copies)), np.float32)
        noisy *= independent * deviations
        noisy += (residuals[:, first] - residuals[:, second]) * (correlated * 0.5**0.5)
        noisy += np.tile(bins, copy_count)
        all_bins: Bins = np.hstack([bins, np.rint(noisy).clip(0, maxima).astype(np.uint8)])
        copy_weights = np.tile(weights * np.float32(_NOISE_WEIGHT / copy_count), copy_count)
        return Batch(all_bins, np.r_[labels, copies], np.r_[weights, copy_weights])

    return lambda epoch: [partial(load_copies, epoch)]
