"""Video files in and out, through PyAV."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from ...support.bit_depth import Pixels
from ...support.errors import InputError, ToolError
from .integrity import check_container
from .stored import Frame, ImageSource, check_size

VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv",
    ".flv", ".ogv", ".3gp", ".y4m", ".h264", ".mjpeg", ".ts", ".vob", ".m2v", ".asf", ".mxf",
    ".3g2", ".264", ".h265", ".hevc", ".mjpg",
}  # fmt: skip
_H264 = "libx264", "yuv420p", {"crf": "21", "preset": "ultrafast"}
# For each kind of file that can be written: the codec, its pixel format and its options.
VIDEO_CODECS = {
    ".mp4": _H264,
    ".mov": _H264,
    ".avi": _H264,
    ".webm": ("libvpx-vp9", "yuv420p", {"crf": "24", "b": "0", "deadline": "realtime"}),
    ".mkv": ("ffv1", "bgr0", {}),  # lossless
}
# A playlist under a video's name would have FFmpeg open other files and addresses.
_LOCAL_ONLY = {
    "format_whitelist": "mov,matroska,avi,mpeg,mpegvideo,mpegts,asf,flv,ogg,yuv4mpegpipe,h264,"
    "hevc,mxf,mjpeg,jpeg_pipe",
    "protocol_whitelist": "none",
}
# Exif orientations, by whether a display matrix transposes, and then flips x and y.
_ORIENTATIONS = {
    (False, False, False): 1, (False, True, False): 2, (False, True, True): 3,
    (False, False, True): 4, (True, False, False): 5, (True, True, False): 6,
    (True, True, True): 7, (True, False, True): 8,
}  # fmt: skip
# FFmpeg's own VP8 and VP9 decoders ignore the alpha plane.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_DEFAULT_RATE = Fraction(25)
_MIN_TICKS_PER_SECOND = 10_000
# ITU-T H.273 code points.
_MATRIX_RGB, _MATRIX_BT709, _PRIMARIES_BT709, _TRANSFER_SRGB = 0, 1, 1, 13
_RANGE_LIMITED, _RANGE_FULL = 1, 2


class VideoWriter(Protocol):
    def __call__(self, image: Pixels | Image.Image, duration: Fraction | None = None) -> None:
        """Add an image or RGB pixels, shown for `duration` seconds or else one frame period."""


@contextmanager
def open_video(file: IO[bytes]) -> Iterator[ImageSource]:
    av = _import_av()
    check_container(file)
    try:
        with av.open(file, "r", container_options=_LOCAL_ONLY) as container:
            stream = _select_stream(container)
            packets = _index_packets(container, stream)
            if not stream.cctx.width:
                raise InputError("the video is truncated or corrupt: it has no frame size")
            size = check_size(stream.cctx.width, stream.cctx.height)
            rate, durations = _measure_timing(stream, packets)
            pixel_format = stream.cctx.format
            is_deep = bool(pixel_format) and pixel_format.components[0].bits > 8
        with closing(_decode_frames(file)) as frames:
            yield ImageSource("video", len(packets), size, frames, rate, durations, is_deep)
    except av.FFmpegError as error:
        raise InputError(f"not a readable video: {error.strerror}") from None


def _select_stream(container: Any) -> Any:
    for stream in container.streams.video:
        if stream.cctx and not stream.disposition & type(stream.disposition).attached_pic:
            return stream
    raise InputError("the file has no video in it")


class _PacketTimes(NamedTuple):
    pts: int | None
    dts: int | None
    duration: int


def _index_packets(container: Any, stream: Any) -> list[_PacketTimes]:
    """List the displayed packets. Many containers do not declare their count."""
    packets: list[_PacketTimes] = []
    packet_count, end_seconds, end_offset, ends_corrupt = 0, 0.0, 0, False
    for packet in container.demux():
        if not packet.size:
            continue
        ends_corrupt = packet.is_corrupt
        if packet.pts is not None:
            end_time = (packet.pts + (packet.duration or 0)) * packet.time_base
            end_seconds = max(end_seconds, float(end_time))
        if packet.stream.index == stream.index:
            if packet.is_corrupt:
                raise InputError(f"the video is truncated or corrupt at frame {len(packets)}")
            packet_count, end_offset = packet_count + 1, (packet.pos or 0) + packet.size
            if not packet.is_discard:
                packets.append(_PacketTimes(packet.pts, packet.dts, packet.duration or 0))
    name, declared_seconds = container.format.name, (container.duration or 0) / 1e6
    # Unlike `stream.frames`, the index omits what an edit list cuts, and AVI's repeated frames.
    if "mov" in name or name == "avi":
        if packet_count < (declared := sum(entry.size > 0 for entry in stream.index_entries)):
            raise InputError(f"the video is truncated: it has {packet_count} of {declared} frames")
    # The last frame's duration may be unknown, so a small shortfall proves nothing.
    elif "matroska" in name and end_seconds + 0.1 < 0.9 * declared_seconds:
        raise InputError(
            f"the video is truncated: it has {end_seconds:.3g} of {declared_seconds:.3g} seconds"
        )
    if not packets or ends_corrupt or (name == "yuv4mpegpipe" and end_offset < container.size):
        raise InputError(f"the video is truncated after {len(packets)} frames")
    return packets


def _measure_timing(
    stream: Any, packets: list[_PacketTimes]
) -> tuple[Fraction | None, tuple[Fraction, ...]]:
    """Return the mean frame rate and, if the rate varies, each frame's duration."""
    guess = stream.guessed_rate
    rate = Fraction(guess.numerator, guess.denominator) if guess else None
    tick = Fraction(stream.time_base.numerator, stream.time_base.denominator)
    has_pts = all(packet.pts is not None for packet in packets)
    durations_by_time = {p.pts if has_pts else p.dts: p.duration for p in packets}
    times = sorted(time for time in durations_by_time if time is not None)
    if len(times) < max(2, len(packets)):  # timestamps are missing or repeated
        return rate, ()
    ticks = [later - earlier for earlier, later in pairwise(times)]
    ticks.append(durations_by_time[times[-1]] or ticks[-1])
    # Timestamps are rounded to a tick, which is an error only where a frame lasts several.
    if rate and abs(sum(ticks) - len(ticks) / (rate * tick)) < 2:
        period = 1 / (rate * tick)
        if all(abs(count - period) < 1 for count in set(ticks)):
            return rate, ()
    mean_rate = len(ticks) / (sum(ticks) * tick)
    return mean_rate, tuple(count * tick for count in ticks)


