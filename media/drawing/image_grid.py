"""A grid of captioned images."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from .overlay import load_font

_SIDE, _GAP, _CAPTION = 256, 10, 34


def to_grey_image(values: NDArray[np.number], white: float = 1) -> Image.Image:
    """Create an image that is black at 0 and white at `white`."""
    levels = values * np.float32(255 / white if white else 0)
    return Image.fromarray(np.rint(levels.clip(0, 255)).astype(np.uint8))


def draw_image_grid(panels: Sequence[tuple[str, Image.Image] | None], columns: int) -> Image.Image:
    """Draw (caption, image) `panels` row by row, each scaled to fit. None leaves a gap."""
    sizes = [panel[1].size for panel in panels if panel]
    height = max(_fit_size(size)[1] for size in sizes)
    column_pitch, row_pitch = _SIDE + _GAP, height + _CAPTION + _GAP
    rows = math.ceil(len(panels) / columns)
    canvas = Image.new("RGB", (columns * column_pitch + _GAP, rows * row_pitch + _GAP), "white")
    draw, font = ImageDraw.Draw(canvas), load_font(12)
    for index, panel in enumerate(panels):
        if panel:
            caption, image = panel
            left, top = _GAP + index % columns * column_pitch, _GAP + index // columns * row_pitch
            draw.text((left, top + _CAPTION - 3), caption, "black", font, anchor="ld", spacing=2)
            resample = Image.Resampling.BOX if max(image.size) > _SIDE else Image.Resampling.NEAREST
            resized = image.convert("RGB").resize(_fit_size(image.size), resample)
            canvas.paste(resized, (left, top + _CAPTION))
    return canvas


def _fit_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = _SIDE / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
