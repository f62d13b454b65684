"""Texture features as images, and Figures 1 to 3 of the dot-pattern paper."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from ...golden.dots import DotSettings, dot_pattern_features
from ...golden.dots.experiment import PUBLISHED, TITLES, Comparison
from ...golden.dots.grey import Features
from ...golden.dots.stimuli import (
    PATTERN_SIGMA,
    PATTERN_ZETA,
    STAGES,
    compute_stage_images,
    draw_patterns,
    draw_shapes,
)
from ..results import label_picture
from .image_grid import draw_image_grid, to_grey_image

Panels = list[tuple[str, Image.Image] | None]
_SHEET_PIXELS = 1024  # on the longer side; the panels are smaller still


def draw_feature_sheet(features: Features, names: Sequence[str]) -> Image.Image:
    """Draw a panel for each feature, scaled so that its maximum is white."""
    step = math.ceil(max(features.shape[:2]) / _SHEET_PIXELS)
    planes = np.ascontiguousarray(features[::step, ::step].transpose(2, 0, 1))
    panels = []
    for index, (name, plane) in enumerate(zip(names, planes, strict=True)):
        maximum = float(plane.max())
        scale = f"white is {maximum:.3g}" if maximum else "all 0"
        panels.append((f"{index}: {name}\n{scale}", to_grey_image(plane, maximum)))
    return draw_image_grid(panels, min(6, len(panels)))


def draw_stage_figure() -> Image.Image:
    """Draw Figure 1: a row for each size of spot detector, and a column for each stage."""
    image = draw_shapes()
    rows = compute_stage_images(image)
    maxima = np.max(list(rows.values()), axis=(0, 2, 3))
    panels: Panels = []
    for sigma, outputs in rows.items():
        panels.append(None if panels else ("input (synthetic)", to_grey_image(image)))
        for stage, output, maximum in zip(STAGES, outputs, maxima, strict=True):
            panels.append((f"{stage}, sigma {sigma:.3g}", to_grey_image(output, maximum)))
    return draw_image_grid(panels, 1 + len(STAGES))


def draw_pattern_figure() -> Image.Image:
    """Draw Figure 2: three inputs, above one dot-pattern cell's response to each."""
    inputs = draw_patterns()
    channel = DotSettings().channels.index((1, PATTERN_SIGMA, PATTERN_ZETA))
    panels: Panels = [
        (f"{name} (synthetic)", to_grey_image(image)) for name, image in inputs.items()
    ]
    for image in inputs.values():
        response = dot_pattern_features(image)[..., channel]
        panels.append((f"response, at most {response.max():.2f}", to_grey_image(response)))
    return draw_image_grid(panels, len(inputs))


def draw_segmentation_figure(results: dict[str, Comparison]) -> Image.Image:
    """Draw Figure 3, for each layout: the paper's five panels, above the three variants."""
    panels: Panels = []
    for layout, result in results.items():
        segmented = {
            name: (f"{TITLES[name]}: {score.accuracy:.1%}", label_picture(score.labels))
            for name, score in result.scores.items()
        }
        panels.append((f"{layout} textures (synthetic)", Image.fromarray(result.image)))
        panels.append(("exact segmentation", label_picture(result.truth)))
        panels += [segmented.pop(name) for name in PUBLISHED]
        panels += [None, None, *segmented.values()]
    return draw_image_grid(panels, 5)
