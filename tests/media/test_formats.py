"""Files as cameras and scientific programs write them."""

import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from ramscan.golden import InputError
from ramscan.media import read_frames, read_image
from ramscan.media.formats.video import VIDEO_CODECS, open_video_writer
from ramscan.media.images import FrameReader

RGB = np.random.default_rng(0).integers(256, size=(16, 24, 3), dtype=np.uint8)
GREY = np.asarray(Image.fromarray(RGB).convert("L"))
STACK = np.stack([GREY, GREY[::-1], GREY[:, ::-1], ~GREY, GREY // 2])
SMOOTH = np.uint8(np.dstack([*np.indices((33, 47)) * 4, np.full((33, 47), 90)]))


def to_deep(pixels, bits=16):
    return pixels.astype(np.uint16) << bits - 8


def write_samples(path, samples):
    """Write `samples` of any depth, in the format that the suffix of `path` selects."""
    if path.suffix == ".pnm":
        header = f"P{5 + (samples.ndim > 2)} {samples.shape[1]} {samples.shape[0]} 65535\n"
        path.write_bytes(header.encode() + samples.astype(">u2").tobytes())
    elif path.suffix == ".tif":
        tifffile.imwrite(path, samples)
    else:
        imagecodecs.imwrite(path, samples)
    return path


def test_read_image_accepts_str_path_and_converts_to_rgb(tmp_path):
    assert np.array_equal(read_image(str(write_samples(tmp_path / "a.png", RGB)), colour=True), RGB)
    assert np.array_equal(read_image(str(tmp_path / "a.png")), GREY)
    grey = read_image(write_samples(tmp_path / "b.png", GREY), colour=True)
    assert np.array_equal(grey, np.dstack([GREY] * 3))


def test_pillow_size_limit_unchanged_and_ignored(tmp_path):
    code = (
        "import sys; from PIL import Image; Image.MAX_IMAGE_PIXELS = 9\n"
        "from ramscan.media import read_image\n"
        "print(read_image(sys.argv[1]).shape, Image.MAX_IMAGE_PIXELS)"
    )
    command = sys.executable, "-c", code, write_samples(tmp_path / "a.png", GREY)
    assert subprocess.check_output(command, text=True) == "(16, 24) 9\n"


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pnm", "a.jp2"])
@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "colour"])
@pytest.mark.parametrize("bits", [8, 10, 12])
def test_undeclared_depth_requires_bits(tmp_path, name, pixels, bits):
    colour = pixels.ndim == 3
    path = write_samples(tmp_path / name, to_deep(pixels, bits))
    with pytest.raises(InputError, match=f"{name}.*`bits={bits}`,"):
        read_image(path, colour)
    assert np.array_equal(read_image(path, colour, bits), pixels)
    assert np.array_equal(read_image(write_samples(path, to_deep(pixels)), colour), pixels)
    with pytest.raises(InputError, match=f"{bits} bits cannot hold"):
        read_image(path, colour, bits)


def test_dark_image_inherits_depth_from_other_files(tmp_path):
    dark, bright = (
        write_samples(tmp_path / "a.png", to_deep(GREY, 12)),
        write_samples(tmp_path / "b.tif", to_deep(RGB)),
    )
    (pixels,) = FrameReader([dark, tmp_path / "missing.png", bright]).decode_frames(dark, False)
    assert np.array_equal(pixels, GREY >> 4)
    with pytest.raises(InputError, match="`bits="):
        list(
            FrameReader([dark, write_samples(tmp_path / "c.png", GREY)]).decode_frames(dark, False)
        )


def test_opaque_alpha_ignored_for_depth(tmp_path):
    path = write_samples(
        tmp_path / "a.png", np.dstack([to_deep(RGB, 12), np.full(GREY.shape, 65535, "u2")])
    )
    with pytest.raises(InputError, match="`bits=12`"):
        read_image(path)
    assert np.array_equal(read_image(path, True, 12), RGB)


