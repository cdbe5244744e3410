"""A figure is what a picture needs of a shape: its surface and colour, in the unit ball, at a bounded size."""

import dataclasses

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.data.paint import Paint, Texture
from zs3d_jax.data.upright.shape import ground_axis, lone_shape, upright_shape
from zs3d_jax.geometry.grid import voxel_means, voxels
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.npz import npz_arrays, npz_bytes

# Detail beyond these does not show in a picture of 224 pixels.
MAX_FACES, MAX_POINTS, TEXTURE_SIDE = 60_000, 24_000, 512
FINEST_CELL = 1 / 160  # In radii: about a pixel.
UPSIDE_DOWN = ("-y", "-z")  # Ground under these may be the top of a table that stands the usual way up.
# A figure's one attribute: the up axis that its file names, where that may be wrong.
STATED_AXIS = "stated_axis"
CORNER = (-1, -1, -1)  # Of the grids that merge points: that of the cube around the unit ball.
SAME_PLACE = 1e-5  # In radii: the cell in which points count as one.


def figure_of(cloud: Cloud, up_axis: str | None = None) -> Cloud:
    """The figure's `up_axis` is z if it is known. Otherwise it is None, and the axes are the file's."""
    return figures_of(cloud, up_axis)[0]


def figures_of(cloud: Cloud, up_axis: str | None = None) -> list[Cloud]:
    """The figure, and a second one where geometry cannot tell an upturned floor from a table's top.

    The up axis is known if it is given, or if the shape stands on ground. The file's own is only likely: writers
    fill in their format's default. But points that say z up have that from a coordinate reference system.
    """
    if cloud.is_cad and cloud.rgb is not None and (cloud.rgb == cloud.rgb[0]).all():
        # One colour is the CAD program's, not the part's.
        cloud = dataclasses.replace(cloud, rgb=None, paint=None)
    if up_axis or (cloud.faces is None and cloud.up_axis == "z"):
        return [figure_of_upright(upright_shape(cloud, up_axis), True)]
    axis = ground_axis(cloud)
    on_ground = [figure_of_upright(upright_shape(cloud, axis), True)] if axis else []
    if axis and axis not in UPSIDE_DOWN:
        return on_ground
    stated = {STATED_AXIS: np.array(cloud.up_axis)} if cloud.up_axis else {}
    return [dataclasses.replace(figure_of_upright(lone_shape(cloud), False), attributes=stated), *on_ground]


def figure_of_upright(shape: Cloud, up_is_known: bool) -> Cloud:
    figure = _mesh_figure(shape) or _point_figure(shape)
    return dataclasses.replace(
        figure, xyz=figure.xyz.astype(np.float32), up_axis="z" if up_is_known else None
    )


def figure_points(figure: Cloud, count: int) -> np.ndarray:
    """Up to `count` points spread over the figure, the same on every call."""
    random = np.random.default_rng(0)
    samples = sample_faces(figure, count, random)
    return samples.xyz if samples else random.permutation(figure.xyz)[:count]


def figure_arrays(figure: Cloud) -> dict[str, np.ndarray]:
    arrays = {"xyz": figure.xyz.astype("<f4"), "rgb": figure.rgb, "faces": figure.faces} | figure.attributes
    if paint := figure.paint:
        arrays |= {"corners": paint.corners, "texture": paint.texture, "uv": paint.uv}
        arrays |= {f"pixels_{index}": texture.pixels for index, texture in enumerate(paint.textures)}
        arrays["wraps"] = np.array([texture.wrap for texture in paint.textures], str)
    return {name: array for name, array in arrays.items() if array is not None}


def pack_figure(figure: Cloud) -> bytes:
    return npz_bytes(figure_arrays(figure))


def unpack_figure(packed: bytes, up_axis: str | None) -> Cloud:
    arrays, paint = npz_arrays(packed), None
    if "corners" in arrays:
        textures = (
            Texture(arrays[f"pixels_{i}"], tuple(wrap)) for i, wrap in enumerate(arrays["wraps"].tolist())
        )
        paint = Paint(arrays["corners"], arrays["texture"], arrays["uv"], tuple(textures))
    stated = {STATED_AXIS: arrays[STATED_AXIS]} if STATED_AXIS in arrays else {}
    xyz, rgb, faces = arrays["xyz"], arrays.get("rgb"), arrays.get("faces")
    return Cloud(xyz, rgb, faces=faces, up_axis=up_axis, paint=paint, attributes=stated)


def _mesh_figure(mesh: Cloud) -> Cloud | None:
    """None if no face has an area."""
    if mesh.faces is None:
        return None
    kept = np.flatnonzero(np.isfinite(mesh.xyz).all(axis=1)[mesh.faces].all(axis=1))
    used = np.bincount(mesh.faces[kept].ravel(), minlength=len(mesh.xyz)) > 0
    if not used.any():
        return None
    xyz, faces = _in_unit_ball(mesh.xyz[used]), (used.cumsum() - 1)[mesh.faces[kept]]
    rgb = None if mesh.rgb is None or mesh.paint else mesh.rgb[used]
    if len(faces) > MAX_FACES:
        cell = voxels(xyz, FINEST_CELL, CORNER)
        (xyz, rgb), faces = voxel_means(cell, xyz, rgb), cell[faces]
    a, b, c = xyz[faces.T]
    has_area = np.cross(b - a, c - a).any(axis=1)
    if not has_area.any():
        return None
    paint = mesh.paint and mesh.paint[kept[has_area]]
    paint = paint and dataclasses.replace(paint, textures=tuple(map(_small, paint.textures)))
    return Cloud(xyz, rgb, faces=faces[has_area].astype("<i4"), paint=paint)


def _point_figure(cloud: Cloud) -> Cloud:
    """Points come out sorted and distinct, so the file's order does not matter."""
    finite = np.isfinite(cloud.xyz).all(axis=1)
    if not finite.any():
        raise InputError("The shape has no point with finite coordinates. Check its coordinates.")
    xyz, rgb = _in_unit_ball(cloud.xyz[finite]), None if cloud.rgb is None else cloud.rgb[finite]
    side = FINEST_CELL if len(xyz) > MAX_POINTS else SAME_PLACE
    xyz, rgb = voxel_means(voxels(xyz, side, CORNER), xyz, rgb)
    while len(xyz) > MAX_POINTS:
        side *= 1.05 * np.sqrt(len(xyz) / MAX_POINTS)
        xyz, rgb = voxel_means(voxels(xyz, side, CORNER), xyz, rgb)
    return Cloud(xyz, rgb)


def _in_unit_ball(xyz: np.ndarray) -> np.ndarray:
    centred = xyz - (xyz.min(axis=0) / 2 + xyz.max(axis=0) / 2)
    if not (reach := np.abs(centred).max()):
        raise InputError("All points of the shape are equal, so it has no size. Check its coordinates.")
    centred /= reach  # First, so that squares neither overflow nor vanish.
    return centred / np.linalg.norm(centred, axis=1).max()


def _small(texture: Texture) -> Texture:
    from PIL import Image

    factors = [-(-side // TEXTURE_SIDE) for side in texture.pixels.shape[:2]]
    return texture._replace(
        pixels=np.asarray(Image.fromarray(texture.pixels).reduce((factors[1], factors[0])))
    )
