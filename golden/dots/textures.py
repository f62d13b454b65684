"""Synthetic dot textures, in place of the paper's nine images, which are unavailable."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.bit_depth import Pixels
from ...support.checks import check_choice
from .grey import Floats

LAYOUTS = ("lattice", "irregular")
BACKGROUND, CONTRAST, NOISE = 0.5, 0.4, 0.01


class DotTexture(NamedTuple):
    radius: float
    spacing: float  # in radii
    polarity: int

    @property
    def name(self) -> str:
        return f"{'bright' if self.polarity > 0 else 'dark'}-r{self.radius:g}-s{self.spacing:g}"


NINE_TEXTURES = (
    DotTexture(2, 4, 1), DotTexture(2, 6, 1), DotTexture(2, 4, -1),
    DotTexture(3, 4, 1), DotTexture(3, 4, -1), DotTexture(3, 6, -1),
    DotTexture(5, 4, 1), DotTexture(5, 4, -1), DotTexture(5, 6, 1),
)  # fmt: skip


def nine_textures(
    size: int = 512, layout: str = "lattice", seed: int | np.random.Generator = 0
) -> list[Pixels]:
    """Draw one square 8-bit image of each of `NINE_TEXTURES`."""
    rng = np.random.default_rng(seed)
    return [dot_texture(texture, size, layout, rng) for texture in NINE_TEXTURES]


def dot_texture(
    texture: DotTexture, size: int, layout: str = "lattice", seed: int | np.random.Generator = 0
) -> Pixels:
    """Draw discs on mid-grey with Gaussian noise, as a square 8-bit image."""
    rng = np.random.default_rng(seed)
    centres = sample_dot_centres(size, texture.radius * texture.spacing, layout, rng)
    coverage = draw_discs((size, size), centres, texture.radius)
    grey = BACKGROUND + texture.polarity * CONTRAST * coverage
    grey += rng.normal(0, NOISE, coverage.shape)
    return np.rint(255 * grey.clip(0, 1)).astype(np.uint8)


def mosaic(tiles: Sequence[Pixels]) -> tuple[Pixels, Pixels]:
    """Join a square number of equal `tiles` by rows. Return it and each pixel's tile index."""
    side = math.isqrt(len(tiles))
    image = np.block([list(tiles[top : top + side]) for top in range(0, len(tiles), side)])
    indices = np.arange(len(tiles), dtype=np.uint8).reshape(side, side)
    return image, np.kron(indices, np.ones(tiles[0].shape, np.uint8))


def sample_dot_centres(size: int, spacing: float, layout: str, rng: np.random.Generator) -> Floats:
    """Return (dots, 2) rows and columns that cover a square of side `size` and a margin.

    A lattice is hexagonal, with a jitter of a tenth of the spacing. An irregular layout has the
    same density, and its dots are at least 0.7 spacings apart.
    """
    pitch = spacing * math.sqrt(3) / 2
    if check_choice("layout", layout, LAYOUTS) == "irregular":
        side = size + 2 * spacing
        count = round(side**2 / (spacing * pitch))
        return _sample_poisson_disc(side, count, 0.7 * spacing, rng) - spacing
    row, column = np.mgrid[-2 : math.ceil(size / pitch) + 1, -2 : math.ceil(size / spacing) + 1]
    centres = np.stack([row * pitch, (column + row % 2 / 2) * spacing], axis=-1).reshape(-1, 2)
    return centres + spacing * (rng.random(2) + rng.uniform(-0.1, 0.1, centres.shape))


def draw_discs(shape: tuple[int, ...], centres: ArrayLike, radius: float) -> Floats:
    """Return each pixel's coverage by anti-aliased discs, from 0 to 1."""
    points = np.reshape(centres, (-1, 2, 1, 1))
    extent = math.ceil(radius) + 1
    pixels = np.rint(points).astype(int) + np.mgrid[-extent : extent + 1, -extent : extent + 1]
    rows, columns = pixels[:, 0], pixels[:, 1]
    fractions = (radius + 0.5 - np.linalg.norm(pixels - points, axis=1)).clip(0, 1)
    inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    coverage = np.zeros(shape)
    np.maximum.at(coverage, (rows[inside], columns[inside]), fractions[inside])
    return coverage


def _sample_poisson_disc(
    side: float, count: int, gap: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return `count` random points in a square, at least `gap` apart, by rejection sampling."""
    from scipy.spatial import KDTree

    points = np.empty((0, 2))
    while len(points) < count:
        proposals = rng.uniform(0, side, (count, 2))
        distances, _ = KDTree(points).query(proposals, distance_upper_bound=gap)
        proposals = proposals[np.isinf(distances)]
        later_of_close_pairs = KDTree(proposals).query_pairs(gap, output_type="ndarray")[:, 1]
        points = np.concatenate([points, np.delete(proposals, later_of_close_pairs, axis=0)])
    return points[:count]
