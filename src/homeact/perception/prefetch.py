"""Runs an iterator in a background thread with a bounded buffer."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def prefetch(items: Iterable[T], buffer_size: int) -> Iterator[T]:
    """Yield `items`, none of which may be None, computing up to `buffer_size` in advance."""
    iterator = iter(items)
    executor = ThreadPoolExecutor(1)
    try:
        futures = deque(executor.submit(next, iterator, None) for _ in range(buffer_size))
        while (item := futures.popleft().result()) is not None:
            futures.append(executor.submit(next, iterator, None))
            yield item
    finally:
        executor.shutdown(cancel_futures=True)
