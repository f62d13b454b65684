"""Checks a video file against the sizes and the framing that its container declares.

FFmpeg skips broken framing and stops at a premature end with no error, and hides these sizes.
"""

import os
import struct
import zlib
from typing import IO

from ...support.errors import InputError

_HEADER_BYTES = 1 << 14
_UNKNOWN_SIZE = 0xFFFFFFFF  # what a muxer that cannot seek leaves in a RIFF header
_MP4_FIRST_BOXES = b"ftyp", b"moov", b"mdat", b"wide", b"free", b"styp"
_ASF_HEADER = bytes.fromhex("3026b2758e66cf11")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_EBML_HEADER, _MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_MATROSKA_CLUSTER = b"\x1f\x43\xb6\x75"
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_MPEG_PACK = b"\0\0\1\xba"


def check_container(file: IO[bytes]) -> None:
    """Raise `InputError` if the container shows that data is missing."""
    size, header = file.seek(0, os.SEEK_END), _read_at(file, 0, _HEADER_BYTES)
    try:
        is_truncated = _find_declared_size(file, header, size) > size
    except struct.error:  # the file ends within a header
        is_truncated = True
    if is_truncated:
        raise InputError("the video is truncated: the file is shorter than its container declares")
    file.seek(0)


def _create_framing_error(offset: int) -> InputError:
    return InputError(f"the video is corrupt: its container's framing breaks at byte {offset:,}")


def _find_declared_size(file: IO[bytes], header: bytes, size: int) -> float:
    """Return a lower bound on the size of the complete file."""
    if header[4:8] in _MP4_FIRST_BOXES:
        return _find_mp4_end(file, size)
    if header.startswith(b"RIFF"):
        return _find_riff_end(file)
    if header.startswith(_EBML_HEADER):
        return _find_matroska_end(file, size)
    if header.startswith(_ASF_HEADER) and (offset := header.find(_ASF_FILE_PROPERTIES)) > 0:
        declared, flags = struct.unpack_from("<Q40xI", header, offset + 40)
        return 0 if flags & 1 else declared  # bit 0 marks a broadcast
    if header.startswith(b"FLV") and (offset := header.find(b"\x08filesize\0")) > 0:
        return struct.unpack_from(">d", header, offset + 10)[0]
    if header.startswith(b"OggS"):
        return _find_ogg_end(file, size)
    if header.startswith(_MPEG_PACK):
        return _find_program_stream_end(file, size)
    if header.startswith(b"\xff\xd8"):  # concatenated JPEGs: each scan needs its end marker
        tail = _read_at(file, max(0, size - _HEADER_BYTES), _HEADER_BYTES)
        return size + (tail.rfind(b"\xff\xd9") <= tail.rfind(b"\xff\xd8"))
    for packet_bytes, sync_offset in (188, 0), (192, 4):  # MPEG transport streams
        if header[sync_offset::packet_bytes][:4] == b"GGGG":
            return _find_transport_stream_end(file, size, packet_bytes)
    return 0


def _find_mp4_end(file: IO[bytes], size: int) -> int:
    offset = 0
    while offset + 8 <= size:
        length, kind = struct.unpack(">I4s", _read_at(file, offset, 8))
        if length == 1:
            (length,) = struct.unpack(">Q", file.read(8))
        # Some cameras append data that is not a box.
        if length < 8 or (offset + length > size and kind not in (b"mdat", b"moov", b"moof")):
            break
        offset += length
    return offset


def _find_riff_end(file: IO[bytes]) -> int:
    """An AVI file above 1 GB is several RIFF chunks."""
    end = 0
    while _read_at(file, start := end + end % 2, 4) == b"RIFF":
        (length,) = struct.unpack("<I", file.read(4))
        if length == _UNKNOWN_SIZE:
            return 0
        end = start + 8 + length
    return end


def _find_matroska_end(file: IO[bytes], size: int) -> int:
    """Follow every block, since a live recording declares no size for its segment or clusters."""
    offset, end = 0, size
    while offset < end <= size:
        head = _read_at(file, offset, 12)
        id_bytes = 9 - head[0].bit_length()
        if id_bytes > 4 or not (first_byte := struct.unpack_from("B", head, id_bytes)[0]):
            raise _create_framing_error(offset)
        length_bytes = 9 - first_byte.bit_length()
        unknown_length = (1 << 7 * length_bytes) - 1
        length = int.from_bytes(head[id_bytes : id_bytes + length_bytes]) & unknown_length
        offset += id_bytes + length_bytes
        if head.startswith(_MATROSKA_SEGMENT):
            end = size if length == unknown_length else offset + length
        elif not head.startswith(_MATROSKA_CLUSTER):
            offset += length
    return max(offset, end)


def _find_ogg_end(file: IO[bytes], size: int) -> int:
    offset, is_last_page = 0, False
    while offset < size:
        head = _read_at(file, offset, 27)
        if is_last_page and not head.startswith(b"OggS"):
            break
        flags, segment_count = struct.unpack("5xB20xB", head)
        segments = file.read(segment_count)
        page = head[:22] + bytes(4) + head[26:] + segments + file.read(sum(segments))
        end = offset + len(head) + segment_count + sum(segments)
        # Ogg's CRC is zlib's with the bits of each byte reversed, and no inversions.
        checksum = zlib.crc32(page.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
        is_intact = checksum.to_bytes(4).translate(_REVERSED_BITS) == head[22:26]
        if end <= size and not (is_intact and head.startswith(b"OggS")):
            raise _create_framing_error(offset)
        offset, is_last_page = end, bool(flags & 4)
    return offset + (not is_last_page)


def _find_transport_stream_end(file: IO[bytes], size: int, packet_bytes: int) -> int:
    """Each packet has a sync byte, 188 bytes before its end. Padding may follow the last."""
    chunk_bytes, sync_bytes = packet_bytes << 14, bytearray()
    for offset in range(0, size, chunk_bytes):
        sync_bytes += _read_at(file, offset, chunk_bytes)[packet_bytes - 188 :: packet_bytes]
    packet_count = len(sync_bytes) - len(rest := sync_bytes.lstrip(b"G"))
    if b"G" in rest:
        raise _create_framing_error(packet_count * packet_bytes)
    return packet_count * packet_bytes if rest else size + -size % packet_bytes


def _find_program_stream_end(file: IO[bytes], size: int) -> int:
    """Return the end of the packets that follow the last pack header."""
    tail = _read_at(file, start := max(0, size - (1 << 17)), 1 << 17)
    if (offset := tail.rfind(_MPEG_PACK)) < 0:
        return 0
    version, stuffing = struct.unpack_from("B8xB", tail, offset + 4)
    offset += 14 + (stuffing & 7) if version >> 6 == 1 else 12
    while tail[offset : offset + 3] == b"\0\0\1" and tail[offset + 3 : offset + 4] > b"\xba":
        offset += 6 + struct.unpack_from(">H", tail, offset + 4)[0]
    return start + offset


def _read_at(file: IO[bytes], offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)
