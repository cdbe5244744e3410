"""SIGTERM and Ctrl-C as a request to save and stop."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

import jax
from jax.experimental import multihost_utils


@contextlib.contextmanager
def stop_requests() -> Iterator[Callable[[], int]]:
    """Yields a function to call once a step, which gives the signal received, or 0."""
    if jax.process_count() > 1:
        # JAX's own handler picks one step for all hosts to stop at; a handler of ours would disable it.
        yield _cluster_request
        return
    received = [0]

    def note(number: int, _frame: object) -> None:
        received[0] = number

    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: received[0]
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


_calls = iter(range(2**62))  # The count must rise across stages.


def _cluster_request() -> int:
    return signal.SIGTERM if multihost_utils.reached_preemption_sync_point(next(_calls)) else 0
