"""`ramscan simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .common.options import Bits, ModelFile, Simulator, SimulatorOption, refuse_options

if TYPE_CHECKING:
    from ..sim import CircuitRun


def simulate(
    model_file: ModelFile,
    image: Annotated[
        Path,
        typer.Argument(metavar="IMAGE", help="The image, or the table or .npy file of samples."),
    ],
    vcd: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write waveforms here. Use a small image: they are big."),
    ] = None,
    bits: Bits = None,
    simulator: SimulatorOption = Simulator.compiled,
) -> None:
    """Run the circuit on an image or on samples, and compare every response with the model's.

    A mismatch names its position, its class and both values, and the exit status is 1.
    """
    from ..golden import AdaptiveWindow
    from ..support.files import refuse_overwriting
    from ..workflows import simulate_file
    from .common.progress import show_progress

    model = AdaptiveWindow.load(model_file)
    if not model.design.input.is_image:
        refuse_options("is for images, and this model classifies samples", bits=bits)
    refuse_overwriting([vcd] if vcd else [], [model_file])
    with show_progress() as progress:
        run, count = simulate_file(
            model, image, bits=bits, simulator=simulator.value, vcd=vcd, progress=progress
        )
    print_run(run, count, "pixels" if model.design.input.is_image else "samples")
    if vcd:
        print(f"Wrote {vcd}")


def print_run(run: CircuitRun, count: int, unit: str = "pixels") -> None:
    """Report a run that `verify` has passed."""
    print(f"Simulated {count:,} {unit} in {run.clocks:,} clocks ({run.seconds:.2f} s)")
    print(f"All {run.responses.size:,} responses equal the golden model's: 0 mismatches")
