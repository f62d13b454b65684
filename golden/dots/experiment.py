"""Table 1 and Figure 3 of Kruizinga and Petkov (2000), rerun on synthetic textures."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.bit_depth import Pixels
from ...support.checks import check_integer
from ...support.progress import Progress, ignore_progress
from .cooccurrence import cooccurrence_features
from .evaluation import cluster_features, mahalanobis_distance, match_labels
from .gabor import gabor_energy_features
from .gaussian import smooth_planes
from .grey import Features
from .operators import OPERATORS
from .patterns import dot_pattern_features
from .settings import DotSettings
from .textures import mosaic, nine_textures

TEXTURE_SIZE, TILE_SIZE, BORDER, SAMPLES = 512, 256, 64, 1000
MIN_ACCURACY = 0.9
# Widths like the dot operator's own, which is the only one that the paper pools.
GABOR_POOLING, COOCCURRENCE_POOLING = [16] * 8 + [27] * 8 + [45] * 8, [27] * 24
TITLES = {
    "dots": "dot pattern",
    "gabor": "Gabor energy",
    "cooccurrence": "co-occurrence",
    "dots_literal": "dot pattern, literal",
    "gabor_pooled": "Gabor, pooled",
    "cooccurrence_pooled": "co-occurrence, pooled",
}


class Summary(NamedTuple):
    average: float
    minimum: float
    maximum: float


PUBLISHED = {
    "dots": Summary(29.51, 5.47, 159.35),
    "gabor": Summary(8.83, 1.02, 32.38),
    "cooccurrence": Summary(4.38, 2.40, 6.34),
}


@dataclass(frozen=True)
class Score:
    """The separability and segmentation accuracy of one feature set."""

    distances: list[float]  # of the 36 pairs, in the order of `itertools.combinations`
    labels: NDArray[np.int64]  # the mosaic's clusters, matched to the tiles
    accuracy: float

    @property
    def summary(self) -> Summary:
        return Summary(float(np.mean(self.distances)), min(self.distances), max(self.distances))


@dataclass(frozen=True)
class Comparison:
    """Every operator's score on the nine textures of one layout."""

    image: Pixels
    truth: Pixels
    scores: dict[str, Score]

    @property
    def ranking_holds(self) -> bool:
        """Whether the average distances are ranked as in the paper."""
        dots, gabor, cooccurrence = (self.scores[name].summary.average for name in PUBLISHED)
        return dots > gabor > cooccurrence

    @property
    def segments_mosaic(self) -> bool:
        return self.scores["dots"].accuracy >= MIN_ACCURACY


def compare_operators(
    layout: str = "lattice", seed: int = 0, progress: Progress = ignore_progress
) -> Comparison:
    """Measure the distances of all 36 texture pairs, and segment a mosaic of new textures."""
    rng = np.random.default_rng(check_integer("seed", seed, 0, 2**32 - 1))
    textures = nine_textures(TEXTURE_SIZE, layout, rng)
    image, truth = mosaic(nine_textures(TILE_SIZE, layout, rng))

    samples: dict[str, list[Features]] = {}
    inner_size = TEXTURE_SIZE - 2 * BORDER
    for index, texture in enumerate(textures):
        progress(f"Measuring {layout} textures", index, len(textures))
        rows, columns = np.divmod(rng.choice(inner_size**2, SAMPLES, replace=False), inner_size)
        for name, features in _compute_feature_sets(texture):
            samples.setdefault(name, []).append(features[BORDER + rows, BORDER + columns])
    progress(f"Measuring {layout} textures", len(textures), len(textures))

    scores: dict[str, Score] = {}
    for name, features in _compute_feature_sets(image):
        scaling = OPERATORS[name.partition("_")[0]].scaling
        labels = match_labels(cluster_features(features, len(textures), scaling, seed), truth)
        distances = [mahalanobis_distance(*pair) for pair in combinations(samples[name], 2)]
        scores[name] = Score(distances, labels, float(np.mean(labels == truth)))
        progress(f"Segmenting the {layout} mosaic", len(scores), len(samples))
    return Comparison(image, truth, scores)


def _compute_feature_sets(image: Pixels) -> Iterator[tuple[str, Features]]:
    yield "dots", dot_pattern_features(image)
    yield "dots_literal", dot_pattern_features(image, DotSettings(literal=True))
    for name, features, widths in (
        ("gabor", gabor_energy_features(image), GABOR_POOLING),
        ("cooccurrence", cooccurrence_features(image), COOCCURRENCE_POOLING),
    ):
        yield name, features
        planes = features.transpose(2, 0, 1)
        yield f"{name}_pooled", smooth_planes(planes.__getitem__, widths, image.shape)
