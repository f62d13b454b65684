"""A board as an engine."""

from contextlib import ExitStack

from ...golden.design import Design, check_design
from ...support.progress import Progress
from .driver import CoreDriver
from .line import Line
from .link_port import LinkPort
from .session import DEFAULT_TIMEOUT, Session


class LinkDriver(CoreDriver):
    """The core on a line, with the tables that it holds. Close it after use.

    `plan.hardware` is what the board reports, and `design.table_kind` is its tables' kind.
    """

    port: LinkPort

    def __init__(
        self,
        line: Line,
        design: Design,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        progress: Progress | None = None,
    ) -> None:
        with ExitStack() as on_failure:
            on_failure.callback(line.close)
            check_design(design)
            port = LinkPort(Session(line, timeout), design, progress)
            super().__init__(port.plan, port, progress)
            self.design = design.replace(table_kind=self.registers.read_table_kind())
            on_failure.pop_all()

    def _require_learning(self) -> None:
        self.port.require_streams()
        super()._require_learning()
