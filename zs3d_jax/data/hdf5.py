"""HDF5 files on disks that fill up or fail."""

import contextlib
import errno
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py

from zs3d_jax.io.errors import DamagedError, InputError, ReadError, brief, system_code
from zs3d_jax.io.outputs import atomic_path, write_error


@contextlib.contextmanager
def writing(path: str | Path) -> Iterator[tuple[h5py.File, Callable[[], None]]]:
    """Yields a new file, and a function that raises `WriteError` if any write so far has failed."""
    with atomic_path(path) as temporary, _DeferringFile(temporary, "w+") as raw:

        def check_written() -> None:
            if raw.error:
                raise write_error(path, raw.error)

        try:
            # From version 1.10 the format has checksums on its own indexes.
            with h5py.File(raw, "w", libver=("v110", "v110")) as file:
                yield file, check_written
        finally:
            check_written()


@contextlib.contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Tells a read that the system refused, `ReadError`, from content that is wrong or absent, `DamagedError`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        if system_code(error) not in (0, errno.ENOENT, errno.ENOTDIR, errno.EISDIR):
            raise ReadError.of(path, error) from None
        raise DamagedError(f"{path} is damaged ({brief(error)}). Prepare the data again.") from None


class _DeferringFile(io.FileIO):
    """Keeps a failed write from HDF5, which would retry it for every open object and then crash."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        rest = memoryview(content).cast("B")
        size = len(rest)
        with self._deferred():
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        with self._deferred():
            super().truncate(size)
        return size or 0

    @contextlib.contextmanager
    def _deferred(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Not the error itself, whose traceback would keep HDF5's buffer alive.
            self.error = self.error or OSError(error.errno, error.strerror)
