"""Progress reporting for long operations."""

from collections.abc import Callable

# Called with a stage's name, the work done, and the total or None if that is unknown.
Progress = Callable[[str, int, int | None], None]


def ignore_progress(stage: str, done: int, total: int | None) -> None:
    """Discard a progress report."""
