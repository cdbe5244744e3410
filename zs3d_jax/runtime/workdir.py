"""A run's folder, local or on `gs://`: its files, its stages and its lock."""

import contextlib
import dataclasses
import json
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from etils import epath

from zs3d_jax.io.errors import DamagedError, InputError, ReadError
from zs3d_jax.io.outputs import atomic_path, lock_folder

LEASE_SECONDS = 60  # A bucket's lease that has not been renewed for this long has lapsed.


@contextlib.contextmanager
def reading(path: epath.Path) -> Iterator[None]:
    """Turns a failure of the storage into `ReadError`."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A bucket's client has errors of its own, which are not OSErrors.
        raise ReadError.of(path, error) from None


def exists(path: epath.Path) -> bool:
    """Raises `ReadError` where `path.exists()` would take a failing disk for an absent file."""
    with reading(path), contextlib.suppress(FileNotFoundError, NotADirectoryError):
        return path.exists() or bool(path.stat())
    return False


@dataclasses.dataclass(frozen=True)
class Workdir:
    path: epath.Path

    @classmethod
    def at(cls, location: str | os.PathLike) -> "Workdir":
        text = os.fspath(location)
        return cls(epath.Path(text if "://" in text else os.path.abspath(os.path.expanduser(text))))

    @property
    def is_remote(self) -> bool:
        return "://" in os.fspath(self.path)

    def has(self, name: str) -> bool:
        return exists(self.path / name)

    def write(self, name: str, content: bytes) -> None:
        if self.is_remote:  # An object store shows a file only once it is whole.
            (self.path / name).write_bytes(content)
            return
        with atomic_path(os.fspath(self.path / name)) as temporary:
            temporary.write_bytes(content)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, (json.dumps(value, indent=1, allow_nan=False) + "\n").encode())

    def read(self, name: str) -> bytes:
        if not self.has(name):
            raise DamagedError(f"{self.path / name} is missing. Copy the run again, or retrain.")
        with reading(self.path / name):
            return (self.path / name).read_bytes()

    def read_json(self, name: str) -> Any:
        content = self.read(name)
        try:
            return json.loads(content)
        except ValueError as error:
            raise DamagedError(
                f"{self.path / name} is damaged ({error}). Copy the run again, or retrain."
            ) from None

    def locked(self) -> contextlib.AbstractContextManager:
        """Refuses a second run. A killed run's lock lapses: at once, or on a bucket within a minute."""
        busy = InputError(f"{self.path} is in use by another run. Wait for it, or choose another --workdir.")
        return self._lease(busy) if self.is_remote else lock_folder(Path(self.path), busy)

    @contextlib.contextmanager
    def _lease(self, busy: InputError) -> Iterator[None]:
        """A bucket has no locks, so the holder keeps rewriting a file with the time."""
        self.path.mkdir(parents=True, exist_ok=True)
        if self.has(".lease") and time.time() - self.read_json(".lease") < LEASE_SECONDS:
            raise busy
        done = threading.Event()

        def renew() -> None:
            while not done.wait(LEASE_SECONDS / 4):
                with contextlib.suppress(Exception):  # One failed renewal must not end the later ones.
                    self.write_json(".lease", time.time())

        self.write_json(".lease", time.time())
        renewer = threading.Thread(target=renew, daemon=True)
        renewer.start()
        try:
            yield
        finally:
            done.set()
            renewer.join()
            (self.path / ".lease").unlink(missing_ok=True)
