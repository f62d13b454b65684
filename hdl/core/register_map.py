"""The core's AXI4-Lite register map, shared by the gateware, the drivers and the data sheet."""

from dataclasses import dataclass, replace
from enum import IntEnum, IntFlag
from typing import Any

import numpy as np

from ...golden.design import TABLE_KINDS
from ...golden.engine import Engine
from ...golden.learned_settings import MAX_ALARM_COUNT
from ...support.errors import InputError
from ..lib.bus import BUS_BITS
from ..plan import CorePlan

FRAME_COUNT_BITS = 16


class Register(IntEnum):
    """Byte addresses."""

    DESIGN = 0x00
    STATUS = 0x04
    COMMAND = 0x08
    WIDTH = 0x0C
    HEIGHT = 0x10
    BLEACH = 0x14
    REJECT = 0x18
    TABLE_KIND = 0x1C
    TABLE_WORD = 0x20
    TABLE_DATA = 0x24
    ENDLESS = 0x28
    ALARM_COUNT = 0x2C
    FRAMES = 0x30
    UNKNOWN_COUNT = 0x34
    LEVEL_NUMBER = 0x38
    LEVEL = 0x3C
    # One of each of these for each class, four bytes apart.
    MAXIMUM = 0x100
    OFFSET = 0x200
    COUNT = 0x300


_INSPECTION_REGISTERS = (
    *(Register.ENDLESS, Register.ALARM_COUNT, Register.FRAMES),
    *(Register.UNKNOWN_COUNT, Register.OFFSET, Register.COUNT),
)
_FRAME_REGISTERS = (
    *(Register.WIDTH, Register.HEIGHT, Register.ENDLESS, Register.ALARM_COUNT),
    *(Register.FRAMES, Register.UNKNOWN_COUNT, Register.COUNT),
)


class Status(IntFlag):
    """All flags but BUSY are sticky: write 1 to clear."""

    BUSY = 1
    SHORT_LINE = 2
    LONG_LINE = 4
    MISSING_START = 8
    EARLY_START = 16
    RESET_IN_FRAME = 32


class Command(IntEnum):
    CLEAR = 1
    REFRESH = 2


@dataclass(frozen=True)
class RegisterSpec:
    """A register, or an array of `count`. A writable one accepts values from `low` to `high`."""

    meaning: str
    high: int
    low: int = 0
    writable: bool = True
    count: int = 1
    flags: tuple[Status, ...] = ()  # its bits, if it is a bit field
    volatile: bool = False  # a read may differ from the last write

    @property
    def bits(self) -> int:
        return max(1, self.high.bit_length())


def get_revision(plan: CorePlan) -> int:
    """Return the read value of COMMAND: 0 without inspection registers, as in ramscan 0.1.0."""
    return int(plan.hardware.inspection)


