"""Keeps a user's text as text in each format."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Terminal controls, line breaks, changes of writing direction, and bytes of a file name that is not UTF-8.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After `\\`, these would be its arguments.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def printable(text: str) -> str:
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def spreadsheet(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    """Quotes the cells that need it, and changes nothing else."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def csv_text(lines: Iterable[Sequence[str | float | None]]) -> str:
    def cell(value: str | float | None) -> str:
        if isinstance(value, str):
            return spreadsheet(value)
        # A place on a map needs more digits than a score does.
        return "" if value is None else f"{value:.6g}" if abs(value) < 1 else f"{value:.12g}"

    return csv_lines(map(cell, line) for line in lines)


def markdown(text: str) -> str:
    # An underscore inside a word is not emphasis, so `s3dis_10_2` stays readable.
    return re.sub(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def latex(text: str) -> str:
    return printable(text).translate(LATEX)
