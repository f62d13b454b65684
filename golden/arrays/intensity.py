"""The mapping from 16-bit, 32-bit or floating-point samples to 8-bit levels; see docs/images.md."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.bit_depth import (
    MIN_UNAMBIGUOUS_16_BIT,
    Pixels,
    is_sixteen_bit,
    take_high_bits,
    to_grey,
)
from ...support.checks import refuse_nan_pixels, to_array
from ...support.errors import InputError

_LEVEL_COUNT = 256
_SAMPLE_BUDGET = 1 << 18  # positions, over all images
_MIN_SAMPLES_PER_IMAGE = 1 << 10
_MIN_LEVELS_BELOW = 48
_MAX_8_BIT_GAIN = 4  # above it, an 8-bit image has too few levels within the range
_SENSOR_LIMITS = 0, *((1 << bits) - 1 for bits in (10, 12, 14, 15, 16, 31, 32)), -(1 << 15)


@dataclass(frozen=True)
class IntensityRange:
    """A sample x becomes the level `floor((x - low) / step)`, clipped to 0..255.

    Attributes:
        low, high: the sample values at the bottom of level 0 and at the top of level 255.
        full_scale: the sample value that white in an 8-bit image stands for, or 0 if unknown.

    >>> IntensityRange(7000, 7512).to_levels(np.uint16([[0, 7100, 9000]])).tolist()
    [[0, 50, 255]]
    """

    low: float
    high: float
    full_scale: float = 0

    def __post_init__(self) -> None:
        if not (-math.inf < self.low < self.high < math.inf and 0 <= self.full_scale < math.inf):
            raise InputError(f"an intensity range needs finite low < high, not {self!r}")

    def __str__(self) -> str:
        return f"{self.low:.10g} to {self.high:.10g}"

    @property
    def step(self) -> float:
        """The width of one level. Training chooses a power of two, so hardware needs a shift."""
        return (self.high - self.low) / _LEVEL_COUNT

    @property
    def formula(self) -> str:
        sign = "+" if self.low < 0 else "-"
        return f"clip(floor((sample {sign} {abs(self.low):.12g}) / {self.step:.12g}), 0, 255)"

    @property
    def bits(self) -> int | None:
        """The bit depth, if the range is all of that depth and so only keeps the top 8 bits."""
        is_full_depth = self.low == 0 and self.high == self.full_scale >= _LEVEL_COUNT
        return round(math.log2(self.high)) if is_full_depth else None

    def to_levels(self, samples: NDArray[Any]) -> Pixels:
        """Map `samples` to uint8. Raises `InputError` if their units differ from the range's."""
        if bits := self.bits:
            return take_high_bits(samples, bits) if is_sixteen_bit(samples) else to_grey(samples)
        refuse_nan_pixels(samples)
        # Zero is the same in every unit.
        if self._has_other_units(samples) and samples.any():
            if not 0 < self.full_scale <= _MAX_8_BIT_GAIN * (self.high - self.low):
                raise InputError(
                    f"the model was trained on samples in the intensity range {self}, and this "
                    f"image is {samples.dtype} from {samples.min()} to {samples.max()}; give it "
                    "images of the training images' depth and units (in Python, read_image with "
                    "raw=True)"
                )
            centres = (np.arange(_LEVEL_COUNT) + 0.5) * (self.full_scale / _LEVEL_COUNT)
            return self._quantize_samples(centres)[to_grey(samples)]
        if is_sixteen_bit(samples) and samples.size > 1 << 16:
            return self._quantize_samples(np.arange(1 << 16))[samples]
        return self._quantize_samples(samples)

    def _has_other_units(self, samples: NDArray[Any]) -> bool:
        if not is_deep(samples):
            return True
        if samples.dtype.kind == "f":
            return self.step >= 1 and bool(samples.min() >= 0 and samples.max() <= 1)
        return self.step < 1

    def _quantize_samples(self, samples: NDArray[Any]) -> Pixels:
        levels = np.subtract(samples, self.low, dtype=np.float64)
        levels /= self.step
        return levels.clip(0, _LEVEL_COUNT - 1, out=levels).astype(np.uint8)


def is_deep(array: NDArray[Any]) -> bool:
    """Return whether the array's type holds more than 8 bits."""
    return array.itemsize > 1


def map_training_images(
    images: Iterable[ArrayLike], *other_sets: Iterable[ArrayLike]
) -> tuple[IntensityRange | None, list[list[Any]]]:
    """Return the range of `images`, and each set of images mapped by it, `images` first."""
    sets = [[to_array("an image", image) for image in group] for group in (images, *other_sets)]
    if intensity_range := estimate_intensity_range(sets[0]):
        sets = [[intensity_range.to_levels(x) if x.size else x for x in group] for group in sets]
    return intensity_range, sets


def choose_incremental_range(
    samples: NDArray[Any], current: IntensityRange | None, read_tables: Callable[[], NDArray[Any]]
) -> IntensityRange | None:
    """Return the range for learning `samples`: the first samples' narrow range, once it is set."""
    if samples.ndim < 2 or not samples.size:
        return current
    estimate = estimate_intensity_range([samples.reshape(len(samples), -1)])
    if not estimate or not estimate.low:
        return current
    if not current:
        return None if read_tables().any() else estimate
    if current.low and not current.low < np.median(samples) < current.high:
        raise InputError(
            f"these samples are outside the model's intensity_range, {current}; give all "
            "the images to fit, or set intensity_range before training"
        )
    return current


