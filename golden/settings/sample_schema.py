"""The shape, column names and range of a model's training samples, and checks against them.

docs/patterns.md gives the rules. They look for a change of scale, which moves most values of most
samples, and so they let outliers, sentinels and drift pass.
"""

import math
import reprlib
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import FiniteFloat, NonNegativeInt

from ...support.checks import has_nan
from ...support.errors import InputError
from ...support.validation import BOOLEAN, require_settings, settings_class
from .columns import Categories

_Floats = NDArray[np.float64]
_Interval = tuple[FiniteFloat, FiniteFloat]

_MIN_BATCH_SIZE = 8  # fewer samples may all be outliers
_MIN_FEATURES_OF_SMALL_BATCH = 8
_MIN_TRAINING_VALUES = 64
_CHECKED_ROWS, _CHECKED_VALUES = 256, 1 << 14
_MEASURED_VALUES = 1 << 19
_PERCENTILES = 1, 99
_SHRINK_FACTOR, _GROWTH_FACTOR, _SMALL_BATCH_FACTOR = 2.5, 2, 8
_MARGIN, _NEGATIVE_MARGIN = 0.6, 0.25  # as fractions of a feature's range
_ROUGHNESS_RATIO = 0.85


@settings_class
class SampleRange:
    """Statistics of the training samples. Percentiles are those of the most extreme class.

    Args:
        lows, highs: the 1st and 99th percentile of each feature, or of all pixels together.
        magnitudes: the 1st and 99th percentile of the samples' magnitudes.
        extreme_magnitudes: the minimum and maximum of the samples' magnitudes.
        is_normalised: whether some class often has samples that lie wholly in 0..1.
    """

    lows: tuple[FiniteFloat, ...]
    highs: tuple[FiniteFloat, ...]
    magnitudes: _Interval
    extreme_magnitudes: _Interval
    is_normalised: Annotated[bool, BOOLEAN]

    def check_samples(self, samples: NDArray[Any]) -> None:
        """Raise `InputError` if (count, features) `samples` are on another scale."""
        rows = _drop_blank_rows(samples.astype(np.float64))
        is_batch = len(rows) >= _MIN_BATCH_SIZE
        if not len(rows) or not (is_batch or rows.shape[1] >= _MIN_FEATURES_OF_SMALL_BATCH):
            return
        if self._has_other_magnitude(rows, is_batch) or self._has_other_offset(rows, is_batch):
            expected = min(self.lows), max(self.highs)
            raise _create_range_error("the samples range", rows, expected)
        if is_batch and len(self.lows) > 1 and (indices := self._find_other_units(rows)):
            expected = self.lows[indices[0]], self.highs[indices[0]]
            raise _create_range_error(f"feature {indices[0]} ranges", rows[:, indices[0]], expected)

    @cached_property
    def _bounds(self) -> tuple[_Floats, _Floats]:
        return np.array(self.lows), np.array(self.highs)

    def _has_other_magnitude(self, rows: _Floats, is_batch: bool) -> bool:
        largest, second = _compute_magnitudes(rows)
        low, high = self.magnitudes if is_batch else self.extreme_magnitudes
        low /= _SHRINK_FACTOR if is_batch else _SMALL_BATCH_FACTOR
        high *= _GROWTH_FACTOR if is_batch else _SMALL_BATCH_FACTOR
        return bool(np.mean((largest < low) | (second > high)) > 0.5)

    def _has_other_offset(self, rows: _Floats, is_batch: bool) -> bool:
        if is_batch and not self.is_normalised and _find_normalised_rows(rows).mean() > 0.9:
            return True
        lows, highs = self._bounds
        spans = highs - lows
        is_outside = (lows >= 0) & (rows < -_NEGATIVE_MARGIN * spans)
        if is_batch:
            is_outside |= (rows < lows - _MARGIN * spans) | (rows > highs + _MARGIN * spans)
        is_outside &= spans > 0
        # One value, however often it occurs in a sample, may be a sentinel.
        outside = np.ma.masked_array(rows, ~is_outside)
        is_varied = (outside.min(axis=1) < outside.max(axis=1)).filled(False)
        is_shifted = is_varied & (is_outside.mean(axis=1) >= (0.25 if is_batch else 0.4))
        return bool(is_shifted.mean() > (0.4 if is_batch else 0.5))

    def _find_other_units(self, rows: _Floats) -> list[int]:
        """Return the indices of the features that are mostly ten times too large or too small."""
        lows, highs = self._bounds
        sizes = abs(rows)
        is_far = (sizes > 10 * np.maximum(-lows, highs)) | ((sizes > 0) & (sizes < lows / 10))
        indices = np.flatnonzero((is_far.mean(axis=0) > 0.75) & (highs > lows)).tolist()
        # A few distinct values may be sentinels.
        return [index for index in indices if len(np.unique(rows[is_far[:, index], index])) > 3]


