"""The results of `ramscan paper` as lines of text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len

from ...golden.paper import published
from ...golden.paper.bars import BarsResult
from ...golden.paper.borders import BORDERS, PeriodicityResult
from ...golden.paper.experiment import Estimate
from ...golden.paper.mappings import MappingsResult
from ...golden.paper.periodicity import LIMIT, WINDOW
from ...golden.paper.recurrence import FeedbackResult
from ...golden.paper.tables import ConfidenceTables, compare_with_paper
from ...golden.paper.textures import FITTED_TILES, Bits, parse_tile

Lines = Iterator[str]


def format_result(name: str, result: Any, settings: Mapping[str, Any]) -> str:
    """Format the `result` of the experiment `name` beside the published values."""
    match name:
        case "tables":
            lines = format_tables(result, settings["tiles"], settings["background"])
        case "feedback":
            lines = format_feedback(result, settings["runner_up"])
        case "bars":
            lines = format_bars(result, settings["tuple_size"])
        case "mappings":
            lines = format_mappings(result)
        case _:
            lines = format_periodicity(result)
    return "\n".join(lines)


def format_tables(result: ConfidenceTables, tiles: Mapping[str, Bits], background: str) -> Lines:
    for table_number, (kind, table) in enumerate(result.items(), 1):
        seeds = _describe_seeds(table)
        yield f"Table {table_number}, {kind} window: confidence in per cent, {seeds}"
        rows = [["N", *map(str, published.TUPLE_SIZES)]]
        for name, estimate in table.items():
            rows.append([name, *_format_cells(estimate)])
            if published_values := published.TABLES[kind].get(name):
                padding = "" if len(estimate.per_seed) == 1 else " " * len(" ±0.00")
                rows.append(["  paper", *(f"{value:.2f}{padding}" for value in published_values)])
        yield from _align_columns(rows)
    if tiles.keys() >= FITTED_TILES.keys():
        rms, count = compare_with_paper(result)
        yield f"RMS difference from the paper: {rms:.2f}. Within 0.3 + 25% of it: {count} of 70."
    if any(np.array_equal(tiles.get(name, ()), parse_tile(name)) for name in FITTED_TILES):
        yield "The default tiles were fitted to the paper's tables; compare --untuned."
    if background == "noise":
        yield "Training on noise is fitted: the paper says white; compare --background white."


def format_feedback(result: FeedbackResult, overlap: float) -> Lines:
    yield f"Improvement in confidence, in per cent, with overlaps of 1 and {overlap:g}"
    curves = result.improvement
    yield from _align_columns(
        [
            ["N", *(f"D={count}" for count in curves)],
            *(
                [str(size), *(f"{curve[index]:z.1f}" for curve in curves.values())]
                for index, size in enumerate(result.tuple_sizes)
            ),
            ["best N", *(str(result.tuple_sizes[curve.argmax()]) for curve in curves.values())],
            ["  paper", *(str(published.predict_best_tuple_size(count)) for count in curves)],
        ]
    )
    for case in result.cases:
        seeds = _describe_seeds({"": case.bit_level})
        yield f"Settled relative responses at N = {case.tuple_size}, {seeds}"
        yield from _align_columns(
            [
                ["overlap", *(f"{fraction:g}" for fraction in case.overlaps)],
                ["recurrence", *(f"{value:.3f}" for value in case.recurrence)],
                ["bit level", *_format_cells(case.bit_level, 3)],
            ]
        )
    yield "The paper's text gives no overlaps or values, only that N = 2D is best."


def format_bars(result: BarsResult, tuple_size: int) -> Lines:
    for title, scores in ("Accuracy", result.accuracy), ("Confidence", result.confidence):
        yield f"{title} by feedback mode at N = {tuple_size}, {_describe_seeds(scores)}"
        columns = [[f"{flip:g}" for flip in result.noise], *map(_format_cells, scores.values())]
        yield from _align_columns([["noise", *scores], *zip(*columns, strict=True)])
    yield "The paper gives no values, only that feedback raises confidence significantly."


def format_mappings(result: MappingsResult) -> Lines:
    cases = result.by_tuple_size
    yield "A 4x4 window learns stripes and scans checks. These mappings are blind to the change:"
    for size, case in cases.items():
        yield f"  N = {size}: " + " | ".join(" ".join(map(str, row)) for row in case.mapping)
    yield ""
    random_responses = {str(size): case.random_response for size, case in cases.items()}
    yield "Lowest relative response to the checks"
    yield f"(random mappings: {_describe_seeds(random_responses)})"
    rows = [["N", *random_responses]]
    for index, kind in enumerate(["standard", "enhanced"]):
        rows.append([f"blind, {kind}", *(f"{c.blind_response[index]:.2f}" for c in cases.values())])
        cells = (_format_cells(estimate)[index] for estimate in random_responses.values())
        rows.append([f"random, {kind}", *cells])
    yield from _align_columns(rows)
    yield "The probability that a random mapping is blind"
    yield from _align_columns(
        [
            ["N", *random_responses],
            ["exactly", *(str(case.probability) for case in cases.values())],
            ["about", *(f"{float(case.probability):.3e}" for case in cases.values())],
            ["  paper", *(f"{published.BLIND_PROBABILITIES[size]:.1e}" for size in cases)],
        ]
    )
    check = result.enumeration
    yield f"Of {check.cases} cases, enumerating every mapping of 6, 8 or 9 pixels agrees with"
    yield f"  the general count in {check.exact_count},"
    yield f"  the paper's expression in {check.paper_single_term} as one term,"
    yield f"  and in {check.paper_sum} as a sum."


def format_periodicity(result: PeriodicityResult) -> Lines:
    yield f"Radius inside each area, {_describe_seeds(result.radius)}. No repeat reads {LIMIT}."
    radii = (_format_cells(estimate)[0] for estimate in result.radius.values())
    yield from _align_columns([["period", *result.radius], ["radius", *radii]])
    yield "Width of the border between two areas, in misclassified positions"
    measured = (_format_cells(estimate, 1)[0] for estimate in result.border.values())
    predicted = (str(published.predict_border_width(WINDOW[0], *pair)) for pair in BORDERS)
    rows = [["periods", *result.border], ["measured", *measured], ["  paper", *predicted]]
    yield from _align_columns(rows)
    yield f"Training and scanning gave the map's distances at {result.positions_checked} positions."


def _describe_seeds(estimates: Mapping[str, Estimate]) -> str:
    count = len(next(iter(estimates.values())).per_seed)
    return "result of 1 seed" if count == 1 else f"mean of {count} seeds ± standard error"


def _format_cells(estimate: Estimate, digits: int = 2) -> list[str]:
    pairs = zip(np.ravel(estimate.mean), np.ravel(estimate.standard_error), strict=True)
    return [
        f"{mean:z.{digits}f}" + ("" if np.isnan(error) else f" ±{error:.{digits}f}")
        for mean, error in pairs
    ]


def _align_columns(rows: Sequence[Sequence[str]]) -> Lines:
    """Yield `rows` with the first column left-aligned and the rest right, then an empty line."""
    first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        padded = (cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=True))
        yield f"  {name}{' ' * (first - cell_len(name))}{''.join(padded)}".rstrip()
    yield ""
