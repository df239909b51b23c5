"""Runs independent model fits in a thread pool."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count
from threadpoolctl import threadpool_limits

Task = TypeVar("Task")
Result = TypeVar("Result")


def map_parallel(
    function: Callable[[Task], Result], tasks: Iterable[Task], thread_safe: bool
) -> Iterable[Result]:
    """Yield the result of `function` for each of `tasks`, in order.

    Each task is limited to one BLAS thread, since one core per fit is faster than sequential
    multithreaded fits. If `thread_safe` is false, the tasks run sequentially in the calling thread.
    """
    if not thread_safe:
        yield from map(function, tasks)
        return
    pool = ThreadPoolExecutor(cpu_count())
    try:
        with threadpool_limits(1):
            yield from pool.map(function, tasks)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
