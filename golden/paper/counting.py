"""Section IV: counting the mappings that are blind to a test pattern.

A window learned two patterns. Of the test pattern's pixels, `first` agree with the first pattern
only, `second` with the second only, and `both` with both. A mapping is blind, giving the maximum
response, when no tuple has pixels from both exclusive areas.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import permutations
from math import comb, factorial

import numpy as np
from numpy.typing import NDArray

from ...support.checks import check_integer
from ...support.errors import InputError

MAX_COUNTED_PIXELS = 1024
MAX_ENUMERATED_PIXELS = 9


def blind_mappings(first: int, second: int, both: int, tuple_size: int) -> int:
    """Count the blind mappings among all (first + second + both)!."""
    tuple_count = _count_tuples(first, second, both, tuple_size, MAX_COUNTED_PIXELS)
    within = [comb(count * tuple_size, first) for count in range(tuple_count + 1)]
    placements = 0
    for used in range(tuple_count + 1):
        # By inclusion-exclusion, the ways that the first area touches each of `used` tuples.
        touching = sum((-1) ** j * comb(used, j) * within[used - j] for j in range(used + 1))
        placements += (
            comb(tuple_count, used) * touching * comb((tuple_count - used) * tuple_size, second)
        )
    return placements * factorial(first) * factorial(second) * factorial(both)


def blind_probability(first: int, second: int, both: int, tuple_size: int) -> Fraction:
    """Return the exact probability that a random mapping is blind."""
    return Fraction(
        blind_mappings(first, second, both, tuple_size), factorial(first + second + both)
    )


def compute_paper_terms(first: int, second: int, both: int, tuple_size: int) -> list[int]:
    """Evaluate the paper's expression for each way to pad the exclusive areas to full tuples.

    The first term is a lower bound on `blind_mappings`, and the sum an upper bound.
    """
    tuple_count = _count_tuples(first, second, both, tuple_size, MAX_COUNTED_PIXELS)
    return [
        comb(both, d1) * comb(both - d1, d2)
        * factorial(first + d1) * factorial(second + d2) * factorial(both - d1 - d2)
        * comb(tuple_count, (first + d1) // tuple_size)
        * comb(tuple_count - (first + d1) // tuple_size, (second + d2) // tuple_size)
        for d1 in range(-first % tuple_size, both + 1, tuple_size)
        for d2 in range(-second % tuple_size, both - d1 + 1, tuple_size)
    ]  # fmt: skip


def enumerate_blind_mappings(first: int, second: int, both: int, tuple_size: int) -> int:
    """Compute `blind_mappings` by brute force, for a window of at most 9 pixels."""
    tuple_count = _count_tuples(first, second, both, tuple_size, MAX_ENUMERATED_PIXELS)
    lowest, highest = _compute_tuple_extremes(tuple_count, tuple_size)
    # The first area has the lowest pixel indices and the second the highest.
    touches_both = (lowest < first) & (highest >= first + both)
    return int(np.count_nonzero(~touches_both.any(axis=0)))


def iter_small_cases() -> Iterator[tuple[int, int, int, int]]:
    """Yield (first, second, both, tuple_size) for every split of 6, 8 or 9 pixels."""
    for pixels, tuple_size in (6, 2), (6, 3), (8, 2), (8, 4), (9, 3):
        for first in range(pixels + 1):
            for second in range(pixels - first + 1):
                yield first, second, pixels - first - second, tuple_size


@lru_cache(maxsize=1)
def _compute_tuple_extremes(
    tuple_count: int, tuple_size: int
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return the (tuples, mappings) minimum and maximum pixel index in each tuple."""
    orders = b"".join(map(bytes, permutations(range(tuple_count * tuple_size))))
    members = np.frombuffer(orders, np.uint8).reshape(-1, tuple_count, tuple_size).T.copy()
    return members.min(axis=0), members.max(axis=0)


def _count_tuples(first: int, second: int, both: int, tuple_size: int, limit: int) -> int:
    areas = sum(check_integer("an area", area, 0, limit) for area in (first, second, both))
    pixels = check_integer("the window's size", areas, 1, limit)
    if pixels % check_integer("tuple_size", tuple_size, 1, pixels):
        raise InputError(f"tuple_size {tuple_size} does not divide a window of {pixels} pixels")
    return pixels // tuple_size
