"""A sweep's results as rows, a CSV file, a plot, and design or model files."""

import base64
import csv
import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, PercentFormatter

from ...golden import Hardware
from ...support.files import stage_directory
from .grid import Point, Sweep
from .measurement import Dataset, Measurement

Row = dict[str, Any]

# For each metric, 1 to maximize and -1 to minimize.
_BOARD_OBJECTIVES = {"logic cells": -1, "block RAMs": -1, "M windows/s": 1}
OBJECTIVES = {"accuracy": 1, "R2": 1, "table bits": -1, "LUTs": -1} | _BOARD_OBJECTIVES


def write_report(
    sweep: Sweep, measurements: list[Measurement], rows: list[Row], directory: Path
) -> list[Path]:
    with stage_directory(directory) as staging:
        # The byte-order mark tells a spreadsheet that this is UTF-8.
        with (staging / "results.csv").open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(rows[0])
            writer.writerows([_escape_formula(cell) for cell in row.values()] for row in rows)
        _plot_trade_offs(rows, sweep.dataset).savefig(staging / "trade-offs.png", dpi=120)
        has_models = any(measurement.model_file for measurement in measurements)
        (points_directory := staging / ("models" if has_models else "designs")).mkdir()
        for row, point, measurement in zip(rows, sweep.points, measurements, strict=True):
            if measurement.model_file:
                content = base64.b64decode(measurement.model_file)
                (points_directory / f"{row['point']}.npz").write_bytes(content)
            elif not measurement.problem:
                text = _format_design_file(point, measurement)
                (points_directory / f"{row['point']}.yaml").write_text(text, "utf-8")
        current = {path.relative_to(staging) for path in points_directory.iterdir()}
    # An earlier grid's files would be mistaken for points of this one.
    for path in [*directory.glob("designs/*.yaml"), *directory.glob("models/*.npz")]:
        if path.stem.isdecimal() and path.relative_to(directory) not in current:
            path.unlink()
    return [directory / name for name in ("results.csv", "trade-offs.png", points_directory.name)]


def find_pareto_front(rows: list[Row]) -> list[bool]:
    """Return whether each row is on the Pareto front of those without a problem."""
    objectives = {name: sign for name, sign in OBJECTIVES.items() if name in rows[0]}
    metrics = np.array(
        [[sign * (row[name] or 0) for name, sign in objectives.items()] for row in rows]
    )
    candidates = metrics[[not row["problem"] for row in rows]]
    return [
        not row["problem"]
        and not ((candidates >= row_metrics).all(1) & (candidates > row_metrics).any(1)).any()
        for row, row_metrics in zip(rows, metrics, strict=True)
    ]


def create_rows(sweep: Sweep, measurements: list[Measurement]) -> list[Row]:
    rows, dataset = [], sweep.dataset
    recall_names = [f"accuracy on {name}" for name in dataset.class_names]
    for index, (point, measurement) in enumerate(zip(sweep.points, measurements, strict=True), 1):
        row: Row = {"point": index}
        for name, value in point.parameters.items():
            row[name] = value if isinstance(value, int | str) else json.dumps(value)
        row |= {name: measurement.metrics.get(name) for name in (dataset.score, dataset.cost)}
        if sweep.board:
            row |= _get_build_metrics(measurement.report)
        row |= {name: measurement.metrics.get(name) for name in recall_names}
        rows.append(row | {"problem": measurement.problem})
    return [row | {"best": best} for row, best in zip(rows, find_pareto_front(rows), strict=True)]


def _get_build_metrics(report: dict[str, Any] | None) -> Row:
    if report is None:
        return dict.fromkeys(["logic cells", "block RAMs", "fold", "fmax MHz", "M windows/s"])
    fmax = report["fmax_mhz"]
    return {
        "logic cells": report["resources"]["logic_cells"]["used"],
        "block RAMs": report["resources"]["block_rams"]["used"],
        "fold": report["hardware"]["fold"],
        "fmax MHz": fmax,
        "M windows/s": fmax and fmax * report["windows_per_clock"],
    }


def _escape_formula(cell: Any) -> Any:
    """Quote text that a spreadsheet would evaluate as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if is_formula else cell


def _format_design_file(point: Point, measurement: Measurement) -> str:
    settings = json.loads(json.dumps(point.settings))  # no tuples, and no shared lists
    if measurement.report:
        built, defaults = measurement.report["hardware"], Hardware()
        explicit = settings.get("hardware") or ()  # if omitted, `build` would choose them
        settings["hardware"] = {
            name: value
            for name, value in built.items()
            if name in explicit or value != getattr(defaults, name)
        }
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _plot_trade_offs(rows: list[Row], dataset: Dataset) -> Figure:
    valid_rows = [row for row in rows if not row["problem"]]
    costs = [dataset.cost, *(name for name in _BOARD_OBJECTIVES if name in rows[0])]
    costs = [name for name in costs if any(row[name] for row in valid_rows)] or costs[:1]
    figure = Figure(figsize=(2 + 4 * len(costs), 4), layout="constrained")
    panels = figure.subplots(1, len(costs), sharey=True, squeeze=False)[0]
    for axes, cost in zip(panels, costs, strict=True):
        for is_best, style in (False, {"color": "0.6"}), (True, {"marker": "*", "s": 140}):
            series = [row for row in valid_rows if row["best"] == is_best]
            positions = [(row[cost], row[dataset.score]) for row in series]
            label = "Pareto front" if is_best else "dominated"
            axes.scatter(*np.reshape(positions, (-1, 2)).T, label=label, **style)
            for row, position in zip(series, positions if is_best else [], strict=False):
                axes.annotate(str(row["point"]), position, (6, -10), textcoords="offset points")
            if is_best and len(costs) == 1 and positions:  # a projected front is not monotonic
                axes.step(*np.transpose(sorted(positions)), where="post", linewidth=0.8)
        axes.set_xlabel("LUTs of the bare core, estimated" if cost == "LUTs" else cost)
        axes.grid(alpha=0.3)
        if cost == dataset.cost and valid_rows:
            axes.set_xscale("log")
            axes.xaxis.set(
                major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=EngFormatter(sep="")
            )
            axes.minorticks_off()
    if dataset.score == "accuracy":
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    panels[0].set_ylabel(f"{dataset.split} {dataset.score}")
    panels[0].legend(loc="best")
    return figure
