"""Windows of an image, turned into RAM addresses a cache-sized block at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...support.bit_depth import Pixels
from ...support.threads import run_parallel
from ..design import Design
from . import kernels
from .planes import flatten_padded

Addresses = NDArray[np.uint8] | NDArray[np.uint16]
_BLOCK_ADDRESSES = 1 << 20


class Windows(ABC):
    """An indexed sequence of windows over bits shaped (planes, ..., rows, columns)."""

    def __init__(self, design: Design, count: int, bits: Pixels, transposed: bool = False) -> None:
        self.design = design
        self.count = count
        planes, rows, columns, self._masks = _locate_inputs(design)
        if transposed:
            rows, columns = columns, rows
        self._offsets = (planes * bits[0].size + rows * bits.shape[-1] + columns).astype(np.uint64)

    def compute_addresses(self) -> NDArray[np.uint16]:
        """Return all the addresses, shaped (tuples, windows)."""
        result = np.empty((self.design.tuple_count, self.count), np.uint16)

        def process_part(part: range) -> None:
            for block, addresses in self.iter_blocks(part):
                result[:, block] = addresses[:, : block.stop - block.start]

        self.run_parallel(self.count, process_part)
        return result

    def iter_blocks(
        self, part: range, rams: slice = slice(None)
    ) -> Iterator[tuple[slice, Addresses]]:
        """Yield each block's window indices and its (tuples, windows + padding) addresses.

        Bar bits are 0. The array is reused for the next block.
        """
        offsets, masks = self._offsets[rams], self._masks[rams]
        size = max(1, min(len(part), max(_BLOCK_ADDRESSES // len(masks), 256)))
        address_type = np.uint8 if self.design.tuple_size <= 8 else np.uint16
        addresses: Any = np.empty((len(masks), size + kernels.PADDING), address_type)
        for first in part[::size]:
            block = slice(first, min(first + size, part.stop))
            self._fill_addresses(block, offsets, masks, addresses)
            yield block, addresses

    def run_parallel(self, item_count: int, function: Callable[[range], None]) -> None:
        """Run `function` on parts of `range(item_count)`, with threads if the load justifies it."""
        run_parallel(self.count * self.design.tuple_count, item_count, function)

    @abstractmethod
    def _fill_addresses(
        self, block: slice, offsets: NDArray[Any], masks: NDArray[Any], addresses: Addresses
    ) -> None: ...


class RasterWindows(Windows):
    """All windows of an image, in raster order or, `by_column`, down each column in turn."""

    def __init__(self, design: Design, bits: Pixels, by_column: bool = False) -> None:
        self.shape = bits.shape[1] - design.window[0] + 1, bits.shape[2] - design.window[1] + 1
        if by_column:
            bits, self.shape = bits.swapaxes(-1, -2), self.shape[::-1]
        self._stride = bits.shape[2]
        self._bits = flatten_padded(bits)
        super().__init__(design, self.shape[0] * self.shape[1], bits, by_column)

    def _fill_addresses(
        self, block: slice, offsets: NDArray[Any], masks: NDArray[Any], addresses: Addresses
    ) -> None:
        first, count = block.start, block.stop - block.start
        kernels.compute_raster_addresses(
            self._bits, offsets, masks, self._stride, self.shape[1], first, count, addresses
        )


class SelectedWindows(Windows):
    """The windows whose top-left corners are at `starts` in a flattened plane."""

    def __init__(self, design: Design, bits: Pixels, starts: NDArray[np.int64]) -> None:
        self._bits = np.ascontiguousarray(bits).reshape(-1)
        self._bits.flags.writeable = False  # so that Numba compiles for one array type
        self._starts = starts.astype(np.uint64)
        super().__init__(design, len(starts), bits)

    def _fill_addresses(
        self, block: slice, offsets: NDArray[Any], masks: NDArray[Any], addresses: Addresses
    ) -> None:
        kernels.compute_scattered_addresses(
            self._bits, offsets, masks, self._starts[block], addresses
        )


@lru_cache(maxsize=8)
def _locate_inputs(design: Design) -> tuple[NDArray[Any], ...]:
    """Return plane, row and column of 16 inputs per tuple, and a mask of those in the window."""
    padded = np.array([members + (-1,) * (16 - len(members)) for members in design.mapping])
    in_window = (padded >= 0) & (padded < design.input.bit_count)
    positions = np.unravel_index(padded * in_window, (design.input.plane_count, *design.window))
    return *positions, (in_window @ (1 << np.arange(16))).astype(np.uint16)
