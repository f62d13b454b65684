"""The `Port` interface that every simulator implements."""

from abc import abstractmethod

from ..boards.host.port import Port
from ..hdl.core.beats import Beats
from ..hdl.plan import CorePlan
from ..support.errors import ToolError


class HungError(ToolError):
    def __init__(self) -> None:
        super().__init__("the simulated circuit stopped answering")


class SimulatedPort(Port):
    """`stalls` is the fraction of cycles in which each end of the stream is idle, at random."""

    def __init__(self, plan: CorePlan, stalls: float) -> None:
        self.plan, self.stalls = plan, stalls
        self.timeout_clocks = plan.timeout_clocks

    @property
    @abstractmethod
    def clocks(self) -> int:
        """Clock cycles simulated so far."""

    @abstractmethod
    def reset_core(self) -> None:
        """Assert the reset for one clock cycle."""

    @abstractmethod
    def drain_output(self, clocks: int) -> Beats:
        """Run `clocks` more cycles, and return the output beats."""
