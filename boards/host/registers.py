"""Typed access to a core's registers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...golden.arrays.tables import Tables
from ...golden.design import TABLE_KINDS
from ...hdl.core import beats
from ...hdl.core.register_map import (
    SETTING_REGISTERS,
    Command,
    Register,
    Status,
    describe_registers,
    get_setting_address,
)
from ...hdl.plan import CorePlan
from ...support.checks import check_integer
from ...support.errors import InputError, ToolError
from .port import OtherDesignError, Port

_FAULTS = ~Status.BUSY
_MAX_COUNT_ATTEMPTS = 20
_NO_INSPECTION = "this circuit has no {}; build it with `inspection=True`"


class LabelCounts(NamedTuple):
    """The frames scanned, modulo 65,536, and the last one's results by class and unknown."""

    frames: int
    classes: list[int]
    unknown: int


class CoreRegisters:
    """The registers of the core on `port`. Construction checks its design and clears its faults."""

    def __init__(self, plan: CorePlan, port: Port) -> None:
        self.plan, self.port, self._present = plan, port, describe_registers(plan)
        if self.read(Register.DESIGN) != plan.design.fingerprint:
            raise OtherDesignError
        self._has_inspection = bool(self.read(Register.COMMAND))  # reads as the core's revision
        port.write(Register.STATUS, [_FAULTS])

    def read(self, address: int) -> int:
        return int(self.port.read(address)[0])

    def read_class_values(self, base_address: int) -> list[int]:
        """Read the array at `base_address`, which has one register for each class."""
        return [self.read(base_address + 4 * n) for n in range(self.plan.design.class_count)]

    def check_faults(self) -> None:
        """Wait for the pixels in flight. Clear and raise any framing fault that they caused."""
        self.port.write(Register.STATUS, [0])  # a write waits for the pixels before it
        if faults := Status(self.read(Register.STATUS)) & _FAULTS:
            self.port.write(Register.STATUS, [faults])
            self.read(Register.STATUS)  # flushes a batched write
            raise ToolError(f"the circuit received a malformed frame: {faults.name}")

    def read_table_kind(self) -> str:
        return TABLE_KINDS[self.read(Register.TABLE_KIND)]

    def write_table_kind(self, table_kind: str) -> None:
        self.port.write(Register.TABLE_KIND, [TABLE_KINDS.index(table_kind)])

    def read_tables(self) -> Tables:
        self.port.write(Register.TABLE_WORD, [0])
        count = self.plan.word_count * self.plan.slice_count
        return beats.decode_tables(self.plan, self.port.read(Register.TABLE_DATA, count))

    def write_tables(self, tables: Tables | None) -> None:
        """Write `tables`, or zeros for None. Constant tables must already equal them."""
        if self.plan.hardware.constant_tables:
            if (self.read_tables() != (0 if tables is None else tables)).any():
                raise InputError("this circuit's tables are constants, and differ; build it again")
        elif tables is None:
            self.port.write(Register.COMMAND, [Command.CLEAR])
        else:
            self.port.write(Register.TABLE_WORD, [0])
            self.port.write(Register.TABLE_DATA, beats.encode_tables(self.plan, tables))

    def has_setting(self, name: str, value: Any) -> bool:
        """Whether the core has a register for `name`. Raises if `value` needs a missing one."""
        if self._has_inspection or name not in ("offsets", "alarm_count"):
            return SETTING_REGISTERS[name] in self._present
        if name == "offsets" and np.any(value):
            raise InputError(_NO_INSPECTION.format("offsets"))
        return False

    def read_setting(self, name: str, count: int) -> NDArray[np.int64]:
        words = np.array([self.read(self._select_setting(name, index)) for index in range(count)])
        if name != "levels":
            return words
        levels = self.plan.design.input.threshold_range
        return (words - levels[0]) % len(levels) + levels[0]

    def write_setting(self, name: str, words: list[int]) -> None:
        with self.port.batch_commands():
            for index, word in enumerate(words):
                self.port.write(self._select_setting(name, index), [word])

    def read_frame_size(self) -> tuple[int, int]:
        """Return the width and the height that the core expects."""
        return self.read(Register.WIDTH), self.read(Register.HEIGHT)

    def write_frame_size(self, width: int | None, height: int | None) -> None:
        """Validate both sides, then write those that are not None."""
        self._require_frames()
        hardware, (rows, columns) = self.plan.hardware, self.plan.design.input.footprint
        sides = {
            Register.WIDTH: ("this circuit's frame width", width, columns, hardware.max_width),
            Register.HEIGHT: ("this circuit's frame height", height, rows, hardware.max_height),
        }
        checked = {
            register: check_integer(name, side, minimum, maximum)
            for register, (name, side, minimum, maximum) in sides.items()
            if side is not None
        }
        with self.port.batch_commands():
            for register, side in checked.items():
                self.port.write(register, [side])

    def write_endless(self, endless: bool) -> None:
        self._require_frames()
        if endless and not self._has_inspection:
            raise InputError(_NO_INSPECTION.format("endless images"))
        if endless and self.plan.is_full_size:
            raise InputError('an endless image needs the output "labels" or "responses"')
        if self._has_inspection:
            self.port.write(Register.ENDLESS, [endless])

    def read_label_counts(self) -> LabelCounts:
        self._require_frames()
        if not self._has_inspection:
            raise InputError(_NO_INSPECTION.format("counts"))
        for _ in range(_MAX_COUNT_ATTEMPTS):
            frames, classes = self.read(Register.FRAMES), self.read_class_values(Register.COUNT)
            counts = LabelCounts(frames, classes, self.read(Register.UNKNOWN_COUNT))
            if self.read(Register.FRAMES) == frames:
                return counts
        raise ToolError("frames end faster than their counts can be read")

    def _select_setting(self, name: str, index: int) -> int:
        selection, address = get_setting_address(name, index)
        for register, value in selection:
            self.port.write(register, [value])
        return address

    def _require_frames(self) -> None:
        if not self.plan.design.input.is_image:
            raise InputError("this circuit takes samples, so it has no frames")
