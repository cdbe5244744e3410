"""Lists of class or room names, as people type them and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from zs3d_jax.errors import InputError
from zs3d_jax.names import name_key
from zs3d_jax.textfiles import read_text

HEADING = re.compile(r"(unseen|test)?(class(es)?|rooms?|labels?|category)?(names?|ids?|index)?:?")


def read_rows(path: str | Path) -> list[list[str]]:
    """The filled cells of each line, without `#` comments, empty lines or a row of column headings."""
    rows = []
    for line in read_text(path).splitlines():
        line = re.sub(r'(^"?|\s)#.*|^sep=.$', "", line)
        delimiter = next((mark for mark in "\t;" if mark in line.strip()), ",")
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{path} is not a list of names ({error}). Write one name a line.") from None
        if row := [" ".join(cell.split()) for cell in cells if cell.strip()]:
            rows.append(row)
    has_heading = len(rows) > 1 and all(HEADING.fullmatch(name_key(cell)) for cell in rows[0])
    return rows[has_heading:]


def read_names(path: str | Path) -> list[str]:
    names = [cell for row in read_rows(path) for cell in row]
    if not names:
        raise InputError(f"{path} lists no names. Write one name a line.")
    return names


def read_classes(path: str | Path) -> dict[int, str]:
    """Class names by label: counted from 0, unless every line gives its number (`3 chair`, `chair,3`)."""
    lines = [" ".join(row) for row in read_rows(path)]
    for pattern in (r"(?P<label>-?\d+)[\s:=.]+(?P<name>.+)", r"(?P<name>.+?)[\s:=]+(?P<label>-?\d+)"):
        found = [match for line in lines if (match := re.fullmatch(pattern, line))]
        if found and len(found) == len(lines):
            numbered = [(int(match["label"]), match["name"]) for match in found]
            break
    else:
        numbered = list(enumerate(read_names(path)))
    check_distinct([str(label) for label, _ in numbered if label >= 0], path)
    check_distinct([name for _, name in numbered], path)
    return {label: name for label, name in sorted(numbered) if label >= 0}


def check_distinct(names: Iterable[str], where: str | Path) -> None:
    keys = set()
    for name in names:
        if name_key(name) in keys:
            raise InputError(f"{where} has {name!r} twice. Keep one, or rename the other.")
        keys.add(name_key(name))
