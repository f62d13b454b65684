"""An image tinted by its labels, above a legend."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ...golden.arrays.labels import UNKNOWN, Labels
from ...golden.inspection.defect_lists import GOOD
from ...support.bit_depth import Pixels
from ..results import label_picture

_OPACITY = 0.45
_GOOD_AND_DEFECT = 200, 225, 255, 255, 0, 0
Colour = tuple[int, ...]
Entries = tuple[tuple[Colour, str], ...]


def overlay_picture(
    pixels: Pixels, labels: Labels, names: Sequence[str], grey: str = "rejected"
) -> Image.Image:
    """Tint `pixels` by `labels`, at the top left and unscaled, above a legend of `names`."""
    return add_legend(tint_by_labels(pixels, labels, names), get_legend_entries(names, grey))


def tint_by_labels(pixels: Pixels, labels: Labels, names: Sequence[str]) -> Image.Image:
    """Blend `pixels` with the colours of `labels`. `UNKNOWN` is grey."""
    return blend_images(pixels, _colour_labels(labels, names))


def _colour_labels(labels: NDArray[np.integer], names: Sequence[str]) -> Image.Image:
    """Colour `labels`. The default palette would show a good surface orange and defects green."""
    image = label_picture(labels)
    if len(names) == 2 and names[0].lower() == GOOD:
        image.putpalette([*_GOOD_AND_DEFECT, *(image.getpalette() or [])[6:]])
    return image


def blend_images(pixels: Pixels, colours: Image.Image) -> Image.Image:
    return Image.blend(Image.fromarray(pixels).convert("RGB"), colours.convert("RGB"), _OPACITY)


def get_legend_entries(names: Sequence[str], grey: str | None = None) -> Entries:
    """Return each class's colour and name, and last those of `UNKNOWN`."""
    names_by_index = dict(enumerate(names)) | ({UNKNOWN: grey} if grey else {})
    colours = np.asarray(_colour_labels(np.array([list(names_by_index)]), names).convert("RGB"))[0]
    return tuple(zip(map(tuple, colours.tolist()), names_by_index.values(), strict=True))


def add_legend(image: Image.Image, entries: Entries) -> Image.Image:
    return stack_images(image, draw_legend(entries, image.width))


def stack_images(top: Image.Image, bottom: Image.Image) -> Image.Image:
    canvas = Image.new("RGB", (max(top.width, bottom.width), top.height + bottom.height), "white")
    canvas.paste(top)
    canvas.paste(bottom, (0, top.height))
    return canvas


@lru_cache(1)
def draw_legend(entries: Entries, width: int, size: int = 0) -> Image.Image:
    """Draw `entries` in rows of `width` pixels, or wider if a name needs it."""
    size = size or max(12, width // 60)
    font, gap = load_font(size), size // 2
    lengths = [int(font.getlength(_sanitize_name(name))) + size + 3 * gap for _, name in entries]
    width, positions, x, y = max(width, max(lengths) + gap), [], gap, gap
    for length in lengths:
        if x + length > width:
            x, y = gap, y + size + gap
        positions.append((x, y))
        x += length
    canvas = Image.new("RGB", (width, y + size + gap), "white")
    draw = ImageDraw.Draw(canvas)
    for (colour, name), (x, y) in zip(entries, positions, strict=True):
        canvas.paste(colour, (x, y, x + size, y + size))
        draw.text((x + size + gap, y + gap), _sanitize_name(name), "black", font, anchor="lm")
    return canvas


@lru_cache
def load_font(size: int) -> ImageFont.FreeTypeFont:
    """Load Matplotlib's font, since Pillow's has no accents or non-Latin scripts."""
    (package,) = find_spec("matplotlib").submodule_search_locations  # type: ignore[union-attr, misc]
    return ImageFont.truetype(Path(package, "mpl-data/fonts/ttf/DejaVuSans.ttf"), size)


def _sanitize_name(name: str) -> str:
    return " ".join(name.encode(errors="replace").decode().split())
