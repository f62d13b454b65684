"""Each full design, with its PLL, reset and I/O cells, under cocotb. chip_bench.py is the board."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from cocotb_tools.check_results import get_results
from conformance import make_random_tables

from ramscan.boards.catalog import find_board, get_boards
from ramscan.boards.flow import steps
from ramscan.boards.flow.family import TOP
from ramscan.boards.tops.board_top import BoardTop
from ramscan.boards.tops.factory import make_top, select_top_hardware
from ramscan.boards.tops.header import describe_missing_pins, describe_shared_pins, is_input
from ramscan.golden import AdaptiveWindow, Design, Hardware, InputError, preset
from ramscan.hdl import Core, CorePlan, core_of
from ramscan.sim import cocotb_runner
from ramscan.support.tools import run_yosys

TEST_DIRECTORY = Path(__file__).parent
BAUD = 4_000_000  # as the bench has it
DESIGN = Design((2, 2), 2, 3, classes=3, seed=1)
GREY = Design((3, 2), 3, 2, classes=3, encoder="threshold")
LIBRARIES = {
    "Ice40": "ice40/cells_sim.v",
    "Ecp5": "lattice/cells_sim_ecp5.v",
    "Gowin": "gowin/cells_sim.v",
    "Xilinx7": "xilinx/cells_sim.v",
}
ULX3S_SHARED = "F4 E3 G3 F3 H4 G5 U18 U17 N17 P16 N16 M17 L16 L17"  # pairs 11 to 17


def create_chip(board, top, core, mhz=16.5, far_reset=False):
    board = find_board(board)
    clock = board.family.select_clock(board.oscillator_hz, mhz)
    return BoardTop(board, make_top(top, core, clock.hz, BAUD), clock, far_reset)


def generate_pin_wrapper(chip, platform):
    """Return a module `core` that connects to `chip` through the pins that a build reports."""
    ports, nets = [], {}
    for name, pins in chip.get_used_pins(platform).items():
        is_inward = (
            is_input(chip.top, name) if name in chip.header else name in ("oscillator", "rx")
        )
        port = f"pins_{name}" if name in chip.header else name
        width = f"[{len(pins) - 1}:0]" if len(pins) > 1 else ""
        ports.append(f"{'input' if is_inward else 'output'} {width} {port}")
        nets |= {pin: f"{port}[{bit}]" if width else port for bit, pin in enumerate(pins)}
    port_nets = {}
    for port, pin, _ in platform.iter_port_constraints_bits():
        port_nets.setdefault(port.partition("[")[0], []).insert(0, nets.pop(pin))
    assert not nets, "pins that are reported but not used"
    connections = (f".{port}({{{', '.join(bits)}}})" for port, bits in port_nets.items())
    return f"module core({', '.join(ports)});\n{TOP} chip({', '.join(connections)});\nendmodule\n"


def generate_chip_verilog(chip, directory):
    """Return `chip` as Verilog, with Yosys's I/O cell models and those in clock_cells.v."""
    platform = steps.write_sources(chip.board, chip, directory)
    clock_models = (TEST_DIRECTORY / "clock_cells.v").read_text()
    library = LIBRARIES[type(chip.board.family).__name__]
    names = re.findall(r"(?m)^module ([^ ]+)", clock_models)
    script = f"""
        read_verilog -defer -DNO_ICE40_DEFAULT_ASSIGNMENTS +/{library}
        delete {" ".join(f"=$abstract?{name}" for name in names)}
        read_rtlil {TOP}.il; hierarchy -top {TOP}; proc -norom -noopt; flatten -noscopeinfo -wb
        splitnets -driver; opt_expr -keepdc; pmuxtree; memory_collect; opt_clean; deminout
        write_verilog -noattr chip.v
    """
    run_yosys(script, directory)
    parts = clock_models, (directory / "chip.v").read_text(), generate_pin_wrapper(chip, platform)
    return "`timescale 1ns / 1ps\n" + "".join(parts)


