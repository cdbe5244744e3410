"""Meshes of no particular thing: a few boxes, balls and rods stuck together."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from zs3d_jax.data.cloud import Cloud


def make_solid(random: np.random.Generator) -> Cloud:
    """Half are square with the axes, as manufactured things are, and half are rounded and askew. Most are symmetric."""
    import trimesh

    is_square, is_symmetric = random.random(2) < (0.5, 0.7)
    box, ball, rod = (
        trimesh.creation.box(),
        trimesh.creation.icosphere(2, 0.6),
        trimesh.creation.cylinder(0.5, 1),
    )
    parts, anchor = [], np.zeros(3)
    for number in range(random.integers(2, 7)):
        unit = (box, ball, rod)[random.choice(3, p=(0.8, 0, 0.2) if is_square else (0, 0.7, 0.3))]
        xyz = unit.vertices * np.exp(random.uniform(-2.3 if number else -1.2, 0, 3))
        xyz = anchor + (
            xyz if is_square or not number else Rotation.from_quat(random.normal(size=4)).apply(xyz)
        )
        parts += [
            trimesh.Trimesh(xyz * (side, 1, 1), unit.faces)
            for side in (1, -1)[: 1 + bool(is_symmetric and number)]
        ]
        anchor = 0.85 * random.choice(parts[0].vertices)
    whole: Any = trimesh.util.concatenate(parts)
    return Cloud(whole.vertices, faces=np.array(whole.faces), up_axis="z")
