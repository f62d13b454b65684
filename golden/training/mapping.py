"""The mapping stage: chooses each table's address bits from a pool of candidates.

It is gradient boosting of oblivious trees, continued as coordinate descent: a table is taken out
of the sum, and its inputs and entries are chosen again to fit the residuals that remain.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.progress import Progress, ignore_progress
from ...support.threads import map_parallel
from . import mapping_kernels as kernels

type Floats = NDArray[np.float32]
type Indices = NDArray[np.int32]
type Bins = NDArray[np.uint8]

_DRAW_COUNT = 6000  # residuals that choose one table's inputs; it must fit 16 bits
_MAX_SAMPLES, _MAX_CLASS_SAMPLES = 120_000, 30_000  # importance sampling reduces more to these
_MAX_HISTOGRAM_SIZE = 1 << 23
_CONCURRENT_CLASSES = 2  # fixed, so that the result does not depend on the cores
_GROWTH_ROUNDS = 8
_MIN_IMPORTANCE = 2e-3


class Batch(NamedTuple):
    """Samples as candidate bits: bit (row, threshold) is `bins[row] > threshold`."""

    bins: Bins  # (rows, samples)
    targets: NDArray[Any]  # uint8 class indices, or standardized float32 values to regress
    weights: Floats


@dataclass(frozen=True)
class Boosting:
    """The shape of the tables to learn, and the hyperparameters.

    Args:
        class_count: 1 for regression.
        table_count: tables that add to each class's score.
        per_class: whether each class has tables of its own, or all share each table's inputs.
        step: what 1 in a table adds to the log odds, or to the standardized target.
        rate: the fraction of the Newton step that a table of several bits takes.
        ridge: the Hessian at which an entry is shrunk halfway to that of its parent address.
        min_gain: the gain below which an entry equals its parent's, as chance could give it.
        row_fraction: the fraction of the candidate rows that each table chooses from.
        search_epochs: passes that may replace a table's inputs, after the first has chosen them.
        refit_epochs: further passes that only fit the entries, to all the batches since the search.
    """

    class_count: int
    table_count: int
    tuple_size: int
    counter_bits: int
    step: float
    per_class: bool = False
    rate: float = 0.3
    ridge: float = 1.0
    min_gain: float = 0.0
    row_fraction: float = 1.0
    search_epochs: int = 0
    refit_epochs: int = 1
    seed: int = 0


class Ensemble:
    """Tables with their inputs. A *group* is the classes that share a mapping: one, or all.

    Attributes:
        inputs: (groups, tables, tuple_size, 2): each address bit's row and threshold.
        values: (groups, tables, outputs, words): multiples of `step`, symmetric about 0.
    """

    def __init__(self, settings: Boosting, inputs: Indices | None = None) -> None:
        self.settings, self.has_fixed_inputs = settings, inputs is not None
        group_count = settings.class_count if settings.per_class else 1
        shape = group_count, settings.table_count
        word_shape = settings.class_count // group_count, 1 << settings.tuple_size
        self.inputs = np.zeros((*shape, settings.tuple_size, 2), np.int32)
        if inputs is not None:
            self.inputs[...] = inputs
        self.values = np.zeros((*shape, *word_shape), np.float32)
        self.sums = np.zeros((*shape, 2, *word_shape), np.float32)  # residuals, then Hessians
        self.epoch = 0

    def compute_scores(self, bins: Bins) -> Floats:
        """Return the (classes, samples) sums of the tables."""
        scores = np.zeros((len(self.values), self.values.shape[2], bins.shape[1]), np.float32)
        if self.epoch:
            for group in zip(self.inputs, self.values, scores, strict=True):
                kernels.add_tables(bins, *group)
        return scores.reshape(-1, bins.shape[1])

    def get_counters(self) -> NDArray[np.uint16]:
        """Return `values` as unsigned integers."""
        half_range = ((1 << self.settings.counter_bits) - 1) / 2
        return np.rint(self.values / self.settings.step + half_range).astype(np.uint16)


def learn_mapping(
    settings: Boosting,
    get_loaders: Callable[[int], Sequence[Callable[[], Batch]]],
    inputs: Indices | None = None,
    progress: Progress = ignore_progress,
) -> Ensemble:
    """Choose the inputs and the entries of the tables. With `inputs`, choose only the entries.

    `get_loaders(epoch)` gives functions that each return a part of that epoch's samples, which may
    be augmented anew. The result is seeded, and does not depend on the number of cores.

    >>> bins = np.uint8([[0, 0, 0, 0], [0, 0, 1, 1], [0, 1, 0, 1]])
    >>> batch = Batch(bins, np.uint8([0, 1, 1, 1]), np.full(4, 9, np.float32))
    >>> ensemble = learn_mapping(Boosting(2, 1, 2, 4, step=0.1), lambda epoch: [lambda: batch])
    >>> sorted(ensemble.inputs[0, 0, :, 0].tolist()), ensemble.compute_scores(bins).argmax(axis=0)
    ([1, 2], array([0, 1, 1, 1]))
    """
    ensemble = Ensemble(settings, inputs)
    epoch_count = 1 + settings.search_epochs + settings.refit_epochs
    for epoch in range(epoch_count):
        progress("Learning the mapping", epoch, epoch_count)
        _run_epoch(ensemble, get_loaders(epoch))
        ensemble.epoch += 1
    progress("Learning the mapping", epoch_count, epoch_count)
    return ensemble


def _run_epoch(ensemble: Ensemble, loaders: Sequence[Callable[[], Batch]]) -> None:
    settings = ensemble.settings
    random = np.random.default_rng([settings.seed, ensemble.epoch])

    def load_part(job: tuple[Callable[[], Batch], np.random.Generator]) -> tuple[Any, ...]:
        bins, targets, weights = job[0]()
        scores = ensemble.compute_scores(bins)
        if len(targets) <= (limit := _MAX_SAMPLES // len(loaders)):
            return bins, targets, weights, scores
        errors = np.abs(compute_residuals(scores, targets, np.ones_like(weights))).max(axis=0)
        kept, weights = _sample_by_importance(errors, weights, limit, job[1])
        return bins.take(kept, axis=1), targets[kept], weights, scores.take(kept, axis=1)

    jobs = list(zip(loaders, random.spawn(len(loaders)), strict=True))
    parts = map_parallel(len(jobs) << 24, load_part, jobs)
    bins, targets, weights, scores = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
    del parts
    batch = Batch(bins, targets, weights)
    sample_bins = kernels.transpose_rows(bins, np.arange(len(bins), dtype=np.int32))
    tables = np.arange(settings.table_count)
    if len(ensemble.values) == 1:
        indices = np.arange(len(targets), dtype=np.int32)
        _Descent(ensemble, 0, batch, scores, sample_bins, indices, random).update_tables(tables)
        return
    # The classes grow together, since each one's residuals depend on the others' scores.
    round_count = 1 if ensemble.epoch else min(_GROWTH_ROUNDS, len(tables))
    for block in np.array_split(tables, round_count):
        update = partial(_update_class, ensemble, block, batch, scores, sample_bins)
        classes = zip(random.permutation(len(scores)), random.spawn(len(scores)), strict=True)
        for some in itertools.batched(
            classes, min(_CONCURRENT_CLASSES, len(scores) // 2), strict=False
        ):
            rows = map_parallel(len(block) * len(targets) << 6, update, some)
            scores[[label for label, _ in some]] = rows


def _update_class(
    ensemble: Ensemble,
    tables: NDArray[np.intp],
    batch: Batch,
    scores: Floats,
    sample_bins: Bins,
    job: tuple[int, np.random.Generator],
) -> Floats:
    """Update some of one class's tables against the rest as one class. Return its new scores."""
    label, random = job
    others = np.delete(scores, label, axis=0)
    maxima = others.max(axis=0)
    pair = np.array([scores[label], maxima + np.log(np.exp(others - maxima).sum(axis=0))])
    targets, errors = (batch.targets != label).view(np.uint8), np.empty_like(pair[:1])
    kernels.compute_residuals(pair, targets, np.ones_like(batch.weights), errors)
    kept, weights = _sample_by_importance(abs(errors[0]), batch.weights, _MAX_CLASS_SAMPLES, random)
    is_sampled = len(kept) < len(targets)
    bins = kernels.transpose_rows(sample_bins, kept) if is_sampled else batch.bins
    subset, subset_scores = Batch(bins, targets[kept], weights), pair.take(kept, axis=1)
    previous = ensemble.inputs[label, tables], -ensemble.values[label, tables]
    descent = _Descent(ensemble, label, subset, subset_scores, sample_bins, kept, random)
    descent.update_tables(random.permutation(tables))
    if not is_sampled:
        return subset_scores[0]
    if ensemble.epoch:
        kernels.add_tables(batch.bins, *previous, pair)
    updated = ensemble.inputs[label, tables], ensemble.values[label, tables]
    kernels.add_tables(batch.bins, *updated, pair)
    return pair[0]


