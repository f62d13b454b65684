"""The two kinds of `Dataset`: images, over design keys, and samples, over estimator parameters."""

import base64
import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...golden import AdaptiveWindow, Evaluation, Hardware
from ...golden.area import estimate_luts
from ...golden.metrics.evaluation import encode_sample_labels, evaluate
from ...golden.metrics.validation import held_back_report, held_back_samples
from ...golden.storage.design_file import parse_design_settings
from ...media.labelled.examples import Examples
from ...media.samples import read_labelled_samples
from ...support.errors import InputError, prefix_errors
from ...support.validation import parse_dataclass
from ..samples import create_estimator, require_classes
from .measurement import Measurement, Settings


class ImageDataset:
    score, cost, split = "accuracy", "table bits", "validation"

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self.class_names: Sequence[str] = examples.names
        self.remarks = examples.remarks

    def iter_bytes(self) -> Iterator[bytes]:
        for _, image, label in self._examples.frames:
            yield repr(image.shape).encode() + image.tobytes() + np.asarray(label).tobytes()

    def measure_model(
        self, settings: Settings, measurement: Measurement, is_built: bool
    ) -> tuple[AdaptiveWindow, Hardware]:
        design, hardware = parse_design_settings(settings)
        model, sources = AdaptiveWindow(design), self._examples.sources
        measurement.metrics[self.cost] = design.table_bits
        images, labels = self._examples.for_design(design)
        scores = held_back_report(model, images, labels, changes={}, sources=sources).scores
        for name, count in zip(self.class_names, scores.pixels, strict=True):
            if not count:
                raise InputError(f"class {name} is too small for a validation split in this design")
        measurement.metrics |= {self.score: scores.mean_recall} | _get_recalls(scores)
        if is_built and hardware.constant_tables:  # synthesis would remove empty ones
            model.fit(*self._examples.for_design(design))
        return model, hardware


class SampleDataset:
    """`training` and `test` are each a file of samples, and perhaps one of their labels."""

    cost = "LUTs"

    def __init__(
        self,
        training: tuple[Path, Path | None],
        test: tuple[Path, Path | None] | None,
        target: str | None,
        regression: bool,
    ) -> None:
        self.score, self.split = "R2" if regression else "accuracy", "validation"
        self.remarks: list[str] = []
        self._regression, self._test = regression, None
        self._training = samples, targets = read_labelled_samples(*training, target, regression)
        if not regression:
            require_classes(targets, training[1] or training[0])
        self.class_names: Sequence[str] = [] if regression else list(map(str, np.unique(targets)))
        if test:
            # The smallest model has the schema by which `evaluate` reads and checks a test file.
            estimator = create_estimator(samples, regression, rams=1, mapping="random", shift=0)
            design = (model := estimator.fit(samples, targets).model_).design
            self._test = read_labelled_samples(*test, target, regression, design.features, model)
            self.split = "test"
            if not regression:
                with prefix_errors(test[1] or test[0]):
                    encode_sample_labels(design, self._test[1])
        self._cache_key = [repr((target, regression)).encode()]
        self._cache_key += map(_hash_file, [*training, *(test or ())])

    def iter_bytes(self) -> Iterator[bytes]:
        return iter(self._cache_key)

    def measure_model(
        self, settings: Settings, measurement: Measurement, is_built: bool
    ) -> tuple[AdaptiveWindow, Hardware]:
        parameters = dict(settings)
        hardware = parse_dataclass(Hardware, "hardware", parameters.pop("hardware", None) or {})
        estimator = create_estimator(self._training[0], self._regression, **parameters)
        estimator.fit(*self._training)
        measurement.metrics[self.cost] = estimate_luts(estimator)
        if self._test:
            scores = evaluate(estimator, *self._test)
        elif validation_scores := held_back_samples(estimator, *self._training):
            scores = validation_scores
        else:
            raise InputError("there are too few samples for a validation split; give `test`")
        if isinstance(scores, Evaluation):
            measurement.metrics |= {self.score: scores.accuracy} | _get_recalls(scores)
        else:
            measurement.metrics[self.score] = scores.r2
        with tempfile.TemporaryDirectory() as directory:
            estimator.model_.hardware = hardware
            estimator.save(path := Path(directory, "model.npz"))
            measurement.model_file = base64.b64encode(path.read_bytes()).decode()
        return estimator.model_, hardware


def _get_recalls(scores: Evaluation) -> dict[str, float | None]:
    names = [f"accuracy on {name}" for name in scores.classes]
    return dict(zip(names, scores.as_dict()["recall"], strict=True))


def _hash_file(path: Path | None) -> bytes:
    if path is None:
        return b"none"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
