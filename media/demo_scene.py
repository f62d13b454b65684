"""The demo's photographs, its mosaic and its summary image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..golden.arrays.labels import Labels
from ..golden.metrics.evaluation import Evaluation
from ..support.bit_depth import Pixels
from .directories import image_files
from .drawing.overlay import draw_legend, get_legend_entries, load_font
from .images import read_image
from .results import label_picture

TEXTURES = Path(__file__).parent / "textures"  # grey
PHOTOGRAPHS = Path(__file__).parent / "photographs"  # in colour
_MARGIN = 16
_CAPTION = 28


def split_textures(colour: bool = False) -> tuple[dict[str, Pixels], list[Pixels]]:
    """Return the photographs' top halves by name, for training, and bottom halves, for testing."""
    paths = image_files(PHOTOGRAPHS if colour else TEXTURES)
    halves = {path.stem: np.vsplit(read_image(path, colour), 2) for path in paths}
    tops = {name: top for name, (top, _) in halves.items()}
    return tops, [bottom for _, bottom in halves.values()]


def make_mosaic(textures: Sequence[Pixels]) -> tuple[Pixels, Labels]:
    """Join two textures side by side, with a disc of the third; also return each pixel's class."""
    rows, columns = textures[0].shape[:2]
    y, x = np.ogrid[:rows, :columns]
    in_disc = np.hypot(y - rows / 2, x - columns / 2) < 0.45 * rows
    truth = np.where(in_disc, 2, x >= columns // 2).astype(np.uint8)
    return np.choose(truth[..., None] if textures[0].ndim == 3 else truth, textures), truth


def draw_demo_image(
    mosaic: Pixels, truth: Labels, labels: Labels, scores: Evaluation
) -> Image.Image:
    """Draw the mosaic, the ground truth and the circuit's labels side by side, above a legend."""
    photograph = Image.fromarray(mosaic).convert("RGB")
    panels = {
        "Input: parts of the photographs not used in training": photograph,
        "True classes": label_picture(truth),
        f"Simulated circuit: {scores.accuracy:.1%} pixel accuracy": label_picture(labels),
    }
    legend = draw_legend(get_legend_entries(scores.classes), photograph.width, 18)
    pitch, bottom = photograph.width + _MARGIN, _MARGIN + _CAPTION + photograph.height
    canvas = Image.new("RGB", (_MARGIN + len(panels) * pitch, bottom + legend.height + 8), "white")
    for index, (caption, panel) in enumerate(panels.items()):
        left = _MARGIN + index * pitch
        ImageDraw.Draw(canvas).text((left, _MARGIN), caption, "black", load_font(17))
        canvas.paste(panel, (left, _MARGIN + _CAPTION))
    canvas.paste(legend, (_MARGIN + pitch - 9, bottom + 4))
    return canvas
