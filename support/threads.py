"""Thread parallelism. A workload is measured in table lookups, or the equivalent time."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, starmap

_MIN_LOOKUPS_PER_THREAD = 1 << 21
_thread_state = threading.local()


def get_core_count() -> int:
    """Return the number of cores that this process may use."""
    return os.process_cpu_count() or 1


def map_parallel[Item, Result](
    lookups: int, function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Return `function` of each of `items`, in order, from a thread pool if it is worthwhile."""
    if (threads := _choose_thread_count(lookups, len(items))) == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads, initializer=_mark_worker) as pool:
        return list(pool.map(function, items))


def run_parallel(lookups: int, item_count: int, function: Callable[[range], None]) -> None:
    """Run `function` on equal parts of `range(item_count)`, one for each thread."""
    threads = _choose_thread_count(lookups, item_count)
    edges = (item_count * index // threads for index in range(threads + 1))
    map_parallel(lookups, function, list(starmap(range, pairwise(edges))))


def _choose_thread_count(lookups: int, item_count: int) -> int:
    if getattr(_thread_state, "is_worker", False):  # the other cores are busy already
        return 1
    return max(1, min(lookups // _MIN_LOOKUPS_PER_THREAD, item_count, get_core_count()))


def _mark_worker() -> None:
    _thread_state.is_worker = True
