"""The prepared file: one HDF5 schema for every dataset (see docs/data.md)."""

import dataclasses
import hashlib
import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from zs3d_jax.data import hdf5
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_of, pack_figure, unpack_figure
from zs3d_jax.io.errors import DamagedError, InputError

VERSION = 3  # Format 1 had no figures, and 2 no `source`.
VERSION_KEY = "zs3d_format"
MIXED_AXES = ("mcgill", "shrec11", "shrec2015")  # The splits of the sets whose shapes stand every way up.


@dataclasses.dataclass(frozen=True, eq=False)
class About:
    """What a dataset is. `name` labels its scores, and labels index `classes`."""

    name: str
    default_split: str | None
    generated: bool
    classes: tuple[str, ...]


class SourceFiles(NamedTuple):
    """The files that a dataset was converted from. Unlike its fingerprint, this is the same in every release."""

    digest: str  # Of their content, the classes, the test items and the flags.
    oldest: int  # When they were modified, in seconds since 1970.
    newest: int
    rooms: Mapping[str, tuple[str, int]]  # A digest of each room's name and files, and the points in them.


@dataclasses.dataclass(frozen=True, eq=False)
class Shapes(About):
    """M shapes, z up and normalised. Any prefix of a shape's points is a fair subsample."""

    points: np.ndarray  # (M, P, 3) float32
    labels: np.ndarray  # (M,)
    is_test: np.ndarray  # (M,)
    ids: tuple[str, ...]
    fingerprint: str
    figures: h5py.Group | None = dataclasses.field(default=None, repr=False)  # held open, as for Rooms
    source: SourceFiles | None = dataclasses.field(default=None, repr=False)

    def figure(self, index: int) -> Cloud:
        """What to draw of a shape: the mesh and colours that its file had, or else its points."""
        if self.figures is None:
            return figure_of(Cloud(self.points[index]), None if self.default_split in MIXED_AXES else "z")
        with hdf5.reading(self.figures.file.filename):
            stored = self.figures[str(int(index))]
            return unpack_figure(stored[:].tobytes(), "z" if stored.attrs["upright"] else None)


class DrawnShape(NamedTuple):
    points: np.ndarray  # (P, 3)
    figure: Cloud


@dataclasses.dataclass(frozen=True, eq=False)
class Rooms(About):
    """R rooms, read from the file as needed, from any thread."""

    ids: tuple[str, ...]
    fingerprint: str
    has_colour: bool
    sizes: np.ndarray  # (R,)
    class_counts: np.ndarray  # (R, C)
    test_rooms: tuple[str, ...]  # the data's own list, or empty
    file: h5py.File = dataclasses.field(repr=False)  # held open, so a newer conversion cannot swap it
    source: SourceFiles | None = dataclasses.field(default=None, repr=False)

    def read(self, index: int) -> Cloud:
        """The whole room in metres, z up; label -1 is no label."""
        with hdf5.reading(self.file.filename):
            room = self.file[f"rooms/{int(index)}"]
            rgb = room["rgb"][:] if self.has_colour else None
            return Cloud(room["xyz"][:] + room.attrs["origin"], rgb, room["labels"][:].astype(np.int32))


def save_shapes(
    path: str | Path,
    about: About,
    shapes: Iterable[np.ndarray | DrawnShape],
    labels: np.ndarray,
    is_test: np.ndarray,
    ids: Sequence[str],
    stamp: str = "",
    source: Callable[[], SourceFiles | None] = lambda: None,
) -> None:
    """Each shape is (P, 3) points, or those with a figure. The fingerprint covers only what training reads."""
    digest = hashlib.sha256(json.dumps([about.classes, ids]).encode())
    with hdf5.writing(path) as (file, check_written):
        points = []
        for index, shape in enumerate(shapes):
            if isinstance(shape, DrawnShape):
                packed = np.frombuffer(pack_figure(shape.figure), np.uint8)
                stored = file.create_dataset(f"figures/{index}", data=packed, fletcher32=True)
                stored.attrs["upright"] = bool(shape.figure.up_axis)
                check_written()
            points.append(shape.points if isinstance(shape, DrawnShape) else shape)
        arrays = {
            "points": np.asarray(points, "<f4"),
            "labels": np.asarray(labels, "<i4"),
            "is_test": np.asarray(is_test, bool),
        }
        _add_arrays(file, arrays, digest)
        facts = {"ids": ids, "source": source()}
        _add_header(file, about, stamp, kind="shapes", fingerprint=digest.hexdigest()[:16], **facts)


