"""Encoders turn grey or RGB pixels into the planes of bits that the window sees."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from ...support.checks import check_choice, check_integer
from ...support.errors import InputError
from ...support.validation import (
    BOOLEAN,
    ONE_OR_MORE,
    parse_dataclass,
    require_integer,
    require_member,
    require_name,
    require_real,
    settings_class,
)

MAX_PLANES = 1024
THRESHOLD_RANGE = range(-512, 512)  # of the thresholds that training fits
# A channel is the sum of red, green and blue times these weights, shifted right by the last.
CHANNELS = {"luma": (5, 9, 2, 4), "red-green": (1, -1, 0, 0), "blue-green": (0, -1, 1, 0)}

# The settings of each kind, with their defaults.
_KINDS: dict[str, dict[str, Any]] = {
    "threshold": {"level": [128]},
    "thermometer": {"level": range(32, 256, 32)},
    "neighbour": {"level": [1], "offset": [(0, -1), (-1, 0)]},
    "contrast": {"level": [-8, 0, 8], "size": 4},
    "deviation": {"level": [16], "size": 4},
    "mean": {"level": [128], "size": 2},
}


class Plane(NamedTuple):
    """One plane as the user describes it. Settings that it lacks are None."""

    kind: str
    level: int | None
    offset: tuple[int, int] | None = None
    size: int | None = None
    channel: str | None = None
    quantile: float | None = None
    once: bool | None = None


class Comparison(NamedTuple):
    """One plane as arithmetic on a channel, with positions as (row, column) in the footprint.

    The value is `area` times the intensity at `pixel`, minus the sum of the `side` x `side` box
    whose top left is `corner`. With no `pixel`, it is that sum. The bit is 1 where the value, or if
    `absolute` its magnitude, is at least `area * level`.
    """

    channel: str
    pixel: tuple[int, int] | None
    corner: tuple[int, int]
    side: int
    absolute: bool
    level: int

    @property
    def area(self) -> int:
        return max(self.side * self.side, 1)

    @property
    def value(self) -> tuple[Any, ...]:
        """Equal for planes that differ only in their threshold."""
        return self[:-1]


@dataclass(frozen=True, init=False)
class Encoder:
    """Planes of bits, each 1 where a value is at or above a threshold; see docs/photographs.md.

    Args:
        kind: what the value is, or a list of encoders, names or settings whose planes are joined.
            `threshold` and `thermometer`: the pixel.
            `neighbour`: the pixel minus the one at `offset`.
            `contrast`: the pixel minus the mean of the `size` x `size` box around it.
            `deviation`: the magnitude of that contrast.
            `mean`: the mean of that box.
        level: a threshold, or a list of them for a plane each.
        offset: (rows down, columns right), or a list of them, each used with every threshold.
        size: 2, 4 or 8.
        channel: `luma`, or for RGB pixels the difference `red-green` or `blue-green`.
        quantile: instead of `level`, the fraction of the training values below the threshold,
            or a list of fractions. `fit` then finds the thresholds, which load like the tables.
        once: whether the window reads the plane at one position, instead of at every pixel.

    >>> Encoder("neighbour", level=[-3, 4], offset=(0, -1)).footprint
    (1, 2)
    """

    planes: tuple[Plane, ...]

    def __init__(
        self,
        kind: str | Sequence[Encoder | str | Mapping[str, Any]] = "threshold",
        level: int | Iterable[int] | None = None,
        offset: Iterable[int] | Iterable[Iterable[int]] | None = None,
        size: int | None = None,
        *,
        channel: str | None = None,
        quantile: float | Iterable[float] | None = None,
        once: bool | None = None,
    ) -> None:
        values = zip(Plane._fields[1:], (level, offset, size, channel, quantile, once), strict=True)
        arguments = {name: value for name, value in values if value is not None}
        if isinstance(kind, list | tuple) and not arguments:
            planes = [plane for part in kind for plane in parse_encoder(part).planes]
        else:
            planes = _expand_planes(check_choice("encoder", kind, _KINDS), arguments)
        check_integer("the number of an encoder's planes", len(planes), 1, MAX_PLANES)
        vars(self)["planes"] = tuple(planes)

    @cached_property
    def footprint(self) -> tuple[int, int]:
        """(rows, columns) of the pixels that one position of the planes depends on."""
        rows, columns = zip(*map(_get_extent, self.planes), strict=True)
        return max(rows), max(columns)

    @cached_property
    def comparisons(self) -> tuple[Comparison, ...]:
        """Each plane's arithmetic, with its own pixels centred in the footprint."""
        return tuple(_build_comparison(plane, self.footprint) for plane in self.planes)

    @cached_property
    def fitted_planes(self) -> list[int]:
        """The indices of the planes whose thresholds are fitted."""
        return [index for index, plane in enumerate(self.planes) if plane.quantile is not None]

    @cached_property
    def reads_colour(self) -> bool:
        return any(plane.channel for plane in self.planes)

    def with_thresholds(self, thresholds: Iterable[int]) -> Encoder:
        """Return this encoder with a threshold for each of its `fitted_planes`."""
        planes, filled = list(self.planes), object.__new__(Encoder)
        for index, threshold in zip(self.fitted_planes, thresholds, strict=True):
            planes[index] = planes[index]._replace(level=int(threshold))
        vars(filled)["planes"] = tuple(planes)
        return filled


