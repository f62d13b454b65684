"""Options of the circuit that never change its results."""

from typing import Annotated, Any

from ...support.errors import InputError
from ...support.validation import (
    BOOLEAN,
    require_integer,
    require_member,
    require_name,
    settings_class,
)
from .features import MAX_FEATURES

MAX_FRAME_SIDE = (1 << 20) - 1
OUTPUTS = ("responses", "labels", "full", "overlay")


def _require_power_of_two(maximum: int) -> Any:
    return require_member(
        (1 << shift for shift in range(maximum.bit_length())), f"a power of two, up to {maximum}"
    )


@settings_class
class Hardware:
    """How a design is built. Model files store the options under these names.

    Args:
        max_width, max_height: the largest frame, and the frame size at power-up.
        read_latency: clock cycles from a RAM's address to its data. 2 leaves room for a block RAM's
            output register, and pipelines the multipliers; 1 saves flip-flops at a lower frequency.
        lanes: pixels per clock cycle, a power of two.
        fold: clock cycles per window, a power of two. That many tuples share each RAM.
        learning: whether the circuit can increment its counters. Tables load either way.
        output: "responses" gives every response beside the winner; "labels" the winner alone;
            "full" a label for every input pixel; "overlay" that label beside its pixel.
        constant_tables: whether the tables are constants in logic, which cannot be changed.
        beat_features: for samples, the features in each beat. By default it is all of them.
        inspection: whether the core has offsets, counts of labels, the alarm and endless images.
    """

    max_width: Annotated[int, require_integer(1, MAX_FRAME_SIDE)] = 1920
    max_height: Annotated[int, require_integer(1, MAX_FRAME_SIDE)] = 1080
    read_latency: Annotated[int, require_integer(1, 3)] = 2
    lanes: Annotated[int, _require_power_of_two(16)] = 1
    fold: Annotated[int, _require_power_of_two(1024)] = 1
    learning: Annotated[bool, BOOLEAN] = True
    output: Annotated[str, require_name("output", OUTPUTS)] = "responses"
    constant_tables: Annotated[bool, BOOLEAN] = False
    beat_features: Annotated[int, require_integer(1, MAX_FEATURES)] | None = None
    inspection: Annotated[bool, BOOLEAN] = True

    def __post_init__(self) -> None:
        if self.lanes > 1 and self.fold > 1:
            raise InputError("lanes adds RAMs and fold removes them; set only one above 1")

    def get_explicit_options(self) -> dict[str, Any]:
        """Return the options that were passed, even at their defaults. A build picks the rest."""
        return {name: getattr(self, name) for name in vars(self)["_explicit_fields"]}

    def replace(self, **changes: Any) -> Hardware:
        """Return a copy with the options in `changes`."""
        return Hardware(**self.get_explicit_options() | changes)
