"""STEP and IGES, meshed by Open CASCADE (the `cad` extra)."""

import dataclasses
import io
import re
from pathlib import Path
from typing import IO

from zs3d_jax.data.axes import UNITS
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.gltf import read_gltf
from zs3d_jax.data.files.isolation import isolated, time_limit
from zs3d_jax.data.files.source import FormatError, check_extra, damaged, format_of, misnamed, unsupported

KINDS = {".step": "STEP", ".stp": "STEP", ".iges": "IGES", ".igs": "IGES"}
# How far a triangle may stray, as a share of its edge's length and in radians. A circle gets about 40 sides.
LINEAR_DEFLECTION, ANGULAR_DEFLECTION = 0.01, 0.3
# Damage can make the library wait forever. A sound file takes a small fraction of this time.
MESHING_SECONDS, MESHED_BYTES_PER_SECOND = 30, 20_000
# The library would open these wherever they are, or leave them out without a word.
OTHER_FILE = re.compile(rb"DOCUMENT_FILE\s*\(\s*'([^']*)'")
IGES_END = re.compile(rb"S[ \d]{7}G[ \d]{7}D[ \d]{7}P")
ATTACHMENTS = (b".pdf", b".txt", b".jpg", b".png")


def read_cad(file: IO[bytes], path: Path) -> Cloud:
    kind = KINDS[format_of(path)]
    check_extra(kind, "cad", "cascadio")
    content = file.read().removeprefix(b"\xef\xbb\xbf")
    if kind == "STEP":
        _check_step(content)
    elif not IGES_END.search(content[-1024:]):  # The library would give the faces that it had read so far.
        raise damaged("is cut short, or is not IGES in plain text: its last line is missing")
    return isolated(_meshed, content, kind, path)


def _check_step(content: bytes) -> None:
    if b"ISO-10303-21" not in content[:4096]:
        raise misnamed("does not start with `ISO-10303-21`")
    if b"END-ISO-10303-21" not in content:
        raise damaged("is cut short: `END-ISO-10303-21` is missing")
    for name in OTHER_FILE.findall(content):
        if not name.lower().endswith(ATTACHMENTS):
            shown = name[:200].decode(errors="replace")
            raise unsupported(f"keeps a part in another file, {shown!r}", "Export the assembly as one file.")


def _meshed(content: bytes, kind: str, path: Path) -> Cloud:
    import cascadio

    with time_limit(MESHING_SECONDS + len(content) / MESHED_BYTES_PER_SECOND):
        glb = cascadio.load(
            content,
            "step" if kind == "STEP" else "iges",
            LINEAR_DEFLECTION,
            ANGULAR_DEFLECTION,
            tol_relative=True,
        )
    if not glb or (mesh := read_gltf(io.BytesIO(glb), path)).faces is None or not len(mesh.faces):
        raise FormatError("is damaged, or has only curves and points. Export its solids or surfaces again.")
    # Whatever the file's unit, the library gives STEP in metres and IGES in millimetres. Neither has an up axis.
    xyz = mesh.xyz / UNITS["mm"] if kind == "STEP" else mesh.xyz
    return dataclasses.replace(mesh, xyz=xyz, units="mm", up_axis=None, is_cad=True)
