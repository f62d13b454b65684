"""The spot detectors: equations 1 to 7 of Kruizinga and Petkov (2000)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.errors import InputError
from ...support.threads import map_parallel
from ...support.validation import validate_argument
from .gaussian import apply_blurs
from .grey import Floats, mirror_indices, to_unit_grey, validate_plane
from .settings import DotSettings, Polarity, Sigma

DEFAULTS = DotSettings()
SPOT_DTYPE = np.dtype(
    [
        ("row", np.int32),
        ("column", np.int32),
        ("sigma", np.float64),
        ("polarity", np.int64),
        ("linear", np.float64),
        ("response", np.float64),
    ]
)
Spots = NDArray[Any]

# Coarse enough that rounding error cannot order two pixels that symmetry makes equal.
_RANK_STEPS = 2**20
_LOOKUPS_PER_PIXEL = 32  # the cost of one sigma


def find_spots(image: ArrayLike, settings: DotSettings = DEFAULTS) -> Spots:
    """Return a structured array of each spot's position, `sigma`, `polarity` and responses.

    A dot of radius 0.96 sigma is the best fit for a spot of size sigma.
    """
    # Single precision would occasionally move a spot, which changes the features visibly.
    grey = to_unit_grey(image).astype(np.float64)
    sigmas, polarities = sorted(settings.sigmas), settings.polarities
    # One size's surround may be a larger size's centre.
    widths = sorted({*sigmas, *(settings.gamma * sigma for sigma in sigmas)}, reverse=True)
    blurred = dict(zip(widths, apply_blurs(grey, widths), strict=True))

    def find_polarity_spots(polarity: int) -> Spots:
        candidates = []
        for sigma in sigmas:
            centre, surround = blurred[settings.gamma * sigma], blurred[sigma]
            linear = _compute_linear_response(centre, surround, polarity)
            response = normalise_contrast(linear, surround, settings)
            candidates.append(lateral_inhibition(linear, response, sigma, polarity, settings))
        return winner_take_all(np.concatenate(candidates), grey.shape, settings)

    lookups = _LOOKUPS_PER_PIXEL * len(sigmas) * grey.size
    return np.concatenate(map_parallel(lookups, find_polarity_spots, polarities))


def centre_surround(
    image: ArrayLike, sigma: float, polarity: int, settings: DotSettings = DEFAULTS
) -> tuple[Floats, Floats]:
    """Return the rectified difference of Gaussians, and the surround's mean grey level."""
    sigma = validate_argument("sigma", Sigma, sigma)
    polarity = validate_argument("polarity", Polarity, polarity)
    grey = to_unit_grey(image).astype(np.float64)
    centre, surround = apply_blurs(grey, [settings.gamma * sigma, sigma])
    return _compute_linear_response(centre, surround, polarity), surround


def normalise_contrast(
    linear: ArrayLike, mean: ArrayLike, settings: DotSettings = DEFAULTS
) -> Floats:
    """Return the response to local contrast, which saturates at `max_response`."""
    from .kernels import apply_hyperbolic_ratio

    linear, mean = _validate_plane_pair(linear, mean)
    response = np.empty(linear.shape)
    apply_hyperbolic_ratio(
        linear, mean, settings.max_response, settings.semi_saturation, settings.epsilon, response
    )
    return response


def lateral_inhibition(
    linear: ArrayLike,
    response: ArrayLike,
    sigma: float,
    polarity: int,
    settings: DotSettings = DEFAULTS,
) -> Spots:
    """Return the candidates: pixels above the thresholds that dominate a ring around them."""
    from .kernels import apply_ring_test

    sigma = validate_argument("sigma", Sigma, sigma)
    polarity = validate_argument("polarity", Polarity, polarity)
    linear, response = _validate_plane_pair(linear, response)
    passing = response > settings.theta
    if not settings.literal:
        passing &= linear > settings.noise_floor

    radius, count = settings.ring_radius * sigma, settings.ring_points
    # Golden-ratio order spreads the first samples, so edges and lines fail within two or three.
    angles = np.argsort(np.arange(count) * 0.618034 % 1) * (2 * np.pi / count)
    pad = math.ceil(radius) + 1
    ring = pad + radius * np.column_stack([np.sin(angles), np.cos(angles)])
    rows, columns = (
        mirror_indices(-pad, side + pad, side).astype(np.uint32) for side in linear.shape
    )
    apply_ring_test(response, passing, ring, rows, columns, settings.rho)

    indices = np.flatnonzero(passing)
    candidates = np.empty(len(indices), SPOT_DTYPE)
    candidates["row"], candidates["column"] = np.divmod(indices, linear.shape[1])
    candidates["sigma"], candidates["polarity"] = sigma, polarity
    candidates["linear"], candidates["response"] = linear.take(indices), response.take(indices)
    return candidates


def winner_take_all(
    candidates: Spots, shape: tuple[int, ...], settings: DotSettings = DEFAULTS
) -> Spots:
    """Return the spots: non-maximum suppression of `candidates` across sizes, per polarity.

    The literal variant only compares the sizes at one pixel, and keeps spots at the border.
    """
    from .kernels import suppress_non_maxima

    rows, columns = get_spot_positions(candidates, shape)
    sigmas = candidates["sigma"]
    reach, margin, strengths = 0.0, 0.0, candidates["response"]
    if not settings.literal:
        reach, margin = settings.reach, settings.margin
        strengths = np.rint(candidates["linear"] * _RANK_STEPS)
    order = np.lexsort((rows * shape[1] + columns, sigmas, -strengths))
    radii = np.ceil(reach * sigmas).astype(np.int64)
    is_maximum = np.zeros(len(candidates), bool)
    is_bright = (candidates["polarity"] > 0)[order]
    for indices in (order[is_bright], order[~is_bright]):
        suppress_non_maxima(rows, columns, radii, indices, np.zeros(shape, bool), is_maximum)
    border_distances = np.min([rows, columns, shape[0] - 1 - rows, shape[1] - 1 - columns], axis=0)
    return candidates[is_maximum & (border_distances >= np.ceil(margin * sigmas))]


def get_spot_positions(spots: Spots, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Return the rows and columns of `spots`, which must lie within `shape`."""
    if not isinstance(spots, np.ndarray) or spots.dtype != SPOT_DTYPE or spots.ndim != 1:
        raise InputError("spots must be an array as returned by `find_spots`")
    if len(shape) != 2 or min(shape) < 1:
        raise InputError(f"shape must be (rows, columns), not {shape}")
    positions = np.array([spots["row"], spots["column"]], np.int64)
    if len(spots) and (positions.min() < 0 or (positions.max(axis=1) >= shape).any()):
        raise InputError(f"a spot lies outside an image shaped {shape}")
    return positions


def _compute_linear_response(centre: Floats, surround: Floats, polarity: int) -> Floats:
    from .kernels import rectify_difference

    linear = np.empty(centre.shape)
    rectify_difference(centre, surround, polarity, linear)
    return linear


def _validate_plane_pair(first: ArrayLike, second: ArrayLike) -> tuple[Floats, Floats]:
    left, right = (
        np.ascontiguousarray(validate_plane("a response", p), np.float64) for p in (first, second)
    )
    if left.shape != right.shape:
        raise InputError(f"the responses' shapes differ: {left.shape} and {right.shape}")
    return left, right
