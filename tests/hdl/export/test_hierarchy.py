"""The exported Verilog matches the core and is model-independent, in third-party tools too."""

import json
import re
import shutil

import numpy as np
import pytest
from conformance import VERILOG_SIMULATORS
from exports import (
    CASES,
    ROW,
    get_slang_diagnostics,
    make_export_model,
    read_files,
    run_command,
    run_exported_bench,
)

from ramscan.golden import Design, InputError, RamClassifier
from ramscan.hdl import export_core, export_model
from ramscan.support.tools import YOSYS


def export_case(case, directory, name="sorter", seed=0):
    design, hardware = CASES[case]
    export_core(make_export_model(design, seed), directory, hardware, name)
    return directory


@pytest.mark.parametrize("case", ["colour", "samples", "constant tables"])
def test_retraining_changes_only_model_files(case, tmp_path):
    old = read_files(export_case(case, tmp_path / "core"))
    new = read_files(export_case(case, tmp_path / "fresh", seed=1))
    changed = {name for name in new if new[name] != old[name]}
    settings = {f"sorter_{stem}.hex" for stem in ("table_0", "level", "offset", "reject")}
    assert changed >= settings
    assert {name.rpartition(".")[2] for name in changed} <= {"hex", "bin"}

    export_model(make_export_model(CASES[case][0], 1), tmp_path / "core")
    assert read_files(tmp_path / "core") == new
    assert "PASS" in run_exported_bench(tmp_path / "core")[1]
    for name in settings - {"sorter_reject.hex"}:  # the bench really depends on each
        (tmp_path / "core" / name).write_bytes(old[name])
        assert "FAIL: result" in run_exported_bench(tmp_path / "core")[1], name
        (tmp_path / "core" / name).write_bytes(new[name])


def test_counts_core_accepts_bleached_and_fitted_models(tmp_path):
    verilog = (export_case("samples", tmp_path) / "sorter.v").read_bytes()
    bleached = make_export_model(ROW, 1)
    bleached.bleach = 5
    for model in bleached, make_export_model(ROW.replace(table_kind="weights"), 2):
        export_model(model, tmp_path)
        assert "PASS" in run_exported_bench(tmp_path)[1]
    assert (tmp_path / "sorter.v").read_bytes() == verilog


def test_incompatible_model_is_rejected_without_changes(tmp_path):
    with pytest.raises(InputError, match="export a core"):
        export_model(make_export_model(ROW), tmp_path)
    before = read_files(export_case("constant tables", tmp_path))
    assert "sorter_model.bin" not in before
    for design, cause in (ROW, "cannot rank counts"), (Design((2, 2)), "another design"):
        with pytest.raises(InputError, match=cause):
            export_model(make_export_model(design), tmp_path)
    with pytest.raises(InputError, match=r"name one of the cores in .*: sorter"):
        export_model(make_export_model(ROW), tmp_path, "other")
    assert read_files(tmp_path) == before
    (tmp_path / "sorter_export.json").write_text("[")
    with pytest.raises(InputError, match="damaged"):
        export_model(make_export_model(ROW), tmp_path)


def test_refitted_classifier_reuses_verilog(tmp_path):
    old, new = np.random.default_rng(0).normal(size=(2, 60, 3))
    first = RamClassifier(rams=4).fit(old, old[:, 0] > 0)
    export_core(first, tmp_path, name="sorter")
    before = read_files(tmp_path)
    with pytest.raises(InputError, match="retrain with `design=`"):
        export_model(RamClassifier(rams=5).fit(new, new[:, 1] > 0), tmp_path)
    export_model(RamClassifier(design=first.model_.design).fit(new, new[:, 1] > 0), tmp_path)
    after = read_files(tmp_path)
    assert after["sorter_level.hex"] != before["sorter_level.hex"]
    assert "PASS" in run_exported_bench(tmp_path)[1]


