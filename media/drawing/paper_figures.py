"""The figures of the adaptive-window paper's experiments."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...golden.paper import published
from ...golden.paper.bars import BarsResult
from ...golden.paper.experiment import Estimate
from ...golden.paper.mappings import WINDOW, MappingsResult
from ...golden.paper.periodicity import periodicity_radii
from ...golden.paper.recurrence import FeedbackResult
from ...golden.paper.tables import ConfidenceTables
from ...golden.paper.textures import Bits, periodicity_image, stripes_and_checks

_MAX_COLUMNS = 4


def draw_tables_figure(result: ConfidenceTables, tiles: Mapping[str, Bits]) -> Figure:
    column_count = min(_MAX_COLUMNS, len(tiles) + 1)
    figure, panels = _create_panels(len(tiles) // column_count + 1, column_count, 3.0)
    for axes, (name, tile) in zip(panels, tiles.items(), strict=False):
        for index, (kind, table) in enumerate(result.items()):
            _plot_estimate(axes, published.TUPLE_SIZES, table[name], kind, f"C{index}")
            if published_values := published.TABLES[kind].get(name):
                axes.plot(
                    published.TUPLE_SIZES, published_values, f"xC{index}", label=f"{kind}, paper"
                )
        axes.set_title(name, parse_math=False)
        axes.set(xlabel="tuple size N", ylabel="confidence (%)")
        _draw_bits(axes.inset_axes((0.05, 0.7, 0.25, 0.25)), tile)
    for axes in panels[len(tiles) :]:
        axes.set_axis_off()
    panels[-1].legend(*panels[0].get_legend_handles_labels(), loc="center")
    return figure


def draw_feedback_figure(result: FeedbackResult) -> Figure:
    figure, (axes,) = _create_panels(1, 1, 5.5)
    axes.axhline(0, color="grey", linewidth=0.5)
    for count, curve in result.improvement.items():
        axes.plot(result.tuple_sizes, curve, ".-", label=f"D = {count}")
    sizes = [published.predict_best_tuple_size(count) for count in result.improvement]
    curves = zip(sizes, result.improvement.values(), strict=True)
    claimed = [curve[result.tuple_sizes.index(size)] for size, curve in curves]
    axes.plot(sizes, claimed, "kx", label="the paper's best N, 2D")
    axes.set(xlabel="tuple size N", ylabel="improvement in confidence (%)")
    axes.set_title("Response feedback with D discriminators")
    axes.legend()
    return figure


def draw_bars_figure(result: BarsResult) -> Figure:
    figure, panels = _create_panels(1, 2, 4.5)
    scores = {"accuracy": result.accuracy, "confidence": result.confidence}
    for axes, (title, modes) in zip(panels, scores.items(), strict=True):
        for index, (mode, estimate) in enumerate(modes.items()):
            _plot_estimate(axes, result.noise, estimate, mode, f"C{index}")
        axes.set(xlabel="pixel flip probability", ylabel=title)
        axes.legend(title="feedback")
    return figure


def draw_mappings_figure(result: MappingsResult) -> Figure:
    figure, panels = _create_panels(1, 2 + len(result.by_tuple_size), 2.6)
    titles = ["a: learned", "b: taken for a"]
    for axes, texture, title in zip(panels, stripes_and_checks((12, 12)), titles, strict=False):
        _draw_bits(axes, texture, title)
    for axes, (size, case) in zip(panels[2:], result.by_tuple_size.items(), strict=True):
        rams = np.argsort(np.ravel(case.mapping)).reshape(WINDOW) // size
        axes.imshow(rams, cmap="Set3", vmin=0, vmax=11)
        for (row, column), ram in np.ndenumerate(rams):
            axes.text(column, row, str(ram), ha="center", va="center")
        axes.set(title=f"N = {size}: each pixel's RAM", xticks=[], yticks=[])
        axes.set_xlabel(f"{case.probability} of mappings are blind")
    return figure


def draw_periodicity_figure(seed: int) -> Figure:
    figure, (left, right) = _create_panels(1, 2, 5.0)
    image = periodicity_image(seed)
    _draw_bits(left, image, "Periods 4 and 8 above period 12 and noise")
    radii = right.imshow(periodicity_radii(image), cmap="gray", vmin=0, interpolation="nearest")
    right.set(title="Periodicity radius", xticks=[], yticks=[])
    figure.colorbar(radii, shrink=0.8)
    return figure


def _create_panels(rows: int, columns: int, inches: float) -> tuple[Figure, list[Axes]]:
    figure = Figure((columns * inches, rows * inches), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def _plot_estimate(
    axes: Axes, x: Sequence[float], estimate: Estimate, label: str, colour: str
) -> None:
    errors = np.nan_to_num(estimate.standard_error)
    axes.errorbar(x, estimate.mean, errors, fmt=".-", color=colour, label=label)


def _draw_bits(axes: Axes, bits: Bits, title: str = "") -> None:
    axes.imshow(bits, cmap="gray_r", vmin=0, vmax=1, interpolation="nearest")
    axes.set(title=title, xticks=[], yticks=[])
