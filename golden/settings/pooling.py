"""Pooling: responses are summed in cells, and then over a sliding box of cells."""

from typing import Annotated

from ...support.validation import require_integer, settings_class


@settings_class
class Pooling:
    """Sum pooling of the windows' responses; see docs/photographs.md.

    Args:
        stride: a cell is `stride` x `stride` windows. There is one result for each cell.
        box: a result is the sum of `box` x `box` cells.
    """

    stride: Annotated[int, require_integer(1, 64)]
    box: Annotated[int, require_integer(1, 64)]

    @property
    def side(self) -> int:
        """Side of the square of windows that one result sums."""
        return self.stride * self.box
