"""`ramscan tune` on a user's own design, which has an exported core and a RAM of its own."""

import json

import numpy as np
import pytest
from conformance import assert_same_scan, make_random_image
from exports import make_export_model
from mapped_cells import generate_netlist_verilog

from ramscan.boards.host.driver import CoreDriver
from ramscan.boards.tuning import tune_netlist
from ramscan.cli.main import app
from ramscan.golden import Design, Hardware, InputError
from ramscan.hdl import CorePlan, export_core
from ramscan.sim.cocotb_port import CocotbPort
from ramscan.support.tools import YOSYS

LEVEL = {"kind": "mean", "quantile": [0.5]}
DESIGN, HARDWARE = Design((3, 3), 9, 4, 3, table_kind="weights", encoder=LEVEL), Hardware(20, 9)
OWN_RAM = """
  reg [17:0] own [0:1023];
  reg [17:0] own_row, own_later;
  always @(posedge aclk) begin
    if (s_axil_wvalid) own[s_axil_awaddr[9:0]] <= s_axil_wdata[17:0];
    own_row <= own[s_axil_awaddr[9:0]];
    own_later <= own_row;
  end
  assign own_out = own_later;
endmodule"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("own")
    export_core(make_export_model(DESIGN), directory, HARDWARE, "sorter")
    verilog = (directory / "sorter.v").read_text().replace("endmodule", OWN_RAM, 1)
    (directory / "own.v").write_text(
        verilog.replace("alarm\n", "alarm, output [17:0] own_out\n", 1)
    )
    YOSYS.run(["-q", "-p", "synth_ecp5 -nowidelut -top sorter -json own.json", "own.v"], directory)
    app(
        ["tune", str(directory / "own.json"), "-o", str(directory / "tuned.json")],
        standalone_mode=False,
    )
    return directory


def block_rams(path):
    cells = json.loads(path.read_bytes())["modules"]["sorter"]["cells"]
    return {name: cell["parameters"] for name, cell in cells.items() if cell["type"] == "DP16KD"}


def test_tuning_changes_only_core_block_rams(directory):
    before, after = block_rams(directory / "own.json"), block_rams(directory / "tuned.json")
    (table,) = (name for name in before if "ram_bank.table_0_0" in name)
    assert [name for name in before if before[name] == after[name]] == ["own.0.0"]
    assert "OUTREG" in after[table].values()
    assert after[table]["WRITEMODE_A"] == "NORMAL"


def test_tuning_is_idempotent(directory, tmp_path):
    once = (directory / "tuned.json").read_text()
    assert '"REG_OUTPUT_CLK": "CLK0"' in once
    tune_netlist(directory / "tuned.json", tmp_path / "twice.json")
    assert json.loads((tmp_path / "twice.json").read_text()) == json.loads(once)


def test_tuned_netlist_matches_model(directory):
    netlist = json.loads((directory / "tuned.json").read_bytes())["modules"]["sorter"]
    netlist["cells"] = {
        name: cell
        for name, cell in netlist["cells"].items()
        if not name.startswith("own") and cell["type"] != "$scopeinfo"
    }
    plan = CorePlan(DESIGN, HARDWARE)
    with CoreDriver(
        plan, CocotbPort(plan, generate_netlist_verilog(netlist, "ulx3s-25f", directory), "icarus")
    ) as chip:
        model = make_export_model(DESIGN)
        assert chip.levels.tolist() == model.levels.tolist()
        assert_same_scan(chip, model, make_random_image(DESIGN, (4, 12), np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:99], "not a netlist"),
        (lambda text: "[]", "not a netlist"),
        (lambda text: text.replace("ramscan_stages", "other"), "no exported core"),
        (lambda text: text.replace("TRELLIS_FF", "SB_DFF"), "not mapped to an ECP5"),
    ],
)
def test_unsupported_netlist_is_rejected(directory, tmp_path, damage, cause):
    (tmp_path / "bad.json").write_text(damage((directory / "own.json").read_text()))
    with pytest.raises(InputError, match=cause):
        tune_netlist(tmp_path / "bad.json", tmp_path / "out.json")
    assert not (tmp_path / "out.json").exists()


FLIP_FLOP = {"type": "TRELLIS_FF", "connections": {"Q": [4]}, "port_directions": {"Q": "output"}}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"cells": {"ff": FLIP_FLOP | {"port_directions": {}}}}, "no port directions .* cell ff"),
        ({"cells": {"ff": {"type": "TRELLIS_FF", "connections": {"Q": [4]}}}}, "port directions"),
        ({"cells": {}}, "no cells"),
        ({"cells": None}, "no cells"),
        ({"cells": {"ff": {"connections": {}}}}, "cells/ff/type: field required"),
        ({"cells": {"ff": FLIP_FLOP | {"connections": {"Q": 4}}}}, "cells/ff/connections/Q"),
        ({"cells": {"ff": 3}}, "cells/ff"),
        ({"cells": {"ff": FLIP_FLOP}, "netnames": []}, "malformed at netnames"),
        (
            {"cells": {"ff": FLIP_FLOP, "ramscan_stages.m": {"type": "DP16KD", "connections": {}}}},
            "lacks 'DATA_WIDTH_B'",
        ),
    ],
)
def test_malformed_netlist_error_names_cause(tmp_path, changes, cause):
    netnames = {"ramscan_stages.q": {"bits": [4]}}
    module = {"attributes": {"top": "1"}, "ports": {}, "netnames": netnames} | changes
    (tmp_path / "bad.json").write_text(json.dumps({"modules": {"top": module}}))
    with pytest.raises(InputError, match=cause):
        tune_netlist(tmp_path / "bad.json", tmp_path / "out.json")
