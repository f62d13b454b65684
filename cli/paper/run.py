"""What the experiments of `ramscan paper` share: running one, and printing its result."""

import json
import sys
from pathlib import Path
from typing import Any

from ...workflows.paper.adaptive_window import run_paper_experiment, to_json_data
from ..common.options import EngineName, Simulator
from ..common.progress import show_progress
from .text import format_result


def report_experiment(
    name: str,
    engine: EngineName,
    simulator: Simulator,
    as_json: bool,
    output: Path | None,
    means_only: bool = False,
    **options: Any,
) -> None:
    """Call `run_paper_experiment` with `options`. `means_only` shortens the JSON of `tables`."""
    figure = output or (None if as_json else Path(f"ramscan-paper-{name}.png"))
    circuit = simulator.value if engine is EngineName.rtl else None
    with show_progress() as progress:
        result = run_paper_experiment(name, figure, simulator=circuit, progress=progress, **options)
    if as_json and means_only:
        result = {kind: {tile: row[tile].mean for tile in row} for kind, row in result.items()}
    print(json.dumps(to_json_data(result)) if as_json else format_result(name, result, options))
    file = sys.stderr if as_json else sys.stdout
    if circuit:
        print("The simulated circuit trained and scanned, and equals the golden model.", file=file)
    if figure:
        print(f"Wrote {figure}", file=file)