def compute_residuals(
    scores: Floats, targets: NDArray[Any], weights: Floats, output_count: int | None = None
) -> Floats:
    """Return the negative gradient of the loss: squared error for floats, else cross-entropy."""
    if targets.dtype.kind == "f":
        return (targets - scores) * weights
    residuals = np.empty_like(scores[:output_count])
    kernels.compute_residuals(scores, targets, weights, residuals)
    return residuals


def _sample_by_importance(
    errors: Floats, weights: Floats, limit: int, random: np.random.Generator
) -> tuple[Indices, Floats]:
    """Draw about `limit` samples, those with larger `errors` more often, with unbiased weights."""
    if len(errors) <= limit:
        return np.arange(len(errors), dtype=np.int32), weights
    probabilities = (np.sqrt(errors) + _MIN_IMPORTANCE) * weights
    for _ in range(4):  # what the clipped ones lose goes to the others
        probabilities = np.minimum(probabilities * (limit / probabilities.sum()), 1)
    kept = np.flatnonzero(random.random(len(errors), np.float32) < probabilities)
    return kept.astype(np.int32), (weights[kept] / probabilities[kept]).astype(np.float32)


class _Descent:
    """Coordinate descent on one group's tables. `scores` is updated in place.

    `sample_bins[indices]` is the transpose of the batch's bins.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        group: int,
        batch: Batch,
        scores: Floats,
        sample_bins: Bins,
        indices: Indices,
        random: np.random.Generator,
    ) -> None:
        self._settings = settings = ensemble.settings
        self._inputs, self._values = ensemble.inputs[group], ensemble.values[group]
        self._sums, self._batch, self._scores = ensemble.sums[group], batch, scores
        self._sample_bins, self._indices, self._random = sample_bins, indices, random
        self._is_first = ensemble.epoch == 0
        self._is_refit = ensemble.epoch > settings.search_epochs
        self._searches = not (self._is_refit or ensemble.has_fixed_inputs)
        self._output_count = self._values.shape[1]
        if self._searches:
            cell_count = 2 * self._output_count << settings.tuple_size - self._is_first
            self._threshold_counts = np.maximum(batch.bins.max(axis=1), 1)
            threshold_count, row_count = int(self._threshold_counts.max()), len(batch.bins)
            limit = _MAX_HISTOGRAM_SIZE // (min(cell_count, _DRAW_COUNT) * threshold_count)
            drawn = min(row_count, max(min(math.ceil(row_count * settings.row_fraction), limit), 3))
            self._histograms = np.empty((cell_count, threshold_count, drawn), np.uint16)
            self._draws = np.empty((_DRAW_COUNT + 64, 3), np.int32)

    def update_tables(self, tables: NDArray[np.intp]) -> None:
        for table in tables:
            self._update_table(self._inputs[table], self._values[table], self._sums[table])

    def _update_table(self, inputs: Indices, values: Floats, sums: Floats) -> None:
        _, targets, weights = self._batch
        addresses = self._compute_addresses(inputs)
        if not self._is_first:
            kernels.add_table(-values, addresses, 0, self._scores)
        residuals = compute_residuals(self._scores, targets, weights, self._output_count)
        magnitudes = np.abs(residuals)
        terms = [residuals]
        if self._settings.counter_bits > 1:
            is_regression = targets.dtype.kind == "f"
            terms.append(weights[None] if is_regression else magnitudes - magnitudes**2 / weights)
        if not self._is_refit:
            sums[...] = 0
        if not (self._searches and self._is_first):
            sums += self._sum_terms(terms, addresses)
        if self._searches:
            proposal = self._search_inputs(inputs, residuals, float(magnitudes.sum()))
            if self._is_first or not np.array_equal(proposal, inputs):
                new_addresses = self._compute_addresses(proposal)
                new_sums = self._sum_terms(terms, new_addresses)
                # The proposal came from a sample of the residuals; all of them judge it.
                if self._is_first or self._compute_gain(new_sums) > self._compute_gain(sums):
                    inputs[...], sums[...], addresses = proposal, new_sums, new_addresses
        values[...] = self._fit_values(sums)
        kernels.add_table(values, addresses, 0, self._scores)

    def _compute_addresses(self, inputs: Indices) -> NDArray[np.uint16]:
        addresses = np.empty(len(self._indices), np.uint16)
        kernels.compute_addresses(self._batch.bins, inputs, 0, addresses)
        return addresses

    def _sum_terms(self, terms: list[Floats], addresses: NDArray[np.uint16]) -> Floats:
        sums = np.zeros(self._sums.shape[1:], np.float32)
        for term, total in zip(terms, sums, strict=False):
            kernels.sum_by_address(term, addresses, total)
        return sums

    def _compute_gain(self, sums: Floats) -> float:
        if self._settings.counter_bits == 1:
            return float(np.abs(sums[0]).sum())
        return float((sums[0] ** 2 / (sums[1] + self._settings.ridge)).sum())

    def _fit_values(self, sums: Floats) -> Floats:
        settings = self._settings
        if settings.counter_bits == 1:
            return np.where(sums[0] > 0, settings.step / 2, -settings.step / 2)
        values = settings.rate * kernels.shrink_newton_steps(
            sums, float(settings.ridge), float(settings.min_gain)
        )
        if len(values) > 1:  # only the classes' differences matter
            values -= (values.max(axis=0) + values.min(axis=0)) / 2
        maximum = (1 << settings.counter_bits) - 1
        # Dithered, or similar tables would all round the same way.
        dither = self._random.random()
        counters = np.floor(values / settings.step + (maximum / 2 + dither)).clip(0, maximum)
        return (counters - maximum / 2) * settings.step

    def _search_inputs(self, inputs: Indices, residuals: Floats, total: float) -> Indices:
        """Choose all of a new table's inputs in turn, or replace up to two of an old table's."""
        settings, histograms, inputs = self._settings, self._histograms, inputs.copy()
        unit = max(total, 1e-20) / _DRAW_COUNT
        count = kernels.resample_residuals(residuals, unit, self._random.random(), self._draws)
        samples, cells, counts = np.ascontiguousarray(self._draws[:count].T)
        sample_bins, samples = self._sample_bins, self._indices[samples]
        rows = np.arange(sample_bins.shape[1], dtype=np.int32)
        cell_stride = 2 * self._output_count

        def read_bit(position: int) -> Indices:
            row, threshold = inputs[position]
            return (sample_bins[samples, row] > threshold) * np.int32(cell_stride << position)

        candidates = sample_bins, samples
        if histograms.shape[2] < len(rows):
            rows = self._random.permutation(rows)[: histograms.shape[2]]
            taken = kernels.take_columns(sample_bins, samples, rows)
            candidates = taken, np.arange(count, dtype=np.int32)
        ridge = settings.ridge / unit if settings.counter_bits > 1 else 0.0
        exists = np.arange(histograms.shape[1])[:, None] < self._threshold_counts[rows]
        size = settings.tuple_size
        if not self._is_first:
            cells += sum(map(read_bit, range(size)))
        for move in range(size if self._is_first else 2):
            totals = np.empty(cell_stride << (move if self._is_first else size), np.float32)
            kernels.fill_histograms(*candidates, cells, counts, histograms, totals)
            strides = [0] if self._is_first else [cell_stride << index for index in range(size)]
            gains = np.zeros((len(strides), *histograms.shape[1:]), np.float32)
            for stride, gain in zip(strides, gains, strict=True):
                kernels.add_gains(histograms, totals, stride, ridge, gain)
            gains *= exists
            position, threshold, column = map(int, np.unravel_index(gains.argmax(), gains.shape))
            if self._is_first:
                position = move
            elif (rows[column], threshold) == tuple(inputs[position]):
                break
            else:
                cells -= read_bit(position)
            inputs[position] = rows[column], threshold
            cells += read_bit(position)
        return inputs
