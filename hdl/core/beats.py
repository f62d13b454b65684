"""Encodes images and results as stream beats, and tables as register bus words."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...golden.arrays.labels import Labels, upsample_results
from ...golden.arrays.tables import Responses, Tables
from ...support.bit_depth import Pixels
from ...support.sizes import ceil_div
from ..plan import CorePlan

# One record for each transfer: `data` and `user` as little-endian bytes, and `last`.
Beats = NDArray[np.void]
NOT_LEARNED = 255


class Results(NamedTuple):
    """The core's output for each position. Without responses, their last axis is empty."""

    winners: Labels
    responses: Responses
    settling: NDArray[np.uint8]  # the steps, plus UNSETTLED if unsettled


def _create_beat_dtype(data_bits: int, user_bits: int) -> np.dtype[np.void]:
    sizes = {"data": ceil_div(data_bits, 8), "user": ceil_div(user_bits, 8)}
    return np.dtype([*((name, "u1", (size,)) for name, size in sizes.items()), ("last", "u1")])


def get_input_dtype(plan: CorePlan) -> np.dtype[np.void]:
    return _create_beat_dtype(plan.input_bits, plan.user_bits)


def get_output_dtype(plan: CorePlan) -> np.dtype[np.void]:
    return _create_beat_dtype(plan.result.beat_bits, 1)


def encode_frames(plan: CorePlan, frames: Pixels, labels: Labels | None = None) -> Beats:
    """Encode (count, rows, columns) `frames`, optionally with a last axis of planes or colours.

    With `labels` they are learning frames: a pixel's label is the class of the window that the
    pixel completes, or NOT_LEARNED.
    """
    lanes = plan.hardware.lanes
    pixel_format = plan.design.input.pixel_format
    if plan.design.input.is_image:
        data = _group_lanes(pixel_format.pack_pixels(frames), lanes)
    else:  # a sample is a frame of one pixel, and goes in as a line of beats
        data = pack_features(_group_lanes(frames[:, :, 0], plan.beat_features), pixel_format.depth)
        labels = None if labels is None else labels.repeat(plan.sample_beats, axis=2)
    beats = np.zeros(data.shape[:3], get_input_dtype(plan))
    beats["data"] = data
    if labels is not None:
        marks = _group_lanes(np.where(labels == NOT_LEARNED, 0, labels << 1 | 1), lanes)
        bits = np.unpackbits(marks[..., None], axis=-1, count=plan.mark_bits, bitorder="little")
        flags = np.broadcast_to(np.array([0, 1], np.uint8), (*beats.shape, 2))
        user = np.concatenate([flags, bits.reshape(*beats.shape, -1)], axis=-1)
        beats["user"] = np.packbits(user, axis=-1, bitorder="little")
    return _mark_framing(beats)


def pack_features(features: NDArray[Any], bits: int) -> NDArray[np.uint8]:
    """Pack the last axis of `features` of `bits` bits into bytes, the first feature lowest."""
    if bits == 1:
        return np.packbits(features, axis=-1, bitorder="little")
    return np.ascontiguousarray(features, f"<u{bits // 8}").view(np.uint8)


