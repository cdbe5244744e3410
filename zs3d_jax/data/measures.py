"""A shape's real size, as far as its file tells it."""

from typing import NamedTuple

import numpy as np

from zs3d_jax.data.axes import metres_in, with_z_scaled
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.io.settings import parse_units

DIGITS = 6  # Of a size. More would show float32's rounding.
POINTS = 512  # Enough to find the principal axes.


class Measures(NamedTuple):
    """The defaults are for a dataset's shape, which has been rescaled."""

    size: tuple[float, ...] | None = None  # Along the file's x, y and z, in its unit.
    units: str | float | None = None
    faces: int = 0  # Triangles; none for points.
    diagonal: float = np.nan  # Of its box, along the file's axes or its own, whichever is tighter.

    @classmethod
    def of(cls, cloud: Cloud) -> "Measures":
        xyz, faces = with_z_scaled(cloud.xyz, cloud.height_scale), cloud.faces
        is_kept = np.isfinite(xyz).all(axis=1)
        if faces is not None and len(faces):  # A vertex that no face uses is no part of the shape.
            is_kept &= np.bincount(faces.ravel(), minlength=len(xyz)) > 0
        if not is_kept.any() or not 0 < (size := np.ptp(xyz := xyz[is_kept], axis=0)).max() < np.inf:
            return cls()
        samples = sample_faces(cloud, POINTS, np.random.default_rng(0))
        spread = np.cov(((samples.xyz if samples else xyz) - xyz[0]).T / size.max())
        boxes = size / size.max(), np.ptp(xyz @ np.linalg.eigh(spread)[1], axis=0) / size.max()
        diagonal = size.max() * min(map(np.linalg.norm, boxes))
        sides = tuple(float(f"{side:.{DIGITS}g}") for side in size)
        return cls(sides, cloud.units, 0 if faces is None else len(faces), float(diagonal))

    def given(self, units: str | float | None) -> "Measures":
        """A file's own unit stays, since one folder may hold STL in millimetres and glTF in metres."""
        return self._replace(units=self.units or parse_units(units))

    @property
    def metres(self) -> float:
        """The diagonal, or NaN where the unit is unknown."""
        return self.diagonal * metres_in(self.units) if self.units else np.nan
