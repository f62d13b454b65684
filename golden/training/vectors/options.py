"""The settings of training on feature vectors."""

from dataclasses import dataclass
from typing import Any

from ....support.checks import check_choice, check_integer
from ....support.errors import InputError
from ...design import MAX_COUNTER_BITS, MAX_TUPLE_SIZE, MAX_WINDOW_PIXELS, TABLE_KINDS, Design
from ...settings.features import MAX_STEPS

MAPPINGS = "shared", "per_class", "random"
_MAXIMA = {
    "tuple_size": MAX_TUPLE_SIZE,
    "rams": MAX_WINDOW_PIXELS,
    "weight_bits": MAX_COUNTER_BITS,
    "thermometer_bits": MAX_STEPS,
    "max_luts": 1 << 30,
}


@dataclass(frozen=True)
class SampleOptions:
    """The parameters of `RamClassifier`, where None means the default.

    `classes` is a count or the names, or None for regression.
    """

    classes: Any = None
    table_kind: str = "weights"
    mapping: str | None = None
    tuple_size: int | None = None
    rams: int | None = None
    weight_bits: int | None = None
    thermometer_bits: int | None = None
    shape: tuple[int, ...] | None = None
    shift: int = 1
    bleach: int | str = "auto"
    design: Design | None = None
    max_luts: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, maximum in _MAXIMA.items():
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = check_integer(name, value, 1, maximum)
        check_integer("shift", self.shift, 0, 8)
        check_choice("table kind", self.table_kind, TABLE_KINDS)
        if self.mapping is not None:
            check_choice("mapping", self.mapping, MAPPINGS)
        if self.design and self.max_luts:
            raise InputError("`design=` fixes the circuit's size, so it excludes `max_luts=`")
        if self.design:
            vars(self)["table_kind"] = self.design.table_kind
        elif self.table_kind != "weights" and (self.max_luts or self.mapping in MAPPINGS[:2]):
            raise InputError(
                f'`max_luts=` and learned mappings need "weights", not {self.table_kind}'
            )
        if self.max_luts and self.mapping == "random":
            raise InputError('`max_luts=` needs a learned mapping, not "random"')

    @property
    def is_per_class(self) -> bool:
        """Tables in logic are smallest with a mapping for each class. Regression has one output."""
        if self.design:
            return self.design.per_class
        is_default = self.mapping is None and self.max_luts is not None
        return self.classes is not None and (is_default or self.mapping == "per_class")
