"""The tables of counters, and the responses that they give."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.checks import to_array
from ...support.errors import InputError
from ..design import Design

Tables = NDArray[np.uint16]
Responses = NDArray[np.int32]


class Settling(NamedTuple):
    """The final state of the feedback loop at each window position."""

    responses: Responses
    steps: NDArray[np.uint8]
    unsettled: NDArray[np.bool_]  # the bars were still changing at the step limit


def check_tables(design: Design, tables: ArrayLike) -> Tables:
    """Return `tables` as valid counters for `design`, copied only if their dtype differs."""
    array = to_array("tables", tables)
    if array.shape != design.table_shape:
        raise InputError(f"tables must be shaped {design.table_shape}, not {array.shape}")
    if array.dtype.kind == "f" or array.min() < 0 or array.max() > design.counter_max:
        raise InputError(
            f"tables of {design.counter_bits}-bit counters hold integers from 0 to "
            f"{design.counter_max}, not {array.dtype} from {array.min()} to {array.max()}"
        )
    if design.per_class:
        owners = np.arange(design.tuple_count)[:, None] % design.class_count
        if len(foreign := np.argwhere(array.any(axis=1) & (owners != range(design.class_count)))):
            tuple_index, class_index = foreign[0]
            raise InputError(
                f"with per_class, tuple {tuple_index} belongs to class {owners[tuple_index, 0]}, "
                f"but tables has non-zero counters there for class {class_index}"
            )
    return np.ascontiguousarray(array, np.uint16)
