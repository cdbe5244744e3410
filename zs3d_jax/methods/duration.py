"""How long a building will take to label, said before the work starts."""

import functools
import timeit

import numpy as np

# The work for a square metre of `Building.surface`, as the GFLOP of a plain product that takes as long.
# Both are rough: the answer is meant to tell seconds from minutes.
WITH_PICTURES, WITHOUT_PICTURES = 15.0, 2.0
SIDE = 512  # Of the matrices that are timed.


def duration_text(surface: float, has_pictures: bool) -> str:
    seconds = surface * (WITH_PICTURES if has_pictures else WITHOUT_PICTURES) / _gflop_per_second()
    if seconds < 10:
        return "a few seconds"
    return f"about {round(seconds, -1):.0f} seconds" if seconds < 95 else f"about {seconds / 60:.0f} minutes"


@functools.cache
def _gflop_per_second() -> float:
    matrix = np.ones((SIDE, SIDE), np.float32)
    return 2e-9 * SIDE**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=8))
