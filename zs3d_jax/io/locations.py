"""Where the project's own files and its cache are."""

import functools
import os
import tempfile
import uuid
from pathlib import Path

from zs3d_jax.io.progress import log


def shipped(folder: str) -> Path:
    """`splits`, `hints`, `launch/flags` or `launch/grids`: inside an installed package, else the checkout."""
    package = Path(__file__).parents[1]
    installed = package / "shipped"
    return (installed if installed.is_dir() else package.parent) / folder


def cache_root() -> Path:
    """`$ZS3D_CACHE`, whose contents can always be made again. It may be absent or read-only."""
    return Path(os.path.expanduser(os.environ.get("ZS3D_CACHE") or "~/.cache/zs3d_jax"))


def cache_folder(purpose: str) -> Path:
    """A folder that can be written: in the cache, or else one that lasts only as long as this process."""
    folder = cache_root() / purpose
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try_writing(folder)
    except OSError as error:
        return scratch_folder(purpose, error.strerror or str(error))
    return folder


def scratch_folder(purpose: str, cause: str) -> Path:
    """Stands in for the cache, which `cause` keeps from being written."""
    folder = Path(_scratch(cache_root(), cause).name) / purpose
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def try_writing(folder: Path) -> None:
    """Raises the OSError that writing there would. Permission bits say nothing of a full or read-only disk."""
    # Not `tempfile`, which on Windows takes a denied folder for a name in use, and tries two billion others.
    probe = folder / f".{uuid.uuid4().hex}.partial"
    file = open(probe, "xb", buffering=0)  # noqa: SIM115
    try:
        with file:
            file.write(b"\0")
    finally:
        probe.unlink(missing_ok=True)


@functools.cache
def _scratch(root: Path, cause: str) -> tempfile.TemporaryDirectory:
    log.warning("The cache %s cannot be written (%s), so it is done without. Set $ZS3D_CACHE.", root, cause)
    return tempfile.TemporaryDirectory(prefix="zs3d-", ignore_cleanup_errors=True)
