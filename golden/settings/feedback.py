"""Response feedback: a histogram of the responses joins the window's pixels as input."""

from typing import Annotated

from ...support.validation import require_integer, require_name, settings_class


@settings_class
class Feedback:
    """How the histogram's loop is run while scanning; see docs/feedback.md.

    Args:
        mode: `settle` starts each position with empty bars and steps until they stop changing.
            `carry` takes one step at each position, with the bars of an earlier one.
        delay: for `carry`, how many positions earlier in the same row, 1 to 1024.
        max_steps: for `settle`, the maximum step count, 1 to 127.
    """

    mode: Annotated[str, require_name("feedback mode", ["settle", "carry"])] = "settle"
    delay: Annotated[int, require_integer(1, 1024)] = 16
    max_steps: Annotated[int, require_integer(1, 127)] = 64
