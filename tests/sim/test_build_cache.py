"""Compiled circuits are built once, and survive damage and two runs at once."""

import os
import subprocess
import sys

import pytest

from ramscan.sim.compiled import programs

SCRIPT = """
import sys
import numpy as np
from ramscan.golden import AdaptiveWindow, Design
from ramscan.sim import verify

model, rng = AdaptiveWindow(Design((2, 2), 2, 3)), np.random.default_rng(int(sys.argv[1]))
model.tables = rng.integers(0, 8, model.design.table_shape)
verify(model, rng.random((9, 9)) < 0.5, progress=lambda stage, *_: print(stage))
"""


@pytest.fixture
def start_run(tmp_path):
    def start_run(seed, **environment):
        environment = os.environ | {"RAMSCAN_CACHE": str(tmp_path)} | environment
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([sys.executable, "-c", SCRIPT, str(seed)], env=environment, **pipes)

    return start_run


def has_compiled(process):
    out, _ = process.communicate()
    assert process.returncode == 0, out
    return "Compiling" in out


def test_cached_build_is_reused_unless_corrupt(start_run, tmp_path):
    assert sorted(map(has_compiled, [start_run(1), start_run(2)])) == [False, True]
    assert not has_compiled(start_run(3))
    (archive,) = tmp_path.glob("*.zip")
    intact = archive.read_bytes()
    for damaged in intact[:5000], intact[:500] + bytes(8) + intact[508:]:
        archive.write_bytes(damaged)
        assert has_compiled(start_run(4))
    assert not has_compiled(start_run(6))


def test_simulating_needs_no_other_program(start_run):
    assert has_compiled(start_run(1, PATH="nowhere", RAMSCAN_YOSYS="missing"))


def test_subdirectory_edit_changes_cache_key(monkeypatch, tmp_path):
    monkeypatch.setattr(programs, "files", lambda package: tmp_path)
    (tmp_path / "stages").mkdir()
    keys = set()
    for text in "before", "after":
        (tmp_path / "stages/window.py").write_text(text)
        keys.add(tuple(programs._read_sources.__wrapped__()))
    assert len(keys) == 2
