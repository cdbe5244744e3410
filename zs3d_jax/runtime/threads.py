"""Work on a few items at once, so that one is read and drawn while another is in the network."""

import collections
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from zs3d_jax.io.progress import progress

Result = TypeVar("Result")
MOST_THREADS = 4  # More would mostly wait for Python's lock, and each holds a whole file in memory.
WAITING_A_THREAD = (
    4  # Results that may be ready before they are wanted, so that one slow item stalls no thread.
)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(
    function: Callable[[Any], Result], items: Sequence[Any] | Any, threads: int = 0
) -> Generator[Result, None, None]:
    """`map(function, items)`, in order. An error or an interrupt drops what has not started."""
    if len(items) < 2:  # In this thread, an interrupt stops the work at once.
        yield from map(function, items)
        return
    threads = threads or min(MOST_THREADS, usable_cores())
    pool, started = ThreadPoolExecutor(threads), collections.deque[Future[Result]]()
    try:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > WAITING_A_THREAD * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_threads(function: Callable[[Any], Result], items: Sequence[Any] | Any, title: str) -> Iterator[Result]:
    """`ahead`, with progress."""
    with progress(title, len(items), quiet=len(items) < 2) as update:
        for done, result in enumerate(ahead(function, items), 1):
            yield result
            update(done)
