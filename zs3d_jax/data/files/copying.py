"""Copies a shape with the buffers, materials and images that it names, so that the copy reads the same."""

import contextlib
import posixpath
import shutil
from pathlib import Path

from zs3d_jax.data.files.linked import located, recorded_links
from zs3d_jax.data.files.reading import read_cloud
from zs3d_jax.data.files.source import FormatError


def copy_with_companions(file: Path, folder: Path, number: int) -> Path:
    """Returns the copy, `folder/NUMBER-NAME`. One that has companions lies with them below `folder/NUMBER`."""
    with recorded_links() as named:
        read_cloud(file)
    copies = {}
    for anchor, name in dict.fromkeys(named):
        with contextlib.suppress(FormatError):  # The shape was read without it.
            spelling, source = located(anchor, name)
            place = posixpath.normpath(str(spelling).lstrip("/"))
            # A name that climbs further would leave the copy's folder. It is also looked for beside the mesh.
            copies[spelling.name if place.startswith("../../") else place] = source
    if copies:
        folder /= str(number)
    if any(place.startswith("../") for place in copies):
        folder /= file.parent.resolve().name or "meshes"  # A name may lead out of this folder and back in.
    for place, source in (copies | {f"{number}-{file.name}": file}).items():
        target = folder.parent / place[3:] if place.startswith("../") else folder / place
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    return target
