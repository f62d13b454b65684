"""A compiled circuit's signals as a VCD file."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_CLOCK_NS = 10


class Probe(NamedTuple):
    """A signal's location in the state. The clock has no `offset`."""

    path: list[str]
    offset: int | None
    bits: int


class Waveforms:
    """A VCD writer. Each sample is one clock cycle, and signals change on its rising edge."""

    def __init__(self, path: Path, probes: Sequence[Probe]) -> None:
        # Each signal's line is formatted once. A sample fills in digits and selects the lines.
        signals = sorted({(offset, bits) for _, offset, bits in probes if offset is not None})
        lines = [f"b{'?' * bits} {_get_vcd_id(offset)}\n" for offset, bits in signals]
        self._lines = np.frombuffer(bytearray("".join(lines), "ascii"), np.uint8)
        self._lengths = np.array([len(line) for line in lines])
        self._digits = np.flatnonzero(self._lines == ord("?"))
        self._span = slice(signals[0][0], signals[-1][0] + signals[-1][1] // 8 + 1)
        bit_indices = [
            8 * (offset - self._span.start) + np.arange(bits)[::-1] for offset, bits in signals
        ]
        self._bit_indices = np.concatenate(bit_indices)
        self._signal_starts = np.cumsum([0, *map(len, bit_indices[:-1])])
        self._time = 0
        self._file = path.open("wb")
        declarations = "\n".join(_format_declarations(probes, 0))
        self._file.write(f"$timescale 1 ns $end\n{declarations}\n$enddefinitions $end\n".encode())

    def write_sample(self, state: NDArray[np.uint8]) -> None:
        digits = np.unpackbits(state[self._span], bitorder="little")[self._bit_indices] + ord("0")
        changed = np.logical_or.reduceat(digits != self._lines[self._digits], self._signal_starts)
        self._lines[self._digits] = digits
        lines = self._lines[changed.repeat(self._lengths)].tobytes()
        rise_time, fall_time = self._time, self._time + _CLOCK_NS // 2
        self._file.write(b"#%d\n1!\n%b#%d\n0!\n" % (rise_time, lines, fall_time))
        self._time += _CLOCK_NS

    def close(self) -> None:
        self._file.close()


def _get_vcd_id(offset: int | None) -> str:
    return "!" if offset is None else f"{offset:x}"


def _format_declarations(probes: Sequence[Probe], depth: int) -> Iterator[str]:
    def get_scope_key(probe: Probe) -> tuple[bool, str]:
        return len(probe.path) > depth + 1, re.sub(r"\W", "_", probe.path[depth])

    for (is_module, name), members in groupby(sorted(probes, key=get_scope_key), get_scope_key):
        if is_module:
            yield f"$scope module {name} $end"
            yield from _format_declarations(list(members), depth + 1)
            yield "$upscope $end"
        else:
            for _, offset, bits in members:
                yield f"$var wire {bits} {_get_vcd_id(offset)} {name} $end"
