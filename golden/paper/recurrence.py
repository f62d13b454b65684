"""Section III.A: the mean behaviour of response feedback, and Figure 3."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...support.checks import check_integer, to_array
from ...support.errors import InputError
from ...support.progress import Progress
from ..design import MAX_CLASSES, Design
from ..model import AdaptiveWindow
from .experiment import (
    EngineFactory,
    Estimate,
    Floats,
    Seeds,
    create_random_streams,
    normalize_responses,
    open_engine,
    resolve_seeds,
    track_progress,
)
from .textures import draw_noise

STEPS = 2000
FIGURE_DISCRIMINATORS = (1, 2, 3, 4, 8)
FIGURE_TUPLE_SIZES = tuple(range(2, 17))
# Overlaps and tuple sizes at which an engine is compared with the recurrence.
CHECKED_CASES = (((1.0, 0.9), 4), ((0.9, 0.8, 0.7, 0.6), 8))
_WINDOW = (24, 24)


class SettledCase(NamedTuple):
    """Settled relative responses, one for each discriminator."""

    overlaps: tuple[float, ...]
    tuple_size: int
    recurrence: Floats
    bit_level: Estimate


class FeedbackResult(NamedTuple):
    """`improvement[D]` is in per cent, for each of `tuple_sizes`."""

    tuple_sizes: tuple[int, ...]
    improvement: dict[int, Floats]
    cases: list[SettledCase]


def feedback_recurrence(overlaps: ArrayLike, tuple_size: int, steps: int = STEPS) -> Floats:
    """Return the (steps + 1, discriminators) relative responses R(0) = 0, ... R(steps).

    `overlaps[i]` is the fraction of the window that agrees with discriminator i's one training
    pattern. The recurrence describes 1-bit counters, averaged over mappings.
    """
    fractions = _validate_overlaps(overlaps)
    tuple_size = check_integer("tuple_size", tuple_size, 1, 1024)
    history = np.zeros((check_integer("steps", steps, 1, 10**7) + 1, len(fractions)))
    for step, current in enumerate(history[:-1], 1):
        # A discriminator learned its own bar full and the others empty.
        bars_agreeing = (current + (1 - current).sum() - (1 - current)) / len(fractions)
        history[step] = ((fractions + bars_agreeing) / 2) ** tuple_size
        if (history[step] == current).all():
            history[step:] = current
            break
    return history


def improvement_factor(
    overlaps: ArrayLike, tuple_size: int, *, single: bool = False, steps: int = STEPS
) -> float:
    """Return the percentage by which feedback raises confidence, 1 - runner-up / best.

    With `single`, the overlaps are those of different inputs to one discriminator.

    Raises:
        InputError: if there is no confidence to improve, or the responses do not settle.
    """
    fractions = _validate_overlaps(overlaps)
    if len(fractions) < 2 or np.count_nonzero(fractions == fractions.max()) > 1:
        raise InputError("the improvement factor needs one best overlap and a lower runner-up")
    groups = fractions[:, None] if single else [fractions]
    before, last = np.hstack([feedback_recurrence(g, tuple_size, steps)[-2:] for g in groups])
    if not np.abs(last - before).max() < 1e-5 * last.max():
        raise InputError(f"the responses have not settled after {steps} steps")
    runner_up, best = np.argsort(fractions)[-2:]
    open_loop = 1 - (fractions[runner_up] / fractions[best]) ** tuple_size
    closed_loop = 1 - last[runner_up] / last[best]
    return float(100 * (closed_loop - open_loop) / open_loop)


def settled_responses(
    overlaps: Sequence[float],
    tuple_size: int,
    seeds: Seeds = 100,
    engine: EngineFactory = AdaptiveWindow,
    progress: Progress | None = None,
) -> Estimate:
    """Measure what the recurrence predicts on a 24x24 window, with one mapping per seed."""
    fractions = _validate_overlaps(overlaps)
    runs, stage = [], f"Settling {len(fractions)} discriminators"
    for seed in track_progress(stage, resolve_seeds(seeds), progress):
        mapping_seed, rng = create_random_streams(seed)
        design = Design(_WINDOW, tuple_size, 1, len(fractions), mapping_seed, feedback="settle")
        pattern = draw_noise(_WINDOW, rng)
        with open_engine(engine, design) as window:
            for label, overlap in enumerate(fractions):
                errors = rng.permutation(pattern.size) >= round(overlap * pattern.size)
                window.train(pattern ^ errors.reshape(_WINDOW), label)
            runs.append(normalize_responses(window, window.scan(pattern)[0, 0]))
    return Estimate(np.array(runs))


def feedback_experiment(
    seeds: Seeds = 100,
    runner_up: float = 0.9,
    engine: EngineFactory = AdaptiveWindow,
    progress: Progress | None = None,
) -> FeedbackResult:
    """Compute Figure 3 for overlaps of 1 and `runner_up`, and run two bit-level checks."""
    seeds = resolve_seeds(seeds)
    improvement = {}
    for count in FIGURE_DISCRIMINATORS:
        overlaps = [1.0] + [runner_up] * max(1, count - 1)
        improvement[count] = np.array(
            [improvement_factor(overlaps, size, single=count == 1) for size in FIGURE_TUPLE_SIZES]
        )
    cases = []
    for case_overlaps, size in CHECKED_CASES:
        measured = settled_responses(case_overlaps, size, seeds, engine, progress)
        predicted = feedback_recurrence(case_overlaps, size)[-1]
        cases.append(SettledCase(case_overlaps, size, predicted, measured))
    return FeedbackResult(FIGURE_TUPLE_SIZES, improvement, cases)


def _validate_overlaps(overlaps: ArrayLike) -> Floats:
    array = to_array("overlaps", overlaps).astype(np.float64)
    if array.ndim != 1 or not 1 <= len(array) <= MAX_CLASSES:
        raise InputError(f"overlaps must be a list of 1 to {MAX_CLASSES} numbers")
    if (outside := array[~((array >= 0) & (array <= 1))]).size:
        raise InputError(f"overlaps must be fractions from 0 to 1, not {outside[0]}")
    return array
