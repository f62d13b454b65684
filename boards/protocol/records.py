"""The constants and record layouts of the link protocol."""

from enum import IntEnum

DEFAULT_BAUD = 1_000_000
MIN_CLOCKS_PER_BIT = 4
BUFFER_SIZES = (512, 1024, 2048, 4096)
VERSION = 1

# The two special bytes are rare in photographs and in tables, and differ only in bit 0.
END, ESCAPE, ESCAPED_BIT = 0xF6, 0xF7, 0x20
CHECKSUM_BYTES = 4
REQUEST_BYTES = 124  # four requests and a checksum fit the smallest buffer
REPLY_BYTES = 128
CREDIT_STEPS = 128  # a reply's `consumed` counts in buffer sizes / CREDIT_STEPS

# Each record gives its fields' widths, from bit 0 of its first byte up.
Record = dict[str, int]
HEADER = {"session": 6, "attempt": 1, "opens": 1, "number": 8}
# `heard` is sent before `expected`, so a request that arrives between them never looks lost.
TRAILER = {
    "session": 6,
    "attempt": 1,
    "refused": 1,
    "heard": 8,
    "expected": 8,
    "consumed": 8,
    "produced": 24,
}
SETUP = {"repeats": 14, "register": 10}
BUS_COMMAND = {"kind": 2, "reads": 1, "counters": 1}
PIXELS_COMMAND = {
    "kind": 2,
    "first": 1,
    "last": 1,
    "learning": 1,
    "marked": 1,
    "labels": 1,
    "responses": 1,
}
IDENTITY = {
    "version": 4,
    "log_buffer": 4,
    "max_width": 20,  # or, for samples, the features in a beat
    "max_height": 20,
    "log_lanes": 3,
    "log_fold": 4,
    "read_latency": 2,
    "learning": 1,
    "streams": 1,
    "output": 2,
    "constant_tables": 1,
    "table_kind": 2,
}


class Opcode(IntEnum):
    SETUP = 0
    BUS = 1
    PIXELS = 2
    IDENTIFY = 3


def get_record_size(record: Record) -> int:
    """Return the size of `record` in bytes."""
    return (sum(record.values()) + 7) // 8


def pack_record(record: Record, **fields: int) -> bytes:
    """Serialise `fields`, modulo their widths. Omitted fields are 0."""
    value = 0
    for name, bits in reversed(record.items()):
        value = value << bits | int(fields.pop(name, 0)) % (1 << bits)
    assert not fields, fields
    return value.to_bytes(get_record_size(record), "little")


def unpack_record(record: Record, packed: bytes) -> dict[str, int]:
    value, fields = int.from_bytes(packed, "little"), {}
    for name, bits in record.items():
        value, fields[name] = divmod(value, 1 << bits)
    return fields
