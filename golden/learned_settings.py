"""What a model stores beside its tables, as validated attributes of an `Engine`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..support.checks import check_integer, to_array
from ..support.errors import InputError
from .decision import REJECT_SCALE
from .design import Design

MAX_ALARM_COUNT = (1 << 16) - 1
# In the order in which they are written to a circuit.
LEARNED_SETTINGS = "levels", "offsets", "alarm_count", "bleach", "reject"


class LearnedSetting[Value]:
    """A descriptor that validates each assigned value with `check`, then calls `_store_setting`."""

    def __init__(self, check: Callable[[Design, Any], Value]) -> None:
        self._check, self.__doc__ = check, check.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, engine: Any, owner: type | None = None) -> Value:
        return getattr(engine, f"_{self._name}", self)  # type: ignore[arg-type]

    def __set__(self, engine: Any, value: ArrayLike) -> None:
        engine._store_setting(self._name, self._check(engine.design, value))


def check_bleach(design: Design, threshold: int) -> int:
    """0 sums the counters. Above 0, a response counts the RAMs at or above this value."""
    threshold = check_integer("bleach", threshold, 0, design.counter_max)
    if threshold and not design.has_counts:
        raise InputError(f"only counts can be bleached, and these tables are {design.table_kind}")
    return threshold


def check_reject(design: Design, threshold: int) -> int:
    """0 is off. From 1 to 255, a confidence of at most `reject` / 256 gives `UNKNOWN`."""
    return check_integer("reject", threshold, 0, REJECT_SCALE - 1)


def check_alarm_count(design: Design, count: int) -> int:
    """A core raises its alarm at this many results in a frame that are not class 0. 0 is off."""
    return check_integer("alarm_count", count, 0, MAX_ALARM_COUNT)


def check_offsets(design: Design, offsets: ArrayLike) -> NDArray[np.int32]:
    """The bias that the decision adds to each class's response."""
    return _check_integers("offsets", offsets, design.class_count, range(design.offset_max + 1))


def check_thresholds(design: Design, thresholds: ArrayLike) -> NDArray[np.int32]:
    """The thresholds that `fit` learns: of the encoder's `quantile` planes, or of the features."""
    count, allowed = design.input.threshold_count, design.input.threshold_range
    return _check_integers("levels", thresholds, count, allowed)


def freeze_array(values: ArrayLike) -> NDArray[np.int32]:
    """Return a read-only copy of `values`, since an in-place edit would not reach a circuit."""
    array = np.array(values, np.int32)
    array.flags.writeable = False
    return array


def _check_integers(name: str, values: ArrayLike, count: int, allowed: range) -> NDArray[np.int32]:
    array = to_array(name, values)
    if array.shape != (count,):
        raise InputError(f"{name} must be a list of {count} integers, not shaped {array.shape}")
    subject = f"each of {name}"
    return freeze_array([check_integer(subject, value, allowed[0], allowed[-1]) for value in array])
