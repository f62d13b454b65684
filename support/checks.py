"""Validation of function arguments."""

import difflib
import reprlib
from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError


def check_integer(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an int from `low` to `high` inclusive."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        value_text = int(value) if isinstance(value, np.integer) else reprlib.repr(value)
        raise InputError(f"{name} must be an integer from {low} to {high}, not {value_text}")
    return int(value)


def to_array(name: str, value: ArrayLike) -> NDArray[Any]:
    """Return `value` as an array of real numbers or booleans."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} must be a rectangular array") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be an array of numbers, not {reprlib.repr(value)}")
    return array


def has_nan(values: NDArray[Any]) -> bool:
    return bool(values.dtype.kind == "f" and values.size and np.isnan(values.max()))


def refuse_nan_pixels(image: NDArray[Any]) -> None:
    if has_nan(image):
        raise InputError("the image has NaN pixels")


def check_choice(subject: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is in `choices`, or raise an error that suggests the closest match."""
    if isinstance(value, str) and value in choices:
        return value
    nearest = difflib.get_close_matches(str(value), choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    raise InputError(f"unknown {subject} {reprlib.repr(value)}; {hint}")
