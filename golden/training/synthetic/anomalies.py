"""Synthetic anomalies for training: spots, strokes, and gross faults that fill a tile."""

import numpy as np

from ....support.bit_depth import Pixels
from ...arrays.labels import UNKNOWN
from ..augmentation import Floats, Random, apply_blur, to_uint8
from ..sampling.tiles import Tiles
from .gross_faults import apply_gross_fault

GOOD, DEFECT = 0, 1
_ANOMALY_PROBABILITY = 0.4  # of the good tiles
_WIDTHS = 3, 12  # pixels
_STROKE_PROBABILITY = 0.4
_SHIFT_RANGE = 0.8, 4  # standard deviations of the surface
_MIN_DEVIATION = 4  # grey levels; a fainter mark on a plain surface would be lost in the noise
_SHIFT_PROBABILITY = 0.5
# For each gross fault: its fraction of the tiles that have no other anomaly, and its margin in log
# odds, which lifts it clear of the good images' highest scores. A tile inside a stain is dim.
_GROSS_FAULT_MIX = {
    "black": (0.015, 8),
    "white": (0.015, 8),
    "blank": (0.035, 5),
    "defocused": (0.035, 3),
    "dim": (0.035, 5),
    "overexposed": (0.015, 4),
}
_MAX_SENSOR_NOISE = 2  # standard deviation, in intensity levels


def inject_anomalies(tiles: Tiles, random: Random) -> None:
    """Give some good `tiles` a gross fault, or a small anomaly with unlabelled surroundings."""
    is_good = tiles.classes == GOOD
    has_anomaly = (random.random(len(is_good)) < _ANOMALY_PROBABILITY) & is_good
    tiles.pixels[has_anomaly], distances = add_anomalies(tiles.pixels[has_anomaly], random)
    tiles.labels[has_anomaly] = np.where(distances[:, *tiles.points] < 0, DEFECT, UNKNOWN)

    bounds = np.cumsum([fraction for fraction, _ in _GROSS_FAULT_MIX.values()])
    fault_indices = np.searchsorted(bounds, random.random(len(is_good)))
    for index, (name, (_, margin)) in enumerate(_GROSS_FAULT_MIX.items()):
        if count := np.count_nonzero(chosen := (fault_indices == index) & is_good & ~has_anomaly):
            noise = random.uniform(-_MAX_SENSOR_NOISE, _MAX_SENSOR_NOISE, count).clip(min=0)
            tiles.pixels[chosen] = apply_gross_fault(
                name, tiles.pixels[chosen], random.random(count), noise, random
            )
            tiles.labels[chosen] = DEFECT
            if tiles.margins is not None:
                tiles.margins[chosen] = margin


def add_anomalies(pixels: Pixels, random: Random) -> tuple[Pixels, Floats]:
    """Return `pixels` with an anomaly near each centre, and the signed distances from it."""
    count, rows, columns, _ = pixels.shape
    good = pixels.astype(np.float32)
    signed_distances = _draw_stroke_distances(count, rows, columns, random)
    edge_widths = _draw_uniform(1, 3, count, random)
    opacity = np.clip(0.5 - signed_distances[..., None] / edge_widths, 0, 1)
    changed = np.empty_like(good)
    probabilities = [(1 - _SHIFT_PROBABILITY) / (len(_TRANSFORMS) - 1)] * (len(_TRANSFORMS) - 1)
    kinds = random.choice(len(_TRANSFORMS), count, p=[_SHIFT_PROBABILITY, *probabilities])
    for kind, transform in enumerate(_TRANSFORMS):
        if np.any(selected := kinds == kind):
            changed[selected] = transform(good[selected], random)
    return to_uint8(good + opacity * (changed - good)), signed_distances


def _draw_stroke_distances(count: int, rows: int, columns: int, random: Random) -> Floats:
    """Return (count, rows, columns) signed distances from random strokes with round ends."""

    def draw_parameter(low: float, high: float) -> Floats:
        return _draw_uniform(low, high, count, random)[..., 0]

    radii = np.exp(draw_parameter(np.log(_WIDTHS[0]), np.log(_WIDTHS[1]))) / 2
    lengths = np.where(
        draw_parameter(0, 1) < _STROKE_PROBABILITY,
        draw_parameter(0, rows),
        radii * draw_parameter(0, 1),
    )
    # Faults in a web tend to run along it or across it.
    angles = np.where(
        draw_parameter(0, 1) < 0.5,
        draw_parameter(0, np.pi),
        draw_parameter(0, 2) // 1 * (np.pi / 2),
    )
    y = np.arange(rows, dtype=np.float32)[:, None] - (rows - 1) // 2 + draw_parameter(-2, 2)
    x = np.arange(columns, dtype=np.float32) - (columns - 1) // 2 + draw_parameter(-2, 2)
    along, across = y * np.sin(angles) + x * np.cos(angles), y * np.cos(angles) - x * np.sin(angles)
    return np.sqrt(np.maximum(np.abs(along) - lengths, 0) ** 2 + across**2) - radii


def _shift_intensity(good: Floats, random: Random) -> Floats:
    """Darken, lighten or tint, and vary the contrast, since a stain may hide the texture."""
    count, channels = len(good), good.shape[3]
    shifts = random.choice([-1.0, 1.0], (count, 1, 1, 1)).repeat(channels, axis=3)
    tints = random.normal(size=shifts[::2].shape)
    shifts[::2] = tints / np.abs(tints).max(axis=3, keepdims=True)
    deviations = np.maximum(good.std(axis=(1, 2)).mean(axis=1), _MIN_DEVIATION)
    sizes = np.exp(_draw_uniform(np.log(_SHIFT_RANGE[0]), np.log(_SHIFT_RANGE[1]), count, random))
    shifts *= sizes * deviations[:, None, None, None]
    return _scale_contrast(good, _draw_uniform(0.3, 1.2, count, random)) + shifts.astype(np.float32)


def _reduce_contrast(good: Floats, random: Random) -> Floats:
    return _scale_contrast(good, _draw_uniform(0, 0.4, len(good), random))


def _increase_contrast(good: Floats, random: Random) -> Floats:
    return _scale_contrast(good, _draw_uniform(1.8, 3, len(good), random))


def _blur_tiles(good: Floats, random: Random) -> Floats:
    return apply_blur(good, _draw_uniform(1, 3, len(good), random).ravel())


def _warp_tiles(good: Floats, random: Random) -> Floats:
    """Rotate each tile, and enlarge some."""
    count, rows, columns, _ = good.shape
    angles = _draw_uniform(0.4, np.pi - 0.4, count, random)[..., 0]
    sizes = np.maximum(_draw_uniform(0, 2.5, count, random)[..., 0], 1)
    y, x = np.arange(rows)[:, None] - rows // 2, np.arange(columns) - columns // 2
    down = np.rint((y * np.cos(angles) + x * np.sin(angles)) / sizes).astype(int) + rows // 2
    right = np.rint((x * np.cos(angles) - y * np.sin(angles)) / sizes).astype(int) + columns // 2
    return good[np.arange(count)[:, None, None], down % rows, right % columns]


_TRANSFORMS = _shift_intensity, _reduce_contrast, _increase_contrast, _blur_tiles, _warp_tiles


def _scale_contrast(good: Floats, gains: Floats) -> Floats:
    means = good.mean(axis=(1, 2), keepdims=True)
    return means + (good - means) * gains


def _draw_uniform(low: float, high: float, count: int, random: Random) -> Floats:
    """Return a value for each tile, shaped to broadcast over its pixels."""
    return random.uniform(low, high, (count, 1, 1, 1)).astype(np.float32)
