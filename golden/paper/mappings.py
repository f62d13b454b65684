"""Section IV: two textures that some mappings cannot distinguish."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ...support.progress import Progress
from ..design import Design
from ..model import AdaptiveWindow
from .counting import (
    blind_mappings,
    blind_probability,
    compute_paper_terms,
    enumerate_blind_mappings,
    iter_small_cases,
)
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
from .published import BLIND_PROBABILITIES
from .textures import stripes_and_checks

WINDOW = (4, 4)
# Split into runs of 2, 4 or 8, it never puts an even and an odd row in one tuple.
_BLIND_ORDER = (0, 10, 1, 8, 2, 11, 3, 9, 4, 14, 5, 12, 6, 15, 7, 13)
_IMAGE_SHAPE = (11, 11)  # 8x8 positions, so both phases of texture a are learned equally


class MappingCase(NamedTuple):
    """Lowest relative responses to texture b, after learning a: standard, then enhanced window."""

    mapping: tuple[tuple[int, ...], ...]
    blind_response: Floats
    random_response: Estimate
    probability: Fraction


class CountCheck(NamedTuple):
    """The number of small cases in which each formula agrees with enumeration."""

    cases: int
    exact_count: int
    paper_single_term: int
    paper_sum: int


class MappingsResult(NamedTuple):
    by_tuple_size: dict[int, MappingCase]
    enumeration: CountCheck


def blind_design(tuple_size: int, counter_bits: int = 1) -> Design:
    """Return a 4x4 design, with tuples of 2, 4 or 8, that confuses texture b with texture a."""
    mapping = [_BLIND_ORDER[start : start + tuple_size] for start in range(0, 16, tuple_size)]
    return Design(WINDOW, tuple_size, counter_bits, classes=1, mapping=mapping)


def mappings_experiment(
    seeds: Seeds = 20, engine: EngineFactory = AdaptiveWindow, progress: Progress | None = None
) -> MappingsResult:
    """Try a blind mapping, and a random one for each seed, at N = 2, 4 and 8."""
    seeds = resolve_seeds(seeds)
    cases = {}
    for size in track_progress("Mappings", BLIND_PROBABILITIES, progress):
        blind = blind_design(size, counter_bits=6)
        designs = (blind.replace(seed=create_random_streams(seed, size)[0]) for seed in seeds)
        cases[size] = MappingCase(
            blind.mapping,
            _measure_min_responses(blind, engine),
            Estimate(np.array([_measure_min_responses(design, engine) for design in designs])),
            blind_probability(*_count_overlap_areas(), size),
        )
    return MappingsResult(cases, check_counts())


def check_counts() -> CountCheck:
    """Compare the exact count and both readings of the paper's formula with enumeration."""
    matches = []
    for case in iter_small_cases():
        terms, enumerated = compute_paper_terms(*case), enumerate_blind_mappings(*case)
        counts = blind_mappings(*case), sum(terms[:1]), sum(terms)
        matches.append([count == enumerated for count in counts])
    return CountCheck(len(matches), *map(sum, zip(*matches, strict=True)))


def _measure_min_responses(design: Design, factory: EngineFactory) -> Floats:
    stripes, checks = stripes_and_checks(_IMAGE_SHAPE)
    minima = []
    with open_engine(factory, design) as engine:
        engine.train(stripes, 0)
        for bleach in 1, 0:  # bleached at 1, counters respond as the standard window does
            engine.bleach = bleach
            minima.append(normalize_responses(engine, engine.scan(checks)).min())
    return np.array(minima)


def _count_overlap_areas() -> tuple[int, int, int]:
    stripes, checks = stripes_and_checks(WINDOW)
    first, second = checks == stripes, checks == np.roll(stripes, 1, axis=1)
    return int(np.sum(first & ~second)), int(np.sum(second & ~first)), int(np.sum(first & second))
