"""The textures and experiments of Kani and Wilson's adaptive-window paper; see docs/paper.md."""

from .bars import bars_experiment
from .borders import periodicity_experiment
from .counting import blind_mappings, blind_probability
from .experiment import Estimate
from .mappings import blind_design, mappings_experiment
from .periodicity import periodicity_distances, periodicity_radii, scanned_distances
from .recurrence import (
    feedback_experiment,
    feedback_recurrence,
    improvement_factor,
    settled_responses,
)
from .tables import tables_experiment
from .textures import (
    FITTED_TILES,
    UNTUNED_TILES,
    micropattern_image,
    noisy_bars,
    periodicity_image,
    stripes_and_checks,
)

__all__ = [
    "FITTED_TILES",
    "UNTUNED_TILES",
    "Estimate",
    "bars_experiment",
    "blind_design",
    "blind_mappings",
    "blind_probability",
    "feedback_experiment",
    "feedback_recurrence",
    "improvement_factor",
    "mappings_experiment",
    "micropattern_image",
    "noisy_bars",
    "periodicity_distances",
    "periodicity_experiment",
    "periodicity_image",
    "periodicity_radii",
    "scanned_distances",
    "settled_responses",
    "stripes_and_checks",
    "tables_experiment",
]
