"""Builds one mesh from the parts of a scene, each with its own place and material."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import unit_name
from zs3d_jax.data.files.scenes import check_placed
from zs3d_jax.data.files.source import FormatError, damaged
from zs3d_jax.data.paint import UNCOLOURED, Paint
from zs3d_jax.io.progress import log

# A vertex takes its colour from this far inside a face: on a texture's very edge it would wrap around.
INSET = 1e-5
MIN_OPACITY = 0.002  # Less rounds to an alpha of 0 in a byte. Glass has more.
# For a part whose opacity is unclear. It is kept, and does not count as solid in `without_hidden`.
UNSURE_OPACITY = 0.5


class Placed(NamedTuple):
    part: Cloud
    matrices: np.ndarray  # (4, 4) or (K, 4, 4): they put it in the scene
    opacity: float | np.ndarray = 1.0  # Of the part, or (F,) of each face. NaN where there is no material.


def check_corners(corners: np.ndarray, count: int, what: str = "vertices") -> None:
    if corners.size and not 0 <= corners.min() <= corners.max() < count:
        raise damaged(f"has a face that is not among its {count:,} {what}")


def warn_left_out(path: Path, what: str, scene: Sequence[Placed]) -> None:
    """Lines and curves have no surface to name. A file with nothing else is refused."""
    if not scene:
        raise FormatError(f"holds only {what}, which are not supported. Export faces or points.")
    log.warning("%s: its %s are left out; only faces and points are read", path, what)


def painted(mesh: Cloud, paint: Paint | None) -> Cloud:
    """The mesh with `paint` on its faces. Each vertex takes its colour from a face that it belongs to."""
    if paint is None or mesh.faces is None or not len(mesh.faces):
        return mesh
    check_corners(mesh.faces, len(mesh.xyz))
    corner = np.full(len(mesh.xyz), -1)
    corner[mesh.faces.ravel()[::-1]] = np.arange(mesh.faces.size)[::-1]
    used = corner >= 0
    weights = np.eye(3) * (1 - 3 * INSET) + INSET
    rgb = _colours(mesh).copy()
    rgb[used] = paint.at(corner[used] // 3, weights[corner[used] % 3])
    return dataclasses.replace(mesh, rgb=rgb, paint=paint)


def with_paints(mesh: Cloud, groups: Sequence[tuple[np.ndarray, Paint]]) -> Cloud:
    """Paints each group of faces, given by their rows. Faces in no group keep their vertices' colours."""
    if not groups or mesh.faces is None:
        return mesh
    check_corners(mesh.faces, len(mesh.xyz))
    row = np.full(len(mesh.faces), -1)
    grouped = np.concatenate([faces for faces, _ in groups])
    row[grouped] = np.arange(len(grouped))
    bare = np.flatnonzero(row < 0)
    row[bare] = len(grouped) + np.arange(len(bare))
    rest = Paint.of(len(bare), _colours(mesh)[mesh.faces[bare]])
    return painted(mesh, Paint.joined([*(paint for _, paint in groups), rest])[row])


def rows_by_value(values: np.ndarray) -> dict[int, np.ndarray]:
    """The rows that hold each value, such as the faces of each material."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def assembled(
    scene: Sequence[Placed], file_bytes: int, up_axis: str | None, units: str | float | None
) -> Cloud:
    """Every part that can be seen, in its place, in the order given."""
    check_placed(sum(element_count(part) * (matrices.size // 16) for part, matrices, _ in scene), file_bytes)
    whole = joined([_copies(part, matrices.reshape(-1, 4, 4)) for part, matrices, _ in without_hidden(scene)])
    return dataclasses.replace(whole, up_axis=up_axis, units=units)


def element_count(part: Cloud) -> int:
    return max(len(part.xyz), len(_faces(part)))


def without_hidden(scene: Sequence[Placed]) -> Sequence[Placed]:
    """Leaves out what has no opacity, if something else is solid.

    Some exporters write transparency where opacity belongs. Their solid parts then have 0, and none has 1.
    """
    if not any(np.less(placed.opacity, MIN_OPACITY).any() for placed in scene):
        return scene
    opacities = [np.broadcast_to(opacity, len(_faces(part)) or len(part.xyz)) for part, _, opacity in scene]
    hidden = [opacity < MIN_OPACITY for opacity in opacities]
    bare = sum(np.isnan(opacity).sum() for opacity in opacities)
    if not any((opacity >= 1).any() for opacity in opacities) and bare <= sum(map(np.sum, hidden)):
        return scene
    return [
        Placed(_without_faces(part, gone) if gone.any() else part, matrices)
        for (part, matrices, _), gone in zip(scene, hidden, strict=True)
        if not gone.all()
    ]


def _without_faces(mesh: Cloud, gone: np.ndarray) -> Cloud:
    check_corners(_faces(mesh), len(mesh.xyz))
    used, faces = np.unique(_faces(mesh)[~gone], return_inverse=True)
    rest = Cloud(mesh.xyz[used], None if mesh.rgb is None else mesh.rgb[used], faces=faces.reshape(-1, 3))
    return painted(rest, mesh.paint and mesh.paint[np.flatnonzero(~gone)])


def joined(parts: Sequence[Cloud]) -> Cloud:
    if len(parts) <= 1:
        return parts[0] if parts else Cloud(np.empty((0, 3)))
    for part in parts:
        check_corners(_faces(part), len(part.xyz))
    offsets = itertools.accumulate((len(part.xyz) for part in parts), initial=0)
    faces = np.concatenate([_faces(part) + offset for part, offset in zip(parts, offsets, strict=False)])
    rgb = paint = None
    if any(part.rgb is not None for part in parts):
        rgb = np.concatenate([_colours(part) for part in parts])
    if any(part.paint for part in parts):
        paint = Paint.joined(
            [part.paint or Paint.of(len(_faces(part)), _colours(part)[_faces(part)]) for part in parts]
        )
    return Cloud(np.concatenate([part.xyz for part in parts]), rgb, faces=faces, paint=paint)


def named_units(metres: float) -> str | float:
    """The usual name of a unit that is `metres` long, or else that length."""
    if not 0 < metres < np.inf:
        raise damaged(f"says that its unit is {metres} metres long")
    return unit_name(metres)


def _copies(part: Cloud, matrices: np.ndarray) -> Cloud:
    count, faces = len(matrices), _faces(part)
    check_corners(faces, len(part.xyz))
    xyz = part.xyz @ matrices[:, :3, :3].transpose(0, 2, 1) + matrices[:, None, :3, 3]
    if count == 1:
        return dataclasses.replace(part, xyz=xyz[0], faces=faces)
    return Cloud(
        xyz.reshape(-1, 3),
        None if part.rgb is None else np.tile(part.rgb, (count, 1)),
        faces=(faces + len(part.xyz) * np.arange(count)[:, None, None]).reshape(-1, 3),
        paint=part.paint and part.paint[np.tile(np.arange(len(faces)), count)],
    )


def _faces(part: Cloud) -> np.ndarray:
    return np.empty((0, 3), np.int64) if part.faces is None else np.asarray(part.faces, np.int64)


def _colours(part: Cloud) -> np.ndarray:
    return np.broadcast_to(np.array(UNCOLOURED, np.uint8), part.xyz.shape) if part.rgb is None else part.rgb
