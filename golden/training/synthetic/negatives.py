"""Synthetic negatives for the class `other`, which stand for unseen textures."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from ....support.bit_depth import Pixels
from ...arrays.labels import Example
from ...design import Design
from ..augmentation import Random, to_uint8
from ..sampling.labelled_pixels import LabelledPixels
from ..sampling.tiles import extract_tiles

Intensities = NDArray[np.float64]
_PIXEL_BUDGET, _MAX_COUNT = 1 << 21, 1200
_MARGIN = 12
_ZOOMS = 1.7, 3.2  # in or out


def generate_negatives(design: Design, examples: Sequence[Example]) -> Iterator[Pixels]:
    """Yield blank images, filtered noise, weaves, and strongly distorted `examples`."""
    shape = design.input.footprint[0] + _MARGIN, design.input.footprint[1] + _MARGIN
    random = np.random.default_rng(0)
    count = min(max(64, _PIXEL_BUDGET // (shape[0] * shape[1])), _MAX_COUNT)
    labelled = LabelledPixels(design, examples)
    counts = dict.fromkeys(labelled.counts, 1 + count // len(labelled.counts))
    locations = labelled.sample_stratified(counts, random)
    count, maximum = len(locations.image_indices), 255 if design.encoder else 1
    angles = random.uniform(0, 2 * np.pi, count)
    zooms = random.uniform(*_ZOOMS, (count, 1)) ** random.choice([-1, 1], (count, 1))
    steps = np.c_[np.sin(angles), np.cos(angles)] * zooms
    kinds = random.choice(len(_GENERATORS), count, p=_PROBABILITIES)
    steps[kinds != _GENERATORS.index(_create_zoomed)] = 0, 1
    steps[(kinds == _GENERATORS.index(_create_blend)) & (angles < np.pi)] = 1, 0  # 90 degrees
    gains = np.full((count, 1), 255 / maximum)
    tiles = extract_tiles(examples, locations, shape, steps, gains, np.zeros(count))
    for kind, tile in zip(kinds, tiles, strict=True):
        colour = random.normal(0, random.choice([0, 30]) * (tile.shape[2] > 1), tile.shape[2])
        intensities = _GENERATORS[kind](tile.astype(np.float64), random) + colour
        pixels = to_uint8(intensities * (maximum / 255))
        yield pixels.reshape(*shape, *design.input.pixel_format.axes)


def _create_blank(known: Intensities, random: Random) -> Intensities:
    """Return a flat image. Clipping makes black and white the likeliest."""
    return random.normal(random.uniform(-60, 315), random.choice([0, 0, 1.5]), known.shape)


def _create_noise(known: Intensities, random: Random) -> Intensities:
    mean = random.uniform(60, 190)
    return mean + _create_filtered_noise(known, random) * 8 * 10 ** random.random()


def _create_weave(known: Intensities, random: Random) -> Intensities:
    """Return two sets of threads with positional jitter."""
    jitter = gaussian_filter(random.normal(size=(2, *known.shape[:2])), (0, 4, 4))
    y, x = np.indices(known.shape[:2]) + jitter * random.uniform(0, 15, (2, 1, 1))
    angle, pitches = random.choice([0, 0, random.uniform(0, np.pi)]), np.geomspace(3.3, 20, 99)
    warp, weft = (
        np.sin((y * np.cos(rotation) + x * np.sin(rotation)) * 2 * np.pi / random.choice(pitches))
        for rotation in (angle, angle + np.pi / 2)
    )
    crossings = warp * weft, np.maximum(warp, weft), warp * random.random() + weft * random.random()
    pattern = crossings[random.integers(3)][..., None] * random.choice([-1, 1])
    intensities = (pattern - pattern.mean()) / pattern.std() * random.uniform(15, 60)
    intensities += random.uniform(80, 170)
    return intensities + _create_filtered_noise(known, random) * random.uniform(3, 25)


def _create_zoomed(known: Intensities, random: Random) -> Intensities:
    return known if random.random() < 0.5 else 255 - known


def _create_blend(known: Intensities, random: Random) -> Intensities:
    """Invert a `known` texture and blend it with noise."""
    noise = _create_filtered_noise(known, random) * known.std() * random.uniform(0.5, 1)
    return known.mean() - (known - known.mean()) * random.uniform(0.4, 0.8) + noise


_GENERATORS = _create_blank, _create_noise, _create_weave, _create_zoomed, _create_blend
_PROBABILITIES = 0.12, 0.13, 0.26, 0.28, 0.21


def _create_filtered_noise(like: Intensities, random: Random) -> Intensities:
    """Return unit-variance noise: rough or smooth, perhaps oriented, periodic or hard-edged."""
    shape = like.shape[:2]
    down, right = np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])
    angle = random.choice([0, np.pi / 2, random.uniform(0, np.pi)])
    along = down * np.sin(angle) + right * np.cos(angle)
    across = down * np.cos(angle) - right * np.sin(angle)
    radii = np.hypot(along * np.exp(max(0, random.uniform(-1.5, 2))), across) + 1 / max(shape)
    gains = radii ** -random.uniform(0, 2) * np.exp(-((radii * random.uniform(0, 5)) ** 2))
    if random.random() < 0.4:
        gains *= 1 + 8 * np.exp(-(((np.log(radii) - random.uniform(-3, -1)) / 0.2) ** 2))
    gains[0, 0] = 0
    pattern = np.fft.irfft2(gains * np.fft.rfft2(random.normal(size=shape)), shape)
    if random.random() < 0.15:
        pattern = np.tanh(random.uniform(1, 5) * pattern / pattern.std())
    return pattern[..., None] / pattern.std()
