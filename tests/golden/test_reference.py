"""The NumPy reference is independent of the code that it checks."""

import ast
import subprocess
import sys
from pathlib import Path

from ramscan.golden import reference

PROGRAM = """
import sys
import numpy as np
from ramscan.golden import AdaptiveWindow, Design, reference

model = AdaptiveWindow(Design((2, 2), encoder="neighbour", feedback="settle"))
assert reference.segment_image(model, np.eye(6, dtype=np.uint8)).shape == (6, 6)
print([name for name in sys.modules if name.startswith(("numba", "ramscan.golden.fast"))])
"""


def test_reference_imports_ramscan_for_annotations_only():
    tree = ast.parse(Path(reference.__file__).read_bytes())
    modules, ramscan_names = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level:
            ramscan_names |= {alias.asname or alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            modules.add(node.module)
        node.annotation = node.returns = None
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {"numpy"}
    assert ramscan_names
    assert not ramscan_names & {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def test_reference_runs_without_loading_numba():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).strip() == "[]"