@pytest.mark.parametrize(
    ("board", "top"),
    [
        pytest.param("icebreaker", "pins", marks=pytest.mark.full),
        ("ulx3s-85f", "pins"),
        ("ulx3s-25f", "camera"),
        ("ulx3s-85f-v3.1", "link"),
        pytest.param("tang-nano-9k", "link", marks=pytest.mark.full),
        pytest.param("arty-a7-35", "link", marks=pytest.mark.full),
        pytest.param("icebreaker", "link", marks=pytest.mark.full),
        pytest.param("arty-a7-35", "pins", marks=pytest.mark.full),
    ],
)
def test_chip_starts_and_matches_model(board, top, tmp_path, monkeypatch):
    model = AdaptiveWindow(GREY if top == "camera" else DESIGN)
    model.tables, model.reject = make_random_tables(model.design, np.random.default_rng(1)), 20
    model.save(tmp_path / "first.npz")
    core = core_of(model, select_top_hardware(top, Hardware(40, 12), False))
    chip = create_chip(board, top, core, far_reset=board == "ulx3s-85f-v3.1")
    (tmp_path / "core.v").write_text(generate_chip_verilog(chip, tmp_path))
    board_settings = {
        "oscillator_hz": chip.board.oscillator_hz,
        "clock_hz": chip.clock.hz,
        "levels": {tie_off.name: "1" if tie_off.driven else "Z" for tie_off in chip.board.tie_offs},
    }
    monkeypatch.syspath_prepend(TEST_DIRECTORY)
    results = cocotb_runner.build_and_test(
        cocotb_runner.create_runner("icarus"),
        tmp_path / "core.v",
        test_module="chip_bench",
        test_filter=f"chip_bench.test_{top}$",
        extra_env={"BOARD": json.dumps(board_settings), "CAMERA_MODELS": str(tmp_path)},
        results_xml=str(tmp_path / "results.xml"),
    )
    assert get_results(results) == (1, 0)


@pytest.mark.parametrize(("board", "ball"), [("ulx3s-85f", "L2"), ("ulx3s-25f-v3.1", "F1")])
def test_wifi_gpio0_ball_and_pull_ups_match_board_version(board, ball, tmp_path):
    chip = create_chip(board, "link", Core(CorePlan(DESIGN, Hardware())))
    platform = steps.write_sources(chip.board, chip, tmp_path)
    assert chip.get_used_pins(platform)["wifi_gpio0"] == [ball]
    assert [tie_off.pin for tie_off in chip.board.tie_offs if tie_off.driven] == [ball]
    pulls = {pin: attrs.get("PULLMODE") for _, pin, attrs in platform.iter_port_constraints_bits()}
    assert pulls["L2"] == pulls["F1"] == "UP"


@pytest.mark.parametrize("board", get_boards().values(), ids=get_boards())
def test_catalog_lists_each_header_pin_once(board):
    connectors = board.load_platform_class()().connectors
    known = [
        pin
        for (kind, _), connector in connectors.items()
        if kind in ("gpio", "pmod")
        for pin in connector.mapping.values()
    ]
    shared = [pin for group in board.shared for pin in group.pins]
    assert sorted([*board.header, *shared]) == sorted(known)


@pytest.mark.parametrize(
    ("board", "top", "design", "lanes", "shared", "advice"),
    [
        ("ulx3s-85f", "camera", preset("photo"), 1, ULX3S_SHARED, []),
        ("ulx3s-85f", "pins", preset("photo"), 4, ULX3S_SHARED, ["ADC"]),
        ("ulx3s-85f", "pins", Design((2, 2), planes=7), 4, ULX3S_SHARED, ["ADC", "J3"]),
        ("icebreaker", "pins", preset("small", 8), 1, "18 19 20", []),
        ("icebreaker", "pins", GREY, 1, "18 19 20", ["snap it off"]),
    ],
)
def test_shared_pins_are_inputs_and_reported(board, top, design, lanes, shared, advice):
    hardware = select_top_hardware(top, Hardware(lanes=lanes), False)
    chip = create_chip(board, top, Core(CorePlan(design, hardware)))
    used_pins = [pin for pins in chip.header.values() for pin in pins]
    assert len(set(used_pins)) == len(used_pins)
    sharing = [name for name, pins in chip.header.items() if set(pins) & set(shared.split())]
    assert all(is_input(chip.top, name) for name in sharing)
    assert bool(sharing) == bool(advice)
    for words, note in zip(advice, describe_shared_pins(chip.board, chip.header), strict=True):
        assert words in note


@pytest.mark.parametrize(("classes", "has_pin"), [(4, True), (8, False)])
def test_alarm_uses_only_free_pin(classes, has_pin):
    plan = CorePlan(preset("small", classes), Hardware(output="labels"))
    chip = create_chip("icebreaker", "pins", Core(plan))
    assert ("alarm" in chip.header) == has_pin
    assert bool(describe_missing_pins(chip.top, chip.header)) != has_pin


def test_outputs_on_shared_pins_are_rejected():
    plan = CorePlan(Design((2, 2), classes=4), Hardware(lanes=16, learning=False, output="labels"))
    with pytest.raises(InputError, match=r"53 of them outputs.* 42 of them free"):
        create_chip("ulx3s-85f", "pins", Core(plan))
