"""Per-file errors that do not stop a batch."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..support.errors import InputError


class Failures(list[str]):
    """One error message for each file that was skipped."""

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Record and suppress an input error. Others, such as a full disk, propagate."""
        try:
            yield
        except InputError as error:
            self.append(str(error))
        except (FileNotFoundError, PermissionError) as error:
            self.append(f"{error.filename}: {error.strerror}")
