"""Any image or video file, recognised by its content."""

import struct
import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from PIL import Image

from ...support.errors import InputError, prefix_errors
from .stills import open_still
from .stored import Frame, ImageSource
from .video import VIDEO_SUFFIXES, open_video

# In a directory these must raise an error, not be skipped as unrelated files.
_UNSUPPORTED_FORMATS = {".jxl": "JPEG XL", ".tga": "Targa"}
IMAGE_SUFFIXES = {
    ".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".btf", ".bmp", ".gif",
    ".webp", ".pbm", ".pgm", ".ppm", ".pnm", ".heic", ".heif", ".hif", ".avif", ".jp2", ".j2k",
    ".jpf", ".jpx", *_UNSUPPORTED_FORMATS, *VIDEO_SUFFIXES,
}  # fmt: skip
_TIFF_HEADERS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
# What the decoders raise on corrupt data.
_DECODE_ERRORS = (
    OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, RuntimeError,
    ArithmeticError, struct.error, Image.DecompressionBombError,
)  # fmt: skip


@contextmanager
def open_image_file(path: Path) -> Iterator[ImageSource]:
    """Open `path`. A decoding error in the block becomes an `InputError` that names it."""
    with path.open("rb") as file, prefix_errors(path):
        header, suffix = file.read(32), path.suffix.lower()
        file.seek(0)
        try:
            if header.startswith(_TIFF_HEADERS):
                from .tiff import open_tiff

                with open_tiff(file) as stored:
                    yield stored
                return
            with warnings.catch_warnings(action="ignore"):
                still = None if suffix in (".mjpeg", ".mjpg") else open_still(file, header)
            if still:
                yield still
            elif suffix in VIDEO_SUFFIXES:
                with open_video(file) as stored:
                    yield stored
            elif header.startswith(b"\x93NUMPY"):
                raise InputError(
                    "this is a NumPy array, and an image is needed; samples in a .npy file are "
                    "for a model trained with `labels=`"
                )
            elif suffix in _UNSUPPORTED_FORMATS:
                raise InputError(
                    f"{_UNSUPPORTED_FORMATS[suffix]} is not supported; save it as PNG or TIFF"
                )
            else:
                raise InputError(
                    "not a readable PNG, JPEG, TIFF, BMP, GIF, WebP, AVIF, HEIC, JPEG 2000 or PNM "
                    "image, and not named as a video"
                )
        except InputError:
            raise
        except _DECODE_ERRORS as error:
            raise InputError(f"the image cannot be decoded: {error}") from None


def read_stored_frames(path: Path, selected: Iterator[bool] | None = None) -> Generator[Frame]:
    """Yield a file's frames. `selected` has one flag for each; False skips decoding it."""
    with open_image_file(path) as stored:
        for decode in stored.frames:
            if selected is None or next(selected, False):
                # Pillow warns of damaged metadata that has no bearing on the pixels.
                # A video may be decoded beside other threads, which share the filters.
                is_video = stored.format == "video"
                with nullcontext() if is_video else warnings.catch_warnings(action="ignore"):
                    frame = decode()
                yield frame


def read_header(path: Path) -> ImageSource:
    """Read a file's header. The result has no `frames`."""
    with open_image_file(path) as stored:
        return stored._replace(frames=iter(()))


def require_one_frame(path: Path) -> None:
    if (length := read_header(path).length) > 1:
        raise InputError(f"{path} has {length} frames, where a single image is needed")