def test_thresholds_span_multiple_files(tmp_path):
    design = Design((1, 1), 3, 2, 2, rams=6, table_kind="weights", features={"steps": [40] * 2})
    export_core(make_export_model(design), tmp_path, name="sorter")
    assert len((tmp_path / "sorter_level_1.hex").read_text().split()) == 16
    assert "PASS" in run_exported_bench(tmp_path)[1]


def test_two_cores_coexist_and_find_memory_files(tmp_path):
    export_case("samples", tmp_path / "a", "left")
    export_case("colour", tmp_path / "b", "right")
    sources = [tmp_path / "a/left.v", tmp_path / "b/right.v"]
    assert not get_slang_diagnostics(*sources)
    for directory, name in ("a", "left"), ("b", "right"):
        for vectors in "input", "expected":
            shutil.copy(tmp_path / directory / f"{name}_{vectors}.hex", tmp_path)
        bench = f"{directory}/{name}_tb.v"
        assert run_command(tmp_path, "iverilog", "-g2012", "-o", "both", bench, *sources) == (0, "")
        assert "PASS" in run_command(tmp_path, "vvp", "both")[1]


def test_missing_memory_file_stops_simulation(tmp_path):
    (export_case("samples", tmp_path) / "sorter_table_1.hex").unlink()
    status, output = run_exported_bench(tmp_path)
    assert status
    assert "sorter_table_1.hex is neither beside sorter.v" in output


def test_top_is_short_with_interface_attributes(tmp_path):
    verilog = (export_case("plain", tmp_path) / "sorter.v").read_text()
    top = verilog.partition("endmodule")[0]
    assert top.count("\n") < 120
    ports = re.findall(r"wire (?:\S+ )?([sm]_axi[sl])_(\w+)", top)
    assert len(ports) == 27
    for bus, signal in ports:
        assert re.search(rf':1\.0 {bus} {signal.upper()}" \*\)\n.* {bus}_{signal},', top)
    modules = re.findall(r"^module (\S+)", verilog, re.MULTILINE)
    assert {"sorter__control", "sorter__framer", "sorter__decision"} < set(modules)
    assert all(module.startswith("sorter") for module in modules)
    assert "\\" not in verilog


def test_packed_ram_export_matches_model(tmp_path):
    export_case("plain", tmp_path)
    assert not get_slang_diagnostics(tmp_path / "sorter.v", macros=["RAMSCAN_PACKED_RAM"])
    if "verilator" in VERILOG_SIMULATORS:
        flags = ["--binary", "-DRAMSCAN_PACKED_RAM", "-Wno-fatal", "-CFLAGS", "-O0"]
        status, output = run_command(tmp_path, "verilator", *flags, "sorter_tb.v", "sorter.v")
        assert not status, output
        assert "PASS" in run_command(tmp_path, "obj_dir/Vsorter_tb")[1]


def test_yosys_netlist_includes_tables_and_settings(tmp_path):
    """The bench passes on the netlist that Yosys wrote, with no memory file left."""
    directory = export_case("colour", tmp_path / "core")
    script = "hierarchy -top sorter; proc; flatten; opt -keepdc; memory -nomap; opt_clean"
    script += "; write_verilog read.v; write_json read.json"
    assert not YOSYS.run(["-q", "-p", script, "core/sorter.v"], tmp_path).strip()
    cells = json.loads((tmp_path / "read.json").read_bytes())["modules"]["sorter"]["cells"]
    memories = [name for name, cell in cells.items() if cell["type"] == "$mem_v2"]
    assert "ramscan_stages.discriminator.lookup.ram_bank.table_0_0.rows" in memories
    assert not any("setting" in name for name in memories)
    # Rows that no file fills are x to Yosys, and 0 on a chip.
    netlist = re.sub(r"(?<=\] = )(\d+)'h[x0]+;", r"\1'h0;", (tmp_path / "read.v").read_text())
    (directory / "sorter.v").write_text(f"`timescale 1ns / 1ps\n{netlist}")
    for file in directory.glob("sorter_[tlo]*.hex"):
        file.unlink()
    assert "PASS" in run_exported_bench(directory)[1]
