"""Finds the files that hold the same shape."""

import dataclasses
import functools
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.examples import files_below
from zs3d_jax.data.axes import metres_in
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.files.cached import cached_of_file
from zs3d_jax.duplicates.grouping import KINDS, Signature, groups_of
from zs3d_jax.duplicates.surface import Surface
from zs3d_jax.io.cache import content_key
from zs3d_jax.io.code_digest import code_digest
from zs3d_jax.io.errors import InputError, naming_file
from zs3d_jax.io.progress import muted
from zs3d_jax.io.settings import parse_units
from zs3d_jax.runtime.threads import in_threads


@dataclasses.dataclass(frozen=True)
class Copy:
    file: str
    of: str  # The file before it in its group that it differs least from.
    kind: str
    scale: float  # Its size over that one's.


@dataclasses.dataclass(frozen=True)
class Duplicates:
    files: list[str]
    kind: str  # The furthest of its copies' kinds: identical, moved, mirrored or scaled.
    copies: list[Copy]  # One for each file but the first.


def find_duplicates(
    files: str | os.PathLike | Sequence[str | os.PathLike], *, units: str | float | None = None
) -> list[Duplicates]:
    """The groups of the same shape in a folder or among files. `units` is for the files that state none."""
    if isinstance(files, str | os.PathLike):
        if not (folder := Path(files).expanduser()).is_dir():
            raise InputError(f"{folder} is not a folder. Give a folder, or a list of files.")
        files = files_below(folder)
    paths = [Path(file).expanduser() for file in files]

    def signature(path: Path) -> Signature:
        with naming_file(path):
            return signature_of(path, functools.partial(read_cloud, path), units)

    return grouped(paths, list(in_threads(signature, paths, "Shapes")))


def signature_of(path: Path, read: Callable[[], Cloud], units: str | float | None) -> Signature:
    def compute(cloud: Cloud) -> list[Any]:
        surface, digest = Surface.of(cloud), content_key(cloud.xyz, cloud.faces, cloud.height_scale)
        return [surface.invariants.tolist(), surface.centre.tolist(), surface.radius, cloud.units, digest]

    invariants, centre, radius, stated, digest = cached_of_file(code_digest(__name__), path, read, compute)
    metres = metres_in(known) if (known := stated or parse_units(units)) else np.nan
    return Signature(np.array(invariants), np.array(centre), radius, metres, digest)


def read_again(path: Path) -> Cloud:
    with muted():
        return read_cloud(path)


def grouped(paths: Sequence[Path], signatures: Sequence[Signature]) -> list[Duplicates]:
    found = []
    for group in groups_of(signatures, lambda shape: Surface.of(read_again(paths[shape]))):
        copies = [
            Copy(str(paths[shape]), str(paths[of]), kind, round(scale, 6)) for shape, of, kind, scale in group
        ]
        kind = max((copy.kind for copy in copies), key=KINDS.index)
        found.append(Duplicates([copies[0].of, *(copy.file for copy in copies)], kind, copies))
    return found
