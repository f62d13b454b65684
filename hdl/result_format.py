"""The format of a core's output beats, shared by the circuit, the link and the hosts."""

from collections.abc import Collection
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np

from ..golden.design import Design
from ..support.sizes import ceil_power_of_two

UNSETTLED = 128  # added to the steps of a position whose bars were still changing


@dataclass(frozen=True)
class Field:
    """`count` consecutive integers of `size` bytes, of which the low `bits` are significant."""

    name: str
    size: int
    bits: int
    count: int = 1


@dataclass(frozen=True)
class ResultFormat:
    """A beat is `lanes` results, and a result is its `fields`, the first lowest.

    The `label` comes first. Its `bits` are all ones for `UNKNOWN`, which is never a class index.
    """

    lanes: int
    fields: tuple[Field, ...]

    @classmethod
    def from_design(cls, design: Design, output: str, lanes: int) -> Self:
        label = Field("label", 1, design.class_count.bit_length())
        if output == "overlay":
            pixel = design.input.pixel_format
            return cls(lanes, (label, Field("pixel", pixel.field_bits // 8, pixel.bits)))
        if output != "responses":
            return cls(lanes, (label,))
        size = max(8, ceil_power_of_two(design.response_bits)) // 8
        responses = Field("responses", size, design.response_bits, design.class_count)
        has_settling = design.feedback and design.feedback.mode == "settle" and not design.pooling
        settling = [Field("settling", size, 8)] if has_settling else []
        return cls(lanes, (replace(label, size=size), responses, *settling))

    def __contains__(self, name: str) -> bool:
        return name in self.starts

    @cached_property
    def starts(self) -> dict[str, int]:
        """Each field's lowest bit in a result."""
        sizes = accumulate((8 * field.size * field.count for field in self.fields), initial=0)
        return dict(zip((field.name for field in self.fields), sizes, strict=False))

    @property
    def label_bits(self) -> int:
        return self.fields[0].bits

    @property
    def result_bits(self) -> int:
        return 8 * self.record.itemsize

    @property
    def beat_bits(self) -> int:
        """Width of `tdata`."""
        return self.lanes * self.result_bits

    @cached_property
    def record(self) -> np.dtype[np.void]:
        """The NumPy dtype of one result. Every field has a last axis; a pixel's is its bytes."""
        return np.dtype(
            [
                (name, "u1", (size,)) if name == "pixel" else (name, f"<u{size}", (count,))
                for name, size, _, count in map(astuple, self.fields)
            ]
        )

    def get_bit_indices(self, names: Collection[str]) -> list[int]:
        """Return the indices of the significant `tdata` bits of the fields `names`, by lane."""
        return [
            lane * self.result_bits + self.starts[field.name] + 8 * field.size * index + bit
            for lane in range(self.lanes)
            for field in self.fields
            if field.name in names
            for index in range(field.count)
            for bit in range(field.bits)
        ]