def get_output_shape(plan: CorePlan, shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Return the output's (count, rows, columns) for input frames of `shape`."""
    size = (shape[1], shape[2]) if plan.is_full_size else plan.design.result_shape(shape[1:])
    return shape[0], *size


def encode_results(plan: CorePlan, results: Results, frames: Pixels | None = None) -> Beats:
    """Encode (count, rows, columns) `results`. A full-size output also needs the input `frames`."""
    fields: dict[str, NDArray[Any]] = {
        "label": results.winners,
        "responses": results.responses,
        "settling": results.settling,
    }
    if plan.is_full_size:
        assert frames is not None
        upsampled = [
            upsample_results(plan.design, winners, frames.shape[1:]) for winners in results.winners
        ]
        fields |= {
            "label": np.array(upsampled),
            "pixel": plan.design.input.pixel_format.pack_pixels(frames),
        }
    records = np.zeros(fields["label"].shape, plan.result.record)
    for name in plan.result.starts:
        records[name] = fields[name].reshape(records[name].shape)
    data = _group_lanes(records[..., None].view(np.uint8), plan.result.lanes)
    beats = np.zeros(data.shape[:3], get_output_dtype(plan))
    beats["data"] = data
    return _mark_framing(beats)


def count_result_beats(plan: CorePlan, shape: tuple[int, int, int]) -> int:
    return shape[0] * shape[1] * ceil_div(shape[2], plan.result.lanes)


def is_framed(beats: Beats, count: int, rows: int) -> bool:
    """Return whether `user` marks exactly each frame's first beat, and `last` each line's last."""
    unmarked = np.zeros(len(beats), [("user", "u1", (1,)), ("last", "u1")])
    expected = _mark_framing(unmarked.reshape(count, rows, -1))
    return all(np.array_equal(beats[name], expected[name]) for name in ("user", "last"))


def decode_results(plan: CorePlan, beats: Beats, shape: tuple[int, int, int]) -> Results:
    """Decode `beats` into results, given the output's `shape`."""
    records = np.ascontiguousarray(beats["data"]).view(plan.result.record)
    records = records.reshape(*shape[:2], -1)[:, :, : shape[2]]
    if plan.is_full_size:
        (top, left), stride = plan.margins, plan.design.stride
        rows, columns = plan.design.result_shape(shape[1:])
        records = records[:, top::stride, left::stride][:, :rows, :columns]

    def get_field(name: str, count: int) -> NDArray[Any]:
        return records[name] if name in plan.result else np.zeros((*records.shape, count))

    return Results(
        records["label"][..., 0].astype(np.uint8),
        get_field("responses", 0).astype(np.int32),
        get_field("settling", 1)[..., 0].astype(np.uint8),
    )


def encode_tables(plan: CorePlan, tables: Tables) -> NDArray[np.uint32]:
    """Return `tables` as the sequence of TABLE_DATA values."""
    words = tables.reshape(plan.word_count, -1).astype(np.uint32)
    slices = _group_lanes(words[None], plan.slice_counters)[0]
    return np.bitwise_or.reduce(slices << _get_slice_shifts(plan), axis=-1).reshape(-1)


def decode_tables(plan: CorePlan, slices: NDArray[np.uint32]) -> Tables:
    """Return the tables that the TABLE_DATA values in `slices` encode."""
    counters = slices[:, None] >> _get_slice_shifts(plan) & plan.design.counter_max
    words = counters.reshape(plan.word_count, -1)[:, : plan.design.class_count]
    return words.astype(np.uint16).reshape(plan.design.table_shape)


def _get_slice_shifts(plan: CorePlan) -> NDArray[np.uint32]:
    return np.arange(plan.slice_counters, dtype=np.uint32) * plan.counter_field_bits


def _group_lanes(lines: NDArray[Any], lanes: int) -> NDArray[Any]:
    """Reshape (count, rows, columns, ...) to (count, rows, beats, beat contents), zero padded."""
    count, rows, columns = lines.shape[:3]
    padding = [(0, -columns % lanes if axis == 2 else 0) for axis in range(lines.ndim)]
    return np.pad(lines, padding).reshape(count, rows, ceil_div(columns, lanes), -1)


def _mark_framing(beats: Beats) -> Beats:
    beats["user"][:, 0, 0, 0] |= 1
    beats["last"][:, :, -1] = 1
    return beats.reshape(-1)


def unpack_beats(beats: Beats) -> list[tuple[int, int, int]]:
    """Return each beat's `tdata`, `tuser` and `tlast` as integers."""
    return [
        (int.from_bytes(data, "little"), int.from_bytes(user, "little"), int(last))
        for data, user, last in zip(beats["data"], beats["user"], beats["last"], strict=True)
    ]


def pack_output_beats(plan: CorePlan, tuples: list[tuple[int, int, int]]) -> Beats:
    """Convert (`tdata`, `tuser`, `tlast`) `tuples` to output beats."""
    size = plan.result.beat_bits // 8
    records = (data.to_bytes(size, "little") + bytes((user, last)) for data, user, last in tuples)
    return np.frombuffer(b"".join(records), get_output_dtype(plan))
