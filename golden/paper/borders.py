"""Section VI's experiment: the radius map of four areas, and the borders between them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...support.checks import check_integer
from ...support.errors import MismatchError
from ...support.progress import Progress
from ..design import Design
from ..model import AdaptiveWindow
from .experiment import (
    EngineFactory,
    Estimate,
    Seeds,
    create_random_streams,
    open_engine,
    resolve_seeds,
    track_progress,
)
from .periodicity import LIMIT, WINDOW, periodicity_distances, periodicity_radii, scanned_distances
from .textures import HALF, QUADRANT_PERIODS, Bits, periodicity_image

AREAS = (*map(str, QUADRANT_PERIODS), "noise")
BORDERS = ((4, 8), (4, 12))
_MIDDLE = (HALF - WINDOW[0]) // 2


class PeriodicityResult(NamedTuple):
    radius: dict[str, Estimate]  # the mean inside each area, away from its edges
    border: dict[str, Estimate]  # misclassified positions on a line across it, keyed like "4|8"
    positions_checked: int


def periodicity_experiment(
    seeds: Seeds = 20,
    samples: int = 100,
    engine: EngineFactory = AdaptiveWindow,
    progress: Progress | None = None,
) -> PeriodicityResult:
    """Map `periodicity_image(seed)`, and run the paper's procedure at `samples` positions of it.

    Raises:
        MismatchError: if the procedure, on the engine, differs from the map.
    """
    seeds = resolve_seeds(seeds)
    samples = check_integer("samples", samples, 1, 1_000_000)
    mean_radii, error_counts = [], []
    near, far = (slice(edge + LIMIT, edge + HALF - WINDOW[0] - LIMIT + 1) for edge in (0, HALF))
    for seed in track_progress("Periodicity", seeds, progress):
        image = periodicity_image(seed)
        _check_procedure(image, seed, samples, engine)
        radii = periodicity_radii(image)
        mean_radii.append([radii[y, x].mean(dtype=float) for y in (near, far) for x in (near, far)])
        lines = radii[_MIDDLE], radii[:, _MIDDLE]
        error_counts.append(
            [_count_errors(line, *pair) for line, pair in zip(lines, BORDERS, strict=True)]
        )
    borders = (f"{first}|{second}" for first, second in BORDERS)
    return PeriodicityResult(
        dict(zip(AREAS, map(Estimate, np.transpose(mean_radii)), strict=True)),
        dict(zip(borders, map(Estimate, np.transpose(error_counts)), strict=True)),
        len(seeds) * samples,
    )


def _count_errors(line: NDArray[np.float32], first: int, second: int) -> int:
    """Count the positions that misread the period at their centre, away from the image's edges."""
    truth = np.where(np.arange(len(line)) + WINDOW[0] // 2 < HALF, first, second)
    return int(np.count_nonzero((line != truth)[LIMIT:-LIMIT]))


def _check_procedure(image: Bits, seed: int, samples: int, factory: EngineFactory) -> None:
    mapping_seed, rng = create_random_streams(seed, 1)
    design = Design(WINDOW, tuple_size=8, classes=1, seed=mapping_seed)
    positions = rng.integers(design.result_shape(image.shape), size=(samples, 2))
    with open_engine(factory, design) as engine:
        scanned = scanned_distances(engine, image, positions.tolist())
    mapped = periodicity_distances(image)[:, positions[:, 0], positions[:, 1]]
    if (differs := (scanned != mapped).any(axis=0)).any():
        index = differs.argmax()
        raise MismatchError(
            f"at {tuple(positions[index].tolist())} of seed {seed}'s image, training and scanning "
            f"gives distances {scanned[:, index].tolist()}, "
            f"but the map has {mapped[:, index].tolist()}"
        )
