"""Gabor energy, the paper's first baseline."""

import math
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...support.sizes import ceil_div
from ...support.threads import get_core_count, map_parallel, run_parallel
from ...support.validation import validate_argument
from .grey import Features, Floats, extract_mirrored_patch, to_unit_grey
from .settings import GaborSettings, Wavelength

DEFAULTS = GaborSettings()
_BATCH_ROWS = 4
_LOOKUPS_PER_PIXEL = 16  # the cost of one filter, which sets the thread count


def gabor_energy_features(image: ArrayLike, settings: GaborSettings = DEFAULTS) -> Features:
    """Return (rows, columns, 24) moduli of quadrature pairs, by wavelength, then orientation."""
    from .kernels import interleave_planes

    grey = to_unit_grey(image, len(settings.feature_names))
    count = settings.orientations
    features = np.empty((*grey.shape, len(settings.wavelengths) * count), np.float32)
    # Each row of the result first holds its planes one after another.
    planes = features.reshape(len(grey), -1, grey.shape[1])
    for index, wavelength in enumerate(settings.wavelengths):
        _compute_energies(grey, wavelength, settings, index * count, planes)

    def interleave_rows(rows: range) -> None:
        for top in rows[::_BATCH_ROWS]:
            batch = planes[top : min(top + _BATCH_ROWS, rows.stop)].copy()
            interleave_planes(batch, top, 0, features)

    run_parallel(_LOOKUPS_PER_PIXEL * grey.size, len(grey), interleave_rows)
    return features


def gabor_kernel(
    wavelength: float, angle: float, settings: GaborSettings = DEFAULTS
) -> NDArray[np.complex128]:
    """Return a square complex kernel that sums to 0, so that it is invariant to brightness."""
    wavelength = validate_argument("wavelength", Wavelength, wavelength)
    width = settings.width * wavelength
    radius = _compute_radius(wavelength, settings)
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    cos, sin = math.cos(angle), math.sin(angle)
    along, across = x * cos + y * sin, y * cos - x * sin
    envelope = np.exp((along**2 + (settings.aspect * across) ** 2) / (-2 * width**2))
    envelope /= envelope.sum()
    phase_step = 2j * np.pi / wavelength
    wave = np.exp(phase_step * cos * x) * np.exp(phase_step * sin * y)
    return envelope * (wave - (envelope * wave.real).sum())


def _compute_radius(wavelength: float, settings: GaborSettings) -> int:
    """Return three standard deviations of the envelope's long axis, in pixels."""
    return math.ceil(round(3 * settings.width * wavelength / settings.aspect, 9))


def _compute_energies(
    grey: Floats, wavelength: float, settings: GaborSettings, first: int, out: Floats
) -> None:
    """Fill (rows, planes, columns) from plane `first` on, by FFT in tiles that stay in cache."""
    from scipy import fft

    from .kernels import compute_modulus, scale_spectrum

    radius = _compute_radius(wavelength, settings)
    (height, fft_rows), (width, fft_columns) = (_choose_tiling(side, radius) for side in grey.shape)
    corners = list(product(range(0, grey.shape[0], height), range(0, grey.shape[1], width)))
    count, lookups = settings.orientations, _LOOKUPS_PER_PIXEL * grey.size
    kernels = _build_half_kernels(wavelength, settings)

    def transform_tile(corner: tuple[int, int]) -> Any:
        padded_corner = corner[0] - radius, corner[1] - radius
        return fft.fft2(extract_mirrored_patch(grey, padded_corner, (fft_rows, fft_columns)))

    tiles = list(zip(corners, map_parallel(lookups, transform_tile, corners), strict=True))
    # Each task recomputes the gain, so tiles are partitioned only if cores would be idle.
    parts = min(len(tiles), ceil_div(2 * get_core_count(), count))

    def filter_tiles(task: tuple[int, int]) -> None:
        index, part = task
        gain = _compute_frequency_response(kernels[index], fft_rows, fft_columns)
        buffer = np.empty((fft_rows, fft_columns), np.complex64)
        for plane in dict.fromkeys([index, -index % count]):
            if plane != index:
                # Flipped, this is the kernel at -angle, whose energy is that at pi - angle.
                gain[1:] = gain[:0:-1]
            for (top, left), spectrum in tiles[part::parts]:
                rows, columns = grey[top : top + height, left : left + width].shape
                scale_spectrum(spectrum, gain, buffer)
                lines = fft.ifft(buffer, axis=0, overwrite_x=True)[radius : radius + rows]
                lines = fft.ifft(lines, axis=1, overwrite_x=True)
                compute_modulus(lines, (top, first + plane, left), radius, columns, out)

    # Orientations without a mirror image take half as long, so they are scheduled last.
    tasks = product([*range(1, len(kernels)), 0], range(parts))
    map_parallel(count * lookups, filter_tiles, list(tasks))


def _choose_tiling(length: int, radius: int) -> tuple[int, int]:
    """Return the output length of each tile along an axis, and its FFT length."""
    from scipy.fft import next_fast_len

    tile_length = math.ceil(length / math.ceil(length / max(512, 8 * radius)))
    # `real` excludes factors of 7 and 11, which are slow.
    return tile_length, next_fast_len(tile_length + 2 * radius, real=True)


def _compute_frequency_response(
    right_half: NDArray[np.complex64], rows: int, columns: int
) -> Floats:
    """Return a kernel's frequency response, which is real since its halves are conjugates."""
    from scipy import fft

    radius = len(right_half) // 2
    padded = np.zeros((rows, radius + 1), np.complex64)
    padded[np.arange(-radius, radius + 1)] = right_half
    return fft.hfft(fft.fft(padded, axis=0, overwrite_x=True), columns, axis=1)


@lru_cache(maxsize=4)
def _build_half_kernels(wavelength: float, settings: GaborSettings) -> list[NDArray[np.complex64]]:
    """Return the kernels for angles up to 90 degrees, from their middle column on."""
    radius, angles = _compute_radius(wavelength, settings), settings.angles
    return [
        gabor_kernel(wavelength, angle, settings)[:, radius:].astype(np.complex64)
        for angle in angles[: len(angles) // 2 + 1]
    ]
