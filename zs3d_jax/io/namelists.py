"""Lists of class or room names, as people type them and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log
from zs3d_jax.io.tables import find_delimiter, split_cells
from zs3d_jax.io.textfiles import read_text

Rows = list[list[str]]

HEADING = re.compile(
    r"(?=.)(unseen|test(?=room))?(class(es)?|rooms?|labels?|categor(y|ies))?"
    r"(names?|ids?|index|no\.?|nr\.?|number|code|value)?:?"
)
# Headings that are also the names of things, so that alone on the first line they could be either.
THINGS = ("label", "labels", "room", "rooms", "id", "index", "number", "code", "value")
TITLE = re.compile(r".*(\b(classes|categories|(class|label) (names|list))\b.*|:)", re.IGNORECASE)
MAYBE_TITLE = re.compile(r".*\b(labels|list|legend|names|dataset|scans?|export|report)\b.*", re.IGNORECASE)
# Comments, rules, bullets and a spreadsheet's `sep=` line. `pipe #2` and `door #B` are names, and are left whole.
COMMENT = re.compile(r'^\s*("?#|```).*|\s#(?!\d|[A-Z]\d*\b).*|^sep=.$|^\s*[-=*_]{3,}\s*$|^\s*[-*•]\s+(?!\d)')
NUMBER = r"(?P<label>-?\d{1,18})(\.0*)?"  # Longer ones fit no integer.
NUMBER_FIRST = re.compile(rf"{NUMBER}\)?(\s+-)?[\s:=]+(?P<name>.+)")
NUMBER_LAST = re.compile(rf"(?P<name>.+?)[\s:=]+{NUMBER}")
MAX_HEADING_LINE = 6  # A heading comes within this many lines, after any titles.
HOW_TO_WRITE = "Write one name a line, or on every line a label and a name, as in `3 chair`."


def read_names(path: str | Path) -> list[str]:
    """Class names in the file's order, without any numbers that the list gives them."""
    rows = _class_rows(_read_lines(path), path)
    if len(rows) > 1 and _are_number_pairs(rows):
        return [name for _, name in _counted(rows, path)]
    # `floor 0` begins a numbering, and `boeing 747` does not.
    numbered = _numbered(rows, path, may_end_in_label=bool(re.search(r"[\s:=][01]$", rows[0][-1])))
    return [name for _, name in numbered] if numbered else [cell for row in rows for cell in row]


def read_classes(path: str | Path) -> dict[int, str]:
    """Class names by label: counted from 0, unless every line gives its number (`3 chair`, `chair,3`)."""
    # A title would shift every label here, so even a weak sign of one counts.
    rows = _class_rows(_read_lines(path), path, doubt_capitals=True)
    # A part number such as `107` is a name if it has a label beside it, or is too large to be one.
    numbers = [row for row in rows if all(map(_is_number, row))]
    if bare := [row[0] for row in numbers if len(row) > 2 or (len(row) == 1 and float(row[0]) <= len(rows))]:
        raise InputError(f"{path} has no name for the label {bare[0]}. {HOW_TO_WRITE}")
    numbered = (
        _counted(rows, path) if _are_number_pairs(rows) else _numbered(rows, path, may_end_in_label=True)
    )
    if not numbered:
        if len(rows) > 1 and (crowded := [row for row in rows if len(row) > 1]):
            raise InputError(
                f"{path} has {', '.join(crowded[0])!r} on one line, which could be one class or several. "
                + HOW_TO_WRITE
            )
        numbered = list(enumerate(cell for row in rows for cell in row))
    check_distinct([str(label) for label, _ in numbered if label >= 0], path)
    check_distinct([name for _, name in numbered], path)
    return {label: name for label, name in sorted(numbered) if label >= 0}


def read_entries(path: str | Path) -> list[str]:
    """The names of rooms or files, in which a number is part of the name."""
    rows, is_table = _below_heading(_read_lines(path), path)
    return [cell for row in _require_names(rows, path) for cell in (row[-1:] if is_table else row)]


def read_rows(path: str | Path, known: Iterable[str] = ()) -> Rows:
    """The filled cells of each line, without heading or numbering. A `known` name is taken as it stands."""
    keys = set(map(name_key, known))
    rows, _ = _below_heading(_read_lines(path), path, keys)
    if any(name_key(cell) in keys for row in rows for cell in row if cell[0].isdecimal()):
        return rows
    return [[name] for _, name in _numbered(rows, path, may_end_in_label=False)] or rows


