"""What the experiments share: engines, seeds and estimates over seeds."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ...support.checks import check_integer
from ...support.progress import Progress, ignore_progress
from ..arrays.tables import Responses
from ..design import Design
from ..engine import Engine

EngineFactory = Callable[[Design], Engine]
Seeds = int | Iterable[int]
Floats = NDArray[np.float64]

MAX_SEEDS = 100_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """A measurement repeated with several seeds, which are the first axis of `per_seed`."""

    per_seed: Floats

    @property
    def mean(self) -> Floats:
        return self.per_seed.mean(axis=0)

    @property
    def standard_error(self) -> Floats:
        """The standard error of the mean. NaN with one seed."""
        count = len(self.per_seed)
        if count == 1:
            return np.full(self.per_seed.shape[1:], np.nan)
        return self.per_seed.std(axis=0, ddof=1) / np.sqrt(count)


def resolve_seeds(seeds: Seeds) -> list[int]:
    """Return `seeds` as a list. An integer stands for `range(seeds)`."""
    if not isinstance(seeds, Iterable):
        seeds = range(check_integer("the number of seeds", seeds, 1, MAX_SEEDS))
    listed = [check_integer("a seed", seed, 0, 2**63 - 1) for seed in islice(seeds, MAX_SEEDS + 1)]
    check_integer("the number of seeds", len(listed), 1, MAX_SEEDS)
    return listed


def create_random_streams(*key: int) -> tuple[int, np.random.Generator]:
    """Return a mapping seed and a generator for all other draws, independent for each `key`."""
    rng = np.random.default_rng(key)
    return int(rng.integers(2**63)), rng


def open_engine(factory: EngineFactory, design: Design) -> AbstractContextManager[Engine]:
    """Create an engine for `design` as a context manager, which closes it if necessary."""
    engine = factory(design)
    return engine if isinstance(engine, AbstractContextManager) else nullcontext(engine)


def normalize_responses(engine: Engine, responses: Responses) -> Floats:
    """Divide `responses` by each class's maximum response on `engine`."""
    return responses / np.maximum(engine.max_response(), 1)


def track_progress[Item](
    stage: str, items: Iterable[Item], progress: Progress | None
) -> Iterator[Item]:
    """Yield `items`, reporting `progress` before the first and after each."""
    listed = list(items)
    report = progress or ignore_progress
    report(stage, 0, len(listed))
    for done, item in enumerate(listed, 1):
        yield item
        report(stage, done, len(listed))
