"""Anomaly detection, trained on images of a good surface alone; see docs/good-only.md."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.bit_depth import Pixels
from ...support.checks import to_array
from ...support.errors import InputError
from ...support.progress import Progress, ignore_progress
from ...support.validation import require_integer, require_real, validate_argument
from ..arrays.intensity import map_training_images
from ..arrays.labels import UNKNOWN, Example, check_examples
from ..design import Design, check_design
from ..fast.scanning import Scanner
from ..model import AdaptiveWindow
from ..presets import INSPECTION_CLASSES, preset, widen_inspection_design
from ..settings.variation import Variation
from ..training.calibration.anomaly_threshold import (
    DEFAULT_FALSE_ALARMS,
    Scores,
    combine_probabilities,
    compute_peaks,
    compute_threshold_cap,
    estimate_exceedance,
    estimate_floors,
    estimate_threshold,
    find_outliers,
    score_flat_frames,
    score_gross_faults,
    score_synthetic_anomalies,
)
from ..training.optimizer import Schedule
from ..training.pipeline import ImageJob, TrainedModel, run_pipeline
from ..training.splitting.folds import Folds, Tile, create_folds
from ..training.synthetic.anomalies import DEFECT, GOOD, inject_anomalies
from ..training.synthetic.gross_faults import GROSS_FAULTS
from ..training.thresholds import fit_inspection_thresholds
from .defect_lists import get_threshold, threshold_offsets

MIN_SYNTHETIC_RECALL = 0.02
_REAL_DEFECT_RATIO = 0.15  # tiles of real defects, for each good one
_MIN_IMAGES_FOR_OUTLIERS = 5  # among fewer, an unusual part defines what is normal
FRAME_QUANTILE = 0.9  # of the peaks of near-identical frames, which stands for them all
TAIL_SCALE = 0.25  # of the median peak: the usual spread of peaks between different images
_MAX_AUGMENTED_LEVEL = 250
_SCHEDULE = Schedule(balance=0.5)


class GoodOnlyFit(NamedTuple):
    """A model, with its expected false positive rate and its recall on synthetic anomalies.

    Attributes:
        false_alarms: the probability that `area` pixels of good surface have a pixel marked.
        area: in pixels.
        least_measurable: the lowest such rate that the good images were enough to measure.
            A lower one is extrapolated from their highest scores.
        tile_count: the count of images, or tiles of them, in the cross-validation.
        suspects: the indices of the outliers: images that scored far above the rest.
        area_to_measure: about how many pixels of such images would measure this rate.
        is_capped: whether the threshold is below that for the requested rate, to mark faults.
        distinct_image_count: the count of images, with near-identical ones counted once.
        anomaly_scores: the peak score of each small synthetic anomaly, before the offsets.
        gross_fault_scores: for each kind of gross fault, its typical peak score when severe.
    """

    model: AdaptiveWindow
    false_alarms: float
    area: int
    least_measurable: float
    tile_count: int
    suspects: tuple[int, ...]
    area_to_measure: int
    is_capped: bool
    distinct_image_count: int
    anomaly_scores: tuple[float, ...]
    gross_fault_scores: dict[str, float]

    @property
    def is_measured(self) -> bool:
        return self.false_alarms >= self.least_measurable

    @property
    def synthetic_recall(self) -> float:
        """The fraction of the small synthetic anomalies that the model's threshold marks."""
        return float(np.mean(np.greater(self.anomaly_scores, get_threshold(self.model))))

    @property
    def unmarked_faults(self) -> tuple[str, ...]:
        """The kinds of gross fault that pass at the model's threshold."""
        threshold = get_threshold(self.model)
        return tuple(name for name, score in self.gross_fault_scores.items() if score <= threshold)

    def require_recall(self, advice: str) -> None:
        """Raise `InputError`, ending in `advice`, if the model marks almost no anomalies."""
        if self.synthetic_recall < MIN_SYNTHETIC_RECALL:
            raise InputError(
                f"at threshold {get_threshold(self.model)}, recall on synthetic defects is "
                f"{self.synthetic_recall:.1%}, below the minimum of {MIN_SYNTHETIC_RECALL:.0%}; "
                f"{advice}"
            )


