"""The type check sees the checkout, and fails when it should."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
TYPE_ERRORS = """
from ramscan.golden import Nonsense
from ramscan.hdl import export_core

export_core(1, 2, 3, 4, 5, 6, 7)
"""


def test_make_types_fails_on_injected_errors(tmp_path):
    original, shadow = "src/ramscan/cli/main.py", tmp_path / "main.py"
    shadow.write_text((ROOT / "cli/main.py").read_text("utf-8") + TYPE_ERRORS, "utf-8")
    command = ["make", "--old-file=.venv/.ramscan-dev", "types"]
    command.append(f"MYPY_FLAGS=--shadow-file {original} {shadow}")
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode
    assert 'has no attribute "Nonsense"' in result.stdout
    assert 'arguments for "export_core"' in result.stdout
