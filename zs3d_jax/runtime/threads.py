"""Work on a few items at once, so that one is read and drawn while another is in the network."""

import collections
import contextlib
import contextvars
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from zs3d_jax.io.process import one_blas_thread
from zs3d_jax.io.progress import progress

Result = TypeVar("Result")
MAX_THREADS = 16  # One for each core, up to this: each may hold a whole file in memory.
# Results that may be ready before they are wanted, so that one slow item stalls no thread.
WAITING_PER_THREAD = 4
POLL_SECONDS = 0.2  # On Windows, Ctrl-C does not end a wait, so each is short.

# In a pool's thread: an event for its own `ahead` and for each around it, set once that wants no more results.
_abandoned = contextvars.ContextVar[tuple[threading.Event, ...]]("abandoned", default=())


class Budget:
    """An amount, such as of points in memory, that threads take shares of and give back."""

    def __init__(self, total: int) -> None:
        self.total, self._free, self._changed = total, total, threading.Condition()

    @contextlib.contextmanager
    def taking(self, wanted: int) -> Iterator[None]:
        """Waits until that much is free. More than the total takes it all."""
        share = min(wanted, self.total)
        with self._changed:
            while not self._changed.wait_for(lambda: self._free >= share, POLL_SECONDS):
                _stop_if_abandoned()
            self._free -= share
        try:
            yield
        finally:
            with self._changed:
                self._free += share
                self._changed.notify_all()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(
    function: Callable[[Any], Result], items: Sequence[Any] | Any, threads: int = 0
) -> Generator[Result, None, None]:
    """`map(function, items)`, in order. An error or an interrupt drops what has not started.

    What has started ends at its own next call of `ahead`. An interrupt does not wait for that.
    """
    if len(items) < 2:  # In this thread, an interrupt stops the work at once.
        _stop_if_abandoned()
        yield from map(function, items)
        return
    threads, abandoned, interrupted = threads or min(MAX_THREADS, usable_cores()), threading.Event(), False
    pool = ThreadPoolExecutor(threads, initializer=_abandoned.set, initargs=((*_abandoned.get(), abandoned),))
    started = collections.deque[Future[Result]]()
    try:
        with one_blas_thread():
            for item in items:
                started.append(pool.submit(_unless_abandoned, function, item))
                if len(started) > WAITING_PER_THREAD * threads:
                    yield _result(started.popleft())
            while started:
                yield _result(started.popleft())
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        abandoned.set()
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def _unless_abandoned(function: Callable[[Any], Result], item: Any) -> Result:
    _stop_if_abandoned()
    return function(item)


def _stop_if_abandoned() -> None:
    if any(event.is_set() for event in _abandoned.get()):
        raise CancelledError


def _result(future: Future[Result]) -> Result:
    while not future.done():
        wait([future], POLL_SECONDS)
    return future.result()


def in_threads(function: Callable[[Any], Result], items: Sequence[Any] | Any, title: str) -> Iterator[Result]:
    """`ahead`, with progress."""
    with progress(title, len(items), quiet=len(items) < 2) as update:
        for done, result in enumerate(ahead(function, items), 1):
            yield result
            update(done)
