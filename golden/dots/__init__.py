"""The dot-pattern selective cell operator (Kruizinga and Petkov, 2000) and its two baselines."""

from .cooccurrence import cooccurrence_features
from .evaluation import cluster_features, mahalanobis_distance, match_labels, segmentation_accuracy
from .gabor import gabor_energy_features, gabor_kernel
from .patterns import dot_pattern_features, pattern_subunits, pool, probe_offsets
from .settings import CooccurrenceSettings, DotSettings, GaborSettings
from .spots import (
    centre_surround,
    find_spots,
    lateral_inhibition,
    normalise_contrast,
    winner_take_all,
)
from .textures import NINE_TEXTURES, DotTexture, dot_texture, mosaic, nine_textures
from .thermometer import thermometer_planes

__all__ = [
    "NINE_TEXTURES",
    "CooccurrenceSettings",
    "DotSettings",
    "DotTexture",
    "GaborSettings",
    "centre_surround",
    "cluster_features",
    "cooccurrence_features",
    "dot_pattern_features",
    "dot_texture",
    "find_spots",
    "gabor_energy_features",
    "gabor_kernel",
    "lateral_inhibition",
    "mahalanobis_distance",
    "match_labels",
    "mosaic",
    "nine_textures",
    "normalise_contrast",
    "pattern_subunits",
    "pool",
    "probe_offsets",
    "segmentation_accuracy",
    "thermometer_planes",
    "winner_take_all",
]
