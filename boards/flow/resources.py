"""The resource utilisation of a design."""

from collections import Counter
from typing import Any

from ...support.errors import InputError, ToolError
from .board import Board

Resources = dict[str, dict[str, int]]  # for each resource, "used" and "available"


def format_resource_name(name: str) -> str:
    """Return the resource `name` for use in a message.

    >>> format_resource_name("block_rams")
    'block RAMs'
    """
    return name.replace("_rams", " RAMs").replace("_flops", "-flops").replace("_", " ")


class FitError(InputError):
    """The design needs `shortage`, which the board lacks."""

    def __init__(self, board: Board, shortage: object, advice: str) -> None:
        super().__init__(f"the design does not fit the {board.name}: it needs {shortage}; {advice}")


class ResourceOverflowError(ToolError):
    """The mapped design needs more of a resource than the chip has."""

    def __init__(self, resource: str, used: int, available: int) -> None:
        super().__init__(
            f"{used:,} {format_resource_name(resource)}, and the chip has {available:,}"
        )
        self.resource, self.used, self.utilisation = resource, used, used / available


def count_resources(board: Board, netlist: dict[str, Any]) -> Resources:
    """Count, in Yosys's `netlist`, the resources that nextpnr does not report."""
    family, cells = board.family, Counter(cell["type"] for cell in netlist["cells"].values())
    flip_flops = int(family.flip_flops_per_cell * board.capacity.logic_cells)
    available = vars(board.capacity) | {"flip_flops": flip_flops}
    return {
        name: {"used": sum(n * cells[t] for t, n in costs.items()), "available": available[name]}
        for name, costs in family.cell_costs.items()
    }


def check_capacity(resources: Resources) -> None:
    for name, count in resources.items():
        if count["used"] > count["available"]:
            raise ResourceOverflowError(name, **count)
