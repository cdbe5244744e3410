"""Tables too large to hold: a million points by a thousand names are made and used some rows at a time."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np

CELLS_PER_CHUNK = 2**21


@dataclasses.dataclass(frozen=True)
class Lazy:
    """Stands for an array of `shape`, whose rows are computed when they are sliced."""

    shape: tuple[int, int]
    compute: Callable[[slice], np.ndarray]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.compute(rows)


Rows = np.ndarray | Lazy


def chunks(table: Rows) -> Iterator[slice]:
    """Slices that cover the table's rows."""
    count, width = table.shape
    step = max(CELLS_PER_CHUNK // max(width, 16), 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
