"""The core as mapped to each open family's cells, under cocotb, against the golden model."""

import re
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from cocotb_runs import convert_to_rtlil
from conformance import assert_same_scan, make_random_image, make_random_tables
from mapped_cells import generate_netlist_verilog

from ramscan.boards.catalog import find_board
from ramscan.boards.flow import steps
from ramscan.boards.flow.ecp5 import floorplan, spreading
from ramscan.boards.flow.family import TOP
from ramscan.boards.host.driver import CoreDriver
from ramscan.golden import AdaptiveWindow, Design, Hardware
from ramscan.hdl import core_of
from ramscan.sim.cocotb_port import CocotbPort


def synthesise_core(model, board, hardware, directory, spilled=()):
    core = core_of(model, hardware)
    (directory / f"{TOP}.il").write_text(convert_to_rtlil(core, TOP))
    return core.plan, steps.synthesise_netlist(find_board(board), directory, spilled=spilled)


def count_cell_types(netlist):
    return Counter(cell["type"] for cell in netlist["cells"].values())


@pytest.mark.parametrize(
    ("board", "design", "hardware", "cells"),
    [
        ("icebreaker", Design((3, 4), 6, 3, 2), Hardware(256, 16, 1), ["SB_RAM40_4K"]),
        ("ulx3s-25f", Design((3, 4), 6, 8, 4), Hardware(256, 16), ["DP16KD", "MULT18X18D"]),
        pytest.param(
            "ulx3s-25f",
            Design((3, 4), 12, 3, 2, table_kind="weights"),
            Hardware(256, 16, lanes=2),
            ["DP16KD"],
            marks=pytest.mark.full,
        ),
        (
            "ulx3s-25f",
            Design((3, 4), 6, 2, 2, table_kind="weights"),
            Hardware(16, 16, lanes=2, constant_tables=True),
            ["L6MUX21"],
        ),
        # Yosys has no model of Gowin's block RAM, so these memories fit look-up tables.
        ("tang-nano-9k", Design((3, 3), 3, 2, 2), Hardware(16, 16, 1, fold=4), ["RAM16SDP4"]),
    ],
    ids=["ice40", "ecp5", "ecp5, two ports of deep tables", "ecp5, constants", "gowin"],
)
def test_mapped_core_matches_model(board, design, hardware, cells, tmp_path, monkeypatch):
    # These cores are then floorplanned as large ones are.
    for name, value in {"_MIN_BLOCKS": 2, "_MAX_FANOUT": 8, "_REGION_TILES": 0}.items():
        monkeypatch.setattr(floorplan, name, value)
    model, rng = AdaptiveWindow(design), np.random.default_rng(0)
    model.tables, model.reject = make_random_tables(design, rng), 20
    plan, netlist = synthesise_core(model, board, hardware, tmp_path)
    assert set(cells) <= set(count_cell_types(netlist))
    assert any("$copy" in name for name in netlist["cells"]) == ("DP16KD" in cells)
    port = CocotbPort(
        plan, generate_netlist_verilog(netlist, board, tmp_path), "icarus", stalls=0.2
    )
    with closing(port), CoreDriver(plan, port) as chip:
        image = make_random_image(design, (6, 14), rng)
        assert_same_scan(chip, model, image)
        if plan.has_learning:
            for engine in chip, model:
                engine.train(image, 1)
                engine.train(np.zeros_like(image), 0)
            assert_same_scan(chip, model, image)


def test_lut_ram_spill_matches_model(tmp_path, monkeypatch):
    monkeypatch.setattr(spreading, "_MAX_FANOUT", 30)
    design, rng = Design((3, 4), 6, 2, 2, table_kind="weights"), np.random.default_rng(0)
    model = AdaptiveWindow(design)
    model.tables = make_random_tables(design, rng)
    plan, netlist = synthesise_core(
        model, "ulx3s-25f", Hardware(16, 16, lanes=4), tmp_path, ["table_0_0"]
    )
    cells = netlist["cells"]
    table_cells = {
        (found[0], cell["type"])
        for name, cell in cells.items()
        if (found := re.search(r"table_\d_\d(?=[\d.]+$)", name))
    }
    in_blocks = {(f"table_{name}", "DP16KD") for name in ("0_1", "1_0", "1_1")}
    assert table_cells == {("table_0_0", "TRELLIS_DPR16X4"), *in_blocks}
    blocks = [cell for cell in cells.values() if cell["type"] == "DP16KD"]
    assert len({cell["attributes"]["BEL"] for cell in blocks}) == len(blocks)
    assert {cells[name]["type"] for name in cells if "$copy" in name} == {"LUT4", "TRELLIS_FF"}
    port = CocotbPort(plan, generate_netlist_verilog(netlist, "ulx3s-25f", tmp_path), "icarus")
    with closing(port), CoreDriver(plan, port) as chip:
        assert_same_scan(chip, model, image := make_random_image(design, (6, 14), rng))
        model.tables = make_random_tables(design, rng)
        chip.load_model(model)
        assert_same_scan(chip, model, image)


@pytest.mark.full
@pytest.mark.parametrize(("inspection", "bits_per_flip_flop"), [(False, 8), (True, 6)])
def test_paper_tables_map_to_registered_block_ram(inspection, bits_per_flip_flop, tmp_path):
    model = AdaptiveWindow(Design((24, 24), 8, 1, 4))
    _, netlist = synthesise_core(model, "ulx3s-85f", Hardware(inspection=inspection), tmp_path)
    tables = [cell for name, cell in netlist["cells"].items() if re.search(r"table_[\d_.]+$", name)]
    assert [cell["type"] for cell in tables] == ["DP16KD"] * 72
    assert {cell["parameters"]["REGMODE_B"] for cell in tables} == {"OUTREG"}
    assert len({cell["attributes"]["BEL"] for cell in tables}) == 72
    assert count_cell_types(netlist)["TRELLIS_FF"] < model.design.table_bits / bits_per_flip_flop