def fit_good_only(
    images: Iterable[ArrayLike],
    design: Design | None = None,
    *,
    false_alarms: float | None = None,
    area: int | None = None,
    defect_images: Iterable[ArrayLike] = (),
    defect_masks: Iterable[ArrayLike] = (),
    sources: Sequence[Hashable] | None = None,
    progress: Progress | None = None,
) -> GoodOnlyFit:
    """Fit to good images and synthetic anomalies, and set the alarm threshold in the `offsets`.

    Args:
        images: images of the good surface, one or many. Near-identical ones count as one.
        design: weights for two classes. By default the preset `inspect`, or `inspect-colour` if
            the images are RGB and not all grey; with a larger footprint if gross faults pass it.
        false_alarms: the requested probability that a good image, or a good `area`, has a pixel
            marked; by default 2%. The `suspects` are left to raise the alarm, so that one
            defective image among the good ones cannot raise the threshold. If gross
            faults would pass at this rate, the threshold is capped, and the result has its rate.
        area: in pixels. By default, the images' mean size.
        defect_images: images of real defects, to learn beside the synthetic ones.
        defect_masks: for each of those, 1 on the defects and 0 elsewhere. Only the 1s are learned.
        sources: an id for each image, such as its video file. A source stays in one fold.

    Raises:
        InputError: if an argument is invalid, or the model would mark almost no defects.
    """
    rate = validate_argument(
        "false_alarms", Annotated[float, require_real(1e-9, 0.5)] | None, false_alarms
    )
    area = validate_argument("area", Annotated[int, require_integer(1, 1 << 50)] | None, area)
    images, progress = list(images), progress or ignore_progress
    is_default, design = design is None, _choose_design(design, images)
    intensity_range, (images, defect_images) = map_training_images(images, defect_images)
    good = check_examples(design, images, [GOOD] * len(images))
    defective = _check_defect_examples(design, list(defect_images), list(defect_masks))
    good_images = [pixels for pixels, _ in good]
    area = area or round(_compute_mean_area(good_images))

    def fit_design(candidate: Design) -> GoodOnlyFit:
        folds = create_folds(good_images, sources, candidate.input.footprint)
        return _InspectionJob(candidate, folds, defective, rate, area).run(progress)

    fit = fit_design(design)
    min_shape = np.min([pixels.shape[:2] for pixels, _ in good + defective], axis=0)
    for wider in widen_inspection_design(design) if is_default else ():
        if not fit.unmarked_faults or (min_shape < wider.input.footprint).any():
            break
        with suppress(InputError):  # too few pixels to cross-validate at this footprint
            fit = min(fit, fit_design(wider), key=_rank_fit)
    fit.require_recall(
        "the good images score as high as defects do, so remove any that have defects, "
        "or crop them to the surface"
    )
    fit.model.intensity_range = intensity_range
    return fit


def _rank_fit(fit: GoodOnlyFit) -> tuple[bool, int]:
    return fit.synthetic_recall < MIN_SYNTHETIC_RECALL, len(fit.unmarked_faults)


class _InspectionJob(ImageJob[NDArray[np.bool_]]):
    """Weights for good tiles against synthetic anomalies. A fold's validation is a tile mask."""

    result: GoodOnlyFit

    def __init__(
        self, design: Design, folds: Folds, defective: list[Example], rate: float | None, area: int
    ) -> None:
        super().__init__(_limit_exposure(design, folds.images))
        self._engine, self._folds, self._defective = AdaptiveWindow(design), folds, defective
        self._rate, self._area = rate, area
        self.alteration, self.class_ratios = inject_anomalies, {DEFECT: _REAL_DEFECT_RATIO}

    def run(self, progress: Progress) -> GoodOnlyFit:
        run_pipeline(self, self._list_examples(self._folds.tiles), progress)
        return self.result

    def _list_examples(self, tiles: Iterable[Tile]) -> list[Example]:
        return [*((frame, GOOD) for tile in tiles for frame in tile.frames), *self._defective]

    def choose_thresholds(self, data: Sequence[Example]) -> list[int]:
        examples = [(image, GOOD) for image in self._folds.images]
        return fit_inspection_thresholds(self.design, examples)

    def get_schedule(self, sample_count: int) -> Schedule:
        return _SCHEDULE

    def split_folds(self, data: Sequence[Example]) -> list[tuple[list[Example], NDArray[np.bool_]]]:
        tiles, indices, _ = self._folds
        masks = (indices == fold for fold in range(indices.max() + 1))
        return [(self._list_examples(compress(tiles, ~mask)), mask) for mask in masks]

    def calibrate_offsets(
        self,
        model: TrainedModel,
        data: Sequence[Example],
        fitted_folds: Iterator[tuple[TrainedModel, NDArray[np.bool_]]],
    ) -> TrainedModel:
        folds = self._folds
        log_odds = np.empty(len(folds.tiles))
        for fold, mask in fitted_folds:
            log_odds[mask] = _score_tiles(fold, compress(folds.tiles, mask)) * fold.step
        peaks = log_odds / model.step
        self.result = _set_threshold(self._engine, model, folds, peaks, self._rate, self._area)
        return replace(model, offsets=self._engine.offsets)