def describe_registers(plan: CorePlan) -> dict[Register, RegisterSpec]:
    """Return the registers of the core of `plan`, by address."""
    design, hardware, classes = plan.design, plan.hardware, plan.design.class_count
    (rows, columns), max_results = design.input.footprint, (1 << plan.count_bits) - 1
    kinds = "; ".join(f"{n}: {kind.replace('_', ' ')}" for n, kind in enumerate(TABLE_KINDS))

    def describe_read_only(meaning: str, high: int, count: int = 1) -> RegisterSpec:
        return RegisterSpec(meaning, high, writable=False, count=count)

    registers = {
        Register.DESIGN: describe_read_only(
            f"`0x{design.fingerprint:08X}`, a checksum of the design", (1 << BUS_BITS) - 1
        ),
        Register.STATUS: RegisterSpec(
            f"Bit 0: a {'frame' if design.input.is_image else 'sample'}, a clear or a refresh is "
            "in progress. Bits 1 to 5: faults in the input; write 1 to clear one",
            (1 << BUS_BITS) - 1,
            flags=tuple(Status),
        ),
        Register.COMMAND: RegisterSpec(
            f"{Command.CLEAR:d} sets every counter to 0. {Command.REFRESH:d} refreshes the maxima "
            "now, so that the next scan does not wait. "
            f"It reads as the revision, {get_revision(plan)}",
            max(Command),
            min(Command),
            volatile=True,
        ),
        Register.WIDTH: RegisterSpec(
            "Pixels in a line. A frame takes its size as it starts", hardware.max_width, columns
        ),
        Register.HEIGHT: RegisterSpec("Lines in a frame", hardware.max_height, rows),
        Register.BLEACH: RegisterSpec(
            "Bleaching threshold. 0 sums the counters; otherwise a response counts the RAMs "
            "at or above this",
            design.counter_max if design.has_counts else 0,
        ),
        Register.REJECT: RegisterSpec(
            "0 is off. Otherwise a confidence of at most this / 256 gives the label 255", 255
        ),
        # A core for other kinds omits the logic for counts, and feedback needs counts.
        Register.TABLE_KIND: RegisterSpec(
            f"{kinds}. Only counts learn, and rank relative to their maxima",
            0 if design.feedback else len(TABLE_KINDS) - 1,
            0 if design.has_counts else 1,
        ),
        Register.TABLE_WORD: RegisterSpec(
            f"The word that TABLE_DATA accesses: tuple x {1 << design.tuple_size} + address",
            plan.word_count - 1,
            volatile=True,
        ),
        Register.TABLE_DATA: RegisterSpec(
            f"The counters of {plan.slice_counters} classes, {plan.counter_field_bits} bits apart, "
            f"the first lowest. Each access auto-increments: {plan.slice_count} to a word, then "
            "the next word",
            (1 << BUS_BITS) - 1,
            volatile=True,
        ),
        Register.ENDLESS: RegisterSpec(
            "1 takes each frame as the next strip of one endless image", int(not plan.is_full_size)
        ),
        Register.ALARM_COUNT: RegisterSpec(
            "`alarm` rises at this many results in a frame that are not class 0. 0 is off",
            MAX_ALARM_COUNT,
        ),
        Register.FRAMES: describe_read_only(
            "Scanned frames that have ended. It wraps around", (1 << FRAME_COUNT_BITS) - 1
        ),
        Register.UNKNOWN_COUNT: describe_read_only(
            "The last frame's results labelled 255", max_results
        ),
        Register.MAXIMUM: describe_read_only(
            "That class's highest response to one window",
            (1 << design.window_response_bits) - 1,
            classes,
        ),
        Register.OFFSET: RegisterSpec(
            "Added to that class's response before the classes are ranked",
            design.offset_max,
            count=classes,
        ),
        Register.COUNT: describe_read_only(
            "That class's results in the last frame", max_results, classes
        ),
    }
    if design.input.threshold_count:
        levels = design.input.threshold_range
        signed = f", plus {len(levels)} if it is negative" if levels[0] < 0 else ""
        registers[Register.LEVEL_NUMBER] = RegisterSpec(
            "The index of the learned encoder threshold that LEVEL accesses",
            design.input.threshold_count - 1,
        )
        registers[Register.LEVEL] = RegisterSpec(
            f"That threshold{signed}", len(levels) - 1, volatile=True
        )
    if hardware.constant_tables:
        clear_text = f"{Command.CLEAR:d} sets every counter to 0. "
        command, table_data = registers[Register.COMMAND], registers[Register.TABLE_DATA]
        meaning = command.meaning.removeprefix(clear_text)
        registers[Register.COMMAND] = replace(command, meaning=meaning, low=Command.REFRESH)
        registers[Register.TABLE_DATA] = replace(table_data, writable=False)
    absent = _FRAME_REGISTERS * (not design.input.is_image) + _INSPECTION_REGISTERS * (
        not get_revision(plan)
    )
    return {name: registers[name] for name in sorted(registers) if name not in absent}


# The register for each of a model's `LEARNED_SETTINGS`.
SETTING_REGISTERS = {
    "levels": Register.LEVEL,
    "offsets": Register.OFFSET,
    "alarm_count": Register.ALARM_COUNT,
    "bleach": Register.BLEACH,
    "reject": Register.REJECT,
}


def encode_setting(model: Engine, name: str, value: Any = None) -> list[int]:
    """Return the setting `name` of `model`, or a new `value` for it, as register values."""
    values = np.ravel(getattr(model, name) if value is None else value)
    return (
        values % len(model.design.input.threshold_range) if name == "levels" else values
    ).tolist()


def get_model_registers(model: Engine, plan: CorePlan) -> dict[Register, list[int]]:
    """Return the values of each register that `model` sets."""
    if model.offsets.any() and not plan.hardware.inspection:
        raise InputError("this model has offsets, so its core needs the hardware option inspection")
    values = {register: encode_setting(model, name) for name, register in SETTING_REGISTERS.items()}
    values[Register.TABLE_KIND] = [TABLE_KINDS.index(model.design.table_kind)]
    return {
        register: values[register] for register in describe_registers(plan) if register in values
    }


def get_setting_address(name: str, index: int) -> tuple[list[tuple[int, int]], int]:
    """Return the (address, value) writes that select `index` of a setting, and its address."""
    if name == "levels":
        return [(Register.LEVEL_NUMBER, index)], Register.LEVEL
    return [], SETTING_REGISTERS[name] + 4 * index
