"""Imports go one way."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["support", "golden", "media", "hdl", "boards", "sim", "workflows", "cli"]


def list_imported_names(source, package):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return [name for name in names if name.startswith("ramscan.")]


def list_imported_layers(source, package):
    return {name.split(".")[1] for name in list_imported_names(source, package)}


def get_module_name(path):
    return ".".join(["ramscan", *path.relative_to(ROOT).with_suffix("").parts])


@pytest.mark.parametrize(
    "source",
    ["import ramscan.sim", "from ramscan import sim", "def f():\n from ..sim.x import y"],
)
def test_import_forms_are_detected(source):
    assert list_imported_layers(source, "ramscan.golden") == {"sim"}


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_lower_layers(layer):
    files = list((ROOT / layer).rglob("*.py"))
    assert files
    for path in files:
        imported = list_imported_layers(path.read_bytes(), get_module_name(path.parent))
        assert imported <= set(LAYERS[: LAYERS.index(layer) + 1]), path


def test_import_graph_is_acyclic():
    """Imports inside functions, and those for types alone, count too."""
    paths = [path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]
    modules = {get_module_name(path).removesuffix(".__init__"): path for path in paths}
    imports = {
        module: {
            name if name in modules else name.rpartition(".")[0]
            for name in list_imported_names(path.read_bytes(), get_module_name(path.parent))
        }
        for module, path in modules.items()
    }
    assert "ramscan.golden.design" in imports["ramscan.golden.engine"]
    TopologicalSorter(imports).prepare()
