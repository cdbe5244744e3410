"""The files beside a saved answer: the names and examples, in the forms that `predict` and `train` read."""

import contextlib
import functools
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from zs3d_jax.data.files import is_cloud_file, read_cloud
from zs3d_jax.data.files.copying import copy_with_companions
from zs3d_jax.data.files.linked import recorded_links
from zs3d_jax.data.layouts.digests import found_files
from zs3d_jax.io import outputs
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import try_writing
from zs3d_jax.io.namelists import read_classes, read_names
from zs3d_jax.io.names import name_key
from zs3d_jax.io.textfiles import read_text
from zs3d_jax.live.owning import OwnFiles
from zs3d_jax.reporting.escapes import csv_lines, spreadsheet
from zs3d_jax.semantics.clicks import Click

EDITS_ENDING = ".edits"
NAMES, CLICKS, SHAPES = "classes.txt", "examples.csv", "examples"
OWN_HEADING = "# Written by zs3d label for zs3d train. Saving a scan here adds its classes.\n"
# What a folder's name cannot hold on some system, and what would hide it or name a device.
NOT_IN_FOLDERS = re.compile(r'[<>:"/\\|?*.]|^_|^(?=(con|prn|aux|nul|com\d|lpt\d)$).', re.IGNORECASE)
LIST_MARKS = re.compile(r"[#`*;|-]")  # In a list of names, these start a comment or a bullet, or part cells.
TO_FULL_WIDTH = 0xFEE0  # From an ASCII character to its full-width form in Unicode.


def edits_folder(out: Path) -> Path:
    """In a folder of their own, the examples are not taken for scans or shapes that lie beside `out`."""
    return out.with_suffix(EDITS_ENDING)


def write_names(path: Path, names: Sequence[str]) -> None:
    outputs.write_text(path, _numbered(names, 0))


def read_saved_names(path: Path) -> list[str]:
    return read_names(path) if path.exists() and read_text(path).strip() else []


def write_clicks(path: Path, clicks: Iterable[Click]) -> None:
    rows = [[*map(_number, click[:3]), spreadsheet(click.name), int(click.spread)] for click in clicks]
    outputs.write_text(path, csv_lines([Click._fields, *rows]))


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
    text = read_text(path) if path.exists() else OWN_HEADING
    if not text.startswith(OWN_HEADING):
        return
    known = read_classes(path) if text != OWN_HEADING else {}
    keys = set(map(name_key, known.values()))
    if new := [_unmarked(name) for name in names if name_key(name) not in keys]:
        outputs.write_text(path, text.rstrip("\n") + "\n" + _numbered(new, max(known, default=-1) + 1))


def write_example_shapes(folder: Path, examples: Mapping[str, Sequence[Path]], own: OwnFiles) -> None:
    """A folder of copies for each class. Earlier copies go only once the new ones are whole."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    try_writing(folder.parent)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        for name, files in examples.items():
            for number, file in enumerate(files, 1):
                copy_with_companions(file, Path(scratch, folder_name(name)), number)
        copies = {
            folder / path.relative_to(scratch): path for path in Path(scratch).rglob("*") if path.is_file()
        }
        with own.replacing(*copies):
            for target, copy in copies.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(copy, target)
    own.delete_others(folder, copies)


def read_example_shapes(folder: Path) -> list[tuple[str, str, list[Path]]]:
    """The files that are named as Save names its copies: the class, the original's name, and the copy's files."""
    found = []
    for path in sorted(folder.glob("*/**/*-*")):
        if (match := re.fullmatch(r"\d+-(.+)", path.name)) and is_cloud_file(path) and path.is_file():
            with recorded_links() as named, contextlib.suppress(InputError):
                read_cloud(path)
            name, inside = path.relative_to(folder).parts[0], folder.resolve()
            linked = [
                folder / one.relative_to(inside) for one in found_files(named) if one.is_relative_to(inside)
            ]
            found.append((unicodedata.normalize("NFKC", name), match[1], [path, *linked]))
    return found


def folder_name(name: str) -> str:
    """Awkward characters become their full-width forms, which `name_key` reads as the same name."""
    return NOT_IN_FOLDERS.sub(_full_width, name)


def _unmarked(name: str) -> str:
    """What a list would take for a comment or a bullet becomes its full-width form, as in `folder_name`."""
    return name if is_listable(name) else LIST_MARKS.sub(_full_width, name)


def _full_width(match: re.Match[str]) -> str:
    return chr(ord(match[0]) + TO_FULL_WIDTH)


def _numbered(names: Sequence[str], first: int) -> str:
    """With its number after it, no name can be taken for a title or a heading."""
    return csv_lines((name, number) for number, name in enumerate(names, first))


def _number(value: float) -> str:
    """Exact, and never with three decimals, which could be read as thousands."""
    return f"{value:.6f}" if float(f"{value:.6f}") == value else repr(value)
