"""Parallel execution of a sweep's points, on local cores or a Dask cluster, with a result cache."""

import hashlib
import json
import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...golden import ToolError
from ...support.files import stage_file
from ...support.progress import Progress
from ...support.threads import get_core_count
from .grid import Sweep
from .measurement import Dataset, Measurement, measure_point


def measure_points(
    sweep: Sweep, cache_directory: Path, jobs: int | None, scheduler: str | None, progress: Progress
) -> list[Measurement]:
    """Measure each point that `cache_directory` does not hold for the same inputs."""
    files = [cache_directory / f"{name}.json" for name in _compute_cache_keys(sweep)]
    points = dict(zip(files, sweep.points, strict=True))
    measurements = {file: measurement for file in points if (measurement := _load_cached(file))}

    def run_batch(batch: list[Path]) -> list[Path]:
        """Measure `batch`, and return the points that were lost when a worker died."""
        lost = []
        worker_count = min(len(batch), jobs or get_core_count())
        pool = (
            _open_cluster(scheduler, sweep.dataset)
            if scheduler
            else _open_process_pool(worker_count, sweep.dataset)
        )
        with pool as (executor, dataset):
            futures = {
                executor.submit(measure_point, points[file].settings, dataset, sweep.board): file
                for file in batch
            }
            for future in as_completed(futures):
                file, error = futures[future], future.exception()
                if isinstance(error, BrokenExecutor) and len(batch) > 1:
                    lost.append(file)
                elif error:
                    measurements[file] = Measurement(problem=f"{type(error).__name__}: {error}")
                else:
                    measurements[file] = future.result()
                    with stage_file(file) as staging:
                        staging.write_text(json.dumps(vars(measurements[file])))
                progress("Measuring designs", len(measurements), len(points))
        return lost

    progress("Measuring designs", len(measurements), len(points))
    pending = [file for file in points if file not in measurements]
    # A dead worker breaks the pool, so retry lost points one at a time to isolate the cause.
    for file in pending and run_batch(pending):
        run_batch([file])
    return [measurements[file] for file in files]


def _compute_cache_keys(sweep: Sweep) -> Iterator[str]:
    shared = hashlib.sha256(repr((version("ramscan"), sweep.board)).encode())
    for chunk in sweep.dataset.iter_bytes():
        shared.update(chunk)
    for point in sweep.points:
        text = shared.hexdigest() + json.dumps(point.settings, sort_keys=True)
        yield hashlib.sha256(text.encode()).hexdigest()[:24]


def _load_cached(file: Path) -> Measurement | None:
    with suppress(FileNotFoundError, ValueError, TypeError):
        return Measurement(**json.loads(file.read_bytes()))
    return None


@contextmanager
def _open_process_pool(worker_count: int, dataset: Dataset) -> Iterator[tuple[Executor, Any]]:
    existing_children = set(multiprocessing.active_children())
    # Forking a process that has threads can leave the child waiting on their locks.
    context = multiprocessing.get_context("spawn")
    # Ctrl-C reaches the workers too, and Python's own handler would print a traceback from each.
    executor = ProcessPoolExecutor(
        worker_count, context, signal.signal, (signal.SIGINT, signal.SIG_DFL)
    )
    try:
        yield executor, dataset
    finally:
        for worker in set(multiprocessing.active_children()) - existing_children:
            worker.terminate()  # after an interruption, a build would otherwise run to its end
        executor.shutdown(cancel_futures=True)


@contextmanager
def _open_cluster(address: str, dataset: Dataset) -> Iterator[tuple[Executor, Any]]:
    try:
        from distributed import Client
    except ImportError:
        raise ToolError("`scheduler=` needs Dask; run: pip install 'ramscan[dask]'") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ToolError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        (remote_dataset,) = client.scatter([dataset], hash=False)
        yield client.get_executor(pure=False), remote_dataset
