"""Encodes register accesses and video as link commands, and decodes the responses."""

import numpy as np
from numpy.typing import NDArray

from ...golden.arrays.labels import UNKNOWN
from ...hdl.core.beats import Beats, get_output_dtype
from ...hdl.lib.bus import BUS_BITS
from ...hdl.plan import CorePlan
from ...support.sizes import ceil_div
from ..protocol import packing
from ..protocol.records import BUS_COMMAND, PIXELS_COMMAND, SETUP, Opcode, pack_record
from .session import Response

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]

IDENTIFY = bytes([Opcode.IDENTIFY])
MAX_ITEMS = 1 << SETUP["repeats"]
_ALL_VALUE_BITS = list(range(BUS_BITS))
_CHUNK_BITS = 1 << 24


def encode_write(
    address: int, values: NDArray[np.uint32], counters: list[int] | None = None
) -> bytes:
    """Encode writes of `values`. For table data, `counters` lists the only bits to send."""
    command = pack_record(BUS_COMMAND, kind=Opcode.BUS, counters=counters is not None)
    bits = _to_bits(values.astype("<u4").view(np.uint8).reshape(-1, 4))[
        :, counters or _ALL_VALUE_BITS
    ]
    runs = (bits[start : start + MAX_ITEMS] for start in range(0, len(bits), MAX_ITEMS))
    return b"".join(
        _encode_setup(len(run), address) + command + _to_bytes(run.ravel()).data for run in runs
    )


def encode_read(address: int, count: int, counters: list[int] | None = None) -> tuple[bytes, int]:
    """Return the commands for `count` reads, and the bytes of their response."""
    command = pack_record(BUS_COMMAND, kind=Opcode.BUS, reads=1, counters=counters is not None)
    runs = (min(MAX_ITEMS, count - start) for start in range(0, count, MAX_ITEMS))
    commands = b"".join(_encode_setup(run, address) + command for run in runs)
    return commands, ceil_div(count * len(counters or _ALL_VALUE_BITS), 8)


def decode_values(
    answer: Response, count: int, counters: list[int] | None = None
) -> tuple[NDArray[np.uint32], Flags]:
    """Return the values in the response to `encode_read`, and which arrived complete."""
    words, is_complete = _unpack_answer(answer, 1, count, counters or _ALL_VALUE_BITS, BUS_BITS)
    return words[0].view("<u4")[:, 0], is_complete[0]


def encode_video(
    plan: CorePlan, lines: Beats, *, labels: bool = False, responses: bool = False
) -> bytes:
    """Encode (lines, beats) of video. The board drops results that are not requested."""
    pixels, user = _to_bits(lines["data"])[..., packing.pixel_bits(plan)], _to_bits(lines["user"])
    marks = user[..., packing.mark_bits(plan)]
    learning = plan.has_learning and bool(user[0, 0, 1])
    in_order = marks.reshape(lines.size, -1)
    new_marks = np.append(True, (in_order[1:] != in_order[:-1]).any(axis=1)).reshape(lines.shape)
    common = _encode_flag(kind=Opcode.PIXELS, learning=learning, labels=labels, responses=responses)

    # Every line is laid out in its longest encoding, and the unused bytes are masked out.
    columns, used = [], []
    for start in range(0, lines.shape[1], MAX_ITEMS):
        run = np.s_[:, start : start + MAX_ITEMS]
        marked = new_marks[run].any(axis=1) & learning
        command = (
            common
            | _encode_flag(first=1) * user[:, start, 0]
            | _encode_flag(last=1) * lines["last"][run][:, -1]
            | _encode_flag(marked=1) * marked.astype(np.uint8)
        )
        sets_up = np.arange(len(lines)) == 0 if lines.shape[1] <= MAX_ITEMS else True
        chunks = [
            (np.frombuffer(_encode_setup(pixels[run].shape[1]), np.uint8), sets_up),
            (command[:, None], True),
            (_to_bytes(pixels[run].reshape(len(lines), -1)), ~marked),
        ]
        if learning:
            both = np.concatenate([pixels[run], marks[run]], axis=-1)
            chunks.append((_to_bytes(both.reshape(len(lines), -1)), marked))
        for chunk, required in chunks:
            shape = len(lines), chunk.shape[-1]
            columns.append(np.broadcast_to(chunk, shape))
            used.append(np.broadcast_to(np.reshape(required, (-1, 1)), shape))
    return np.hstack(columns)[np.hstack(used)].tobytes()


def count_result_line_bytes(plan: CorePlan, beats: int, responses: bool) -> int:
    return ceil_div(beats * len(packing.result_bits(plan, responses)), 8)


def decode_results(
    plan: CorePlan, answer: Response, shape: tuple[int, int], responses: bool
) -> tuple[Bytes, Flags]:
    """Return the `tdata` of (lines, beats) of results, and which beats arrived complete."""
    size = get_output_dtype(plan)["data"].itemsize
    data, is_complete = _unpack_answer(
        answer, *shape, packing.result_bits(plan, responses), 8 * size
    )
    labels = data.view(plan.result.record)["label"]
    labels[labels == (1 << plan.result.label_bits) - 1] = UNKNOWN
    return data, is_complete


def _unpack_answer(
    answer: Response, lines: int, items: int, bit_indices: list[int], item_bits: int
) -> tuple[Bytes, Flags]:
    """Each line starts a new byte. An item's bits go to `bit_indices`, and its others are 0."""
    packed, arrived = answer.values.reshape(lines, -1), answer.arrived.reshape(lines, -1)
    data = np.empty((lines, items, item_bits // 8), np.uint8)
    step = max(1, _CHUNK_BITS // (items * item_bits))
    for start in range(0, lines, step):
        sent = _to_bits(packed[start : start + step])[:, : items * len(bit_indices)]
        bits = np.zeros((len(sent), items, item_bits), np.uint8)
        bits[..., bit_indices] = sent.reshape(len(sent), items, -1)
        data[start : start + step] = _to_bytes(bits)
    if arrived.all():
        return data, np.ones((lines, items), bool)
    edges = np.arange(items + 1) * len(bit_indices)
    lost_before = np.pad(np.cumsum(~arrived, axis=1, dtype=np.uint32), [(0, 0), (1, 0)])
    return data, lost_before[:, edges[:-1] // 8] == lost_before[:, (edges[1:] + 7) // 8]


def _encode_setup(items: int, address: int = 0) -> bytes:
    return bytes([Opcode.SETUP]) + pack_record(SETUP, repeats=items - 1, register=address // 4)


def _encode_flag(**fields: int) -> int:
    return pack_record(PIXELS_COMMAND, **fields)[0]


def _to_bits(packed: Bytes) -> Bytes:
    return np.unpackbits(packed, axis=-1, bitorder="little")


def _to_bytes(bits: Bytes) -> Bytes:
    return np.packbits(bits, axis=-1, bitorder="little")