def _set_threshold(
    engine: AdaptiveWindow,
    model: TrainedModel,
    folds: Folds,
    validation_peaks: Scores,
    rate: float | None,
    area: int,
) -> GoodOnlyFit:
    """Load `model` into `engine`, with the threshold for the false positive `rate` per `area`."""
    design, training_peaks = model.resolved_design, _score_tiles(model, folds.tiles)
    anomaly_scores = score_synthetic_anomalies(design, model.tables, folds.images)
    faults = score_gross_faults(design, model.tables, folds.images)

    is_outlier = find_outliers(validation_peaks, design.pooled_windows / model.step / 2)
    is_outlier &= len(folds.images) >= _MIN_IMAGES_FOR_OUTLIERS
    # On images that are all alike, the folds' scores could fall short of the final tables'.
    peaks = np.array([validation_peaks, training_peaks])
    tile_count, requested_rate = len(folds.tiles), rate or DEFAULT_FALSE_ALARMS
    # Cutting an image into tiles loses the results along the cuts.
    results_per_tile = _count_results(design, [tile.frames[0] for tile in folds.tiles]) / tile_count
    tiles_per_image = _count_results(design, folds.images) / len(folds.images) / results_per_tile
    tiles_per_area = tiles_per_image * area / _compute_mean_area(folds.images)
    # The tiles of one image differ less than separate images do.
    min_scale = TAIL_SCALE * np.median(validation_peaks) * (1 - len(folds.images) / tile_count)

    def fit_threshold(probability: float, included: NDArray[np.bool_]) -> float:
        return max(estimate_threshold(row, probability, min_scale) for row in peaks[:, included])

    def estimate_floor(image_rate: float) -> float:
        return fit_threshold(combine_probabilities(image_rate, 1 / tiles_per_image), ~is_outlier)

    floors = estimate_floors(peaks[:, ~is_outlier].max(), estimate_floor)
    cap = compute_threshold_cap(faults, anomaly_scores, floors)
    # Before a model is refused, its threshold may fall as far as the good images' median peak.
    minimum_recall_cap = np.quantile(anomaly_scores, 1 - MIN_SYNTHETIC_RECALL, method="lower") - 1
    if minimum_recall_cap >= np.median(peaks, axis=1).max():
        cap = min(cap, minimum_recall_cap)
    tile_rate = combine_probabilities(requested_rate, 1 / tiles_per_area)
    # Outliers count towards a requested rate that allows for them, and never raise the threshold.
    allows_outliers = rate and tile_rate * (tile_count + 1) >= is_outlier.sum() + 1
    is_counted = np.ones_like(is_outlier) if allows_outliers else ~is_outlier
    threshold = math.ceil(fit_threshold(tile_rate, is_counted))
    flat_frames = score_flat_frames(design, model.tables, folds.images)
    faults += [frame for frame in flat_frames if np.median(frame.peaks) <= min(threshold, cap)]
    cap = min(cap, compute_threshold_cap(faults, anomaly_scores, floors))
    if is_capped := bool(cap < threshold):
        threshold = math.floor(cap)
        tile_rate = max(estimate_exceedance(x, threshold, min_scale) for x in peaks[:, is_counted])
    limit = design.offset_max
    offsets = threshold_offsets(design, min(max(threshold, -limit), limit))
    replace(model, offsets=offsets).load_into(engine)

    def compute_area_rate(counted_tile_rate: float) -> float:
        """Return the rate for `area`, if the uncounted outliers always raise the alarm."""
        pass_rate = (1 - counted_tile_rate) * is_counted.mean()
        return combine_probabilities(1 - pass_rate, tiles_per_area)

    inlier_rate = combine_probabilities(max(tile_rate, 1e-15), tiles_per_area)
    severe_faults = [fault for fault in faults + flat_frames if fault.severity]
    measurable_area = area / -math.log1p(-min(inlier_rate, 1 - 1e-12)) / is_counted.mean()
    meets_request = is_counted.all() and not is_capped
    return GoodOnlyFit(
        engine,
        false_alarms=rate if rate and meets_request else compute_area_rate(tile_rate),
        area=area,
        least_measurable=compute_area_rate(1 / (is_counted.sum() + 1)),
        tile_count=tile_count,
        suspects=tuple(sorted({folds.tiles[n].image_index for n in np.flatnonzero(is_outlier)})),
        area_to_measure=math.ceil(measurable_area),
        is_capped=is_capped,
        distinct_image_count=len(folds.images),
        anomaly_scores=tuple(anomaly_scores.tolist()),
        gross_fault_scores={
            name: min(float(np.median(x.peaks)) for x in severe_faults if x.name == name)
            for name in GROSS_FAULTS
        },
    )


