"""Byte-stuffed framing. END never appears inside a frame, so a receiver can resynchronise."""

import zlib

from ..protocol.records import CHECKSUM_BYTES, END, ESCAPE, ESCAPED_BIT

_END = bytes([END])
# ESCAPE goes first, since escaping END makes more of them.
_ESCAPES = [(bytes([byte]), bytes([ESCAPE, byte ^ ESCAPED_BIT])) for byte in (ESCAPE, END)]
_MAX_FRAME_BYTES = 1024  # above any valid frame; bounds the buffer on a noisy line


def encode_frame(body: bytes) -> bytes:
    """Return `body` and its CRC-32, escaped, then END."""
    framed = body + _compute_checksum(body)
    for plain, escaped in _ESCAPES:
        framed = framed.replace(plain, escaped)
    return framed + _END


class Deframer:
    """Extracts complete frames from bytes that arrive in chunks of any size."""

    def __init__(self) -> None:
        self._unfinished = b""

    def extract_frames(self, received: bytes) -> list[bytes]:
        """Return the bodies of the frames that `received` completes."""
        *frames, unfinished = (self._unfinished + received).split(_END)
        self._unfinished = unfinished[:_MAX_FRAME_BYTES]
        bodies = []
        for framed in frames:
            for plain, escaped in reversed(_ESCAPES):
                framed = framed.replace(escaped, plain)
            body = framed[:-CHECKSUM_BYTES]
            if body and framed[-CHECKSUM_BYTES:] == _compute_checksum(body):
                bodies.append(body)
        return bodies


def _compute_checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(CHECKSUM_BYTES, "little")
