"""A shape, z up and by itself."""

import dataclasses

from zs3d_jax.data.axes import to_z_up
from zs3d_jax.data.cloud import Cloud


def upright_shape(cloud: Cloud, up_axis: str | None = None) -> Cloud:
    """The up axis is the one given, else the one that the cloud states, else z."""
    return dataclasses.replace(cloud, xyz=to_z_up(cloud.xyz, up_axis or cloud.up_axis or "z"), up_axis="z")
