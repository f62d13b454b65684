"""Choosing the design to train: a model's, a design file's, a preset or the default."""

import zipfile
from pathlib import Path

from ..golden import PRESETS, AdaptiveWindow, Design, Hardware, load_design, preset
from ..golden.design import OTHER
from ..golden.inspection.defect_lists import GOOD
from ..media.directories import AnyPath, normalize_unicode
from ..media.labelled.data_sets import summarize_paths
from ..media.labelled.examples import Examples
from ..support.errors import InputError


def untrained_model(
    examples: Examples,
    file: AnyPath | None = None,
    preset_name: str | None = None,
    *,
    other: bool = False,
    good_only: bool = False,
) -> AdaptiveWindow:
    """Create a model for the classes of `examples`, with empty tables.

    `file` is a design file, or a model file whose circuit is kept. Either may reorder the classes.
    With `other`, any examples of that name belong to the added class.
    """
    path = None if file is None else Path(file)
    if path and preset_name is not None:
        raise InputError("give `design=` or `preset=`, not both")
    if path and str(path) in PRESETS and not path.is_file():
        path, preset_name = None, str(path)
    if path is None:
        name = preset_name or _choose_preset(examples, good_only)
        design, hardware = preset(name, _list_class_names(examples, other)), Hardware()
    elif is_model_file(path):
        design, hardware = _load_circuit(path, examples, other, good_only)
    else:
        design, hardware = _load_design_file(path, _list_class_names(examples, other))
    model = AdaptiveWindow(design.replace(other=True) if other and not design.other else design)
    model.hardware = hardware
    model.intensity_range = examples.bit_depth_range if design.encoder else None
    return model


def is_model_file(path: Path) -> bool:
    return path.suffix.lower() == ".npz" or zipfile.is_zipfile(path)


def _list_class_names(examples: Examples, other: bool) -> list[str]:
    names = [name for name in examples.names if not (other and name == OTHER)]
    if len(names) == 2:  # the alarm and the defect scores take class 0 as good
        names.sort(key=lambda name: name.lower() != GOOD)
    return names


def _load_circuit(
    path: Path, examples: Examples, other: bool, good_only: bool
) -> tuple[Design, Hardware]:
    """Load a model's design and rename its classes, which leaves the fingerprint unchanged."""
    model = AdaptiveWindow.load(path)
    design = model.design
    if not design.input.is_image:
        raise InputError(f"{path} classifies samples, so its circuit cannot learn images")
    if other and not design.other:
        raise InputError(f"the circuit of {path} has no class `other`; omit `other=True`")
    names = _list_class_names(examples, design.other)
    class_count = design.class_count - design.other
    old_names = list(map(normalize_unicode, design.class_names[:class_count]))
    if len(names) != len(old_names):
        raise InputError(
            f"the circuit of {path} has {len(old_names)} classes, {old_names}, but the examples "
            f"have {len(names)}: {names}; omit `design=` to train a new circuit"
        )
    new_names = [name for name in names if name not in old_names]
    is_good_first = len(names) == 2 and names[0].lower() == GOOD and (good_only or bool(new_names))
    if not is_good_first:  # a retained class keeps its index, on which the host may rely
        names = [name if name in names else new_names.pop(0) for name in old_names]
    return design.replace(classes=names, mapping=design.mapping), model.hardware


def _load_design_file(path: Path, names: list[str]) -> tuple[Design, Hardware]:
    design, hardware = load_design(path, names)
    if design.classes == len(names):
        design = design.replace(classes=names)
    declared = design.classes if isinstance(design.classes, int) else list(design.classes)
    if isinstance(declared, int) or sorted(map(normalize_unicode, declared)) != sorted(names):
        raise InputError(
            f"{path} has classes: {declared}, but the examples have {len(names)}: {names}"
        )
    return design, hardware


def _choose_preset(examples: Examples, good_only: bool) -> str:
    grey, colour = ("inspect", "inspect-colour") if good_only else ("photo", "colour")
    if not examples.has_colour():
        return grey
    if paths := examples.list_grey_files():
        examples.remarks.append(
            f"Learned in grey, since some examples have no colour: {summarize_paths(paths)}"
        )
        return grey
    examples.remarks.append(f'Learned in colour; `preset="{grey}"` learns in grey')
    return colour
