"""Image augmentation: random for training, and fixed perturbations for validation."""

import io
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...support.bit_depth import Pixels
from ..arrays.labels import UNKNOWN, Example, Labels
from ..settings.variation import Variation

Floats = NDArray[np.float32]
Random = np.random.Generator
# The probability that a tile gets each augmentation.
PROBABILITIES = {
    "turn": 0.25,
    "distance": 0.3,
    "exposure": 0.5,
    "tint": 0.8,
    "blur": 0.1,
    "noise": 0.08,
    "jpeg": 0.06,
}
_JPEG_ROWS = 1 << 13


class Perturbation(NamedTuple):
    """A fixed perturbation of grey or RGB images. The fields are as in `Variation`."""

    blur: float = 0
    noise: float = 0
    jpeg: int = 100
    turn: float = 0
    distance: float = 1
    exposure: float = 1

    def __call__(
        self, pixels: Pixels, label: int | Labels = 0, min_shape: tuple[int, int] = (1, 1)
    ) -> Example:
        """Return the perturbed `pixels`, and `label` with the same geometric transform.

        An image that shrinks below `min_shape` (rows, columns) is padded by reflection.
        """
        from scipy import ndimage

        mask = label if isinstance(label, np.ndarray) else None
        if self.turn:
            pixels = ndimage.rotate(pixels, self.turn, reshape=False, order=1, mode="reflect")
            if mask is not None:
                mask = np.asarray(Image.fromarray(mask).rotate(self.turn, fillcolor=UNKNOWN))
        if self.distance != 1:
            size = [max(1, round(side * self.distance)) for side in pixels.shape[:2]]
            padding = [(0, max(0, min_shape[axis] - size[axis])) for axis in (0, 1)]
            resized = Image.fromarray(pixels).resize((size[1], size[0]), Image.Resampling.BICUBIC)
            channel_padding = [(0, 0)] * (pixels.ndim - 2)
            pixels = np.pad(np.asarray(resized), padding + channel_padding, "symmetric")
            if mask is not None:
                resized = Image.fromarray(mask).resize(resized.size, Image.Resampling.NEAREST)
                mask = np.pad(np.asarray(resized), padding, constant_values=UNKNOWN)
        if self.blur or self.noise or self.exposure != 1:
            exposed = pixels * np.float32(self.exposure)
            intensities = ndimage.gaussian_filter(exposed, self.blur, axes=(0, 1))
            if self.noise:
                random = np.random.default_rng(0)
                intensities += self.noise * random.standard_normal(intensities.shape, "f4")
            pixels = to_uint8(intensities)
        if self.jpeg < 100:
            pixels = _apply_jpeg(pixels, self.jpeg)
        return pixels, label if mask is None else mask


STANDARD_PERTURBATIONS = {
    "blur": Perturbation(blur=1),
    "noise": Perturbation(noise=5),
    "JPEG": Perturbation(jpeg=50),
    "turn": Perturbation(turn=10),
    "farther": Perturbation(distance=0.8),
    "nearer": Perturbation(distance=1.25),
    "darker": Perturbation(exposure=0.5),
}


def draw_transforms(variation: Variation, count: int, random: Random) -> Floats:
    """Return (count, 2) image steps, down and right, for one step right in a rotated tile."""
    # A wide rotation range means that no orientation is typical, so every tile is rotated.
    is_rotated = random.random(count) < max(PROBABILITIES["turn"], variation.turn / 90)
    angles = np.radians(random.uniform(-variation.turn, variation.turn, count)) * is_rotated
    scales = _draw_factors(variation.distance, PROBABILITIES["distance"], count, random)
    return (np.c_[np.sin(angles), np.cos(angles)] / scales[:, None]).astype(np.float32)


def draw_gains(variation: Variation, count: int, channels: int, random: Random) -> Floats:
    """Return (count, channels) exposure and tint gains."""
    exposures = _draw_factors(variation.exposure, PROBABILITIES["exposure"], count, random)
    gains = exposures.repeat(channels)
    if channels == 3:
        bounds = 1 / (1 + variation.tint), 1 + variation.tint
        for channel in 0, 2:
            gains[channel::3] *= _draw_factors(bounds, PROBABILITIES["tint"], count, random)
    return gains.reshape(count, channels)


def degrade_tiles(variation: Variation, tiles: Pixels, random: Random) -> None:
    """Add blur, noise or JPEG loss to some (count, rows, columns, channels) `tiles`, in place."""

    def select_tiles(name: str, is_enabled: object) -> NDArray[np.intp]:
        return np.flatnonzero(random.random(len(tiles)) < PROBABILITIES[name] * bool(is_enabled))

    def draw_strengths(maximum: float, count: int) -> Floats:
        return (maximum * random.uniform(0.3, 1, count)).astype(np.float32)

    if len(chosen := select_tiles("blur", variation.blur)):
        sigmas = draw_strengths(variation.blur, len(chosen))
        tiles[chosen] = to_uint8(apply_blur(tiles[chosen], sigmas))
    if len(chosen := select_tiles("noise", variation.noise)):
        noise = random.standard_normal((len(chosen), *tiles.shape[1:]), np.float32)
        noise *= draw_strengths(variation.noise, len(chosen))[:, None, None, None]
        tiles[chosen] = to_uint8(noise + tiles[chosen])
    chosen = select_tiles("jpeg", variation.jpeg < 100)
    for part in np.array_split(chosen, 3 + len(chosen) * tiles.shape[1] // _JPEG_ROWS):
        if len(part):
            # Stacked into one image, with a random margin that shifts the JPEG block grid.
            margin = int(random.integers(8))
            padding = (margin, 0), (margin, 0), (0, 0)
            stacked = np.pad(np.concatenate(tiles[part]), padding, "edge")
            quality = round(random.triangular(variation.jpeg, variation.jpeg, 100))
            stacked = _apply_jpeg(stacked, quality)[margin:, margin:]
            tiles[part] = stacked.reshape(-1, *tiles.shape[1:])


def apply_blur(tiles: Pixels | Floats, sigmas: Floats) -> Floats:
    """Blur each of (count, rows, columns, channels) `tiles` by a Gaussian of its own sigma."""

    def build_matrices(side: int) -> Floats:
        steps = np.arange(side, dtype=np.float32) / np.maximum(sigmas, 0.01)[:, None]
        gaussian = np.exp(-0.5 * np.minimum(steps, 6) ** 2) * (steps < 4)
        weights = gaussian.take(abs(np.subtract.outer(np.arange(side), np.arange(side))), axis=1)
        return (weights / weights.sum(axis=2, keepdims=True))[:, None].astype(np.float32)

    planes = np.moveaxis(tiles, 3, 1).astype(np.float32, order="C")
    blurred = build_matrices(tiles.shape[1]) @ planes @ build_matrices(tiles.shape[2]).mT
    return np.moveaxis(blurred, 1, 3)


def to_uint8(values: NDArray[np.floating]) -> Pixels:
    return np.clip(values + 0.5, 0, 255).astype(np.uint8)


def _draw_factors(
    bounds: tuple[float, float], probability: float, count: int, random: Random
) -> Floats:
    logs = random.uniform(np.log(bounds[0]), np.log(bounds[1]), count)
    return np.exp(logs * (random.random(count) < probability)).astype(np.float32)


def _apply_jpeg(pixels: Pixels, quality: int) -> Pixels:
    file = io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    image.save(file, "JPEG", quality=quality)
    return np.array(Image.open(file)).reshape(pixels.shape)
