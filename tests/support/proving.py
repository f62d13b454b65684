"""Proves assertions about an elaborated component with SymbiYosys and Z3."""

import os
import subprocess
import sys
from pathlib import Path

from amaranth import Module, Signal, Value
from amaranth.back import rtlil
from amaranth.hdl import Assert, Assume, Fragment, MemoryInstance
from amaranth.lib.wiring import In

from ramscan.hdl.lib.netlist import get_memory_info, list_driven_signals

PROGRAMS = Path(sys.executable).parent
_TOOLS = {"YOSYS": "yosys", "SMTBMC": "yosys-smtbmc", "WITNESS": "yosys-witness"}
_OUTCOMES = {0: "proved", 2: "refuted", 4: "not inductive", 8: "timeout"}


class Proof:
    """Wraps a component from outside. Its inputs, and the reset, are free unless assumed or driven.

    A path names submodules and then a signal, as "control.idle". Leading submodules may be omitted.
    The component itself is named "proved".
    """

    def __init__(self, component):
        self.m = Module()
        self.m.submodules.proved = self.fragment = Fragment.get(component, None)
        members = component.signature.flatten(component)
        self.inputs = [Value.cast(value) for _, member, value in members if member.flow == In]

    def add_assertion(self, condition):
        self.m.d.comb += Assert(condition)

    def add_assumption(self, condition):
        self.m.d.comb += Assume(condition)

    def drive_inputs(self, *assignments):
        """Drive inputs with `assignments`, so that they are no longer free."""
        self.m.d.comb += assignments
        self.inputs = [free for free in self.inputs if all(free is not a.lhs for a in assignments)]

    def get_past(self, value, clocks=1):
        """Return `value` from `clocks` cycles ago, or zero after a reset."""
        for _ in range(clocks):
            earlier = Signal(len(Value.cast(value)))
            self.m.d.sync += earlier.eq(value)
            value = earlier
        return value

    def check_handshake(self, valid, ready, payload):
        """Return the handshake rule: `valid` and `payload` are stable until `ready`."""
        return ~self.get_past(valid & ~ready) | valid & (payload == self.get_past(payload))

    def add_counter(self, up, down, bits=3):
        total = Signal(bits)
        self.m.d.sync += total.eq(total + up - down)
        return total

    def get_submodule(self, path):
        return self._find_fragment(path).origins[0]

    def get_signal(self, path):
        return self._find_driver(path)[2]

    def read_row(self, path, address):
        """Return the memory's row at `address`, through an added read port."""
        memory = self._find_fragment(path)
        assert isinstance(memory, MemoryInstance)
        data = Signal(get_memory_info(memory).shape)
        memory.read_port(domain="comb", addr=address, data=data, en=1, transparent_for=())
        return data

    def inject_fault(self, path, value):
        """Override the signal at `path` with `value`."""
        fragment, domain, get_signal = self._find_driver(path)
        fragment.add_statements(domain, get_signal.eq(value))

    def run_solver(self, directory, depth, induction=True, timeout=900):
        """Return "refuted" if an assertion can fail within `depth` cycles of power-up.

        Otherwise "proved": with `induction` for all time, and without it for those cycles.
        """
        text = rtlil.convert(self.m, name="proof", ports=self.inputs, emit_src=False)
        (directory / "proof.il").write_text(text)
        (directory / "proof.sby").write_text(
            f"[options]\nmode {'prove' if induction else 'bmc'}\n"
            f"depth {depth}\ntimeout {timeout}\nvcd off\n"
            "[engines]\nsmtbmc --unroll z3\n"
            "[script]\nread_rtlil proof.il\nprep -flatten -top proof\nmemory_map\nopt -fast\n"
            "select -assert-min 1 t:$check\n[files]\nproof.il\n"
        )
        environment = {name: str(PROGRAMS / f"yowasp-{tool}") for name, tool in _TOOLS.items()}
        environment["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
        process = subprocess.run(
            [PROGRAMS / "yowasp-sby", "-f", "proof.sby"],
            cwd=directory,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        print(process.stdout[-3000:], process.stderr)
        return _OUTCOMES[process.returncode]

    def _find_fragment(self, path):
        found, pending = [], [(self.fragment, "proved")]
        for fragment, name in pending:  # grows as it goes
            found += [fragment] * (name.endswith(f".{path}") or name == path)
            pending += [
                (get_submodule, f"{name}.{child_name}")
                for get_submodule, child_name, _ in fragment.subfragments
            ]
        assert len(found) == 1, f"{len(found)} submodules are named {path}"
        return found[0]

    def _find_driver(self, path):
        get_submodule, _, name = path.rpartition(".")
        fragment = self._find_fragment(get_submodule)
        found = [
            (fragment, domain, get_signal)
            for domain, get_signal in list_driven_signals(fragment)
            if get_signal.name == name
        ]
        assert len(found) == 1, f"{len(found)} signals are named {path}"
        return found[0]
