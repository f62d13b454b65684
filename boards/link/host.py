"""The host's end of the link."""

from contextlib import ExitStack
from os import PathLike

from ...golden.design import Design
from ...golden.engine import Engine, Model, get_model
from ...support.errors import InputError
from ...support.progress import Progress
from ..host.line import LinkError, SerialLine
from ..host.link_driver import LinkDriver
from ..host.session import DEFAULT_TIMEOUT
from ..protocol.records import DEFAULT_BAUD

__all__ = ["DEFAULT_BAUD", "LinkDriver", "LinkError", "connect"]


def connect(
    port: str | PathLike[str],
    source: Model | Design,
    *,
    baud: int = DEFAULT_BAUD,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> LinkDriver:
    """Return the board on serial `port` as an engine. Close it after use.

    Args:
        source: a model, whose tables and thresholds replace the board's; or a design, which
            leaves them as they are.
        timeout: the maximum time without progress, in seconds.

    Raises:
        InputError: if the bitstream was built for another design.
        LinkError: now or later, if the board cannot be reached.
    """
    source = source if isinstance(source, Design) else get_model(source)
    design = source.design if isinstance(source, Engine) else source
    with ExitStack() as on_failure:
        board = LinkDriver(SerialLine(port, baud), design, timeout=timeout, progress=progress)
        on_failure.callback(board.close)
        if isinstance(source, Engine):
            board.load_model(source)
        elif board.design.table_kind != design.table_kind:
            raise InputError(
                f"the board's tables are {board.design.table_kind} and the design's are "
                f"{design.table_kind}; connect with a model to replace them"
            )
        on_failure.pop_all()
    return board
