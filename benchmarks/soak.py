"""Random designs, tables, images and stalls in the compiled circuit, against the golden model.

Designs and checks are those of the tests, so a feature that joins them joins the soak. A seed
fixes everything, on any number of cores, and `--only N` repeats one of its designs.
"""

import argparse
import copy
import gc
import math
import os
import random
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

# The designs share the cores, and idle threads of the model's would only spin.
os.environ.setdefault("NUMBA_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

import numpy as np
from amaranth import ClockDomain, Module
from conformance import (
    assert_conforms,
    assert_same_scan,
    assert_same_web,
    make_random_input,
    make_random_model,
    make_random_samples,
)
from designs import draw_random_plan
from numpy.testing import assert_array_equal

from ramscan.golden import AdaptiveWindow
from ramscan.hdl import BareCore, CorePlan
from ramscan.sim import SimulatedCircuit
from ramscan.sim.compiled.programs import Program, compile_design
from ramscan.support.threads import get_core_count

STALLS = (0, 0.02, 0.1, 0.3, 0.6)
FRAME_WINDOWS = 1 << 18
_MAX_SIDE = 700
_LEARNED_FRACTION = 0.25
_BARE_SAMPLES = 5000


class Trial(NamedTuple):
    seed: int
    plan: CorePlan
    stalls: float

    @property
    def window_cost(self) -> float:
        """The estimated simulation time per window, in arbitrary units."""
        design, hardware, feedback = self.plan.design, self.plan.hardware, self.plan.design.feedback
        clocks = hardware.fold / hardware.lanes / (1 - self.stalls)
        if feedback:  # a short delay waits for the pipeline, and settling takes steps
            clocks *= 4 if feedback.mode == "settle" else max(1, 20 / feedback.delay)
        return clocks * (20 + hardware.lanes * (self.plan.ram_count + 4) * design.class_count)


class CountingCircuit(SimulatedCircuit):
    windows = 0  # scanned so far; the checks compare all of them

    def run_image(self, pixels: Any, *arguments: Any, **options: Any) -> Any:
        self.windows += math.prod(self.design.window_shape(pixels.shape[:2]))
        return super().run_image(pixels, *arguments, **options)

    def run_patterns(self, patterns: Any, *arguments: Any, **options: Any) -> Any:
        self.windows += len(patterns)
        return super().run_patterns(patterns, *arguments, **options)


def sample_trial(seed: int) -> Trial:
    """Return a random design of the tests, with a large maximum frame size."""
    generator = random.Random(f"trial {seed}")  # independent of the design's draws
    plan = draw_random_plan(seed, generator.random() < _LEARNED_FRACTION)
    rows, columns = plan.design.input.footprint
    width, height = (side + generator.randint(64, _MAX_SIDE) for side in (columns, rows))
    hardware = plan.hardware.replace(
        max_width=width, max_height=height, constant_tables=generator.random() < 0.08
    )
    return Trial(seed, CorePlan(plan.design, hardware), generator.choice(STALLS))


def check_bare_core(model: AdaptiveWindow, rng: np.random.Generator) -> None:
    """Compare the bare core, with random offsets and pipeline depth, on a sample each cycle."""
    design, model = model.design, copy.deepcopy(model)
    if not design.regression:
        model.offsets = rng.integers(design.offset_max // 8 + 2, size=design.class_count)
    core = BareCore(model)
    if rng.random() < 0.5:
        core = BareCore(model, int(rng.integers(1, core.depth + 4)))
    top = Module()
    top.domains.sync = domain = ClockDomain(reset_less=True)
    top.submodules.core = core
    ports = {"output": core.output, "features": core.features, "clk": domain.clk}
    program = Program(compile_design(top, ports))
    samples = make_random_samples(design, _BARE_SAMPLES, rng)
    bits = samples[:, :, None] >> np.arange(core.plan.features.bits) & 1
    rows = np.packbits(bits.reshape(len(samples), -1), axis=1, bitorder="little")
    state, outputs = program.power_up(), []
    port = state.view(np.uint8)[program.offsets["features"] :][: rows.shape[1]]
    for row in rows:
        port[:] = row
        program.clock(state.ctypes.data)
        outputs.append(state[0])
    expected = model.respond(samples)[:, 0] if design.regression else model.classify(samples)
    assert_array_equal(outputs[core.latency :], expected[: len(rows) - core.latency], "bare core")


def run_trial(trial: Trial, windows: int, deadline: float) -> tuple[int, float]:
    """Return the count of windows compared, and the CPU seconds taken."""
    if time.time() > deadline:
        return 0, 0
    gc.set_threshold(100_000)  # collecting less often nearly halves Amaranth's time
    design, hardware, generator = trial.plan.design, trial.plan.hardware, random.Random(trial.seed)
    start = sum(os.times()[:4])
    model, rng = make_random_model(design, trial.seed), np.random.default_rng(trial.seed)

    def check_conformance(extra: tuple[int, int]) -> None:
        if hardware.constant_tables:
            assert_same_scan(circuit, model, make_random_input(design, extra, rng))
        else:
            circuit.clear()
            assert_conforms(circuit, generator.getrandbits(32), extra)

    if design.features:
        check_bare_core(model, rng)
    with CountingCircuit(design, hardware, stalls=trial.stalls, model=model) as circuit:
        if not design.features:
            strips = np.stack([make_random_input(design, (3, 9), rng) for _ in range(4)])
            assert_same_web(circuit, model, strips)
            circuit.set_endless(False)
        while True:
            check_conformance((4, 9))  # learning from a large image fills the counters
            if circuit.windows >= windows or time.time() > deadline:
                break
            # A check scans its image at least twice. Its size is in strides past the first.
            area = min(FRAME_WINDOWS, (windows - circuit.windows) // 2) // design.stride**2
            columns = (
                generator.randint(32, hardware.max_width - design.input.footprint[1])
                // design.stride
            )
            check_conformance((area // (columns + 1), max(0, columns - 1)))
        assert not len(circuit.port.drain_output(200)), "unexpected extra results"
    return circuit.windows, sum(os.times()[:4]) - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--designs", type=int, default=200)
    parser.add_argument("--windows", type=float, default=1e9, help="in all; by default, 1e9")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after about so long")
    parser.add_argument("--jobs", type=int, default=get_core_count(), help="by default, all cores")
    parser.add_argument("--only", type=int, metavar="N", help="run design N alone")
    options = parser.parse_args()
    if min(options.designs, options.windows, options.minutes, options.jobs) <= 0:
        parser.error("--designs, --windows, --minutes and --jobs must be positive")
    if options.only is not None and not 0 <= options.only < options.designs:
        parser.error("--only must be below --designs")

    generator, start = random.Random(options.seed), time.time()
    trials = [sample_trial(generator.getrandbits(48)) for _ in range(options.designs)]
    # Each design gets about the same time, so a quick one gets more windows.
    cost_per_trial = options.windows / sum(1 / trial.window_cost for trial in trials)
    deadline = start + 60 * options.minutes
    passed = failed = windows = 0
    cpu_seconds = 0.0
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        runs = {
            index: pool.submit(
                run_trial, trial, math.ceil(cost_per_trial / trial.window_cost), deadline
            )
            for index, trial in enumerate(trials)
            if options.only in (None, index)
        }
        try:
            for index, run in runs.items():
                if error := run.exception():
                    failed += 1
                    print(f"Design {index} FAILED; repeat it with --only {index}", trials[index])
                    traceback.print_exception(error, file=sys.stdout)
                elif (result := run.result())[0]:
                    passed, windows = passed + 1, windows + result[0]
                    cpu_seconds += result[1]
                    print(f"Design {index}: {result[0]:,} windows, {result[1]:.1f} s", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    timed_out = passed + failed < len(runs) or (options.only is None and time.time() > deadline)
    print(
        f"Seed {options.seed}: {windows:,} windows over {passed} designs agree, and {failed} "
        f"designs failed, in {(time.time() - start) / 60:.1f} min ({cpu_seconds / 60:.1f} of CPU)."
        + " The time limit ended it."
        * timed_out
    )
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