def check_distinct(names: Iterable[str], where: str | Path) -> None:
    keys = set()
    for name in names:
        if name_key(name) in keys:
            raise InputError(f"{where} has {name!r} twice. Keep one, or rename the other.")
        keys.add(name_key(name))


def _read_lines(path: str | Path) -> Rows:
    """The cells of each line that is not a comment. Each has its own delimiter, as in a list typed by hand."""
    lines = [COMMENT.sub("", line) for line in read_text(path).splitlines() if not line.startswith("#")]
    try:
        if any(line.count('"') == 1 and re.search(r'(^|[,;\t])"', line) for line in lines):
            raise csv.Error("a quote is left open")
        return [[" ".join(c.split()) for c in split_cells(line, find_delimiter([line]))] for line in lines]
    except csv.Error as error:
        raise InputError(f"{path} is not a list of names ({error}). Write one name a line.") from None


def _class_rows(lines: Rows, path: str | Path, doubt_capitals: bool = False) -> Rows:
    """The rows of a list of classes. A first line that could be either a class or a title is refused."""
    rows, has_heading = _below_heading(lines, path, THINGS)
    if has_heading or len(_require_names(rows, path)) == 1 or len(rows[0]) > 1:
        return _require_names(rows, path)
    (first,), rest = rows[0], [" ".join(row) for row in rows[1:]]
    if NUMBER_FIRST.fullmatch(first):
        return rows
    # pandas heads a column that has no name with `0`.
    is_pandas = first == "0" and not _is_number(rest[0])
    heads_numbers = NUMBER_FIRST.fullmatch(rest[0]) and all(map(HEADING.fullmatch, first.lower().split()))
    if TITLE.fullmatch(first) or is_pandas or heads_numbers:
        log.info("%s: %r is taken as a title.", path, first)
        return _class_rows(lines[list(map(any, lines)).index(True) + 1 :], path)
    has_gap = re.fullmatch("x +xx+", "".join("x" if any(cells) else " " for cells in lines).strip())
    is_phrase, has_capital = " " in first, first != first.lower()
    signs_of_a_title = (
        name_key(first) in THINGS or MAYBE_TITLE.fullmatch(first),
        HEADING.fullmatch(name_key(rest[0])) and name_key(rest[0]) not in THINGS,
        first == str(len(rest)) and not _is_number(rest[0]),
        has_gap and (is_phrase or has_capital),
        doubt_capitals and is_phrase and has_capital and len(rest) > 1 and "".join(rest).islower(),
    )
    if any(signs_of_a_title):
        raise InputError(
            f"{path} starts with {first!r}, which could be a class or a title. If it is a title, "
            "put # before it. If it is a class, put a line `name` above it."
        )
    return rows


def _below_heading(lines: Rows, path: str | Path, names: Collection[str] = ()) -> tuple[Rows, bool]:
    """The filled cells of each row, and whether there is a heading. None of `names` is a heading alone."""
    for number, line in enumerate(lines[:MAX_HEADING_LINE]):
        filled = [cell for cell in line if cell]
        below = [cells for cells in lines[number + 1 :] if any(cells)]
        columns = [i for i, cell in enumerate(line) if HEADING.fullmatch(name_key(cell))]
        if line == ["", "0"]:  # pandas' heading for an index and one column without a name.
            columns = [1]
        elif not columns or any(map(_is_number, line)) or (len(filled) == 1 and name_key(line[0]) in names):
            continue
        starts_table = not any(lines[number - 1] if number else ()) or len(columns) > 1
        is_aligned = below and all(len(cells) == len(line) for cells in below)
        is_plain = any(name_key(line[i]) not in THINGS for i in columns)
        if starts_table and (is_aligned or is_plain or len(columns) == len(filled)):
            log.info("%s: %r is taken as a heading.", path, ", ".join(filled))
            # Under a lone heading, a line may still list several names.
            if len(filled) > 1 or (len(line) > 1 and not any(any(cells[len(line) :]) for cells in below)):
                below = _label_and_name(line, columns, below, path)
            return _filled(below), True
    return _filled(lines), False


