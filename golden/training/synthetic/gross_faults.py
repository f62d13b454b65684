"""Synthetic gross faults: failures of the camera, the lamp or the feed that fill much of a frame.

Each function takes and returns (count, rows, columns, channels) intensities. `severities` has a
value for each image, from 0 for the mildest fault that must be marked to 1 for the most severe.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ....support.bit_depth import Pixels
from ..augmentation import Floats, Random, apply_blur, to_uint8


def _fill_black(images: Floats, severities: Floats) -> Floats:
    return np.zeros_like(images) + 8 * (1 - severities)


def _fill_white(images: Floats, severities: Floats) -> Floats:
    return np.zeros_like(images) + 250 + 10 * severities


def _fill_mean(images: Floats, severities: Floats) -> Floats:
    means = images.mean(axis=(1, 2), keepdims=True)
    return (means + (images - means) * 0.1 * (1 - severities)).astype(np.float32)


def _apply_defocus(images: Floats, severities: Floats) -> Floats:
    return apply_blur(images, (2 + 4 * severities.ravel()).astype(np.float32))


def _apply_underexposure(images: Floats, severities: Floats) -> Floats:
    return images * (0.55 - 0.45 * severities)


def _apply_overexposure(images: Floats, severities: Floats) -> Floats:
    return images * (1.7 + 2 * severities)


def _apply_stain(images: Floats, severities: Floats) -> Floats:
    """Apply a smooth Gaussian shadow, about half as wide as the image."""
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in images.shape[1:3])
    profile = np.exp(-4 * (y[:, None] ** 2 + x**2))[..., None]
    return images * (1 - profile * (0.5 + 0.4 * severities))


GROSS_FAULTS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "black": _fill_black,
    "white": _fill_white,
    "blank": _fill_mean,
    "defocused": _apply_defocus,
    "dim": _apply_underexposure,
    "overexposed": _apply_overexposure,
    "stained": _apply_stain,
}


def apply_gross_fault(
    name: str, images: Pixels, severity: ArrayLike, noise: ArrayLike, random: Random
) -> Pixels:
    """Apply the fault `name`, and then sensor noise of standard deviation `noise`.

    `severity` and `noise` are scalars, or have a value for each image.
    """
    severities, deviations = (
        np.full(len(images), value, np.float32).reshape(-1, 1, 1, 1) for value in (severity, noise)
    )
    faulty = GROSS_FAULTS[name](images.astype(np.float32), severities)
    return to_uint8(faulty + deviations * random.standard_normal(images.shape, np.float32))
