"""TIFF files, through tifffile."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from ...support.errors import InputError
from .stored import Frame, ImageSource, check_size

_CHANNELS = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.PALETTE: "P",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
}
_CORRUPT_MESSAGE = "the TIFF file is truncated or corrupt"
_ALPHAS = {EXTRASAMPLE.ASSOCALPHA: "a", EXTRASAMPLE.UNASSALPHA: "A"}


@contextmanager
def open_tiff(file: IO[bytes]) -> Iterator[ImageSource]:
    def filter_record(record: logging.LogRecord) -> bool:
        """Raise where tifffile would only log missing frames and skip them."""
        if any(phrase in record.getMessage() for phrase in ("page offset", "corrupted")):
            raise InputError(_CORRUPT_MESSAGE)
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(filter_record)
    try:
        with TiffFile(file) as tiff:
            yield _index_pages(tiff)
    finally:
        logger.removeFilter(filter_record)


def _index_pages(tiff: TiffFile) -> ImageSource:
    levels = (level for series in tiff.series for level in series.levels[1:])
    pyramid_offsets = {page.offset for level in levels for page in level if page}
    pages: list[Any] = [page for page in tiff.pages if page.offset not in pyramid_offsets]
    pages = [page for page in pages if not (page.keyframe.is_reduced or page.keyframe.is_mask)]
    if not pages:
        raise InputError("the TIFF file has no full-size image")
    first = pages[0].keyframe
    size = check_size(first.imagewidth, first.imagelength)
    if tiff.series[0].is_truncated:  # as ImageJ saves a stack: one page, then the others' samples
        starts = range(0, tiff.series[0].nbytes, first.nbytes)
        frames = [partial(_decode_contiguous_frame, tiff, first, start) for start in starts]
    else:
        slices = ((page, z) for page in pages for z in range(page.keyframe.imagedepth))
        frames = [partial(_decode_slice, page, z) for page, z in slices]
    is_deep = np.dtype(first.dtype).itemsize > 1
    return ImageSource("TIFF", len(frames), size, iter(frames), may_be_deep=is_deep)


def _decode_contiguous_frame(tiff: TiffFile, page: TiffPage, start: int) -> Frame:
    tiff.filehandle.seek(page.dataoffsets[0] + start)
    kind = np.dtype(page.dtype).newbyteorder("<" if tiff.byteorder == "<" else ">")
    return _create_frame(page, tiff.filehandle.read_array(kind, page.size), 0)


def _decode_slice(page: TiffPage, z: int) -> Frame:
    check_size(page.keyframe.imagewidth, page.keyframe.imagelength)
    return _create_frame(page.keyframe, _decode_page(page), z)


def _decode_page(page: TiffPage) -> NDArray[Any]:
    """Decode `page`. libtiff is twice as fast on LZW, but only takes a single RGB page here."""
    first, tiff = page.keyframe, page.parent
    is_plain = first.bitspersample == 8 and first.photometric == PHOTOMETRIC.RGB
    if first.compression != COMPRESSION.LZW or not is_plain or len(tiff.pages) > 1:
        return page.asarray()
    import imagecodecs

    tiff.filehandle.seek(0)
    try:
        return imagecodecs.tiff_decode(tiff.filehandle.read())
    except imagecodecs.TiffError:
        raise InputError(_CORRUPT_MESSAGE) from None


def _create_frame(page: TiffPage, stored: NDArray[Any], z: int) -> Frame:
    if not stored.size:
        raise InputError(_CORRUPT_MESSAGE)
    planes = stored.reshape(page.shaped)[:, z]
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    if not (mode := _CHANNELS.get(PHOTOMETRIC(page.photometric))):
        raise InputError(f"its colours are {PHOTOMETRIC(page.photometric).name}; save it as RGB")
    if mode == "YCbCr" and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        mode = "RGB"  # the JPEG decoder has converted it
    if mode in ("L", "RGB") and page.extrasamples:
        mode += _ALPHAS.get(EXTRASAMPLE(page.extrasamples[0]), "")
    if samples.dtype.kind == "c":
        raise InputError("its samples are complex numbers; save it as grey or RGB")
    if mode == "L" and samples.shape[2] > 1:
        raise InputError(f"it has {samples.shape[2]} bands; save it as grey or RGB")
    samples = samples[..., : Image.getmodebands(mode)]
    orientation = page.tags.valueof("Orientation", 1)
    if mode == "P" and page.colormap is not None:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        if samples.max() > 255:
            return Frame(palette[samples[..., 0]], None, orientation)
        image = Image.fromarray(samples[..., 0].astype(np.uint8))
        image.putpalette(palette[:256].tobytes())
        return Frame(image, None, orientation)
    zero_is_white = page.photometric == PHOTOMETRIC.MINISWHITE
    return Frame(samples, _get_declared_bits(page, samples), orientation, mode, zero_is_white)


def _get_declared_bits(page: TiffPage, samples: NDArray[Any]) -> int | None:
    if samples.dtype.kind not in "iu":
        return None
    if isinstance(page.bitspersample, int) and page.bitspersample < 8 * samples.itemsize:
        return page.bitspersample
    # Some programs put the image's own maximum here, or 255 whatever the depth.
    declared = page.tags.valueof("MaxSampleValue", page.tags.valueof("SMaxSampleValue", 0))
    maximum = int(np.max(declared))
    is_depth = 255 <= maximum < 65535 and maximum == (1 << maximum.bit_length()) - 1
    return maximum.bit_length() if is_depth and samples[..., :3].max() <= maximum else None
