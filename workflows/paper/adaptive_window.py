"""The adaptive-window paper's experiments, on the model or the circuit, with their figures."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...golden import paper
from ...golden.paper.experiment import MAX_SEEDS, Estimate
from ...golden.paper.textures import parse_tile
from ...media.directories import AnyPath
from ...support.checks import check_choice, check_integer
from ...support.errors import InputError, MismatchError
from ...support.files import refuse_overwriting, stage_file
from ...support.progress import Progress, ignore_progress

# Each experiment, and its default number of seeds.
_EXPERIMENTS: dict[str, tuple[Callable[..., Any], int]] = {
    "tables": (paper.tables_experiment, 20),
    "feedback": (paper.feedback_experiment, 100),
    "bars": (paper.bars_experiment, 40),
    "mappings": (paper.mappings_experiment, 20),
    "periodicity": (paper.periodicity_experiment, 20),
}


def run_paper_experiment(
    name: str,
    figure: AnyPath | None = None,
    *,
    seeds: int | None = None,
    seed: int = 0,
    simulator: str | None = None,
    inputs: Iterable[Path] = (),
    progress: Progress = ignore_progress,
    **settings: Any,
) -> Any:
    """Return the result of `golden.paper.NAME_experiment` with `settings`, and draw any `figure`.

    Args:
        seeds: the number of seeds, counted from `seed`. With `simulator`, the default is 1.
        simulator: also run on the circuit, and raise `MismatchError` if its result differs.
        inputs: files that `figure` must not overwrite.
    """
    experiment, default_count = _EXPERIMENTS[check_choice("experiment", name, list(_EXPERIMENTS))]
    if figure:
        if Path(figure).suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"cannot write {figure}: a figure is a .png, .svg or .pdf file")
        refuse_overwriting([Path(figure)], inputs)
    if seeds is None:
        seeds = 1 if simulator else default_count
    seed_range = range(seed, seed + check_integer("`seeds=`", seeds, 1, MAX_SEEDS))
    # Staging comes first and rejects a bad path, since the experiment may take minutes.
    with stage_file(figure) if figure else nullcontext() as staging:
        result = experiment(seed_range, progress=progress, **settings)
        if simulator:
            from ...sim import SimulatedCircuit

            circuit = partial(SimulatedCircuit, simulator=simulator, progress=progress)
            simulated = experiment(seed_range, engine=circuit, progress=progress, **settings)
            if to_json_data(simulated) != to_json_data(result):
                raise MismatchError("the simulated circuit's results differ from the model's")
        if staging:
            _draw_figure(name, result, seed, settings).savefig(staging, dpi=120)
    return result


def _draw_figure(name: str, result: Any, seed: int, settings: dict[str, Any]) -> Any:
    from ...media.drawing import paper_figures  # Matplotlib is slow to import

    match name:
        case "tables":
            tiles = settings.get("tiles", paper.FITTED_TILES)
            return paper_figures.draw_tables_figure(
                result, {x: parse_tile(tiles[x]) for x in tiles}
            )
        case "feedback":
            return paper_figures.draw_feedback_figure(result)
        case "bars":
            return paper_figures.draw_bars_figure(result)
        case "mappings":
            return paper_figures.draw_mappings_figure(result)
    return paper_figures.draw_periodicity_figure(seed)


def to_json_data(value: Any) -> Any:
    """Convert `value` to JSON types. A fraction is a string; one seed's standard error is null."""
    if isinstance(value, Estimate):
        errors = value.standard_error if len(value.per_seed) > 1 else None
        value = {"mean": value.mean, "standard_error": errors, "per_seed": value.per_seed}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(key): to_json_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_data(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return str(value) if isinstance(value, Fraction) else value
