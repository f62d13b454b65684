"""`ramscan demo`."""

from pathlib import Path
from typing import Annotated

import typer

from .common.options import Simulator, SimulatorOption
from .simulate import print_run


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The output directory.")
    ] = Path("ramscan-demo"),
    simulator: SimulatorOption = Simulator.compiled,
) -> None:
    """Train on three colour photographs, verify the circuit, and write images and Verilog.

    The model learns the top half of each photograph. A mosaic of the bottom halves then streams
    through the circuit. If any response differs from the model's, the exit status is 1.
    """
    from ..workflows import run_demo
    from .common.progress import show_progress

    with show_progress() as progress:
        run, scores, pixel_count = run_demo(output, simulator=simulator.value, progress=progress)
    names = scores.classes
    print(f"Trained on the top halves of {len(names)} photographs: {', '.join(names)}")
    print_run(run, pixel_count)
    accuracy = f"{scores.accuracy:.1%} of all pixels, borders included"
    print(f"Accuracy on a mosaic of the bottom halves: {accuracy}")
    print(f"Wrote {output / 'demo.png'}, {output / 'model.npz'} and {output / 'verilog'}")
