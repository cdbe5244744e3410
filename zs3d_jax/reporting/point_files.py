"""A labelled scan as a point file."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zs3d_jax.data.files import write_labelled
from zs3d_jax.reporting.palette import named_colours
from zs3d_jax.semantics.catalogue import las_codes

if TYPE_CHECKING:
    from zs3d_jax.api.segmentation import Segmentation


def write_points(
    path: str | Path,
    found: "Segmentation",
    *,
    paint: str = "",
    keep: np.ndarray | None = None,
) -> None:
    """As PLY, LAS, LAZ, E57 or NPY, by the file's ending. `paint` is `class` or `input`; `keep` is (N,) bool."""
    answers = found.labels, found.confidence, found.classes, named_colours(found.classes)
    write_labelled(
        path,
        found.building.source,
        *answers,
        extra={"instance": found.instances, "room": found.point_rooms},
        keep=keep,
        paint=paint,
        codes=las_codes(found.classes),
        protocol=found.protocol,
        units=found.building.frame.units,
    )
