"""The commands and public functions on a tiny image, a usual one and one with ten times its pixels.

Commands are timed from start to exit, with warm caches, and on the usual image with empty ones
too. Time should grow no faster than the job.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measure import TIME_RATIO, Tolerance, measure_seconds, report_measurement
from PIL import Image

from ramscan import golden
from ramscan.golden.paper import periodicity_radii
from ramscan.media import image_files, read_image
from ramscan.media.demo_scene import TEXTURES
from ramscan.sim import simulate

SIDES = 96, 512, 1620
GROWTH = Tolerance(False, factor=2)  # a ratio of two single timings, some under a millisecond
SIZED_COMMANDS = [
    "train textures -o trained.npz",
    "train textures --good-only -o trained.npz",
    "train samples.npy --labels labels.npy -o trained.npz",
    "scan model.npz image.png -o labels.png",
    "scan colour.npz colour.png -o labels.png --overlay",
    "scan surface.npz image.png -o heat.png --heat-map --defects defects.csv",
    "scan classifier.npz samples.npy -o found.csv",
    "scan model.npz image.png -o labels.png --engine rtl",
    "evaluate model.npz textures",
    "simulate model.npz image.png",
    "features image.png -o features.npy",
    "cluster image.png -o clusters.png --operator gabor",
    "sweep sweep.yaml",
]
OTHER_COMMANDS = [
    "--help",
    "boards",
    "demo",
    "adjust model.npz --offset 1=5 -o adjusted.npz",
    "verilog model.npz -o core",
    "image model.npz core",
]
CACHES = "RAMSCAN_CACHE", "NUMBA_CACHE_DIR", "YOWASP_CACHE_DIR", "MPLCONFIGDIR"


def create_command_job(
    command_line: str, directory: Path, python: str = sys.executable, environment: Any = None
) -> Callable[[], object]:
    def run_command() -> None:
        for finished in directory.glob("sweep-results/finished/*"):
            finished.unlink()
        program = [python, "-m", "ramscan.cli.main", *command_line.split()]
        subprocess.run(
            program, cwd=directory, env=environment, check=True, stdout=subprocess.DEVNULL
        )

    return run_command


def measure_cold_seconds(command_line: str, directory: Path, python: str = sys.executable) -> float:
    """Time the command with empty caches, as on the first run after installation."""
    with tempfile.TemporaryDirectory() as empty:
        caches = os.environ | {name: f"{empty}/{name}" for name in CACHES}
        start = time.perf_counter()
        create_command_job(command_line, directory, python, caches)()
        return time.perf_counter() - start


def create_jobs(side: int, directory: Path) -> dict[str, Callable[[], object]]:
    photographs = [read_image(path) for path in image_files(TEXTURES)]
    images = [np.pad(pixels, (0, side), "reflect")[:side, :side].copy() for pixels in photographs]
    image = images[0]
    (directory / "textures").mkdir()
    for index, pixels in enumerate(images):
        Image.fromarray(pixels).save(directory / "textures" / f"{index}.png")
    Image.fromarray(image).save(directory / "image.png")
    (directory / "sweep.yaml").write_text("textures: textures\ngrid: {preset: [small, photo]}")
    model, counts_model = (golden.AdaptiveWindow(golden.preset(n, 3)) for n in ("photo", "paper"))
    model.fit(images, range(3))
    model.save(directory / "model.npz")
    patterns = np.resize(image, (image.size // 64, *model.design.input.footprint))
    table = image.reshape(-1, 16)
    np.save(directory / "samples.npy", table)
    np.save(directory / "labels.npy", labels := table[:, 0] > table[:, 1])
    classifier = golden.RamClassifier().fit(table, labels)
    classifier.save(directory / "classifier.npz")
    coloured = [np.dstack([pixels, pixels[::-1], pixels.T]) for pixels in images]
    Image.fromarray(coloured[0]).save(directory / "colour.png")
    colour = golden.AdaptiveWindow(golden.preset("colour", 3))
    colour.fit(coloured, range(3))
    colour.save(directory / "colour.npz")
    surface = golden.fit_good_only(images).model
    surface.save(directory / "surface.npz")
    return {
        f"ramscan {command_line}": create_command_job(command_line, directory)
        for command_line in SIZED_COMMANDS
    } | {
        "fit": partial(model.fit, images, range(3)),
        "train": partial(counts_model.train, image, 0),
        "scan": partial(model.scan, image),
        "segment": partial(model.segment, image),
        "respond": partial(model.respond, patterns),
        "simulate": partial(simulate, model, image),
        "RamClassifier.fit": partial(golden.RamClassifier().fit, table, labels),
        "RamClassifier.predict": partial(classifier.predict, table),
        "segment, in colour": partial(colour.segment, coloured[0]),
        "evaluate": partial(golden.evaluate, model, images, range(3)),
        "defect_scores": partial(surface.defect_scores, image),
        "find_defects": partial(golden.find_defects, surface.defect_scores(image)),
        "read_image": partial(read_image, directory / "colour.png"),
        "periodicity_radii": partial(periodicity_radii, image > 128),
        "dot_pattern_features": partial(golden.dot_pattern_features, image),
        "gabor_energy_features": partial(golden.gabor_energy_features, image),
        "cooccurrence_features": partial(golden.cooccurrence_features, image),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="PYTHON", help="of release 0.1.0, for its first demo")
    previous_python, passed = parser.parse_args().against, []
    cold: dict[str, float] = {}
    seconds: dict[str, list[float]] = {}
    for side in SIDES:
        with tempfile.TemporaryDirectory() as scratch:
            for name, job in create_jobs(side, Path(scratch)).items():
                seconds.setdefault(name, []).append(measure_seconds(job, repeats=1))
            if side == SIDES[1]:
                for command_line in OTHER_COMMANDS:
                    seconds[f"ramscan {command_line}"] = [
                        measure_seconds(create_command_job(command_line, Path(scratch)), 1)
                    ]
                for command_line in SIZED_COMMANDS + OTHER_COMMANDS:
                    cold[f"ramscan {command_line}"] = measure_cold_seconds(
                        command_line, Path(scratch)
                    )
            if side == SIDES[0] and previous_python:
                previous_demo_seconds = measure_cold_seconds("demo", Path(scratch), previous_python)
    print(f"Growth in time for ten times the pixels, then seconds at sides of {SIDES}")
    for name, times in seconds.items():
        detail = " ".join(f"{t:.3g}" for t in times) + f"; cold {cold.get(name, 0):.3g}" * (
            name in cold
        )
        if len(times) == 1:
            print(f"{name}: {detail}")
        else:
            passed.append(report_measurement(f"sizes: {name}", times[2] / times[1], GROWTH, detail))
    if previous_python:
        ratio, detail = (
            cold["ramscan demo"] / previous_demo_seconds,
            f"of {previous_demo_seconds:.1f} s",
        )
        passed.append(
            report_measurement("sizes: first demo, time / release 0.1.0", ratio, TIME_RATIO, detail)
        )
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
