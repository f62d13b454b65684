"""Frames and records, with no board."""

import subprocess
import sys
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ramscan.boards.host.framing import Deframer, encode_frame
from ramscan.boards.protocol import records
from ramscan.boards.protocol.identity import Identity
from ramscan.boards.protocol.records import END, ESCAPE, ESCAPED_BIT
from ramscan.golden import Hardware, ToolError
from ramscan.golden.design import TABLE_KINDS
from ramscan.golden.settings.hardware import MAX_FRAME_SIDE, OUTPUTS

seeded = settings(max_examples=100, deadline=None, derandomize=True, database=None)
awkward = st.sampled_from([END, ESCAPE, END ^ ESCAPED_BIT, ESCAPE ^ ESCAPED_BIT, 0])
noise = st.lists(awkward | st.integers(0, 255), max_size=20).map(bytes)
bodies = st.lists(noise.filter(len), min_size=1, max_size=5)


def test_frame_encoding_and_crc32():
    assert encode_frame(b"123456789") == b"123456789" + (0xCBF43926).to_bytes(4, "little") + b"\xf6"
    assert encode_frame(b"\xf6\xf7").startswith(b"\xf7\xd6\xf7\xd7")


@seeded
@given(bodies, st.lists(st.integers(0, 200), max_size=6))
def test_deframing_is_independent_of_chunking(bodies, cuts):
    line, deframer = b"".join(map(encode_frame, bodies)), Deframer()
    assert line.count(END) == len(bodies)
    chunks = (line[start:stop] for start, stop in pairwise([0, *sorted(cuts), None]))
    assert [body for chunk in chunks for body in deframer.extract_frames(chunk)] == bodies


@seeded
@given(bodies, st.data(), st.integers(0, 12), noise)
def test_corruption_drops_only_affected_frames(bodies, data, lost, added):
    frames = [encode_frame(body) for body in bodies]
    line = b"".join(frames)
    at = data.draw(st.integers(0, len(line)))
    found = Deframer().extract_frames(line[:at] + added + line[at + lost :])
    assert set(found) <= set(bodies)
    start = 0
    for body, framed in zip(bodies, frames, strict=True):
        # A frame also needs the END of the one before.
        if start + len(framed) <= at or start > at + lost:
            assert body in found
        start += len(framed)


def test_single_bit_errors_are_detected():
    framed = encode_frame(bytes(range(0xF0, 0x100)))
    for bit in range(8 * len(framed)):
        damaged = (int.from_bytes(framed) ^ 1 << bit).to_bytes(len(framed))
        assert not Deframer().extract_frames(damaged + bytes([END]))


def test_empty_frame_is_rejected():
    assert not Deframer().extract_frames(bytes(4) + bytes([END]))


def test_deframer_buffer_is_bounded():
    deframer = Deframer()
    for _ in range(100):
        deframer.extract_frames(bytes(10_000))
    assert sum(map(len, vars(deframer).values())) < 10_000
    assert deframer.extract_frames(bytes([END]) + encode_frame(b"after")) == [b"after"]


@seeded
@given(
    st.builds(
        Identity,
        st.builds(
            Hardware,
            max_width=st.integers(1, MAX_FRAME_SIDE),
            max_height=st.sampled_from([1, MAX_FRAME_SIDE]),
            read_latency=st.integers(1, 3),
            lanes=st.sampled_from([1, 2, 16]),
            learning=st.booleans(),
            output=st.sampled_from(OUTPUTS),
        )
        | st.builds(Hardware, fold=st.sampled_from([2, 1024])),
        st.sampled_from(TABLE_KINDS),
        st.booleans(),
        st.sampled_from(records.BUFFER_SIZES),
    )
)
def test_identity_carries_every_hardware_option(identity):
    assert Identity.from_bytes(identity.to_bytes()) == identity


def test_identity_encoding_is_stable():
    packed = 1 | 10 << 4 | 640 << 8 | 480 << 28 | 2 << 51 | 1 << 55 | 3 << 59 | 2 << 62
    hardware = Hardware(640, 480, read_latency=1, fold=4, learning=False, output="overlay")
    assert Identity.from_bytes(packed.to_bytes(8, "little")) == (hardware, "weights", False, 1024)
    with pytest.raises(ToolError, match="version 2 of the link"):
        Identity.from_bytes((packed + 1).to_bytes(8, "little"))


def test_driver_does_not_load_amaranth():
    script = "from ramscan.boards.link import connect; import sys; exit('amaranth' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
