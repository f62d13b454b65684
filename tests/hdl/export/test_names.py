"""A core's name is either rejected, or accepted by every tool."""

import pytest
from conformance import VERILOG_SIMULATORS
from exports import get_slang_diagnostics, run_command, run_exported_bench
from systemrdl import RDLCompiler

from ramscan.golden import AdaptiveWindow, Design, Hardware, InputError
from ramscan.hdl import export_core
from ramscan.hdl.export.names import RESERVED

MODEL, HARDWARE = AdaptiveWindow(Design((1, 1), 1, 1, 1)), Hardware(4, 4, learning=False)


@pytest.mark.parametrize(
    "name", ["", "1st", "../up", "a;b", "a\n", "module", "logic", "bool", "wreal", "TOP", "aclk"]
)
def test_invalid_name_is_rejected_before_writing(name, tmp_path):
    with pytest.raises(InputError, match="the name"):
        export_core(MODEL, tmp_path / "core", name=name)
    assert not list(tmp_path.iterdir())


def test_keywords_match_slang():
    from pyslang.parsing import TokenKind

    kinds = {kind.lower() for kind in dir(TokenKind) if kind.endswith("Keyword")}
    reserved = {
        f"{word.replace('_', '')}keyword" for word, tool in RESERVED.items() if "Verilog or" in tool
    }
    assert reserved == kinds


# Keywords of C, C++, SystemRDL and YAML, a header of C's, and names that the Verilog uses inside.
@pytest.mark.parametrize("name", ["switch", "addrmap", "true", "stdint", "rows", "ramscan_stages"])
def test_name_reserved_in_other_languages_works_in_all_tools(name, tmp_path):
    export_core(MODEL, tmp_path, HARDWARE, name)
    assert "PASS" in run_exported_bench(tmp_path, name)[1]
    assert not get_slang_diagnostics(tmp_path / f"{name}.v")
    assert run_command(tmp_path, "c++", "-xc++", "-I.", "-fsyntax-only", f"{name}_driver.c") == (
        0,
        "",
    )
    RDLCompiler().compile_file(tmp_path / f"{name}_regs.rdl")
    if "verilator" in VERILOG_SIMULATORS:
        status, output = run_command(tmp_path, "verilator", "--lint-only", f"{name}.v")
        assert not status, output
