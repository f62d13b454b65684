"""`simulate` of 1920x1080 beside a bare C++ loop under Verilator, cocotb and Amaranth's simulator.

All are checked against the golden model. The slow peers get a strip of the frame. No peer's build
or start-up is timed. Ours is the whole call, with its build cached.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from measure import SPEEDUP, measure_seconds, report_measurement

from ramscan.golden import AdaptiveWindow, Design, Hardware, preset
from ramscan.hdl import export_core
from ramscan.sim import SimulatedCircuit, simulate
from ramscan.support.tools import run_program

DESIGNS = {
    "photo": preset("photo"),
    "paper size": Design(window=(24, 24), tuple_size=8, counter_bits=8, classes=4, seed=1),
}
# The rows of the frame that run peer scans.
PEER_ROWS = {"amaranth": 24, "verilator": 80}


def measure_simulator_throughput(model: AdaptiveWindow, strip: np.ndarray, simulator: str) -> float:
    """Return pixels per second, which equals clock cycles per second."""
    with SimulatedCircuit.from_model(model, Hardware(), simulator=simulator) as circuit:
        circuit.max_response()
        start = time.perf_counter()
        responses = circuit.scan(strip)
        seconds = time.perf_counter() - start
    assert np.array_equal(responses, model.scan(strip))
    return strip.size / seconds


def measure_bare_loop_throughput(model: AdaptiveWindow, frame: np.ndarray) -> float:
    """Return the exported core's pixels per second, with all compiler optimizations."""
    expected = model.winner(model.scan(frame))
    with tempfile.TemporaryDirectory() as directory:
        export_core(model, directory, Hardware())
        options = "--cc --exe --build -j 0 -O3 --x-assign fast --x-initial fast --noassert"
        optimised = ["-MAKEFLAGS", "OPT_FAST=-O3", "-CFLAGS", "-march=native"]
        sources = "ramscan_core.v", Path(__file__).with_name("bare_loop.cc").absolute()
        run_program(
            "Verilator", ["verilator", *options.split(), *optimised, *sources], Path(directory)
        )
        command = ["obj_dir/Vramscan_core", *map(str, (*frame.shape[::-1], expected.size))]
        runs = [
            subprocess.run(
                command, cwd=directory, input=frame.tobytes(), capture_output=True, check=True
            )
            for _ in range(2)
        ]
    assert all(run.stdout == expected.tobytes() for run in runs)
    return frame.size / min(float(run.stderr) for run in runs)


def main() -> int:
    rng, passed = np.random.default_rng(0), []
    for name, design in DESIGNS.items():
        model = AdaptiveWindow(design)
        model.tables = rng.integers(0, 256, design.table_shape)
        frame = rng.integers(0, 256 if design.encoder else 2, (1080, 1920), np.uint8)
        assert np.array_equal(simulate(model, frame), model.scan(frame))
        seconds = measure_seconds(partial(simulate, model, frame))
        rate = frame.size / seconds
        print(f"simulate of 1920x1080, {name}: {seconds:.2f} s, {rate:,.0f} pixels/s")
        peer_rates = {"bare loop": measure_bare_loop_throughput(model, frame)}
        for simulator, rows in PEER_ROWS.items() if not design.encoder else ():
            peer_rates[simulator] = measure_simulator_throughput(model, frame[:rows], simulator)
        for peer, theirs in peer_rates.items():
            label, detail = f"simulation: {name}, speedup over {peer}", f"{theirs:,.0f} pixels/s"
            passed.append(report_measurement(label, rate / theirs, SPEEDUP, detail))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
