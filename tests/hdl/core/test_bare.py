"""The bare core's Verilog against the golden model, and its area against the estimate."""

import json
import re
from fractions import Fraction

import numpy as np
import pytest
from amaranth.sim import Simulator
from exports import get_slang_diagnostics, run_exported_bench
from numpy.testing import assert_array_equal
from sample_models import CASES, create_sample_model, create_samples

from ramscan.golden import AdaptiveWindow, Design, Hardware, InputError
from ramscan.golden.area import estimate_input_luts, estimate_luts, estimate_table_luts
from ramscan.golden.logic_plan import LogicPlan
from ramscan.hdl import BareCore, export_core
from ramscan.sim import SimulatedCircuit, cocotb_runner
from ramscan.support.tools import run_yosys


def pack_sample(sample, bits):
    return sum(int(feature) << bits * index for index, feature in enumerate(sample))


@pytest.mark.parametrize(
    ("case", "stages"),
    [
        *((case, None) for case in CASES),
        ("per_class", 0),
        ("per_class", 3),
        ("per_class", 30),
        ("counts", 60),
    ],
)
def test_bare_core_matches_model_under_cocotb(case, stages, tmp_path):
    model = create_sample_model(case)
    design, samples = model.design, create_samples(model, 300)
    export_core(model, tmp_path, name="core", bare=True, stages=stages)
    latency = int(re.search(r"Latency \| (\d+)", (tmp_path / "core.md").read_text())[1])
    assert stages in (None, latency)
    inputs = [pack_sample(sample, design.features.bits) for sample in samples] + [0] * latency
    (tmp_path / "samples.json").write_text(json.dumps(inputs))
    cocotb_runner.build_and_test(
        cocotb_runner.create_runner("icarus"),
        tmp_path / "core.v",
        test_module="bare_bench",
        test_dir=tmp_path,
        extra_env={"OUTPUT_PORT": "value" if design.regression else "label"},
    )
    expected = model.respond(samples)[:, 0] if design.regression else model.classify(samples)
    assert len(set(expected)) >= min(3, design.class_count)
    assert_array_equal(json.loads((tmp_path / "outputs.json").read_text())[latency:], expected)
    assert not get_slang_diagnostics(tmp_path / "core.v")


def test_component_output_follows_latency():
    model = create_sample_model("shared_weights")
    core, samples, outputs = BareCore(model, stages=2), create_samples(model, 30), []

    async def run_samples(context):
        for sample in samples:
            context.set(core.features, pack_sample(sample, 8))
            outputs.append(context.get(core.label))
            await context.tick()

    simulator = Simulator(core)
    simulator.add_clock(1e-8)
    simulator.add_testbench(run_samples)
    simulator.run()
    assert_array_equal(outputs[core.latency :], model.classify(samples)[:-2])


@pytest.mark.parametrize("is_trained", [True, False])
def test_exported_bench_passes_and_detects_faults(is_trained, tmp_path):
    model = create_sample_model("counts")
    model.bleach, model.reject = 4, 100
    export_core(
        model if is_trained else AdaptiveWindow(model.design), tmp_path, name="sorter", bare=True
    )
    status, output = run_exported_bench(tmp_path)
    assert (status, output[:4]) == (0, "PASS")
    (tmp_path / "sorter_expected.hex").write_text("3\n" * 200)
    assert "FAIL" in run_exported_bench(tmp_path)[1]


@pytest.mark.parametrize("seed", range(5))
def test_scaled_counts_keep_order_and_ties(seed):
    design = Design((1, 1), 1, 6, 8, features={"steps": [1]})
    model = AdaptiveWindow(design)
    model.tables = np.random.default_rng(seed).integers(1, 64, design.table_shape)
    plan = LogicPlan(model)
    pairs = {
        (Fraction(response, maximum), response * score.multiplier >> plan.shift)
        for score, maximum in zip(plan.scores, model.max_response().tolist(), strict=True)
        for response in range(maximum + 1)
    }
    scaled = [key for _, key in sorted(pairs)]
    assert scaled == sorted(set(scaled))
    assert len(pairs) == len(dict(pairs))


@pytest.mark.parametrize(
    ("case", "tolerance"),
    [("per_class", 1.03), ("shared_weights", 1.15), ("regression", 1.15), ("counts", 1.15)],
)
def test_estimate_bounds_yosys_count(case, tolerance, tmp_path):
    model = create_sample_model(case)
    export_core(model, tmp_path, name="core", bare=True)
    run_yosys("read_verilog core.v; synth_xilinx -flatten; tee -o stat.txt stat", tmp_path)
    counts = re.findall(r"(\d+) +(?:LUT\d|INV|SRL\w+)\n", (tmp_path / "stat.txt").read_text())
    lut_count = sum(map(int, counts))
    assert lut_count <= estimate_luts(model) <= tolerance * lut_count + 2


@pytest.mark.parametrize("case", sorted(CASES.keys() - {"counts"}))
def test_shape_estimate_bounds_model_estimate(case):
    model = create_sample_model(case)
    design = model.design.with_thresholds(model.levels)
    shape = design.class_count, design.tuples_per_class, design.tuple_size, design.counter_bits
    table_luts = estimate_table_luts(*shape, design.per_class, int(model.offsets.max()))
    assert estimate_luts(model) <= table_luts + estimate_input_luts(
        design.features, np.concatenate(design.mapping)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bare": True, "stages": -1}, "stages"),
        ({"bare": True, "name": "label"}, "port's name"),
        ({"bare": True, "hardware": Hardware(fold=2)}, "no hardware options, but got fold"),
        ({"stages": 2}, "only to a bare core"),
    ],
)
def test_invalid_options_are_rejected(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export_core(create_sample_model("counts"), tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_image_model_is_rejected():
    with pytest.raises(InputError, match="scans images"):
        BareCore(AdaptiveWindow(Design((2, 2), 2)))


@pytest.mark.parametrize(
    ("case", "hardware", "simulator"),
    [
        ("per_class", Hardware(), "icarus"),
        ("per_class", Hardware(fold=2, beat_features=5), "compiled"),
        ("wide_tables", Hardware(fold=2, beat_features=2), "icarus"),
        ("regression", Hardware(output="labels"), "icarus"),
    ],
)
def test_pattern_core_matches_model(case, hardware, simulator):
    model = create_sample_model(case)
    samples = create_samples(model, 20)
    with SimulatedCircuit.from_model(model, hardware, simulator=simulator) as circuit:
        assert_array_equal(circuit.respond(samples), model.respond(samples))
        assert_array_equal(circuit.classify(samples), model.classify(samples))