def _score_tiles(model: TrainedModel, tiles: Iterable[Tile]) -> Scores:
    scanner = Scanner(model.resolved_design, model.tables, 0)
    return np.array([np.quantile(compute_peaks(scanner, x.frames), FRAME_QUANTILE) for x in tiles])


def _limit_exposure(design: Design, images: Sequence[Pixels]) -> Design:
    """Return `design` with an exposure augmentation that cannot saturate `images` to white."""
    variation = design.variation or Variation()
    brightness = np.median([np.quantile(image[::4, ::4], 0.9) for image in images])
    lowest, highest = variation.exposure
    if highest <= (limit := max(_MAX_AUGMENTED_LEVEL / max(float(brightness), 1), 1, lowest)):
        return design
    return design.replace(variation=replace(variation, exposure=(lowest, limit)))


def _choose_design(design: Design | None, images: list[ArrayLike]) -> Design:
    if design is None:
        arrays = [to_array("an image", image) for image in images]
        is_rgb = all(array.shape[2:] == (3,) for array in arrays)
        has_colour = is_rgb and any(np.diff(array).any() for array in arrays)
        return preset("inspect-colour" if has_colour else "inspect")
    check_design(design)
    if design.table_kind != "weights" or not design.encoder or design.other:
        raise InputError(
            "good-only training needs a design with an encoder, tables of weights and no class "
            '`other`, such as the preset "inspect"'
        )
    return design.replace(classes=INSPECTION_CLASSES)


def _check_defect_examples(
    design: Design, images: list[ArrayLike], masks: list[ArrayLike]
) -> list[Example]:
    if len(images) != len(masks):
        raise InputError(f"there are {len(images)} defect images but {len(masks)} defect masks")
    examples = check_examples(design, images, masks) if images else []
    if examples and not any(np.any(mask == DEFECT) for _, mask in examples):
        raise InputError("the defect masks mark no defect; they should hold 1 on the defects")
    # A result beside a defect still sees it, so only the defect's pixels are labelled.
    return [
        (pixels, np.where(mask == DEFECT, mask, np.uint8(UNKNOWN)) if np.ndim(mask) else mask)
        for pixels, mask in examples
        if np.any(mask == DEFECT)
    ]


def _count_results(design: Design, images: Sequence[Pixels]) -> int:
    return sum(math.prod(design.result_shape(image.shape)) for image in images)


def _compute_mean_area(images: Sequence[Pixels]) -> float:
    return sum(image.shape[0] * image.shape[1] for image in images) / len(images)
