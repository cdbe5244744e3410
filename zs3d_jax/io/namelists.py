"""Lists of class or room names, as people type them and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log
from zs3d_jax.io.textfiles import read_text

HEADING = re.compile(
    r"(?=.)(unseen|test(?=room))?(class(es)?|rooms?|labels?|category)?(names?|ids?|index)?:?"
)
LABEL = r"(?P<label>-?\d+)(\.0*)?"


def read_rows(path: str | Path) -> list[list[str]]:
    """The filled cells of each line, without `#` comments. Of a table with headings, only names and ids."""
    rows = [_cells(line, path) for line in read_text(path).splitlines()]
    for number, row in enumerate(rows[:5]):
        columns = [column for column, cell in enumerate(row) if HEADING.fullmatch(name_key(cell))]
        below = [cells for cells in rows[number + 1 :] if any(cells)]
        starts_table = number == 0 or not any(rows[number - 1]) or len(columns) > 1
        is_table = len(columns) == sum(map(bool, row)) or all(len(cells) == len(row) for cells in below)
        if columns and below and starts_table and is_table:
            log.info("%s: line %d is taken as a heading.", path, number + 1)
            has_others = len(columns) < sum(map(bool, row))
            rows = [[cells[column] for column in columns] for cells in below] if has_others else below
            break
    return [[cell for cell in row if cell] for row in rows if any(row)]


def _cells(line: str, path: str | Path) -> list[str]:
    line = re.sub(r'(^"?|\s)#.*|^sep=.$', "", line)
    delimiter = next((mark for mark in "\t;" if mark in line.strip()), ",")
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path} is not a list of names ({error}). Write one name a line.") from None
    return [" ".join(cell.split()) for cell in cells]


def read_names(path: str | Path) -> list[str]:
    names = [cell for row in read_rows(path) for cell in row]
    if not names:
        raise InputError(f"{path} lists no names. Write one name a line.")
    return names


def read_classes(path: str | Path) -> dict[int, str]:
    """Class names by label: counted from 0, unless every line gives its number (`3 chair`, `chair,3`)."""
    rows = read_rows(path)
    lines = [" ".join(row) for row in rows]
    fix = "Write one name a line, or on every line a label and a name, as in `3 chair`."
    if bare := [line for line in lines if re.fullmatch(LABEL, line)]:
        raise InputError(f"{path} has no name for the label {bare[0]}. {fix}")
    for pattern in (rf"{LABEL}[\s:=]+(?P<name>.+)", rf"(?P<name>.+?)[\s:=]+{LABEL}"):
        found = {line: match for line in lines if (match := re.fullmatch(pattern, line))}
        # One name such as `3 seater sofa` is no numbering, but a number in a cell of its own is.
        in_own_cell = any(match["label"] in row for row in rows if (match := found.get(" ".join(row))))
        if len(found) > len(lines) / 2 or in_own_cell:
            if odd := [line for line in lines if line not in found]:
                raise InputError(f"{path} numbers some lines, but not {odd[0]!r}. {fix}")
            numbered = [(int(found[line]["label"]), found[line]["name"]) for line in lines]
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
