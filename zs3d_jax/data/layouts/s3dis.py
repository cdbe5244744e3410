"""S3DIS as released, as one array a room, and as PointNet's blocks."""

import functools
import re
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_table
from zs3d_jax.data.layouts.catalogue import S3DIS, about_s3dis
from zs3d_jax.data.layouts.source import (
    RoomSource,
    index_labels,
    listed_files,
    load_array,
    matching,
    open_hdf5,
    own_test_rooms,
)
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_entries
from zs3d_jax.io.progress import log

LABELS = {name: label for label, name in enumerate(S3DIS)} | {"stairs": S3DIS.index("clutter")}
OTHER_CLASSES = "S3DIS has labels 0 to 12. For other classes, add a classes.txt that names them."


def read_raw(folder: Path) -> RoomSource:
    found = matching(folder, "Area_*/*/Annotations")
    if stairs := matching(folder, "Area_*/*/Annotations/stairs_*.txt"):
        count = len({path.parent for path in stairs})
        log.warning(
            "The stairs of %d room%s became clutter, since S3DIS is scored on 13 classes without them.",
            count,
            "s" * (count != 1),
        )
    folders = {"_".join(path.parts[-3:-1]): path for path in found}
    rooms = {name: functools.partial(_read_annotations, path) for name, path in folders.items()}
    files = {name: matching(path, "*_*.txt") for name, path in folders.items()}
    return RoomSource(about_s3dis(len(rooms)), rooms, own_test_rooms(folder), files)


def read_rooms(folder: Path) -> RoomSource:
    files = {path.stem: [path] for path in matching(folder, "Area_*_*.npy")}
    rooms = {name: functools.partial(_read_array, path) for name, (path,) in files.items()}
    return RoomSource(about_s3dis(len(rooms)), rooms, own_test_rooms(folder), files)


def read_blocks(folder: Path) -> RoomSource:
    listing = folder / "all_files.txt"
    paths = listed_files(listing) if listing.exists() else matching(folder, "ply_data_all_*.h5")
    blocks = []
    for path in paths:
        with open_hdf5(path) as file:
            shape = file["data"].shape
            if shape[2:] != (9,) or file["label"].shape != shape[:2]:
                raise InputError(f"{path} has `data` of shape {shape}. It should be blocks x points x 9.")
            blocks += [(path, row) for row in range(shape[0])]
    names = read_entries(folder / "room_filelist.txt")
    if len(names) != len(blocks):
        raise InputError(
            f"{folder}/room_filelist.txt has {len(names)} lines for {len(blocks)} blocks. "
            "Restore the missing files."
        )
    by_room: dict[str, list[tuple[Path, int]]] = {}
    for name, block in zip(names, blocks, strict=True):
        by_room.setdefault(name, []).append(block)
    rooms = {name: functools.partial(_join_blocks, own) for name, own in by_room.items()}
    files = {name: list({path for path, _ in own}) for name, own in by_room.items()}
    return RoomSource(about_s3dis(len(rooms), "S3DIS blocks"), rooms, own_test_rooms(folder), files)


def _read_annotations(folder: Path) -> Cloud:
    tables, labels = [], []
    for path in matching(folder, "*_*.txt"):
        original = path.with_name(re.sub(r" \(\d+\)", "", path.name))
        if not path.stat().st_size or (original != path and original.exists()):
            continue
        if (name := path.name.rpartition("_")[0]) not in LABELS:
            raise InputError(f"{path} names no S3DIS class. Start its name with one of: {', '.join(LABELS)}.")
        # Not read_cloud: one dark object says too little about which columns are colours, and their range.
        tables.append(read_table(path)[:, :6])
        if tables[-1].shape[1] != 6:
            raise InputError(f"{path} has {tables[-1].shape[1]} columns. Its rows should be x y z r g b.")
        labels.append(np.full(len(tables[-1]), LABELS[name]))
    if not tables:
        raise InputError(f"{folder} has no files such as wall_1.txt. Restore them or remove the room.")
    table = np.concatenate(tables)
    return Cloud(table[:, :3], table[:, 3:], np.concatenate(labels))


def _read_array(path: Path) -> Cloud:
    table = load_array(path, 7)
    labels = index_labels(table[:, 6], range(len(S3DIS)), path, OTHER_CLASSES)
    return Cloud(table[:, :3], table[:, 3:6], labels)


def _join_blocks(blocks: list[tuple[Path, int]]) -> Cloud:
    """Rebuilds a room. Columns: x and y about the block, z, colour, position over the room's extent."""
    parts, labels = [], []
    for path in dict.fromkeys(path for path, _ in blocks):
        rows = [row for owner, row in blocks if owner == path]
        with open_hdf5(path) as file:
            parts.append(file["data"][rows].astype(np.float64))
            labels.append(index_labels(file["label"][rows], range(len(S3DIS)), path, "Download it again."))
    data = np.concatenate(parts)
    # The extent is not stored, but within a block it is the ratio of the two coordinates' spreads.
    spread = np.ptp(data, axis=1).sum(axis=0)
    extent = spread[:2] / np.maximum(spread[6:8], 1e-12)
    data = data.reshape(-1, 9)
    # Blocks overlap and repeat points to fill up.
    keep = np.sort(np.unique(data[:, 6:], axis=0, return_index=True)[1])
    xyz = np.column_stack([data[keep, 6:8] * extent, data[keep, 2]])
    return Cloud(xyz, data[keep, 3:6], np.concatenate(labels)[keep])
