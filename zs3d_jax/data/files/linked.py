"""The buffers, materials and images that a mesh file names. Only its own folder is ever opened."""

import contextlib
import contextvars
import functools
import io
import os
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from zs3d_jax.data.files import source
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.io.progress import log

# Larger images are reduced to this, which is 50 MB each: a scan may have dozens of 8,192 pixels a side.
MAX_TEXTURE_SIDE = 4096
# Pillow knows many more, and hands some of them to other programs.
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "BMP", "TIFF", "GIF", "DDS", "PPM", "TGA")
URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)

_named: contextvars.ContextVar[list[tuple[Path, str]]] = contextvars.ContextVar("named")


@contextlib.contextmanager
def recorded_links() -> Iterator[list[tuple[Path, str]]]:
    """Yields a list that gains the arguments of each `linked_file` call in this thread: what a reading rests on."""
    named: list[tuple[Path, str]] = []
    token = _named.set(named)
    try:
        yield named
    finally:
        _named.reset(token)


def linked_file(path: Path, name: str) -> Path:
    """The file that `path` calls `name`, which must lie in or below `path`'s folder once links are followed."""
    _named.get([]).append((path, name))
    if URL.match(name) and not name.lower().startswith("file:"):
        raise FormatError(f"names the URL {name[:200]!r}, which is never opened. Put that file beside it.")
    given = PurePosixPath(re.sub(r"(?i)^file:/*|^[a-z]:(?=/)", "/", name.replace("\\", "/")))
    outside = False
    for folder in dict.fromkeys((path.parent.resolve(), path.resolve().parent)):
        # Exporters often write the path that a file had on their own machine, and copy it beside the mesh.
        for relative in given, given.name:
            found = _inside(folder, folder / relative)
            if found and not found.exists():
                found = _inside(folder, _in_any_case(folder, found))
            if found and found.is_file():
                return found
            outside |= found is None
    if outside:
        raise FormatError(
            f"names {name[:200]!r}, which is outside its own folder and so is never opened. Put that file beside it."
        )
    raise FormatError(f"needs {name[:200]!r}, which is missing. Put that file beside it.")


def _inside(folder: Path, file: Path) -> Path | None:
    # The name is judged before the disk is asked: on Windows, just looking up //host/share contacts the host.
    if not Path(os.path.normpath(file)).is_relative_to(folder):
        return None
    resolved = Path(os.path.realpath(file))
    return resolved if resolved.is_relative_to(folder) else None


def _in_any_case(folder: Path, file: Path) -> Path:
    """Models made on Windows and macOS often spell a name in other letter cases than the file has."""
    for name in file.relative_to(folder).parts:
        known = _listing(folder, folder.stat().st_mtime_ns) if folder.is_dir() else {}
        folder /= known.get(name.casefold(), name)
    return folder


@functools.lru_cache(maxsize=4)  # A dataset may have thousands of meshes in one folder.
def _listing(folder: Path, changed: int) -> dict[str, str]:
    return {name.casefold(): name for name in os.listdir(folder)}


def open_archive(file: IO[bytes]) -> zipfile.ZipFile:
    """A zipped package, under the limits of a gzipped file. No member is read beyond its stated size."""
    roomy = max(source.ALWAYS_DECOMPRESSED_BYTES, source.MAX_EXPANSION * source.bytes_left(file))
    limit, archive = min(source.MAX_DECOMPRESSED_BYTES, roomy), zipfile.ZipFile(file)
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise FormatError(
            f"decompresses to over {limit >> 20:,} MB, the limit for a file of its size. Split it."
        )
    return archive


def load_image(path: Path, name: str, content: Callable[[], bytes] | None = None) -> np.ndarray | None:
    """(H, W, 3) pixels of an image that is in `path` (as `content`) or beside it.

    The shape is still sound without its image, so one that cannot be read gives a warning and None.
    """
    from PIL import Image

    try:
        stored = io.BytesIO(content()) if content else linked_file(path, name)
        Image.init()
        known = [kind for kind in IMAGE_FORMATS if kind in Image.OPEN]
        with warnings.catch_warnings(action="ignore"), Image.open(stored, formats=known) as image:
            image.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE), Image.Resampling.NEAREST)
            if image.mode.startswith("I;16"):  # Pillow would clip 16-bit grey to white.
                return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
            return np.asarray(image.convert("RGB"))
    except FormatError as error:
        log.warning("%s %s It is read without that texture.", path, error)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        log.warning(
            "%s is read without its texture %r, which is damaged, too large or of a kind such as KTX2. "
            "Save it as PNG or JPEG.",
            path,
            name[:200],
        )
    return None
