"""Random mappings, and tables of counts, which can go on learning on the chip."""

import math

import numpy as np
from numpy.typing import NDArray

from ...arrays.labels import Labels
from ...decision import Decision
from ...design import Design
from .. import mapping_kernels
from ..mapping import Batch, Indices
from .candidates import find_spatial_axes

_SPREAD = 2.5 / 28  # of a tuple's pixels about their centre, as a fraction of the image's side
_REUSE_PENALTY = 0.5  # on the logarithm of a bit's odds, for each use
_BLEACH_SAMPLES, _BLEACH_COUNTERS = 4096, 1 << 24


def draw_mapping(
    means: NDArray[np.floating],
    sources: NDArray[np.intp],
    shape: tuple[int, ...] | None,
    mapping_shape: tuple[int, int],
    random: np.random.Generator,
) -> NDArray[np.intp]:
    """Return (tuples, tuple_size) bits that vary. In an image, each tuple's are near one point.

    `means` and `sources` give each bit's mean and feature.
    """
    log_deviations = np.log(np.sqrt(means * (1 - means)) + 1e-6)
    use_counts, mapping = np.zeros(len(means)), []
    if shape:
        axes = find_spatial_axes(shape)
        positions = np.transpose(np.unravel_index(sources, shape))[:, axes].astype(float)
        spread = max(1.0, _SPREAD * math.prod(shape[axis] for axis in axes) ** (1 / len(axes)))
    for _ in range(mapping_shape[0]):
        # The largest of some logarithms plus Gumbel noise is a draw without replacement.
        odds = log_deviations - _REUSE_PENALTY * use_counts
        if shape:
            centre = positions[np.argmax(odds + log_deviations + random.gumbel(size=len(odds)))]
            odds = odds - np.square(positions - centre).sum(axis=1) / (2 * spread**2)
        bits = np.argsort(odds + random.gumbel(size=len(odds)))[-mapping_shape[1] :]
        use_counts[bits] += 1
        mapping.append(np.sort(bits))
    return np.array(mapping)


def count_addresses(
    design: Design, inputs: Indices, batch: Batch
) -> tuple[NDArray[np.int64], NDArray[np.uint16]]:
    """Return the tables of weighted counts, and the (tuples, samples) addresses."""
    addresses = np.empty((design.tuple_count, len(batch.targets)), np.uint16)
    counts = np.empty(design.table_shape, np.int64)
    for table, table_inputs, row in zip(counts, inputs, addresses, strict=True):
        mapping_kernels.compute_addresses(batch.bins, table_inputs, 0, row)
        cells = row.astype(np.intp) * design.class_count + batch.targets
        table.flat = np.ceil(np.bincount(cells, batch.weights, table.size) - 1e-3)
    return counts, addresses


def choose_bleach(
    design: Design, counts: NDArray[np.int64], addresses: NDArray[np.uint16], labels: Labels
) -> int:
    """Return the threshold with the best leave-one-out accuracy, averaged over the classes.

    Leaving a sample out takes one from each counter that it addresses, so nothing retrains.
    """
    limit = max(1, _BLEACH_COUNTERS // (design.tuple_count * design.class_count))
    chosen = np.random.default_rng(0).permutation(len(labels))[: min(limit, _BLEACH_SAMPLES)]
    truth, maxima = labels[chosen], counts.max(axis=1)
    counters = counts.astype(np.int32)[np.arange(len(counts))[:, None], addresses[:, chosen]]
    counters[:, np.arange(len(chosen)), truth] -= 1
    weights = 1 / np.bincount(truth)[truth]

    def compute_accuracy(bleach: int) -> float:
        responses, max_responses = (
            (array >= bleach if bleach else array).sum(axis=0, dtype=np.int32)
            for array in (counters, maxima)
        )
        predictions = Decision(design, max_responses).choose_labels(responses)
        return float(weights[predictions == truth].sum())

    candidates = np.unique(np.geomspace(1, max(int(maxima.max()), 1), 24).astype(int))
    return max([*candidates.tolist(), 0], key=compute_accuracy)
