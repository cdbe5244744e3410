"""Zero-shot recognition of 3D point clouds."""

import os
from typing import TYPE_CHECKING

from zs3d_jax.io.errors import InputError

if TYPE_CHECKING:
    from zs3d_jax.data.cloud import Cloud
    from zs3d_jax.objects.predict import ShapeModel
    from zs3d_jax.scenes.predict import RoomModel

__all__ = ["InputError", "load", "read_cloud"]

# Both import on first use, which keeps `zs3d --help` quick.


def load(workdir: str | os.PathLike) -> "ShapeModel | RoomModel":
    """A trained run's model, which has `classify` for shapes or `segment` for rooms."""
    from zs3d_jax import tasks

    return tasks.load(workdir)


def read_cloud(path: str | os.PathLike) -> "Cloud":
    """A mesh or point file's `xyz`, and its `rgb`, `labels` and `faces`, each None if absent."""
    from zs3d_jax.data import files

    return files.read_cloud(os.fspath(path))
