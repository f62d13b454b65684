"""The exceptions that ramscan raises. Each message is one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class RamscanError(Exception):
    """Base class of every expected error."""


class InputError(RamscanError, ValueError):
    """A design, image, label, table or file cannot be used."""


class ToolError(RamscanError, RuntimeError):
    """A compiler, simulator or circuit is missing or has failed."""


class MismatchError(RamscanError, AssertionError):
    """An engine's result differs from the golden model's."""


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Prepend `source`, such as a file name, to any `InputError` that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
