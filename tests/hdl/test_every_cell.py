"""The compiled simulator and the Verilog against Amaranth's simulator, on every kind of cell."""

import operator
import random
from functools import partial

import numpy as np
import pytest
from amaranth import Cat, ClockDomain, Fragment, Module, Mux, Signal, signed
from amaranth.lib.memory import Memory
from amaranth.sim import Simulator
from exports import run_command

from ramscan.hdl.export.hierarchy import generate_stage_modules
from ramscan.sim.compiled.programs import Program, compile_design
from ramscan.support.errors import ToolError

OPERATORS = "add sub mul and_ or_ xor eq ne lt le gt ge"
WIDTHS = 1, 7, 32, 65, 150


def create_design(bits, memory=True):
    m = Module()
    m.domains.sync = domain = ClockDomain()
    a, b, byte_in = Signal(bits), Signal(bits), Signal(8)
    values = [
        ~a,
        -a,
        a.any(),
        a.all(),
        a.bool(),
        Mux(byte_in, a, b),
        a.matches(1, "1" + "-" * ~-bits),
    ]
    for left, right in (a, b), (a.as_signed(), b.as_signed()), (a.as_signed(), byte_in):
        values += [getattr(operator, name)(left, right) for name in OPERATORS.split()]
        values += [left >> byte_in, left << byte_in[:3], a.bit_select(byte_in, 3)]
        values += [a.word_select(byte_in[:2], 2), Cat(left[0].replicate(5), 1, right[::-1], left)]

    state, wire = Signal(signed(bits + 9), init=-3), Signal(bits + 2, init=2)
    with m.Switch(byte_in[:3]):
        with m.Case(0, "11-"):
            m.d.sync += state.eq(state + a)
        with m.Case("-1-"), m.If(b[0]):
            m.d.sync += state[2:7].eq(byte_in)
            m.d.comb += wire.bit_select(byte_in[3:], 2).eq(b)
        with m.Default():
            m.d.comb += wire[1:].eq(state)
    if memory:
        m.submodules.ram = ram = Memory(shape=4 * bits, depth=8, init=[1, 2, 3])
        reads, writes = ram.read_port(), ram.write_port(granularity=bits)
        m.d.comb += [
            reads.addr.eq(byte_in),
            reads.en.eq(byte_in[3] | domain.rst),
            writes.addr.eq(byte_in[1:]),
        ]
        m.d.comb += [writes.data.eq(Cat(a, b, state, a)), writes.en.eq(byte_in[4:])]
        values.append(reads.data)
    m.submodules.ring = ring = Memory(shape=bits, depth=4, init=[])
    ring_read, ring_write = ring.read_port(domain="comb"), ring.write_port()
    m.d.comb += [ring_read.addr.eq(byte_in), ring_write.addr.eq(b), ring_write.en.eq(a[0])]
    m.d.comb += ring_write.data.eq(ring_read.data + b)
    values += [ring_read.data, a << 2, a >> 1, a >> 200]
    fields = Signal(bits + 1)  # one depends on another
    m.d.comb += [fields[0].eq(fields[1:] == b), fields[1:].eq(a)]
    values.append(fields)
    # Enough registers that shared logic is passed between functions.
    shared = Signal(bits)
    m.d.comb += shared.eq(a + b)
    line = [Signal(bits, name=f"tap{'x' * position}") for position in range(30)]
    m.d.sync += [tap.eq(last ^ shared) for tap, last in zip(line, [a, *line], strict=False)]

    outputs = {}
    for index, value in enumerate([*values, state, wire, line[-1]]):
        outputs[f"out{index}"] = Signal(len(value))
        m.d.comb += outputs[f"out{index}"].eq(value)
    return m, domain, {"a": a, "b": b, "byte_in": byte_in, "rst": domain.rst}, outputs


def simulate_reference(m, domain, inputs, outputs):
    """Return random inputs, and the outputs of Amaranth's simulator just before each clock edge."""
    rng, cycles = random.Random(0), []

    async def testbench(context):
        for clock in range(150):
            stimulus = {}
            for name, signal in inputs.items():
                edge = rng.choice([0, 1, (1 << len(signal)) - 1, 1 << len(signal) - 1])
                value = rng.getrandbits(len(signal)) if rng.random() < 0.7 else edge
                stimulus[name] = int(clock == 100) if name == "rst" else value
                context.set(signal, stimulus[name])
            cycles.append(
                (stimulus, {name: context.get(output) for name, output in outputs.items()})
            )
            context.set(domain.clk, 1)
            context.set(domain.clk, 0)

    simulator = Simulator(m)
    simulator.add_testbench(testbench)
    simulator.run()
    return cycles


@pytest.mark.parametrize("bits", WIDTHS)
def test_compiled_simulator_matches_amaranth(bits):
    m, domain, inputs, outputs = create_design(bits)
    ports = inputs | outputs | {"clk": domain.clk}
    program = Program(compile_design(m, ports))
    state = program.power_up()

    def get_port_bytes(name):
        return state.view(np.uint8)[program.offsets[name] :][: -(-len(ports[name]) // 8)]

    for stimulus, expected in simulate_reference(*create_design(bits)):
        for name, value in stimulus.items():
            get_port_bytes(name)[:] = list(value.to_bytes(len(get_port_bytes(name)), "little"))
        program.clock(state.ctypes.data)
        assert {
            name: int.from_bytes(get_port_bytes(name), "little") for name in outputs
        } == expected


@pytest.mark.parametrize("bits", WIDTHS)
def test_verilog_matches_amaranth(bits, tmp_path):
    """An export's block RAMs are instances, which the cores' own tests cover."""
    m, domain, inputs, outputs = create_design(bits, memory=False)
    ports = inputs | {"clk": domain.clk}
    verilog = generate_stage_modules(Fragment.get(m, None), ports | outputs, "each")
    bench = [f"reg [{len(signal) - 1}:0] {name} = 0;" for name, signal in ports.items()]
    bench += [f"wire [{len(signal) - 1}:0] {name};" for name, signal in outputs.items()]
    bench += ["each__stages stages (.*);", "initial begin"]
    cycles = simulate_reference(*create_design(bits, memory=False))
    for stimulus, _ in cycles:
        bench += [f"{name} = {len(ports[name])}'d{value};" for name, value in stimulus.items()]
        bench += [f'#1 $display("{"%d " * len(outputs)}", {", ".join(outputs)});']
        bench += ["clk = 1; #1 clk = 0;"]
    (tmp_path / "each.v").write_text("\n".join([verilog, "module bench;", *bench, "end endmodule"]))
    assert run_command(tmp_path, "iverilog", "-g2012", "-o", "bench", "each.v") == (0, "")
    actual = [
        list(map(int, line.split()))
        for line in run_command(tmp_path, "vvp", "bench")[1].splitlines()
    ]
    assert actual == [list(expected.values()) for _, expected in cycles]


@pytest.mark.parametrize("backend", [compile_design, partial(generate_stage_modules, name="each")])
def test_unsupported_cell_is_rejected(backend):
    m, a, out = Module(), Signal(4), Signal(4)
    m.d.comb += out.eq(a // 3)
    with pytest.raises(ToolError, match="operator u//"):
        backend(Fragment.get(m, None), {"a": a, "out": out})
