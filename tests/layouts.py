"""Writes small datasets in the layouts that users bring. Rooms are dicts from a name to a Cloud."""

import gzip

import h5py
import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import make_room
from zs3d_jax.data.layouts.catalogue import SCANNET_NYU40_IDS

CUBE = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)
QUADS = ((0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3))


def make_rooms(names, class_count, size=(2.0, 2.0, 1.2), spacing=0.08):
    """Tiny generated rooms, relabelled in patches so that each has all of `class_count` classes."""
    rng = np.random.default_rng(0)
    rooms = {}
    for name in names:
        room = make_room(rng, size, spacing)
        rank = np.argsort(np.lexsort((room.xyz[:, 0], room.labels)))
        rooms[name] = Cloud(room.xyz.round(3), room.rgb, rank * class_count // len(rank))
    return rooms


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def lines(items):
    return "".join(f"{item}\n" for item in items)


def rows(table, delimiter=" "):
    return lines(delimiter.join(f"{value:.12g}" for value in row) for row in table)


def box_off(size=(1, 2, 3), header="OFF\n"):
    return f"{header}8 6 0\n{rows(CUBE * size)}{rows((4, *quad) for quad in QUADS)}"


def ply(cloud):
    kinds = {"double": "<f8", "uchar": "u1", "int": "<i4"}
    columns = [("double", name, values) for name, values in zip("xyz", cloud.xyz.T, strict=True)]
    if cloud.rgb is not None:
        columns += [("uchar", name, cloud.rgb[:, i]) for i, name in enumerate(("red", "green", "blue"))]
    if cloud.labels is not None:
        columns.append(("int", "label", cloud.labels))
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud.xyz)}"]
    header += [*(f"property {kind} {name}" for kind, name, _ in columns), "end_header"]
    dtype = [(name, kinds[kind]) for kind, name, _ in columns]
    return lines(header).encode() + np.rec.fromarrays([c[2] for c in columns], dtype=dtype).tobytes()


def write_hdf5(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_modelnet_hdf5(folder, classes, points, labels, is_test):
    """`points` are y up, as in the archive."""
    put(folder / "shape_names.txt", lines(classes))
    for side, mask in (("train", ~is_test), ("test", is_test)):
        write_hdf5(folder / f"ply_data_{side}0.h5", data=points[mask], label=labels[mask, None])
        put(folder / f"{side}_files.txt", f"data/modelnet40_ply_hdf5_2048/ply_data_{side}0.h5\n")
    return folder


def write_shrec(folder, classes, per_class):
    """Ids are dealt out in turn, so that neighbours differ in class. Box `T<id>` is 1 x 1 x (id + 2)."""
    count = len(classes) * per_class
    text = f"PSB 1\n{len(classes)} {count}\n\n"
    for first, name in enumerate(classes):
        text += f"{name} 0 {per_class}\n{lines(range(first, count, len(classes)))}\n"
    put(folder / "test.cla", text.replace("\n", "\r\n"))
    for shape in range(count):
        put(folder / f"T{shape}.off", box_off((1, 1, shape + 2)))
    return folder


def write_s3dis_rooms(folder, rooms):
    folder.mkdir(parents=True, exist_ok=True)
    for name, room in rooms.items():
        np.save(folder / f"{name}.npy", np.column_stack([room.xyz, room.rgb, room.labels]))
    return folder


def write_s3dis_raw(folder, rooms, classes):
    for name, room in rooms.items():
        for label in np.unique(room.labels):
            table = np.column_stack([room.xyz, room.rgb])[room.labels == label]
            put(folder / name[:6] / name[7:] / "Annotations" / f"{classes[label]}_1.txt", rows(table))
    return folder


def write_s3dis_blocks(folder, rooms, points=1024):
    """A file a block. Rooms start at the origin; blocks are 1 m wide, overlap, and repeat points."""
    names = []
    for name, room in rooms.items():
        for x, y in np.ndindex(*np.ceil(room.xyz.max(axis=0)[:2] / 0.8).astype(int)):
            centre = np.array([x * 0.8 + 0.5, y * 0.8 + 0.5, 0])
            inside = np.resize(np.flatnonzero((np.abs(room.xyz - centre)[:, :2] <= 0.51).all(axis=1)), points)
            xyz = room.xyz[inside]
            data = np.column_stack([xyz - centre, room.rgb[inside] / 255, xyz / room.xyz.max(axis=0)])
            path = folder / f"ply_data_all_{len(names)}.h5"
            write_hdf5(path, data=data[None].astype("f4"), label=room.labels[inside][None].astype("u1"))
            names.append(name)
    put(folder / "room_filelist.txt", lines(names))
    put(folder / "all_files.txt", lines(f"indoor3d/ply_data_all_{i}.h5" for i in range(len(names))))
    return folder


def write_pointcept(folder, rooms, segment="segment"):
    """Names are paths: `Area_1/office_1`, `val/scene0000_00`."""
    for name, room in rooms.items():
        (folder / name).mkdir(parents=True)
        for key, array in (("coord", room.xyz), ("color", room.rgb), (segment, room.labels)):
            if array is not None:
                np.save(folder / name / f"{key}.npy", array)
    return folder


def write_scannet(folder, rooms=4):
    """That many generated rooms with every ScanNet class, or the given ones. The last is for validation."""
    if isinstance(rooms, int):
        rooms = make_rooms([f"scene{number:04d}_00" for number in range(rooms)], len(SCANNET_NYU40_IDS))
    for name, room in rooms.items():
        # Unlabelled points get 0, an NYU40 class outside the benchmark, or one of the stray ids.
        ids = np.where(
            room.labels < 0,
            np.resize([0, 13, 50, 149], len(room.xyz)),
            np.take(SCANNET_NYU40_IDS, room.labels),
        )
        palette = np.repeat(ids[:, None], 3, axis=1).astype(np.uint8)
        put(folder / "scans" / name / f"{name}_vh_clean_2.ply", ply(Cloud(room.xyz, room.rgb)))
        put(folder / "scans" / name / f"{name}_vh_clean_2.labels.ply", ply(Cloud(room.xyz, palette, ids)))
    put(folder / "scannetv2_train.txt", lines(list(rooms)[:-1]))
    put(folder / "scannetv2_val.txt", lines([list(rooms)[-1], "scene9999_00"]))
    return folder


def write_scans(folder, rooms, classes):
    put(folder / "classes.txt", lines(classes))
    for name, room in rooms.items():
        put(folder / f"{name}.ply", ply(room))
    return folder


def write_shape_folders(folder, shapes):
    """A user's shapes, from a dict of paths such as `chair/train/1` to points."""
    for name, points in shapes.items():
        put(folder / f"{name}.ply", ply(Cloud(points)))
    return folder
