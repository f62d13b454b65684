"""Verification of the simulated circuit against its model, on one file."""

from pathlib import Path

from ..golden import AdaptiveWindow
from ..media.directories import AnyPath
from ..media.formats.opening import require_one_frame
from ..media.images import FrameReader
from ..media.samples import read_samples
from ..sim import CircuitRun, verify
from ..support.files import refuse_overwriting
from ..support.progress import Progress, ignore_progress


def simulate_file(
    model: AdaptiveWindow,
    path: AnyPath,
    *,
    bits: int | None = None,
    simulator: str = "compiled",
    vcd: AnyPath | None = None,
    progress: Progress = ignore_progress,
) -> tuple[CircuitRun, int]:
    """Run `verify` on the image or samples in `path`; return the run and the number of inputs."""
    path, vcd = Path(path), None if vcd is None else Path(vcd)
    if not model.design.input.is_image:
        inputs = read_samples(path, model)
        input_count = len(inputs)
    else:
        require_one_frame(path)
        ((_, inputs),) = FrameReader([path], bits).read_model_frames(model, path)
        input_count = inputs.shape[0] * inputs.shape[1]
    refuse_overwriting([vcd] if vcd else [], [path])
    return verify(model, inputs, simulator=simulator, vcd=vcd, progress=progress), input_count
