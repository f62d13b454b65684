"""Your own cocotb test of an exported core, against the golden model. Run it with Python."""

import sys
from pathlib import Path

import cocotb
import numpy as np
from cocotb_tools.check_results import get_results
from cocotb_tools.runner import get_runner

from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.hdl import export_core
from ramscan.sim.bench import CoreBench

HARDWARE = Hardware(max_width=32, max_height=16)


def make_noise(seed):
    return np.random.default_rng(seed).integers(2, size=(8, 20))


def train_model(seed):
    model = AdaptiveWindow(Design(window=(3, 3), tuple_size=3, counter_bits=8, classes=2))
    for label in 0, 1:
        model.train(make_noise(seed + label), label)
    return model


@cocotb.test()
async def test_core_scans_learns_and_loads(dut):
    bench = await CoreBench.start(dut, train_model(0), HARDWARE)
    await bench.check(make_noise(10))

    await bench.run(lambda core: core.train(make_noise(11), 1))
    bench.model.train(make_noise(11), 1)
    await bench.check(make_noise(10))

    await bench.load(train_model(2))
    await bench.check(make_noise(10))


if __name__ == "__main__":
    export_core(train_model(0), "core", HARDWARE, name="sorter")
    runner = get_runner(sys.argv[1] if sys.argv[1:] else "icarus")
    runner.build(sources=["core/sorter.v"], hdl_toplevel="sorter", always=True)
    results = runner.test(test_module=Path(__file__).stem, hdl_toplevel="sorter")
    assert get_results(results) == (1, 0)
    print("PASS: the core did as the golden model does")
