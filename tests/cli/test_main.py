import dataclasses
import subprocess
import sys

import pytest
from typer.main import get_command

from ramscan.cli.main import app
from ramscan.golden import Hardware

HEAVY = {"numba", "amaranth", "scipy", "sklearn", "matplotlib"}


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "ramscan.cli.main", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & HEAVY
    assert "verilog" in run.stdout


def test_hardware_options_have_flags():
    flags = {parameter.name for parameter in get_command(app).commands["verilog"].params}
    options = {field.name for field in dataclasses.fields(Hardware)}
    assert {f"core_{name}" for name in options} <= flags


@pytest.mark.parametrize("name", get_command(app).commands)
def test_commands_and_options_have_help(ramscan, name):
    command = get_command(app).commands[name]
    assert command.help
    assert [parameter.name for parameter in command.params if not parameter.help] == []
    assert "Usage:" in ramscan(f"{name} -h")


def test_version(ramscan):
    assert ramscan("--version").startswith("ramscan 0.")
