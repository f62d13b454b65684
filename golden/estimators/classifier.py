"""The RAM discriminator as a scikit-learn classifier."""

import dataclasses
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from ...support.checks import check_integer
from ...support.errors import InputError
from ..design import MAX_CLASSES
from .base import Array, RamEstimator

_CALIBRATION_SAMPLES = 2048


class RamClassifier(ClassifierMixin, RamEstimator):
    """Classifies whole samples, exactly as its circuit does. docs/patterns.md has the defaults.

    Args:
        tuple_size: inputs per RAM, 1 to 16.
        thermometer_bits: the maximum number of thresholds for one feature.
        table_kind: "weights", "log_counts" or "counts". Only counts can learn on the chip.
        bleach: for counts, the threshold, or "auto" for the one with the best leave-one-out
            balanced accuracy.
        random_state: seeds the mapping and the training.
        rams: the number of RAMs.
        weight_bits: bits per weight. Counts get as many as they need.
        shape: the features as an image, such as (28, 28) or (32, 32, 3).
        shift: with `shape`, the maximum translation in pixels for augmentation.
        design: a design, model, fitted estimator or model file. The new tables then fit its
            circuit, and the parameters that shape a circuit are the design's.
        check_range: whether the model refuses samples on another scale than the training samples.
        max_luts: the maximum area of the bare core, in six-input LUTs.
        mapping: "shared" or "per_class" for a learned mapping, or "random".
        class_weight: "balanced", or a weight for each label. It multiplies `sample_weight`.

    Attributes:
        model_: the trained `AdaptiveWindow`. Any engine's `respond` and `classify` take `X`.

    >>> RamClassifier().fit([[0.1], [0.2], [0.8], [0.9]], list("aabb")).predict([[0.85]]).tolist()
    ['b']
    """

    _is_regressor = False

    def __init__(
        self,
        tuple_size: int | None = None,
        thermometer_bits: int | None = None,
        table_kind: str = "weights",
        bleach: int | str = "auto",
        random_state: Any = 0,
        *,
        rams: int | None = None,
        weight_bits: int | None = None,
        shape: tuple[int, ...] | None = None,
        shift: int = 1,
        design: Any = None,
        check_range: bool = True,
        max_luts: int | None = None,
        mapping: str | None = None,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        self.tuple_size = tuple_size
        self.thermometer_bits = thermometer_bits
        self.table_kind = table_kind
        self.bleach = bleach
        self.random_state = random_state
        self.rams = rams
        self.weight_bits = weight_bits
        self.shape = shape
        self.shift = shift
        self.design = design
        self.check_range = check_range
        self.max_luts = max_luts
        self.mapping = mapping
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn (samples, features) `X` and its labels `y`. A failure changes nothing."""
        super().fit(X, y, sample_weight)
        if isinstance(dtype := getattr(y, "dtype", None), np.dtypes.StringDType):
            self.classes_: Array = self.classes_.astype(dtype)
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the relative responses; with two classes, the second's minus the first's."""
        scores = self._compute_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Return the softmax of the relative responses, at a temperature fitted in training."""
        return softmax(self._compute_scores(X) * self.sharpness_, axis=1)

    def predict(self, X: ArrayLike) -> Array:
        """Return the class with the highest response. Ties go to the first in `classes_`."""
        samples = self._validate_samples(X)
        decision = dataclasses.replace(self.model_.decision, reject=0)
        return self.classes_[decision.choose_labels(self.model_.respond(samples))]

    def _compute_scores(self, X: ArrayLike) -> NDArray[np.float64]:
        samples = self._validate_samples(X)
        return self.model_.relative(self.model_.respond(samples))

    def _encode_targets(self, y: Array, weights: Array) -> tuple[Array, Array, Any]:
        check_classification_targets(y)
        is_used = weights > 0
        self.classes_ = np.unique(y[is_used])
        count = check_integer("the number of classes", len(self.classes_), 1, MAX_CLASSES)
        indices = np.searchsorted(self.classes_, y).clip(max=count - 1).astype(np.uint8)
        factors = compute_class_weight(
            self.class_weight, classes=self.classes_, y=y[is_used], sample_weight=weights[is_used]
        )
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise InputError(f"class_weight must be finite and at least 0, not {self.class_weight}")
        names = [str(label) for label in self.classes_]
        return indices, weights * factors[indices], names if all(names) else count

    def _calibrate_scores(self, values: Array, targets: Array, weights: Array) -> None:
        """Choose the inverse temperature by cross-entropy. Label smoothing keeps it finite."""
        subset = slice(_CALIBRATION_SAMPLES)  # the rows are in hash order
        scores, labels = self.model_.relative(self.model_.respond(values[subset])), targets[subset]
        smoothing = 1 / (len(labels) + 2)

        def compute_loss(factor: float) -> float:
            logs = log_softmax(scores * factor, axis=1)
            losses = (smoothing - 1) * logs[np.arange(len(labels)), labels]
            return float(weights[subset] @ (losses - smoothing * logs.mean(axis=1)))

        self.sharpness_ = float(min(np.geomspace(1, 4096, 49), key=compute_loss))

    def _create_notes(self) -> dict[str, Any]:
        notes = {
            "classes": self.classes_.tolist(),
            "class_type": "T" if self.classes_.dtype.kind == "T" else self.classes_.dtype.str,
            "sharpness": self.sharpness_,
        }
        if isinstance(self.class_weight, dict):  # JSON keys would turn the labels into text
            pairs = self.class_weight.items()
            notes["class_weight"] = [(np.asarray(k).item(), float(v)) for k, v in pairs]
        return notes

    def _restore_notes(self, notes: dict[str, Any]) -> None:
        class_type = notes["class_type"]
        is_text = "T" in class_type  # "T", "|T16" or "StringDType()"
        self.classes_ = np.array(notes["classes"], "T" if is_text else class_type)
        self.sharpness_ = float(notes["sharpness"])
        if "class_weight" in notes:
            self.class_weight = dict(notes["class_weight"])
