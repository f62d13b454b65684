"""Runs one component in Amaranth's simulator."""

from amaranth import ClockDomain, Module
from amaranth.sim import Simulator


def run_bench(component, testbench):
    m = Module()
    m.domains.sync = ClockDomain()
    m.submodules.component = component
    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(testbench)
    simulator.run()


def trace_outputs(component, steps, outputs, latency):
    """Apply `steps`, each a list of (input, value). Return `outputs` `latency` cycles later."""
    samples = []

    async def apply_steps(context):
        for step in [*steps, *[[]] * latency]:
            for signal, value in step:
                context.set(signal, value)
            samples.append((await context.tick().sample(*outputs))[2:])

    run_bench(component, apply_steps)
    return samples[latency:]


def insert_idle_cycles(steps, valid, rng, idle_probability=0.3):
    """Return `steps` with `valid` high and random idle cycles, and each step's new index."""
    padded, indices = [], []
    for step in steps:
        while rng.random() < idle_probability:
            padded.append([(valid, 0)])
        indices.append(len(padded))
        padded.append([(valid, 1), *step])
    return [*padded, [(valid, 0)]], indices


def pack_bits(bits):
    """Pack `bits` into an integer, least significant first."""
    return sum(int(bit) << index for index, bit in enumerate(bits))
