"""Reads a file's next piece while the last is worked on."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")


def prefetched(items: Iterable[Item]) -> Iterator[Item]:
    """The same items. A thread makes each while the one before it is used."""
    end: Any = object()
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, rest := iter(items), end)
        while (item := coming.result()) is not end:
            coming = pool.submit(next, rest, end)
            yield item
