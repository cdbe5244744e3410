"""Output files appear whole or not at all, and never take an input's place."""

import contextlib
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from zs3d_jax.io.errors import InputError


def check_output(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuses, before any work is done, a path that is a folder or one of the inputs."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input, and writing would replace it. Choose another name.")


@contextlib.contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yields a temporary path with the same ending, which becomes `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary
        with open(temporary, "rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
