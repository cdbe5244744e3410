"""Save replaces or deletes only what it wrote. Of any other file in its way, it keeps a copy."""

import contextlib
import dataclasses
import itertools
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from zs3d_jax.io.cache import file_digest
from zs3d_jax.io.outputs import atomic_path
from zs3d_jax.io.progress import log

REPLACED = "replaced"  # In the edits folder: where those copies go.


@dataclasses.dataclass(frozen=True)
class OwnFiles:
    folder: Path  # The edits folder.
    digests: dict[str, str]  # Of each file as it was written, by `_key`.

    def is_ours(self, path: Path) -> bool:
        return self._key(path) in self.digests and self.digests[self._key(path)] == file_digest(path)

    def adopt(self, paths: Iterable[Path]) -> None:
        self.digests.update((self._key(path), file_digest(path)) for path in paths)

    def disown(self, path: Path) -> None:
        self.digests.pop(self._key(path), None)

    @contextlib.contextmanager
    def replacing(self, *paths: Path) -> Iterator[None]:
        """Around the writing of these files."""
        copies = {path: self._copy(path) for path in paths if path.is_file() and not self.is_ours(path)}
        yield
        self.adopt(filter(Path.is_file, paths))
        for path, copy in copies.items():
            if self.digests[self._key(path)] == file_digest(copy):
                _delete(copy, self.folder)
            else:
                log.warning("The earlier %s may hold more than was saved, so it is kept as %s.", path, copy)

    def delete_others(self, folder: Path, wanted: Iterable[Path]) -> None:
        """Deletes our files below `folder`, but for the `wanted` ones."""
        for path in set(filter(Path.is_file, folder.rglob("*"))) - set(wanted):
            if self.is_ours(path):
                _delete(path, self.folder)
                self.disown(path)

    def _copy(self, path: Path) -> Path:
        free = (self.folder / REPLACED / str(number) / path.name for number in itertools.count(1))
        copy = next(one for one in free if not one.exists())
        with atomic_path(copy) as temporary:
            shutil.copyfile(path, temporary)
        return copy

    def _key(self, path: Path) -> str:
        """The same after the outputs and their edits folder have moved."""
        is_inside = path.is_relative_to(self.folder)
        return path.relative_to(self.folder).as_posix() if is_inside else f"../{path.name}"


def _delete(path: Path, top: Path) -> None:
    """With the folders below `top` that this leaves empty."""
    path.unlink()
    with contextlib.suppress(OSError):
        for folder in path.relative_to(top).parents[:-1]:
            (top / folder).rmdir()
