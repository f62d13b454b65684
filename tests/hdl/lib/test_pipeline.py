from itertools import product

import pytest
from amaranth import Module, Signal, signed
from amaranth.sim import Simulator

from ramscan.hdl.lib.pipeline import is_at_least


@pytest.mark.parametrize("shape", [1, 3, signed(1), signed(3)])
def test_comparison_with_constant_in_or_beyond_range(shape):
    value, thresholds = Signal(shape), range(-6, 11)

    async def check_comparisons(context):
        for bits in range(8):
            context.set(value, bits)
            actual = [context.get(is_at_least(value, threshold)) for threshold in thresholds]
            assert actual == [context.get(value) >= threshold for threshold in thresholds]

    simulator = Simulator(Module())
    simulator.add_testbench(check_comparisons)
    simulator.run()


@pytest.mark.parametrize("shapes", [(1, 1), (4, 4), (5, 5), (3, 4), (signed(3), signed(3))])
def test_comparison_with_signal_is_exact(shapes):
    value, limit = Signal(shapes[0]), Signal(shapes[1])
    result = is_at_least(value, limit)

    async def check_comparisons(context):
        for a, b in product(range(1 << len(value)), range(1 << len(limit))):
            context.set(value, a)
            context.set(limit, b)
            assert context.get(result) == (context.get(value) >= context.get(limit))

    simulator = Simulator(Module())
    simulator.add_testbench(check_comparisons)
    simulator.run()
