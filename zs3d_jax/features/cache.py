"""Costly results, kept on disk by what they were computed from."""

import contextlib
import functools
import hashlib
import io
import sqlite3
import time
from collections.abc import Iterator, Sequence

import numpy as np

from zs3d_jax.io.locations import cache_folder
from zs3d_jax.io.progress import log

MAX_BYTES = 2**29  # Of each cache: some 30,000 shapes with their thumbnails.
BUSY_SECONDS = 30  # How long to wait while another process writes.

Arrays = dict[str, np.ndarray]


def content_key(*parts: str | bytes | np.ndarray | None) -> str:
    """A digest that differs whenever any part does."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()


class Cache:
    """Named arrays by key. Past `max_bytes`, those unused for longest go. A cache that fails is only slower."""

    def __init__(self, name: str, max_bytes: int = MAX_BYTES) -> None:
        self.name, self.max_bytes = name, max_bytes

    def get(self, keys: Sequence[str]) -> dict[str, Arrays]:
        """The entries that are there."""
        found = {}
        with contextlib.suppress(_UnusableError), self._open() as database:
            for key in keys:
                for (packed,) in database.execute("SELECT arrays FROM entries WHERE key = ?", (key,)):
                    found[key] = dict(np.load(io.BytesIO(packed)))
            database.executemany("UPDATE uses SET time = ? WHERE key = ?", [(time.time(), k) for k in found])
        return found

    def put(self, key: str, arrays: Arrays) -> None:
        packed = io.BytesIO()
        np.savez(packed, allow_pickle=False, **arrays)
        with contextlib.suppress(_UnusableError), self._open() as database:
            database.execute("REPLACE INTO entries VALUES (?, ?)", (key, packed.getvalue()))
            database.execute("REPLACE INTO uses VALUES (?, ?, ?)", (key, time.time(), packed.tell()))
            if database.execute("SELECT sum(size) FROM uses").fetchone()[0] > self.max_bytes:
                # A tenth more than needed goes, so that the next entries need no sort.
                stale = database.execute(_OLDEST, (0.9 * self.max_bytes,)).fetchall()
                for table in ("entries", "uses"):
                    database.executemany(f"DELETE FROM {table} WHERE key = ?", stale)

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            path = cache_folder("embeddings") / f"{self.name}.sqlite"
            with contextlib.closing(sqlite3.connect(path, timeout=BUSY_SECONDS)) as database, database:
                database.executescript(_TABLES)
                yield database
        except (OSError, sqlite3.Error) as error:
            _warn_once(self.name, str(error))
            raise _UnusableError from error


class _UnusableError(Exception):
    pass


# Times of use have a table of their own, so that reading an entry does not rewrite its arrays.
_TABLES = """
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, arrays BLOB);
CREATE TABLE IF NOT EXISTS uses (key TEXT PRIMARY KEY, time REAL, size INTEGER);
"""
_OLDEST = """
SELECT key FROM (SELECT key, sum(size) OVER (ORDER BY time DESC, rowid DESC) AS newer FROM uses) WHERE newer > ?
"""


@functools.cache
def _warn_once(name: str, cause: str) -> None:
    log.warning(
        "The cache of %s is not used (%s). Delete embeddings/%s.sqlite under $ZS3D_CACHE, "
        "or set that to a folder that you can write to.",
        name,
        cause,
        name,
    )
