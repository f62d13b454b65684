"""The options and the output of the commands that take samples."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ...golden import Design, RegressionScores

_PANEL = "Samples"
Target = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN",
        help="The column of a table to predict. By default `label`.",
        rich_help_panel=_PANEL,
    ),
]
IsRegression = Annotated[
    bool,
    typer.Option("--regression", help="Predict a number, not a class.", rich_help_panel=_PANEL),
]
MaxLuts = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        help="Train the most accurate model whose bare core fits N six-input LUTs.",
        rich_help_panel=_PANEL,
    ),
]


def run_sample_training(source: Path, output: Path, adjust: Any, **options: Any) -> None:
    """Run `train_sample_file` with `options`, and print its result."""
    import numpy as np

    from ...golden import Evaluation, RegressionScores
    from ...golden.settings.sample_schema import SampleSchema
    from ...workflows import train_sample_file
    from .progress import show_progress
    from .training import print_class_recall, print_model_summary

    with show_progress() as progress:
        result = train_sample_file(source, output, adjust=adjust, progress=progress, **options)
    design, scores = result.estimator.model_.design, result.scores
    assert design.features
    schema = design.features.sample_schema or SampleSchema()
    layout = f"{design.features.count:,} features"
    if schema.shape:
        layout = f"an image of {'x'.join(map(str, schema.shape))}"
    print(f"Learned {len(result.targets):,} samples, each {layout}")
    for index, categories in enumerate(schema.categories):
        if categories is not None:
            name = schema.columns[index] if schema.columns else index
            kind = (
                f"{len(categories):,} categories"
                if categories
                else "unused, as its values are rare"
            )
            print(f"column {name}: {kind}")
    if isinstance(scores, RegressionScores):
        print(f"Validation: {format_regression_scores(scores)}")
    elif not design.regression:
        origins = [
            f"{count:,} samples" for count in np.unique(result.targets, return_counts=True)[1]
        ]
        print_class_recall(scores or Evaluation.create_empty(design.class_names), origins)
        if scores:
            print(f"Validation accuracy: {scores.accuracy:.1%} of {scores.pixels.sum():,} samples")
    if scores and result.subset_size < len(result.targets):
        print(
            f"  Validation split a subset of {result.subset_size:,} samples. The written model "
            "learned all, so it is likely more accurate"
        )
    print(f"Estimated area of the bare core: {result.lut_count:,} six-input LUTs")
    if board := options.get("board"):
        tables = "constant" if result.estimator.model_.hardware.constant_tables else "loadable"
        print(f"Sized for the {board}, with {tables} tables, at one sample per clock cycle")
    print_model_summary(output, result.estimator.model_)


def print_predictions(design: Design, predictions: NDArray[Any], output: Path) -> None:
    from ...media.results import count_labels, format_class_shares

    if design.regression:
        low, high = predictions.min(), predictions.max()
        return print(f"{output}: {len(predictions):,} predictions, from {low:.6g} to {high:.6g}")
    counts = count_labels(predictions[None], design.class_count)
    shares = format_class_shares(counts, [f"{name}:" for name in design.class_names])
    print(f"{output}: {len(predictions):,} labels; {shares}")


def format_regression_scores(scores: RegressionScores) -> str:
    return (
        f"R2 {scores.r2:.4f}, RMSE {scores.rmse:.6g}, MAE {scores.mae:.6g} "
        f"on {scores.sample_count:,} samples"
    )
