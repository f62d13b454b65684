"""`ramscan scan` of a 1920x1080 H.264 video, against only decoding it with PyAV.

Both run in this process, and the best of several runs counts, so neither pays for starting Python.
Decoding is PyAV's on all cores, to RGB arrays. The baseline covers the default output, a
directory of PNG labels.
"""

import argparse
import io
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

import av
import numpy as np
from measure import TIME_RATIO, report_measurement

from ramscan.cli.main import app
from ramscan.golden import AdaptiveWindow, preset
from ramscan.media.demo_scene import make_mosaic, split_textures

ROWS, COLUMNS = 1080, 1920


def write_video(path: Path, frames: int) -> None:
    """A pan across the demo's mosaic, with a camera's noise of up to 3 levels."""
    mosaic, _ = make_mosaic(split_textures(colour=True)[1])
    scene = np.pad(mosaic, [(0, ROWS + 3 * frames), (0, COLUMNS + frames), (0, 0)], "reflect")
    scene, random = scene.clip(0, 249), np.random.default_rng(0)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"crf": "18", "preset": "veryfast"})
        stream.height, stream.width = ROWS, COLUMNS
        for index in range(frames):
            noise = random.integers(0, 7, (ROWS, COLUMNS, 1), np.uint8)
            pixels = scene[3 * index : 3 * index + ROWS, index : index + COLUMNS] + noise
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def decode_video(path: Path, to_rgb: bool) -> None:
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        for frame in container.decode(video=0):
            if to_rgb:
                frame.to_ndarray(format="rgb24")


def measure_times(function: Callable[[], object], repeats: int) -> tuple[float, float]:
    """Return the minimum wall time and CPU time, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter(), time.process_time()
        with redirect_stdout(io.StringIO()):
            function()
        times.append(np.subtract((time.perf_counter(), time.process_time()), start))
    return tuple(np.min(times, axis=0))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=90)
    parser.add_argument("--repeats", type=int, default=3)
    frames, repeats = vars(parser.parse_args()).values()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_video(video := directory / "film.mp4", frames)
        examples = split_textures(colour=True)[0]
        for kind in "photo", "colour":
            model = AdaptiveWindow(preset(kind, examples))
            model.fit(examples.values(), examples)
            model.save(directory / kind)

        def format_times(seconds: tuple[float, float]) -> str:
            return "{:.1f} ms per frame, {:.1f} of CPU".format(*np.multiply(seconds, 1e3 / frames))

        decoding = measure_times(lambda: decode_video(video, True), repeats)
        print(f"{frames} frames, {video.stat().st_size * 8e-6 * 30 / frames:.0f} Mbit/s")
        print(f"Decoding to RGB: {format_times(decoding)}")
        yuv_decoding = measure_times(lambda: decode_video(video, False), repeats)
        print(f"Decoding to YUV: {format_times(yuv_decoding)}")
        passed = True
        for kind, output, *options in [
            ("photo", "directory"),
            ("colour", "directory"),
            ("photo", "directory", "--format", "npy"),
            ("photo", "labels.mp4"),
            ("photo", "labels.mp4", "--overlay"),
        ]:
            line = ["scan", str(directory / kind), str(video), "-o", str(directory / output)]
            line += options
            seconds = measure_times(lambda line=line: app(line, standalone_mode=False), repeats)
            shutil.rmtree(directory / "directory", ignore_errors=True)
            label = " ".join([f"scan, {kind}, -o", output, *options])
            ratio = seconds[0] / decoding[0]
            if output == "directory" and not options:
                passed &= report_measurement(
                    f"video: {kind}, time / decoding", ratio, TIME_RATIO, format_times(seconds)
                )
            else:
                print(f"{label:<64}{ratio:>10.4g}{'':<29}{format_times(seconds)}")
    return passed


if __name__ == "__main__":
    sys.exit(not main())
