"""The dot-pattern paper's comparison of texture operators, with its figures."""

from ...golden.dots import experiment
from ...golden.dots.textures import LAYOUTS
from ...media.directories import AnyPath
from ...media.drawing import dot_figures
from ...support.files import stage_directory
from ...support.progress import Progress, ignore_progress


def run_dot_experiment(
    output_directory: AnyPath | None = None, *, seed: int = 0, progress: Progress = ignore_progress
) -> dict[str, experiment.Comparison]:
    """Compare the operators on each layout of dots. Figures 1 to 3 go to `output_directory`."""
    results = {layout: experiment.compare_operators(layout, seed, progress) for layout in LAYOUTS}
    if output_directory:
        with stage_directory(output_directory) as staging:
            dot_figures.draw_stage_figure().save(staging / "figure1-stages.png")
            dot_figures.draw_pattern_figure().save(staging / "figure2-patterns.png")
            dot_figures.draw_segmentation_figure(results).save(
                staging / "figure3-segmentations.png"
            )
    return results
