"""What `RamClassifier` and `RamRegressor` share: validation, fitting and model files."""

import copy
import dataclasses
import json
import math
from abc import ABC, abstractmethod
from os import PathLike, fspath
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state, check_X_y
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ...support.checks import check_integer
from ...support.errors import InputError
from ...support.progress import Progress, ignore_progress
from ...support.validation import parse_dataclass
from ..design import MAX_WINDOW_PIXELS, Design
from ..engine import get_model
from ..model import AdaptiveWindow
from ..settings.columns import Categories, convert_samples, is_numeric_table
from ..settings.features import Features, Quantised
from ..settings.sample_schema import SampleSchema, has_channels_last, measure_range
from ..storage.model_file import read_notes, write_model
from ..training.sample_training import SampleOptions, train_samples
from .categories import find_categories, order_categories
from .duplicates import merge_duplicates

Array = NDArray[Any]


class RamEstimator(BaseEstimator, ABC):
    """Converts `X` and `y` for `train_samples`. A subclass defines the targets and predictions."""

    _is_regressor: ClassVar[bool]
    random_state: Any
    shape: tuple[int, ...] | None
    design: Any
    check_range: bool

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn (samples, features) `X` and its targets `y`. A failure changes nothing."""
        return self.fit_with_progress(X, y, ignore_progress, sample_weight)

    def fit_with_progress(
        self, X: ArrayLike, y: ArrayLike, progress: Progress, sample_weight: ArrayLike | None = None
    ) -> Self:
        """As `fit`, whose parameters scikit-learn reserves for data."""
        fitted = copy.copy(self)
        fitted._fit_attributes(X, y, sample_weight, progress)
        self.__dict__ = fitted.__dict__
        return self

    def encode(self, X: ArrayLike) -> Array:
        """Return the checked samples, as any engine's `respond` takes them."""
        values = self._features.check_samples(samples := self._validate_samples(X))
        return np.asarray(samples, object) if self._schema.categories else values

    def quantise(self, X: ArrayLike) -> Quantised:
        """Return the (samples, features) integers that go into the circuit."""
        return self._features.quantise(self._features.check_samples(self._validate_samples(X)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file, which the commands and `load` take."""
        check_is_fitted(self)
        parameters = {  # a random generator cannot be stored
            name: np.asarray(value).tolist()
            for name, value in self.get_params(deep=False).items()
            if name != "design" and (value is None or np.asarray(value).dtype.kind in "biuU")
        }
        if isinstance(self.design, str | PathLike):
            parameters["design"] = fspath(self.design)
        elif design := resolve_design(self.design):
            parameters["design"] = design.as_dict()
        notes = {
            "feature_names": list(getattr(self, "feature_names_in_", [])),
            "parameters": parameters,
        }
        write_model(path, self.model_, json.dumps(notes | self._create_notes()))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file that `save` wrote. Raises `InputError` if it is damaged."""
        model = AdaptiveWindow.load(path)
        error = InputError(f"{path} is a model, but not one that a {cls.__name__} saved")
        if not model.design.features or bool(model.design.regression) != cls._is_regressor:
            raise error
        try:
            notes = json.loads(read_notes(path))
            estimator = cls(**notes["parameters"])
            if isinstance(estimator.shape, list):
                estimator.shape = tuple(estimator.shape)
            if isinstance(estimator.design, dict):
                estimator.design = parse_dataclass(Design, "design", estimator.design)
            if names := notes["feature_names"]:
                estimator.feature_names_in_ = np.array(names, object)
            estimator._restore_notes(notes)
        except ValueError, KeyError, TypeError:
            raise error from None
        estimator.model_, estimator.n_features_in_ = model, model.design.features.count
        if not model.design.features.sample_schema:  # format 2 has these in its notes
            estimator._update_schema(shape=estimator._parse_shape(), columns=names)
        return estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_clone__(self) -> Self:
        """Keep the circuit of a fitted estimator in `design`, which `clone` would reset."""
        parameters = self.get_params(deep=False)
        if isinstance(self.design, BaseEstimator):
            parameters["design"] = resolve_design(self.design)
        return super(RamEstimator, copy.copy(self).set_params(**parameters)).__sklearn_clone__()

    @abstractmethod
    def _encode_targets(self, y: Array, weights: Array) -> tuple[Array, Array, Any]:
        """Return the targets, the weights and the classes that `train_samples` takes."""

    def _calibrate_scores(self, values: Array, targets: Array, weights: Array) -> None:
        """Fit whatever depends on `model_`'s responses."""

    def _create_notes(self) -> dict[str, Any]:
        return {}

    def _restore_notes(self, notes: dict[str, Any]) -> None:
        """Undo `_create_notes`."""

    @property
    def _features(self) -> Features:
        check_is_fitted(self)
        assert self.model_.design.features
        return self.model_.design.features

    @property
    def _schema(self) -> SampleSchema:
        return self._features.sample_schema or SampleSchema()

    def _validate_samples(self, X: ArrayLike) -> Any:
        """Run scikit-learn's checks. The model converts categories and checks its schema."""
        X = _flatten_images(X, self._schema.shape)
        is_plain = issparse(X) or (not self._schema.categories and is_numeric_table(X))
        return validate_data(
            self, X, reset=False, skip_check_array=not is_plain, ensure_all_finite="allow-nan"
        )

    def _fit_attributes(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, progress: Progress
    ) -> None:
        design, shape = resolve_design(self.design), self._parse_shape()
        if design and design.features and (schema := design.features.sample_schema):
            shape = shape or schema.shape
            if set(getattr(X, "columns", ())) == set(schema.columns):
                schema.check_columns(X)  # the mapping reads features by position
        values, y, categories = self._validate_training_data(_flatten_images(X, shape), y)
        if shape and math.prod(shape) != values.shape[1]:
            raise InputError(f"shape {shape} does not hold {values.shape[1]} features")
        weights = _check_sample_weight(sample_weight, values, dtype=float, ensure_non_negative=True)
        targets, weights, classes = self._encode_targets(y, weights)
        if not weights.any():
            raise InputError("every sample has a weight of zero")
        values, targets, weights = merge_duplicates(values, targets, weights)
        categories = order_categories(values, categories, targets, weights)
        if np.isnan(np.fmax.reduce(values, axis=None)):
            raise InputError("every value of the samples is NaN, or a category that is too rare")

        names = {field.name for field in dataclasses.fields(SampleOptions)}
        parameters = {k: v for k, v in self.get_params(deep=False).items() if k in names}
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        parameters |= {"classes": classes, "design": design, "shape": shape or None, "seed": seed}
        options = SampleOptions(**parameters)
        self.model_: AdaptiveWindow = train_samples(
            values, targets, None if (weights == 1).all() else weights, options, progress
        )
        self._calibrate_scores(values, targets, weights)
        columns = tuple(getattr(self, "feature_names_in_", ()))
        self._update_schema(shape=shape, columns=columns, categories=categories)
        if self.check_range:
            filled = self._schema.fill_missing(values)
            groups = np.digitize(targets, np.quantile(targets, [0.05, 0.95]))
            self._update_schema(
                is_channels_last=has_channels_last(filled, shape),
                value_range=measure_range(
                    filled, groups if self._is_regressor else targets, self._features.shared
                ),
            )

    def _validate_training_data(self, X: Any, y: Any) -> tuple[Array, Array, Categories]:
        validate_data(self, X, y, skip_check_array=True)
        categories: Categories = ()
        if not issparse(X) and not is_numeric_table(X):
            X = convert_samples(X, categories := find_categories(X))
        if isinstance(getattr(y, "dtype", None), np.dtypes.StringDType):
            y = np.asarray(y).astype(object)
        values, y = check_X_y(
            X, y, ensure_all_finite="allow-nan", y_numeric=self._is_regressor, estimator=self
        )
        return values, y, categories

    def _update_schema(self, **changes: Any) -> None:
        """Change the schema in the design, which every engine and model file carries."""
        schema, design = dataclasses.replace(self._schema, **changes), self.model_.design
        features = dataclasses.replace(self._features, sample_schema=schema)
        self.model_.design = design.replace(features=features, mapping=design.mapping)

    def _parse_shape(self) -> tuple[int, ...]:
        sides = () if self.shape is None else np.ravel(np.asarray(self.shape))
        return tuple(check_integer("a side of shape", n, 1, MAX_WINDOW_PIXELS) for n in sides)


def resolve_design(source: Any) -> Design | None:
    """Return the design of a model, a fitted estimator or a model file, or `source` itself."""
    if source is None or isinstance(source, Design):
        return source
    is_path = isinstance(source, str | PathLike)
    return (AdaptiveWindow.load(source) if is_path else get_model(source)).design


def _flatten_images(X: Any, shape: tuple[int, ...]) -> Any:
    """Return (count, rows, columns[, channels]) images of `shape` as rows."""
    if not shape or len(getattr(X, "shape", ())) < 3:
        return X
    images = np.asarray(X)
    SampleSchema(shape).check_shape(images.shape[1:])
    return images.reshape(len(images), math.prod(images.shape[1:]))
