"""Video as cameras and editors write it: truncated, mirrored, transparent, at a variable rate."""

from fractions import Fraction
from itertools import product

import av
import numpy as np
import pytest
from PIL import Image

from ramscan.golden import AdaptiveWindow, Design, InputError
from ramscan.media import read_frames, read_image
from ramscan.media.formats.opening import read_header
from ramscan.media.formats.video import VIDEO_CODECS, open_video_writer
from ramscan.workflows import ScanPlan, scan_files

NOISE = np.random.default_rng(0).integers(0, 256, (20, 48, 64, 3), np.uint8)
MILLISECOND = Fraction(1, 1000)
VARIABLE_TIMES = [0, 40, 80, 120, 1000, 1040, 1600, 2960]
CONTAINERS = [
    ("a.mp4", "libx264", {"movflags": "faststart"}),
    ("a.mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
    ("a.mov", "mpeg4", {}),
    ("a.avi", "mpeg4", {}),
    ("a.avi", "libx264", {}),
    ("a.mkv", "ffv1", {}),
    ("a.mkv", "libx264", {"live": "1"}),
    ("a.webm", "libvpx", {}),
    ("a.wmv", "wmv2", {}),
    ("a.flv", "flv", {}),
    ("a.mpg", "mpeg1video", {}),
    ("a.mts", "libx264", {}),
    ("a.ts", "libx265", {}),
    ("a.m2ts", "mpeg2video", {}),
    ("a.ogv", "libvpx", {}),
    ("a.y4m", "rawvideo", {}),
    ("a.mjpeg", "mjpeg", {}),
]


def write_video(
    path, codec, frames=NOISE, options=None, *, pix_fmt=None, times=None, audio=0, configure=None
):
    """`times` are in milliseconds, and `audio` is the seconds of a silent track."""
    with av.open(path, "w", container_options=options or {}) as container:
        stream = container.add_stream(codec, 25)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.pix_fmt = pix_fmt or ("yuvj420p" if codec == "mjpeg" else "yuv420p")
        if times:
            stream.cctx.time_base = MILLISECOND
        if configure:
            configure(stream)
        sound = container.add_stream("aac", 8000, layout="mono") if audio else None
        for index, pixels in enumerate(frames):
            source = {1: "gray16le", 3: "rgb24", 4: "rgba"}[np.atleast_3d(pixels).shape[2]]
            frame = av.VideoFrame.from_ndarray(pixels, pix_fmt if pixels.ndim == 2 else source)
            if times:
                frame.pts, frame.time_base = times[index], MILLISECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * audio), "f4"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence) + sound.encode())
    return path


def count_frames(path):
    return sum(1 for _ in read_frames(path))


@pytest.mark.parametrize(("name", "codec", "options"), CONTAINERS, ids=str)
def test_truncated_video_raises_and_complete_video_reads(tmp_path, name, codec, options):
    path = write_video(tmp_path / name, codec, options=options)
    assert count_frames(path) == len(NOISE)
    data = path.read_bytes()
    for share in 0.31, 0.6, 0.93:
        path.write_bytes(data[: int(share * len(data)) | 1])
        with pytest.raises(InputError, match=f"{name}: the video is truncated"):
            count_frames(path)


def test_program_stream_cut_between_packets_raises(tmp_path):
    path = write_video(tmp_path / "a.mpg", "mpeg1video")
    path.write_bytes(path.read_bytes()[: 3 * 2048])
    with pytest.raises(InputError, match="truncated or corrupt at frame"):
        count_frames(path)


@pytest.mark.parametrize("output", ["out.mkv", "out"])
def test_video_error_midway_preserves_results(tmp_path, output):
    source, results = write_video(tmp_path / "a.mpg", "mpeg1video"), tmp_path / "results"
    results.mkdir()
    model = AdaptiveWindow(Design((2, 2), encoder="threshold"))
    scan_files(model, ScanPlan([source], results / output))
    older = {path: path.read_bytes() for path in results.rglob("*.*")}
    source.write_bytes(source.read_bytes()[: 3 * 2048])
    model.offsets = [0, 1]
    summary = scan_files(model, plan := ScanPlan([source], results / output))
    assert (len(plan.failures), summary.counts) == (1, {})
    assert {path: path.read_bytes() for path in results.rglob("*.*")} == older


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mpeg4"), ("a.mp4", "libx264")])
def test_corrupt_frame_is_refused(tmp_path, name, codec):
    path = write_video(tmp_path / name, codec)
    with av.open(path) as container:
        packet = list(container.demux())[6]
    data = bytearray(path.read_bytes())
    data[packet.pos + packet.size // 2 : packet.pos + packet.size] = bytes(-(-packet.size // 2))
    path.write_bytes(data)
    with pytest.raises(InputError, match="corrupt at frame"):
        count_frames(path)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mkv", "ffv1"), ("a.mts", "libx264"), ("a.ogv", "libvpx")]
)
def test_zeroed_region_is_refused_and_not_skipped(tmp_path, name, codec):
    data = bytearray((path := write_video(tmp_path / name, codec)).read_bytes())
    third = len(data) // 3
    data[third : 2 * third] = bytes(third)
    path.write_bytes(data)
    with pytest.raises(InputError, match="corrupt"):
        count_frames(path)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".flv", ".mts"])
