"""A shape's own faces, for the page's 3D view."""

from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import colours_at
from zs3d_jax.data.figures import figure_of
from zs3d_jax.features.drawing.pose import UPRIGHT
from zs3d_jax.features.drawing.views import PosedShape, Preview
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.reporting import viewer

MARKS = 128  # Of the preview's points: enough to tell which way up it stands.


def mesh_view(cloud: Cloud, up_axis: str | None, preview: Preview) -> dict[str, Any]:
    """In the unit ball, and the same way up as its thumbnail. A shape with no faces has its points."""
    shape, marks = PosedShape(figure_of(cloud, up_axis)), preview.points[:MARKS] / 126
    upright = min(UPRIGHT, key=lambda turn: closest(shape.points @ turn.T, marks)[0].mean())
    figure = shape.figure
    view: dict[str, Any] = {"xyz": viewer.packed(figure.xyz @ upright.T, "<f4")}
    if figure.faces is None:
        return view | ({} if figure.rgb is None else {"rgb": viewer.packed(figure.rgb, "u1")})
    view["faces"] = viewer.packed(figure.faces, "<u4")
    rgb = colours_at(figure, np.arange(len(figure.faces)), np.full(figure.faces.shape, 1 / 3))
    return view | ({} if rgb is None else {"rgb": viewer.packed(rgb, "u1")})
