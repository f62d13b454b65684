"""The golden model beside wisardpkg, at the paper's size with 8-bit counters.

wisardpkg is timed on windows that are already cut out and packed, under each of its faster
settings, and its best figure counts. It uses one core, so each row also gives our ratio on one.
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import wisardpkg
from measure import AT_MOST, MEMORY, SPEEDUP, measure_seconds, report_measurement
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from ramscan.golden import AdaptiveWindow, Design
from ramscan.media import image_files, read_image
from ramscan.media.demo_scene import TEXTURES
from ramscan.support.threads import get_core_count

DESIGN = Design(window=(24, 24), tuple_size=8, counter_bits=8, classes=4, seed=1)
FRAME = (1080, 1920)
PATTERNS = 100_000
PEER_PATTERNS = 10_000
RAMSCAN = [sys.executable, "-m", "ramscan.cli.main"]


def load_binary_textures() -> list[np.ndarray]:
    """Return four classes: the demo's photographs, and the first one transposed."""
    greys = [read_image(path) for path in image_files(TEXTURES)]
    return [(grey >= np.median(grey)).astype(np.uint8) for grey in [*greys, greys[0].T]]


def sample_windows(textures: list[np.ndarray], count: int, seed: int) -> np.ndarray:
    """Window n comes from class n modulo the number of classes."""
    windows = sliding_window_view(np.array(textures), DESIGN.window, axis=(1, 2))
    rows, columns = np.random.default_rng(seed).integers(windows.shape[1], size=(2, count))
    return windows[np.arange(count) % len(textures), rows, columns]


def create_peer_dataset(patterns: np.ndarray) -> wisardpkg.DataSet:
    data = wisardpkg.DataSet()
    for index, pattern in enumerate(patterns):
        data.add(pattern.ravel().tolist(), str(index % DESIGN.class_count))
    return data


def measure_peer_throughput(textures: list[np.ndarray]) -> tuple[float, float]:
    """Return wisardpkg's best windows per second, for classification and for training."""
    training, test = (
        create_peer_dataset(sample_windows(textures, PEER_PATTERNS, seed)) for seed in (1, 2)
    )
    seconds = {}
    for bleaching, ignore_zero in product([False, True], repeat=2):
        peer = wisardpkg.Wisard(
            DESIGN.tuple_size, bleachingActivated=bleaching, ignoreZero=ignore_zero
        )
        train = measure_seconds(partial(peer.train, training))
        classify = measure_seconds(partial(peer.classify, test))
        seconds[f"Wisard, bleaching={bleaching}, ignoreZero={ignore_zero}"] = classify, train

    peers = [wisardpkg.Discriminator(DESIGN.tuple_size, DESIGN.input_count) for _ in textures]
    # A Discriminator takes neither a DataSet nor packed bits, so it gets ready-made lists.
    lists = sample_windows(textures, PEER_PATTERNS, 1).reshape(PEER_PATTERNS, -1).tolist()
    train = measure_seconds(lambda: [p.train(lists[n :: len(peers)]) for n, p in enumerate(peers)])
    classify = measure_seconds(lambda: [sum(peer.classify(x)) for x in lists for peer in peers])
    seconds["a Discriminator for each class"] = classify, train

    rates = PEER_PATTERNS / np.array(list(seconds.values()))
    for setting, (classify, train) in zip(seconds, rates, strict=True):
        print(f"wisardpkg, {setting}: classifies {classify:,.0f}/s, trains {train:,.0f}/s")
    return tuple(rates.max(axis=0))


def benchmark_throughput(
    name: str, function: Callable[[], object], windows: int, peer_rate: float
) -> bool:
    rate = windows / measure_seconds(function, repeats=5)
    detail = f"{rate / 1e6:.1f} M windows/s on {get_core_count()} cores"
    if hasattr(os, "sched_setaffinity"):
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        detail += f"; {windows / measure_seconds(function, repeats=5) / peer_rate:.0f}x on one"
        os.sched_setaffinity(0, cores)
    return report_measurement(
        f"golden_model: {name}, speedup over wisardpkg", rate / peer_rate, SPEEDUP, detail
    )


def benchmark_scan_memory(model: AdaptiveWindow, frame: np.ndarray) -> bool:
    tracemalloc.start()
    result = model.scan(frame)
    peak = tracemalloc.get_traced_memory()[1] + frame.nbytes
    tracemalloc.stop()
    ratio = peak / (frame.nbytes + result.nbytes)
    return report_measurement(
        "golden_model: scan, peak memory / input and result", ratio, MEMORY, f"{peak / 1e6:.0f} MB"
    )


def write_large_photograph(path: Path) -> None:
    grey = np.tile(read_image(TEXTURES / "gravel.png"), (20, 20))[:10_000, :10_000]
    Image.fromarray(grey).convert("RGB").save(path)


def benchmark_large_image_memory() -> bool:
    with tempfile.TemporaryDirectory() as directory:
        # A child's peak counts its parent's, so another process makes the image.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_large_photograph, Path(directory, "large.jpg")).result()
        options = {"cwd": directory, "stdout": subprocess.DEVNULL}
        subprocess.run([*RAMSCAN, "train", TEXTURES, "-o", "model.npz"], check=True, **options)
        scan = subprocess.Popen(
            [*RAMSCAN, "scan", "model.npz", "large.jpg", "-o", "labels.png"], **options
        )
        _, status, usage = os.wait4(scan.pid, 0)
    if status:
        sys.exit("ramscan scan failed")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    detail = f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU"
    return report_measurement(
        "golden_model: ramscan scan of 100 RGB megapixels, peak GB", gigabytes, MEMORY, detail
    )


def benchmark_help_imports() -> bool:
    run = partial(subprocess.run, capture_output=True, text=True, check=True)
    log = run([sys.executable, "-X", "importtime", *RAMSCAN[1:], "--help"]).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()} & {"numba", "amaranth"}
    detail = f"{measure_seconds(lambda: run([*RAMSCAN, '--help'])):.2f} s"
    return report_measurement(
        "golden_model: ramscan --help, heavy imports", len(loaded), AT_MOST, detail
    )


def main() -> None:
    passed = [benchmark_large_image_memory(), benchmark_help_imports()]
    textures = load_binary_textures()
    classify_rate, train_rate = measure_peer_throughput(textures)

    model, untrained_model = AdaptiveWindow(DESIGN), AdaptiveWindow(DESIGN)
    model.fit(textures, range(len(textures)))
    frame = np.tile(np.hstack(textures), (3, 1))[: FRAME[0], : FRAME[1]].copy()
    windows = int(np.prod(DESIGN.result_shape(FRAME)))
    patterns = sample_windows(textures, PATTERNS, seed=2)
    scan, respond = partial(model.scan, frame), partial(model.respond, patterns)
    train = partial(untrained_model.fit, [frame], [0])  # from empty tables each time
    passed += [
        benchmark_throughput("scan", scan, windows, classify_rate),
        benchmark_throughput("respond", respond, PATTERNS, classify_rate),
        benchmark_throughput("train", train, windows, train_rate),
        benchmark_scan_memory(model, frame),
    ]
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