@settings_class
class SampleSchema:
    """How the host checks and converts samples. It does not affect the circuit.

    Args:
        shape: the shape of one sample, if it is an image.
        columns: the column names, if the samples were a DataFrame.
        is_channels_last: whether the images were clearly smoother as `shape` than channels first.
        value_range: None accepts any range.
        medians: the value that replaces a missing one, for each feature. Empty refuses NaN.
        nullable: the indices of the features that instead reserve integer 0 for missing values.
        categories: for each feature, its categories in the order of their codes, or None.
    """

    shape: tuple[int, ...] = ()
    columns: tuple[str, ...] = ()
    is_channels_last: Annotated[bool, BOOLEAN] = False
    value_range: Annotated[SampleRange | None, require_settings(SampleRange, "value_range")] = None
    medians: tuple[FiniteFloat, ...] = ()
    nullable: tuple[NonNegativeInt, ...] = ()
    categories: Categories = ()

    def has_feature_count(self, count: int) -> bool:
        sizes = {len(self.columns), len(self.medians), len(self.categories)}
        sizes.add(math.prod(self.shape or [0]))
        if limits := self.value_range:
            sizes |= {len(limits.lows), len(limits.highs)} - {1}
        return sizes <= {0, count} and max(self.nullable, default=0) < count

    def fill_missing(self, samples: NDArray[Any]) -> NDArray[Any]:
        """Return (count, features) `samples` with each NaN replaced by its feature's median."""
        if not self.medians or not has_nan(samples):
            return samples
        return np.where(np.isnan(samples), np.array(self.medians, samples.dtype), samples)

    def check_columns(self, samples: Any) -> None:
        """Raise `InputError` if `samples` is a DataFrame with other columns, or another order."""
        names = list(getattr(samples, "columns", ()))
        if not self.columns or not any(isinstance(name, str) for name in names):
            return
        if tuple(names) != self.columns:
            unseen = [name for name in names if name not in self.columns]
            missing = [name for name in self.columns if name not in names]
            cause = (
                f"unexpected {reprlib.repr(unseen)}, missing {reprlib.repr(missing)}"
                if unseen or missing
                else f"expected the order {reprlib.repr(list(self.columns))}, "
                f"not {reprlib.repr(names)}"
            )
            raise InputError(f"the feature names should match those passed during fit: {cause}")

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Raise `InputError` unless one sample's `shape` is flat or training's."""
        actual, expected = ([side for side in sides if side > 1] for sides in (shape, self.shape))
        if len(actual) > 1 and len(expected) > 1 and actual != expected:
            raise InputError(
                f"each sample has shape {shape}, but the training samples had shape "
                f"{self.shape}; transpose or reshape the samples to match"
            )

    def check_values(self, samples: NDArray[Any]) -> None:
        """Raise `InputError` if (count, features) `samples` have another range or axis order."""
        if self.value_range:
            count = np.clip(_CHECKED_VALUES // samples.shape[1], 4 * _MIN_BATCH_SIZE, _CHECKED_ROWS)
            self.value_range.check_samples(self.fill_missing(_select_rows(samples, count)))
        if self.is_channels_last and len(samples) >= _MIN_BATCH_SIZE:
            last, first = _measure_roughness(samples, self.shape)
            if first < _ROUGHNESS_RATIO * last:
                raise InputError(
                    f"the samples look flattened from shape {(self.shape[2], *self.shape[:2])}, "
                    f"but the training samples had shape {self.shape}; put the channels last"
                )


def has_channels_last(samples: NDArray[Any], shape: tuple[int, ...]) -> bool:
    """Return whether flat `samples` are clearly images of (rows, columns, channels) `shape`."""
    if len(shape) != 3 or min(shape) < 2 or len(samples) < _MIN_BATCH_SIZE:
        return False
    last, first = _measure_roughness(samples, shape)
    return last < _ROUGHNESS_RATIO * first


def measure_range(
    samples: NDArray[Any], labels: NDArray[Any], is_image: bool
) -> SampleRange | None:
    """Return the range of (count, features) training samples, or None if they are too few."""
    if len(samples) < _MIN_BATCH_SIZE or samples.size < _MIN_TRAINING_VALUES:
        return None
    classes = np.unique(labels)
    row_count = max(_MEASURED_VALUES // (samples.shape[1] * len(classes)), 64)
    bounds, magnitudes, is_normalised = [], [], samples.shape[1] < 3
    # Class by class, since a batch may hold only a rare class whose values are extreme.
    for label in classes:
        indices = np.flatnonzero(labels == label)
        rows = samples[_select_rows(indices, row_count)].astype(np.float64)
        bounds.append(np.percentile(rows.reshape(-1, 1) if is_image else rows, _PERCENTILES, 0))
        if len(rows := _drop_blank_rows(rows)):
            largest, second = _compute_magnitudes(rows)
            # Without interpolation, a class of a few samples lies wholly within the interval.
            low = np.percentile(largest, _PERCENTILES[0], method="lower")
            # Beside a sentinel, a sample's largest value becomes its second.
            peak, high = np.percentile([largest, second], _PERCENTILES[1], 1, method="higher")
            magnitudes.append((low, max(high, peak / _GROWTH_FACTOR)))
            is_normalised |= bool(_find_normalised_rows(rows).mean() >= 0.1)
    if not magnitudes:
        return None
    lows, highs = np.min(bounds, axis=0)[0], np.max(bounds, axis=0)[1]
    peaks = np.maximum(samples.max(axis=1).astype(float), -samples.min(axis=1).astype(float))
    # Where the features have two values, the second magnitude says nothing.
    high = max(max(high for _, high in magnitudes), min(np.median(peaks), np.median(abs(highs))))
    return SampleRange(
        tuple(lows.tolist()),
        tuple(highs.tolist()),
        (min(low for low, _ in magnitudes), high),
        (peaks[peaks > 0].min(), peaks.max()),
        is_normalised,
    )


def _select_rows(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """Draw at most `count` rows at random, since a stride could match a period."""
    if len(rows) <= count:
        return rows
    return rows[np.random.default_rng(0).choice(len(rows), count, replace=False)]


def _drop_blank_rows(rows: _Floats) -> _Floats:
    """Drop constant samples, which are blank or missing and give no evidence of scale."""
    return rows[rows.min(axis=1) < rows.max(axis=1) if rows.shape[1] > 1 else rows[:, 0] != 0]


def _compute_magnitudes(rows: _Floats) -> tuple[_Floats, _Floats]:
    """Return each row's two largest distinct magnitudes. One sentinel cannot raise the second."""
    sizes = abs(rows)
    largest = sizes.max(axis=1)
    if rows.shape[1] == 1:
        return largest, largest
    return largest, np.where(sizes < largest[:, None], sizes, 0).max(axis=1)


def _find_normalised_rows(rows: _Floats) -> NDArray[np.bool_]:
    return (rows.min(axis=1) >= 0) & (rows.max(axis=1) <= 1)


def _measure_roughness(samples: NDArray[Any], shape: tuple[int, ...]) -> tuple[float, float]:
    """Return the mean difference of adjacent pixels, read as channels last and first."""
    rows = np.nan_to_num(_select_rows(samples, 4 * _MIN_BATCH_SIZE).astype(np.float32))
    planar = np.moveaxis(rows.reshape(-1, shape[2], *shape[:2]), 1, -1)
    last, first = (
        math.fsum(abs(np.diff(images, axis=axis)).mean() for axis in (1, 2))
        for images in (rows.reshape(-1, *shape), planar)
    )
    return last, first


def _create_range_error(subject: str, values: _Floats, expected: tuple[float, float]) -> InputError:
    low, high = values.min(), values.max()
    return InputError(
        f"{subject} from {low:.6g} to {high:.6g}, but in training from {expected[0]:.6g} to "
        f"{expected[1]:.6g}; scale the samples as in training, or fit with "
        "check_range=False"
    )
