"""The three texture operators, by the names that commands use."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .cooccurrence import cooccurrence_features
from .gabor import gabor_energy_features
from .grey import Features
from .patterns import dot_pattern_features
from .settings import CooccurrenceSettings, DotSettings, GaborSettings


class Operator(NamedTuple):
    compute_features: Callable[[Any, Any], Features]  # takes an image and settings
    settings: type[Any]
    scaling: str  # the argument for `cluster_features`


OPERATORS = {
    # Raw dot features make K-means merge sparse textures and spend a cluster on their borders.
    "dots": Operator(dot_pattern_features, DotSettings, "root"),
    "gabor": Operator(gabor_energy_features, GaborSettings, "standard"),
    "cooccurrence": Operator(cooccurrence_features, CooccurrenceSettings, "standard"),
}
