"""The decision settings, which trade recall against the false positive rate."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..golden import AdaptiveWindow, Engine, threshold_offsets
from ..golden.storage.model_file import read_notes, write_model
from ..media.directories import AnyPath
from ..support.errors import InputError


@dataclass(frozen=True)
class Thresholds:
    """Changes to a model's settings of these names. None leaves a setting unchanged.

    Attributes:
        threshold: for two classes, the margin that the second needs. It sets both offsets.
        offsets: by class name or index.
    """

    threshold: int | None = None
    offsets: Mapping[str, int] | Mapping[int, int] | None = None
    alarm_count: int | None = None
    reject: int | None = None
    bleach: int | None = None

    def apply_to_model(self, model: Engine) -> None:
        if self.threshold is not None:
            if self.offsets:
                raise InputError(
                    "`threshold=` sets both offsets, so give it or `offsets=`, not both"
                )
            model.offsets = threshold_offsets(model.design, self.threshold)
        for key, offset in (self.offsets or {}).items():
            is_index = str(key).isdecimal() and key not in model.design.class_names
            offsets = model.offsets.tolist()
            offsets[model.design.get_class_index(int(key) if is_index else key)] = offset
            model.offsets = offsets
        for name in "alarm_count", "reject", "bleach":
            if (setting := getattr(self, name)) is not None:
                setattr(model, name, setting)


NO_CHANGES = Thresholds()


def adjust_model(
    model_file: AnyPath, output: AnyPath | None = None, thresholds: Thresholds = NO_CHANGES
) -> AdaptiveWindow:
    """Load a model, apply `thresholds`, and write it to any `output`, which may be `model_file`."""
    model = AdaptiveWindow.load(model_file)
    thresholds.apply_to_model(model)
    if output is not None:
        write_model(output, model, read_notes(model_file))
    return model
