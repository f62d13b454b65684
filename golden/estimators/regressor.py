"""The RAM discriminator as a scikit-learn regressor."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin

from ..regression import predict_values
from .base import Array, RamEstimator


class RamRegressor(RegressorMixin, RamEstimator):
    """Predicts a number from the one response of its circuit; see docs/tables.md.

    The parameters and `model_` are those of `RamClassifier`.
    """

    _is_regressor = True

    def __init__(
        self,
        tuple_size: int | None = None,
        thermometer_bits: int | None = None,
        *,
        random_state: Any = 0,
        rams: int | None = None,
        weight_bits: int | None = None,
        shape: tuple[int, ...] | None = None,
        shift: int = 1,
        design: Any = None,
        check_range: bool = True,
        max_luts: int | None = None,
        mapping: str | None = None,
    ) -> None:
        self.tuple_size = tuple_size
        self.thermometer_bits = thermometer_bits
        self.random_state = random_state
        self.rams = rams
        self.weight_bits = weight_bits
        self.shape = shape
        self.shift = shift
        self.design = design
        self.check_range = check_range
        self.max_luts = max_luts
        self.mapping = mapping

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return `offset + scale * response` for each sample."""
        samples = self._validate_samples(X)
        return predict_values(self.model_, samples)

    def _encode_targets(self, y: Array, weights: Array) -> tuple[Array, Array, Any]:
        return y.astype(np.float64), weights, None
