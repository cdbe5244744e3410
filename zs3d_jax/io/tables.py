"""Text as a table of cells. Clouds, hints and lists of names all read theirs here."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

SPACES = " "  # As a delimiter: any run of spaces and tabs.
# Where several fit equally, the first wins: a cell is likelier to hold a comma than a tab.
MARKS = ("\t", ";", "|", ",")
MISSING = ("", "na", "n/a", "#n/a", "null", "none")
# Also matches what only looks like a number, such as `1.234,5`, so that it is reported and not skipped as text.
NUMERIC = re.compile(r"[-+\u2212]?([.,]?\d[\d.,'\u2019\xa0\u202f]*(e[-+]?\d+)?|nan|inf(inity)?)(?<!,)", re.I)
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048, "dm": 0.1, "km": 1e3, "yd": 0.9144}
UNIT_SPELLINGS = {
    "m": "m|met(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "mm": "mm|millimet(er|re)s?",
    "dm": "dm|decimet(er|re)s?",
    "km": "km|kilomet(er|re)s?",
    "in": 'in|inch(es)?|"',
    "ft": "(us|intl?|international)?(survey|s|i)?(ft|feet|foot)(us)?|'",
    "yd": "yd|yards?",
    "%": "%|percent|pct",
    "degrees": "deg(rees?)?|°",
}


def is_numeric(cell: str) -> bool:
    return NUMERIC.fullmatch(cell) is not None


def split_rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, after the number of the line on which it ends."""
    if delimiter == SPACES:
        lines = (line.replace("\t", " ").strip(" ") for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)


def split_cells(line: str, delimiter: str) -> list[str]:
    return next(split_rows([line], delimiter))[1]


def find_delimiter(lines: Sequence[str], choices: Sequence[str] = MARKS) -> str:
    """The choice that cuts out the most numbers, else that cuts the most lines. A comma if none cuts any."""

    def fit(delimiter: str) -> tuple[int, int, bool]:
        rows = [
            split_cells(line, delimiter) for line in lines if delimiter in line.strip() or delimiter == SPACES
        ]
        rows = [cells for cells in rows if len(cells) > 1]
        return (
            sum(is_numeric(cell) for cells in rows for cell in cells),
            len(rows),
            not rows and delimiter == ",",
        )

    return max(choices, key=fit)


def unit_named(text: str) -> str | None:
    """The key of `UNIT_SPELLINGS` for words such as `Centimetres`, `in cm` and `US survey ft`."""
    key = re.sub(r"^in (?=.)|[\s_.\-]", "", text.strip().casefold())
    return next((unit for unit, spellings in UNIT_SPELLINGS.items() if re.fullmatch(spellings, key)), None)


def parse_heading(cell: str) -> tuple[str, str]:
    """`Min Height (cm)`, `min_height_cm` and `min. height in centimetres` all give ("minheight", "cm")."""
    name, unit = unicodedata.normalize("NFKC", cell).casefold().strip(), ""
    if bracket := re.fullmatch(r"(.*?)[(\[](.*?)[)\]].*", name):
        name, unit = bracket[1], unit_named(bracket[2]) or bracket[2].strip()
    elif (suffix := re.fullmatch(r"(.+?)(?:[ _]in)?[ _,/]+([a-z%]+)", name)) and unit_named(suffix[2]):
        name, unit = suffix[1], unit_named(suffix[2]) or ""
    return re.sub(r"[\W_]", "", name), unit


def parse_block(block: str, delimiter: str, is_number: Sequence[bool], decimal_mark: str) -> list[np.ndarray]:
    """Many lines at once: a float64 or a text array a column, with NaN for a missing number.

    Raises ValueError unless every line that is not blank is a sound row.
    """
    import pyarrow as pa
    from pyarrow import compute
    from pyarrow import csv as arrow_csv

    if has_quotes := '"' in block:
        block = block.replace(f'{delimiter} "', f'{delimiter}"')
    content = np.frombuffer(block.encode(), np.uint8)
    types = {str(i): pa.float64() if number else pa.string() for i, number in enumerate(is_number)}
    missing = [
        gap + cell for word in MISSING for cell in (word, word.upper(), word.title()) for gap in ("", " ")
    ]
    table = arrow_csv.read_csv(
        pa.py_buffer(_single_spaces(content) if delimiter == SPACES else content),
        arrow_csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(content) + 1),
        arrow_csv.ParseOptions(delimiter=delimiter),
        arrow_csv.ConvertOptions(column_types=types, null_values=missing, decimal_point=decimal_mark),
    )
    if has_quotes and table.num_rows != block.count("\n"):
        raise ValueError("an open quote may have swallowed rows")
    numbers = [column for column, number in zip(table.columns, is_number, strict=True) if number]
    is_empty = (column.is_null().to_numpy() for column in numbers)
    if all(column.null_count for column in numbers) and np.all(list(is_empty), axis=0).any():
        raise ValueError("a row has no number")
    return [
        (column if number else compute.utf8_trim_whitespace(column)).to_numpy()
        for column, number in zip(table.columns, is_number, strict=True)
    ]


def _single_spaces(content: np.ndarray) -> np.ndarray:
    """The bytes with one space between cells, and none at either end of a line."""
    content = np.where(content == ord("\t"), np.uint8(ord(" ")), content)
    is_space, is_end = content == ord(" "), content == ord("\n")
    if (spare := is_space & np.append((is_space | is_end)[1:], True)).any():
        content, is_space, is_end = content[~spare], is_space[~spare], is_end[~spare]
    spare = is_space & np.append(True, is_end[:-1])
    return content[~spare] if spare.any() else content


def leading_numbers(lines: Sequence[str], width: int, least: int) -> np.ndarray:
    """(N, width): the first numbers of lines that a program wrote. Each needs `least`; the rest may be NaN."""
    import pyarrow as pa
    from pyarrow import compute

    cells = compute.ascii_split_whitespace(compute.ascii_trim_whitespace(pa.array(lines, pa.string())))
    if compute.min(compute.list_value_length(cells)).as_py() < least:
        raise ValueError(f"a row has fewer than {least} numbers")
    cells = compute.list_slice(cells, 0, width, return_fixed_size_list=True)
    return cells.flatten().cast(pa.float64()).to_numpy(zero_copy_only=False).reshape(-1, width)
