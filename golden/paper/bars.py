"""Section II.B: horizontal against vertical bars in noise, with and without feedback."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ...support.errors import InputError
from ...support.progress import Progress
from ..design import Design
from ..model import AdaptiveWindow
from ..settings.feedback import Feedback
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
from .textures import SIDE, noisy_bars

WINDOW = (24, 24)
DIRECTIONS = ("horizontal", "vertical")
NOISE_LEVELS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
FEEDBACK_MODES = {
    "none": None,
    "settle": Feedback("settle"),
    "carry 1": Feedback("carry", 1),
    "carry 16": Feedback("carry", 16),
}
_TEST_SHAPE = (WINDOW[0] + 23, SIDE)  # 24 rows of positions show each phase equally often
_CARRY_WARM_UP = 64
_PHASES = [(phase, phase) for phase in range(4)]


class BarsResult(NamedTuple):
    """For each feedback mode, a value at each level of `noise`."""

    noise: tuple[float, ...]
    accuracy: dict[str, Estimate]  # a tie counts as 0.5
    confidence: dict[str, Estimate]  # (true - other) / the higher, of the relative responses


def bars_experiment(
    seeds: Seeds = 40,
    noise: Sequence[float] = NOISE_LEVELS,
    tuple_size: int = 3,
    modes: Mapping[str, Feedback | None] = FEEDBACK_MODES,
    engine: EngineFactory = AdaptiveWindow,
    progress: Progress | None = None,
) -> BarsResult:
    """Train 1-bit windows on clean bars, and test them on bars with pixels flipped at random.

    Within a seed, every mode sees the same noise. `carry` is scored from position 64 of each row.
    """
    seeds = resolve_seeds(seeds)
    if not len(noise) or not modes:
        raise InputError("noise and modes must each have at least one item")
    runs = [
        _score_mapping(seed, noise, tuple_size, feedback, engine)
        for seed, feedback in track_progress("Noisy bars", product(seeds, modes.values()), progress)
    ]
    values = np.reshape(runs, (len(seeds), len(modes), len(noise), 2))
    accuracy, confidence = (
        {name: Estimate(values[:, mode, :, score]) for mode, name in enumerate(modes)}
        for score in range(2)
    )
    return BarsResult(tuple(noise), accuracy, confidence)


def create_bars_design(seed: int, tuple_size: int = 3, feedback: Feedback | None = None) -> Design:
    """Return the design that the experiment uses for `seed`."""
    return Design(
        WINDOW, tuple_size, 1, DIRECTIONS, create_random_streams(seed)[0], feedback=feedback
    )


def _score_mapping(
    seed: int,
    noise: Sequence[float],
    tuple_size: int,
    feedback: Feedback | None,
    factory: EngineFactory,
) -> Floats:
    """Return the (noise levels, 2) accuracy and confidence of one mapping."""
    design, (_, rng) = create_bars_design(seed, tuple_size, feedback), create_random_streams(seed)
    first = _CARRY_WARM_UP if design.feedback and design.feedback.mode == "carry" else 0
    noise_seeds = rng.integers(2**63, size=len(DIRECTIONS)).tolist()
    tests = [
        (label, noisy_bars(direction, flip, noise_seeds[label], _TEST_SHAPE))
        for flip in noise
        for label, direction in enumerate(DIRECTIONS)
    ]
    scores = []
    with open_engine(factory, design) as engine:
        for direction in DIRECTIONS:
            engine.train(noisy_bars(direction, shape=_TEST_SHAPE), direction, _PHASES)
        for label, image in tests:
            responses = normalize_responses(engine, engine.scan(image)[:, first:])
            true, other = responses[..., label], responses[..., 1 - label]
            higher = np.maximum(true, other)
            confidence = (true - other) / np.where(higher > 0, higher, 1)
            scores.append([(np.sign(confidence).mean() + 1) / 2, confidence.mean()])
    return np.reshape(scores, (len(noise), len(DIRECTIONS), 2)).mean(axis=1)