@pytest.mark.parametrize("shift", [0, 4], ids=["low", "high"])
def test_png_significant_bits(tmp_path, shift):
    data, chunk = imagecodecs.png_encode((to_deep(GREY, 12) + 7) << shift), b"sBIT\x0c"
    chunk = struct.pack(">I5sI", 1, chunk, zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(data[:33] + chunk + data[33:])
    assert np.array_equal(read_image(tmp_path / "a.png"), GREY)


def test_twelve_bit_jpeg_2000(tmp_path):
    for pixels in GREY, RGB:
        imagecodecs.imwrite(tmp_path / "a.jp2", to_deep(pixels, 12), bitspersample=12)
        assert np.array_equal(read_image(tmp_path / "a.jp2", pixels.ndim == 3), pixels)


PLANES = {"photometric": "rgb", "planarconfig": "separate"}
TIFFS = {
    "declared": (to_deep(GREY, 12), {"extratags": [(281, "H", 1, 4095, True)]}),
    "wrongly declared": (to_deep(GREY), {"extratags": [(281, "H", 1, 255, True)]}),
    "planes": (to_deep(RGB).transpose(2, 0, 1), PLANES),
    "big-endian": (to_deep(RGB), {"byteorder": ">"}),
    "float64": (GREY / 255, {}),
    "float16": ((GREY / 255).astype("f2"), {}),
    "float colour": ((RGB / 255).astype("f4"), {"photometric": "rgb"}),
    "int32": (GREY.astype("i4"), {}),
    "tiles": (RGB, {"tile": (16, 16), "compression": "zstd", "bigtiff": True}),
    "lzw": (to_deep(GREY), {"compression": "lzw", "predictor": True}),
    "zero is white": (~GREY, {"photometric": "miniswhite"}),
    "palette": (~GREY, {"colormap": np.tile(np.arange(255, -1, -1, dtype="u2") * 257, (3, 1))}),
    "alpha": (np.dstack([RGB, GREY | 255]), {"extrasamples": ["assocalpha"]}),
    "spare band": (np.dstack([RGB, GREY]), {"extrasamples": ["unspecified"]}),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_tiff_layouts_decode_identically(tmp_path, kind):
    samples, options = TIFFS[kind]
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    assert np.array_equal(read_image(tmp_path / "a.tif"), GREY)
    if samples.ndim == 3:
        assert np.array_equal(read_image(tmp_path / "a.tif", colour=True), RGB)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"ome": True},
        {"volumetric": True, "tile": (16, 16)},
    ],
    ids=str,
)
def test_tiff_stack_yields_frames(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", to_deep(STACK), **options)
    assert np.array_equal(list(read_frames(tmp_path / "a.tif")), STACK)


@pytest.mark.parametrize("subifds", [0, 1])
def test_tiff_pyramid_has_one_frame(tmp_path, subifds):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(GREY, subifds=subifds)
        file.write(GREY[::2, ::2], subfiletype=1)
    assert np.array_equal(read_image(tmp_path / "a.tif"), GREY)


def test_truncated_stack_raises_without_logging(tmp_path, caplog):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, STACK, metadata=None)
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(InputError, match="truncated"):
        list(read_frames(path))
    assert not caplog.records


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (RGB, {"photometric": "cielab"}, "CIELAB"),
        (STACK, {"photometric": "minisblack", "planarconfig": "separate"}, "5 bands"),
        (GREY.astype("c8"), {}, "complex"),
        (GREY.astype("i2") - 300, {}, "int16 from -"),
        (np.dstack([RGB, GREY * 0]), {}, "wholly transparent"),
    ],
)
def test_unsupported_tiff_error_names_cause(tmp_path, samples, options, cause):
    tifffile.imwrite(tmp_path / "a.tif", samples, **options)
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientations_match_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(RGB).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as stored:
        assert np.array_equal(read_image(tmp_path / "a.png", True), ImageOps.exif_transpose(stored))


@pytest.mark.parametrize("name", ["a.avif", "a.jp2", "a.heic", "jpeg.tif"])
def test_avif_jpeg_2000_heic_and_jpeg_tiff_decode(tmp_path, name):
    image = Image.fromarray(SMOOTH)
    if name == "a.heic":
        pillow_heif.from_pillow(image).save(tmp_path / name, quality=95)
    elif name == "jpeg.tif":
        tifffile.imwrite(tmp_path / name, SMOOTH, compression="jpeg")
    else:
        image.save(tmp_path / name)
    assert np.abs(read_image(tmp_path / name, colour=True) - SMOOTH.astype(int)).mean() < 3


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.heic", "pillow_heif", "heic"), ("a.mp4", "av", "video")]
)
def test_missing_extra_named_in_error(tmp_path, monkeypatch, name, module, extra):
    (tmp_path / name).write_bytes(b"\0\0\0\x18ftyp" + name[2:].encode())
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"ramscan\[{extra}\]"):
        read_image(tmp_path / name)


@pytest.mark.parametrize("suffix", VIDEO_CODECS)
def test_video_round_trip(tmp_path, suffix):
    frames = [SMOOTH // 2 + 20 * n for n in range(6)]
    with open_video_writer(tmp_path / f"a{suffix}", None) as add:
        for frame in frames:
            add(frame)
    decoded = np.array(list(read_frames(tmp_path / f"a{suffix}", colour=True)), int)[:, :33, :47]
    assert np.abs(decoded - frames).mean() <= (0 if suffix == ".mkv" else 4)


def test_playlist_and_truncated_video_raise(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_video_writer(real := tmp_path / "real.mp4", None) as add:
        add(SMOOTH)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    (tmp_path / "cut.mp4").write_bytes(real.read_bytes()[:500])
    for name, cause in ("list.mp4", "not a readable video"), ("cut.mp4", "the video is truncated"):
        with pytest.raises(InputError, match=f"{name}: {cause}"):
            read_image(name)


@pytest.mark.parametrize("layout", [{}, {"tile": (32, 32)}, {"planarconfig": "separate"}], ids=str)
def test_lzw_tiff_decodes_and_detects_truncation(tmp_path, layout):
    pixels, path = (
        np.random.default_rng(0).integers(0, 9, (70, 90, 3), np.uint8),
        tmp_path / "a.tif",
    )
    stored = np.moveaxis(pixels, 2, 0) if "planarconfig" in layout else pixels
    tifffile.imwrite(path, stored, photometric="rgb", compression="lzw", **layout)
    assert np.array_equal(read_image(path, colour=True), pixels)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)
