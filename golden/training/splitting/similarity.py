"""Grouping near-identical images, so that a validation split keeps them on one side."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from ....support.errors import InputError

Plane = NDArray[np.float32]

_SIDE = 64  # of a thumbnail, without its margins
_MARGIN = 6  # where filters reflect the border, which would make a periodic surface aperiodic
_MIN_IMAGE_SIDE = 24  # smaller images correlate by chance, so only exact duplicates are grouped
_MAX_SHIFT = 10  # thumbnail pixels, between near-identical images
_MIN_OVERLAP = 0.25  # of the area, between overlapping images
_MIN_PERIOD = 4  # thumbnail pixels; shorter lags lie on the autocorrelation's main peak
_MIN_RESIDUAL = 0.002  # below this, rounding and aliasing dominate
_MIN_OVERLAP_RESIDUAL = 0.04  # among many shifts, some repeat a periodic surface's aliasing too
_MAX_RESIDUAL = 0.4  # relative to the residual between two different parts of one image
_NEIGHBOUR_COUNT = 4
_MIN_SPECTRUM_CORRELATION = 0.3
_LEAF_SIZE = 2048  # descriptors that are compared exhaustively
_TREE_COUNT = 4


def group_similar_images(
    images: Iterable[ArrayLike],
    sources: Iterable[Hashable] | None = None,
    *,
    overlapping: bool = False,
) -> NDArray[np.intp]:
    """Return a group index for each image, counted from 0 in order of first appearance.

    Images share a group if they differ only by noise, exposure or a small shift. Grouping is
    transitive, so a slow pan is one group, whose images need not be aligned with each other.

    Args:
        images: (rows, columns) or (rows, columns, channels) arrays, of any sizes.
        sources: an id for each image, such as its video file. Equal ids share a group.
        overlapping: also group consecutive images that share a quarter of their area.
    """
    from scipy.cluster.hierarchy import DisjointSet

    arrays = [np.asarray(image) for image in images]
    source_ids = list(range(len(arrays)) if sources is None else sources)
    if len(source_ids) != len(arrays):
        raise InputError(f"there are {len(arrays)} images but {len(source_ids)} sources")
    groups = DisjointSet(range(len(arrays)))
    digests = [(x.shape, blake2b(np.ascontiguousarray(x).data).digest()) for x in arrays]
    for keys in source_ids, digests:
        first_indices: dict[Hashable, int] = {}
        for index, key in enumerate(keys):
            groups.merge(first_indices.setdefault(key, index), index)

    indices = [n for n, x in enumerate(arrays) if min(x.shape[:2]) >= _MIN_IMAGE_SIDE]
    if groups.n_subsets > 1 and len(indices) > 1:
        details = [_extract_detail(create_thumbnail(arrays[index])) for index in indices]
        matcher = _Matcher(details)
        candidates = [(*pair, overlapping) for pair in pairwise(range(len(indices)))]
        candidates += [(*pair, False) for pair in _find_neighbours(details)]
        for first, second, any_shift in candidates:
            pair = indices[first], indices[second]
            if not groups.connected(*pair) and matcher.is_match(first, second, any_shift):
                groups.merge(*pair)
    roots: dict[int, int] = {}
    return np.array([roots.setdefault(groups[n], len(roots)) for n in range(len(arrays))], np.intp)


def select_distinct_images(images: Sequence[NDArray[Any]]) -> list[int]:
    """Return the indices of `images` of which no two overlap, greedily, in quadratic time."""
    if any(min(image.shape[:2]) < _MIN_IMAGE_SIDE for image in images):
        return [0]
    matcher = _Matcher([_extract_detail(create_thumbnail(image)) for image in images])
    selected: list[int] = []
    for index, image in enumerate(images):
        if not any(
            np.array_equal(image, images[other]) or matcher.is_match(index, other, True)
            for other in reversed(selected)
        ):
            selected.append(index)
    return selected


def create_thumbnail(pixels: NDArray[Any]) -> Plane:
    """Return a grey thumbnail, which `group_similar_images` accepts instead of the image."""
    grey = pixels.astype(np.float32) if pixels.ndim == 2 else pixels.sum(axis=2, dtype=np.float32)
    if min(grey.shape) < _MIN_IMAGE_SIDE:
        return grey
    side = _SIDE + 2 * _MARGIN
    return np.asarray(Image.fromarray(grey).resize((side, side), Image.Resampling.BILINEAR))


def _extract_detail(thumbnail: Plane) -> Plane:
    """Band-pass, to drop noise and lighting; equalise contrast, so that no one edge dominates."""
    from scipy.ndimage import gaussian_filter, uniform_filter

    centred = thumbnail - thumbnail.mean()
    band = gaussian_filter(centred, 0.8) - gaussian_filter(centred, 2)
    band = band[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    energy = np.abs(uniform_filter(band * band, 9))
    return band / np.sqrt(energy + np.float32(0.01 * energy.mean() + 1e-12))


class _Matcher:
    """Normalised cross-correlation of thumbnails, at every shift."""

    def __init__(self, details: Sequence[Plane]) -> None:
        from scipy.fft import irfft2, rfft2

        shape = 2 * _SIDE, 2 * _SIDE
        support = rfft2(np.ones((_SIDE, _SIDE), np.float32), shape)
        lags = np.abs(np.fft.fftfreq(2 * _SIDE, 1 / (2 * _SIDE)))
        distances = np.maximum.outer(lags, lags)
        self._small_shifts = distances <= _MAX_SHIFT
        self._all_shifts = np.outer(_SIDE - lags, _SIDE - lags) >= _MIN_OVERLAP * _SIDE**2

        @lru_cache(64)
        def compute_spectrum(index: int) -> tuple[NDArray[np.complex64], Plane]:
            """Return the spectrum, and the norm of the overlapping part at each shift."""
            energies = irfft2(rfft2(details[index] ** 2, shape) * support.conj())
            return rfft2(details[index], shape), np.sqrt(np.maximum(energies, 1))

        def correlate_pair(first: int, second: int) -> Plane:
            spectrum, norms = compute_spectrum(first)
            other_spectrum, other_norms = compute_spectrum(second)
            opposite_norms = np.roll(other_norms[::-1, ::-1], 1, (0, 1))
            return irfft2(spectrum * other_spectrum.conj()) / (norms * opposite_norms)

        @cache
        def measure_periodicity(index: int) -> float:
            """Return the highest autocorrelation off the main peak, interpolated between pixels."""
            values = correlate_pair(index, index)
            peaks = values.copy()
            for axis in 0, 1:
                before, after = np.roll(values, 1, axis), np.roll(values, -1, axis)
                curvature = np.maximum(2 * values - before - after, 1e-6)
                is_peak = values >= np.maximum(before, after)
                peaks += is_peak * (after - before) ** 2 / (8 * curvature)
            return float(peaks[self._all_shifts & (distances >= _MIN_PERIOD)].max())

        self._correlate, self._measure_periodicity = correlate_pair, measure_periodicity

    def is_match(self, first: int, second: int, any_shift: bool) -> bool:
        """Return whether two images match far better than either matches a shift of itself.

        Different parts of a periodic surface correlate well, but no better than its periods do.
        """
        residuals = 1 - self._correlate(first, second)
        residual = max(float(residuals[self._small_shifts].min()), _MIN_RESIDUAL)
        if any_shift:
            overlap_residual = max(float(residuals[self._all_shifts].min()), _MIN_OVERLAP_RESIDUAL)
            residual = min(residual, overlap_residual)
        return residual < _MAX_RESIDUAL and all(
            residual < _MAX_RESIDUAL * (1 - self._measure_periodicity(index))
            for index in (first, second)
        )


def _find_neighbours(details: Sequence[Plane]) -> list[tuple[int, int]]:
    """Return index pairs with similar amplitude spectra, which are invariant to shifts."""
    from scipy.fft import rfft2
    from scipy.ndimage import uniform_filter

    window = np.outer(*[np.hanning(_SIDE).astype(np.float32) ** 0.5] * 2)

    def describe_spectrum(detail: Plane) -> Plane:
        amplitudes = np.abs(np.fft.fftshift(rfft2(detail * window), 0))[16:48, :16]
        speckle = (amplitudes / (uniform_filter(amplitudes, 5) + 1e-6)).ravel()
        speckle -= speckle.mean()
        return speckle / (np.linalg.norm(speckle) + 1e-6)

    descriptors = np.array([describe_spectrum(detail) for detail in details])
    generator = np.random.default_rng(0)

    def iter_leaves(indices: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        """Yield the leaves of a random projection tree."""
        if len(indices) <= _LEAF_SIZE:
            yield indices
            return
        direction = generator.standard_normal(descriptors.shape[1], np.float32)
        for half in np.array_split(indices[np.argsort(descriptors[indices] @ direction)], 2):
            yield from iter_leaves(half)

    pairs: set[tuple[int, int]] = set()
    for _ in range(_TREE_COUNT if len(details) > _LEAF_SIZE else 1):
        for leaf in iter_leaves(np.arange(len(details))):
            # Earlier images only: a burst of duplicates then still links to an earlier burst.
            correlations = np.tril(descriptors[leaf] @ descriptors[leaf].T, -1)
            count = min(_NEIGHBOUR_COUNT, len(leaf))
            nearest = np.argpartition(correlations, -count)[:, -count:]
            is_close = np.take_along_axis(correlations, nearest, 1) > _MIN_SPECTRUM_CORRELATION
            rows = leaf[is_close.nonzero()[0]]
            pairs.update(zip(rows.tolist(), leaf[nearest[is_close]].tolist(), strict=True))
    return sorted(pairs)
