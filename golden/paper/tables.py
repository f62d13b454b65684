"""Section V, Tables 1 and 2: micropatterns in noise."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from ...support.checks import check_choice, check_integer
from ...support.progress import Progress
from ..design import MAX_CLASSES, MAX_TUPLE_SIZE, Design
from ..model import AdaptiveWindow
from .experiment import (
    EngineFactory,
    Estimate,
    Floats,
    Seeds,
    create_random_streams,
    open_engine,
    resolve_seeds,
    track_progress,
)
from .published import TABLES, TUPLE_SIZES
from .textures import (
    BACKGROUNDS,
    FITTED_TILES,
    HALF,
    SIDE,
    Bits,
    draw_noise,
    parse_tile,
    stamp_tile,
)

WINDOW = (24, 24)
TRAINING_POINTS = 50
COUNTER_BITS = 6
# Counters bleached at 1 respond exactly as 1-bit words do, so one circuit serves both tables.
_BLEACH = {"standard": 1, "enhanced": 0}

ConfidenceTables = dict[str, dict[str, Estimate]]


def tables_experiment(
    seeds: Seeds = 20,
    tiles: Mapping[str, str | ArrayLike] = FITTED_TILES,
    background: str = "noise",
    tuple_sizes: Sequence[int] = TUPLE_SIZES,
    engine: EngineFactory = AdaptiveWindow,
    progress: Progress | None = None,
) -> ConfidenceTables:
    """Return the confidence in per cent at each tuple size, as `result[table][tile]`.

    `table` is "standard" or "enhanced". No value depends on the other seeds or tiles in the run.

    Args:
        seeds: a count, or the seeds themselves.
        tiles: by name, each in a form that `parse_tile` takes.
        background: "noise" or "white", behind the tiles of the training image.
        tuple_sizes: by default the paper's 2, 3, 4, 6 and 8.
        engine: creates the engine that trains and scans, once for each seed and tuple size.
    """
    seeds = resolve_seeds(seeds)
    check_choice("background", background, BACKGROUNDS)
    check_integer("the number of tiles", len(tiles), 1, MAX_CLASSES)
    sizes = [check_integer("a tuple size", size, 1, MAX_TUPLE_SIZE) for size in tuple_sizes]
    bits = [parse_tile(tile) for tile in tiles.values()]
    runs = [
        _measure_confidences(seed, size, bits, background, engine)
        for seed, size in track_progress("Tables 1 and 2", product(seeds, sizes), progress)
    ]
    values = np.reshape(runs, (len(seeds), len(sizes), len(_BLEACH), len(bits)))
    return {
        kind: {name: Estimate(values[:, :, table, label]) for label, name in enumerate(tiles)}
        for table, kind in enumerate(_BLEACH)
    }


def compare_with_paper(result: ConfidenceTables) -> tuple[float, int]:
    """Return the RMS difference from the 70 published cells, and the count within 0.3 + 25%."""
    measured = np.array([[result[kind][tile].mean for tile in TABLES[kind]] for kind in TABLES])
    published = np.array([list(table.values()) for table in TABLES.values()])
    error = np.abs(measured - published)
    return float(np.sqrt(np.mean(error**2))), int(np.sum(error <= 0.3 + 0.25 * published))


def _measure_confidences(
    seed: int, tuple_size: int, tiles: list[Bits], background: str, factory: EngineFactory
) -> Floats:
    """Return the (tables, tiles) confidences of one mapping. Each tile is a class."""
    mapping_seed, rng = create_random_streams(seed, tuple_size)
    design = Design(WINDOW, tuple_size, COUNTER_BITS, len(tiles), mapping_seed)
    # Only windows wholly in one half count, so each half is an image of its own.
    training_background, test_background, free_area = (
        draw_noise((SIDE, HALF), rng) for _ in range(3)
    )
    training_background &= background == "noise"
    points = rng.integers(design.result_shape((SIDE, HALF)), size=(TRAINING_POINTS, 2))
    populated_areas = [stamp_tile(tile, test_background) for tile in tiles]

    confidences = []
    with open_engine(factory, design) as engine:
        for label, tile in enumerate(tiles):
            engine.train(stamp_tile(tile, training_background), label, points)
        for bleach in _BLEACH.values():
            engine.bleach = bleach
            populated = np.array(
                [engine.scan(area)[..., label].sum() for label, area in enumerate(populated_areas)]
            )
            free = engine.scan(free_area).sum(axis=0).sum(axis=0)
            confidences.append(100 * (populated - free) / np.maximum(populated, 1))
    return np.array(confidences)
