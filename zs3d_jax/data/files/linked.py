"""The buffers, materials and images that a mesh file names. Only its own folder and IMAGE_FOLDERS are opened."""

import contextlib
import contextvars
import functools
import io
import os
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from zs3d_jax.data.files.source import FormatError, bytes_left, check_expansion
from zs3d_jax.io.progress import log, set_meanwhile

# Larger images are reduced to this, which is 50 MB each: a scan may have dozens of 8,192 pixels a side.
MAX_TEXTURE_SIDE = 4096
# Pillow knows many more, and hands some of them to other programs.
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "BMP", "TIFF", "GIF", "DDS", "PPM", "TGA")
# Beside the mesh's folder: where ShapeNet, asset stores and Gazebo keep a model's images.
IMAGE_FOLDERS = ("images", "textures", "materials/textures")
URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)

_named: contextvars.ContextVar[list[tuple[Path, str]]] = contextvars.ContextVar("named")


def recorded_links() -> contextlib.AbstractContextManager[list[tuple[Path, str]]]:
    """Yields a list that gains a (mesh, name) pair for each linked file that this thread looks for."""
    return set_meanwhile(_named, [])


def record_link(path: Path, name: str) -> None:
    _named.get([]).append((path, name))


def linked_file(path: Path, name: str, is_image: bool = True) -> Path:
    """The file that `path` calls `name`. Once links are followed, it must lie in or below `path`'s folder,
    or if it is an image, one of the IMAGE_FOLDERS."""
    return located(path, name, is_image)[1]


def located(path: Path, name: str, is_image: bool = True) -> tuple[PurePosixPath, Path]:
    """The spelling of `name` that finds a file from `path`'s folder, and that file."""
    record_link(path, name)
    if URL.match(name) and not name.lower().startswith(("file:", "model:")):  # Gazebo's names are local.
        raise FormatError(f"names the URL {name[:200]!r}, which is never opened. Put that file beside it.")
    given = PurePosixPath(
        re.sub(r"(?i)^(file|model):/*(?:[a-z]:/)?|^[a-z]:/|^/+", "/", name.replace("\\", "/"))
    )
    # Links that were recorded are looked up again by name alone, so `.mtl` is never taken for an image's name.
    siblings = IMAGE_FOLDERS if is_image and given.suffix.lower() != ".mtl" else ()
    # Exporters often write the path that a file had on their own machine, and copy it beside the mesh.
    spellings = [given, PurePosixPath(str(given).lstrip("/")), PurePosixPath(given.name)]
    spellings += [PurePosixPath("..", sibling, given.name) for sibling in siblings]
    outside = False
    for folder in dict.fromkeys((path.parent.resolve(), path.resolve().parent)):
        for spelling in dict.fromkeys(spellings):
            found = _allowed(folder, siblings, folder / spelling)
            if found and not os.path.exists(found):
                found = _allowed(folder, siblings, _in_any_case(folder, found))
            if found and os.path.isfile(found):
                return spelling, found
            outside |= found is None and spelling == given
    if outside:
        raise FormatError(
            f"names {name[:200]!r}, which is outside its own folder and so is never opened. Put that file beside it."
        )
    raise FormatError(f"needs {name[:200]!r}, which is missing. Put that file beside it.")


def _allowed(folder: Path, siblings: tuple[str, ...], file: Path) -> Path | None:
    def within(place: Path) -> bool:
        if place.is_relative_to(folder):
            return True
        relative = place.relative_to(folder.parent).as_posix() if place.is_relative_to(folder.parent) else ""
        return relative.casefold().startswith(tuple(f"{sibling}/" for sibling in siblings))

    # The name is judged before the disk is asked: on Windows, just looking up //host/share contacts the host.
    if not within(Path(os.path.normpath(file))):
        return None
    resolved = Path(os.path.realpath(file))
    return resolved if within(resolved) else None


def _in_any_case(folder: Path, file: Path) -> Path:
    """Models made on Windows and macOS often spell a name in other letter cases than the file has."""
    folder = folder if file.is_relative_to(folder) else folder.parent
    for name in file.relative_to(folder).parts:
        with contextlib.suppress(OSError):
            name = _listing(folder, folder.stat().st_mtime_ns).get(name.casefold(), name)
        folder /= name
    return folder


@functools.lru_cache(maxsize=16)  # A dataset may have thousands of meshes in one folder.
def _listing(folder: Path, changed: int) -> dict[str, str]:
    return {name.casefold(): name for name in os.listdir(folder)}


def open_archive(file: IO[bytes]) -> zipfile.ZipFile:
    """A zipped package, under the limits of a gzipped file. No member is read beyond its stated size."""
    size, archive = bytes_left(file), zipfile.ZipFile(file)
    check_expansion(size, sum(member.file_size for member in archive.infolist()), "Split it.")
    return archive


def load_image(
    path: Path, name: str, content: Callable[[], bytes] | None = None, alpha: bool = False
) -> np.ndarray | None:
    """(H, W, 3) pixels of an image that is in `path` (as `content`) or beside it; with `alpha`, 4 if it has that.

    The shape is still sound without its image, so one that cannot be read gives a warning and None.
    """
    from PIL import Image

    try:
        # From a file, Pillow would set aside as much memory as a damaged chunk claims.
        stored = io.BytesIO(content() if content else linked_file(path, name).read_bytes())
        Image.init()
        known = [kind for kind in IMAGE_FORMATS if kind in Image.OPEN]
        with warnings.catch_warnings(action="ignore"), Image.open(stored, formats=known) as image:
            image.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE), Image.Resampling.NEAREST)
            if image.mode.startswith("I;16"):  # Pillow would clip 16-bit grey to white.
                return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
            return np.asarray(image.convert("RGBA" if alpha and image.has_transparency_data else "RGB"))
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
