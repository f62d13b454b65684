"""What the commands that make a core share: a model or a design, and the hardware flags."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

if TYPE_CHECKING:
    from ...golden import AdaptiveWindow, Hardware

_PANEL = "Hardware options, which override the file's and never change results"
# For each option of `Hardware`: its type, its flag and its help.
_FLAGS: dict[str, tuple[type, str, str]] = {
    "max_width": (int, "--max-width", "Pixels in the longest line."),
    "max_height": (int, "--max-height", "Lines in the tallest frame."),
    "read_latency": (int, "--read-latency", "Clocks from a RAM's address to its data."),
    "lanes": (int, "--lanes", "Pixels per clock, a power of two."),
    "fold": (int, "--fold", "Clocks per window, a power of two, for small chips."),
    "learning": (bool, "--learning/--no-learning", "Whether the circuit can train."),
    "output": (str, "--core-output", "`responses`, `labels`, `full` or `overlay`."),
    "constant_tables": (bool, "--constant-tables/--loadable-tables", "Tables as fixed logic."),
    "beat_features": (int, "--beat-features", "Features of a sample in each beat."),
    "inspection": (bool, "--inspection/--no-inspection", "Offsets, label counts and the alarm."),
}
_SOURCE = typer.Argument(
    metavar="MODEL_OR_DESIGN",
    help="A model, whose tables are preloaded, or a YAML design, whose tables start empty.",
)


class CoreSource(NamedTuple):
    path: Path
    model: AdaptiveWindow  # untrained if the file is a design
    hardware: Hardware


def add_core_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Make a command's first parameter, a `CoreSource`, from an argument and the flags."""

    def create_parameter(name: str, annotation: Any, **default: Any) -> inspect.Parameter:
        kind = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(name, kind, annotation=annotation, **default)

    @wraps(command)
    def wrapper(source: Path, **arguments: Any) -> None:
        flags = {name: arguments.pop(f"core_{name}") for name in _FLAGS}
        command(load_source(source, {n: v for n, v in flags.items() if v is not None}), **arguments)

    _, *command_parameters = inspect.signature(command).parameters.values()
    parameters = [create_parameter("source", Annotated[Path, _SOURCE])]
    parameters += [
        create_parameter(parameter.name, parameter.annotation, default=parameter.default)
        for parameter in command_parameters
    ]
    for name, (kind, flag, text) in _FLAGS.items():
        option = typer.Option(flag, help=text, rich_help_panel=_PANEL)
        parameters.append(
            create_parameter(f"core_{name}", Annotated[kind | None, option], default=None)
        )
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def load_source(path: Path, flags: dict[str, Any]) -> CoreSource:
    from ...golden import AdaptiveWindow, load_design

    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip or path.suffix.lower() == ".npz":
        model = AdaptiveWindow.load(path)
    else:
        design, hardware = load_design(path)
        model = AdaptiveWindow(design)
        model.hardware = hardware
    return CoreSource(path, model, model.hardware.replace(**flags))
