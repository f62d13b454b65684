"""The line buffer, the window, the encoder and the pooling, in isolation."""

import numpy as np
import pytest
from clocked import insert_idle_cycles, pack_bits, trace_outputs
from conformance import make_random_image, make_random_tables
from numpy.lib.stride_tricks import sliding_window_view

from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.golden.fast.planes import encode_pixels
from ramscan.hdl import CorePlan, Encoder, LineBuffer, Pooling, Window


def stream_image(dut, image, lanes, outputs):
    """Stream `image` through `dut`, and return samples of shape (rows, beats, outputs)."""
    steps = [
        [(dut.i.payload.pixels, pixels), (dut.i.payload.last, index == len(line) - 1)]
        for line in image.reshape(len(image), -1, lanes).tolist()
        for index, pixels in enumerate(line)
    ]
    steps, indices = insert_idle_cycles(steps, dut.i.valid, np.random.default_rng(0))
    samples = trace_outputs(dut, steps, outputs, dut.latency)
    return np.array([samples[index] for index in indices], object).reshape(
        len(image), -1, len(outputs)
    )


@pytest.mark.parametrize(("rows", "read_latency"), [(1, 2), (2, 1), (3, 2), (5, 3)])
def test_line_buffer_outputs_columns(rows, read_latency):
    dut = LineBuffer(rows=rows, depth=11, pixel_bits=8, read_latency=read_latency)
    image = np.random.default_rng(1).integers(256, size=(8, 9), dtype=np.uint8)
    samples = stream_image(dut, image, 1, [dut.o.valid, dut.o.payload.pixels[0]])
    assert samples[..., 0].all()
    columns = sliding_window_view(image, rows, axis=0)
    expected = [[int.from_bytes(column.tobytes(), "little") for column in line] for line in columns]
    assert samples[rows - 1 :, :, 1].tolist() == expected


@pytest.mark.parametrize(
    ("shape", "planes", "lanes", "skew"),
    [((1, 1), 1, 1, 0), ((4, 1), 1, 1, 0), ((3, 5), 3, 1, 0), ((2, 4), 2, 4, 1), ((5, 3), 1, 2, 0)],
)
def test_window_bit_order_matches_mapping(shape, planes, lanes, skew):
    design = Design(shape, planes=planes)
    dut = Window(shape, depth=8, pixel_bits=planes, lanes=lanes, skew=skew)
    image = np.random.default_rng(2).integers(1 << planes, size=(7, 8 * lanes))
    samples = stream_image(dut, image, lanes, [dut.get_pattern(lane) for lane in range(lanes)])
    patterns = samples.reshape(image.shape)[shape[0] - 1 :, shape[1] - 1 + skew :]
    positions = [
        design.locate_window_input(input_index) for input_index in range(design.input.bit_count)
    ]
    for (row, column), pattern in np.ndenumerate(patterns):
        assert pattern == pack_bits(image[row + y, column + x] >> p & 1 for p, y, x in positions)


@pytest.mark.parametrize(
    ("encoder", "lanes"),
    [
        ({"kind": "threshold", "level": [1, 128, 255]}, 1),
        ("thermometer", 2),
        ({"kind": "neighbour", "level": [-255, 0, 1, 255], "offset": [(-2, 1), (0, 3)]}, 1),
        ({"kind": "contrast", "level": [-20, 0, 1, 30], "size": 2}, 1),
        ({"kind": "deviation", "level": [1, 40], "size": 8}, 1),
        (["threshold", "neighbour", "contrast", "deviation"], 4),
    ],
)
def test_encoder_matches_model(encoder, lanes):
    design = Design((1, 1), encoder=encoder)
    dut = Encoder(CorePlan(design, Hardware(16 * lanes, 16, lanes=lanes)))
    # Few levels, so that differences often fall exactly on a threshold.
    levels = np.array([0, 1, 31, 32, 127, 128, 254, 255], np.uint8)
    image = np.random.default_rng(3).choice(levels, (13, 16 * lanes))
    samples = stream_image(dut, image, lanes, [dut.o.valid, *dut.o.payload.pixels])
    assert samples[..., 0].all()
    rows, columns = design.encoder.footprint
    planes = encode_pixels(design.encoder, image)
    assert 0.1 < planes.mean() < 0.9
    expected = np.apply_along_axis(pack_bits, 0, planes)
    assert (
        samples[..., 1:].reshape(image.shape)[rows - 1 :, columns - 1 :].tolist()
        == expected.tolist()
    )


@pytest.mark.parametrize(
    ("stride", "box", "lanes", "full"),
    [(1, 1, 1, False), (1, 3, 1, False), (3, 1, 1, False), (3, 2, 1, True), (4, 2, 2, False)],
)
def test_pooling_matches_model_across_frames(stride, box, lanes, full):
    design = Design((1, 2), 1, 3, 2, pooling={"stride": stride, "box": box})
    rng = np.random.default_rng(4)
    pooled, plain = AdaptiveWindow(design), AdaptiveWindow(design.replace(pooling=None))
    pooled.tables = plain.tables = make_random_tables(design, rng) | full * design.counter_max
    dut = Pooling(CorePlan(design, Hardware(24, 16, lanes=lanes)))
    payload, result = dut.i.payload, dut.o.payload

    steps, expected = [], []
    for shape in (14, 24), (10, 19):
        image = make_random_image(design, shape, rng)
        responses = plain.scan(image)
        width = responses.shape[1]
        for row, line in enumerate(np.pad(responses, [(0, 0), (0, lanes), (0, 0)]).tolist()):
            for index in range(0, width, lanes):
                end = index + lanes
                position = {
                    "first": row == index == 0,
                    "last": end >= width,
                    "empty": max(end - width, 0),
                }
                steps.append([(payload.responses, line[index:end]), (payload.position, position)])
        sums = pooled.scan(image)
        for row, index in np.ndindex(sums.shape[:2]):
            expected.append((row == index == 0, index == sums.shape[1] - 1, *sums[row, index]))

    steps, _ = insert_idle_cycles(steps, dut.i.valid, rng)
    outputs = [dut.o.valid, result.position.first, result.position.last, *result.responses[0]]
    samples = trace_outputs(dut, steps + [[]] * dut.latency, outputs, 0)
    assert [beat[1:] for beat in samples if beat[0]] == expected
