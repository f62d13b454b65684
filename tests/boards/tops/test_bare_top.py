"""The bare top, driven through its pins as an external device would."""

import shutil

import numpy as np
import pytest
from amaranth import Cat, Module, Signal
from amaranth.back import rtlil
from amaranth.sim import Simulator

from ramscan.boards.flow.ecp5.family import Ecp5
from ramscan.boards.tops.bare import BareTop
from ramscan.golden import RamClassifier, RamRegressor
from ramscan.hdl import BareCore
from ramscan.hdl.lib.scheduler import read_lut
from ramscan.support.tools import run_yosys


def exchange_samples(top, samples):
    """Return the result of each of `samples`, and the cycle at which `out_valid` marked it.

    The device acts on the rising edges of the clock pin. Each pin has a register in its I/O cell,
    and an input is valid only in the cycle in which the clock pin falls.
    """
    pins, results, cycles = top.pins, [], []
    inputs = pins.in_valid, pins.in_last, pins.in_data

    def run_device():
        for index, bits in enumerate(samples):
            for position, bit in enumerate(bits):
                if index == 0 and position % 5 == 2:
                    yield 0, 1, 1 - bit
                assert not (yield 1, position == len(bits) - 1, bit)
            while not (yield 0, 0, 0):
                pass

    async def run_bench(context):
        device = run_device()
        driven, previous_clock, has_fallen = next(device), 0, False
        for cycle in range(2 * len(samples) * top.sample_cycles):
            _, _, clock, is_valid, result = await context.tick().sample(
                pins.clock, pins.out_valid, pins.result
            )
            for signal, value in zip(inputs, driven, strict=True):
                context.set(signal, value if previous_clock > clock else 1 - value)
            if clock > previous_clock and has_fallen:
                if is_valid:
                    results.append(result)
                    cycles.append(cycle)
                if len(results) == len(samples):
                    return
                driven = device.send(is_valid)
            has_fallen |= previous_clock > clock
            previous_clock = clock

    simulator = Simulator(top)
    simulator.add_clock(1e-8)
    simulator.add_testbench(run_bench)
    simulator.run()
    return results, cycles


@pytest.mark.parametrize(
    ("estimator_class", "mhz", "divisor"), [(RamClassifier, 25.5, 2), (RamRegressor, 250, 8)]
)
def test_bare_top_matches_model(estimator_class, mhz, divisor):
    samples = np.random.default_rng(0).random((200, 21)) < 0.5
    targets = samples[:, 0] + 2 * samples[:, -1]
    estimator = estimator_class(max_luts=80, tuple_size=3).fit(samples, targets)
    model, samples = estimator.model_, samples[:8]
    top = BareTop(BareCore(model), mhz * 1e6)
    results, cycles = exchange_samples(top, samples.astype(int).tolist())
    expected = model.respond(samples)[:, 0] if model.design.regression else model.classify(samples)
    assert results == expected.tolist()
    assert len(set(results)) > 2
    assert top.clock_divisor == divisor
    assert set(np.diff(cycles)) == {top.sample_cycles}


def test_ecp5_wide_luts_equal_read_lut(tmp_path):
    address, outputs, m = Signal(6), Signal(2), Module()
    contents = 0x1E3779B91F4A7C15  # its inverse has leading ones, which Amaranth trims
    m.d.comb += outputs.eq(Cat(read_lut(contents, address), read_lut(contents, address[:5])))
    (tmp_path / "luts.il").write_text(rtlil.convert(m, ports=[address, outputs]))
    for source in Ecp5.synthesis_files:
        shutil.copy(source, tmp_path)
    script = """
        read_rtlil luts.il; copy top expected; techmap -map bare_tables.v top
        select -assert-count 2 t:$lut
        miter -equiv -flatten -make_assert expected top miter; sat -verify -prove-asserts miter
    """
    run_yosys(script, tmp_path)
