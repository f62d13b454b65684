"""`ramscan paper dots`."""

import json
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..common.options import EngineName

if TYPE_CHECKING:
    from ...golden.dots.experiment import Comparison

_DIRECTORY = Path("ramscan-paper-dots")
_NOTE = (
    "The paper's images are lost and these textures are synthetic, so compare rankings, not "
    "values. D uses the mean of the two covariances and a ridge of {ridge:g}; the paper's figure "
    "is probably D / sqrt 2. Pooling inflates D, and the paper pools only the dot operator."
)


def dots(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help=f"For the figures. Default: `{_DIRECTORY}`, or none with `--json`.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    seed: Annotated[int, typer.Option(help="Seeds the textures and the samples.")] = 0,
    engine: Annotated[EngineName, typer.Option(hidden=True)] = EngineName.golden,
) -> None:
    """Compare dot-pattern, Gabor and co-occurrence features (Kruizinga and Petkov, 2000).

    Prints Table 1 beside the published values, and draws Figures 1 to 3. Fails unless the
    paper's ranking holds and the dot features segment the mosaic with 90% accuracy.
    """
    from ...golden import InputError, RamscanError
    from ...golden.dots.evaluation import RIDGE
    from ...golden.dots.experiment import MIN_ACCURACY
    from ...workflows import run_dot_experiment
    from ..common.progress import show_progress

    if engine is not EngineName.golden:
        raise InputError("the dot-pattern operator has no circuit; use --engine golden")
    output_directory = output or (None if as_json else _DIRECTORY)
    with show_progress() as progress:
        results = run_dot_experiment(output_directory, seed=seed, progress=progress)

    note = _NOTE.format(ridge=RIDGE)
    if as_json:
        print(json.dumps({"note": note, "seed": seed, **_to_json_data(results)}))
    else:
        _print_table(results, note)
        print(f"Wrote Figures 1, 2 and 3 to {output_directory}")
    for layout, result in results.items():
        if not result.ranking_holds:
            raise RamscanError(f"the paper's ranking does not hold on the {layout} textures")
        if not result.segments_mosaic:
            raise RamscanError(
                f"the dot features score under {MIN_ACCURACY:.0%} accuracy on the {layout} mosaic"
            )


def _to_json_data(results: dict[str, Comparison]) -> dict[str, Any]:
    from ...golden.dots import NINE_TEXTURES
    from ...golden.dots.experiment import PUBLISHED

    data: dict[str, Any] = {
        "pairs": list(combinations((texture.name for texture in NINE_TEXTURES), 2)),
        "published": {name: summary._asdict() for name, summary in PUBLISHED.items()},
    }
    for layout, result in results.items():
        data[layout] = {
            name: score.summary._asdict()
            | {"accuracy": score.accuracy, "distances": score.distances}
            for name, score in result.scores.items()
        }
    return data


def _print_table(results: dict[str, Comparison], note: str) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from ...golden.dots.experiment import PUBLISHED, TITLES

    console = Console(highlight=False, markup=False)
    for layout, result in results.items():
        title = f"Table 1: Mahalanobis distance D over 36 pairs of {layout} textures"
        table = Table("Features", title=title, box=box.SIMPLE_HEAD, pad_edge=False, padding=0)
        for heading in ("Average", "Min", "Max", "Paper: avg / min / max", "K-means"):
            table.add_column(f" {heading}", justify="right")
        for name, caption in TITLES.items():
            score = result.scores[name]
            measured = (f" {distance:.1f}" for distance in score.summary)
            published = " / ".join(f"{distance:.2f}" for distance in PUBLISHED.get(name, ()))
            table.add_row(caption, *measured, published, f"{score.accuracy:.1%}")
        console.print(table)
        verdict = "holds" if result.ranking_holds else "does not hold"
        console.print(f"The ranking dot pattern > Gabor > co-occurrence {verdict}.\n")
    console.print(note)
