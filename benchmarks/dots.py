"""The three texture operators beside their peers, and their peak memory. All may use every core.

Run as `python benchmarks/dots.py [SIDE ...]`. It needs 3 GB of memory.
"""

import math
import sys
import time
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
from measure import MEMORY, SPEEDUP, measure_seconds, report_measurement
from numpy.lib.stride_tricks import sliding_window_view
from skimage.feature import graycomatrix

from ramscan.golden import dots
from ramscan.golden.dots.operators import OPERATORS

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from dot_oracles import compute_reference_dot_features, quantize_grey

CROP = 96
MAX_ERROR = 1e-4
MEMORY_SIDES = (512, 4096)


def draw_mosaic(side):
    """Draw the nine-texture mosaic, which exercises every size and polarity of spot."""
    tiles = dots.nine_textures(math.ceil(side / 3), "irregular", seed=side)
    return np.ascontiguousarray(dots.mosaic(tiles)[0][:side, :side])


def benchmark_dot_pattern(image, size):
    seconds = measure_seconds(lambda: dots.dot_pattern_features(image))
    start = time.perf_counter()
    expected = compute_reference_dot_features(image / 255)
    reference_seconds = time.perf_counter() - start
    error = np.abs(dots.dot_pattern_features(image) - expected).max()
    assert error <= MAX_ERROR, error
    return report_speedup(f"dot pattern, {size}, speedup over SciPy", seconds, reference_seconds)


def benchmark_gabor(image, size):
    bank = dots.GaborSettings()
    kernels = [dots.gabor_kernel(w, angle) for w in bank.wavelengths for angle in bank.angles]
    pairs = [(kernel.real.astype(np.float32), kernel.imag.astype(np.float32)) for kernel in kernels]
    grey = image / np.float32(255)

    def apply_filter(kernel):
        return cv2.filter2D(grey, -1, kernel, borderType=cv2.BORDER_REFLECT)

    def run_opencv():
        return [cv2.magnitude(apply_filter(even), apply_filter(odd)) for even, odd in pairs]

    repeats = 3 if len(image) <= 1024 else 1
    seconds = measure_seconds(lambda: dots.gabor_energy_features(image), repeats)
    peer_seconds = measure_seconds(run_opencv, repeats)
    error = np.abs(dots.gabor_energy_features(image) - np.stack(run_opencv(), axis=-1)).max()
    assert error <= MAX_ERROR, error
    return report_speedup(f"Gabor energy, {size}, speedup over OpenCV", seconds, peer_seconds)


def benchmark_cooccurrence(image, size):
    """Time the peer on each pixel's eight matrices, without features, scaled from a crop."""
    settings = dots.CooccurrenceSettings()
    side, angles = settings.window, np.arange(4) * np.pi / 4
    levels = quantize_grey(image[: CROP + side - 1, : CROP + side - 1], settings).astype(np.uint8)
    windows = sliding_window_view(levels, (side, side)).reshape(-1, side, side).copy()

    def run_scikit_image():
        for window in windows:
            graycomatrix(window, settings.distances, angles, settings.levels, True, True)

    seconds = measure_seconds(lambda: dots.cooccurrence_features(image))
    peer_seconds = measure_seconds(run_scikit_image) * image.size / len(windows)
    name = f"co-occurrence, {size}, speedup over graycomatrix"
    return report_speedup(name, seconds, peer_seconds)


def benchmark_memory(name, image):
    """Report the peak array memory of one call, including its result."""
    operator = OPERATORS[name]
    tracemalloc.start()
    result = operator.compute_features(image, operator.settings()).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    label = f"dots: {name}, {len(image)}x{len(image)}, peak memory / result"
    return report_measurement(label, peak / result, MEMORY, f"{peak / 1e6:.0f} MB")


def report_speedup(name, seconds, peer_seconds):
    detail = f"{seconds:.3g} s against {peer_seconds:.3g} s"
    return report_measurement(f"dots: {name}", peer_seconds / seconds, SPEEDUP, detail)


def main():
    passed = []
    for side in map(int, sys.argv[1:] or (512, 2048)):
        image = draw_mosaic(side)
        for benchmark in (benchmark_dot_pattern, benchmark_gabor, benchmark_cooccurrence):
            passed.append(benchmark(image, f"{side}x{side}"))
    for image in map(draw_mosaic, MEMORY_SIDES):
        passed += [benchmark_memory(name, image) for name in OPERATORS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
