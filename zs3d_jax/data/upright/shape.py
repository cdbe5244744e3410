"""A shape, z up and by itself."""

import dataclasses

import numpy as np

from zs3d_jax.data.axes import TURNS, to_z_up, with_z_scaled
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.data.upright.ground import Ground, find_ground, own_share
from zs3d_jax.data.upright.shape_strays import shape_strays
from zs3d_jax.data.upright.strays import usable_rows
from zs3d_jax.geometry.graphs import components
from zs3d_jax.geometry.rows import in_chunks, some_rows

FEW_POINTS = 64  # So few do not show what belongs to the shape.
SAMPLE = 4096  # Points that the strays are judged on.
GROUND_SAMPLE = 20_000  # More, since a wide ground can have nearly all of them.


def upright_shape(cloud: Cloud, up_axis: str | None = None) -> Cloud:
    """Without strays or a ground plane. The up axis is the one given, else the cloud's own, else z."""
    cloud = _without_unusable(turned(cloud, up_axis))
    sample = _sample(cloud, GROUND_SAMPLE)
    if len(sample) < FEW_POINTS:
        return cloud
    centre = np.median(sample, axis=0)
    if ground := find_ground(sample - centre):
        cloud = _without_ground(cloud, centre, ground, sample - centre)
    return _without_strays(cloud)


def lone_shape(cloud: Cloud) -> Cloud:
    """Without strays, in its own axes. Ground stays, since what is ground depends on which way is up."""
    return _without_strays(_without_unusable(cloud))


def ground_axis(cloud: Cloud) -> str | None:
    """The up axis under which the shape stands on ground, if there is one. The likelier axes are tried first."""
    sample = _sample(_without_unusable(cloud), GROUND_SAMPLE)
    if len(sample) < FEW_POINTS:
        return None
    sample = sample - np.median(sample, axis=0)
    for axis in dict.fromkeys([cloud.up_axis or "z", *TURNS]):
        if find_ground(to_z_up(sample, axis)):
            return axis
        sample = sample[some_rows(len(sample), SAMPLE)]  # Six tries on so many would slow every shape.
    return None


def turned(cloud: Cloud, up_axis: str | None) -> Cloud:
    cloud = _in_one_unit(cloud)
    return dataclasses.replace(cloud, xyz=to_z_up(cloud.xyz, up_axis or cloud.up_axis or "z"), up_axis="z")


def _sample(cloud: Cloud, limit: int) -> np.ndarray:
    """Even points of the shape. The order of a small cloud's points does not matter."""
    if samples := sample_faces(cloud, limit, np.random.default_rng(0)):
        return samples.xyz
    xyz = cloud.xyz[np.isfinite(cloud.xyz).all(axis=1)]
    xyz = xyz[some_rows(len(xyz), limit)]
    return xyz[np.lexsort(xyz.T)]


def _in_one_unit(cloud: Cloud) -> Cloud:
    return dataclasses.replace(cloud, xyz=with_z_scaled(cloud.xyz, cloud.height_scale), height_scale=1.0)


def _without_unusable(cloud: Cloud) -> Cloud:
    cloud = _in_one_unit(cloud)
    usable = usable_rows(cloud)
    return _without(cloud, np.isfinite(cloud.xyz).all(axis=1) & ~usable) if usable.any() else cloud


def _without_strays(cloud: Cloud) -> Cloud:
    sample, finite = _sample(cloud, SAMPLE), np.isfinite(cloud.xyz).all(axis=1)
    if len(sample) < FEW_POINTS:
        return cloud
    stray = np.zeros(len(finite), bool)
    stray[finite] = shape_strays(sample, cloud.xyz[finite])
    if cloud.faces is not None and stray.any():
        # An aerial has too little area to be sampled, but its faces join it to the shape.
        piece = _pieces(cloud.xyz, cloud.faces)
        stray &= ~np.isin(piece, piece[~stray])
    return _without(cloud, stray)


def _without_ground(cloud: Cloud, centre: np.ndarray, ground: Ground, sample: np.ndarray) -> Cloud:
    """The shape keeps its own underside, though that lies in the same plane."""
    xyz = np.where(np.isfinite(cloud.xyz), cloud.xyz - centre, np.nan)
    touches, overhang = ground.touches(xyz), in_chunks(ground.overhang, xyz)
    if cloud.faces is None or not len(cloud.faces):
        own = np.random.default_rng(0).random(len(xyz)) < own_share(ground, sample)
        return _without(cloud, touches & ((overhang > 0) | ~own))
    flat = touches[cloud.faces].all(axis=1)
    piece = _pieces(xyz, cloud.faces[flat])
    far_out = touches & (overhang > overhang[touches].max(initial=0) / 3)
    dropped = flat & np.isin(piece[cloud.faces[:, 0]], piece[far_out])
    if dropped.all():
        return cloud
    unused = np.bincount(cloud.faces[~dropped].ravel(), minlength=len(xyz)) == 0
    return _without(cloud, touches & unused, dropped)


def _pieces(xyz: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(N,): the connected piece of each vertex. Vertices at one place are joined."""
    place = np.unique(xyz, axis=0, return_inverse=True)[1].ravel()
    return components(place[np.vstack([faces[:, :2], faces[:, 1:]])], len(xyz))[place]


def _without(cloud: Cloud, points: np.ndarray, faces: np.ndarray | bool = False) -> Cloud:
    """The cloud less these points, these faces, and the faces of these points."""
    if not (points.any() or np.any(faces)):
        return cloud
    kept = ~points
    rgb, labels, withheld = (
        None if a is None else a[kept] for a in (cloud.rgb, cloud.labels, cloud.withheld)
    )
    attributes = {name: column[kept] for name, column in cloud.attributes.items()}
    rest = dataclasses.replace(
        cloud, xyz=cloud.xyz[kept], rgb=rgb, labels=labels, withheld=withheld, attributes=attributes
    )
    if cloud.faces is None:
        return rest
    whole = np.flatnonzero(kept[cloud.faces].all(axis=1) & ~np.asarray(faces))
    return dataclasses.replace(
        rest, faces=(kept.cumsum() - 1)[cloud.faces[whole]], paint=cloud.paint and cloud.paint[whole]
    )
