"""ScanNet v2 as released."""

import functools
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.layouts.catalogue import SCANNET_NYU40_IDS, about_scannet
from zs3d_jax.data.layouts.source import RoomSource, matching, own_test_rooms
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_entries


def read(folder: Path) -> RoomSource:
    scans = [path.parent for path in matching(folder, "scans/*/*_vh_clean_2*.ply")]
    rooms = {scan.name: functools.partial(_read_scan, scan) for scan in scans}
    lists = matching(folder, "scannetv2_val.txt") + matching(folder, "*/scannetv2_val.txt")
    val = [name for name in read_entries(lists[0]) if name in rooms] if lists else []
    files = {scan.name: matching(scan, "*_vh_clean_2*.ply") for scan in scans}
    return RoomSource(about_scannet(len(rooms)), rooms, own_test_rooms(folder, val), files)


def _read_scan(scan: Path) -> Cloud:
    # The colours of the label file encode its labels, so only the other file's may be used.
    mesh = read_cloud(scan / f"{scan.name}_vh_clean_2.ply")
    label_file = scan / f"{scan.name}_vh_clean_2.labels.ply"
    ids = read_cloud(label_file).labels
    if ids is None or len(ids) != len(mesh.xyz):
        raise InputError(
            f"{label_file} does not label the scan's {len(mesh.xyz):,} points. Download both again."
        )
    labels = np.where(np.isin(ids, SCANNET_NYU40_IDS), np.searchsorted(SCANNET_NYU40_IDS, ids), -1)
    return Cloud(mesh.xyz, mesh.rgb, labels)
