"""The files that `export_core` writes, in the tools that they are written for."""

import html
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from conformance import VERILOG_SIMULATORS
from exports import (
    CASES,
    HOSTILE_NAMES,
    get_slang_diagnostics,
    make_export_model,
    read_files,
    run_command,
    run_exported_bench,
)

from ramscan.golden import RamClassifier
from ramscan.hdl import export_core


@pytest.fixture(scope="module")
def plain_files(tmp_path_factory):
    design, hardware = CASES["plain"]
    directory = tmp_path_factory.mktemp("plain_directory")
    export_core(make_export_model(design), directory, hardware, "sorter")
    return read_files(directory)


@pytest.fixture
def plain_directory(plain_files, tmp_path):
    for name, data in plain_files.items():
        (tmp_path / name).write_bytes(data)
    return tmp_path


@pytest.mark.parametrize("case", CASES)
def test_bench_passes_and_lint_is_clean(case, tmp_path):
    design, hardware = CASES[case]
    export_core(make_export_model(design), tmp_path, hardware, "sorter")
    status, output = run_exported_bench(tmp_path)
    assert not status, output
    assert re.search(r"PASS: [1-9]", output)
    assert not get_slang_diagnostics(tmp_path / "sorter.v")
    if "verilator" in VERILOG_SIMULATORS:
        status, output = run_command(tmp_path, "verilator", "--lint-only", "sorter.v")
        assert not status, output
        assert "%Warning" not in output


def test_classifier_export_includes_quantization(tmp_path):
    samples = np.random.default_rng(0).normal(3, 0.01, (60, 3))
    fitted = RamClassifier().fit(samples, samples[:, 0] > 3)
    export_core(fitted, tmp_path, name="sorter")
    assert "PASS: 24 " in run_exported_bench(tmp_path)[1]
    assert len(set((tmp_path / "sorter_expected.hex").read_text().split())) > 12
    rows = re.findall(
        r"^\| \d \| ([\d.]+) \| ([\d.]+) \|$", (tmp_path / "sorter.md").read_text(), re.M
    )
    lows, scales = np.array(rows, float).T
    expected = fitted.model_.design.features.quantise(samples)
    assert np.array_equal(
        np.clip(np.rint((samples - lows) * scales), 0, np.iinfo(expected.dtype).max), expected
    )


@pytest.mark.parametrize(
    ("file", "corrupt", "message"),
    [
        (
            "expected.hex",
            lambda text: text[:-2] + ("1" if text[-2] == "0" else "0"),
            "FAIL: result",
        ),
        ("expected.hex", lambda text: "01" + text[2:], "FAIL: result 0 "),
        ("expected.hex", lambda text: text[: len(text) // 2], "FAIL: result"),
        ("input.hex", lambda text: text.replace("01\n", "00\n", 20), "FAIL: result"),
        ("input.hex", lambda text: "000000" + text[6:], "FAIL"),
    ],
)
def test_bench_fails_on_corrupt_vector(plain_directory, file, corrupt, message):
    path = plain_directory / f"sorter_{file}"
    path.write_text(corrupt(path.read_text()))
    status, output = run_exported_bench(plain_directory)
    assert status
    assert message in output
    assert "PASS" not in output


def test_bench_fails_on_unknown_output(plain_directory):
    core = plain_directory / "sorter.v"
    core.write_text(
        core.read_text().replace("endmodule", "assign s_axil_rresp = 2'bx;\nendmodule", 1)
    )
    assert "FAIL: an output is unknown" in run_exported_bench(plain_directory)[1]


def test_fusesoc_runs_bench(plain_directory):
    homes = dict.fromkeys(
        ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(plain_directory / "x")
    )
    fusesoc = Path(sys.executable).with_name("fusesoc")
    arguments = ["--cores-root", ".", "run", "--target", "sim", "sorter"]
    status, output = run_command(plain_directory, fusesoc, *arguments, env=os.environ | homes)
    assert not status, output
    assert "PASS: " in output


def test_export_is_reproducible_across_processes(plain_files, tmp_path):
    make_export_model(CASES["plain"][0]).save(tmp_path / "model.npz")
    command = ["-m", "ramscan.cli.main", "verilog", "model.npz", "-o", "again", "--name", "sorter"]
    status, output = run_command(
        tmp_path, sys.executable, *command, env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    assert not status, output
    assert "Warning" not in output
    assert read_files(tmp_path / "again") == plain_files


def test_export_contains_no_local_paths(plain_files):
    for name, data in plain_files.items():
        assert name.endswith(".bin") or not re.search(rb"/\w+/\w+|\.py\b|site-packages", data), name


def test_class_names_are_escaped(plain_files):
    page = plain_files["sorter.md"].decode()
    (row,) = re.findall(r"^\| Classes \| (.*) \|$", page, re.MULTILINE)
    assert not set(row) & set("|<>[]`*{$")
    assert html.unescape(row) == "; ".join(f"{n}: {name}" for n, name in enumerate(HOSTILE_NAMES))
    assert [name for name, data in plain_files.items() if b"gotcha" in data] == ["sorter.md"]


def test_invalid_name_prints_one_line_error(tmp_path):
    (tmp_path / "design.yaml").write_text("window: 2x2")
    command = ["-m", "ramscan.cli.main", "verilog", "design.yaml", "-o", "core", "--name", "a b"]
    status, output = run_command(tmp_path, sys.executable, *command)
    assert status
    assert output.count("\n") == 1, output
