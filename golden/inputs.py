"""A design's input: images, or feature vectors. Both classes have the same interface."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.bit_depth import Pixels, to_bits, to_grey
from ..support.checks import refuse_nan_pixels, to_array
from ..support.errors import InputError
from .arrays.intensity import IntensityRange
from .settings.encoder import THRESHOLD_RANGE, Encoder
from .settings.features import Features
from .settings.pixel_format import GREY, RGB, PixelFormat
from .settings.pooling import Pooling


@dataclass(frozen=True)
class ImageInput:
    """Images, read through a sliding window. The fields are `Design`'s of the same names."""

    window: tuple[int, int]
    encoder: Encoder | None
    planes: int
    pooling: Pooling | None

    is_image: ClassVar[bool] = True
    threshold_range: ClassVar[range] = THRESHOLD_RANGE

    @property
    def pixel_format(self) -> PixelFormat:
        if self.encoder:
            return RGB if self.encoder.reads_colour else GREY
        return PixelFormat("bits", self.planes, 1)

    @property
    def plane_count(self) -> int:
        return len(self.encoder.planes) if self.encoder else self.planes

    @property
    def bit_count(self) -> int:
        """Number of pattern bits: each plane at each pixel of the window."""
        return self.plane_count * self.window[0] * self.window[1]

    @property
    def threshold_count(self) -> int:
        """Number of thresholds that training fits. Each is in `threshold_range`."""
        return len(self.encoder.fitted_planes) if self.encoder else 0

    @property
    def window_footprint(self) -> tuple[int, int]:
        """(rows, columns) of the pixels that one window depends on."""
        rows, columns = self.encoder.footprint if self.encoder else (1, 1)
        return self.window[0] + rows - 1, self.window[1] + columns - 1

    @property
    def footprint(self) -> tuple[int, int]:
        """(rows, columns) of the pixels that one result depends on, after pooling."""
        rows, columns = self.window_footprint
        margin = self.pooling.side - 1 if self.pooling else 0
        return rows + margin, columns + margin

    def group_bits(self) -> tuple[list[int], list[int]]:
        """Return the bit indices of the whole planes, and one for each plane that is read once."""
        planes, area = self.encoder.planes if self.encoder else (), self.window[0] * self.window[1]
        once = {index for index, plane in enumerate(planes) if plane.once}
        windowed = [index for index in range(self.bit_count) if index // area not in once]
        # In the window's last row, such a plane needs no line buffer.
        return windowed, [(plane + 1) * area - 1 - self.window[1] // 2 for plane in sorted(once)]

    def with_thresholds(self, thresholds: Iterable[int]) -> ImageInput:
        return replace(self, encoder=self.encoder and self.encoder.with_thresholds(thresholds))

    def encode_bits(self, pixels: Pixels) -> Pixels:
        """Return the (planes, ..., rows, columns) bits of an image or a batch of images."""
        from .fast.planes import encode_pixels

        if self.planes > 1:
            return np.moveaxis(pixels, -1, 0)
        return encode_pixels(self.encoder, pixels)

    def check_image(
        self,
        image: ArrayLike,
        intensity_range: IntensityRange | None = None,
        *,
        is_strip: bool = False,
    ) -> Pixels:
        """Return `image` in `pixel_format`. Only a strip may be shorter than the footprint."""
        array, expected = to_array("an image", image), self.pixel_format
        if intensity_range and array.size:
            array = intensity_range.to_levels(array)
        if array.shape[2:] == (1,):
            array = array[..., 0]
        if expected == GREY and array.shape[2:] == RGB.axes and array.size:
            array = compute_luma(self._convert_pixels(array))
        if expected.colour and array.ndim == 2:
            raise InputError(
                "this model tells classes apart by their colour, and the image is grey; give it "
                '(rows, columns, 3) RGB, or train with the preset "photo", which reads only grey'
            )
        if array.ndim < 2 or array.shape[2:] != expected.axes:
            shape = ", ".join(map(str, ("rows", "columns", *expected.axes)))
            raise InputError(f"this design takes images shaped ({shape}), not {array.shape}")
        rows, columns = self.footprint
        if len(array) < (1 if is_strip else rows) or array.shape[1] < columns:
            subject = "window" if self.footprint == self.window else "design's footprint"
            raise InputError(
                f"the image, {len(array)}x{array.shape[1]}, is smaller than the {subject}, "
                f"{rows}x{columns} (rows x columns)"
            )
        return self._convert_pixels(array)

    def check_patterns(
        self, patterns: ArrayLike, intensity_range: IntensityRange | None = None
    ) -> Pixels:
        """Return `patterns`, a batch of footprint-sized images, in `pixel_format`."""
        array, shape = to_array("patterns", patterns), self.footprint + self.pixel_format.axes
        if array.shape[1:] != shape:
            sides = ", ".join(map(str, shape))
            raise InputError(f"patterns must be shaped (count, {sides}), not {array.shape}")
        if intensity_range and array.size:
            array = intensity_range.to_levels(array)
        return self._convert_pixels(array)

    def _convert_pixels(self, array: NDArray[Any]) -> Pixels:
        if array.size == 0:
            return array.astype(np.uint8)
        refuse_nan_pixels(array)
        if self.planes > 1:
            try:
                return np.ascontiguousarray(to_bits(array))
            except InputError:
                raise InputError("planes must be bits: booleans, or zeros and ones") from None
        return np.ascontiguousarray(to_grey(array) if self.encoder else to_bits(array))


@dataclass(frozen=True)
class FeatureInput:
    """Feature vectors. To the data path, a sample is one pixel with a plane for each bit."""

    features: Features

    is_image: ClassVar[bool] = False
    footprint: ClassVar[tuple[int, int]] = 1, 1
    window_footprint: ClassVar[tuple[int, int]] = 1, 1

    @property
    def pixel_format(self) -> PixelFormat:
        return PixelFormat("features", self.features.count, self.features.bits)

    @property
    def bit_count(self) -> int:
        return self.features.bit_count

    plane_count = bit_count

    @property
    def threshold_count(self) -> int:
        return int(self.features.threshold_indices.max()) + 1

    @property
    def threshold_range(self) -> range:
        return range(1 << self.features.bits - self.features.shift)

    def group_bits(self) -> tuple[list[int], list[int]]:
        return list(range(self.bit_count)), []

    def with_thresholds(self, thresholds: Iterable[int]) -> FeatureInput:
        return FeatureInput(self.features.with_thresholds(thresholds))

    def encode_bits(self, pixels: Pixels) -> Pixels:
        from .fast.planes import encode_thermometer

        return encode_thermometer(self.features, pixels)

    def check_image(self, *arguments: Any, **options: Any) -> Pixels:
        raise InputError("this model classifies samples, not images; use respond or classify")

    def check_patterns(
        self, patterns: ArrayLike, intensity_range: IntensityRange | None = None
    ) -> Pixels:
        """Return the samples in `patterns`, quantized and shaped (count, 1, 1, features)."""
        quantized: Any = self.features.quantise(self.features.check_samples(patterns))
        return quantized[:, None, None]


def compute_luma(rgb: Pixels) -> Pixels:
    """Return the luma of (rows, columns, 3) pixels, as when an image file is read in grey."""
    from PIL import Image

    return np.asarray(Image.fromarray(rgb).convert("L"))
