"""The predictions of a regression model on any engine, and their scores."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.checks import to_array
from ..support.errors import InputError
from .engine import Model, get_model


@dataclass(frozen=True)
class RegressionScores:
    """R², root mean squared error and mean absolute error, as scikit-learn defines them."""

    sample_count: int
    r2: float
    rmse: float
    mae: float

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def predict_values(model: Model, samples: ArrayLike) -> NDArray[np.float64]:
    """Return `offset + scale * response` for each of `samples`."""
    engine = get_model(model)
    if not (regression := engine.design.regression):
        raise InputError("this model is a classifier; use classify, or fit a RamRegressor")
    return regression.offset + regression.scale * engine.respond(samples)[:, 0]


def score_regression(predictions: NDArray[np.float64], targets: Any) -> RegressionScores:
    expected = to_array("targets", targets).astype(np.float64).ravel()
    if len(expected) != len(predictions) or not len(expected) or not np.isfinite(expected).all():
        raise InputError(f"give a finite target for each of the {len(predictions):,} samples")
    errors = predictions - expected
    mse, variance = float(np.square(errors).mean()), float(expected.var())
    r2 = 1 - mse / variance if variance else float(not mse)
    return RegressionScores(len(expected), r2, mse**0.5, float(abs(errors).mean()))
