import ast
import re
from pathlib import Path

import pytest
from typer.main import get_command

from ramscan.cli.common.messages import format_message, register_command_line
from ramscan.cli.main import app, list_flags

ROOT = Path(__file__).parents[2]
FLAGS = set(list_flags(get_command(app)))
FLAG_PATTERN = r"(?<![\w-])(?:--[\w-]+|(?<!json )-o\b)"  # `json -o` is a Yosys command


def find_flag_messages(source):
    """Return the strings that name a ramscan flag, except docstrings and external tools' argv."""
    nodes = list(ast.walk(ast.parse(source)))
    exempt = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.List | ast.Tuple):
            exempt |= {item for item in node.elts if " " not in str(getattr(item, "value", ""))}
    return [
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in exempt
        if FLAGS & set(re.findall(FLAG_PATTERN, node.value))
    ]


def test_flag_search_finds_messages_only():
    source = '"""As --mask."""\nrun(["--seed", "1"])\nraise E(f"{x}: give --bits", "give -o a")'
    assert sorted(find_flag_messages(source)) == [": give --bits", "give -o a"]


@pytest.mark.parametrize(
    "layer", ["support", "golden", "media", "hdl", "boards", "sim", "workflows"]
)
def test_library_strings_name_no_flag(layer):
    paths = list((ROOT / layer).rglob("*.py"))
    assert paths
    assert [(p.name, text) for p in paths for text in find_flag_messages(p.read_bytes())] == []


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("give `preset=`.", "give --preset."),
        ("`preset='photo'` or `bits=12`", "--preset photo or --bits 12"),
        ("(`good_only=True`), `learning=False`", "(--good-only), --no-learning"),
        ("give `classes={NAME: VALUE}`; or", "give --class NAME=VALUE; or"),
        ("no flag: `raw=True`", None),
        ("scans/`bits=8`: `bits=8`.png: bits=8", None),
    ],
)
def test_parameters_formatted_as_flags(message, expected):
    register_command_line(FLAGS, [])
    assert format_message(message) == (expected or message)


def test_file_name_in_error_unchanged(ramscan, stripes):
    Path(name := "a `bits=8` b.png").touch()
    assert ramscan.run_failing(f"simulate model.npz '{name}'").startswith(f"ramscan: {name}: not a")
