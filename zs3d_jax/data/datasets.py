"""Opens a dataset in any known layout, converting it once to a prepared file."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from zs3d_jax.data import store
from zs3d_jax.data.conversions import PURPOSE, converted
from zs3d_jax.data.holdout import seeded_share
from zs3d_jax.data.layouts import recognise
from zs3d_jax.data.layouts.convert import convert
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.io.code_digest import code_digest
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import cache_root
from zs3d_jax.io.namelists import read_entries
from zs3d_jax.io.names import name_key, some_names, suggestion
from zs3d_jax.io.outputs import atomic_path, check_output
from zs3d_jax.io.progress import log

TEST_SHARE = 0.2  # Of the rooms, where the data does not say which are for testing.


def open_dataset(path: str | Path, *, up_axis: str | None = None, units: str | None = None) -> Shapes | Rooms:
    """A prepared file, or a folder, which is converted into the cache unless it is there and unchanged."""
    path = _existing(path)
    if not path.is_dir():
        return _load_prepared(path, up_axis, units)
    folder, read = recognise(path)
    key = hashlib.sha256(repr((str(folder), up_axis or None, units or None)).encode()).hexdigest()[:16]
    name, stamp = f"{folder.name[:40]}-{key}.h5", _stamp(folder)
    return converted(name, stamp, lambda out: convert(read(folder), out, up_axis, units, stamp))


def prepare(
    source: str | Path, out: str | Path, *, up_axis: str | None = None, units: str | None = None
) -> Shapes | Rooms:
    """Converts `source` to the file `out`, which may replace only an earlier prepared file."""
    source, out = _existing(source), Path(out).expanduser()
    check_output(out, [source])
    if out.exists() and store.source_stamp(out) is None:
        raise InputError(f"{out} exists and is not a prepared dataset. Choose another name.")
    try:
        if source.is_dir():
            folder, read = recognise(source)
            convert(read(folder), out, up_axis, units)
        else:
            _load_prepared(source, up_axis, units)
            with atomic_path(out) as temporary:
                shutil.copyfile(source, temporary)
    except OSError as error:
        raise InputError(f"Cannot prepare {out}: {error}. Check the paths and the free space.") from None
    return store.load(out)


def summary(dataset: Shapes | Rooms) -> str:
    """A heading, and a table of the classes and their counts."""
    if isinstance(dataset, Shapes):
        heading = f"{len(dataset.ids):,} shapes of {dataset.points.shape[1]:,} points"
        columns = {
            title: np.bincount(dataset.labels[mask], minlength=len(dataset.classes))
            for title, mask in (("train", ~dataset.is_test), ("test", dataset.is_test))
        }
    else:
        points, rooms = dataset.sizes.sum(), len(dataset.ids)
        heading = (
            f"{rooms:,} room{'s' * (rooms != 1)}, {points:,} points "
            f"({points - dataset.class_counts.sum():,} without a label), "
            f"{'with' if dataset.has_colour else 'no'} colour"
        )
        columns = {
            "rooms": (dataset.class_counts > 0).sum(axis=0),
            "points": dataset.class_counts.sum(axis=0),
        }
    width = max(map(len, ("class", *dataset.classes)))
    lines = [f"{dataset.name}: {heading}, {len(dataset.classes)} classes"]
    lines.append("class".ljust(width) + "".join(f"{title:>13}" for title in columns))
    for name, *counts in zip(dataset.classes, *columns.values(), strict=True):
        lines.append(name.ljust(width) + "".join(f"{count:>13,}" for count in counts))
    return "\n".join([*lines, f"default split: {dataset.default_split or 'none'}"])


def places_of(ids: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The places, and each room's. ScanNet scans a place several times, and those scans must stay on one side."""
    places, place_of = np.unique(
        [re.sub(r"^(scene\d+)_\d+$", r"\1", name) for name in ids], return_inverse=True
    )
    return places.tolist(), place_of


def scored_rooms(rooms: Rooms, test_rooms_file: str | Path | None, test_area: int) -> np.ndarray:
    """(R,): the rooms in the given file, else in the data's own list, else in the area, else a fifth."""
    if test_rooms_file:
        return _named_rooms(rooms, read_entries(test_rooms_file), str(test_rooms_file))
    if rooms.test_rooms:
        return _named_rooms(rooms, list(rooms.test_rooms), "The data's test_rooms.txt")
    fix = "Name the test rooms in a file, one a line, and pass it as --test_rooms."
    areas = [int(match[1]) for name in rooms.ids if (match := re.match(r"Area_(\d+)_", name))]
    if len(areas) == len(rooms.ids):
        if test_area not in areas:
            raise InputError(f"{rooms.name} has no room in the test area, Area {test_area}. {fix}")
        return np.array(areas) == test_area
    places, place_of = places_of(rooms.ids)
    if len(places) < 2:
        raise InputError(f"{rooms.name} has one room, too few to both train and test. Add rooms. {fix}")
    is_test = seeded_share(places, np.zeros(len(places)), TEST_SHARE)[place_of]
    log.warning(
        "No test rooms are listed, so a fifth are held out: %s. %s",
        some_names(np.array(rooms.ids)[is_test].tolist()),
        fix,
    )
    return is_test


def _named_rooms(rooms: Rooms, names: list[str], where: str) -> np.ndarray:
    """Names may be typed as paths too: `Area_5/office_1`, `rooms/Area_5_office_1.npy`."""
    indices = {name_key(name): index for index, name in enumerate(rooms.ids)}
    indices |= {name: index for index, name in enumerate(rooms.ids)}
    is_test, unknown = np.zeros(len(rooms.ids), bool), []
    for name in names:
        parts = re.split(r"[/\\]", re.sub(r"\.[A-Za-z]{3}(\.gz)?$", "", name))
        spellings = (name, name_key(name), name_key("".join(parts[-2:])), name_key(parts[-1]))
        if found := [indices[spelling] for spelling in spellings if spelling in indices]:
            is_test[found[0]] = True
        else:
            unknown.append(name)
    if unknown:
        raise InputError(
            f"{where} names rooms that {rooms.name} does not have: {some_names(unknown)}"
            f"{suggestion(unknown[0], rooms.ids)}. Correct them. Its rooms: {some_names(list(rooms.ids))}."
        )
    return is_test


def _existing(path: str | Path) -> Path:
    if not str(path) or not Path(path).expanduser().exists():
        raise InputError(f"There is no data at {str(path)!r}. Give a dataset's folder or a prepared file.")
    return Path(path).expanduser().resolve()


def _load_prepared(path: Path, up_axis: str | None, units: str | None) -> Shapes | Rooms:
    dataset = store.load(path)
    if up_axis not in (None, "", "z") or units not in (None, "", "m"):
        log.warning("%s is already z up and in metres, so --up_axis and --units do not apply to it.", path)
    return dataset


def _stamp(folder: Path) -> str:
    """Changes with the code that converts, and with the name, size or time of any visible file."""
    digest = hashlib.sha256(code_digest(__name__).encode())
    visited = {os.path.realpath(cache_root() / PURPOSE)}
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            digest.update(os.fsencode(real))
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in sorted(Path(parent, name) for name in files if not name.startswith(".")):
            if path.exists():
                status = path.stat()
                digest.update(repr((str(path), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
