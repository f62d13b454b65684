"""Opens the engine that runs a model, and loads a model into a running board."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from os import PathLike
from pathlib import Path

from ..boards.protocol.records import DEFAULT_BAUD
from ..golden.engine import Engine, Model, get_model
from ..support.errors import InputError
from ..support.progress import Progress


def open_engine(
    model: Model,
    images: Iterable[Path] = (),
    *,
    simulator: str | None = None,
    port: str | PathLike[str] | None = None,
    baud: int = DEFAULT_BAUD,
    progress: Progress | None = None,
) -> AbstractContextManager[Engine]:
    """Return a context with `model` on the board at `port`, in `simulator`, or else in software.

    A simulated circuit with carry feedback is sized for the files `images`, as it cannot tile them.
    """
    model = get_model(model)
    if port is not None and simulator:
        raise InputError("give `port=` for a board or `simulator=` for a simulation, not both")
    if port is not None:
        from ..boards.link import connect

        return connect(port, model, baud=baud, progress=progress)
    if not simulator:
        return nullcontext(model)
    from ..media.formats.opening import read_header
    from ..sim.circuit import SimulatedCircuit, choose_hardware

    line_width = 0
    if (feedback := model.design.feedback) and feedback.mode == "carry":
        for image in images:
            with suppress(InputError, OSError):  # a bad file is reported when it is scanned
                line_width = max(line_width, *read_header(image).size)
    hardware = choose_hardware(model.design, line_width)
    return SimulatedCircuit.from_model(model, hardware, simulator=simulator, progress=progress)


def load_board(
    model: Model,
    port: str | PathLike[str],
    *,
    baud: int = DEFAULT_BAUD,
    width: int | None = None,
    height: int | None = None,
    endless: bool | None = None,
    progress: Progress | None = None,
) -> tuple[int, int] | None:
    """Load `model` into the board at `port`, with any settings of its external video.

    Returns the (width, height) of the frames that it expects, or None without external video.
    """
    from ..boards.host.line import SerialLine
    from ..boards.host.link_driver import LinkDriver

    model = get_model(model)
    with LinkDriver(SerialLine(port, baud), model.design, progress=progress) as board:
        board.check_model(model)
        if board.port.identity.streams and endless:
            raise InputError("`endless=True` is for video on the pins; scan takes `web=True`")
        if width is not None or height is not None:
            board.set_frame_size(width, height)
        if endless is not None:
            board.set_endless(endless)
        board.load_model(model)
        has_external_video = model.design.input.is_image and not board.port.identity.streams
        return board.registers.read_frame_size() if has_external_video else None
