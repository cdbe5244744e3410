"""Work on a few items at once, so that one is read and drawn while another is in the network."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from zs3d_jax.io.progress import progress

Result = TypeVar("Result")
MOST_THREADS = 4  # More would mostly wait for Python's lock, and each holds a whole file in memory.


def in_threads(function: Callable[[Any], Result], items: Sequence[Any] | Any, title: str) -> Iterator[Result]:
    """`map(function, items)`, in order, with progress. An error or an interrupt drops what has not started."""
    pool = ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1))
    try:
        with progress(title, len(items), quiet=len(items) < 2) as update:
            for done, result in enumerate(pool.map(function, items), 1):
                yield result
                update(done)
    finally:
        pool.shutdown(cancel_futures=True)
