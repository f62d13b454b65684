"""The metadata of an export, against which a later model or a test bench is matched."""

import dataclasses
import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from ...golden.design import Design
from ...golden.settings.hardware import Hardware
from ...support.errors import InputError
from ..core.register_map import get_revision
from ..plan import CorePlan

_SUFFIX = "_export.json"


@dataclass(frozen=True)
class Manifest:
    """`design` is the fingerprint, and `table_kind` the kind that the circuit was built for."""

    name: str
    design: int
    table_kind: str
    hardware: Hardware
    revision: int

    @classmethod
    def from_plan(cls, plan: CorePlan, name: str) -> Self:
        return cls(
            name, plan.design.fingerprint, plan.design.table_kind, plan.hardware, get_revision(plan)
        )

    @classmethod
    def read(cls, directory: str | PathLike[str], name: str | None = None) -> Self:
        """Read the manifest of the core `name`, or of the only core in `directory`."""
        paths = {
            p.name.removesuffix(_SUFFIX): p for p in sorted(Path(directory).glob(f"*{_SUFFIX}"))
        }
        if not paths:
            raise InputError(
                f"{directory} has no NAME{_SUFFIX}; export a core with `ramscan verilog`"
            )
        if name is None and len(paths) == 1:
            (name,) = paths
        if name not in paths:
            raise InputError(f"name one of the cores in {directory}: {', '.join(paths)}")
        try:
            fields = json.loads(paths[name].read_bytes())
            return cls(**fields | {"name": name, "hardware": Hardware(**fields["hardware"])})
        except ValueError, TypeError, KeyError:
            raise InputError(f"{paths[name]} is damaged; export the core again") from None

    def format_json(self) -> dict[str, str]:
        """Return the manifest's JSON text, by file name."""
        return {self.name + _SUFFIX: json.dumps(dataclasses.asdict(self), indent=2) + "\n"}

    def create_plan(self, design: Design) -> CorePlan:
        """Return the core's plan. Raise `InputError` unless it can hold a model of `design`."""
        if design.fingerprint != self.design:
            hint = "" if design.input.is_image else "retrain with `design=`, or "
            raise InputError(
                f"{self.name} was exported for another design than the model's; "
                f"{hint}export it again"
            )
        core_design = design.replace(table_kind=self.table_kind)
        if design.has_counts and not core_design.has_counts:
            raise InputError(f"{self.name} was exported for fitted tables, and cannot rank counts")
        if get_revision(plan := CorePlan(core_design, self.hardware)) != self.revision:
            raise InputError(f"{self.name} is from another release of ramscan; export it again")
        return plan
