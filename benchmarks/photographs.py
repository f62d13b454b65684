"""The default designs beside local binary patterns (LBP): error on other photographs, and speed.

    python benchmarks/photographs.py [DIRECTORY]

field.py says name DIRECTORY holds, and which part of it chose the settings. Without it, only the
shipped photographs are measured. docs/photographs.md describes the method.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import field
import numpy as np
from field import Dataset, LabelledImages, print_table
from measure import (
    ACCURACY_PERCENT,
    ERROR_PERCENT,
    MEMORY,
    SPEEDUP,
    TIME_RATIO,
    measure_seconds,
    report_measurement,
)
from peers import LocalBinaryPatterns

from ramscan.golden import AdaptiveWindow, Design, Evaluation, preset
from ramscan.golden.arrays.labels import Example
from ramscan.golden.training.augmentation import STANDARD_PERTURBATIONS
from ramscan.media import image_files, read_image
from ramscan.media.demo_scene import TEXTURES, make_mosaic, split_textures
from ramscan.support.bit_depth import Pixels

Segmenter = AdaptiveWindow | LocalBinaryPatterns


def fit_model(training: LabelledImages, design: Design) -> AdaptiveWindow:
    model = AdaptiveWindow(design)
    model.fit(*training)
    return model


def compute_error_percent(model: Segmenter, examples: Sequence[Example], classes: int) -> float:
    """Return the error rate over the labelled pixels of `examples`."""
    names = [str(index) for index in range(classes)]
    scores = (Evaluation.of(names, model.segment(image), truth) for image, truth in examples)
    return 100 - 100 * sum(scores, Evaluation.create_empty(names)).accuracy


def create_mosaics(textures: Sequence[Pixels]) -> list[Example]:
    """Arrange four quadrants around a disc, with each texture in each region."""
    rows, columns = textures[0].shape
    y, x = np.ogrid[:rows, :columns]
    in_disc = np.hypot(y - rows / 2, x - columns / 2) < 0.3 * rows
    regions = np.where(in_disc, 4, 2 * (y >= rows // 2) + (x >= columns // 2))
    truths = [np.uint8((regions + shift) % len(textures)) for shift in range(len(textures))]
    return [(np.choose(truth, textures), truth) for truth in truths]


def compute_group_errors(group: Dataset) -> dict[str, dict[str, float]]:
    """Return error rates by method, then by test."""
    clean = list(zip(*group.tests["all"], strict=True))
    tests = {"clean": clean, "mosaics": create_mosaics(group.tests["all"].images)} | {
        name: [change(*example) for example in clean]
        for name, change in STANDARD_PERTURBATIONS.items()
    }
    photo = preset("photo", len(clean))
    designs = {
        "photo": photo,
        "no augmentation": photo.replace(variation="none"),
        "log counts": photo.replace(table_kind="log_counts"),
        "small": preset("small", len(clean)),
        "paper-enhanced": preset("paper-enhanced", len(clean)),
    }
    models = {"LBP": LocalBinaryPatterns(*group.training)} | {
        name: fit_model(group.training, design) for name, design in designs.items()
    }
    rows = {}
    for method, model in models.items():
        row = {
            name: compute_error_percent(model, examples, len(clean))
            for name, examples in tests.items()
        }
        rows[method] = row | {
            "perturbed": float(np.mean([row[name] for name in STANDARD_PERTURBATIONS]))
        }
    return rows


def benchmark_textures(directory: Path) -> list[bool]:
    groups = field.load_texture_groups(directory)
    errors = {id(group): compute_group_errors(group) for group in groups["all"]}
    for part in field.REPORTED:
        part_errors = [errors[id(group)] for group in groups[part]]
        means = {
            method: {
                test: float(np.mean([table[method][test] for table in part_errors])) for test in row
            }
            for method, row in part_errors[0].items()
        }
        print_table(f"textures, {part}: error %", means)
    ours, theirs = means["photo"], means["LBP"]
    return [
        report_measurement(
            f"photographs: textures, {test}, error %",
            ours[test],
            ERROR_PERCENT,
            f"LBP {theirs[test]:.2f}",
        )
        for test in ("perturbed", "clean", "mosaics")
    ] + [benchmark_fit_time("a texture group", groups["all"][0].training, preset("photo", 5))]


def benchmark_colour(name: str, data: Dataset, classes: int) -> bool:
    design = preset("colour", classes)
    factories: dict[str, Callable[[], Segmenter]] = {
        "colour LBP": partial(LocalBinaryPatterns, *data.training),
        "colour LBP, same footprint": partial(
            LocalBinaryPatterns, *data.training, design.input.footprint[0]
        ),
        "photo": partial(fit_model, data.training, preset("photo", classes)),
        "colour": partial(fit_model, data.training, design),
    }
    rows = {}
    for method, factory in factories.items():
        start = time.perf_counter()
        model, seconds = factory(), time.perf_counter() - start
        rows[method] = {
            part: compute_error_percent(model, list(zip(*test, strict=True)), classes)
            for part, test in data.tests.items()
        } | {"fit, s": seconds}
    print_table(f"{name}: error %", rows)
    detail = f"colour LBP {rows['colour LBP']['all']:.2f}"
    error_percent = rows["colour"]["all"]
    return report_measurement(f"photographs: {name}, error %", error_percent, ERROR_PERCENT, detail)


def benchmark_fit_time(name: str, training: LabelledImages, design: Design) -> bool:
    ours = measure_seconds(partial(fit_model, training, design), repeats=2)
    theirs = measure_seconds(partial(LocalBinaryPatterns, *training), repeats=2)
    detail = f"{ours:.2f} s against {theirs:.2f} s"
    return report_measurement(
        f"photographs: fit on {name}, time / LBP", ours / theirs, TIME_RATIO, detail
    )


def benchmark_fit_scaling(training: LabelledImages, design: Design) -> list[bool]:
    """Compare a fit on 100 copies of `training` with one. Memory excludes the images."""
    seconds, peaks = [], []
    for copies in 1, 100:
        fit = partial(fit_model, LabelledImages(*(column * copies for column in training)), design)
        seconds.append(measure_seconds(fit, repeats=1))
        tracemalloc.start()
        fit()
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    return [
        report_measurement(
            f"photographs: fit on 100x the images, {name} ratio",
            large / small,
            tolerance,
            f"{large:.1f} {unit} against {small:.1f} {unit}",
        )
        for name, unit, tolerance, (small, large) in [
            ("time", "s", TIME_RATIO, seconds),
            ("memory", "MB", MEMORY, peaks),
        ]
    ]


def benchmark_shipped_textures() -> list[bool]:
    by_name, bottoms = split_textures()
    tops, classes = list(by_name.values()), len(by_name)
    training, clean = (
        LabelledImages(tops, list(range(classes))),
        list(zip(bottoms, range(classes), strict=True)),
    )
    model, small = (fit_model(training, preset(name, classes)) for name in ("photo", "small"))
    baseline = LocalBinaryPatterns(*training)
    return [
        report_measurement(
            f"photographs: {name}, accuracy %",
            100 - compute_error_percent(ours, test, classes),
            ACCURACY_PERCENT,
            f"LBP {100 - compute_error_percent(baseline, test, classes):.2f}",
        )
        for name, ours, test in [
            ("CC0 textures", model, clean),
            ("CC0 textures, small preset", small, clean),
            ("CC0 mosaic", model, [make_mosaic(bottoms)]),
        ]
    ]


def benchmark_speed() -> list[bool]:
    images = [read_image(path) for path in image_files(TEXTURES)]
    images += [np.tile(image[::2, ::2], (2, 2)) for image in images[:2]]  # two finer textures
    training, design = (
        LabelledImages(images, list(range(len(images)))),
        preset("photo", len(images)),
    )
    passed = [
        benchmark_fit_time("five 512x512 images", training, design),
        *benchmark_fit_scaling(training, design),
    ]
    coloured = [np.dstack([image, image[::-1], image.T]) for image in images]
    return [
        *passed,
        benchmark_segment_time("photo", images),
        benchmark_segment_time("colour", coloured),
    ]


def benchmark_segment_time(name: str, images: list[Pixels]) -> bool:
    training, design = LabelledImages(images, list(range(len(images)))), preset(name, len(images))
    frame = np.vstack([np.hstack(images)] * 3)[:1080, :1920].copy()
    models = fit_model(training, design), LocalBinaryPatterns(*training)
    time.sleep(1)  # BLAS's threads spin for a while after a fit, and would slow whatever is first
    ours, theirs = (measure_seconds(partial(model.segment, frame)) for model in models)
    detail = f"{ours * 1000:.0f} ms against {theirs * 1000:.0f} ms"
    return report_measurement(
        f"photographs: segment, {name}, speedup over LBP", theirs / ours, SPEEDUP, detail
    )


def main() -> None:
    passed = []
    if directory := field.parse_data_directory(__doc__):
        passed += benchmark_textures(directory)
        passed.append(benchmark_colour("materials", field.load_materials(directory), 9))
        passed.append(benchmark_colour("streets", field.load_streets(directory), 6))
    print()
    passed += benchmark_shipped_textures() + benchmark_speed()
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
