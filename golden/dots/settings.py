"""The parameters of the three operators. Frozen and validated; see docs/dot-patterns.md."""

import math
import reprlib
from itertools import product
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, StrictBool, ValidationInfo

from ...support.checks import check_integer
from ...support.errors import InputError
from ...support.validation import (
    ONE_OR_MORE,
    require_integer,
    require_member,
    require_real,
    settings_class,
)

MAX_LIST_LENGTH = 16


def _validate_distinct(values: tuple[Any, ...], setting: ValidationInfo) -> tuple[Any, ...]:
    if not 1 <= len(set(values)) == len(values) <= MAX_LIST_LENGTH:
        requirement = f"{setting.field_name} must be 1 to {MAX_LIST_LENGTH} distinct values"
        raise InputError(f"{requirement}, not {reprlib.repr(values)}")
    return values


_Item = TypeVar("_Item")
DistinctValues = Annotated[tuple[_Item, ...], ONE_OR_MORE, AfterValidator(_validate_distinct)]
Sigma = Annotated[float, require_real(0.5, 64)]
Zeta = Annotated[float, require_real(0, 32)]
Wavelength = Annotated[float, require_real(2, 128)]
Polarity = Annotated[int, require_member((1, -1), "1 (bright) or -1 (dark)")]


@settings_class
class DotSettings:
    """The dot-pattern operator's parameters. Lengths other than `sigmas` are in units of sigma."""

    sigmas: DistinctValues[Sigma] = (2, math.sqrt(8), 4, math.sqrt(32))  # spot sizes, in pixels
    zetas: DistinctValues[Zeta] = (3, 4.5, 6)  # radii of the probes' circle
    polarities: DistinctValues[Polarity] = (1, -1)
    gamma: Annotated[float, require_real(0.05, 0.95)] = 0.5  # width of the centre Gaussian
    max_response: Annotated[float, require_real(1e-6, 1e6)] = 1
    semi_saturation: Annotated[float, require_real(1e-6, 1e6)] = 0.05
    # added to the mean grey level, so that black has no contrast
    epsilon: Annotated[float, require_real(0, 1)] = 0.01
    ring_radius: Annotated[float, require_real(0.1, 8)] = 1.36
    ring_points: Annotated[int, require_integer(1, 360)] = 15
    # the whole ring must stay below this fraction of the centre
    rho: Annotated[float, require_real(0.01, 1)] = 0.8
    theta: Annotated[float, require_real(0, 1e6)] = 0.6  # a spot's normalised response exceeds this
    noise_floor: Annotated[float, require_real(0, 1)] = 0.01  # and its linear response exceeds this
    reach: Annotated[float, require_real(0, 8)] = 1  # the radius of non-maximum suppression
    margin: Annotated[float, require_real(0, 8)] = 1.5  # the border in which spots are dropped
    probes: Annotated[int, require_integer(1, 255)] = 30
    probe_spread: Annotated[float, require_real(0, 4)] = 0.5
    tau: Annotated[float, require_real(0, 4)] = 0.96  # the maximum distance from a probe to a spot
    min_spots: Annotated[int, require_integer(1, 255)] = 3
    beta: Annotated[float, require_real(0, 64)] = 8  # width of the pooling Gaussian
    seed: Annotated[int, require_integer(0, 2**32 - 1)] = 0
    literal: StrictBool = False  # the paper's equations, unmodified

    def __post_init__(self) -> None:
        if self.theta >= self.max_response:
            raise InputError(
                f"theta, {self.theta:g}, must be below max_response, {self.max_response:g}, "
                "or nothing can be a spot"
            )
        if self.literal and self.min_spots > self.probes:
            raise InputError(f"min_spots, {self.min_spots}, must not exceed probes, {self.probes}")

    @property
    def channels(self) -> list[tuple[int, float, float]]:
        """Each feature's (polarity, sigma, zeta), in order."""
        return list(product(self.polarities, self.sigmas, self.zetas))

    @property
    def feature_names(self) -> list[str]:
        return [
            f"{'bright' if polarity > 0 else 'dark'}, sigma {sigma:.3g}, zeta {zeta:.3g}"
            for polarity, sigma, zeta in self.channels
        ]


@settings_class
class GaborSettings:
    """The Gabor bank's parameters."""

    wavelengths: DistinctValues[Wavelength] = (6, 12, 24)
    orientations: Annotated[int, require_integer(1, 32)] = 8
    # the envelope's standard deviation along the wave, in wavelengths
    width: Annotated[float, require_real(0.1, 2)] = 0.56
    aspect: Annotated[float, require_real(0.25, 1)] = 0.5  # `width` over the width across the wave

    @property
    def angles(self) -> list[float]:
        """The waves' directions in radians, from along the rows towards down the columns."""
        return [math.pi * index / self.orientations for index in range(self.orientations)]

    @property
    def feature_names(self) -> list[str]:
        return [
            f"wavelength {wavelength:.3g}, {math.degrees(angle):.4g} degrees"
            for wavelength, angle in product(self.wavelengths, self.angles)
        ]


@settings_class
class CooccurrenceSettings:
    """The co-occurrence matrices' parameters."""

    # odd, so that mid-grey is not on the edge between two levels
    levels: Annotated[int, require_integer(2, 256)] = 15
    window: Annotated[int, require_integer(2, 64)] = 12
    distances: DistinctValues[Annotated[int, require_integer(1, 63)]] = (2, 4)

    def __post_init__(self) -> None:
        for distance in self.distances:
            check_integer("each of distances", distance, 1, self.window - 1)

    @property
    def displacements(self) -> list[tuple[int, int]]:
        """Each matrix's (rows, columns) from one pixel of a pair to the other."""
        return [step for d in self.distances for step in ((0, d), (d, d), (d, 0), (d, -d))]

    @property
    def feature_names(self) -> list[str]:
        statistics = ("energy", "inertia", "entropy")
        return [f"{name} at {step}" for step, name in product(self.displacements, statistics)]