def parse_encoder(value: Any) -> Encoder:
    """Convert `value`: an encoder, a name, a mapping of settings or a list of those."""
    if isinstance(value, Encoder):
        return value
    if not isinstance(value, Mapping):
        return Encoder(value)
    for key in value:
        check_choice("encoder setting", key, Plane._fields)
    return Encoder(**value)


def _parse_offsets(value: Any) -> list[Any]:
    is_nested = isinstance(value, list) and value and isinstance(value[0], list)
    for offset in (offsets := value if is_nested else [value]):
        if not isinstance(offset, list) or len(offset) != 2:
            raise InputError(f"an offset must be (rows, columns), not {reprlib.repr(offset)}")
        if offset == [0, 0]:
            raise InputError("an offset of (0, 0) would compare each pixel with itself")
    return offsets


_Step = Annotated[int, require_integer(-7, 7)]
_Offsets = Annotated[tuple[tuple[_Step, _Step], ...], BeforeValidator(_parse_offsets)]


@settings_class
class _PlaneSettings:
    """The settings of one kind's planes."""

    level: Annotated[tuple[int, ...], ONE_OR_MORE]
    offset: _Offsets | None = None
    size: Annotated[int, require_member((2, 4, 8), "2, 4 or 8")] | None = None
    channel: Annotated[str, require_name("channel", CHANNELS)] = "luma"
    quantile: Annotated[tuple[Annotated[float, require_real(0, 1)], ...], ONE_OR_MORE] | None = None
    once: Annotated[bool, BOOLEAN] = False


def _expand_planes(kind: str, arguments: dict[str, Any]) -> list[Plane]:
    for name in arguments.keys() & {"offset", "size"} - _KINDS[kind].keys():
        raise InputError(f"a {kind} encoder has no {name!r} setting")
    if arguments.keys() >= {"level", "quantile"}:
        raise InputError("give an encoder levels or quantiles, not both")
    parsed = parse_dataclass(_PlaneSettings, "encoder", _KINDS[kind] | arguments)
    channel = None if parsed.channel == "luma" else parsed.channel
    lowest = -255 if kind in ("neighbour", "contrast") or (channel and kind != "deviation") else 1
    steps: list[tuple[int | None, float | None]] = (
        [(check_integer("the encoder's level", level, lowest, 255), None) for level in parsed.level]
        if parsed.quantile is None
        else [(None, quantile) for quantile in parsed.quantile]
    )
    kind = "threshold" if kind == "thermometer" else kind
    return [
        Plane(kind, level, offset, parsed.size, channel, quantile, parsed.once or None)
        for offset in parsed.offset or [None]
        for level, quantile in steps
    ]


def _get_extent(plane: Plane) -> tuple[int, int]:
    if plane.offset:
        return abs(plane.offset[0]) + 1, abs(plane.offset[1]) + 1
    return plane.size or 1, plane.size or 1


def _build_comparison(plane: Plane, footprint: tuple[int, int]) -> Comparison:
    rows, columns = _get_extent(plane)
    top, left = (footprint[0] - rows) // 2, (footprint[1] - columns) // 2
    channel, level = plane.channel or "luma", plane.level or 0
    if plane.offset:
        down, right = plane.offset
        row, column = top + max(-down, 0), left + max(-right, 0)
        return Comparison(channel, (row, column), (row + down, column + right), 1, False, level)
    side = plane.size or 0
    pixel = None if plane.kind == "mean" else (top + side // 2, left + side // 2)
    return Comparison(channel, pixel, (top, left), side, plane.kind == "deviation", level)
