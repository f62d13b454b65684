"""Slow reference forms of the dot-pattern operator and its baselines, for tests and benchmarks."""

import math

import numpy as np
from scipy import ndimage, signal, special
from skimage.feature import graycomatrix

from ramscan.golden.dots import CooccurrenceSettings, DotSettings, probe_offsets


def find_reference_candidates(grey, sigma, polarity, settings):
    """Return the linear and normalised responses, and the mask of candidates."""
    mean = ndimage.gaussian_filter(grey, sigma)
    centre = ndimage.gaussian_filter(grey, settings.gamma * sigma)
    s = np.maximum(polarity * (centre - mean), 0)
    v = settings.max_response * s / (s + settings.semi_saturation * (mean + settings.epsilon))
    passing = (v > settings.theta) & (settings.literal | (s > settings.noise_floor))
    for point in range(settings.ring_points):
        angle = 2 * math.pi * point / settings.ring_points
        offset = settings.ring_radius * sigma * np.array([math.sin(angle), math.cos(angle)])
        passing &= ndimage.shift(v, -offset, order=1, mode="reflect") < settings.rho * v
    return s, v, passing


def find_reference_spots(grey, polarity, settings):
    """Return the (sizes, rows, columns) mask of spots."""
    stages = [
        find_reference_candidates(grey, sigma, polarity, settings) for sigma in settings.sigmas
    ]
    s, v, passing = map(np.array, zip(*stages, strict=True))
    scale, row, column = np.nonzero(passing)
    strength = v[passing] if settings.literal else np.rint(s[passing] * 2**20)
    order = np.lexsort((column, row, np.take(settings.sigmas, scale), -strength))
    rank = np.full(passing.shape, np.inf)
    rank[passing] = np.argsort(order)
    best = rank.min(axis=0)
    if settings.literal:
        return passing & (rank == best)
    spots = np.zeros_like(passing)
    for scale, sigma in enumerate(settings.sigmas):
        near = ndimage.minimum_filter(best, 2 * math.ceil(settings.reach * sigma) + 1)
        margin = math.ceil(settings.margin * sigma)
        inside = tuple(slice(margin, max(side - margin, 0)) for side in grey.shape)
        spots[scale][inside] = (passing[scale] & (rank[scale] == near))[inside]
    return spots


def build_probe_mask(sigma, zeta, settings):
    probes = probe_offsets(sigma, zeta, settings)
    half = np.abs(probes).max() + math.ceil(settings.tau * sigma)
    y, x = np.mgrid[-half : half + 1, -half : half + 1]
    distances = np.array([np.hypot(y - dy, x - dx) for dy, dx in probes])
    if settings.literal:
        return (distances == 0).sum(axis=0).astype(float)
    return (distances <= settings.tau * sigma).any(axis=0).astype(float)


def compute_reference_dot_features(image, settings=None):
    """Run the operator step by step on floats from 0 to 1, skipping channels with no spots."""
    settings = settings or DotSettings()
    grey = np.asarray(image, np.float32).astype(float)
    features = []
    for polarity in settings.polarities:
        for sigma, spots in zip(
            settings.sigmas, find_reference_spots(grey, polarity, settings), strict=True
        ):
            for zeta in settings.zetas:
                if not spots.any():
                    features.append(np.zeros(grey.shape))
                    continue
                counts = correlate_zero_padded(spots, build_probe_mask(sigma, zeta, settings))
                active = (counts > settings.min_spots - 0.5).astype(float)
                features.append(ndimage.gaussian_filter(active, settings.beta * sigma))
    return np.stack(features, axis=-1)


def correlate_zero_padded(spots, mask):
    # By FFT, because ndimage.correlate would make this form several times slower still.
    return signal.fftconvolve(spots.astype(float), mask[::-1, ::-1], mode="same")


def compute_window_matrices(window, settings):
    """Return scikit-image's symmetric, normalised (levels, levels, displacements) matrices."""
    straight, diagonal = [0, math.pi / 2], [math.pi / 4, 3 * math.pi / 4]
    distances = np.array(settings.distances)
    both = [
        graycomatrix(window, lengths, angles, settings.levels, symmetric=True, normed=True)
        for lengths, angles in ((distances, straight), (distances * math.sqrt(2), diagonal))
    ]
    return np.stack(both, axis=-1).reshape(settings.levels, settings.levels, -1)


def compute_reference_cooccurrence(pixels, settings=None):
    """Return the features of 8-bit `pixels`, from `graycomatrix` at every pixel."""
    settings = settings or CooccurrenceSettings()
    side = settings.window
    padded = np.pad(quantize_grey(pixels, settings), (side // 2, (side - 1) // 2), "symmetric")
    squares = np.subtract.outer(*[np.arange(settings.levels)] * 2)[..., None] ** 2
    features = np.empty((*pixels.shape, len(settings.displacements), 3))
    for y, x in np.ndindex(pixels.shape):
        p = compute_window_matrices(padded[y : y + side, x : x + side], settings)
        features[y, x] = np.stack([p**2, squares * p, special.entr(p)], axis=-1).sum(axis=(0, 1))
    return features.reshape(*pixels.shape, -1)


def quantize_grey(pixels, settings):
    return np.minimum(pixels.astype(int) * settings.levels // 255, settings.levels - 1)
