"""Assigns a board's header pins to the signals of a top."""

from typing import Any

from amaranth.lib.wiring import In

from ...support.errors import InputError
from ..flow.board import Board


def is_input(top: Any, name: str) -> bool:
    return bool(top.pins.signature.members[name].flow == In)


def _list_members(top: Any) -> list[str]:
    return list(top.pins.signature.members) if hasattr(top, "pins") else []


def assign_header_pins(board: Board, top: Any) -> dict[str, list[str]]:
    """Return the package pins of each member of `top.pins`, lowest bit first.

    If the board's free pins are too few, the last input bits take shared ones. Outputs never do.
    `alarm` is omitted unless a free pin remains for it.

    Raises:
        InputError: if the board has too few pins.
    """
    bits = [
        (name, bit) for name in _list_members(top) for bit in range(len(getattr(top.pins, name)))
    ]
    if len(bits) > len(board.header):
        bits = [bit for bit in bits if bit[0] != "alarm"]
    inputs = [bit for bit in bits if is_input(top, bit[0])]
    shared = [pin for group in board.shared for pin in group.pins]
    shortfall = max(0, len(bits) - len(board.header))
    if shortfall > min(len(shared), len(inputs)):
        raise InputError(
            f"this top needs {len(bits)} header pins, {len(bits) - len(inputs)} of them outputs, "
            f"and the {board.name} has {len(board.header) + len(shared)}, {len(board.header)} of "
            "them free for outputs"
        )
    assignments = dict(zip(inputs[len(inputs) - shortfall :], shared, strict=False))
    assignments |= zip((bit for bit in bits if bit not in assignments), board.header, strict=False)
    return {name: [assignments[bit] for bit in bits if bit[0] == name] for name, _ in bits}


def describe_shared_pins(board: Board, pins: dict[str, list[str]]) -> list[str]:
    """Return the advice for each group of shared pins that `pins` uses."""
    used = {pin for group in pins.values() for pin in group}
    return [
        f"The inputs on pins {' '.join(used_shared)} {group.advice}."
        for group in board.shared
        if (used_shared := [pin for pin in group.pins if pin in used])
    ]


def describe_missing_pins(top: Any, pins: dict[str, list[str]]) -> list[str]:
    return [f"No free pin is left for {name}." for name in _list_members(top) if name not in pins]
