"""The check that mapped memories hold the model's tables, on real and on corrupted netlists."""

import copy
import importlib.resources
import re

import numpy as np
import pytest
from amaranth.back import rtlil

from ramscan.boards.catalog import find_board
from ramscan.boards.flow import steps
from ramscan.boards.flow.family import TOP
from ramscan.boards.flow.memories.check import TableMismatchError, check_tables
from ramscan.boards.flow.memories.primitives import get_decoder
from ramscan.golden import Design, Hardware
from ramscan.hdl import CorePlan
from ramscan.hdl.stages.ram_bank import RamBank

BOARDS = "icebreaker", "ulx3s-25f", "tang-nano-9k", "arty-a7-35"


def synthesise_bank(board, directory, address_bits, counter_bits, class_count, **options):
    design = Design((2, address_bits), address_bits, counter_bits, class_count)
    read_latency = find_board(board).family.read_latency
    plan = CorePlan(design, Hardware(32, 32, read_latency, **options))
    tables = np.random.default_rng(0).integers(0, design.counter_max + 1, design.table_shape)
    source = rtlil.convert(RamBank(plan, tables), name=TOP, emit_src=False)
    (directory / f"{TOP}.il").write_text(source)
    return plan, tables, steps.synthesise_netlist(find_board(board), directory)


def list_contents(cell):
    """The names of the INIT parameters that have a set bit."""
    return [name for name, bits in cell["parameters"].items() if "INIT" in name and "1" in bits]


def list_ram_cells(netlist):
    """Cells that hold only a word's padding are left out."""
    return [
        name
        for name, cell in netlist["cells"].items()
        if get_decoder(cell["type"]) and list_contents(cell)
    ]


@pytest.fixture(
    scope="module",
    params=[
        ("icebreaker", "SB_RAM40_4K", 8, 4, 3),
        ("ulx3s-25f", "DP16KD", 8, 3, 7),
        ("ulx3s-25f", "TRELLIS_DPR16X4", 5, 3, 3),
        ("tang-nano-9k", "SDPX9B", 8, 3, 5),
        ("tang-nano-9k", "RAM16SDP4", 5, 1, 7),
        ("arty-a7-35", "RAMB36E1", 8, 5, 5),
        ("arty-a7-35", "RAM32M", 5, 3, 3),
    ],
    ids=lambda case: case[1],
)
def mapping(request, tmp_path_factory):
    board, cell_type, *shape = request.param
    directory = tmp_path_factory.mktemp("bank")
    plan, tables, netlist = synthesise_bank(board, directory, *shape)
    assert cell_type in {cell["type"] for cell in netlist["cells"].values()}
    return plan, tables, netlist, directory


def test_correct_netlist_passes(mapping):
    check_tables(*mapping)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda bits: bits.replace("1", "0", 1),
        lambda bits: bits.replace("1", "x", 1),
        lambda bits: bits.replace("10", "01", 1),
        lambda bits: bits[len(bits) // 2 :] + bits[: len(bits) // 2],
    ],
    ids=["cleared bit", "undefined bit", "swapped bits", "swapped rows"],
)
def test_corruption_of_any_ram_cell_fails(mapping, corrupt):
    plan, tables, netlist, directory = mapping
    for name in list_ram_cells(netlist):
        cell = copy.deepcopy(netlist["cells"][name])
        parameters = cell["parameters"]
        parameter = min(list_contents(cell))
        parameters[parameter] = corrupt(parameters[parameter])
        with pytest.raises(TableMismatchError, match=r"bits of table_\d_0 are wrong"):
            check_tables(plan, tables, {"cells": netlist["cells"] | {name: cell}}, directory)


def test_swapped_classes_and_swapped_tables_fail(mapping):
    plan, tables, netlist, directory = mapping
    for swapped in tables[..., ::-1], tables[::-1]:
        with pytest.raises(TableMismatchError):
            check_tables(plan, swapped, netlist, directory)


def test_missing_ram_cell_fails(mapping):
    plan, tables, netlist, directory = mapping
    cells = dict(netlist["cells"])
    del cells[list_ram_cells(netlist)[0]]
    with pytest.raises(TableMismatchError, match="are wrong"):
        check_tables(plan, tables, {"cells": cells}, directory)


@pytest.mark.full
@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 1, 3), {}),
        ((4, 3, 5), {"learning": False}),
        ((6, 7, 11), {}),
        ((9, 1, 3), {"learning": False, "lanes": 2}),
        ((10, 3, 3), {"learning": False, "lanes": 4}),
        ((11, 1, 5), {"fold": 2}),
        ((13, 1, 3), {"learning": False}),
    ],
    ids=str,
)
def test_odd_shapes_pass_and_one_wrong_bit_fails(board, shape, options, tmp_path):
    plan, tables, netlist = synthesise_bank(board, tmp_path, *shape, **options)
    check_tables(plan, tables, netlist, tmp_path)
    tables[-1, -1, -1] ^= 1
    with pytest.raises(TableMismatchError, match="1 of the"):
        check_tables(plan, tables, netlist, tmp_path)


def test_ice40_undefined_bit_propagation_fails_check(tmp_path, monkeypatch):
    """Yosys 0.71 swapped INIT bits with XOR, so undefined padding spread into the words."""
    original = importlib.resources.files("yowasp_yosys") / "share/ice40/brams_map.v"
    spread = "INIT_X0 = INIT ^ (INIT >> 1) ^ (INIT >> 1);"
    faulty, count = re.subn("INIT_X0 = INIT;", spread, original.read_text())
    assert count == 1
    (tmp_path / "faulty_map.v").write_text(faulty)
    run_yosys = steps.run_yosys
    mapping = "memory_libmap -lib +/ice40/brams.txt; techmap -map faulty_map.v"

    def run_with_faulty_map(script, directory):
        return run_yosys(re.sub(r".* -run map_ram:map_ffram", mapping, script), directory)

    monkeypatch.setattr(steps, "run_yosys", run_with_faulty_map)
    with pytest.raises(TableMismatchError, match="are wrong"):
        check_tables(*synthesise_bank("icebreaker", tmp_path, 8, 4, 3, learning=False), tmp_path)
