"""The design and the NumPy golden model."""

from typing import TYPE_CHECKING

import lazy_loader

from .design import Design
from .design_file import load_design
from .encoder import Comparison, Encoder, Plane
from .engine import Engine, Settling
from .errors import InputError, MismatchError, RamscanError, ToolError
from .feedback import Feedback
from .hardware import Hardware
from .held_back import HeldBack, held_back_scores
from .labels import UNKNOWN
from .model import AdaptiveWindow
from .pooling import Pooling
from .presets import PRESETS, preset

if TYPE_CHECKING:
    from .classifier import RamClassifier
    from .dots import cooccurrence_features, dot_pattern_features, gabor_energy_features

# These load Numba, SciPy or scikit-learn, so they wait until they are asked for.
__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "classifier": ["RamClassifier"],
        "dots": ["cooccurrence_features", "dot_pattern_features", "gabor_energy_features"],
    },
)

__all__ = [
    "PRESETS",
    "UNKNOWN",
    "AdaptiveWindow",
    "Comparison",
    "Design",
    "Encoder",
    "Engine",
    "Feedback",
    "Hardware",
    "HeldBack",
    "InputError",
    "MismatchError",
    "Plane",
    "Pooling",
    "RamClassifier",
    "RamscanError",
    "Settling",
    "ToolError",
    "cooccurrence_features",
    "dot_pattern_features",
    "gabor_energy_features",
    "held_back_scores",
    "load_design",
    "preset",
]
