"""Data augmentation: how far a camera's images may differ from the training images."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from ...support.errors import InputError
from ...support.validation import parse_dataclass, require_integer, require_real, settings_class


def _is_off(value: Any) -> bool:
    words = "none", "off", "no", "false"
    return value is None or value is False or (isinstance(value, str) and value.lower() in words)


def _map_off_to(neutral: float) -> BeforeValidator:
    return BeforeValidator(lambda value: neutral if _is_off(value) else value)


def _parse_range(value: Any) -> Any:
    if _is_off(value):
        return 1, 1
    if isinstance(value, int | float):
        return sorted([value, 1 / value]) if value > 0 else (value, value)
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise InputError(f"a range of factors is one number or [lowest, highest], not {value!r}")
    return sorted(value) if all(isinstance(end, int | float) for end in value) else value


_Factor = Annotated[float, require_real(0.125, 8)]
_Factors = Annotated[tuple[_Factor, _Factor], BeforeValidator(_parse_range)]


@settings_class
class Variation:
    """The augmentations used in fitting weights. None or "none" disables one.

    Args:
        blur: the maximum standard deviation of a Gaussian blur, in pixels.
        noise: the maximum standard deviation of the noise, in grey levels.
        jpeg: the minimum JPEG quality. 100 is no compression.
        turn: the maximum rotation either way, in degrees. 180 is any rotation.
        distance: the (lowest, highest) scale. One number x stands for (1 / x, x).
        exposure: the (lowest, highest) gain, likewise.
        tint: the maximum gain or loss of red and blue relative to green, as a fraction.

    >>> Variation(turn=180, distance=2, jpeg=None).distance
    (0.5, 2.0)
    """

    blur: Annotated[float, require_real(0, 8), _map_off_to(0)] = 1.3
    noise: Annotated[float, require_real(0, 64), _map_off_to(0)] = 7
    jpeg: Annotated[int, require_integer(1, 100), _map_off_to(100)] = 40
    turn: Annotated[float, require_real(0, 180), _map_off_to(0)] = 15
    distance: _Factors = (0.75, 1.33)
    exposure: _Factors = (0.45, 1.4)
    tint: Annotated[float, require_real(0, 1), _map_off_to(0)] = 0.05

    if TYPE_CHECKING:  # the arguments accept more types than the fields store

        def __init__(
            self,
            blur: float | str | None = ...,
            noise: float | str | None = ...,
            jpeg: int | str | None = ...,
            turn: float | str | None = ...,
            distance: float | tuple[float, float] | str | None = ...,
            exposure: float | tuple[float, float] | str | None = ...,
            tint: float | str | None = ...,
        ) -> None: ...


NO_VARIATION = Variation(*[None] * len(dataclasses.fields(Variation)))


def parse_variation(value: Any) -> Variation | None:
    """Convert a variation, its settings or "none". None and "default" select the default."""
    if value is None or isinstance(value, Variation):
        return value
    if value in ("default", "", "~", "null"):
        return None
    return NO_VARIATION if _is_off(value) else parse_dataclass(Variation, "variation", value)
