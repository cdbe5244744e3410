"""Arrays kept on disk between runs. Damaged entries are made again, and an unwritable cache is done without."""

import contextlib
import hashlib
import io
import os
import uuid
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from zs3d_jax.io.locations import cache_root
from zs3d_jax.io.npz import npz_arrays

Arrays = dict[str, np.ndarray]

MAX_BYTES = 8 * 2**30  # For each purpose. 8 GB holds about 200 million thinned points.
BLOCK_BYTES = 4096  # The least that a file takes on most disks.
# Trimming lists the whole folder, so it is done only each time this share of the cap has been written.
TRIM_SHARE = 1 / 16

_written_since_trim: dict[Path, int] = {}


def content_key(*parts: np.ndarray | bytes | str | float | None) -> str:
    """A key that changes with any part's values, shape or type. A cache's key includes a `code_digest`."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, str | bytes | None):
            digest.update(repr(part).encode())
        else:
            array = np.asarray(part)
            if array.dtype.hasobject:
                raise TypeError(f"A {type(part).__name__} of Python objects has no stable key.")
            digest.update(repr((array.dtype.str, array.shape)).encode())
            digest.update(array.ravel().view(np.uint8).data)
    return digest.hexdigest()[:32]


def file_digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cached_arrays(purpose: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute()` gave for this key, now or in an earlier run."""
    if (arrays := load_arrays(purpose, key)) is None:
        arrays = {name: np.asarray(array) for name, array in compute().items()}
        store_arrays(purpose, key, arrays)
    return arrays


def load_arrays(purpose: str, key: str) -> Arrays | None:
    """None if the entry is absent, damaged or unreadable."""
    path = _entry(purpose, key)
    try:
        content = path.read_bytes()
    except OSError:
        return None
    archive, checksum = content[:-4], content[-4:]
    if not archive or _checksum(archive) != checksum:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # The time of last use decides what is trimmed.
    return npz_arrays(archive)


def store_arrays(purpose: str, key: str, arrays: Mapping[str, np.ndarray]) -> None:
    """Keeps the arrays if the cache can be written. Safe from several threads and processes."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    archive, path = buffer.getvalue(), _entry(purpose, key)
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(archive + _checksum(archive))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        written = _written_since_trim.get(path.parent, MAX_BYTES) + max(len(archive), BLOCK_BYTES)
        is_due = written >= MAX_BYTES * TRIM_SHARE  # Always true of a process's first entry.
        _written_since_trim[path.parent] = 0 if is_due else written
        if is_due:
            trim(path.parent, MAX_BYTES, (".arrays", ".partial"))


def _entry(purpose: str, key: str) -> Path:
    return cache_root() / purpose / f"{content_key(key)}.arrays"


def _checksum(content: bytes) -> bytes:
    """An npz file's own checksums cover neither its index nor an array that is read only in part."""
    return zlib.crc32(content).to_bytes(4, "little")


def trim(folder: Path, max_bytes: int, endings: tuple[str, ...]) -> None:
    """Deletes the least recently used entries, leaving room for what is written before the next trim."""
    entries = []
    for entry in os.scandir(folder):
        if entry.name.endswith(endings):
            with contextlib.suppress(FileNotFoundError):  # Another process may be trimming too.
                status = entry.stat()
                used = max(status.st_mtime_ns, status.st_atime_ns)  # JAX does not mark what it reads.
                entries.append((used, max(status.st_size, BLOCK_BYTES), entry.path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > max_bytes * (1 - TRIM_SHARE):
            Path(path).unlink(missing_ok=True)
