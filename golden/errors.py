"""The exceptions that `ramscan.golden` exports. Its lazy stub can name only its own modules."""

from ..support.errors import InputError, MismatchError, RamscanError, ToolError

__all__ = ["InputError", "MismatchError", "RamscanError", "ToolError"]
