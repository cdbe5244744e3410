"""The cache of datasets converted from their folders. A damaged conversion is made again."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from zs3d_jax.data import store
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.io.errors import DamagedError, ReadError, WriteError
from zs3d_jax.io.locations import cache_folder, cache_root, scratch_folder
from zs3d_jax.io.outputs import write_error
from zs3d_jax.io.progress import log

PURPOSE = "datasets"  # The folder within the cache.

Convert = Callable[[Path], None]


def converted(name: str, stamp: str, convert: Convert) -> Shapes | Rooms:
    """The cache's file `name` if it bears `stamp`; otherwise what `convert(path)` writes, with that stamp."""
    dataset = _current(cache_root() / PURPOSE / name, stamp) or _convert(name, stamp, convert, reuse=True)
    remake = _Remake(dataset, name, lambda: _convert(name, stamp, convert, reuse=False))
    return (_CachedShapes if isinstance(dataset, Shapes) else _CachedRooms)(**vars(dataset), remake=remake)


def _current(path: Path, stamp: str) -> Shapes | Rooms | None:
    with contextlib.suppress(DamagedError, ReadError):
        if store.source_stamp(path) == stamp:
            return store.load(path)
    return None


def _convert(name: str, stamp: str, convert: Convert, reuse: bool) -> Shapes | Rooms:
    path = cache_folder(PURPOSE) / name
    try:
        with _locked(path):
            if reuse and (dataset := _current(path, stamp)):  # Made by the process that held the lock.
                return dataset
            convert(path)
            return store.load(path)
    except WriteError:
        path = scratch_folder(PURPOSE, f"it did not take {name}") / name
        convert(path)
        return store.load(path)


def _locked(path: Path) -> contextlib.AbstractContextManager:
    try:
        return FileLock(path.with_suffix(".lock")).acquire()
    except OSError as error:
        raise write_error(path, error) from None


@dataclasses.dataclass(eq=False)
class _Remake:
    """Converts a dataset again, once. Its items are read lazily, so damage may show long after it was opened."""

    damaged: Shapes | Rooms
    name: str
    convert_again: Callable[[], Shapes | Rooms]
    made: Any = None
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)

    def get(self) -> Any:
        with self.lock:
            if self.made is None:
                log.warning("The cached %s is damaged, and is made again.", self.name)
                self.made = self.convert_again()
        if self.made.fingerprint != self.damaged.fingerprint:
            raise DamagedError(
                f"{self.damaged.name} changed while it was in use. Repeat the command."
            ) from None
        return self.made


@dataclasses.dataclass(frozen=True, eq=False)
class _CachedRooms(Rooms):
    remake: _Remake = dataclasses.field(repr=False, kw_only=True)

    def read(self, index: int) -> Cloud:
        try:
            return super().read(index)
        except DamagedError:
            return self.remake.get().read(index)


@dataclasses.dataclass(frozen=True, eq=False)
class _CachedShapes(Shapes):
    remake: _Remake = dataclasses.field(repr=False, kw_only=True)

    def figure(self, index: int) -> Cloud:
        try:
            return super().figure(index)
        except DamagedError:
            return self.remake.get().figure(index)
