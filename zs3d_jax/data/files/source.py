"""Opens an input within the limits, and puts its name on whatever goes wrong."""

import contextlib
import errno
import gzip
import importlib.util
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from zs3d_jax.io.errors import InputError

# The limits of docs/files.md, which keep a damaged or hostile file from using up the memory or the disk.
MAX_POINTS = 200_000_000
MAX_DECOMPRESSED_BYTES = 8 * 2**30
# Real clouds shrink by less than 30 times, so a large file that grows by more need not be unpacked.
MAX_EXPANSION = 200
ALWAYS_DECOMPRESSED_BYTES = 256 * 2**20  # Any file may grow to this, however small it is.
MAX_HEADER_BYTES = 2**20


class FormatError(Exception):
    """The cause and the fix, as words that follow the file's name."""


def damaged(cause: str) -> FormatError:
    return FormatError(f"{cause}. Copy or export it again.")


def misnamed(cause: str) -> FormatError:
    return FormatError(f"{cause}. Give it the ending of its real format.")


def unsupported(feature: str, fix: str) -> FormatError:
    return FormatError(f"{feature}, which is not supported. {fix}")


def check_extra(kind: str, extra: str, module: str) -> None:
    if not importlib.util.find_spec(module):
        raise FormatError(f"is {kind}, which needs the extra `{extra}`: pip install 'zs3d_jax[{extra}]'.")


def format_of(path: Path) -> str:
    """The ending in lower case, apart from any `.gz`. `.bin` says nothing, so COLMAP's file goes by its name."""
    name = path.name.lower().removesuffix(".gz")
    return "points3D.bin" if name == "points3d.bin" else Path(name).suffix


@contextlib.contextmanager
def open_source(path: Path) -> Iterator[IO[bytes]]:
    """Yields the content as a file on disk, so that readers can check its size before they allocate."""
    try:
        with _decompressed(path) if path.suffix.lower() == ".gz" else open(path, "rb") as file:
            if not bytes_left(file):
                raise damaged("is empty")
            yield file
    except FormatError as error:
        raise InputError(f"{path} {error}") from None
    except (InputError, ImportError, MemoryError):
        raise
    except BaseException as error:
        # Parsers report damage with any exception at all, and those in Rust with one that is not an Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EIO):
            raise InputError(f"Cannot read or unpack {path}: {error.strerror}. Check the disk.") from None
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"Cannot open {error.filename}: {error.strerror}. Check the path.") from None
        detail = str(error).partition("\n")[0].partition("; use `usecols`")[0][:200] or type(error).__name__
        raise InputError(
            f"{path} is damaged, cut short or not what its ending says ({detail}). Copy or export it again."
        ) from error


@contextlib.contextmanager
def _decompressed(path: Path) -> Iterator[IO[bytes]]:
    size = path.stat().st_size
    # Some readers open the file again by name, which Windows forbids for a NamedTemporaryFile.
    with (
        gzip.open(path) as packed,
        tempfile.TemporaryDirectory() as folder,
        open(Path(folder) / path.stem, "w+b") as unpacked,
    ):
        while block := packed.read(2**20):
            check_expansion(size, unpacked.tell() + len(block))
            unpacked.write(block)
        unpacked.seek(0)
        yield unpacked


def check_expansion(
    packed_bytes: int, unpacked_bytes: int, fix: str = "If it is sound, decompress it yourself."
) -> None:
    limit = min(MAX_DECOMPRESSED_BYTES, max(ALWAYS_DECOMPRESSED_BYTES, MAX_EXPANSION * packed_bytes))
    if unpacked_bytes > limit:
        raise FormatError(f"decompresses to over {limit >> 20:,} MB, the limit for a file of its size. {fix}")


def bytes_left(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def check_limit(count: int, what: str = "points", limit: int = 0) -> None:
    if not 0 <= count <= (limit := limit or MAX_POINTS):
        raise FormatError(
            f"claims {count:,} {what}; the limit is {limit:,}. If it is sound, thin or split it."
        )


def check_promise(count: int, room: int, what: str = "points", limit: int = 0) -> None:
    """Refuses a header's `count` that is over the limit, or over the `room` that the file has."""
    check_limit(count, what, limit)
    if count > room:
        raise damaged(f"is cut short: its header promises {count:,} {what}, more than it holds")
