"""YAML design files: `Design`'s arguments, with `Hardware`'s under `hardware:`.

`preset:` names a design to start from.
"""

import dataclasses
import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from ...support.checks import check_choice
from ...support.errors import InputError, prefix_errors
from ...support.validation import Location, SettingError, parse_dataclass
from ..design import Design
from ..presets import PRESETS
from ..settings.encoder import Plane
from ..settings.feedback import Feedback
from ..settings.hardware import Hardware
from ..settings.pooling import Pooling
from ..settings.variation import Variation


def _list_fields(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


_Keys = dict[str, list[str]]
DESIGN_KEYS = [*_list_fields(Design), "hardware", "preset"]
# Checked while parsing, so that an error has its line, and a sweep fails before its first point.
_KEYS = {
    "design": DESIGN_KEYS,
    "encoder": list(Plane._fields),
    "feedback": _list_fields(Feedback),
    "hardware": _list_fields(Hardware),
    "pooling": _list_fields(Pooling),
    "variation": _list_fields(Variation),
}


def load_design(
    path: str | PathLike[str], classes: Iterable[str] | None = None
) -> tuple[Design, Hardware]:
    """Read a design file. `classes` is the default if the file has none."""
    settings = read_settings(path)
    if isinstance(settings, dict) and classes is not None:
        settings.setdefault("classes", classes)
    try:
        return parse_design_settings(settings)
    except InputError as error:
        line = _find_line(path, error.location) if isinstance(error, SettingError) else None
        raise InputError(f"{path}: {f'line {line}: ' if line else ''}{error}") from None


def parse_design_settings(settings: Any) -> tuple[Design, Hardware]:
    """Return the design and the hardware options in a design file's `settings`."""
    options = None
    if isinstance(settings, dict):
        settings = expand_preset(settings)
        options = settings.pop("hardware", None)
    design = parse_dataclass(Design, "design", settings)
    try:
        return design, parse_dataclass(Hardware, "hardware", {} if options is None else options)
    except SettingError as error:
        raise SettingError(str(error), ("hardware", *error.location)) from None


def expand_preset(settings: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `settings` with `preset` replaced by that preset's settings."""
    overrides = dict(settings)
    name = overrides.pop("preset", None)
    return overrides if name is None else PRESETS[check_choice("preset", name, PRESETS)] | overrides


def read_settings(
    path: str | PathLike[str], subject: str = "design", extra_keys: _Keys | None = None
) -> Any:
    """Read a YAML file as plain data. `extra_keys` lists the keys allowed under each parent key."""
    try:
        with Path(path).open("rb") as file:
            root = yaml.compose(file, yaml.BaseLoader)
        with prefix_errors(path):
            return _parse_node(root, subject, _KEYS | (extra_keys or {})) if root else {}
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{path} is not a YAML {subject}: {where}{error.problem}") from None
    except yaml.reader.ReaderError:
        raise InputError(f"{path} is not a YAML {subject}: it is not text") from None
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path} is not a YAML {subject}: {cause}") from None


def _parse_node(node: yaml.Node, parent_key: str, keys: _Keys, keep_text: bool = False) -> Any:
    """Convert `node` to Python data. YAML's typing would make `no` false and `010` eight."""
    if isinstance(node, yaml.SequenceNode):
        return [_parse_node(item, parent_key, keys, keep_text) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        settings: dict[str, Any] = {}
        for key, value in node.value:
            name = str(key.value)
            if name in settings:
                raise InputError(f"line {key.start_mark.line + 1} sets {name!r} a second time")
            if parent_key in keys:
                with prefix_errors(f"line {key.start_mark.line + 1}"):
                    check_choice(f"{parent_key} setting", name, keys[parent_key])
            is_text = name == "classes" and isinstance(value, yaml.SequenceNode)
            is_text |= name in ("textures", "masks")  # a sweep's directories
            is_text |= name == "variation"  # whose `none` is not None, the default
            settings[name] = _parse_node(value, name, keys, keep_text=is_text)
        return settings
    if keep_text:
        return node.value
    if re.fullmatch(r"[-+]?\d{1,30}", node.value):
        return int(node.value)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", node.value):
        return float(node.value)
    return None if node.value.lower() in ("", "~", "null", "none") else node.value


def _find_line(path: str | PathLike[str], location: Location) -> int | None:
    """Return the line of the innermost key of `location` that occurs in the file."""
    line, node = None, yaml.compose(Path(path).read_bytes(), yaml.BaseLoader)
    for step in location:
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value == step:
                line, node = key.start_mark.line + 1, value
    return line
