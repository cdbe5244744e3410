"""The failures that reach a user as one message, without a traceback."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command exits with status 2."""


class WriteError(InputError):
    """A file could not be written, as on a full or read-only disk. What was at its path is intact."""


class DownloadError(InputError):
    """A model, a dataset or word vectors could not be fetched."""


class DamagedError(InputError):
    """A stored file was read, and its content is wrong."""


class ReadError(InputError):
    """A stored file could not be read, which says nothing about its content."""

    @classmethod
    def of(cls, path: object, error: BaseException) -> "ReadError":
        return cls(
            f"Cannot read {path}: {brief(error)}. Nothing was changed. "
            "Check the disk, the connection and the permissions, then try again."
        )


class RunStoppedError(RuntimeError):
    """Training stopped early and its checkpoints are intact."""

    def __init__(self, message: str, exit_status: int = 1) -> None:
        super().__init__(message)
        self.exit_status = exit_status


class CheckFailedError(RuntimeError):
    """The input was fine, and a result is not what it must be. The command exits with status 1."""


def with_name(path: str | Path, error: Exception) -> str:
    """The error's message, which names the file."""
    return str(error) if Path(path).name in str(error) else f"{path}: {error}"


@contextlib.contextmanager
def naming_file(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(with_name(path, error)) from None


def system_code(error: BaseException) -> int:
    """The `errno` behind an error, or 0. HDF5 and TensorStore only quote it, deep in their messages."""
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return error.errno
    quoted = re.search(r"(?:errno = |os_error_code=')(\d+)", str(error))
    return int(quoted[1]) if quoted else 0


def brief(error: BaseException) -> str:
    """The system's reason if there is one, or else the start of a message that may run to many lines."""
    code = system_code(error)
    text = os.strerror(code) if code > 0 else str(error).strip() or type(error).__name__
    return text.splitlines()[0][:200].rstrip(".")
