"""What a format provides so that a file of any size can be read some points at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud


class Chunked(NamedTuple):
    """An open file. Its points are records, which all have one dtype."""

    points: int
    chunks: Callable[[int], Iterator[np.ndarray]]  # Of at most so many. It can be called once.
    # Their (N, 3) coordinates, and (N,) integers that differ for points that must not stand for each other.
    places: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    # What a file of just these records would read as, and whether to look for noise. It outlives the open file.
    cloud: Callable[[np.ndarray, bool], Cloud]
