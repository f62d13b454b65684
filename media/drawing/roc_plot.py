"""ROC curves and score histograms as images."""

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ...golden.metrics.detection import Detection

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI, _SIDE = 100, 3.6
_BIN_COUNT = 50


def roc_picture(detection: Detection) -> Image.Image | None:
    """Plot a panel for each curve, with a dot at the stored threshold. None without curves."""
    curves = {name: roc for name, roc in detection.curves.items() if roc.good and roc.defective}
    if not curves:
        return None
    figure = _create_figure(len(curves))
    threshold = detection.threshold
    for index, (name, roc) in enumerate(curves.items(), 1):
        axes, curve = figure.add_subplot(1, len(curves), index), roc.curve()
        axes.plot(curve["false_alarms"], curve["caught"])
        axes.plot(
            roc.false_alarms(threshold),
            roc.caught(threshold),
            "o",
            label=f"stored threshold, {threshold}",
        )
        axes.set(xlabel="false positive rate", ylabel="recall")
        unit = "images" if roc is detection.pictures else name
        axes.set_title(f"{unit}: AUROC {roc.area:.3f}", fontsize="medium")
        axes.grid()
        axes.legend(loc="lower right")
    return _render_figure(figure)


def draw_score_histograms(detection: Detection) -> Image.Image:
    """Plot the scores of the good and of the defective images. No bin spans the threshold."""
    images, boundary = detection.pictures, detection.threshold + 0.5
    distances = np.r_[images.scores - boundary, -0.5, 0.5]
    width = np.ceil(np.ptp(distances) / _BIN_COUNT)
    edges = boundary + width * np.arange(distances.min() // width, distances.max() // width + 2)
    series = zip(["good", "defective"], ["tab:blue", "tab:red"], images.counts, strict=True)
    rows = [row for row in series if row[2].any() or not images.scores.size]
    figure = _create_figure(2)
    panels = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, (name, colour, counts) in zip(panels, rows, strict=True):
        axes.hist(images.scores, edges, weights=counts, color=colour)
        line = axes.axvline(boundary, color="black", linestyle="--")
        axes.set_ylabel(f"{name} images")
        axes.locator_params(integer=True)
    figure.legend([line], [f"stored threshold, {detection.threshold}"], loc="outside upper right")
    axes.set_xlabel("anomaly score")
    return _render_figure(figure)


def _create_figure(column_count: int) -> Figure:
    from matplotlib.figure import Figure

    return Figure((_SIDE * column_count, _SIDE), _DPI, layout="constrained")


def _render_figure(figure: Figure) -> Image.Image:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    (canvas := FigureCanvasAgg(figure)).draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
