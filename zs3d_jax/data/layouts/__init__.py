"""Tells a dataset's layout from the files in its folder."""

from collections.abc import Callable
from pathlib import Path

from zs3d_jax.data.layouts import own, pointcept, s3dis, scannet, shape_arrays, shape_files
from zs3d_jax.data.layouts.source import RoomSource, ShapeSource, entries, matching
from zs3d_jax.io.errors import InputError

Reader = Callable[[Path], ShapeSource | RoomSource]

MAX_WRAPPING = 3  # Folders around a dataset's own that are looked through.
# The first pattern with a match decides.
LAYOUTS: dict[str, Reader] = {
    "ply_data_all_*.h5": s3dis.read_blocks,
    "ply_data_t*.h5": shape_arrays.read_modelnet,
    "*_objectdataset*.h5": shape_arrays.read_scanobjectnn,
    "main_split/*_objectdataset*.h5": lambda folder: shape_arrays.read_scanobjectnn(folder / "main_split"),
    "modelnet[14]0_t*.txt": shape_files.read_resampled,
    "*.cla": shape_files.read_shrec,
    "*/*Ply/*.ply*": shape_files.read_mcgill,
    "*[aA]rticulated*/*/*Ply/*.ply*": shape_files.read_mcgill,
    "Area_*/*/Annotations": s3dis.read_raw,
    "*/*/coord.npy": pointcept.read,
    "scans/*/*_vh_clean_2*.ply": scannet.read,
}


def recognise(given: Path) -> tuple[Path, Reader]:
    """The dataset's own folder, which an archive may have wrapped in others, and its reader."""
    folder = given
    for _ in range(MAX_WRAPPING + 1):
        for pattern, read in LAYOUTS.items():
            if matching(folder, pattern):
                return folder, read
        if own.holds_scans(folder):
            return folder, own.read_scans
        if matching(folder, "Area_*_*.npy"):
            return folder, s3dis.read_rooms
        if own.holds_shapes(folder):
            return folder, own.read_shapes
        inside = [path for path in entries(folder) if path.is_dir()]
        if len(inside) != 1:
            break
        folder = inside[0]
    raise InputError(
        f"{given} is not a dataset in a known layout. Give the top folder of ModelNet, McGill, SHREC2015 "
        "(with its test.cla), ScanObjectNN, S3DIS or ScanNet. Your own shapes need a folder for each of two "
        "or more classes. Your own scans need point files with labels, and a classes.txt beside them that "
        "names the labels, one a line."
    )
