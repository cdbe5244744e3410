"""The committed figures: Markdown tables in a page, each below a comment such as `<!-- scores: psb -->`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from zs3d_jax.io.errors import InputError

LOWER_IS_BETTER = "↓"  # Ends the title of such a column.


class Row(NamedTuple):
    """What was scored. With a column's title, it identifies a figure."""

    data: str
    split: str
    names: str
    side_information: str


Table = dict[Row, dict[str, float]]  # Each row's figures by column. A row need not have every column.


class Change(NamedTuple):
    """A figure that is not as committed. One of the values is None if only the other side has it."""

    row: Row
    column: str
    old: float | None
    new: float | None

    def is_within(self, tolerance: float) -> bool:
        """False also for a figure that cannot be compared: otherwise a renamed row would escape the check."""
        if self.old is None or self.new is None:
            return False
        loss = self.new - self.old if self.column.endswith(LOWER_IS_BETTER) else self.old - self.new
        return round(loss, 1) <= tolerance

    def __str__(self) -> str:
        old, new = ("no figure" if value is None else f"{value:.1f}" for value in (self.old, self.new))
        return f"{'; '.join(self.row)}: {self.column} went from {old} to {new}"


def changes(committed: Table, computed: Table) -> Iterator[Change]:
    for row in computed | committed:
        old, new = committed.get(row, {}), computed.get(row, {})
        for column in new | old:
            change = Change(row, column, old.get(column), round(new[column], 1) if column in new else None)
            if change.old != change.new:
                yield change


def markdown(table: Table) -> str:
    columns = list(dict.fromkeys(column for figures in table.values() for column in figures))
    lines = [
        _line([*(field.replace("_", " ") for field in Row._fields), *columns]),
        "|" + "---|" * len(Row._fields) + "--:|" * len(columns),
    ]
    for row, figures in table.items():
        lines.append(_line([*row, *(f"{figures[name]:.1f}" if name in figures else "" for name in columns)]))
    return "\n".join(lines) + "\n"


def read_table(page: str, group: str) -> Table:
    lines = [
        [cell.strip() for cell in line.strip()[1:-1].split("|")]
        for line in _find(page, group)[1].splitlines()
    ]
    rows, start = [cells for cells in lines if any(cells)], len(Row._fields)
    try:
        return {Row(*cells[:start]): _figures(rows[0][start:], cells[start:]) for cells in rows[2:]}
    except (TypeError, ValueError):
        raise InputError(
            f"The table of `{group}` has a row with a cell too many or too few, or a figure that is no number. "
            "Restore the page, or delete the table and give --write."
        ) from None


def with_table(page: str, group: str, table: Table) -> str:
    """The page with that group's table replaced, and all else as it was."""
    start, end = _find(page, group).span(1)
    return f"{page[:start].rstrip()}\n\n{markdown(table)}{page[end:]}"


def _find(page: str, group: str) -> re.Match[str]:
    marker = f"<!-- scores: {group} -->"
    if found := re.search(rf"^{marker}[ \t]*(?:\n|\Z)((?:\s*^\|.*(?:\n|\Z))*)", page, re.MULTILINE):
        return found
    raise InputError(f"The page has no line `{marker}`. Add one where that table belongs.")


def _figures(columns: Sequence[str], cells: Sequence[str]) -> dict[str, float]:
    return {column: float(cell) for column, cell in zip(columns, cells, strict=True) if cell}


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
