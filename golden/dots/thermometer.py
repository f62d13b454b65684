"""Features as bit planes for the RAM discriminator."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.checks import to_array
from ...support.errors import InputError
from .evaluation import validate_features

# Closer together near 0, where sparse textures differ.
DOT_THRESHOLDS = (0.04, 0.16, 0.36, 0.64)


def thermometer_planes(
    features: ArrayLike, levels: ArrayLike = DOT_THRESHOLDS
) -> NDArray[np.bool_]:
    """Return (rows, columns, features * levels) bits, for a `Design` with that many `planes`.

    Plane `feature * len(levels) + n` is set where the feature is at or above `levels[n]`.
    """
    array, thresholds = validate_features("features", features, 3), to_array("levels", levels)
    is_list = thresholds.ndim == 1 and thresholds.size > 0 and np.isfinite(thresholds).all()
    if not is_list or (thresholds[1:] <= thresholds[:-1]).any():
        raise InputError(f"levels must be strictly increasing numbers, not {thresholds.tolist()}")
    planes = np.empty((*array.shape, len(thresholds)), bool)
    for index, threshold in enumerate(thresholds.tolist()):
        np.greater_equal(array, threshold, out=planes[..., index])
    return planes.reshape(*array.shape[:2], -1)
