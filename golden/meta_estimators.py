"""Unwrapping of scikit-learn's meta-estimators, down to the estimator that has a model."""

from typing import Any

from ..support.errors import InputError

_RAM_ESTIMATORS = "RamClassifier", "RamRegressor"


def unwrap_estimator(estimator: Any) -> Any:
    """Return the inner estimator that makes all the predictions of a search or a `Pipeline`."""
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(f"expected a model, not {type(estimator).__name__}")
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import FunctionTransformer

    name = type(estimator).__name__
    if hasattr(estimator, "best_estimator_"):
        return estimator.best_estimator_
    if hasattr(estimator, "cv_results_"):
        raise InputError(f"this {name} has refit=False, so it kept no model; use refit=True")
    if isinstance(estimator, Pipeline):
        steps = {
            key: step
            for key, step in estimator.steps
            if step not in (None, "passthrough")
            and not (isinstance(step, FunctionTransformer) and step.func is None)
        }
        if len(steps) == 1:
            return steps.popitem()[1]
        raise InputError(
            f"the Pipeline's preprocessing ({', '.join(list(steps)[:-1])}) is not part of the "
            "circuit; pass pipeline[-1] and give the circuit pipeline[:-1].transform(X), or fit "
            "a RamClassifier to the raw features, which it scales itself"
        )
    is_search = hasattr(estimator, "refit")
    if is_search or any(base.__name__ in _RAM_ESTIMATORS for base in type(estimator).__mro__):
        raise InputError(f"expected a model, not {name}; fit it first")
    raise InputError(
        f"expected a model, not {name}; only a fitted RamClassifier or RamRegressor has a circuit"
    )
