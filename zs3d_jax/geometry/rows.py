"""Bounds the work on a long array: by chunks, by a sample, or by padding to one of few sizes."""

from collections.abc import Callable

import numpy as np

CHUNK = 2**17  # Rows at a time, which keeps temporary arrays to a few megabytes.


def chunked(array: np.ndarray, size: int = CHUNK) -> list[np.ndarray]:
    """Runs of at most `size` rows. An empty array gives one empty run."""
    return np.split(array, range(size, len(array), size))


def in_chunks(
    function: Callable[[np.ndarray], np.ndarray], array: np.ndarray, size: int = CHUNK
) -> np.ndarray:
    """`function(array)`, for a function that treats each row by itself."""
    return np.concatenate([function(part) for part in chunked(array, size)])


def some_rows(count: int, limit: int) -> np.ndarray:
    """At most `limit` of `count` rows, in order, and the same on every call."""
    if count <= limit:
        return np.arange(count)
    # One from each run of rows: a fixed stride could keep time with a scanner's lines.
    return ((np.arange(limit) + np.random.default_rng(0).random(limit)) * (count / limit)).astype(np.int64)


def padded_size(count: int) -> int:
    """The least power of two that holds `count` rows. JAX compiles anew for each size, so sizes should be few."""
    return 1 << max(count - 1, 0).bit_length()
