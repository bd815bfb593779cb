"""Thread-based parallel maps."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from celwright.errors import UsageError

CHUNK_SIZE = 32_768
MAX_THREADS = 1024

_executor = ThreadPoolExecutor(MAX_THREADS)  # threads start on demand; a new pool per call would cost 1 ms


def get_thread_count(threads: int | None) -> int:
    """Validate `threads`. None selects the number of CPUs available to this process."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not 1 <= threads <= MAX_THREADS:
        raise UsageError(f"threads must be from 1 to {MAX_THREADS}, not {threads}")
    return threads


def imap_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, max_pending: int = 4096
) -> Generator[Result]:
    """Lazily map `function` over `items` in order, on a private pool, with at most `max_pending` items pending."""
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)  # otherwise Ctrl-C would wait for every item


def run_chunks[Result](
    kernel: Callable[..., Result], count: int, threads: int, *arguments: Any, chunk_size: int = CHUNK_SIZE
) -> list[Result]:
    """Call `kernel(start, stop, *arguments)` on each chunk of range(count). Results do not depend on `threads`."""
    starts = range(0, max(count, 1), chunk_size)
    pending, results = iter(starts), {}

    def run_worker() -> None:
        for start in pending:
            results[start] = kernel(start, min(start + chunk_size, count), *arguments)

    # The caller is a worker too and waits only for started futures, so a busy or forked pool cannot deadlock.
    futures = [_executor.submit(run_worker) for _ in range(min(threads, len(starts)) - 1)]
    try:
        run_worker()
    finally:
        deque(pending, maxlen=0)  # after an error, drain the remaining chunks
    for future in futures:
        if not future.cancel():
            future.result()
    return [results[start] for start in starts]


def map_parallel[Item, Result](function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Map `function` over `items` in order, on the shared pool. Suited to a few short tasks."""
    return run_chunks(lambda index, _: function(items[index]), len(items), threads, chunk_size=1) if items else []
