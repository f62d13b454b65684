"""Library messages name Python parameters; the commands show their own flags instead."""

import re
import shlex
from collections.abc import Iterable

# The flag of each library parameter whose name differs from it.
_ALIASES = {
    "clock_mhz": "clock",
    "classes": "class",
    "masks": "mask",
    "offsets": "offset",
    "mhz": "clock",
    "overrides": "set",
    "specs": "tile",
}
# Whitespace or punctuation must surround the backticks, so that a path is never matched.
_PARAMETER = re.compile(r"(?<![^\s(])`([a-z_]+)=([^`]*)`(?=[.,;:)]*(?:\s|$))")
_flags: set[str] = set()
_arguments: list[str] = []


def register_command_line(flags: Iterable[str], arguments: Iterable[str]) -> None:
    """Record the `flags` that exist, and the user's `arguments`, which are never rewritten."""
    _flags.update(flags)
    _arguments[:] = arguments


def format_message(message: str) -> str:
    """Replace each `name=` or `name=VALUE`, in backticks, by the flag of that parameter."""
    return _PARAMETER.sub(_format_flag, message)


def _format_flag(match: re.Match[str]) -> str:
    name, value = match.groups()
    flag = "--" + "no-" * (value == "False") + _ALIASES.get(name, name).replace("_", "-")
    if flag not in _flags or any(match[0] in argument for argument in _arguments):
        return match[0]
    if value in ("", "True", "False"):
        return flag
    value = re.sub(r"^\{(.*): (.*)\}$", r"\1=\2", value).replace('"', "").replace("'", "")
    return f"{flag} {shlex.quote(value)}"
