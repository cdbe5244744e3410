"""Takes the digests of a dataset's own files while it is converted."""

import contextlib
import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.linked import located, recorded_links
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.data.store import SourceFiles
from zs3d_jax.io.cache import content_key, file_digest

# The linked files that hold geometry. Materials and images are left out: a later reader may find more of them.
GEOMETRY_ENDINGS = (".bin", ".usd", ".usda", ".usdc", ".usdz")


def found_files(named: Sequence[tuple[Path, str]]) -> set[Path]:
    """The files behind what `recorded_links` gave."""
    found = set()
    for anchor, name in named:
        with contextlib.suppress(FormatError):  # The reading did without it.
            found.add(located(anchor, name)[1])
    return found


class Digests:
    def __init__(self, facts: Sequence[Any], watched: Sequence[Path]) -> None:
        """`facts` are what defines the dataset besides its files. Of the `watched` paths, only the times are kept."""
        self._facts, self._paths = json.dumps(facts), list(watched)
        self._items: dict[str, tuple[str, int]] = {}
        self._file_digest = functools.cache(file_digest)  # Rooms may share a file.

    def read(self, name: str, files: Sequence[Path], read: Callable[[], Cloud]) -> Cloud:
        """Calls `read`, which reads one item from these files, and keeps their digest."""
        with recorded_links() as named:
            cloud = read()
        files = [*files, *(path for path in found_files(named) if path.suffix.lower() in GEOMETRY_ENDINGS)]
        self._items[name] = content_key(name, *sorted(map(self._file_digest, files))), len(cloud.xyz)
        self._paths += files
        return cloud

    def source(self, with_rooms: bool) -> SourceFiles:
        digest = content_key(self._facts, *sorted(digest for digest, _ in self._items.values()))
        times = [int(path.stat().st_mtime) for path in self._paths] or [0]
        return SourceFiles(digest, min(times), max(times), self._items if with_rooms else {})
