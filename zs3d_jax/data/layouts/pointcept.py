"""Rooms as Pointcept preprocesses them: a folder of arrays each."""

import functools
from pathlib import Path

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.layouts.catalogue import about_s3dis, about_scannet
from zs3d_jax.data.layouts.source import RoomSource, index_labels, load_array, matching, own_test_rooms
from zs3d_jax.data.store import About
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_classes


def read(folder: Path) -> RoomSource:
    # Rooms without labels, as in ScanNet's test folder, can be neither trained on nor scored.
    found = matching(folder, "*/*/segment20.npy") or matching(folder, "*/*/segment.npy")
    if not found:
        raise InputError(f"No room in {folder} has a segment.npy or segment20.npy. Add the labels.")
    in_areas = all(path.parts[-3].startswith("Area_") for path in found)
    if (folder / "classes.txt").exists():
        classes = read_classes(folder / "classes.txt")
        about = About(folder.name, None, False, tuple(classes.values()))
    elif in_areas or found[0].name == "segment20.npy":
        about = about_s3dis(len(found)) if in_areas else about_scannet(len(found))
        classes = dict(enumerate(about.classes))
    else:
        raise InputError(f"{folder} is neither S3DIS nor ScanNet. Add a classes.txt that names its labels.")
    repeats = len({path.parent.name for path in found}) < len(found)
    paths = {"_".join(path.parts[-3:-1]) if in_areas or repeats else path.parent.name: path for path in found}
    rooms = {name: functools.partial(_read_room, path, list(classes)) for name, path in paths.items()}
    val, test = ([name for name, path in paths.items() if path.parts[-3] == side] for side in ("val", "test"))
    files = {name: [path, *matching(path.parent, "co*.npy")] for name, path in paths.items()}  # coord, color
    return RoomSource(about, rooms, own_test_rooms(folder, val or test), files)


def _read_room(segment: Path, known: list[int]) -> Cloud:
    labels = index_labels(load_array(segment, 1), known, segment, "Name the labels in a classes.txt.")
    xyz = load_array(segment.with_name("coord.npy"), 3, len(labels))
    colour = segment.with_name("color.npy")
    return Cloud(xyz, load_array(colour, 3, len(labels)) if colour.exists() else None, labels)
