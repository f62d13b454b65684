"""The RAM bank and the discriminator, in isolation."""

import numpy as np
import pytest
from clocked import pack_bits, run_bench, trace_outputs
from conformance import make_random_image, make_random_tables
from numpy.testing import assert_array_equal

from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.golden.fast.windows import RasterWindows
from ramscan.hdl import CorePlan, Discriminator, RamBank


def make_read_steps(bank):
    """Return steps that read every address of all the RAMs in order."""
    words = range(1 << bank.plan.design.tuple_size)
    return [[(port, word) for port in bank.addresses[0]] for word in words]


def read_tables(bank, steps):
    """Run `steps`, which end with `make_read_steps`, and return the tables."""
    tuples, words, classes = bank.plan.design.table_shape
    counters = [counter for ram in bank.counters[0] for counter in ram]
    samples = trace_outputs(bank, steps, counters, bank.latency)[-words:]
    return np.reshape(samples, (words, tuples, classes)).swapaxes(0, 1)


@pytest.mark.parametrize(("bits", "bleach"), [(1, 0), (1, 1), (3, 0), (3, 2), (16, 40_000)])
def test_ram_bank_outputs_raw_or_bleached_counters(bits, bleach):
    design = Design((2, 5), 4, bits, 3)
    tables = make_random_tables(design, np.random.default_rng(0))
    bank = RamBank(CorePlan(design, Hardware()), tables)
    steps = [[(bank.access.bleach, bleach)]] * bank.latency + make_read_steps(bank)
    assert_array_equal(read_tables(bank, steps), tables >= bleach if bleach else tables)


@pytest.mark.parametrize("read_latency", [1, 2, 3])
@pytest.mark.parametrize(("bits", "classes"), [(1, 11), (4, 3), (6, 2)])
def test_increments_survive_address_hazards(bits, classes, read_latency):
    design, rng = Design((1, 5), 2, bits, classes), np.random.default_rng(read_latency)
    bank = RamBank(CorePlan(design, Hardware(read_latency=read_latency)))
    model, count = AdaptiveWindow(design), min(design.counter_max * 3 * classes, 300)
    line = (rng.random((1, count + 4)) < 0.3).astype(np.uint8)
    labels, learned = rng.integers(classes, size=count), rng.random(count) < 0.85
    for column in np.flatnonzero(learned):
        model.train(line, labels[column], [(0, column)])
    assert model.tables.max() == design.counter_max > model.tables.min()

    steps = [[(bank.access.learning, 1)] for _ in range(count + 2 + bank.write_latency)]
    addresses = RasterWindows(design, line[None]).compute_addresses().T.tolist()
    for cycle in range(count):
        steps[cycle] += [(bank.learn, int(learned[cycle])), (bank.label, int(labels[cycle]))]
        steps[cycle + 1] += zip(bank.addresses[0], addresses[cycle], strict=True)
    steps[count].append((bank.learn, 0))
    steps += [[(bank.access.learning, 0)]] * bank.latency
    assert_array_equal(read_tables(bank, steps + make_read_steps(bank)), model.tables)


@pytest.mark.parametrize(
    ("feedback", "hardware"),
    [
        (None, Hardware()),
        (None, Hardware(fold=4, read_latency=1)),
        ("settle", Hardware()),
        ("carry", Hardware(read_latency=3)),
    ],
)
def test_discriminator_matches_model_after_learning(feedback, hardware):
    design, rng = Design((3, 5), 3, 3, 3, feedback=feedback), np.random.default_rng(5)
    patterns = np.stack([make_random_image(design, design.window, rng) for _ in range(40)])
    labels = rng.integers(3, size=25).tolist()
    model = AdaptiveWindow(design)
    model.train_patterns(patterns[:25], labels)
    dut = Discriminator(CorePlan(design, hardware))
    jobs = [{"learning": 1, "marks": [{"learn": 1, "label": label}]} for label in labels]
    jobs += [{"position": {"last": 1}}] * 15
    input_cycles, output_cycles, responses = [], [], []

    async def run_jobs(context):
        for cycle in range(2000):
            pending = len(input_cycles) < len(jobs)
            context.set(dut.i.valid, pending)
            if pending:
                context.set(dut.i.payload, {"active": 1, **jobs[len(input_cycles)]})
                context.set(dut.patterns[0], pack_bits(patterns[len(input_cycles)].flat))
            outputs = dut.i.ready, dut.o.valid, *dut.o.payload.responses[0]
            _, _, ready, valid, *response = await context.tick().sample(*outputs)
            input_cycles.extend([cycle] * (pending and ready))
            output_cycles.extend([cycle] * valid)
            responses.extend([response] * valid)
            if len(output_cycles) == 15:
                break
        assert list(context.get(dut.maxima)) == model.max_response().tolist()

    run_bench(dut, run_jobs)
    assert responses == model.respond(patterns[25:]).tolist()
    assert set(np.diff(input_cycles[:25])) == set(np.diff(input_cycles[25:])) == {hardware.fold}
    if feedback != "settle":
        assert set(np.subtract(output_cycles, input_cycles[25:])) == {dut.latency}
