"""Chooses a reader by the file's ending, and checks what it gives."""

import dataclasses
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud, has_placeholder_colour
from zs3d_jax.data.files import (
    arrays,
    cad,
    collada,
    colmap,
    fbx,
    gltf,
    las,
    meshes,
    obj,
    pcd,
    ply_writing,
    splats,
    stations,
    text,
    threemf,
    usd,
)
from zs3d_jax.data.files.columns import CHANNELS
from zs3d_jax.data.files.parts import check_corners
from zs3d_jax.data.files.source import check_limit, damaged, format_of, open_source
from zs3d_jax.data.precision import check_precision
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log

READERS = {
    ".off": meshes.read_off,
    ".ply": ply_writing.read_ply_whole,
    ".obj": obj.read_obj,
    ".stl": meshes.read_stl,
    **dict.fromkeys((".glb", ".gltf"), gltf.read_gltf),
    ".dae": collada.read_collada,
    ".3mf": threemf.read_3mf,
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), usd.read_usd),
    ".fbx": fbx.read_fbx,
    **dict.fromkeys(cad.KINDS, cad.read_cad),
    ".spz": splats.read_spz,
    ".splat": splats.read_splat,
    **dict.fromkeys(text.ENDINGS, text.read_text_cloud),
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
    ".pcd": pcd.read_pcd,
    ".e57": stations.read_e57,
    ".ptx": stations.read_ptx,
    "points3D.bin": colmap.read_colmap_binary,
    **dict.fromkeys((".las", ".laz"), las.read_las),
}


def is_cloud_file(path: str | Path) -> bool:
    """Judges by the name alone. Hidden files, such as the `._` twins that macOS leaves, are not clouds."""
    path = Path(path)
    return format_of(path) in READERS and not path.name.startswith(".")


def read_cloud(path: str | Path) -> Cloud:
    """The points of a mesh or point file, gzipped or not, with its colours, labels and faces if any."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a point or mesh file.")
    if format_of(path) not in READERS:
        raise InputError(f"{path} is not in a known format. Export it as one of {', '.join(READERS)}.")
    try:
        # Files may hold NaN and infinite numbers, which stay in place without a warning from numpy.
        with open_source(path) as file, np.errstate(all="ignore"):
            return checked(READERS[format_of(path)](file, path), path)
    except MemoryError:
        pass  # Raising from here would keep the reader's arrays alive.
    raise InputError(
        f"{path} does not fit in this machine's memory. Thin or split it, or use a larger machine."
    )


def checked(cloud: Cloud, path: Path) -> Cloud:
    check_limit(len(cloud.xyz))
    if not len(cloud.xyz):
        raise damaged("is empty: it holds no points")
    if not cloud.model_labelled:  # What an earlier release wrote still opens.
        check_precision(cloud.xyz, str(path))
    if cloud.faces is None or not len(cloud.faces):
        cloud = dataclasses.replace(cloud, faces=None, paint=None)
    else:
        check_corners(cloud.faces, len(cloud.xyz))
    if cloud.rgb is not None and has_placeholder_colour(cloud):
        if cloud.faces is None and cloud.labels is None:  # A file of labels often has blank colours.
            log.warning("%s: every point has the same colour, so it is read as having none", path)
        kept = {f"original_{name}": values for name, values in zip(CHANNELS, cloud.rgb.T, strict=True)}
        return dataclasses.replace(cloud, rgb=None, attributes=kept | cloud.attributes)
    return cloud
