"""Training on image files: classification, and anomaly detection from good images."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .. import golden
from ..golden import AdaptiveWindow, Design, saturated_share
from ..golden.inspection.defect_lists import get_threshold, require_good_first
from ..golden.metrics.validation import ValidationReport, held_back_report
from ..media.directories import AnyPath, normalize_unicode
from ..media.labelled.examples import Examples, read_examples
from ..media.labelled.good_surface import GoodSurface, read_good_surface
from ..media.labelled.masks import Value
from ..support.errors import InputError
from ..support.files import refuse_overwriting
from ..support.progress import Progress, ignore_progress
from .design_choice import is_model_file, untrained_model
from .thresholds import NO_CHANGES, Thresholds

# On photographs, accuracy held up to a third and had collapsed by seven tenths.
_MAX_SATURATED_SHARE = 0.5


@dataclass(frozen=True)
class TrainingResult:
    """A model that learned all the examples, and the scores of one that did not see a quarter.

    Attributes:
        validation: the `scores` on the validation split, and in `changed` those after each change.
        origins: each class's examples, by class index. None for a synthetic class.
        remarks: how ambiguous input was interpreted, and what was skipped.
        warnings: faults of the model that the user can correct.
    """

    model: AdaptiveWindow
    validation: ValidationReport
    origins: list[str | None]
    remarks: list[str]
    warnings: list[str]

    @property
    def unvalidated_classes(self) -> list[str]:
        """The classes with too little data for a validation split, which no mean includes."""
        scores = self.validation.scores
        rows = zip(scores.classes, scores.pixels, self.origins, strict=True)
        return [name for name, pixel_count, origin in rows if origin and not pixel_count]


@dataclass(frozen=True)
class GoodOnlyResult:
    """An anomaly detector and its calibration.

    Attributes:
        fit: the false positive rate, and the recall on synthetic anomalies.
        calibrated_threshold: the threshold at which that rate holds.
        paths: the file of each good image, which `fit.suspects` indexes.
        origins: the examples of the good class and of the defect class.
        remarks: how ambiguous input was interpreted, and what was skipped.
    """

    model: AdaptiveWindow
    fit: "golden.GoodOnlyFit"  # noqa: UP037 (`dataclass` would evaluate it, and import Numba)
    calibrated_threshold: int
    paths: list[Path]
    origins: dict[str, str]
    remarks: list[str]

    @property
    def outliers(self) -> list[Path]:
        """The files that scored far above the rest, and may not be good."""
        return list(dict.fromkeys(self.paths[index] for index in self.fit.suspects))


def train_images(
    source: AnyPath,
    output: AnyPath | None = None,
    *,
    preset: str | None = None,
    design: AnyPath | None = None,
    other: bool = False,
    masks: AnyPath | None = None,
    classes: Mapping[str, Value] | None = None,
    unpainted: Value | None = None,
    bits: int | None = None,
    thresholds: Thresholds = NO_CHANGES,
    progress: Progress = ignore_progress,
) -> TrainingResult:
    """Train and validate on a directory of classes, or on images with `masks`.

    `design` is a design file, or a model file to retrain within its circuit. The model is written
    to any `output`. `masks`, `classes`, `unpainted` and `bits` are as for `read_examples`.
    """
    examples = read_examples(
        source, masks, classes=classes, unpainted=unpainted, bits=bits, progress=progress
    )
    model = untrained_model(examples, design, preset, other=other)
    thresholds.apply_to_model(model)  # rejects an invalid setting before the fit
    _protect_inputs(output, examples, design)
    images, labels = examples.for_design(model.design)
    validation = held_back_report(
        model,
        images,
        labels,
        progress=progress,
        adjust=thresholds.apply_to_model,
        sources=examples.sources,
    )
    model.fit(images, labels, progress)
    thresholds.apply_to_model(model)
    if output is not None:
        model.save(output)
    origins = [examples.origins.get(normalize_unicode(name)) for name in model.design.class_names]
    return TrainingResult(model, validation, origins, examples.remarks, _list_warnings(model))


def train_good_only(
    source: AnyPath,
    output: AnyPath | None = None,
    *,
    preset: str | None = None,
    design: AnyPath | None = None,
    false_alarms: float | None = None,
    area: int | None = None,
    defects: AnyPath | None = None,
    masks: AnyPath | None = None,
    classes: Mapping[str, Value] | None = None,
    unpainted: Value | None = None,
    bits: int | None = None,
    thresholds: Thresholds = NO_CHANGES,
    progress: Progress = ignore_progress,
) -> GoodOnlyResult:
    """Train an anomaly detector on the good images in `source`, and on any real `defects`.

    `false_alarms` is the false positive rate per image, or per `area` pixels. The other arguments
    are as for `train_images`; `masks` belong to `defects`.
    """
    surface = read_good_surface(
        source, defects, masks, classes=classes, unpainted=unpainted, bits=bits, progress=progress
    )
    examples = surface.examples
    untrained = untrained_model(examples, design, preset, good_only=True)
    thresholds.apply_to_model(untrained)  # rejects an invalid setting before the fit
    _protect_inputs(output, examples, design)
    is_default = design is None and preset is None
    fit = fit_good_surface(surface, untrained.design, false_alarms, area, progress, is_default)
    model, calibrated_threshold = fit.model, get_threshold(fit.model)
    model.hardware = untrained.hardware
    thresholds.apply_to_model(model)
    fit.require_recall("give a lower `threshold=`, or omit it")
    if output is not None:
        model.save(output)
    return GoodOnlyResult(
        model, fit, calibrated_threshold, surface.good_paths, examples.origins, examples.remarks
    )


def fit_good_surface(
    surface: GoodSurface,
    design: Design,
    false_alarms: float | None = None,
    area: int | None = None,
    progress: Progress = ignore_progress,
    is_default: bool = False,
) -> golden.GoodOnlyFit:
    """Run `fit_good_only` on `surface`. `false_alarms` is per image, unless `area` is set.

    With `is_default`, `design` only selects grey or colour, and the fit chooses the design.
    """
    from ..golden.inspection.good_only import fit_good_only

    examples, good_count = surface.examples, len(surface.good_paths)
    images = examples.convert_images(design)
    fit = fit_good_only(
        images[:good_count],
        None if is_default else design,
        false_alarms=false_alarms,
        area=surface.area if area is None else area,
        defect_images=images[good_count:],
        defect_masks=[frame.label for frame in examples.frames[good_count:]],
        sources=examples.sources[:good_count],
        progress=progress,
    )
    # Images that were reduced to 8 bits no longer show their depth.
    fit.model.intensity_range = fit.model.intensity_range or examples.bit_depth_range
    return fit


def _protect_inputs(output: AnyPath | None, examples: Examples, design: AnyPath | None) -> None:
    """Refuse an `output` that is an input. A retrained model may replace its predecessor."""
    if output is not None:
        paths = [] if design is None else [Path(design)]
        design_files = [path for path in paths if path.is_file() and not is_model_file(path)]
        refuse_overwriting([Path(output)], examples.files + design_files)


def _list_warnings(model: AdaptiveWindow) -> list[str]:
    warnings = []
    if (share := saturated_share(model)) > _MAX_SATURATED_SHARE:
        warnings.append(
            f"The {model.design.counter_bits}-bit counters are saturated: {share:.0%} of the "
            "counts are where several classes' counters are full, so more examples do harm. Raise "
            'counter_bits, learn fewer pixels, or use table_kind: weights (`preset="photo"`)'
        )
    try:
        require_good_first(model.design)
    except InputError as error:
        warnings.append(f"Note that {error}")
    return warnings
