"""The encoder of feature vectors: quantization, thermometer code and gates."""

import copy
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import FiniteFloat

from ...support.checks import has_nan
from ...support.errors import InputError
from ...support.validation import (
    BOOLEAN,
    require_integer,
    require_member,
    require_settings,
    settings_class,
)
from .columns import convert_samples
from .sample_schema import SampleSchema

MAX_FEATURES = 1 << 15
MAX_STEPS = 1024

Quantised = NDArray[np.uint8] | NDArray[np.uint16]


@settings_class
class Gate:
    """A bit that is 1 where at least `threshold` of the thermometer bits `inputs` are 1."""

    inputs: tuple[Annotated[int, require_integer(0, MAX_FEATURES * MAX_STEPS)], ...]
    threshold: Annotated[int, require_integer(1, MAX_FEATURES)] = 1

    def __post_init__(self) -> None:
        if self.threshold > len(self.inputs):
            raise InputError(
                f"a gate's threshold, {self.threshold}, exceeds its {len(self.inputs)} inputs"
            )


def tabulate_gates(gates: Iterable[Gate]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return each gate's zero-padded inputs, and its (input count, threshold)."""
    gates = list(gates)
    counts = np.array([(len(gate.inputs), gate.threshold) for gate in gates], np.int32)
    inputs = np.zeros((len(gates), counts[:, 0].max()), np.int32)
    for row, gate in zip(inputs, gates, strict=True):
        row[: len(gate.inputs)] = gate.inputs
    return inputs, counts


@settings_class
class Features:
    """A thermometer code for each feature of a sample; see docs/patterns.md.

    The bits are indexed feature by feature, and the gates follow them. A thermometer bit is 1
    where `value >> shift` is at or above its threshold. The model's `levels` are the thresholds.

    Args:
        steps: the number of thermometer bits of each feature. It may be 0.
        bits: the width of a feature in the circuit.
        shared: whether all the features have the same thresholds, as an image's pixels do.
        shift: the number of low bits of a feature that the comparators ignore.
        lows, scales: for each feature, a number x becomes the integer nearest to
            `(x - low) * scale` that fits `bits`. Without them, that is x itself.
        sample_schema: how the host checks and converts samples. It is outside the fingerprint.
        gates: a hidden layer over the thermometer bits.
    """

    steps: tuple[Annotated[int, require_integer(0, MAX_STEPS)], ...]
    bits: Annotated[int, require_member((1, 8, 16), "1, 8 or 16")] = 8
    shared: Annotated[bool, BOOLEAN] = False
    shift: Annotated[int, require_integer(0, 15)] = 0
    lows: tuple[FiniteFloat, ...] = ()
    scales: tuple[FiniteFloat, ...] = ()
    sample_schema: Annotated[
        SampleSchema | None, require_settings(SampleSchema, "sample_schema")
    ] = None
    gates: tuple[Gate, ...] = ()

    def __post_init__(self) -> None:
        if not any(self.steps) or self.count > MAX_FEATURES:
            raise InputError(f"a sample has 1 to {MAX_FEATURES:,} features, and some need steps")
        if self.shift >= self.bits:
            raise InputError(f"shift, {self.shift}, must be less than bits, {self.bits}")
        if len(self.lows) != len(self.scales) or len(self.lows) not in (0, self.count):
            raise InputError(f"give a low and a scale for each of {self.count} features, or none")
        bit_count = sum(self.steps)
        if self.gates and (index := max(max(gate.inputs) for gate in self.gates)) >= bit_count:
            raise InputError(f"a gate reads bit {index} of {bit_count} thermometer bits")
        if self.sample_schema and not self.sample_schema.has_feature_count(self.count):
            raise InputError(f"sample_schema does not describe {self.count} features")

    @property
    def count(self) -> int:
        return len(self.steps)

    @property
    def bit_count(self) -> int:
        """The number of bits that a mapping can read: thermometer bits, then gates."""
        return len(self.sources) + len(self.gates)

    @cached_property
    def sources(self) -> NDArray[np.intp]:
        """The feature index of each thermometer bit."""
        return np.repeat(np.arange(self.count), self.steps)

    @cached_property
    def threshold_indices(self) -> NDArray[np.intp]:
        """Each thermometer bit's index into the model's `levels`."""
        indices = np.arange(len(self.sources))
        return indices - np.searchsorted(self.sources, self.sources) if self.shared else indices

    @cached_property
    def bit_thresholds(self) -> NDArray[np.int32]:
        """The minimum value that sets each thermometer bit. `with_thresholds` sets them."""
        return np.zeros(len(self.sources), np.int32)

    @cached_property
    def gate_arrays(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        return tabulate_gates(self.gates)

    def with_thresholds(self, thresholds: Iterable[int]) -> Features:
        resolved = copy.copy(self)
        by_bit = np.fromiter(thresholds, np.int32)[self.threshold_indices]
        vars(resolved)["bit_thresholds"] = by_bit << self.shift
        return resolved

    def check_samples(self, samples: ArrayLike) -> NDArray[Any]:
        """Return `samples` as (count, features) numbers, with categories coded and NaN if missing.

        Raises `InputError` if they do not match `sample_schema`.
        """
        schema = self.sample_schema or SampleSchema()
        schema.check_columns(samples)
        array = convert_samples(samples, schema.categories, schema.columns)
        if array.ndim < 2 or math.prod(array.shape[1:]) != self.count:
            raise InputError(f"samples must be shaped (count, {self.count}), not {array.shape}")
        if not schema.medians and has_nan(array):
            raise InputError("the samples have NaN values")
        schema.check_shape(array.shape[1:])
        schema.check_values(rows := array.reshape(len(array), self.count))
        return rows

    def quantise(self, samples: NDArray[Any]) -> Quantised:
        """Convert (count, features) numbers to the circuit's integers. Halves round to even."""
        schema = self.sample_schema or SampleSchema()
        quantized = self._scale_samples(schema.fill_missing(samples))
        if nullable := list(schema.nullable):
            quantized = quantized.copy() if np.may_share_memory(quantized, samples) else quantized
            is_present = ~np.isnan(samples[:, nullable])
            quantized[:, nullable] = quantized[:, nullable].clip(1) * is_present
        return quantized

    def _scale_samples(self, samples: NDArray[Any]) -> NDArray[Any]:
        dtype = np.dtype("<u2" if self.bits == 16 else "u1")
        if not self.scales and samples.dtype == bool and self.bits < 16:
            return samples.view(np.uint8)
        if not self.scales and np.can_cast(samples.dtype, dtype):
            integers = samples.astype(dtype, copy=False)
            return np.minimum(integers, 1) if self.bits == 1 else integers
        from ..fast.kernels import quantize_samples

        lows = np.array(self.lows or [0.0] * self.count)
        scales = np.array(self.scales or [1.0] * self.count)
        floats = np.ascontiguousarray(samples, "f4" if samples.dtype == np.float32 else "f8")
        integers = np.empty(samples.shape, dtype)
        quantize_samples(floats, lows, scales, 2.0**self.bits - 1, integers)
        return integers
