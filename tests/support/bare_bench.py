"""The cocotb test of a bare core. It records the output at each cycle for the caller to check."""

import json
import os
from pathlib import Path

import cocotb
from cocotb.triggers import Timer


@cocotb.test()
async def record_outputs(dut):
    output, outputs = dut[os.environ["OUTPUT_PORT"]], []
    for sample in json.loads(Path("samples.json").read_text()):
        dut.clk.value, dut.features.value = 0, sample
        await Timer(5, "ns")
        outputs.append(int(output.value))
        dut.clk.value = 1
        await Timer(5, "ns")
    Path("outputs.json").write_text(json.dumps(outputs))
