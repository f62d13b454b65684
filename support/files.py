"""Atomic writes of files and directories."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from pathlib import Path

from .errors import InputError

_SCRATCH_PREFIX = ".ramscan-"
_LOCK_FILE, _MARKER_FILE = "lock", "ramscan-scratch"
_SWEEP_INTERVAL_FACTOR = 100  # listing a large directory then takes at most 1% of the time
_MIN_THROTTLED_SECONDS = 0.002
_next_sweep_times: dict[Path, float] = {}


@contextmanager
def stage_directory(directory_path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch directory whose files move into `directory_path` if the block succeeds."""
    target = Path(directory_path).absolute()
    # Staging on the target's own file system makes each move a rename.
    nearest = next(path for path in (target, *target.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write into {directory_path}: {nearest} is a file")
    # A killed command staged in the parent if it had yet to create its output directory.
    for directory in nearest, nearest.parent:
        _remove_abandoned_scratch(directory)
    with _create_locked_scratch(nearest) as scratch:
        yield scratch
        files = [path for path in scratch.rglob("*") if path.is_file()]
        moves = {path: target / path.relative_to(scratch) for path in files}
        for destination in moves.values():
            _refuse_special(destination)
            destination.parent.mkdir(parents=True, exist_ok=True)
        for source, destination in moves.items():
            if destination.is_symlink():
                _replace_linked(source, destination.resolve())
            else:
                os.replace(source, destination)


@contextmanager
def stage_file(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    _refuse_special(target := Path(path))
    with stage_directory(target.parent) as scratch:
        yield scratch / target.name


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if an output is one of the inputs, under any name."""

    def get_file_id(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    input_ids = set(map(get_file_id, inputs))
    for output in outputs:
        if output.exists() and get_file_id(output) in input_ids:
            raise InputError(f"writing {output} would overwrite an input; choose another output")


@contextmanager
def _create_locked_scratch(parent: Path) -> Iterator[Path]:
    """Yield an empty directory, with a lock that is released if the process dies."""
    from filelock import FileLock

    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory("", _SCRATCH_PREFIX, parent)))
        # Only a marked directory is ever swept, so the marker follows the lock.
        with suppress(OSError):  # a file system without locks
            stack.enter_context(FileLock(root / _LOCK_FILE, blocking=False))
            (root / _MARKER_FILE).touch()
            stack.callback((root / _MARKER_FILE).unlink, missing_ok=True)
        (scratch := root / "files").mkdir()
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield scratch


def _remove_abandoned_scratch(parent: Path) -> None:
    """Delete the scratch directories in `parent` whose processes were killed."""
    from filelock import FileLock

    if (start := time.monotonic()) < _next_sweep_times.get(parent, 0):
        return
    cpu_start = time.thread_time()
    roots = list(parent.glob(f"{_SCRATCH_PREFIX}*"))
    if (seconds := time.thread_time() - cpu_start) > _MIN_THROTTLED_SECONDS:
        _next_sweep_times[parent] = start + _SWEEP_INTERVAL_FACTOR * seconds
    for root in roots:
        with suppress(OSError):  # it is locked, or another user's
            if (root / _MARKER_FILE).exists() and not root.is_symlink():
                with FileLock(root / _LOCK_FILE, blocking=False):
                    shutil.rmtree(root / "files", ignore_errors=True)
                shutil.rmtree(root)


def _replace_linked(source: Path, linked: Path) -> None:
    """Write through a symbolic link. Its target may be on another file system."""
    with stage_file(linked) as scratch:
        shutil.move(source, scratch)


def _refuse_special(path: Path) -> None:
    """Reject a `path` that is not a regular file, which a rename would replace."""
    if path.exists() and not path.is_file():
        file_type = "a directory" if path.is_dir() else "a device or a pipe, not a file"
        raise InputError(f"cannot write {path}: it is {file_type}")
