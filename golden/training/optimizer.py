"""Weights for RAMs, from addresses and labels alone: logistic regression by Adam."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ...support.progress import Progress, ignore_progress
from ...support.sizes import ceil_div
from ..arrays.labels import UNKNOWN, Labels, list_labelled_classes
from ..arrays.tables import Tables
from . import kernels
from .kernels import LANES
from .quantization import Quantizer, quantize_scores

Floats = NDArray[np.float32]
_MAX_QAT_BITS = 4  # above this, quantization-aware training (QAT) gains nothing
_QAT_START = 0.3  # of the steps
_WARMUP_FRACTION = 0.03
_MEAN_RATE, _SQUARE_RATE = 0.1, 0.005


class Samples(NamedTuple):
    """Groups of windows, and the classes that their results should have.

    A sample is some cells, and a cell's score is the mean of its reads' summed weights. Each of
    the sample's results is a weighted sum of its cells. A whole pattern is the simplest sample:
    one read of one cell, and one result.
    """

    addresses: NDArray[np.uint16]  # (samples, RAMs, reads, cells)
    labels: Labels  # (samples, results), with `UNKNOWN` where a result has no class
    pooling: Floats = np.ones((1, 1), np.float32)  # (cells, results)
    margins: Floats | None = None  # (samples,): the true class's minimum margin, in log odds


class Schedule(NamedTuple):
    """The optimizer's hyperparameters.

    Args:
        epochs: how often each sample is used.
        min_steps: the minimum step count, which adds epochs if there are few samples.
        batch: the batch size.
        rate: the peak learning rate times the square root of the RAM count. It decays to 0.
        decay: the weight decay.
        damping: scales Adam's epsilon, so that rare addresses do not overfit.
        balance: 1 weights the classes equally, and 0 the results.
    """

    epochs: float = 5
    min_steps: int = 600
    batch: int = 32
    rate: float = 1.0
    decay: float = 0.003
    damping: float = 0.1
    balance: float = 1.0


class Weights(NamedTuple):
    tables: Tables  # (RAMs, words, classes)
    step: float  # what 1 in a table adds to its class's log odds


@threadpool_limits.wrap(1, "blas")  # the products are too small for threads
def fit_weights(
    samples: Samples,
    table_shape: tuple[int, int, int],
    bits: int,
    schedule: Schedule,
    progress: Progress = ignore_progress,
) -> Weights:
    """Fit tables of `table_shape` with weights of `bits`. A class with no samples gets zeros.

    The work is seeded and runs on one thread, so the weights do not depend on the cores.

    >>> xor = Samples(np.uint16([0, 1, 2, 3]).reshape(4, 1, 1, 1), np.uint8([[0], [1], [1], [0]]))
    >>> fit_weights(xor, (1, 4, 2), 1, Schedule(min_steps=50)).tables[0].tolist()
    [[1, 0], [0, 1], [0, 1], [1, 0]]
    """
    ram_count, words, _ = table_shape
    classes = list_labelled_classes(samples.labels)
    loss = _Loss(samples, classes, schedule.balance)
    shape = ceil_div(len(classes), LANES), ram_count, words
    weights, gradients, means, squares = (_allocate_lanes(*shape) for _ in range(4))
    flat = [array.reshape(-1) for array in (weights, gradients, means, squares)]
    frequencies = _compute_address_frequencies(samples.addresses, words)
    batch = min(schedule.batch, len(samples.labels))
    epsilon = schedule.damping / (words * math.sqrt(batch)) + 1e-12
    steps = max(round(schedule.epochs * len(samples.labels) / batch), schedule.min_steps)
    forward_weights, quantizer = weights, None
    for step, batch_indices in enumerate(islice(_iter_batches(len(samples.labels), batch), steps)):
        fraction = step / steps
        if step % 50 == 0:
            progress("Fitting", step, steps)
        if bits <= _MAX_QAT_BITS and fraction >= _QAT_START and not quantizer:
            exact = _unpack_lanes(weights, len(classes))
            centred, quantizer = Quantizer.fit_centered(exact, frequencies, bits)
            _pack_lanes(centred, weights)
            forward_weights = _allocate_lanes(*shape)
        if quantizer:  # a straight-through estimator
            quantizer.fake_quantize(weights, forward_weights)
        loss.add_gradients(forward_weights, batch_indices, gradients)
        ramp = min((fraction + 1e-3) / _WARMUP_FRACTION, 1 - fraction)
        rate = schedule.rate / math.sqrt(ram_count) * ramp
        # Bias correction: cumulative averages until the exponential ones take over.
        moment_rates = max(_MEAN_RATE, 1 / (step + 1)), max(_SQUARE_RATE, 1 / (step + 1))
        rates = np.array([rate, 1 - rate * schedule.decay, *moment_rates, epsilon], "f4")
        kernels.apply_adam_step(*flat, rates)
    progress("Fitting", steps, steps)
    exact = _unpack_lanes(weights, len(classes))
    tables = np.zeros(table_shape, np.uint16)
    if quantizer:
        quantized, unit = quantizer.to_words(exact), quantizer.step
    else:
        quantized, unit = quantize_scores(exact, frequencies, bits)
    tables[..., classes] = np.moveaxis(quantized, 0, -1)
    return Weights(tables, unit)


class _Loss:
    """The cross-entropy of the samples' results."""

    def __init__(self, samples: Samples, classes: list[int], balance: float) -> None:
        self._addresses = np.ascontiguousarray(samples.addresses, np.uint16)
        self._labels, self._margins = samples.labels, samples.margins
        self._pooling = samples.pooling / np.float32(samples.addresses.shape[2])
        self._classes = np.array(classes, np.uint8)[:, None, None]
        counts = np.array([np.count_nonzero(samples.labels == index) for index in classes])
        class_weights = counts ** -float(balance)
        self._class_weights = np.zeros(UNKNOWN + 1, np.float32)  # sum to 1 per sample
        total = (class_weights * counts).sum()
        self._class_weights[classes] = class_weights * len(samples.labels) / total

    def add_gradients(
        self, weights: Floats, batch_indices: NDArray[np.int64], gradients: Floats
    ) -> None:
        classes, cells = len(self._classes), len(self._pooling)
        lanes = _allocate_lanes(len(weights), len(batch_indices) * cells)
        for group, out in zip(weights, lanes, strict=True):
            kernels.add_addressed_rows(group, self._addresses, batch_indices, out, transpose=False)
        scores = _unpack_lanes(lanes, classes).reshape(-1, cells) @ self._pooling
        scores = scores.reshape(classes, len(batch_indices), -1)
        labels = self._labels[batch_indices]
        if self._margins is not None:
            scores -= (labels == self._classes) * self._margins[batch_indices, None]
        scores -= scores.max(axis=0)
        errors = np.exp(np.maximum(scores, -25))  # denormal numbers would be slow
        errors /= errors.sum(axis=0)
        errors -= labels == self._classes
        errors *= self._class_weights.take(labels) / len(batch_indices)
        by_cell = errors.reshape(-1, labels.shape[1]) @ self._pooling.T
        _pack_lanes(by_cell.reshape(classes, -1), lanes)
        for group, out in zip(lanes, gradients, strict=True):
            kernels.add_addressed_rows(out, self._addresses, batch_indices, group, transpose=True)


