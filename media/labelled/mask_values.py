"""Decoding a mask file to one value per pixel: an integer or a packed colour."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from ...golden.design import MAX_CLASSES
from ...support.errors import InputError, prefix_errors
from ..formats.opening import read_header, read_stored_frames, require_one_frame
from ..formats.stored import apply_orientation, check_size
from ..samples import read_array

MaskValues = NDArray[np.int32]

# A value is an integer, or COLOUR_FLAG plus 0xRRGGBB. A grey colour is its level.
TRANSPARENT, MINUS_ONE, BLACK, WHITE, COLOUR_FLAG = -2, -1, 0, 255, 1 << 24
_JPEG_FLAT_ERROR, _JPEG_EDGE_ERROR = 8, 40  # codec noise in flat areas, and beside edges
_BLEND_SIZE = 7  # the side of the square around a pixel in which a brush blends


class Mask(NamedTuple):
    values: MaskValues  # (rows, columns)
    palette: MaskValues | None = None  # the colour of each index, in an indexed image
    layers: NDArray[np.uint8] | None = None  # RGBA, in an image that may be antialiased

    def apply_palette(self) -> Mask:
        """Replace any palette indices by their colours."""
        if self.palette is None:
            return self
        return Mask(np.where(self.values == TRANSPARENT, TRANSPARENT, self.palette[self.values]))


def read_mask_values(path: Path) -> Mask:
    if path.suffix.lower() == ".npy":
        array = read_array(path)
        with prefix_errors(path):
            return Mask(_to_integers(array))
    require_one_frame(path)
    (frame,) = read_stored_frames(path)
    if isinstance(image := frame.samples, np.ndarray):
        samples = apply_orientation(image, frame.orientation)
        if samples.dtype == np.bool_:
            samples = (samples ^ frame.zero_is_white) * np.uint8(WHITE)
        if samples.shape[2] == 1 and samples.dtype != np.uint8:
            with prefix_errors(path):
                return Mask(_to_integers(samples))
        if samples.dtype.kind == "f":
            samples = np.rint(samples * WHITE) if samples.max() <= 1 else samples
        elif samples[..., :3].max() > WHITE:
            samples = samples >> 8
        image = Image.fromarray(
            samples.astype(np.uint8).squeeze(2 if samples.shape[2] == 1 else ())
        )
        frame = frame._replace(orientation=1)
    if image.mode == "P":
        swatches = image.resize((256, 1))
        swatches.frombytes(bytes(range(256)))
        palette = _pack_colours(np.asarray(swatches.convert("RGBA")))[0]
        indices = np.where(palette == TRANSPARENT, TRANSPARENT, np.arange(256)).astype(np.int32)
        return Mask(indices[apply_orientation(np.asarray(image), frame.orientation)], palette)
    layers = apply_orientation(np.asarray(image.convert("RGBA")), frame.orientation)
    if read_header(path).format in ("JPEG", "MPO"):
        with prefix_errors(path):
            return Mask(_threshold_jpeg(layers))
    is_grey = image.mode in ("1", "L") and not image.has_transparency_data
    return Mask(layers[..., 0].astype(np.int32) if is_grey else _pack_colours(layers), None, layers)


def count_values(values: MaskValues) -> dict[int, int]:
    """Count the pixels of each value."""
    flat = values.reshape(-1)
    starts = np.r_[0, np.flatnonzero(flat[1:] != flat[:-1]) + 1]  # runs are far fewer than pixels
    distinct, inverse = np.unique(flat[starts], return_inverse=True)
    areas = np.bincount(inverse, np.diff(starts, append=flat.size)).astype(np.int64)
    return dict(zip(distinct.tolist(), areas.tolist(), strict=True))


def find_blends(mask: Mask, present: set[int]) -> set[int]:
    """Find the values that occur only where antialiasing mixes the values on either side."""
    if mask.layers is None or all(value < MAX_CLASSES or value == WHITE for value in present):
        return set()
    from scipy.ndimage import maximum_filter, minimum_filter

    values, layers = mask.values, mask.layers
    solid = count_values(
        np.where(minimum_filter(values, 3) == maximum_filter(values, 3), values, TRANSPARENT)
    )
    if not (thin := present - set(solid) - {TRANSPARENT}):
        return set()
    is_thin = np.isin(values, list(thin))
    is_solid = (~is_thin & (values != TRANSPARENT))[..., None]
    low = minimum_filter(np.where(is_solid, layers, 255), (_BLEND_SIZE, _BLEND_SIZE, 1))
    high = maximum_filter(np.where(is_solid, layers, 0), (_BLEND_SIZE, _BLEND_SIZE, 1))
    # A translucent pixel keeps fewer bits of its colour.
    alpha = layers[..., 3:].astype(np.int16)
    tolerance = np.where(alpha < high[..., 3:], 2 * WHITE // np.maximum(alpha, 1), 0)
    is_between = ((low - tolerance <= layers) & (layers <= high + tolerance))[..., :3].all(axis=2)
    strokes = np.unique(values[is_thin & ~is_between])

    # A thin stroke is isolated. Thin values that touch each other are shading or noise.
    in_stroke = np.isin(values, strokes)
    minimum = minimum_filter(np.where(in_stroke, values, 2 * COLOUR_FLAG), 3)
    crowded = in_stroke & (minimum != maximum_filter(np.where(in_stroke, values, TRANSPARENT), 3))
    if 2 * crowded.sum() > in_stroke.sum():
        row, column = np.argwhere(crowded)[0]
        raise InputError(
            f"it has shades such as {format_value(values[row, column])} at row {row}, column "
            f"{column}; use one flat colour for each class, without antialiasing, or give "
            "`classes={NAME: COLOUR}` for each"
        )
    return thin - set(strokes.tolist())


def parse_value(value: int | str) -> int:
    """Parse an integer, or a colour such as `#ff0000` or `red`."""
    text = str(value).strip()
    if text.removeprefix("-").isdecimal() and MINUS_ONE <= int(text) < COLOUR_FLAG:
        return int(text)
    try:
        return int(_pack_colours(np.array([[(*ImageColor.getrgb(text)[:3], 255)]], np.uint8))[0, 0])
    except ValueError:
        raise InputError(
            f"{text!r} is not an integer mask value, or a colour such as #ff0000"
        ) from None


def format_value(value: int) -> str:
    return f"#{value - COLOUR_FLAG:06x}" if value >= COLOUR_FLAG else str(value)


def _threshold_jpeg(layers: NDArray[np.uint8]) -> MaskValues:
    """Recover a mask of two saturated colours, such as black and white, from codec noise."""
    from scipy.ndimage import minimum_filter

    rgb = layers[..., :3].astype(np.int16)

    def measure_distance(colour: NDArray[Any]) -> NDArray[np.int16]:
        return np.abs(rgb - colour.astype(np.int16)).max(axis=2)

    background = foreground = (np.median(rgb, axis=(0, 1)) > WHITE // 2) * WHITE
    to_background = measure_distance(background)
    if has_foreground := (is_far := to_background > WHITE // 2).any():
        foreground = (rgb[is_far].mean(axis=0) > WHITE // 2) * WHITE
    to_foreground = measure_distance(foreground)
    error = np.minimum(to_background, to_foreground)
    is_foreground = to_foreground < to_background
    # Chroma is subsampled, so it has twice the tolerance of the channels' mean.
    expected_mean = np.where(is_foreground, foreground.mean(), background.mean())
    mean_error = abs(rgb.mean(axis=2) - expected_mean)
    is_neither = (mean_error > _JPEG_EDGE_ERROR) | (error > 2 * _JPEG_EDGE_ERROR)
    if (
        (not has_foreground and (rgb != rgb[0, 0]).any())  # perhaps class indices, such as 0 and 1
        or np.median(error) > _JPEG_FLAT_ERROR
        or minimum_filter(is_neither, 4).any()  # a third value fills an area
    ):
        raise InputError(
            "a JPEG mask must have two clear values, such as 0 and 255; save it as a PNG"
        )
    pair = np.array([[[*background, WHITE], [*foreground, WHITE]]], np.uint8)
    return _pack_colours(pair)[0][is_foreground.astype(np.intp)]


def _to_integers(array: NDArray[Any]) -> MaskValues:
    if array.ndim == 3 and 1 in (array.shape[0], array.shape[2]):
        array = array.squeeze(2 if array.shape[2] == 1 else 0)
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"a mask must be (rows, columns) of numbers, not {array.dtype} {array.shape}"
        )
    check_size(*array.shape[::-1])
    with np.errstate(invalid="ignore"):
        indices = np.array(array, np.int32)
    invalid = array[(indices != array) | (indices < MINUS_ONE) | (indices >= COLOUR_FLAG)]
    if invalid.size:
        raise InputError(
            f"a mask must hold integers from -1 to {COLOUR_FLAG - 1}, not {invalid[0]}"
        )
    indices[indices == 0xFFFF] = WHITE  # of a 16-bit image
    return indices


def _pack_colours(layers: NDArray[np.uint8]) -> MaskValues:
    red, green, blue, alpha = np.moveaxis(layers, 2, 0)
    values = COLOUR_FLAG | red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue
    np.copyto(values, red, where=(red == green) & (green == blue))
    values[alpha == 0] = TRANSPARENT
    return values
