"""Anomaly detection and novelty rejection, against two filters and `reject`.

    python benchmarks/inspection.py [DIRECTORY]

field.py says what DIRECTORY holds, and which part of it chose the settings. docs/good-only.md
and docs/photographs.md describe the method.
"""

import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import field
import numpy as np
from field import Dataset, LabelledImages, print_table
from measure import SCORE, Tolerance, report_measurement
from numpy.typing import NDArray
from peers import compute_black_hat, compute_mean_difference
from photographs import fit_model
from scipy.ndimage import binary_dilation

from ramscan.golden import UNKNOWN, AdaptiveWindow, fit_good_only, preset
from ramscan.golden.arrays.labels import Labels
from ramscan.golden.metrics.detection import Roc, evaluate_detection
from ramscan.golden.training.calibration.anomaly_threshold import (
    DEFAULT_FALSE_ALARMS,
    estimate_threshold,
)
from ramscan.support.bit_depth import Pixels

WITHIN_2_PIXELS = np.hypot(*np.ogrid[-2:3, -2:3]) <= 2
FABRIC_TOLERANCES = {
    "AUROC": SCORE,
    "recall": Tolerance(True, margin=0.1),
    "false positive rate": Tolerance(False, margin=0.03),
}
NOVELTY_TOLERANCES = {"unseen": Tolerance(True, margin=3), "known": Tolerance(False, margin=1)}


def benchmark_fabric(name: str, data: Dataset) -> list[bool]:
    def compute_filter_peaks(images: Sequence[Pixels]) -> NDArray[np.float64]:
        return np.rint([100.0 * compute_mean_difference(image).max() for image in images])

    def compute_metrics(roc: Roc, threshold: int) -> dict[str, float]:
        return {
            "AUROC": roc.area,
            "recall": roc.caught(threshold),
            "false positive rate": roc.false_alarms(threshold),
        }

    start = time.perf_counter()
    fit, seconds = fit_good_only(data.training.images), time.perf_counter() - start
    filter_threshold = round(
        estimate_threshold(compute_filter_peaks(data.training.images), DEFAULT_FALSE_ALARMS)
    )
    rows = {}
    for part, test in data.tests.items():
        peaks, is_defect = compute_filter_peaks(test.images), np.array(test.labels, bool)
        rows[f"filter, {part}"] = compute_metrics(
            Roc.of(peaks[~is_defect], peaks[is_defect]), filter_threshold
        )
        predictions = evaluate_detection(fit.model, *test)
        rows[f"inspect, {part}"] = compute_metrics(predictions.pictures, predictions.threshold)
    print_table(f"fabric {name}, by tile", rows, digits=3)
    print(f"{seconds:.1f} s to fit; expected FPR {fit.false_alarms:.1%}; outliers: {fit.suspects}")
    ours, theirs = rows["inspect, all"], rows["filter, all"]
    return [
        report_measurement(
            f"inspection: fabric {name}, {key}", ours[key], tolerance, f"filter {theirs[key]:.3f}"
        )
        for key, tolerance in FABRIC_TOLERANCES.items()
    ]


def compute_tolerant_f1(
    predictions: Iterable[NDArray[np.bool_]], truths: Sequence[Labels]
) -> float:
    """Return the F1 score, matching predicted and true pixels within 2 pixels."""
    counts = np.zeros((2, 2))
    for marked, truth in zip(predictions, truths, strict=True):
        for row, (items, other) in zip(
            counts, [(marked, truth == 1), (truth == 1, marked)], strict=True
        ):
            row += np.sum(items & binary_dilation(other, WITHIN_2_PIXELS)), items.sum()
    precision, recall = counts[:, 0] / np.maximum(counts[:, 1], 1)
    return float(2 * precision * recall / (precision + recall or 1))


def benchmark_cracks(data: Dataset) -> bool:
    depths = [compute_black_hat(image) for image in data.training.images]
    filter_threshold = max(
        range(12, 32, 2),
        key=lambda n: compute_tolerant_f1((x > n for x in depths), data.training.labels),
    )
    methods = {"black-hat filter": lambda image: compute_black_hat(image) > filter_threshold}
    for name in "photo", "fine":
        model = fit_model(data.training, preset(name, 2))
        methods[name] = lambda image, model=model: model.segment(image) == 1
    rows = {
        name: {
            part: compute_tolerant_f1(map(find, test.images), test.labels)
            for part, test in data.tests.items()
        }
        for name, find in methods.items()
    }
    print_table("cracks: F1 at 2 pixels", rows, digits=3)
    detail = f"black-hat {rows['black-hat filter']['all']:.3f}"
    return report_measurement("inspection: cracks, F1", rows["fine"]["all"], SCORE, detail)


def compute_unknown_percent(model: AdaptiveWindow, tests: Sequence[LabelledImages]) -> float:
    images = [image for test in tests for image in test.images]
    return 100 * float(np.mean([np.mean(model.segment(image) == UNKNOWN) for image in images]))


def compute_unknown_rates(group: Dataset, others: Sequence[Dataset]) -> dict[str, dict[str, float]]:
    """Return the unknown rates. `reject` gets the highest threshold within 5% of known pixels."""
    design = preset("photo", len(group.training.images))
    known, unseen = [group.tests["all"]], [each.tests["all"] for each in others]
    plain = fit_model(group.training, design)
    while plain.reject < 255 and compute_unknown_percent(plain, known) <= 5:
        plain.reject += 1
    plain.reject = max(plain.reject - 1, 0)
    return {
        name: {
            "known": compute_unknown_percent(model, known),
            "unseen": compute_unknown_percent(model, unseen),
        }
        for name, model in [
            ("reject", plain),
            ("other", fit_model(group.training, design.replace(other=True))),
        ]
    }


def benchmark_novelty(directory: Path) -> list[bool]:
    """A group's unseen textures are those of the other groups in its part."""
    groups, rates = field.load_texture_groups(directory), {}
    for part in field.PARTS:
        rates[part] = [
            compute_unknown_rates(group, [each for each in groups[part] if each is not group])
            for group in groups[part]
        ]
    rates["all"] = rates["tuning"] + rates["rest"]
    rows = {
        f"{name}, {part}": {key: float(np.mean([each[name][key] for each in items])) for key in row}
        for part, items in rates.items()
        for name, row in items[0].items()
    }
    print_table("textures: % marked unknown", rows, digits=1)
    ours, theirs = rows["other, all"], rows["reject, all"]
    return [
        report_measurement(
            f"inspection: {key} textures, unknown %",
            ours[key],
            tolerance,
            f"reject {theirs[key]:.1f}",
        )
        for key, tolerance in NOVELTY_TOLERANCES.items()
    ]


def main() -> None:
    passed = []
    if directory := field.parse_data_directory(__doc__):
        for name, data in field.load_fabrics(directory).items():
            passed += benchmark_fabric(name, data)
        passed += [benchmark_cracks(field.load_cracks(directory)), *benchmark_novelty(directory)]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