def _iter_batches(count: int, size: int) -> Iterator[NDArray[np.int64]]:
    random = np.random.default_rng(0)
    while True:
        yield from random.permutation(count)[: count - count % size].reshape(-1, size)


def _compute_address_frequencies(addresses: NDArray[np.uint16], words: int) -> Floats:
    """Return (RAMs, words): the fraction of each RAM's reads at each address."""
    subset = addresses[:: 1 + addresses[:, 0].size // (64 * words)]
    counts = [np.bincount(reads.ravel(), minlength=words) for reads in subset.swapaxes(0, 1)]
    return np.array(counts, np.float32) / np.float32(subset[:, 0].size)


def _allocate_lanes(*shape: int) -> Floats:
    """Return zeros shaped (*shape, LANES), aligned so that no row straddles two cache lines."""
    size = math.prod(shape) * LANES
    buffer = np.zeros(size + LANES, np.float32)
    first = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[first : first + size].reshape(*shape, LANES)


def _pack_lanes(by_class: Floats, groups: Floats) -> None:
    for index, values in enumerate(by_class):
        groups[index // LANES, ..., index % LANES] = values


def _unpack_lanes(groups: Floats, classes: int) -> Floats:
    return np.array([groups[index // LANES, ..., index % LANES] for index in range(classes)])
