"""The files beside a saved answer: the names and examples, in the forms that `predict` and `train` read."""

import csv
import functools
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.files.linked import linked_file, recorded_links
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.io import outputs
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.namelists import read_classes, read_names
from zs3d_jax.io.names import name_key
from zs3d_jax.io.textfiles import read_text
from zs3d_jax.reporting.escapes import spreadsheet
from zs3d_jax.semantics.clicks import Click

EDITS_ENDING = ".edits"
JOURNAL, NAMES, CLICKS, SHAPES = "journal.json", "classes.txt", "examples.csv", "examples"
OURS = "# Written by zs3d label for zs3d train. Saving a scan here adds its classes.\n"
# What a folder's name cannot hold on some system, and what would hide it or name a device.
NOT_IN_FOLDERS = re.compile(r'[<>:"/\\|?*.]|^_|^(?=(con|prn|aux|nul|com\d|lpt\d)$).', re.IGNORECASE)
LIST_MARKS = re.compile(r"[#`*;|-]")
TO_FULL_WIDTH = 0xFEE0


def edits_folder(out: Path) -> Path:
    """In a folder of their own, the examples are not taken for scans or shapes that lie beside `out`."""
    return out.with_suffix(EDITS_ENDING)


def write_names(path: Path, names: Sequence[str]) -> None:
    outputs.write_text(path, _numbered(names, 0))


def write_clicks(path: Path, clicks: Iterable[Click]) -> None:
    rows = [[*map(_number, click[:3]), spreadsheet(click.name), int(click.spread)] for click in clicks]
    outputs.write_text(path, _csv([Click._fields, *rows]))


@functools.cache
def is_listable(name: str) -> bool:
    """Whether a list of names can hold it. There, `107` would be a label, and `# old` a comment."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, NAMES).write_text(_numbered([name], 0), encoding="utf-8", errors="replace")
        try:
            return read_names(Path(folder, NAMES)) == [name]
        except InputError:
            return False


def extend_training_classes(path: Path, names: Iterable[str]) -> None:
    """`train` needs one list for all the scans of a folder. A list that the user wrote is left alone."""
    text = read_text(path) if path.exists() else OURS
    if not text.startswith(OURS):
        return
    known = read_classes(path) if text != OURS else {}
    keys = set(map(name_key, known.values()))
    if new := [_unmarked(name) for name in names if name_key(name) not in keys]:
        outputs.write_text(path, text.rstrip("\n") + "\n" + _numbered(new, max(known, default=-1) + 1))


def write_example_shapes(folder: Path, examples: Mapping[str, Sequence[Path]]) -> None:
    """A folder of copies for each class. It takes the earlier one's place only once it is whole."""
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        new = Path(scratch, "new")
        for name, files in examples.items():
            for number, file in enumerate(files, 1):
                _copy_shape(file, new / folder_name(name), number)
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        if examples:
            new.rename(folder)


def folder_name(name: str) -> str:
    """Awkward characters become their full-width forms, which `name_key` reads as the same name."""
    return NOT_IN_FOLDERS.sub(_full_width, name)


def _copy_shape(file: Path, folder: Path, number: int) -> None:
    """A mesh that has materials or textures gets a folder of its own, with them in it."""
    with recorded_links() as named:
        read_cloud(file)
    copies = {}
    for anchor, name in list(named):
        try:
            linked = linked_file(anchor, name)
        except FormatError:
            continue  # The shape was read without it.
        home = (
            file.parent.resolve() if linked.is_relative_to(file.parent.resolve()) else file.resolve().parent
        )
        copies[Path(os.path.relpath(linked, home))] = linked
    folder = folder / str(number) if copies else folder
    for relative, source in (copies | {Path(f"{number}-{file.name}"): file}).items():
        (folder / relative).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / relative)


def _unmarked(name: str) -> str:
    """What a list would take for a comment or a bullet becomes its full-width form, as in `folder_name`."""
    return name if is_listable(name) else LIST_MARKS.sub(_full_width, name)


def _full_width(match: re.Match[str]) -> str:
    return chr(ord(match[0]) + TO_FULL_WIDTH)


def _numbered(names: Sequence[str], first: int) -> str:
    """With its number after it, no name can be taken for a title or a heading."""
    return _csv((name, number) for number, name in enumerate(names, first))


def _number(value: float) -> str:
    """Exact, and never with three decimals, which could be read as thousands."""
    return f"{value:.6f}" if float(f"{value:.6f}") == value else repr(value)


def _csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