def _label_and_name(header: list[str], columns: list[int], rows: Rows, path: str | Path) -> Rows:
    """Of a table's columns, the one that holds the names, after any that numbers them."""
    table = [[(row[i : i + 1] or [""])[0] for row in rows] for i in range(len(header))]
    numeric = [i for i, cells in enumerate(table) if 2 * sum(map(_is_number, cells)) >= len(cells)]
    texts = [i for i in columns if i not in numeric] or columns[-1:]
    texts = [i for i in texts if "name" in header[i].casefold()] or texts
    labels = [i for i in numeric if i not in texts and (i in columns or header[i].casefold().endswith("id"))]
    labels = [i for i in labels if name_key(header[i]) != "index"] or labels
    if not labels and 0 in numeric and 0 not in texts and not header[0]:
        labels = [0]  # pandas' index
    for candidates in texts, labels:
        if any(table[i] != table[candidates[0]] for i in candidates):
            listed = " and ".join(repr(header[i]) for i in candidates)
            raise InputError(f"{path} has the columns {listed}, and either could be meant. Keep one of them.")
    if rows and not any(table[texts[0]]):
        raise InputError(f"{path} has nothing in its column {header[texts[0]]!r}. Write the names there.")
    return [list(cells) for cells in zip(*(table[i] for i in labels[:1] + texts[:1]), strict=True)]


def _numbered(rows: Rows, path: str | Path, may_end_in_label: bool) -> list[tuple[int, str]]:
    """Each row's label and name, or nothing if the list is not numbered."""
    mixed = [row for row in rows if 0 < sum(map(_is_number, row)) < len(row)]
    if mixed and len(rows) == 1 and len(rows[0]) > 2:
        raise InputError(f"{path} has names and numbers on one line. {HOW_TO_WRITE}")
    patterns = [NUMBER_FIRST, NUMBER_LAST] if may_end_in_label else [NUMBER_FIRST]
    if mixed:  # A number in a cell of its own is surely a label.
        patterns = [NUMBER_LAST if len(mixed[0]) == 2 and _is_number(mixed[0][1]) else NUMBER_FIRST]
    for pattern in patterns:
        lines = [_without_further_numbers(row) if pattern is NUMBER_FIRST else " ".join(row) for row in rows]
        numbered = [(int(match["label"]), match["name"]) for match in map(pattern.fullmatch, lines) if match]
        # `3 seater sofa` is no numbering, alone or with `2 seater sofa`, and nor are `pipe 1` and `pipe 2`.
        if mixed or len({name for _, name in numbered}) > max(1, len(rows) / 2):
            if odd := [line for line in lines if not pattern.fullmatch(line)]:
                raise InputError(f"{path} numbers some lines, but not {odd[0]!r}. {HOW_TO_WRITE}")
            # A row such as `Total,3` has swapped the columns.
            if [name for _, name in numbered[:2]] == ["0", "1"]:
                raise InputError(
                    f"{path} has its labels first on some lines, and last on others. {HOW_TO_WRITE}"
                )
            return numbered
    return []


def _are_number_pairs(rows: Rows) -> bool:
    return all(len(row) == 2 and all(map(_is_number, row)) for row in rows)


def _counted(pairs: Rows, path: str | Path) -> list[tuple[int, str]]:
    """Where every name is a number too, the labels are the column that counts from 0, or else from 1."""
    for first, column in itertools.product((0, 1), repeat=2):
        if [float(pair[column]) for pair in pairs] == list(range(first, first + len(pairs))):
            return [(label, pair[1 - column]) for label, pair in enumerate(pairs, first)]
    raise InputError(
        f"{path} has only numbers, and either column could be the names. Count the labels from 0."
    )


def _without_further_numbers(row: list[str]) -> str:
    """A row as one line. After a label and a name, numbers are colours or counts."""
    if len(row) == 2 and all(map(_is_number, row)):  # The second is the name.
        return " ".join(row)
    is_labelled = _is_number(row[0]) or NUMBER_FIRST.fullmatch(row[0])
    rest = [cell for cell in row[1:] if not (is_labelled and re.fullmatch(r"[-\d.]+|#\w{6}", cell))]
    return " ".join([row[0], *rest])


def _is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell) is not None


def _filled(lines: Rows) -> Rows:
    return [[cell for cell in cells if cell] for cells in lines if any(cells)]


def _require_names(rows: Rows, path: str | Path) -> Rows:
    if not rows:
        raise InputError(f"{path} lists no names. Write one name a line.")
    return rows
