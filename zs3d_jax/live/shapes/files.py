"""The files of a folder of shapes, each known by its content."""

import contextlib
import dataclasses
from collections.abc import Container, Iterable
from pathlib import Path

from zs3d_jax.io.cache import file_digest
from zs3d_jax.io.errors import InputError
from zs3d_jax.live.format_1 import Place


@dataclasses.dataclass(frozen=True)
class ShapeFiles:
    root: Path
    _read: dict[Path, tuple[tuple[int, ...], str]] = dataclasses.field(default_factory=dict)

    def digest(self, path: Path) -> str:
        """Of the file when it was first read, since the model's sample is from then too."""
        if path not in self._read:
            self._read[path] = _stamp(path), file_digest(path)
        return self._read[path][1]

    def place(self, path: Path) -> Place:
        return path.relative_to(self.root).as_posix(), self.digest(path)

    def digests(self, paths: Iterable[Path]) -> dict[str, str]:
        places = []
        for path in paths:
            with contextlib.suppress(OSError):  # Reading it as a shape reports that.
                places.append(self.place(path))
        return dict(places)

    def is_intact(self, place: Place) -> bool:
        """Another folder may have other shapes under the same file names."""
        return (self.root / place[0]).is_file() and self.digest(self.root / place[0]) == place[1]

    def check_unchanged(self, used: Container[Path]) -> None:
        for path, (stamp, digest) in self._read.items():
            if path in used and not (
                path.is_file() and (_stamp(path) == stamp or file_digest(path) == digest)
            ):
                raise InputError(
                    f"{path} has changed or gone since it was read, so nothing was saved. Your edits are kept: "
                    "run the same command again, and save."
                )


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
