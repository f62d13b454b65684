"""Only hdl/lib/netlist.py uses Amaranth's private API, so an upgrade affects one module."""

import ast
import re
from collections import namedtuple
from functools import cache
from pathlib import Path

import amaranth
import pytest

ROOT = Path(__file__).parents[2]
ADAPTER = "hdl/lib/netlist.py"
SCRIPT_DIRECTORIES = "benchmarks", "examples", "tests"


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


@cache
def list_amaranth_private_names():
    """Return the underscore attributes and methods that Amaranth's source mentions."""
    sources = (path.read_text("utf-8") for path in Path(amaranth.__file__).parent.rglob("*.py"))
    names = {name for source in sources for name in re.findall(r"(?:\.|def )(_\w+)", source)}
    return names - set(dir(namedtuple("Public", "")))


def find_private_uses(source):
    """Return the private names that `source` imports from Amaranth, or could read from it."""
    nodes, imports, attributes = list(ast.walk(ast.parse(source))), [], set()
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        match node:
            case ast.Import(names=aliases):
                imports += [alias.name.split(".") for alias in aliases]
            case ast.ImportFrom(module=str(module), names=aliases):
                imports += [[*module.split("."), alias.name] for alias in aliases]
                if module.endswith("netlist"):  # no re-exports through the adapter
                    imports += [["amaranth", "_nir"] for alias in aliases if alias.name == "nir"]
            case ast.Attribute(value=value, attr=name):
                if ast.unparse(value) in ("self", "cls", "super()"):
                    defined.add(name)
                elif ast.unparse(value) != "dut":  # cocotb documents `dut._name`
                    attributes.add(name)
            case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=name), *_]):
                attributes.add(name)
    imported = {name for path in imports if path[0] == "amaranth" for name in path}
    accessed = (attributes - defined) & list_amaranth_private_names()
    return set(filter(is_private, imported | accessed))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import amaranth.hdl._ir", {"_ir"}),
        ("from amaranth.hdl import _nir as nir", {"_nir"}),
        ("def f():\n from amaranth.hdl._ast import Switch", {"_ast"}),
        ("from ..lib.netlist import nir", {"_nir"}),
        ("amaranth.hdl._mem.MemoryInstance", {"_mem"}),
        ("memory._data.depth", {"_data"}),
        ("getattr(memory, '_read_ports')", {"_read_ports"}),
        ("from amaranth.hdl import Signal; self._data = record._asdict()", set()),
    ],
)
def test_private_uses_are_detected(source, expected):
    assert find_private_uses(source) == expected


def test_only_netlist_module_uses_private_api():
    paths = [
        path
        for directory in ROOT.iterdir()
        if (directory / "__init__.py").exists() or directory.name in SCRIPT_DIRECTORIES
        for path in directory.rglob("*.py")
    ]
    uses = {p.relative_to(ROOT).as_posix(): find_private_uses(p.read_bytes()) for p in paths}
    violations = {path: names for path, names in uses.items() if names}
    assert violations.pop(ADAPTER)
    assert not violations
