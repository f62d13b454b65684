"""Generates a core's model-independent Verilog: a short top, and a module for each stage."""

import inspect
import textwrap
from collections.abc import Mapping
from typing import Any

from amaranth import Fragment

from ..core.base import CoreBase
from ..lib.netlist import Netlist, get_docstring, walk_fragments
from .formatting import Instance, ModuleFormatter
from .rendering import render_template
from .scopes import Scope, build_scopes
from .storage import externalize_model
from .verilog import list_core_ports

# The top's one instance. Every cell of the core has this in its name after synthesis.
INSTANCE = "ramscan_stages"
_ROOT = "stages"


def generate_verilog(core: CoreBase, name: str) -> str:
    """Return the Verilog of `core` as one file, in which every module's name starts with `name`."""
    design = externalize_model(core, name)
    stages = generate_stage_modules(
        design, {port: signal for port, _, signal in list_core_ports(core)}, name
    )
    kinds = [kind for kind in ("ram", "rom", "setting") if f" {name}__{kind} #(" in stages]
    top = render_template("top.v", core, name, instance=INSTANCE)
    return top + render_template("storage.v", core, name, kinds=kinds) + stages


def generate_stage_modules(design: Fragment, ports: Mapping[str, Any], name: str) -> str:
    """Return `name__stages` and the modules below it. Identical modules are emitted once."""
    summaries = {
        path: _format_summary(path, child) for path, child in walk_fragments(design, _ROOT)
    }
    scopes = build_scopes(Netlist(design, ports, _ROOT))
    bodies: dict[str, tuple[Scope, str]] = {}
    # Children come first, since a parent's text has their names.
    for scope in sorted(scopes, key=lambda scope: -scope.path.count(".")):
        layout = ModuleFormatter(scope.wires.values(), scope.instances)
        module_name = f"{name}__{scope.path.removeprefix(f'{_ROOT}.').replace('.', '__')}"
        _, module = bodies.setdefault(layout.format_body(), (scope, module_name))
        if scope.parent:
            pins = {layout.names[port]: operand for port, operand in scope.connections.items()}
            scope.parent.instances.append(Instance(module, scope.label, pins=pins))
    ordered = sorted(bodies.items(), key=lambda item: scopes.index(item[1][0]))
    return "".join(
        f"\n{summaries[scope.path]}module {module} {body}" for body, (scope, module) in ordered
    )


def _format_summary(path: str, fragment: Fragment) -> str:
    """Return the first paragraph of the docstring of `fragment` as a Verilog comment."""
    docstring = inspect.cleandoc(get_docstring(fragment))
    text = "The connected stages." if path == _ROOT else docstring.partition("\n\n")[0]
    return "".join(f"// {line}\n" for line in textwrap.wrap(text, 97))