def test_variable_rate_and_longer_audio_are_not_truncation(tmp_path, suffix):
    frames = NOISE[: len(VARIABLE_TIMES)]
    path = write_video(tmp_path / f"a{suffix}", "libx264", frames, times=VARIABLE_TIMES, audio=9)
    assert count_frames(path) == len(frames)


@pytest.mark.parametrize(("start", "length"), [(0, 5), (3, 17), (8, 6)])
def test_edit_list_is_not_truncation(tmp_path, start, length):
    path = write_video(tmp_path / "a.mov", "png", pix_fmt="rgb24")
    with av.open(path) as container:
        ticks = round(1 / (25 * container.streams.video[0].time_base))
    data = bytearray(path.read_bytes())
    entry, header = data.rindex(b"elst") + 12, data.rindex(b"mvhd") + 16
    movie_ticks = int.from_bytes(data[header : header + 4]) // 25
    data[entry : entry + 8] = (movie_ticks * length).to_bytes(4) + (ticks * start).to_bytes(4)
    path.write_bytes(data)
    assert np.array_equal(list(read_frames(path, colour=True)), NOISE[start : start + length])


@pytest.mark.parametrize(("turns", "mirrored"), list(product(range(4), [False, True])))
def test_every_display_matrix_is_applied(tmp_path, turns, mirrored):
    path = write_video(
        tmp_path / "a.mov",
        "png",
        NOISE[:2],
        pix_fmt="rgb24",
        configure=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    expected = np.rot90(NOISE[:2], turns, (1, 2))[:, :, :: -1 if mirrored else 1]
    assert np.array_equal(list(read_frames(path, colour=True)), expected)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mov", "png", "rgba"),
        ("a.mov", "png", "ya8"),
        ("a.mov", "png", "rgba64be"),
        ("a.mov", "qtrle", "argb"),
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mkv", "ffv1", "yuva420p"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
    ],
)
def test_alpha_compositing_matches_still_image(tmp_path, name, codec, pix_fmt):
    rgba = np.full((48, 64, 4), 60, np.uint8)
    rgba[..., 3] = np.repeat([0, 128, 255], 16)[:, None]
    Image.fromarray(rgba).save(tmp_path / "a.png")
    path = write_video(tmp_path / name, codec, [rgba], pix_fmt=pix_fmt)
    assert np.abs(read_image(path) - read_image(tmp_path / "a.png").astype(int)).mean() < 2


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_grey_video_keeps_samples(tmp_path, bits):
    samples = NOISE[0, ..., 0].astype(np.uint16) << bits - 8 | 3
    path = write_video(tmp_path / "a.mkv", "ffv1", [samples], pix_fmt=f"gray{bits}le")
    assert np.array_equal(read_image(path, raw=True), samples)
    assert np.array_equal(read_image(path), NOISE[0, ..., 0])


@pytest.mark.parametrize("suffix", VIDEO_CODECS)
def test_scan_keeps_variable_frame_timing(tmp_path, suffix):
    frames = NOISE[: len(VARIABLE_TIMES)]
    source = write_video(tmp_path / "in.mkv", "ffv1", frames, times=VARIABLE_TIMES)
    model = AdaptiveWindow(Design((2, 2), encoder="threshold"))
    scan_files(model, ScanPlan([source], output := tmp_path / f"out{suffix}"))
    with av.open(output) as container:
        assert container.duration / 1e6 == pytest.approx(3, abs=0.02)
        times = [1000 * frame.time for frame in container.decode(video=0)]
    assert len(times) == len(frames)
    if suffix != ".avi":
        assert times == pytest.approx(VARIABLE_TIMES, abs=1)


@pytest.mark.parametrize("suffix", VIDEO_CODECS)
@pytest.mark.parametrize("rate", [Fraction(12), Fraction(30000, 1001)], ids=str)
def test_constant_rate_reads_back(tmp_path, suffix, rate):
    with open_video_writer(path := tmp_path / f"a{suffix}", rate) as write_frame:
        for pixels in NOISE:
            write_frame(pixels)
    assert (read_header(path).rate, read_header(path).durations) == (rate, ())


@pytest.mark.parametrize("suffix", VIDEO_CODECS)
def test_colour_tags_match_conversion(tmp_path, suffix):
    green = np.full((32, 32, 3), (0, 255, 0), np.uint8)
    with open_video_writer(path := tmp_path / f"a{suffix}", None) as write_frame:
        write_frame(green)
    with av.open(path) as container:
        frame = next(container.decode(video=0))
    tags = frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc
    assert tags == ((0, 2, 1, 13) if suffix == ".mkv" else (1, 1, 1, 13))
    if suffix != ".mkv":  # BT.601 would give 145
        assert frame.to_ndarray()[:32].mean() == pytest.approx(16 + 219 * 0.7152, abs=1.5)
    assert np.abs(read_image(path, colour=True) - green.astype(int)).max() <= 4
