"""Timing, and comparison of each measurement with its value in baseline.json.

With RAMSCAN_UPDATE_BASELINE=1 in the environment, measurements are recorded instead.
"""

import json
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

BASELINE_PATH = Path(__file__).with_name("baseline.json")


class Tolerance(NamedTuple):
    """How much worse than its baseline a measurement may be: a factor, then an absolute margin."""

    higher_is_better: bool
    factor: float = 1
    margin: float = 0

    def is_satisfied(self, value: float, baseline: float) -> bool:
        if self.higher_is_better:
            return value >= baseline / self.factor - self.margin
        return value <= baseline * self.factor + self.margin


# On a shared machine, timing ratios move by up to a third between runs.
SPEEDUP = Tolerance(True, factor=1.7)
TIME_RATIO = Tolerance(False, factor=1.7)
MEMORY = Tolerance(False, factor=1.2)
# Training is seeded, but floating-point results differ between processors.
ACCURACY_PERCENT = Tolerance(True, margin=0.5)
ERROR_PERCENT = Tolerance(False, factor=1.1, margin=0.3)
SCORE = Tolerance(True, margin=0.02)  # from 0 to 1: AUROC, F1, utilization
CLOCK_RATE = Tolerance(True, factor=1.1)  # of one placement
AT_LEAST = Tolerance(True)
AT_MOST = Tolerance(False)


def measure_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum wall time of `repeats` calls, after one warm-up call."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def report_measurement(name: str, value: float, tolerance: Tolerance, detail: str = "") -> bool:
    """Print `value` beside the baseline of `name`, and return False if it has regressed."""
    baselines = json.loads(BASELINE_PATH.read_bytes())
    baseline = baselines.get(name)
    if not math.isfinite(value):
        status = "REGRESSED"
    elif os.environ.get("RAMSCAN_UPDATE_BASELINE") == "1":
        baselines[name], status = float(f"{value:.6g}"), "recorded"
        BASELINE_PATH.write_text(json.dumps(baselines, indent=2, sort_keys=True) + "\n")
    elif baseline is None:
        status = "new"
    else:
        status = "ok" if tolerance.is_satisfied(float(f"{value:.6g}"), baseline) else "REGRESSED"
    baseline_text = "none" if baseline is None else f"{baseline:.5g}"
    print(f"{name:<64}{value:>10.5g}  baseline {baseline_text:<8}{status:<10}{detail}", flush=True)
    return status != "REGRESSED"
