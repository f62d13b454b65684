"""The interface between a host and a core."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hdl.core.beats import Beats
from ...support.errors import InputError, ToolError


class RefusedError(ToolError):
    """The core answered a register access with SLVERR."""

    def __init__(self, address: int) -> None:
        super().__init__(f"the core refused an access to its register at {address:#x}")


class OtherDesignError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "the circuit was built for another design or mapping than the model's; retrain "
            "with train `design=MODEL`, where MODEL is the one that the circuit was built from"
        )


class Port(ABC):
    """A core's register bus and its two streams."""

    @abstractmethod
    def write(self, address: int, values: ArrayLike) -> None:
        """Write each value in turn to one register."""

    @abstractmethod
    def read(self, address: int, count: int = 1) -> NDArray[np.uint32]:
        """Read one register `count` times."""

    @abstractmethod
    def stream_beats(self, beats: Beats, expected: int) -> Beats:
        """Send `beats`, which end with a complete line, and return `expected` output beats."""

    def batch_commands(self) -> AbstractContextManager[None]:
        """Return a context that may defer writes until the next read, or until it exits."""
        return nullcontext()

    def omit_responses(self) -> AbstractContextManager[None]:
        """Return a context in which `stream` may save bandwidth by returning zero responses."""
        return nullcontext()

    @abstractmethod
    def close(self) -> None: ...