def save_rooms(
    path: str | Path,
    about: About,
    rooms: Iterable[tuple[str, Cloud]],
    test_rooms: Sequence[str] = (),
    stamp: str = "",
    source: Callable[[], SourceFiles | None] = lambda: None,
) -> None:
    """Writes named, labelled rooms one at a time. The data has colour only if every room has."""
    digest = hashlib.sha256(json.dumps([about.classes, test_rooms]).encode())
    ids: list[str] = []
    counts, sizes, has_colour = [], [], True
    with hdf5.writing(path) as (file, check_written):
        for name, cloud in rooms:
            # float32 is exact enough near an origin, and halves the file; survey coordinates need the shift.
            origin = np.round(cloud.xyz.mean(axis=0), -2) + 0.0
            labels = np.asarray(cloud.labels, "<i2")
            arrays = {"xyz": (cloud.xyz - origin).astype("<f4"), "labels": labels}
            if cloud.rgb is not None:
                arrays["rgb"] = cloud.rgb
            room = file.create_group(f"rooms/{len(ids)}")
            room.attrs["origin"] = origin
            digest.update(json.dumps([name, origin.tolist()]).encode())
            _add_arrays(room, arrays, digest)
            check_written()
            ids.append(name)
            sizes.append(len(labels))
            counts.append(np.bincount(labels[labels >= 0], minlength=len(about.classes)))
            has_colour &= cloud.rgb is not None
        _add_arrays(file, {"sizes": np.array(sizes, "<i8"), "class_counts": np.array(counts, "<i8")}, digest)
        facts = {"ids": ids, "has_colour": has_colour, "test_rooms": test_rooms, "source": source()}
        _add_header(file, about, stamp, kind="rooms", fingerprint=digest.hexdigest()[:16], **facts)


def load(path: str | Path) -> Shapes | Rooms:
    if source_stamp(path) is None:
        raise DamagedError(
            f"{path} is not a prepared dataset, or is cut short. "
            "Give the dataset's folder, or a file that `prepare` wrote."
        )
    with hdf5.reading(path):
        file = h5py.File(path, locking=False)
        if (version := file.attrs[VERSION_KEY]) > VERSION:
            raise InputError(
                f"{path} has format version {version}, and this zs3d_jax reads up to {VERSION}. "
                "Upgrade zs3d_jax, or prepare the data again."
            )
        text = file["header"][()]
        if file.attrs.get("header_checksum") not in (None, zlib.crc32(text)):  # Early files have none.
            raise ValueError("its header fails its checksum")
        header = json.loads(text)
        facts: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in header.items()}
        facts["source"] = SourceFiles(*facts["source"]) if facts.get("source") else None
        if facts.pop("kind") == "rooms":
            return Rooms(**facts, sizes=file["sizes"][:], class_counts=file["class_counts"][:], file=file)
        facts |= {key: file[key][:] for key in ("points", "labels", "is_test")}
        if "figures" in file:
            return Shapes(**facts, figures=file["figures"])
        file.close()
        return Shapes(**facts)


def source_stamp(path: str | Path) -> str | None:
    """The state of the source when the file was written; None unless it is a prepared file."""
    try:
        with hdf5.reading(path), h5py.File(path, locking=False) as file:
            return file.attrs.get("source_stamp", "") if VERSION_KEY in file.attrs else None
    except DamagedError:
        return None


def _add_arrays(group: h5py.Group, arrays: dict[str, np.ndarray], digest: Any) -> None:
    for key, array in arrays.items():
        group.create_dataset(key, data=array, fletcher32=True)
        digest.update(np.ascontiguousarray(array).data)


def _add_header(file: h5py.File, about: About, stamp: str, **facts: Any) -> None:
    described = {field.name: getattr(about, field.name) for field in dataclasses.fields(About)}
    file["header"] = text = json.dumps(described | facts)
    file.attrs.update(
        {VERSION_KEY: VERSION, "source_stamp": stamp, "header_checksum": zlib.crc32(text.encode())}
    )
