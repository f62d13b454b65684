"""`ramscan paper`: the papers' experiments."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ..common.options import EngineName, EngineOption, Simulator, SimulatorOption
from .dots import dots
from .radii import radii

app = typer.Typer(help="Rerun a paper's experiment beside its results.", no_args_is_help=True)


class Background(StrEnum):
    noise = "noise"
    white = "white"


SeedCount = Annotated[
    int | None,
    typer.Option(
        "--seeds",
        metavar="COUNT",
        help="The number of seeds. With `--engine rtl` the default is 1.",
    ),
]
FirstSeed = Annotated[int, typer.Option("--seed", help="The first seed.")]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print JSON, and draw a figure only if `-o` names one.")
]
FigureFile = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="The figure: .png, .svg or .pdf. By default ramscan-paper-NAME.png.",
    ),
]


@app.command()
def tables(
    seeds: SeedCount = None,
    seed: FirstSeed = 0,
    tile: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE|NAME=ROWS",
            help="Your own tile: a black-and-white image, or rows such as `dot=#./..`. "
            "Repeat it for several.",
        ),
    ] = None,
    untuned: Annotated[
        bool, typer.Option("--untuned", help="Use tiles that were not fitted to the tables.")
    ] = False,
    background: Annotated[
        Background, typer.Option(help="The background of the training image.")
    ] = Background.noise,
    engine: EngineOption = EngineName.golden,
    simulator: SimulatorOption = Simulator.compiled,
    as_json: AsJson = False,
    per_seed: Annotated[
        bool, typer.Option("--per-seed", help="Print JSON with standard errors and every seed.")
    ] = False,
    output: FigureFile = None,
) -> None:
    """Tables 1 and 2: seven micropatterns in noise, over 20 seeds."""
    from ...workflows import read_tiles
    from .run import report_experiment

    tiles, files = read_tiles(tile or [], untuned)
    options = {"seeds": seeds, "seed": seed, "tiles": tiles, "background": background.value}
    as_json, means_only = as_json or per_seed, not per_seed
    report_experiment(
        "tables", engine, simulator, as_json, output, means_only, inputs=files, **options
    )


@app.command()
def feedback(
    seeds: SeedCount = None,
    seed: FirstSeed = 0,
    overlap: Annotated[
        float, typer.Option(help="The fraction of the window that matches each wrong class.")
    ] = 0.9,
    engine: EngineOption = EngineName.golden,
    simulator: SimulatorOption = Simulator.compiled,
    as_json: AsJson = False,
    output: FigureFile = None,
) -> None:
    """Figure 3: how much feedback improves confidence, checked bit by bit over 100 seeds."""
    from .run import report_experiment

    report_experiment(
        "feedback", engine, simulator, as_json, output, seeds=seeds, seed=seed, runner_up=overlap
    )


@app.command()
def bars(
    seeds: SeedCount = None,
    seed: FirstSeed = 0,
    noise: Annotated[
        list[float] | None,
        typer.Option(help="The pixel flip probability. Repeatable; default 0 to 0.5."),
    ] = None,
    tuple_size: Annotated[int, typer.Option(help="Inputs per RAM.")] = 3,
    engine: EngineOption = EngineName.golden,
    simulator: SimulatorOption = Simulator.compiled,
    as_json: AsJson = False,
    output: FigureFile = None,
) -> None:
    """Noisy bars: accuracy and confidence with and without feedback, over 40 seeds."""
    from ...golden.paper.bars import NOISE_LEVELS
    from .run import report_experiment

    settings: dict[str, Any] = {
        "noise": sorted(set(noise or NOISE_LEVELS)),
        "tuple_size": tuple_size,
    }
    report_experiment(
        "bars", engine, simulator, as_json, output, seeds=seeds, seed=seed, **settings
    )


@app.command()
def mappings(
    seeds: SeedCount = None,
    seed: FirstSeed = 0,
    engine: EngineOption = EngineName.golden,
    simulator: SimulatorOption = Simulator.compiled,
    as_json: AsJson = False,
    output: FigureFile = None,
) -> None:
    """Section IV: mappings that cannot distinguish two textures, beside 20 random ones."""
    from .run import report_experiment

    report_experiment("mappings", engine, simulator, as_json, output, seeds=seeds, seed=seed)


@app.command()
def periodicity(
    seeds: SeedCount = None,
    seed: FirstSeed = 0,
    samples: Annotated[
        int, typer.Option(help="Positions in each image at which to run the paper's procedure.")
    ] = 100,
    engine: EngineOption = EngineName.golden,
    simulator: SimulatorOption = Simulator.compiled,
    as_json: AsJson = False,
    output: FigureFile = None,
) -> None:
    """Figure 6: the map of periodicity radii and its border widths, over 20 seeds."""
    from .run import report_experiment

    report_experiment(
        "periodicity", engine, simulator, as_json, output, seeds=seeds, seed=seed, samples=samples
    )


app.command()(radii)
app.command()(dots)
