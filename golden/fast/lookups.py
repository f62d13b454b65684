"""Sums of table entries at many addresses, in the layout that suits the processor.

Both layouts vectorise a lookup: a 64-bit word packs several classes, or a byte shuffle serves
many windows.
"""

from typing import Any

import numpy as np
from numba import uint64
from numba.extending import overload

from ...support.sizes import ceil_div
from ..arrays.tables import Responses, Tables
from .kernels import Array, kernel
from .shuffles import LANES, RUN, can_shuffle, split_run, sum_run

# (groups of classes, RAMs, rows) words and bits per class, or (classes, RAMs, rows) bytes.
PackedTables = tuple[Array, int]


def pack_tables(tables: Tables, bleach: int, maxima: Responses, counter_bits: int) -> PackedTables:
    """Pack `tables` for `sum_rows`. `maxima` is the maximum response of each class."""
    (rams, rows, classes), field_bits = tables.shape, max(1, int(maxima.max()).bit_length())
    # Fields as wide as the highest response never carry into their neighbours.
    groups, shuffled_rows = ceil_div(classes, 64 // field_bits), max(rows, 256)
    is_shuffle_faster = rows <= 1024 and classes * shuffled_rows <= 4096 * groups
    if is_shuffle_faster and field_bits <= 16 and (bleach or counter_bits <= 8) and can_shuffle():
        counters = np.zeros((classes, rams, shuffled_rows), np.uint8)
        counters[..., :rows] = np.moveaxis(tables >= bleach if bleach else tables, 2, 0)
        return counters, 8
    words = np.zeros((groups, rams, rows), np.uint64)
    _pack_words(tables, bleach, field_bits, words)
    return words, field_bits


@kernel
def sum_rows(
    tables: PackedTables, addresses: Array, offset: int, responses: Array, first: int, count: int
) -> None:
    """Fill `count` rows of `responses` from `first` on, by `addresses` from `offset` on."""
    _sum_entries(tables[0], tables[1], addresses, offset, responses, uint64(first), count)


def _sum_words(
    tables: Array,
    bits: int,
    addresses: Array,
    offset: int,
    responses: Array,
    first: int,
    count: int,
) -> None:
    per_word, field_mask = 64 // bits, uint64((1 << bits) - 1)
    sums = np.empty(count, np.uint64)
    for group in range(len(tables)):
        table, rams = tables[group], len(addresses)
        sums[:] = 0
        for ram in range(0, rams - 3, 4):
            t0, t1, t2, t3 = table[ram], table[ram + 1], table[ram + 2], table[ram + 3]
            a0, a1 = addresses[ram, offset:], addresses[ram + 1, offset:]
            a2, a3 = addresses[ram + 2, offset:], addresses[ram + 3, offset:]
            for x in range(uint64(count)):
                sums[x] += t0[a0[x]] + t1[a1[x]] + t2[a2[x]] + t3[a3[x]]
        for ram in range(rams - rams % 4, rams):
            t0, a0 = table[ram], addresses[ram, offset:]
            for x in range(uint64(count)):
                sums[x] += t0[a0[x]]
        for label in range(group * per_word, min(responses.shape[1], (group + 1) * per_word)):
            shift = uint64(label % per_word * bits)
            for x in range(uint64(count)):
                responses[first + x, uint64(label)] = (sums[x] >> shift) & field_mask


def _sum_bytes(
    tables: Array,
    bits: int,
    addresses: Array,
    offset: int,
    responses: Array,
    first: int,
    count: int,
) -> None:
    classes, rams, rows = tables.shape
    buffer = np.empty((2 + 2 * rams) * RUN + LANES, np.uint8)
    buffer = buffer[-np.int64(buffer.ctypes.data) % LANES :]  # no vector then spans two cache lines
    sums, split = buffer[: 2 * RUN].view(np.uint16), buffer[2 * RUN :]
    for run_start in range(0, count, RUN):
        run, start = uint64(min(RUN, count - run_start)), first + uint64(run_start)
        split_run(addresses, offset + run_start, (run + uint64(LANES - 1)) // uint64(LANES), split)
        for label in range(uint64(classes)):
            if rows == 256:
                sum_run(tables[label], 256, split, sums)
            elif rows == 512:
                sum_run(tables[label], 512, split, sums)
            else:
                sum_run(tables[label], 1024, split, sums)
            for x in range(run):
                responses[start + x, label] = sums[x]


def _sum_entries(*arguments: Any) -> None:
    """Dispatch to `_sum_words` or `_sum_bytes` by the tables' dtype. For use in kernels only."""


@overload(_sum_entries, strict=False, jit_options={"error_model": "numpy"})
def _choose_sum(tables: Any, *others: Any) -> Any:
    return _sum_bytes if tables.dtype.bitwidth == 8 else _sum_words


@kernel
def _pack_words(tables: Array, bleach: int, field_bits: int, words: Array) -> None:
    per_word = 64 // field_bits
    for ram in range(len(tables)):
        for label in range(tables.shape[2]):
            out, shift = words[label // per_word, ram], uint64(label % per_word * field_bits)
            for address in range(uint64(tables.shape[1])):
                counter = tables[ram, address, uint64(label)]
                out[address] |= uint64(counter >= bleach if bleach else counter) << shift
