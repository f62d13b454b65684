"""Synthetic inputs like the paper's Figures 1 and 2, and the operator's stages on them."""

import numpy as np

from .grey import Floats
from .settings import DotSettings
from .spots import Spots, centre_surround, lateral_inhibition, normalise_contrast, winner_take_all
from .textures import BACKGROUND, CONTRAST, draw_discs, sample_dot_centres

BEST_RADIUS = 0.96  # of a dot, in sigmas: where the difference of Gaussians crosses zero
PATTERN_SIGMA, PATTERN_ZETA = 4, 4.5
STAGES = (
    "centre-surround",
    "contrast normalised",
    "lateral inhibition",
    "winner-take-all",
    "spots found",
)


def draw_shapes() -> Floats:
    """Draw dots of the four sizes at two contrasts, an edge and two lines."""
    shape = (128, 128)
    y, x = np.indices(shape)
    is_left = x < 90 + y / 10
    coverage = _draw_line(x - 90 - y / 10, 3) + 0.6 * _draw_line(y - 88 + x / 20, 6) * is_left
    coverage = np.maximum(coverage, (x - 112 - y / 20).clip(0, 1))
    for column, sigma in zip((14, 30, 49, 72), DotSettings().sigmas, strict=True):
        for row, strength in ((22, 1), (54, 0.5)):
            coverage += strength * draw_discs(shape, (row, column), BEST_RADIUS * sigma)
    return BACKGROUND + CONTRAST * coverage.clip(0, 1)


def compute_stage_images(image: Floats) -> dict[float, list[Floats]]:
    """Return the bright-spot detectors' output after each of `STAGES`, by sigma."""
    images, candidates = {}, []
    for sigma in DotSettings().sigmas:
        linear, mean = centre_surround(image, sigma, 1)
        response = normalise_contrast(linear, mean)
        candidates.append(lateral_inhibition(linear, response, sigma, 1))
        images[sigma] = [linear, response, _draw_responses(candidates[-1], image.shape)]
    winners = winner_take_all(np.concatenate(candidates), image.shape)
    for sigma, stages in images.items():
        spots = winners[winners["sigma"] == sigma]
        centres = np.column_stack([spots["row"], spots["column"]])
        stages += [
            _draw_responses(spots, image.shape),
            draw_discs(image.shape, centres, BEST_RADIUS * sigma),
        ]
    return images


def draw_patterns() -> dict[str, Floats]:
    """Draw three inputs for the cell of `PATTERN_SIGMA` and `PATTERN_ZETA`, by caption."""
    size, radius = 384, BEST_RADIUS * PATTERN_SIGMA
    shape, rng = (size, size), np.random.default_rng(0)
    y, x = np.indices(shape)
    lines = np.maximum(_draw_line(x - 240 + y / 4, 5), _draw_line(y - 330 + x / 8, 3))
    distractors = np.maximum(lines, (x - 310 - y / 10).clip(0, 1))
    sparse = sample_dot_centres(size, 7 * PATTERN_SIGMA, "irregular", rng)
    dense = sample_dot_centres(size, 4 * PATTERN_SIGMA, "lattice", rng)
    patch = dense[np.hypot(*(dense - (160, 110)).T) < 90]
    coverages = {
        "one dot, lines and an edge": np.maximum(
            distractors, draw_discs(shape, (160, 110), radius)
        ),
        "sparse irregular dots": draw_discs(shape, sparse, radius),
        "a patch of dots": np.maximum(distractors, draw_discs(shape, patch, radius)),
    }
    return {caption: BACKGROUND + CONTRAST * coverage for caption, coverage in coverages.items()}


def _draw_line(distance: Floats, width: float) -> Floats:
    return ((width + 1) / 2 - np.abs(distance)).clip(0, 1)


def _draw_responses(spots: Spots, shape: tuple[int, ...]) -> Floats:
    image = np.zeros(shape)
    image[spots["row"], spots["column"]] = spots["response"]
    return image
