"""The formats that Pillow opens. It truncates 16-bit colour, so imagecodecs decodes that."""

from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

from ...support.errors import InputError
from .stored import Frame, ImageSource, check_size

_FORMATS = "PNG", "JPEG", "BMP", "PPM", "GIF", "WEBP", "AVIF", "JPEG2000"
_HEIC_BRANDS = b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"


def open_still(file: IO[bytes], header: bytes) -> ImageSource | None:
    """Return None if the file is in none of these formats."""
    if not (image := _open_with_pillow(file, header)):
        return None
    # The other images in a phone's file are previews and depth maps.
    indices = range(getattr(image, "n_frames", 1))
    if image.format in ("MPO", "HEIF"):
        indices = range(image.tell(), image.tell() + 1)
    frames = (partial(_decode_frame, image, file, index) for index in indices)
    arguments = str(image.tile[0].args) if image.tile else ""
    may_be_deep = image.mode.startswith(("I", "F")) or image.format == "JPEG2000"
    may_be_deep |= ";16" in arguments or "65535" in arguments
    size = check_size(*image.size)
    return ImageSource(str(image.format), len(indices), size, frames, may_be_deep=may_be_deep)


def _open_with_pillow(file: IO[bytes], header: bytes) -> ImageFile.ImageFile | None:
    if header[4:8] == b"ftyp" and any(brand in header[8:32] for brand in _HEIC_BRANDS):
        try:
            from pillow_heif import HeifImageFile
        except ImportError:
            raise InputError("HEIC needs pillow-heif; run: pip install 'ramscan[heic]'") from None
        return HeifImageFile(file)
    # `Image.open` would apply Pillow's size limit, which is lower than ours and process-wide.
    Image.preinit()
    for name in _FORMATS:
        if name not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN[name]
        if accepts and accepts(header) is True:
            return factory(file, "")
    return None


def _decode_frame(image: ImageFile.ImageFile, file: IO[bytes], index: int) -> Frame:
    image.seek(index)
    check_size(*image.size)
    deep_samples, bits = _decode_sixteen_bits(image, file)
    if deep_samples is None:
        maximum = _get_pgm_maximum(image)
        image.load()
        if image.mode.startswith(("I", "F")):  # Pillow has scaled a declared depth to 16 bits
            deep_samples, bits = np.asarray(image), None if image.mode == "F" else 16
            if bits and maximum:  # undone, so that the samples are those of any other format
                deep_samples = np.rint(deep_samples * (maximum / 65535)).astype(np.uint16)
                bits = maximum.bit_length()
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return Frame(image if deep_samples is None else np.atleast_3d(deep_samples), bits, orientation)


def _get_pgm_maximum(image: ImageFile.ImageFile) -> int | None:
    """Return a PGM file's maximum, if that declares a bit depth."""
    arguments = image.tile[0].args if image.format == "PPM" and image.tile else None
    maximum = arguments[-1] if isinstance(arguments, tuple) else None
    return maximum if isinstance(maximum, int) and not maximum & (maximum + 1) else None


def _decode_sixteen_bits(
    image: ImageFile.ImageFile, file: IO[bytes]
) -> tuple[NDArray[Any] | None, int | None]:
    """Return the samples if they are stored in 16 bits, and their depth if it is declared."""
    if not image.tile:
        return None, None
    _, _, offset, arguments = image.tile[0]
    if image.format == "PNG" and ";16" in str(arguments):
        import imagecodecs

        file.seek(0)
        data = file.read()
        use_pillow = image.mode == "I;16" or getattr(image, "is_animated", False)
        samples = np.asarray(image) if use_pillow else imagecodecs.png_decode(data)
        return samples, _get_significant_bits(data[:offset], samples)
    if image.format == "PPM" and (arguments == "I;16B" or arguments == ("RGB", 65535)):
        if image.tile[0].codec_name == "ppm_plain":
            return None, None
        file.seek(offset)
        shape = image.height, image.width, len(image.getbands())
        samples = np.frombuffer(file.read(2 * int(np.prod(shape))), ">u2")
        return samples.reshape(shape), None
    if image.format == "JPEG2000":
        import imagecodecs

        file.seek(0)
        data = file.read()
        if data[data.index(b"\xff\x4f\xff\x51") + 42] + 1 == 16:  # the SIZ segment's precision
            return imagecodecs.jpeg2k_decode(data), None
    return None, None


def _get_significant_bits(header: bytes, samples: NDArray[Any]) -> int | None:
    """Return the `sBIT` depth if a camera put those bits low; PNG specifies the high bits."""
    _, found, after = header.partition(b"sBIT")
    if not found or after[0] == 16:
        return None
    levels = np.atleast_3d(samples)[..., 0]
    are_low = not levels.max() >> after[0] and (levels % (1 << 16 - after[0]) > 1).any()
    return after[0] if are_low else 16
