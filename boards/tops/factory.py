"""The tops that deliver images or samples to a core on a board."""

from typing import Any

from ...golden.settings.hardware import Hardware
from ...hdl.core.base import CoreBase
from ...support.checks import check_choice
from ...support.errors import InputError

# The output formats that each top supports; the first is its default.
OUTPUTS = {
    "link": ("responses", "labels"),
    "pins": ("labels", "full"),
    "camera": ("overlay",),
    "bare": ("labels",),
}


def select_top_hardware(top: str, hardware: Hardware, output_is_fixed: bool) -> Hardware:
    """Return `hardware` with the default output of `top`, or validate it if `output_is_fixed`."""
    outputs = OUTPUTS[check_choice("top", top, OUTPUTS)]
    if output_is_fixed and hardware.output not in outputs:
        raise InputError(
            f"the {top} top takes output {' or '.join(outputs)}, not {hardware.output}"
        )
    return hardware if output_is_fixed else hardware.replace(output=outputs[0])


def make_top(top: str, core: CoreBase, clock_hz: float, baud: int, sensor: str = "grey") -> Any:
    from .camera.top import CameraTop
    from .link.top import LinkTop
    from .pins import PinsTop

    if top == "camera":
        return CameraTop(core, clock_hz, baud, sensor)
    if sensor != "grey":
        raise InputError(f'`sensor="{sensor}"` is for the camera top, not the {top} top')
    return {"link": LinkTop, "pins": PinsTop}[top](core, clock_hz, baud)
