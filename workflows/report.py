"""The evaluation of a defect detector as one self-contained HTML page."""

import math
from base64 import b64encode
from io import BytesIO
from pathlib import Path

import jinja2
from PIL import Image

from ..media.drawing.heat_map import heat_picture
from ..media.drawing.overlay import tint_by_labels
from ..media.drawing.roc_plot import draw_score_histograms, roc_picture
from ..support.files import stage_file
from .file_scores import FileScores, ScoredFrame

_MAX_ROWS = 50  # of any list or table


def write_report(scores: FileScores, path: Path, title: str) -> None:
    """Write the page for `scores`, which must have a `detection`."""
    assert scores.detection
    threshold = scores.detection.threshold
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "data_url": _encode_image,
        "count": "{:,}".format,
        "measure": lambda value, spec: "n/a" if math.isnan(value) else format(value, spec),
    }
    page = environment.get_template("report.html.jinja").render(
        title=title,
        scores=scores,
        detection=scores.detection,
        threshold=threshold,
        roc_curves=roc_picture(scores.detection),
        histograms=draw_score_histograms(scores.detection),
        defect_types=sorted(scores.defect_types.items(), key=lambda x: x[1].caught(threshold)),
        draw_panels=_draw_panels,
        max_rows=_MAX_ROWS,
    )
    with stage_file(path) as staged:
        staged.write_text(page, "utf-8", "backslashreplace")  # a file name may not be Unicode


def _draw_panels(frame: ScoredFrame) -> dict[str, Image.Image]:
    assert frame.scores is not None
    panels = {"Image": Image.fromarray(frame.pixels), "Heat map": heat_picture(frame.scores)}
    if (frame.truth == 1).any():
        panels["Ground truth"] = tint_by_labels(frame.pixels, frame.truth, ["good", "defect"])
    return panels


def _encode_image(image: Image.Image, is_photograph: bool = False) -> str:
    image_format = "jpeg" if is_photograph else "png"
    image.save(buffer := BytesIO(), image_format, quality=85)
    return f"data:image/{image_format};base64,{b64encode(buffer.getvalue()).decode()}"