def estimate_intensity_range(
    images: Sequence[NDArray[Any]], bits: int | None = None
) -> IntensityRange | None:
    """Return the range for training `images`, or None if the fixed rules of `to_grey` suit them.

    Args:
        bits: the depth of integer samples, if it is known.
    """
    deep = [x for x in images if is_deep(x) and x.ndim > 1 and x.size]
    count = max(_MIN_SAMPLES_PER_IMAGE, _SAMPLE_BUDGET // max(1, len(deep)))
    sampled = [pair for image in deep if (pair := _sample_image(image, count))[0].size]
    if not sampled:
        return None
    values = np.concatenate([image_values for image_values, _ in sampled])
    low, high = _find_extremes(sampled)
    is_integer = np.array_equal(values, np.rint(values))
    is_uint16 = all(map(is_sixteen_bit, deep))
    full_scale: float = 0
    if bits:
        full_scale = 1 << bits
    elif is_uint16:
        full_scale = 1 << 16 if high >= MIN_UNAMBIGUOUS_16_BIT else 0
    elif all(_fits_fixed_rules(image) for image in deep):
        if is_integer or high > 1 or 8 * (high - low) > 1 or _is_on_grid(values, 1 / 255):
            return None
        full_scale = 1

    if full_scale > 1 and low >= 0:
        is_wide = 8 * (high - low) > full_scale and bool(bits or 4 * high >= full_scale)
        is_8_bit = not bits and (_is_on_grid(values, 257) or _is_on_grid(values, 256))
        if is_wide or is_8_bit:
            is_uniform_depth = len(deep) == len(images) and is_uint16
            return IntensityRange(0, full_scale, full_scale) if is_uniform_depth else None
    if len(deep) < len(images) and 16 * (high - low) > full_scale > 0:
        return None  # beside 8-bit images, the common scale matters more than the lost levels
    if not bits and is_uint16:
        for depth_scale in 1 << 8, 1 << 10, 1 << 12, 1 << 14:  # the depths that cameras use
            if values.max() < depth_scale < 2 * (high - low):
                return IntensityRange(0, depth_scale, full_scale)
    # A range from 0 keeps a change of exposure a gain, as augmentation assumes.
    width = _round_width(1.5 * abs(high), is_integer)
    if low >= 0 and 4 * (high - low) > width:
        return IntensityRange(0, width, full_scale)
    # At least half of the levels are headroom, for defects hotter or colder than the surface.
    width = _round_width(2 * (high - low) or abs(high), is_integer)
    step = width / _LEVEL_COUNT
    # Most of it is above, since augmentation by a gain disturbs high levels more than low ones.
    start = round(low / step - max(_MIN_LEVELS_BELOW, (high - low) / step / 2)) * step
    start = max(start, 0) if is_uint16 else start
    return IntensityRange(start, start + width, full_scale)


def _sample_image(image: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the finite values at about `count` positions, and the 3x3 medians there."""
    height, width = image.shape[:2]
    rows, columns = np.divmod(np.arange(min(count, height * width)), width)
    if height * width > count:  # a regular grid could alias with the texture
        rows, columns = np.random.default_rng(0).integers((height, width), size=(count, 2)).T
    shifts = product((0, -1, 1), repeat=2)
    neighbours = [image[(rows + y) % height, (columns + x) % width].ravel() for y, x in shifts]
    patches = np.array(neighbours, np.float64)
    values, medians = patches[0], np.sort(patches, axis=0)[4]
    is_finite = np.isfinite(values) & np.isfinite(medians)
    return values[is_finite], medians[is_finite]


def _find_extremes(sampled: list[tuple[NDArray[Any], NDArray[Any]]]) -> tuple[float, float]:
    """Return the minimum and maximum, ignoring stuck pixels and lines, and no-data regions."""
    all_medians = [medians for _, medians in sampled]
    valid = [inner for x in all_medians if (inner := x[~np.isin(x, _SENSOR_LIMITS)]).size]
    ends = np.array([np.quantile(medians, [0.01, 0.99]) for medians in valid or all_medians])
    low, high = ends.min(), ends.max()
    # The median also removes fine texture, so the values near its range count again.
    values = np.concatenate([image_values for image_values, _ in sampled])
    near = values[abs(values - (low + high) / 2) <= 3 * (high - low)]
    if low == high or not near.size:
        near = values
    bottom, top = np.quantile(near, [0.01, 0.99] if low == high else [0.001, 0.999])
    return float(min(low, bottom)), float(max(high, top))


def _fits_fixed_rules(image: NDArray[Any]) -> bool:
    try:
        to_grey(image)
    except InputError:
        return False
    return True


def _is_on_grid(values: NDArray[Any], spacing: float) -> bool:
    multiples = values / spacing
    return bool(abs(multiples - np.rint(multiples)).max() < 1e-3)


def _round_width(width: float, is_integer: bool) -> float:
    """Round `width` up to a power of two. Stretching integers would leave gaps in the levels."""
    return 2.0 ** math.ceil(math.log2(max(width, _LEVEL_COUNT if is_integer else 2.0**-100)))
