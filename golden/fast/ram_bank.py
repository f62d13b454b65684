"""Reading and incrementing the tables at the addresses of many windows."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...support.bands import split_into_bands
from ...support.bit_depth import Pixels
from ..arrays.labels import Labels, Positions
from ..arrays.tables import Responses, Tables, check_tables
from ..design import Design
from . import kernels
from .lookups import pack_tables, sum_rows
from .windows import RasterWindows, SelectedWindows, Windows

_BAND_BITS = 1 << 26


class RamBank:
    """A snapshot of the tables, packed for lookup at one bleaching threshold."""

    def __init__(self, design: Design, tables: Tables, bleach: int) -> None:
        self.design = design
        self.maxima = compute_max_response(design, tables, bleach)
        self.tables = pack_tables(tables, bleach, self.maxima, design.counter_bits)

    def compute_responses(self, windows: Windows, out: Responses | None = None) -> Responses:
        """Return the (windows, classes) responses, in `out` if it is given."""
        shape = windows.count, self.design.class_count
        responses = np.empty(shape, np.int32) if out is None else out

        def process_part(part: range) -> None:
            for block, addresses in windows.iter_blocks(part):
                count = block.stop - block.start
                sum_rows(self.tables, addresses, 0, responses, block.start, count)

        windows.run_parallel(windows.count, process_part)
        return responses


def learn_image(
    design: Design,
    tables: NDArray[np.integer],
    pixels: Pixels,
    label: int,
    corners: Positions | None,
    limit: int,
) -> None:
    """Learn every window of `pixels`, or those at `corners`, encoding a band at a time."""
    rows, columns = design.window_shape(pixels.shape)
    height = _BAND_BITS // (columns * design.input.plane_count)
    for band, windows in split_into_bands(range(rows), height, design.input.window_footprint[0]):
        if corners is None:
            bits = design.input.encode_bits(pixels[band])
            learn_windows(tables, RasterWindows(design, bits), label, limit)
            continue
        inside = corners[(corners[:, 0] >= windows.start) & (corners[:, 0] < windows.stop)]
        if len(inside):
            bits = design.input.encode_bits(pixels[band])
            starts = (inside[:, 0] - windows.start) * bits.shape[2] + inside[:, 1]
            learn_windows(tables, SelectedWindows(design, bits, starts), label, limit)


def learn_patterns(design: Design, tables: Tables, patterns: Pixels, labels: Labels) -> None:
    """Learn the one window of each pattern or, with pooling, all its windows."""
    if design.pooling:
        for pattern, label in zip(patterns, labels.tolist(), strict=True):
            learn_image(design, tables, pattern, label, None, design.counter_max)
        return
    bits = design.input.encode_bits(patterns)
    for label in np.unique(labels).tolist():
        starts = np.flatnonzero(labels == label) * math.prod(design.window)
        learn_windows(tables, SelectedWindows(design, bits, starts), label, design.counter_max)


def learn_windows(tables: NDArray[np.integer], windows: Windows, label: int, limit: int) -> None:
    """Increment class `label`'s counters in place. Threads take disjoint RAMs, so none race."""
    bar_addresses = _compute_training_bar_addresses(windows.design)[label]

    def process_part(part: range) -> None:
        rams = slice(part.start, part.stop)
        for block, addresses in windows.iter_blocks(range(windows.count), rams):
            if windows.design.feedback:
                addresses |= bar_addresses[rams, None].astype(addresses.dtype)
            count = block.stop - block.start
            kernels.increment_counters(tables[rams], label, limit, addresses, count)

    windows.run_parallel(len(tables), process_part)


@lru_cache(maxsize=8)
def _compute_training_bar_addresses(design: Design) -> NDArray[np.uint16]:
    """Return the (classes, tuples) address bits set in training by each class's full bar."""
    addresses = np.zeros((design.class_count, design.tuple_count), np.uint16)
    for ram, members in enumerate(design.mapping if design.feedback else ()):
        for bit, input_index in enumerate(members):
            if position := design.locate_bar_input(input_index):
                addresses[position[0], ram] |= 1 << bit
    return addresses


def compute_max_response(design: Design, tables: Tables, bleach: int) -> Responses:
    """Return each class's maximum response to one window: the sum of its RAMs' maxima."""
    maxima = kernels.find_max_counters(tables)
    if maxima.max() > design.counter_max:  # users may edit the tables in place
        check_tables(design, tables)
    return (maxima >= bleach if bleach else maxima).sum(axis=0, dtype=np.int32)
