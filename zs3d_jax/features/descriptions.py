"""What a predictor makes of its input before it knows the names. A predictor that needs more adds fields."""

import dataclasses
from typing import Self

import jax
import numpy as np
from flax import struct

from zs3d_jax.features.scans.describing import RegionFeatures


class ShapeDescription(struct.PyTreeNode):
    """M shapes. Every array, in a subclass too, has M rows."""

    features: np.ndarray  # (M, F)
    sides: np.ndarray  # (M, 3) of each shape's upright box
    # (M,) of those boxes in metres, or NaN. None where no shape has a unit, as in a dataset.
    diagonals: np.ndarray | None = struct.field(default=None, kw_only=True)

    @property
    def real_sides(self) -> np.ndarray:
        """(M, 3): `sides` in metres, or NaN."""
        scales = np.nan if self.diagonals is None else self.diagonals[:, None]
        return scales * self.sides / np.linalg.norm(self.sides, axis=1, keepdims=True)

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return jax.tree.map(lambda array: array[rows], self)

    def __add__(self, other: Self) -> Self:
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), self, other)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class RoomDescription:
    """A room's N points, as M rows: its regions, or its thinned points."""

    features: np.ndarray  # (M, F)
    index: np.ndarray  # (N,) each point's row
    regions: RegionFeatures | None = None  # What the pretrained model saw, if it took part.

    def of_rows(self, of_points: np.ndarray) -> np.ndarray:
        """(N,) -> (M,): for each row, the value of one of its points."""
        values = np.zeros(len(self.features), of_points.dtype)
        values[self.index] = of_points
        return values

    is_rough: bool = False  # See `RoomPredictor.sketch`.
