"""Small designs to export, and wrappers for the tools that read an export."""

import subprocess
from pathlib import Path

import numpy as np
import pyslang
from conformance import make_random_model

from ramscan.golden import Design, Hardware
from ramscan.golden.settings.encoder import CHANNELS

HOSTILE_NAMES = [
    '*/ $system("touch gotcha"); /*',
    "a|b\n# heading `code`",
    "<img src=x>[link](x) {{ 7 * 7 }} \u00e9",
]
POOLING = {"stride": 4, "box": 2}
COLOUR = Design(
    (2, 2), 4, 4, 3, table_kind="weights",
    encoder=[{"kind": "mean", "channel": channel, "quantile": [0.3, 0.6]} for channel in CHANNELS],
)  # fmt: skip
ROW = Design((1, 1), 3, 4, 3, features={"steps": [2, 0, 1, 3, 1]})
CASES = {
    "plain": (Design((3, 5), 4, 3, HOSTILE_NAMES), Hardware()),
    "one pixel": (Design((1, 1), 1, 1, 1), Hardware(1, 1)),
    "lanes": (Design((2, 4), 3, 1, 5), Hardware(40, 9, lanes=4, read_latency=1)),
    "lanes on a narrow line": (Design((2, 3), 3, 9), Hardware(5, 3, lanes=4, learning=False)),
    "settle": (Design((3, 3), 3, 2, feedback="settle"), Hardware(30, 9, fold=2)),
    "carry": (Design((3, 3), 3, 2, feedback="carry", planes=2), Hardware(30, 9, output="labels")),
    "photograph": (
        Design(
            (2, 2), 4, 4, encoder=["neighbour", "deviation"], pooling=POOLING, table_kind="weights"
        ),
        Hardware(50, 30, lanes=2),
    ),
    "colour": (COLOUR, Hardware(20, 9)),
    "overlay": (COLOUR, Hardware(20, 9, output="overlay")),
    "samples": (ROW, Hardware()),
    "samples in beats": (ROW, Hardware(fold=2, beat_features=2)),
    "constant tables": (ROW.replace(table_kind="weights"), Hardware(constant_tables=True)),
}


def make_export_model(design, seed=0):
    model = make_random_model(design, seed)
    model.reject = 20 + seed
    model.offsets = np.random.default_rng(seed).integers(
        design.offset_max // 4 + 1, size=design.class_count
    )
    return model


def run_command(directory, *command, **options):
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, **options)
    return process.returncode, process.stdout + process.stderr


def run_exported_bench(directory, name="sorter"):
    """Run the exported test bench as the data sheet describes, with Icarus's default flags."""
    assert run_command(directory, "iverilog", "-o", "bench", f"{name}_tb.v", f"{name}.v") == (0, "")
    return run_command(directory, "vvp", "bench")


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def get_slang_diagnostics(*sources, macros=()):
    """Return every error and warning of slang's default set."""
    driver = pyslang.driver.Driver()
    driver.addStandardArgs()
    arguments = [
        "slang",
        "--timescale=1ns/1ps",
        *(f"-D{item}" for item in macros),
        *map(str, sources),
    ]
    assert driver.parseCommandLine(" ".join(arguments), pyslang.driver.CommandLineOptions())
    assert driver.processOptions()
    driver.parseAllSources()
    engine, severity = driver.diagEngine, pyslang.DiagnosticSeverity
    compilation = driver.createCompilation()
    return [
        f"{driver.sourceManager.getLineNumber(item.location)}: {engine.formatMessage(item)}"
        for item in compilation.getAllDiagnostics()
        if engine.getSeverity(item.code, item.location) != severity.Ignored
    ]
