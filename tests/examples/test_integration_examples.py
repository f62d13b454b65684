"""The examples of docs/integration.md run as a user would run them, and can fail."""

import os
import sys
from pathlib import Path

import pytest
from exports import run_command

EXAMPLES = Path(__file__).parents[2] / "examples"
# cocotb's runner behaves differently when it sees this.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


@pytest.mark.parametrize(
    "example", ["amaranth_streams", "discriminator_from_parts", "cocotb_test", "litex_soc"]
)
def test_example_passes(example, tmp_path):
    status, output = run_command(
        tmp_path, sys.executable, EXAMPLES / f"{example}.py", env=ENVIRONMENT
    )
    assert not status, output
    assert "PASS: " in output


def test_core_bench_reports_mismatch_position(tmp_path):
    source = (EXAMPLES / "cocotb_test.py").read_text()
    (tmp_path / "wrong.py").write_text(source.replace("dut, train_model(0)", "dut, train_model(5)"))
    status, output = run_command(tmp_path, sys.executable, "wrong.py", env=ENVIRONMENT)
    assert status
    assert "the response differs at row 0, column 0" in output
