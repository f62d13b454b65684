"""The dot-pattern selective cells: equations 8 to 10 of Kruizinga and Petkov (2000)."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.validation import validate_argument
from .gaussian import smooth_planes
from .grey import Features, to_unit_grey, validate_plane
from .settings import DotSettings, Polarity, Sigma, Zeta
from .spots import DEFAULTS, Spots, find_spots, get_spot_positions

Offsets = NDArray[np.int64]


def dot_pattern_features(image: ArrayLike, settings: DotSettings = DEFAULTS) -> Features:
    """Return (rows, columns, 24) responses from 0 to 1, ordered by polarity, sigma, zeta.

    Each is the weighted fraction of a pixel's neighbourhood that holds a pattern of such dots.
    """
    grey = to_unit_grey(image, len(settings.channels))
    spots = find_spots(grey, settings)
    channels = settings.channels

    def compute_subunits(index: int) -> NDArray[np.bool_]:
        polarity, sigma, zeta = channels[index]
        return pattern_subunits(spots, grey.shape, sigma, zeta, polarity, settings)

    widths = [settings.beta * sigma for _, sigma, _ in channels]
    return smooth_planes(compute_subunits, widths, grey.shape, (0, 1))


def probe_offsets(sigma: float, zeta: float, settings: DotSettings = DEFAULTS) -> Offsets:
    """Return the (probes, 2) row and column offsets from a subunit to its probes."""
    sigma, zeta = validate_argument("sigma", Sigma, sigma), validate_argument("zeta", Zeta, zeta)
    # NumPy keeps RandomState's stream fixed, so a seed means the same probes in every version.
    rng = np.random.RandomState([settings.seed, round(1000 * sigma), round(1000 * zeta)])
    radii = sigma * (zeta + rng.normal(0, settings.probe_spread, settings.probes))
    angles = rng.uniform(0, 2 * np.pi, settings.probes)
    return np.rint(np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])).astype(int)


def pattern_subunits(
    spots: Spots,
    shape: tuple[int, ...],
    sigma: float,
    zeta: float,
    polarity: int,
    settings: DotSettings = DEFAULTS,
) -> NDArray[np.bool_]:
    """Return where the probes find at least `min_spots` spots of this `sigma` and `polarity`."""
    from .kernels import count_spots

    sigma, zeta = validate_argument("sigma", Sigma, sigma), validate_argument("zeta", Zeta, zeta)
    polarity = validate_argument("polarity", Polarity, polarity)
    positions = get_spot_positions(spots, shape)
    # The tolerance lets 2.83 select sigma 2.828...
    distances = np.abs(np.subtract(settings.sigmas, sigma))
    if distances.min() < 0.01:
        sigma = settings.sigmas[distances.argmin()]
    is_selected = (spots["sigma"] == sigma) & (spots["polarity"] == polarity)
    rows, columns = positions.compress(is_selected, axis=1)
    counts = np.zeros(shape, np.uint8)
    count_spots(rows, columns, _compute_probed_offsets(sigma, zeta, settings), counts)
    return counts >= settings.min_spots


def pool(subunits: ArrayLike, sigma: float, settings: DotSettings = DEFAULTS) -> Features:
    """Return the Gaussian-weighted fraction of active `subunits` around each pixel."""
    active = validate_plane("subunits", subunits) != 0
    width = settings.beta * validate_argument("sigma", Sigma, sigma)
    return smooth_planes(lambda _: active, [width], active.shape, (0, 1))[..., 0]


@lru_cache(maxsize=64)
def _compute_probed_offsets(sigma: float, zeta: float, settings: DotSettings) -> Offsets:
    """Return the offsets at which a spot counts. A duplicate offset counts twice."""
    probes = probe_offsets(sigma, zeta, settings)
    if settings.literal:
        return probes
    radius = int(settings.tau * sigma)
    dy, dx = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disc = np.hypot(dy, dx) <= settings.tau * sigma
    corners = probes - probes.min(axis=0)
    mask = np.zeros(corners.max(axis=0) + len(disc), bool)
    for top, left in corners:
        mask[top : top + len(disc), left : left + len(disc)] |= disc
    return np.ascontiguousarray(np.argwhere(mask) + probes.min(axis=0) - radius)
