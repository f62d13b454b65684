"""The pool of pattern bits that a mapping may read, and samples encoded as that pool."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...fast.plane_kernels import evaluate_gates
from ...settings.features import Features, Gate, Quantised, tabulate_gates
from ..mapping import Bins, Indices

_MAX_ROW_THRESHOLDS = 255  # a bin is one byte
_GATE_CANDIDATES = 600
_SIDE_PER_GATE_INPUT = 4.7  # six inputs for 28x28 pixels
_BLOB = np.array([(0, 0), (0, 1), (1, 0), (1, 1), (-1, 0), (0, -1)])
_LINE_DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)


class CandidatePool:
    """Some of the pattern `bits` of `features`, whose thresholds are filled in, as rows of bins.

    A row is one feature's rising thresholds or, for images and with gates, a single bit.
    """

    def __init__(self, features: Features, bits: Sequence[int] | NDArray[np.integer]) -> None:
        self.features, self.bits = features, np.unique(bits)
        self.is_bitwise = features.shared or bool(features.gates)
        self._inputs = np.zeros((features.bit_count + 1, 2), np.int32)
        self._inputs[-1] = 0, _MAX_ROW_THRESHOLDS  # always 0, to pad a short tuple
        if self.is_bitwise:
            self._inputs[self.bits, 0] = np.arange(len(self.bits))
            self._bit_table = self.bits[:, None]
            self._set_gates()
        else:
            self._set_thresholds()

    def encode_samples(self, samples: Quantised) -> Bins:
        """Return the (rows, samples) bins or, if `is_bitwise`, every thermometer bit."""
        by_feature, features = np.ascontiguousarray(samples.T), self.features
        if self.is_bitwise:
            thresholds: Any = features.bit_thresholds.astype(samples.dtype)[:, None]
            return (by_feature[features.sources] >= thresholds).view(np.uint8)
        bins = np.empty((len(self._rows), len(samples)), np.uint8)
        for row, (feature, thresholds) in zip(bins, self._rows, strict=True):
            row[:] = thresholds.searchsorted(by_feature[feature], "right")
        return bins

    def apply_gates(self, bits: Bins, orders: NDArray[np.integer] | None = None) -> Bins:
        """Return the bins of what `encode_samples` gave.

        The samples are cut into a run for each of `orders`, in which bit i reads bit `order[i]`.
        """
        if not self.is_bitwise:
            return bits
        inputs = self._gate_inputs[None] if orders is None else orders[:, self._gate_inputs]
        bins = np.empty((len(self.bits), bits.shape[1]), np.uint8)
        evaluate_gates(bits, np.ascontiguousarray(inputs, np.int32), self._gate_counts, bins)
        return bins

    def to_inputs(self, mapping: Sequence[Sequence[int]], tuple_size: int) -> Indices:
        """Return the (tuples, tuple_size, 2) rows and thresholds of a mapping's bits."""
        return self._inputs[[[*bits, *[-1] * (tuple_size - len(bits))] for bits in mapping]]

    def to_bits(self, inputs: Indices) -> NDArray[np.integer]:
        """Invert `to_inputs`."""
        return self._bit_table[inputs[..., 0], inputs[..., 1]]

    def _set_gates(self) -> None:
        """A thermometer bit is a gate of one input."""
        first = len(self.features.sources)
        gates = [
            self.features.gates[i - first] if i >= first else Gate((i,)) for i in self.bits.tolist()
        ]
        self._gate_inputs, self._gate_counts = tabulate_gates(gates)

    def _set_thresholds(self) -> None:
        self._rows: list[tuple[int, NDArray[Any]]] = []
        sources, thresholds = self.features.sources, self.features.bit_thresholds
        for bits in np.split(self.bits, np.flatnonzero(np.diff(sources[self.bits])) + 1):
            distinct, ranks = np.unique(thresholds[bits], return_inverse=True)
            rows, self._inputs[bits, 1] = np.divmod(ranks, _MAX_ROW_THRESHOLDS)
            self._inputs[bits, 0] = len(self._rows) + rows
            for start in range(0, len(distinct), _MAX_ROW_THRESHOLDS):
                self._rows.append((sources[bits[0]], distinct[start:][:_MAX_ROW_THRESHOLDS]))
        rows, ranks = self._inputs[self.bits].T
        self._bit_table = np.zeros((len(self._rows), ranks.max() + 1), np.int64)
        self._bit_table[rows, ranks] = self.bits


def find_spatial_axes(shape: tuple[int, ...]) -> list[int]:
    """Return the axes of the rows and columns, with the channels first or last."""
    is_channels_first = len(shape) == 3 and shape[0] <= 4 < min(shape[1:])
    return [1, 2] if is_channels_first else [0, 1][: len(shape)]


def arrange_bits(bit_count: int, shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Return the indices of an image's thermometer bits as (rows, columns, planes)."""
    axes = find_spatial_axes(shape)
    grid = np.moveaxis(np.arange(bit_count).reshape(*shape, -1), axes, range(len(axes)))
    return grid.reshape(shape[axes[0]], shape[axes[1]] if len(axes) > 1 else 1, -1)


def propose_gates(
    means: NDArray[np.floating],
    shape: tuple[int, ...],
    max_inputs: int,
    random: np.random.Generator,
) -> tuple[Gate, ...]:
    """Return gates that pool one plane along a short line or over a blob.

    Each detects the foreground, the rarer value of its bits, wherever it crosses them. That
    tolerates small shifts, which a single pixel does not. `means` has each thermometer bit's mean.
    """
    grid = arrange_bits(len(means), shape)
    size = min(max(round(max(grid.shape[:2]) / _SIDE_PER_GATE_INPUT), 2), max_inputs)
    steps = np.arange(size)[:, None] - size // 2
    stencils = [_BLOB[:size], *(steps * direction for direction in _LINE_DIRECTIONS)]
    variances = np.broadcast_to((means * (1 - means))[grid], (len(stencils), *grid.shape))
    # The largest of some logarithms plus Gumbel noise is a draw without replacement.
    keys = np.log(variances.ravel() + 1e-9) + random.gumbel(size=variances.size)
    gates = {}
    for index in np.argsort(-keys)[: min(_GATE_CANDIDATES, np.count_nonzero(variances))]:
        stencil, row, column, plane = np.unravel_index(index, variances.shape)
        points = (stencils[stencil] + (row, column)).clip(0, np.subtract(grid.shape[:2], 1))
        inputs = tuple(np.unique(grid[*points.T, plane]).tolist())
        if len(inputs) > 1:
            gates[inputs] = Gate(inputs, 1 if means[list(inputs)].mean() < 0.5 else len(inputs))
    return tuple(gates.values())


def drop_unused_bits(
    features: Features, thresholds: list[int], mapping: NDArray[np.integer]
) -> tuple[Features, list[int], list[list[int]]]:
    """Return the same tuples, over features without the thresholds and gates that none reads."""
    used, first_gate = np.unique(mapping), len(features.sources)
    if features.shared:
        gates = tuple(features.gates[bit - first_gate] for bit in used[used >= first_gate])
        features, used = (
            dataclasses.replace(features, gates=gates),
            np.union1d(used, range(first_gate)),
        )
    else:
        steps = np.bincount(features.sources[used], minlength=features.count)
        features = dataclasses.replace(features, steps=tuple(steps.tolist()))
        thresholds = np.take(thresholds, used).tolist()
    return features, thresholds, used.searchsorted(mapping).tolist()
