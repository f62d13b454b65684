"""Speed of feedback, the periodicity map and `ramscan paper tables`."""

import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from measure import SPEEDUP, TIME_RATIO, measure_seconds, report_measurement

from ramscan.golden import AdaptiveWindow, Design, Feedback
from ramscan.golden.paper import (
    FITTED_TILES,
    micropattern_image,
    noisy_bars,
    periodicity_distances,
    periodicity_image,
    scanned_distances,
)
from ramscan.golden.paper.textures import Bits


def benchmark_tables_command() -> bool:
    command = [sys.executable, "-m", "ramscan.cli.main", "paper", "tables"]
    with tempfile.TemporaryDirectory() as directory:
        run = partial(subprocess.run, command, cwd=directory, check=True, capture_output=True)
        seconds = measure_seconds(run, repeats=1)
    detail = "with start-up and the figure"
    return report_measurement("paper: tables command, seconds", seconds, TIME_RATIO, detail)


def measure_feedback(name: str, design: Design, examples: list[Bits], image: Bits) -> list[float]:
    """Return each mode's time per step, relative to no feedback, which has half the RAMs."""

    def train_model(feedback: Feedback | None) -> AdaptiveWindow:
        model = AdaptiveWindow(design.replace(feedback=feedback))
        model.fit(examples, range(len(examples)))
        return model

    baseline_seconds, ratios = measure_seconds(partial(train_model(None).scan, image)), []
    for feedback in Feedback("settle"), Feedback("carry", 16), Feedback("carry", 1):
        model, settles = train_model(feedback), feedback.mode == "settle"
        steps = model.settle(image).steps.mean() if settles else 1
        seconds = measure_seconds(partial(model.scan, image))
        mode = "settle" if settles else f"carry {feedback.delay}"
        detail = f"{seconds * 1e3:.1f} ms, {steps:.1f} steps; plain {baseline_seconds * 1e3:.1f} ms"
        ratios.append(seconds / steps / baseline_seconds)
        print(f"{name}, {mode}: {ratios[-1]:.2f} x plain; {detail}", flush=True)
    return ratios


def benchmark_periodicity_map() -> bool:
    image, model = periodicity_image(), AdaptiveWindow(Design((16, 16), classes=1))
    positions = list(np.ndindex(model.design.result_shape(image.shape)))[::29]
    literal = 29 * measure_seconds(partial(scanned_distances, model, image, positions), repeats=1)
    mapped = measure_seconds(partial(periodicity_distances, image))
    detail = f"{mapped * 1e3:.1f} ms; literal {literal:.1f} s, from every 29th position"
    return report_measurement(
        "paper: periodicity map, speedup over literal procedure", literal / mapped, SPEEDUP, detail
    )


def main() -> None:
    passed, ratios = [benchmark_tables_command()], []
    bars = [noisy_bars(direction, shape=(27, 27)) for direction in ("horizontal", "vertical")]
    tiles = [micropattern_image(tile)[:40, :40] for tile in list(FITTED_TILES)[:4]]
    for rows, columns in (256, 256), (720, 1280):
        image = noisy_bars("vertical", 0.2, shape=(rows, columns))
        ratios += measure_feedback(f"bars, N=3, {columns}x{rows}", Design((24, 24), 3), bars, image)
        image = np.tile(micropattern_image("diag4", 1), (3, 5))[:rows, :columns]
        ratios += measure_feedback(
            f"4 tiles, N=8, {columns}x{rows}", Design((24, 24), 8, 8, 4), tiles, image
        )
    name = "paper: feedback step / plain scan, maximum"
    passed += [report_measurement(name, max(ratios), TIME_RATIO), benchmark_periodicity_map()]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
