"""`StreamCore`'s payload fields, and the timing in the pattern core's data sheet."""

import re

import numpy as np
import pytest
from clocked import run_bench
from conformance import make_random_image, make_random_samples
from exports import COLOUR, ROW, make_export_model

from ramscan.golden import Hardware
from ramscan.hdl import StreamCore
from ramscan.hdl.export.package import render_data_sheet


def transfer_payloads(core, payloads, count):
    """Send `payloads`; return `count` results, the input cycles and the output cycles."""
    results, input_cycles, output_cycles = [], [], []

    async def testbench(context):
        context.set(core.o.ready, 1)
        for clock in range(2000):
            context.set(core.i.valid, is_valid := len(input_cycles) < len(payloads))
            context.set(core.i.payload, payloads[min(len(input_cycles), len(payloads) - 1)])
            *_, ready, valid, out = await context.tick().sample(
                core.i.ready, core.o.valid, core.o.payload
            )
            input_cycles.extend([clock] * (is_valid and ready))
            output_cycles.extend([clock] * valid)
            results.extend([out] * valid)
            if len(results) == count:
                return

    run_bench(core, testbench)
    return results, input_cycles, output_cycles


def test_colour_fields_pass_through_with_labels():
    model, image = (
        make_export_model(COLOUR),
        make_random_image(COLOUR, (3, 6), np.random.default_rng(0)),
    )
    payloads = [
        {
            "pixels": [dict(zip(("red", "green", "blue"), image[index].tolist(), strict=True))],
            "first": index == (0, 0),
            "last": index[1] == 5,
        }
        for index in np.ndindex(3, 6)
    ]
    out, _, _ = transfer_payloads(StreamCore(model, Hardware(6, 3, output="overlay")), payloads, 18)
    results = [item.results[0] for item in out]
    assert [item.label for item in results] == model.segment(image).ravel().tolist()
    colours = [[item.pixel.red, item.pixel.green, item.pixel.blue] for item in results]
    assert colours == image.reshape(-1, 3).tolist()
    assert [(item.first, item.last) for item in out] == [(p["first"], p["last"]) for p in payloads]


@pytest.mark.parametrize(("fold", "width"), [(1, 5), (2, 2), (2, 5), (1, 1)])
def test_sample_throughput_and_latency_match_data_sheet(fold, width):
    model, samples = make_export_model(ROW), make_random_samples(ROW, 6, np.random.default_rng(0))
    core = StreamCore(model, Hardware(fold=fold, beat_features=width))

    def create_beats(sample, **extra_fields):
        return [
            {
                "features": sample[index : index + width].tolist(),
                "last": index + width >= 5,
                **extra_fields,
            }
            for index in range(0, 5, width)
        ]

    payloads = create_beats(samples[0], learning=1, marks=[{"learn": 1, "label": 2}])
    payloads += [beat for sample in samples for beat in create_beats(sample)]
    out, input_cycles, output_cycles = transfer_payloads(core, payloads, len(samples))
    model.train_patterns(samples[:1], 2)
    assert [list(item.results[0].responses) for item in out] == model.respond(samples).tolist()

    page = render_data_sheet(core.core, "core")
    rate, latency = map(int, re.findall(r"^\| (?:Each|From a) sample[^|]*\| (\d+)", page, re.M))
    assert set(np.diff(output_cycles)) == {rate}
    assert output_cycles[-1] - input_cycles[-1] == latency
