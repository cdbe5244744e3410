"""What a layout's reader returns, and what all readers need."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import is_cloud_file
from zs3d_jax.data.store import About
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_entries

# Text files in a dataset's folder that are not clouds.
NOTES = re.compile(r"(readme|licen[cs]e|notes?|classes|(test|train)_rooms)\b", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class ShapeSource:
    about: About
    ids: Sequence[str]
    labels: np.ndarray
    is_test: np.ndarray
    shapes: Sequence[Path] | np.ndarray  # a file each, or (M, P, 3)
    up_axis: str


@dataclasses.dataclass(frozen=True)
class RoomSource:
    about: About
    rooms: Mapping[str, Callable[[], Cloud]]  # labels index `about.classes`, or are -1
    test_rooms: Sequence[str]
    files: Mapping[str, Sequence[Path]]  # what each room is read from
    class_list: Path | None = None


def entries(folder: Path) -> list[Path]:
    return matching(folder, "*")


def matching(folder: Path, pattern: str) -> list[Path]:
    """In numeric order, without what operating systems and archivers leave behind."""
    return numeric_order(
        path
        for path in folder.glob(pattern)
        if not any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
    )


def numeric_order(paths: Iterable[Path]) -> list[Path]:
    """`b2` before `b10`."""
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)), path))


def cloud_files(folder: Path) -> list[Path]:
    return [
        path
        for path in entries(folder)
        if not NOTES.match(path.name) and is_cloud_file(path) and path.is_file()
    ]


def stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def own_test_rooms(folder: Path, otherwise: Sequence[str] = ()) -> Sequence[str]:
    listed = folder / "test_rooms.txt"
    return read_entries(listed) if listed.exists() else otherwise


def listed_files(listing: Path) -> list[Path]:
    """The files that a list names, beside it: the folders in its entries are those of its maker's machine."""
    paths = [listing.with_name(re.split(r"[/\\]", name.rstrip("/\\"))[-1]) for name in read_entries(listing)]
    if missing := [path.name for path in paths if not path.exists()]:
        raise InputError(f"{listing} lists files that are not beside it: {', '.join(missing)}. Restore them.")
    return paths


@contextlib.contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, locking=False) as file:
            yield file
    except (OSError, KeyError) as error:
        raise InputError(f"Cannot read `data` and `label` from {path}: {error}. Download it again.") from None


def load_array(path: Path, columns: int, rows: int | None = None) -> np.ndarray:
    """(N, columns) numbers from an NPY file, which is never unpickled."""
    try:
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as a plain array: {error}. Save it again.") from None
    array = array[:, None] if array.ndim == 1 else array
    if array.dtype.kind not in "iuf" or array.shape[1:] != (columns,) or rows not in (None, len(array)):
        wanted = f"{'N' if rows is None else rows} x {columns}"
        raise InputError(f"{path} holds {array.dtype} of shape {array.shape}. Save it as {wanted} numbers.")
    return np.array(array)


def index_labels(labels: np.ndarray, known: Iterable[int], where: str | Path, fix: str) -> np.ndarray:
    """Each label's position in `known`, which is sorted. A negative label is no label, -1."""
    labels, known = np.ravel(labels), list(known)
    if len(stray := np.setdiff1d(labels[~(labels < 0)], known)):
        raise InputError(f"{where} has labels without a class name: {stray[:10].tolist()}. {fix}")
    return np.where(labels < 0, -1, np.searchsorted(known, labels))
