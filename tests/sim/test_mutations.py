"""The cocotb checks can fail: each fault injected into the Verilog is detected."""

import re

import pytest
from cocotb_runs import generate_flat_verilog
from conformance import VERILOG_SIMULATORS, assert_conforms, assert_same_scan
from numpy.testing import assert_array_equal

from ramscan.boards.host.driver import CoreDriver
from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.golden.paper.textures import draw_noise
from ramscan.hdl import Core, CorePlan
from ramscan.sim.cocotb_port import CocotbPort

DESIGN = Design((2, 3), counter_bits=8, classes=3, mapping=[[0, 4, 2], [5, 1, 3]])
PLAN = CorePlan(DESIGN, Hardware(32, 32))


def create_driver(verilog):
    return CoreDriver(PLAN, CocotbPort(PLAN, verilog, VERILOG_SIMULATORS[0], stalls=0.2))


@pytest.fixture(scope="module")
def verilog():
    return generate_flat_verilog(Core(PLAN))


def find_table_pattern(verilog):
    """A pattern for the name of a memory of eight words of three counters."""
    return re.escape(re.search(r"reg \[23:0\] (\S+) +\[7:0\];", verilog)[1])


def mutate_verilog(pattern, replacement, verilog):
    verilog, count = re.subn(pattern, replacement, verilog, count=1)
    assert count
    return verilog


def assert_starts_empty(circuit):
    assert_same_scan(circuit, AdaptiveWindow(DESIGN), draw_noise((8, 12)))


def test_unmutated_core_passes(verilog):
    with create_driver(verilog) as circuit:
        assert_starts_empty(circuit)
        assert_conforms(circuit)


def test_flipped_table_bit_is_detected(verilog):
    with create_driver(
        mutate_verilog(rf"({find_table_pattern(verilog)} *\[5\] = 24'h0+)0;", r"\g<1>1;", verilog)
    ) as circuit:
        with pytest.raises(AssertionError, match="responses"):
            assert_starts_empty(circuit)
        assert circuit.read_tables().sum() == 1


def test_swapped_tuple_wire_is_detected():
    class Miswired(Design):
        fingerprint = DESIGN.fingerprint

    # Within a tuple, a swap leaves the responses to learned tables right.
    plan = CorePlan(
        Miswired(**DESIGN.as_dict() | {"mapping": [[4, 0, 2], [5, 1, 3]]}), PLAN.hardware
    )
    with create_driver(generate_flat_verilog(Core(plan))) as circuit:
        with pytest.raises(AssertionError, match="learned tables"):
            assert_conforms(circuit)


def test_dropped_increment_is_detected(verilog):
    once = "if (!dropped) dropped <= 1; else "
    verilog = mutate_verilog(
        rf"(?<=\)\n) +(?={find_table_pattern(verilog)} *\[[^\n]* <= )", once, verilog
    )
    verilog = mutate_verilog(r"(?<=\);\n)", "  reg dropped = 0;\n", verilog)
    with create_driver(verilog) as circuit:
        pattern, model = draw_noise((1, *DESIGN.window)), AdaptiveWindow(DESIGN)
        with pytest.raises(AssertionError, match=r"responses|learned tables"):
            assert_conforms(circuit)
        circuit.clear()
        for engine in circuit, model:
            engine.train_patterns(pattern, 0)
        assert_array_equal(circuit.read_tables(), model.tables, "only one write was dropped")
