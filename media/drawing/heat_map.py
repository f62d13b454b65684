"""Defect scores as colours."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...support.bit_depth import Pixels
from .overlay import add_legend, blend_images

# The step from pale blue to yellow is the threshold.
_STOPS = {0: (10, 20, 70), 127: (130, 200, 235), 128: (255, 225, 0), 255: (215, 0, 0)}
_RAMPS = [
    np.interp(range(256), list(_STOPS), channel) for channel in np.transpose([*_STOPS.values()])
]
_PALETTE = np.column_stack(_RAMPS).astype(np.uint8)
_LEGEND = tuple(zip(_STOPS.values(), ["good", "nearly marked", "marked", "strongly"], strict=True))


def heat_picture(scores: NDArray[np.integer]) -> Image.Image:
    """Draw `scores` dark to pale blue up to the threshold, and yellow to red above it.

    Each half spans the median magnitude of `scores`, so normal surface is dark.
    """
    step = 1 + max(scores.shape) // 256
    span = max(1, float(np.median(np.abs(scores[::step, ::step]))))
    indices = np.ceil(scores.astype(np.float32) * np.float32(128 / span)) + 127
    image = Image.fromarray(indices.clip(0, 255).astype(np.uint8))
    image.putpalette(_PALETTE.tobytes())
    return image


def heat_overlay(pixels: Pixels, scores: NDArray[np.integer]) -> Image.Image:
    """Tint `pixels` by the `heat_picture` of `scores`, above a legend."""
    return add_legend(blend_images(pixels, heat_picture(scores)), _LEGEND)
