"""Mappings: which of a design's inputs address each RAM."""

from collections import Counter
from collections.abc import Sequence
from itertools import batched

import numpy as np

from ...support.errors import InputError

Tuples = tuple[tuple[int, ...], ...]


def draw_random_mapping(
    groups: Sequence[Sequence[int]], tuple_size: int, seed: int, tuple_count: int | None
) -> Tuples:
    """Shuffle each group of input indices, and split it into tuples.

    With `tuple_count`, repeat that until there are enough tuples, and discard the excess.
    """
    generator = np.random.default_rng(seed)
    tuples: list[tuple[int, ...]] = []
    while len(tuples) < (tuple_count or 1):
        for group in groups:
            order = [group[index] for index in generator.permutation(len(group)).tolist()]
            tuples += batched(order, tuple_size, strict=False)
    return tuple(tuples[:tuple_count])


def check_mapping(mapping: Tuples, input_count: int, required_inputs: Sequence[int]) -> None:
    """Check the indices in `mapping`. Each of `required_inputs` must occur exactly once."""
    if not mapping or not all(mapping):
        raise InputError("mapping has an empty tuple" if mapping else "mapping has no tuples")
    uses = Counter(index for members in mapping for index in members)
    if (highest := max(uses)) >= input_count:
        raise InputError(f"a mapping's inputs are from 0 to {input_count - 1}, not {highest}")
    for index in required_inputs:
        if uses[index] != 1:
            raise InputError(
                f"mapping must use each of the {len(required_inputs)} inputs once unless rams is "
                f"given, but uses input {index} {uses[index]} times"
            )
