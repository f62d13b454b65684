"""Users' image and video files as 8-bit pixels. docs/images.md gives the rules."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..golden.arrays.intensity import IntensityRange, estimate_intensity_range, is_deep
from ..golden.design import Design
from ..golden.engine import Engine
from ..golden.inputs import compute_luma
from ..support.bit_depth import (
    MIN_UNAMBIGUOUS_16_BIT,
    Pixels,
    is_sixteen_bit,
    require_known_depth,
    take_high_bits,
    to_grey,
)
from ..support.checks import check_integer
from ..support.errors import InputError, prefix_errors
from .directories import AnyPath
from .formats.opening import read_header, read_stored_frames, require_one_frame
from .formats.stored import Frame, apply_orientation

GREY_IMAGE_MESSAGE = (
    "the image is grey, but a colour model needs colour to separate its classes; "
    "give it colour images, or train a grey model with `preset='photo'` or `preset='inspect'`"
)
_MODES = "L", "LA", "RGB", "RGBA"  # by the number of channels
_BAND_PIXELS = 1 << 18
_MAX_RANGE_FILES, _MAX_RANGE_SIDE = 32, 512
_LUMA_WEIGHTS = 0.299, 0.587, 0.114
_TRANSPARENT_MESSAGE = "the image is wholly transparent; save it without its alpha channel"


def read_image(
    path: AnyPath, colour: bool = False, bits: int | None = None, *, raw: bool = False
) -> NDArray[Any]:
    """Read a single-frame file, oriented: (rows, columns) grey, or (rows, columns, 3) RGB.

    Args:
        bits: the depth in use in a 16-bit file that does not declare it.
        raw: keep samples of more than 8 bits, for a model to map by its `intensity_range`.
            Otherwise the result is `uint8`.
    """
    require_one_frame(Path(path))
    (pixels,) = read_frames(path, colour, bits, raw=raw)
    return pixels


def read_frames(
    path: AnyPath, colour: bool = False, bits: int | None = None, *, raw: bool = False
) -> Iterator[NDArray[Any]]:
    """Yield each frame of an image, stack or video, converted as by `read_image`."""
    reader = FrameReader([path := Path(path)], bits)
    for index, pixels in enumerate(reader.decode_frames(path, colour, raw=raw)):
        if not index and not raw and bits != 16:
            _require_contrast(reader, path, pixels)
        as_rgb = colour and pixels.ndim == 2
        yield np.dstack([pixels] * 3) if as_rgb else np.require(pixels, requirements="W")


def _require_contrast(reader: FrameReader, path: Path, pixels: Pixels) -> None:
    """Refuse a file whose entire content is lost in the conversion to 8 bits."""
    subsampled = pixels[:: 1 + len(pixels) // 64, :: 1 + len(pixels.T) // 64]
    low, high = np.quantile(subsampled, [0.1, 0.9])
    estimate = reader.estimate_intensity_range() if high - low <= 1 else None
    if estimate and estimate.low > 0 and 64 * (estimate.high - estimate.low) <= estimate.full_scale:
        raise InputError(
            f"{path}: its samples lie within {estimate}, and would collapse to one or two 8-bit "
            "levels; stretch it to 8 bits or, for a model in Python, read it with raw=True"
        )


class FrameReader:
    """Reads files that were given together, where one frame alone may be ambiguous.

    A dark 16-bit frame is read as 16-bit if another uses the full range, and a frame with no
    colour is read as RGB if another has some.
    """

    def __init__(self, paths: Iterable[Path], bits: int | None = None) -> None:
        self._paths = list(paths)
        self._bits = None if bits is None else check_integer("bits", bits, 8, 16)

    def decode_frames(
        self, path: Path, colour: bool, selected: Iterator[bool] | None = None, raw: bool = False
    ) -> Iterator[NDArray[Any]]:
        """Yield grey frames, or with `colour`, RGB ones where the file is stored in colour."""
        for frame in read_stored_frames(path, selected):
            with prefix_errors(path):
                image: Any = _extract_deep_samples(frame) if raw else None
                if image is None:
                    image = self._to_eight_bits(frame)
                if isinstance(image, Image.Image):
                    image = _composite_on_white(image, colour)
            pixels = image if colour or image.ndim == 2 else _convert_to_luma(image)
            yield apply_orientation(pixels, frame.orientation)

    def read_model_frames(
        self, model: Engine, path: Path, shown: bool = False, strips: bool = False
    ) -> Iterator[tuple[Pixels, NDArray[Any]]]:
        """Yield each frame in 8 bits (in colour if `shown`), and as `model`'s input."""
        design, intensity_range = model.design, model.intensity_range
        colour = design.input.pixel_format.colour
        if intensity_range and intensity_range.bits:
            self._bits, intensity_range = self._bits or intensity_range.bits, None
        is_raw = intensity_range is not None
        for samples in self.decode_frames(path, colour or shown or is_raw, raw=is_raw):
            with prefix_errors(path):
                pixels = intensity_range.to_levels(samples) if intensity_range else samples
                if colour and self._is_grey(samples):
                    raise InputError(GREY_IMAGE_MESSAGE)
                model_input = convert_for_design(design, pixels, strips)
            yield pixels, samples if is_raw else model_input

    def estimate_intensity_range(self) -> IntensityRange | None:
        """Estimate the range that training would learn, from the first frames of some files.

        Unless it is None or has `bits`, training needs the `raw` frames.
        """
        paths = [path for path in self._paths if read_header(path).may_be_deep]
        images, declared = [], set()
        for path in paths[:: 1 + len(paths) // _MAX_RANGE_FILES]:
            with closing(read_stored_frames(path)) as frames, prefix_errors(path):
                if (samples := _extract_deep_samples(frame := next(frames))) is not None:
                    step = 1 + max(samples.shape) // _MAX_RANGE_SIDE
                    images.append(samples[::step, ::step].copy())
                    declared.add(frame.bits)
        depths = {bits or self._bits for bits in declared}
        if not images or len(depths) > 1:  # each file is then scaled by its own depth
            return None
        bits = depths.pop() if images[0].dtype.kind in "iu" else None
        images += [np.zeros((1, 1), np.uint8)] * (len(paths) < len(self._paths))
        estimate = estimate_intensity_range(images, bits)
        return None if estimate and estimate.bits and None not in declared else estimate

    def _is_grey(self, pixels: Pixels) -> bool:
        if pixels.ndim == 2:
            return True
        is_uniform = bool(pixels.min() == pixels.max())
        return is_neutral(pixels) and not is_uniform and not self._any_has_colour

    @cached_property
    def _any_has_colour(self) -> bool:
        return self._is_true_for_any_path(
            lambda path: not all(map(is_neutral, self.decode_frames(path, True, raw=True)))
        )

    @cached_property
    def _any_fills_sixteen_bits(self) -> bool:
        def fills_sixteen_bits(path: Path) -> bool:
            for frame in read_stored_frames(path):
                maximum = _get_undeclared_maximum(frame)
                if maximum is None or maximum >= MIN_UNAMBIGUOUS_16_BIT:
                    return maximum is not None
            return False

        return self._is_true_for_any_path(fills_sixteen_bits)

    def _is_true_for_any_path(self, predicate: Callable[[Path], bool]) -> bool:
        for path in self._paths:
            with suppress(InputError, OSError):  # a bad file is reported when it is read
                if predicate(path):
                    return True
        return False

    def _to_eight_bits(self, frame: Frame) -> Pixels | Image.Image:
        """Return grey or RGB pixels, or a Pillow image that still needs conversion."""
        if isinstance(samples := frame.samples, Image.Image):
            return samples
        bits = frame.bits
        if not bits and samples.dtype.kind in "iu" and samples.itemsize > 1:
            bits = self._bits
        if not bits and (maximum := _get_undeclared_maximum(frame)) is not None:
            if 0 < maximum < MIN_UNAMBIGUOUS_16_BIT and not self._any_fills_sixteen_bits:
                require_known_depth(maximum)
            bits = 16
        mode = frame.mode or _MODES[samples.shape[2] - 1]
        levels, alpha = np.split(samples, [_count_colour_channels(frame)], axis=2)
        levels = take_high_bits(levels, bits) if bits else to_grey(levels)
        if frame.zero_is_white:
            levels = ~levels
        if mode in ("L", "RGB"):
            return levels if mode == "RGB" else levels[..., 0]
        if alpha.size:  # it may span the sample's full range, whatever the camera's depth
            bits = bits and max(bits, int(alpha.max()).bit_length())
            levels = np.dstack([levels, take_high_bits(alpha, bits) if bits else to_grey(alpha)])
        size = levels.shape[1], levels.shape[0]
        image = Image.frombytes(mode, size, np.ascontiguousarray(levels).data)
        return image.convert(mode.upper()) if mode.endswith("a") else image


class TrainingReader(FrameReader):
    """Keeps samples at their own depth if `fit` has to learn their range.

    Args:
        range_paths: the files that decide it, if they are not `paths`.
    """

    def __init__(
        self, paths: Iterable[Path], bits: int | None, range_paths: Iterable[Path] | None = None
    ) -> None:
        super().__init__(paths, bits)
        reference = self if range_paths is None else FrameReader(range_paths, bits)
        self.intensity_range = reference.estimate_intensity_range()

    def read_frames(
        self, path: Path, selected: Iterator[bool] | None = None
    ) -> Iterator[NDArray[Any]]:
        """Yield grey or RGB frames, as the file stores them."""
        is_raw = bool(self.intensity_range and not self.intensity_range.bits)
        return self.decode_frames(path, True, selected, is_raw)


def convert_for_design(design: Design, pixels: Pixels, is_strip: bool = False) -> Pixels:
    """Convert `pixels` for `design`. RGB channels are never treated as three bit planes."""
    is_compatible = pixels.ndim == 2 or design.input.pixel_format.colour
    pixels = pixels if is_compatible else _convert_to_luma(pixels)
    return design.input.check_image(pixels, None, is_strip=is_strip)


def require_image_model(design: Design) -> None:
    if design.features:
        raise InputError(
            f"this model classifies samples of {design.features.count:,} numbers, not images; "
            "give it a table or a .npy file"
        )


def is_neutral(pixels: Pixels) -> bool:
    """Return whether a frame is grey, even if it is stored as RGB."""
    return pixels.ndim == 2 or not any(
        (part[..., 1:] != part[..., :1]).any() for part in (pixels[::16, ::16], pixels)
    )


def _count_colour_channels(frame: Frame) -> int:
    return 4 if frame.mode == "CMYK" else 1 if np.asarray(frame.samples).shape[2] < 3 else 3


def _extract_deep_samples(frame: Frame) -> NDArray[Any] | None:
    """Return grey or RGB samples, composited on white, or None for 8 bits or fewer."""
    samples = frame.samples
    if isinstance(samples, Image.Image) or not is_deep(samples) or frame.mode in ("CMYK", "YCbCr"):
        return None
    dtype = samples.dtype.newbyteorder("=")
    if frame.bits and frame.bits <= 16 and dtype.kind in "iu" and samples.min() >= 0:
        dtype = np.dtype(np.uint16)  # Pillow holds some 16-bit files in int32
    samples = samples.astype(dtype, copy=False)
    colours, alpha = np.split(samples, [_count_colour_channels(frame)], axis=2)
    white = 1 if dtype.kind == "f" else (1 << frame.bits) - 1 if frame.bits else np.iinfo(dtype).max
    if frame.zero_is_white:
        colours = white - colours
    if alpha.size and alpha.min() < white:
        if not alpha.any():
            raise InputError(_TRANSPARENT_MESSAGE)
        opacity = alpha / alpha.max()
        is_premultiplied = (frame.mode or "").endswith("a")
        weighted = colours if is_premultiplied else colours * opacity
        colours = (weighted + white * (1 - opacity)).astype(dtype)
    return colours[..., 0] if colours.shape[2] == 1 else colours


def _get_undeclared_maximum(frame: Frame) -> int | None:
    """Return the maximum sample of a 16-bit frame that declares no depth."""
    if isinstance(frame.samples, Image.Image) or frame.bits or not is_sixteen_bit(frame.samples):
        return None
    return int(frame.samples[..., : _count_colour_channels(frame)].max())


def _composite_on_white(image: Image.Image, colour: bool) -> Pixels:
    """Return grey or RGB pixels, composited on white."""
    mode = "RGB" if colour and image.mode not in ("1", "L", "LA") else "L"
    if image.has_transparency_data:
        layers = image if image.mode in ("RGBA", "LA") else image.convert("RGBA")
        if not (alpha := layers.getchannel("A")).getbbox():
            raise InputError(_TRANSPARENT_MESSAGE)
        image = Image.new(mode, image.size, "white")
        image.paste(layers.convert(mode), mask=alpha)

    def convert_band(top: int, bottom: int) -> Pixels:
        part = image.crop((0, top, image.width, bottom))
        return np.asarray(part if part.mode == mode else part.convert(mode))

    return _convert_in_bands((image.height, image.width, *[3] * (mode == "RGB")), convert_band)


def _convert_to_luma(rgb: NDArray[Any]) -> NDArray[Any]:
    if is_deep(rgb):
        luma = rgb @ _LUMA_WEIGHTS
        return (luma if rgb.dtype.kind == "f" else np.rint(luma)).astype(rgb.dtype)
    return _convert_in_bands(rgb.shape[:2], lambda top, bottom: compute_luma(rgb[top:bottom]))


def _convert_in_bands(shape: tuple[int, ...], convert_band: Callable[[int, int], Pixels]) -> Pixels:
    """Fill an array band by band, so that Pillow's intermediate copies stay in the CPU cache."""
    pixels, step = np.empty(shape, np.uint8), 1 + _BAND_PIXELS // shape[1]
    for top in range(0, shape[0], step):
        pixels[top : top + step] = convert_band(top, min(top + step, shape[0]))
    return pixels
