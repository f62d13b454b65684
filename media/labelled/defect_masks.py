"""Reducing antialiased and multi-valued masks to defect and background."""

from collections import Counter
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from .mask_values import (
    BLACK,
    COLOUR_FLAG,
    MINUS_ONE,
    TRANSPARENT,
    WHITE,
    Mask,
    MaskValues,
    count_values,
)

_MAX_HARD_VALUES = 8  # a mask with more values that fill no area is antialiased
_MIN_SOFT_VALUES = 3
_MARGIN = 2  # the reach of two 3x3 filters
_EXTREME_TOLERANCE = 8  # levels from 0 or 255, which resampling and compression leave flat


def resolve_grey_palette(mask: Mask) -> Mask:
    """A PNG optimiser stores grey levels as a palette, whose indices then mean nothing."""
    if mask.palette is None:
        return mask
    indices = sorted(set(count_values(mask.values)) - {TRANSPARENT})
    levels = mask.palette[indices]
    is_ramp = BLACK in levels and WHITE // 2 < levels.max() <= WHITE
    has_shared_levels = len(set(levels)) < len(indices) <= _MAX_HARD_VALUES
    if not is_ramp or has_shared_levels:
        return mask
    return mask.apply_palette()


def count_soft_values(values: MaskValues, areas: dict[int, int]) -> int | None:
    """Count the levels that blend 0 with 255. None for a third class, or for colour."""
    levels = set(areas) - {BLACK, WHITE}
    if not levels:
        return 0
    if min(levels) < BLACK or max(levels) > WHITE or max(areas) <= WHITE // 2:
        return None
    tolerance = _EXTREME_TOLERANCE if len(levels) > _MAX_HARD_VALUES else 0
    solid = _find_solid_values(values, areas)
    return None if any(tolerance < x < WHITE - tolerance for x in solid) else len(levels)


def are_antialiased_binary(soft_value_counts: Collection[int | None]) -> bool:
    counts = [count for count in soft_value_counts if count is not None]
    return len(counts) == len(soft_value_counts) and max(counts, default=0) >= _MIN_SOFT_VALUES


def find_canvas(values: MaskValues, areas: dict[int, int]) -> int | None:
    """Find the value that covers most of a mask and of its border, if one does."""
    value = max(areas, key=areas.__getitem__)
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    return value if 2 * areas[value] > values.size and np.mean(border == value) > 0.75 else None


def choose_background(areas: Counter[int], canvases: list[int | None]) -> int:
    """Choose the value of the good surface: 0, unless the masks are drawn on another canvas."""
    values = [value for value in areas if value not in (TRANSPARENT, MINUS_ONE)]
    if BLACK in values:
        is_inverted = BLACK not in canvases and 2 * canvases.count(WHITE) > len(canvases)
        return WHITE if is_inverted else BLACK
    if TRANSPARENT in areas or len(values) < 2:
        return TRANSPARENT if TRANSPARENT in areas else BLACK
    return max(values, key=areas.__getitem__)


def binarize_mask(mask: Mask, background: int, unpainted: Collection[int]) -> MaskValues:
    """Return 255 on defects, 0 on the background and -1 where unpainted.

    An antialiased edge is cut at half of its own region's peak, so a faint defect is kept.
    """
    result = np.zeros(mask.values.shape, np.int32)
    # Defects are usually small, so filter only their bounding box.
    is_set = mask.values != background
    rows, columns = np.flatnonzero(is_set.any(axis=1)), np.flatnonzero(is_set.any(axis=0))
    if rows.size:
        box = tuple(slice(max(0, x[0] - _MARGIN), x[-1] + 1 + _MARGIN) for x in (rows, columns))
        layers = None if mask.layers is None else mask.layers[box]
        crop = Mask(mask.values[box], mask.palette, layers)
        result[box] = _binarize_crop(crop, background, unpainted)
    return result


def _binarize_crop(mask: Mask, background: int, unpainted: Collection[int]) -> MaskValues:
    from scipy import ndimage

    values = mask.values
    is_unpainted = np.isin(values, list({TRANSPARENT, MINUS_ONE, *unpainted} - {background}))
    is_defect = (values != background) & ~is_unpainted
    areas = count_values(values)
    defect_values = set(areas) - {background, TRANSPARENT, MINUS_ONE, *unpainted}
    min_blended_values = 1 if background == TRANSPARENT else 2
    if mask.palette is None and len(defect_values) >= min_blended_values:
        contrast = _measure_contrast(mask, background) * is_defect
        solid = _find_solid_values(values, areas) & defect_values
        regions, region_count = ndimage.label(is_defect, np.ones((3, 3)))
        peaks = np.zeros(region_count + 1, contrast.dtype)
        np.maximum.at(peaks, regions[is_defect], contrast[is_defect])
        is_strong = 2 * contrast >= peaks[regions]
        if len(defect_values - solid) > _MAX_HARD_VALUES:
            # Compression leaves detached specks, and a wide blur leaves flat tails.
            is_strong &= 4 * contrast >= contrast.max()
            solid &= {WHITE}
            is_strong |= _open_region(2 * contrast >= np.maximum(peaks[regions], 32))
        elif background == TRANSPARENT:
            solid = set()  # the opacity blends, and the value is the same throughout
        is_defect &= is_strong | np.isin(values, list(solid))
    return np.select([is_unpainted, is_defect], [MINUS_ONE, WHITE], BLACK).astype(np.int32)


def _measure_contrast(mask: Mask, background: int) -> NDArray[np.int32]:
    """Measure each pixel's distance from the background, in its most different channel."""
    if background == TRANSPARENT and mask.layers is not None:
        return mask.layers[..., 3].astype(np.int32)
    if mask.layers is None:
        return np.abs(mask.values - background)
    is_colour = background >= COLOUR_FLAG
    channels = [background >> shift & 255 if is_colour else background for shift in (16, 8, 0)]
    return np.maximum.reduce(
        [abs(mask.layers[..., i] - np.int32(x)) for i, x in enumerate(channels)]
    )


def _find_solid_values(values: MaskValues, areas: dict[int, int]) -> set[int]:
    """Find the values that lie mostly within uniform 3x3 squares."""
    from scipy.ndimage import maximum_filter, minimum_filter

    is_solid = maximum_filter(minimum_filter(values, 3) == maximum_filter(values, 3), 3)
    solid_areas = count_values(np.where(is_solid, values, TRANSPARENT))
    return {x for x, area in solid_areas.items() if x != TRANSPARENT and 2 * area >= areas[x]}


def _open_region(region: NDArray[np.bool_]) -> NDArray[np.bool_]:
    from scipy.ndimage import maximum_filter, minimum_filter

    return maximum_filter(minimum_filter(region, 3), 3)
