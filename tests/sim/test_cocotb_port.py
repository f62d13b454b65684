"""The simulator subprocess is killed when it exceeds the tool timeout."""

import os
import socket
import time

import pytest
from link_designs import BINARY

from ramscan.golden import Design, ToolError
from ramscan.sim import SimulatedCircuit
from ramscan.sim.cocotb_port import CocotbPort
from ramscan.support.tools import ToolTimeoutError


def test_hung_build_times_out(tmp_path, monkeypatch):
    (tmp_path / "iverilog").write_text("#!/bin/sh\nexec sleep 60\n")
    (tmp_path / "iverilog").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("RAMSCAN_TOOL_TIMEOUT", "0.3")
    start = time.monotonic()
    with pytest.raises(ToolTimeoutError, match=r"icarus timed out after 0\.3 s"):
        CocotbPort(BINARY, "module core; endmodule", "icarus")
    assert time.monotonic() - start < 30


def test_slow_call_times_out_and_kills_simulator():
    with SimulatedCircuit(Design((1, 2), 2), simulator="icarus") as circuit:
        circuit.port._timeout = 0.3
        with socket.socket(fileno=os.dup(circuit.port._bench.fileno())) as connection:
            with pytest.raises(ToolTimeoutError, match="icarus timed out"):
                circuit.port.drain_output(10**10)
            connection.settimeout(30)
            assert connection.recv(1) == b""  # only the simulator's exit closes its end


def test_build_error_quotes_log():
    with pytest.raises(ToolError, match=r"icarus failed: .*syntax error"):
        CocotbPort(BINARY, "module core(; endmodule", "icarus")
