"""Output files appear whole or not at all, and never take an input's place."""

import contextlib
import errno
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from zs3d_jax.io.errors import InputError, WriteError
from zs3d_jax.io.locations import try_writing

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # A full disk, a quota, a limit on a file's size.
PARTIAL = ".zs3d-partial-"


def check_ending(path: str | Path, content: str, endings: Sequence[str]) -> None:
    if Path(path).suffix.lower() not in endings:
        choices = " or ".join(filter(None, [", ".join(endings[:-1]), endings[-1]]))
        raise InputError(f"Cannot write {content} to {path}. Give a name that ends in {choices}.")


def check_output(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuses, before any work is done, a path that is an input or cannot be written. Creates nothing."""
    path = Path(path).expanduser()
    target = Path(os.path.realpath(path))  # Where `new/../name` will lead, once `new` has been made.
    with _explained(path):
        if target.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if target.exists():
            sources = map(os.path.expanduser, inputs)
            if any(os.path.exists(source) and target.samefile(source) for source in sources):
                raise InputError(f"{path} is an input, and writing would replace it. Choose another name.")
            if not target.is_file():
                raise InputError(f"{path} is a device or a pipe. Name a file to write.")
            if not path.exists():  # Other checks on what may be replaced would not see the file.
                raise InputError(
                    f"{path} leads through a missing folder to {target}, and would replace it. "
                    "Choose another name."
                )
        try_writing(next(folder for folder in path.absolute().parents if os.path.lexists(folder)))


@contextlib.contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yields a temporary path with the same ending, which becomes `path` if the block succeeds.

    A block that fails on a full disk raises `WriteError`, whatever its own error was.
    """
    path = Path(path).expanduser()
    lock = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:12]}.lock")
    temporary = path.with_name(f"{lock.stem}-{path.name[-40:]}")  # `path` may be as long as a name can be.
    with contextlib.ExitStack() as cleanup:
        with _explained(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            _remove_abandoned(path.parent)
            cleanup.callback(_remove, temporary, lock)
            cleanup.enter_context(FileLock(lock))
        try:
            yield temporary
        except Exception as error:
            if full := _lack_of_space(error, temporary):
                raise write_error(path, full) from None
            raise
        with _explained(path):
            _check_room(temporary)  # np.save is silent if its last few bytes do not fit.
            _sync(temporary)
            temporary.replace(path)


def write_text(path: str | Path, text: str) -> None:
    """As UTF-8. A byte of a file's name that is not UTF-8 becomes `?`."""
    write_bytes(path, text.encode(errors="replace"))


def write_bytes(path: str | Path, content: bytes) -> None:
    with atomic_path(path) as temporary, _explained(Path(path)):
        temporary.write_bytes(content)


def lock_folder(folder: Path, busy: InputError) -> contextlib.AbstractContextManager:
    """Makes the folder and locks it, or raises `busy`. The system frees the lock if its holder is killed."""
    with _explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            return FileLock(folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise busy from None


def write_error(path: str | os.PathLike, error: OSError) -> WriteError:
    if error.errno in NO_SPACE:
        return WriteError(
            f"Cannot write {path}: there is no space for it ({error.strerror}). "
            "Free some space, or choose another place."
        )
    return WriteError(f"Cannot write {path}: {error.strerror or error}. Choose another place.")


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise write_error(path, error) from None


def _lack_of_space(error: Exception, temporary: Path) -> OSError | None:
    """numpy, lazrs and others drop the system's reason for a failed write, so one more write asks for it."""
    if isinstance(error, OSError) and error.errno in NO_SPACE:
        return error
    try:
        _check_room(temporary)
    except OSError as again:
        return again if again.errno in NO_SPACE else None
    return None


def _check_room(path: Path) -> None:
    """Raises the system's error if the file could not grow, as after a write that was cut short."""
    with open(path, "rb+") as file:
        size = file.seek(0, os.SEEK_END)
        file.write(b"\0")
        file.flush()
        file.truncate(size)


def _sync(path: Path) -> None:
    """Without this, a power cut soon after the rename can leave an empty file in the old one's place."""
    with open(path, "rb+") as file:
        try:
            os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):  # Some network disks lack it.
                raise


def _remove_abandoned(folder: Path) -> None:
    """A writer locks a file beside its partial one, and the system frees that lock if the writer is killed."""
    for lock in folder.glob(f"{PARTIAL}{'?' * 12}.lock"):
        with contextlib.suppress(OSError):  # It is in use (Timeout is an OSError), or another user's.
            with FileLock(lock, timeout=0):
                _remove(*folder.glob(f"{lock.stem}-*"))
            _remove(lock)


def _remove(*paths: Path) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()
