"""Reading and writing in the background, while the caller's thread drives the engine."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

_QUEUE_DEPTH = 2  # queued frames, which absorb variation in decoding and encoding time


def prefetch_items[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Yield `items`, none of which is None, while another thread produces the next ones."""
    with ThreadPoolExecutor(1) as thread:
        futures = deque(thread.submit(next, items, None) for _ in range(_QUEUE_DEPTH))
        while (item := futures.popleft().result()) is not None:
            futures.append(thread.submit(next, items, None))
            yield item


class BackgroundWriter[Item]:
    """Calls `write` on another thread, in order. Its errors surface in a later call or on exit."""

    def __init__(self, write: Callable[[Item], None]) -> None:
        self._write, self._executor = write, ThreadPoolExecutor(1)
        self._pending: deque[Future[None]] = deque()

    def __call__(self, item: Item) -> None:
        self._pending.append(self._executor.submit(self._write, item))
        if len(self._pending) > _QUEUE_DEPTH:
            self._pending.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._executor.shutdown()
        # A full disk must not be masked by a bad frame, nor Ctrl-C by either.
        if error_type is None or issubclass(error_type, Exception):
            for pending in self._pending:
                pending.result()