def _decode_frames(file: IO[bytes]) -> Generator[Callable[[], Frame]]:
    """Opening takes as long as several frames, so it waits until the first is requested."""
    av, index, orientation = _import_av(), 0, 0
    file.seek(0)
    with av.open(file, "r", container_options=_LOCAL_ONLY) as container:
        decoder = (stream := _select_stream(container)).cctx
        has_alpha = {key.lower(): value for key, value in stream.metadata.items()}.get("alpha_mode")
        if has_alpha == "1" and decoder.name in _ALPHA_DECODERS:
            decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")
        decoder.thread_type = "AUTO"
        try:
            for packet in container.demux(stream):
                for frame in decoder.decode(packet):
                    if frame.is_corrupt:
                        raise InputError(f"the video is truncated or corrupt at frame {index}")
                    orientation = orientation or _read_orientation(frame)
                    yield partial(_convert_frame, frame, orientation)
                    index += 1
        except av.FFmpegError as error:
            raise InputError(
                f"the video is truncated or corrupt at frame {index}: {error.strerror}"
            ) from None
    if not index:
        raise InputError("the video is truncated or corrupt: no frame can be decoded")


def _read_orientation(frame: Any) -> int:
    """The display matrix maps (x, y) to (a x + c y, b x + d y)."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    return _ORIENTATIONS[(True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)]


def _convert_frame(frame: Any, orientation: int) -> Frame:
    pixel_format = frame.format
    name, bits = pixel_format.name, pixel_format.components[0].bits
    if name.startswith("gray"):
        if not 8 < bits < 16:
            samples = frame.to_ndarray(format="gray16le" if bits > 8 else "gray")
            return Frame(samples[..., None], None, orientation)
        samples = frame.to_ndarray(format=f"gray{bits}le")
        return Frame(samples[..., None], bits, orientation)
    is_grey = name.startswith("ya")
    is_deep = (pixel_format.is_rgb or is_grey) and bits == 16
    if pixel_format.has_palette or any(component.is_alpha for component in pixel_format.components):
        samples = frame.to_ndarray(format="rgba64le" if is_deep else "rgba")
        return Frame(samples[..., 2:] if is_grey else samples, None, orientation)
    return Frame(frame.to_ndarray(format="rgb48le" if is_deep else "rgb24"), None, orientation)


@contextmanager
def open_video_writer(path: Path, rate: Fraction | None) -> Iterator[VideoWriter]:
    """Yield a function that adds frames to a new video. AVI has only a constant `rate`."""
    av = _import_av()
    codec, pixel_format, options = VIDEO_CODECS[suffix := path.suffix.lower()]
    is_yuv, is_constant = pixel_format == "yuv420p", suffix == ".avi"
    rate = Fraction(rate or _DEFAULT_RATE).limit_denominator(10_000)
    time_base = 1 / (rate * (1 if is_constant else math.ceil(_MIN_TICKS_PER_SECOND / rate)))
    with path.open("wb") as file, av.open(file, "w") as container:
        stream = container.add_stream(codec, rate, options)
        encoder = stream.cctx
        encoder.pix_fmt, encoder.time_base = pixel_format, time_base
        encoder.colorspace = _MATRIX_BT709 if is_yuv else _MATRIX_RGB
        encoder.color_range = _RANGE_LIMITED if is_yuv else _RANGE_FULL
        encoder.color_primaries, encoder.color_trc = _PRIMARIES_BT709, _TRANSFER_SRGB
        first_size: tuple[int, ...] = ()
        elapsed, next_pts = Fraction(0), 0
        pending_durations: dict[int, int] = {}  # by pts, until the encoder returns the packet

        def mux_packets(packets: list[Any]) -> None:
            for packet in packets:
                packet.duration = pending_durations.pop(packet.pts, packet.duration)
                container.mux(packet)

        def write_frame(image: Pixels | Image.Image, duration: Fraction | None = None) -> None:
            nonlocal first_size, elapsed, next_pts
            pixels = np.asarray(image.convert("RGB") if isinstance(image, Image.Image) else image)
            rows, columns = size = pixels.shape[:2]
            if is_yuv:  # chroma subsampling needs even sides
                pixels = np.pad(pixels, [(0, rows % 2), (0, columns % 2), (0, 0)], "edge")
            if not first_size:
                first_size = size
                encoder.height, encoder.width = pixels.shape[:2]
            if size != first_size:
                earlier = f"{first_size[1]}x{first_size[0]}"
                raise InputError(f"it is {columns}x{rows}, and the video's frames are {earlier}")
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format=pixel_format,
                dst_colorspace="itu709" if is_yuv else None,
                dst_color_range=encoder.color_range,
            )
            frame.colorspace, frame.color_range = encoder.colorspace, encoder.color_range
            frame.color_primaries, frame.color_trc = _PRIMARIES_BT709, _TRANSFER_SRGB
            elapsed += duration if duration and not is_constant else 1 / rate
            pts, next_pts = next_pts, max(next_pts + 1, round(elapsed / time_base))
            frame.pts, frame.time_base, pending_durations[pts] = pts, time_base, next_pts - pts
            try:
                packets = stream.encode(frame)
            except av.FFmpegError:
                raise ToolError(
                    f"{codec} cannot encode {columns}x{rows} frames; write a .mkv or a directory"
                ) from None
            mux_packets(packets)

        yield write_frame
        if first_size:
            mux_packets(stream.encode())


def _import_av() -> Any:
    try:
        import av
    except ImportError:
        raise InputError("video needs PyAV; run: pip install 'ramscan[video]'") from None
    return av
