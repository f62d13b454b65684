"""The demo: train on three photographs, verify the circuit, and write images and Verilog."""

from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..golden import AdaptiveWindow, Evaluation, preset
from ..golden.arrays.labels import upsample_results
from ..hdl import export_core
from ..media.demo_scene import draw_demo_image, make_mosaic, split_textures
from ..media.demo_surface import write_surface
from ..media.directories import AnyPath
from ..media.results import write_labels
from ..sim import CircuitRun, verify
from ..support.files import stage_directory
from ..support.progress import Progress, ignore_progress


class DemoResult(NamedTuple):
    run: CircuitRun
    scores: Evaluation
    pixel_count: int


def run_demo(
    output_directory: AnyPath, *, simulator: str = "compiled", progress: Progress = ignore_progress
) -> DemoResult:
    """Train on each photograph's top half, and simulate a mosaic of the bottom halves."""
    training, test_images = split_textures(colour=True)
    mosaic, truth = make_mosaic(test_images)
    with stage_directory(Path(output_directory)) as staging:
        (staging / "textures").mkdir()
        for name, pixels in training.items():
            Image.fromarray(pixels).save(staging / "textures" / f"{name}.png")
        model = AdaptiveWindow(preset("colour", training))
        model.fit(training.values(), training, progress)
        model.save(staging / "model.npz")

        run = verify(model, mosaic, simulator=simulator, progress=progress)
        labels = upsample_results(model.design, run.winners, truth.shape)
        scores = Evaluation.of(model.design.class_names, labels, truth)

        Image.fromarray(mosaic).save(staging / "mosaic.png")
        write_surface(staging / "surface")
        write_labels(staging / "truth.png", truth)
        write_labels(staging / "labels.png", labels)
        draw_demo_image(mosaic, truth, labels, scores).save(staging / "demo.png")
        progress("Writing Verilog", 0, None)
        export_core(model, staging / "verilog")
    return DemoResult(run, scores, truth.size)
