"""The files that `predict` reads, and those that it may write."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.cli.predict import Options
from zs3d_jax.config import listed
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import is_cloud_file, read_cloud
from zs3d_jax.data.files.source import format_of
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.outputs import check_output
from zs3d_jax.io.progress import log

NOTES = (".txt", ".csv")  # In a folder, such a file may be a list or a README.


def input_files(options: Options) -> list[Path]:
    source = Path(options.input).expanduser()
    if not source.exists():
        raise InputError(
            f"There is nothing at {options.input!r}. Give --input a mesh or point file, or a folder."
        )
    if not source.is_dir():
        return [source]
    lists = [os.path.realpath(os.path.expanduser(flag)) for flag in (options.hints, options.classes)]
    files = [
        path
        for path in sorted(source.rglob("*"))
        if path.is_file()
        and is_cloud_file(path)
        and os.path.realpath(path) not in lists
        and not _is_our_table(path)
        # S3DIS keeps each room's points a second time, in pieces, under Annotations.
        if not any(part.startswith(".") or part == "Annotations" for part in path.relative_to(source).parts)
    ]
    if not files:
        raise InputError(f"{source} holds no mesh or point file. See docs/files.md for the formats.")
    return files


def read_input(path: Path, options: Options) -> Cloud | None:
    """None for a text file in a folder that turns out not to hold points."""
    try:
        return read_cloud(path)
    except InputError as error:
        if format_of(path) not in NOTES or path == Path(options.input).expanduser():
            raise
        log.warning("Skipped: %s", error)
        return None


def up_axis(path: Path, options: Options) -> str:
    """glTF fixes y as up. Other formats do not say."""
    return options.up_axis or ("y" if format_of(path) == ".glb" else "z")


def check_outputs(outputs: Iterable[Path], inputs: Sequence[Path], model: Any, options: Options) -> None:
    run_files = [
        os.fspath(path) for path in model.run.workdir.path.glob("*.*") if path.suffix in (".json", ".npz")
    ]
    protected = [*inputs, *run_files, options.hints, options.classes, *listed(options.vectors)]
    for path in outputs:
        check_output(path, filter(None, protected))
    if options.html and Path(options.html).suffix.lower() not in (".html", ".htm", ""):
        raise InputError(f"--html={options.html} would hold a web page. End its name in .html.")


def _is_our_table(path: Path) -> bool:
    if path.suffix.lower() != ".csv":
        return False
    with open(path, "rb") as file:
        return file.read(14).removeprefix(b"\xef\xbb\xbf").startswith(b"file,label,")
