"""The operations that the golden model, the simulated circuit and a board all offer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.bit_depth import Pixels
from ..support.checks import to_array
from ..support.errors import InputError
from ..support.progress import Progress
from . import learned_settings
from .arrays.intensity import IntensityRange, choose_incremental_range
from .arrays.labels import (
    Labels,
    Positions,
    check_label,
    check_pattern_labels,
    check_positions,
    iter_labelled_windows,
    upsample_results,
)
from .arrays.tables import Responses, Settling, Tables, check_tables
from .decision import Decision
from .design import Design, check_design
from .learned_settings import LEARNED_SETTINGS, LearnedSetting, freeze_array
from .meta_estimators import unwrap_estimator
from .settings.hardware import Hardware

Label = int | str | ArrayLike


class Engine(ABC):
    """Validates the arguments; a subclass implements the operations on validated arrays.

    `hardware` holds the default options for building a circuit of this model.
    """

    bleach = LearnedSetting(learned_settings.check_bleach)
    reject = LearnedSetting(learned_settings.check_reject)
    offsets = LearnedSetting(learned_settings.check_offsets)
    levels = LearnedSetting(learned_settings.check_thresholds)
    alarm_count = LearnedSetting(learned_settings.check_alarm_count)

    def __init__(self, design: Design) -> None:
        check_design(design)
        self.design = design
        self._bleach = 0
        self._reject = 0
        self._alarm_count = 1
        self._offsets = freeze_array([0] * design.class_count)
        self._levels = freeze_array([0] * design.input.threshold_count)
        self._intensity_range: IntensityRange | None = None
        self.hardware = Hardware()

    @property
    def intensity_range(self) -> IntensityRange | None:
        """How the host maps samples of more than 8 bits to 8 bits. `fit` learns it."""
        return self._intensity_range

    @intensity_range.setter
    def intensity_range(self, value: IntensityRange | None) -> None:
        if not isinstance(value, IntensityRange | None):
            raise InputError(f"intensity_range must be an IntensityRange or None, not {value!r}")
        if value and not self.design.encoder:
            raise InputError("intensity_range needs a design with an encoder")
        self._intensity_range = value

    @property
    def decision(self) -> Decision:
        """How responses become labels, with the current tables and settings."""
        return Decision(self.design, self.max_response(), self.offsets, self.reject)

    def relative(self, responses: ArrayLike) -> NDArray[np.float64]:
        """Return the normalized scores of `responses`; see `Decision`."""
        return self.decision.normalize_scores(responses)

    def winner(self, responses: ArrayLike) -> Labels:
        """Return the argmax of `relative`, or `UNKNOWN`. Ties go to the lower class."""
        return self.decision.choose_labels(responses)

    def confidence(self, responses: ArrayLike) -> NDArray[np.float64]:
        """Return 1 - runner-up / best of the relative `responses`, or 0 if all are zero."""
        return self.decision.compute_confidence(responses)

    def train(self, image: ArrayLike, label: Label, positions: ArrayLike | None = None) -> None:
        """Learn every window of `image`, or those whose top-left (row, column) is in `positions`.

        A repeated position counts each time. `label` is a class, or a mask as for `fit`.
        """
        self._require_learning()
        intensity_range = self._choose_training_range(array := to_array("an image", image))
        pixels = self.design.input.check_image(array, intensity_range)
        checked = check_label(self.design, label, pixels)
        if positions is None:
            for class_index, corners in iter_labelled_windows(self.design, checked):
                self._train_image(pixels, class_index, corners)
        elif isinstance(checked, int):
            corners = check_positions(self.design, positions, pixels.shape)
            self._train_image(pixels, checked, corners)
        else:
            raise InputError("give positions or a label mask, not both")
        self.intensity_range = intensity_range

    def train_patterns(self, patterns: ArrayLike, labels: int | str | Iterable[int | str]) -> None:
        """Learn (count, rows, columns) windows, with one label for all or one for each."""
        self._require_learning()
        intensity_range = self._choose_training_range(array := to_array("patterns", patterns))
        pixels = self.design.input.check_patterns(array, intensity_range)
        self._train_patterns(pixels, check_pattern_labels(self.design, labels, len(pixels)))
        self.intensity_range = intensity_range

    def fit(
        self, images: Iterable[ArrayLike], labels: Iterable[Label], progress: Progress | None = None
    ) -> None:
        """Train new tables of the design's `table_kind`. Invalid input leaves the old tables.

        Each image's label is a class, or a mask of its (rows, columns) that holds class indices,
        and `UNKNOWN` where it is unlabelled. A window belongs to the class of its centre pixel.
        Fitted tables come with new `offsets`, which replace any that were set. Images of more
        than 8 bits give the `intensity_range`.
        """
        from .training.textures import fit_textures

        fit_textures(self, images, labels, progress)

    def scan(self, image: ArrayLike) -> Responses:
        """Return the (rows, columns, classes) responses to `image`, after pooling."""
        return self._scan_image(self.design.input.check_image(image, self.intensity_range))

    def scan_web(self, strips: Iterable[ArrayLike]) -> Iterator[Responses]:
        """Scan a line-scan image in `strips`, and yield the rows that each strip completes."""
        buffered: Pixels | None = None
        for strip in strips:
            pixels = self.design.input.check_image(strip, self.intensity_range, is_strip=True)
            if buffered is not None and buffered.shape[1] != pixels.shape[1]:
                raise InputError(
                    f"a web's strips must be equally wide, not {buffered.shape[1]} and then "
                    f"{pixels.shape[1]} pixels"
                )
            buffered = pixels if buffered is None else np.concatenate([buffered, pixels])
            rows, columns = self.design.result_shape(buffered.shape)
            if rows < 1:
                yield np.empty((0, columns, self.design.class_count), np.int32)
            else:
                yield self._scan_image(buffered)
                buffered = buffered[rows * self.design.stride :]

    def settle(self, image: ArrayLike) -> Settling:
        """Scan `image`, and also return the feedback step counts and the unsettled positions."""
        if not self.design.feedback or self.design.feedback.mode != "settle":
            raise InputError('settle needs a design with feedback="settle"')
        if self.design.pooling:
            raise InputError(
                "settle reports on single windows, so it needs a design with no pooling"
            )
        return self._settle_image(self.design.input.check_image(image, self.intensity_range))

    def respond(self, patterns: ArrayLike) -> Responses:
        """Return the (count, classes) responses to (count, rows, columns) windows, or to samples.

        With feedback, `settle` settles each window and `carry` shows each one empty bars.
        """
        pixels = self.design.input.check_patterns(patterns, self.intensity_range)
        return self._respond_to_patterns(pixels)

    def classify(self, patterns: ArrayLike) -> Labels:
        """Return the label, or `UNKNOWN`, of each window or sample in `patterns`."""
        pixels = self.design.input.check_patterns(patterns, self.intensity_range)
        return self._classify_patterns(pixels)

    def segment(self, image: ArrayLike) -> Labels:
        """Return the label, or `UNKNOWN`, of each pixel of `image`, with edge padding."""
        pixels = self.design.input.check_image(image, self.intensity_range)
        return upsample_results(self.design, self._predict_labels(pixels), pixels.shape)

    def defect_scores(self, image: ArrayLike) -> NDArray[np.int32]:
        """Return each pixel's anomaly score: the margin of class 1 (defect) over class 0 (good).

        A pixel is labelled 1 where its score is above 0.
        """
        require_two_fitted_classes(self.design)
        pixels = self.design.input.check_image(image, self.intensity_range)
        return self._compute_margins(self._scan_image(pixels), pixels.shape)

    def segment_with_scores(self, image: ArrayLike) -> tuple[Labels, NDArray[np.int32]]:
        """Return `segment` and `defect_scores`, from one pass of `image` through the engine."""
        if not (self.reject or self.design.other):
            scores = self.defect_scores(image)
            return (scores > 0).view(np.uint8), scores
        require_two_fitted_classes(self.design)
        pixels = self.design.input.check_image(image, self.intensity_range)
        responses, winners = self._scan_with_winners(pixels)
        labels = upsample_results(self.design, winners, pixels.shape)
        return labels, self._compute_margins(responses, pixels.shape)

    def load_model(self, model: Model) -> None:
        """Copy the tables, their kind and the learned settings of `model`, of the same design."""
        model = get_model(model)
        if (actual := model.design.fingerprint) != (expected := self.design.fingerprint):
            hint = "; its mapping differs, so retrain it within the circuit's design (`design=`)"
            raise InputError(
                f"the model is of another design: its fingerprint is {actual:08x}, not "
                f"{expected:08x}{hint if model.design.mapping != self.design.mapping else ''}"
            )
        self.design = model.design  # which also scales a classifier's features
        self.load_tables(model.read_tables())
        for name in LEARNED_SETTINGS:
            setattr(self, name, getattr(model, name))
        self.intensity_range = model.intensity_range

    def load_tables(self, tables: ArrayLike) -> None:
        """Replace every counter, from an array shaped (tuples, 2**tuple_size, classes)."""
        self._load_tables(check_tables(self.design, tables))

    @abstractmethod
    def read_tables(self) -> Tables:
        """Return a copy of the tables."""

    @abstractmethod
    def clear(self) -> None:
        """Set every counter to zero."""

    @abstractmethod
    def max_response(self) -> Responses:
        """Return each class's maximum response, with the current `bleach`."""

    @abstractmethod
    def _train_image(self, pixels: Pixels, label: int, corners: Positions | None) -> None: ...

    @abstractmethod
    def _train_patterns(self, patterns: Pixels, labels: Labels) -> None: ...

    @abstractmethod
    def _scan_image(self, pixels: Pixels) -> Responses: ...

    @abstractmethod
    def _settle_image(self, pixels: Pixels) -> Settling: ...

    @abstractmethod
    def _respond_to_patterns(self, patterns: Pixels) -> Responses: ...

    @abstractmethod
    def _predict_labels(self, pixels: Pixels) -> Labels: ...

    @abstractmethod
    def _load_tables(self, tables: Tables) -> None: ...

    def _classify_patterns(self, patterns: Pixels) -> Labels:
        return self.winner(self._respond_to_patterns(patterns))

    def _scan_with_winners(self, pixels: Pixels) -> tuple[Responses, Labels]:
        responses = self._scan_image(pixels)
        return responses, self.winner(responses)

    def _compute_margins(self, responses: Responses, shape: tuple[int, ...]) -> NDArray[np.int32]:
        scores = responses + self.offsets
        return upsample_results(self.design, scores[..., 1] - scores[..., 0], shape)

    def _choose_training_range(self, samples: NDArray[Any]) -> IntensityRange | None:
        if not self.design.encoder:
            return None
        return choose_incremental_range(samples, self.intensity_range, self.read_tables)

    def _store_setting(self, name: str, value: Any) -> None:
        """Store one of the `LEARNED_SETTINGS`. A driver also writes it to its circuit."""
        setattr(self, f"_{name}", value)

    def _require_learning(self) -> None:
        if not self.design.has_counts:
            kind = self.design.table_kind
            raise InputError(f"train needs tables of counts; use fit to make {kind}")


class Fitted(Protocol):
    """A fitted estimator. Its class is not imported, since scikit-learn is slow to load."""

    @property
    def model_(self) -> Engine: ...


Model = Engine | Fitted


def get_model(source: Model) -> Engine:
    """Return `source` if it is an engine, or else the model of a fitted estimator.

    That may be a search's `best_estimator_`, or the only effective step of a `Pipeline`.
    """
    model = getattr(source, "model_", source)
    return model if isinstance(model, Engine) else get_model(unwrap_estimator(source))


def require_two_fitted_classes(design: Design) -> None:
    if design.class_count != 2 or design.has_counts:
        raise InputError(
            "defect scores need fitted tables of two classes, good and then defect, "
            f"not {design.table_kind} of {design.class_count}"
        )
