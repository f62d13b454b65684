"""Generates a bare core's files: one Verilog module, its test bench and its data sheet."""

from amaranth import ClockDomain, Module

from ...golden.area import estimate_luts
from ...golden.engine import Engine
from ..core.bare import BareCore
from ..lib.netlist import Netlist
from .formatting import ModuleFormatter
from .names import check_name
from .rendering import render_text
from .scopes import build_scopes
from .vectors import create_bare_vectors


def render_bare_files(model: Engine, name: str, stages: int | None) -> dict[str, str]:
    """Return the text of each file of the bare core of `model`, by file name."""
    core = BareCore(model, stages)
    check_name(name, ["clk", "features", core.output_name])
    context = {
        "name": name,
        "core": core,
        "design": core.plan.design,
        "features": core.plan.features,
    }
    samples, results = create_bare_vectors(model)
    return {
        f"{name}.v": render_text("bare.v", **context, body=_format_body(core)),
        f"{name}_tb.v": render_text("bare_bench.v", **context, sample_count=len(samples)),
        f"{name}_input.hex": "".join(f"{sample:x}\n" for sample in samples),
        f"{name}_expected.hex": "".join(f"{result:x}\n" for result in results),
        f"{name}.md": render_text("bare_sheet.md", **context, lut_count=estimate_luts(model)),
    }


def _format_body(core: BareCore) -> str:
    m: Module = core.elaborate(None)
    m.domains.sync = domain = ClockDomain(reset_less=True)
    ports = {"clk": domain.clk, "features": core.features, core.output_name: core.output}
    (scope,) = build_scopes(Netlist(m, ports, "bare"))
    # `keep` stops Yosys from packing delay lines into shift-register LUTs.
    return ModuleFormatter(scope.wires.values(), ()).format_body("(* keep *) ")
