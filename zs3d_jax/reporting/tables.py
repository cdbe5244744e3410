"""A table of scores, and its layout as rows of text."""

import dataclasses
import itertools
import statistics
from collections.abc import Mapping, Sequence

MAX_PAIRED_COLUMNS = 4  # In a wider table the paper's numbers take a row of their own.


@dataclasses.dataclass(frozen=True)
class Score:
    values: Sequence[float] = ()  # One a seed; none if it was not run.
    published: float | None = None
    chance: float | None = None

    @property
    def mean(self) -> float | None:
        return statistics.mean(self.values) if self.values else None

    @property
    def spread(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None


@dataclasses.dataclass(frozen=True)
class Row:
    labels: Sequence[str]
    scores: Sequence[Score]
    quoted: bool = False  # Another paper's method, which we do not run.

    @property
    def seed_counts(self) -> set[int]:
        return {len(score.values) for score in self.scores} - {0}


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    labels: Sequence[str]
    columns: Sequence[str]
    rows: Sequence[Row]
    note: str = ""
    over_seeds: bool = True


@dataclasses.dataclass(frozen=True)
class Layout:
    header: list[str]
    lines: list[list[str]]
    label_count: int  # The columns after these hold numbers.
    reference_lines: frozenset[int] = frozenset()


def quoted_rows(published: Mapping[str, Sequence[float | None]], *labels: str) -> list[Row]:
    """A row for each method of another paper, with its name after the `labels`."""
    return [Row([*labels, name], [Score(published=p) for p in row], True) for name, row in published.items()]


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.1f}"


def lay_out(table: Table) -> Layout:
    return _over_seeds(table) if table.over_seeds else _beside_chance(table)


def _beside_chance(table: Table) -> Layout:
    header, lines = list(table.labels), [list(row.labels) for row in table.rows]
    for index, column in enumerate(table.columns):
        scores = [row.scores[index] for row in table.rows]
        for name, values in ((column, [s.mean for s in scores]), ("chance", [s.chance for s in scores])):
            if any(value is not None for value in values):
                header.append(name)
                for line, value in zip(lines, values, strict=True):
                    line.append(number(value))
    return Layout(header, lines, len(table.labels))


def _over_seeds(table: Table) -> Layout:
    compared = any(s.published is not None for row in table.rows if not row.quoted for s in row.scores)
    paired = compared and len(table.columns) <= MAX_PAIRED_COLUMNS
    seeds_column = all(len(row.seed_counts) <= 1 for row in table.rows)
    lines: list[list[str]] = []
    references = set()

    def line(labels: Sequence[str], cells: Sequence[str], beside: Sequence[str], seeds: str) -> list[str]:
        pairs = itertools.chain(*itertools.zip_longest(cells, beside, fillvalue=""))
        return [*labels, *(pairs if paired else cells), *[seeds] * seeds_column]

    def add_reference(labels: Sequence[str], cells: Sequence[str]) -> None:
        if any(cells):
            references.add(len(lines))
            lines.append(line(labels, cells, (), ""))

    # Rows that differ only in their last label share their classes, and so their chance.
    for group, members in itertools.groupby(table.rows, lambda row: list(row.labels[:-1])):
        rows = list(members)
        for row in rows:
            published = [number(score.published) for score in row.scores]
            if row.quoted:
                add_reference(row.labels, published)
                continue
            ours = [_mean_and_spread(score, with_count=not seeds_column) for score in row.scores]
            lines.append(line(row.labels, ours, published, "".join(map(str, row.seed_counts))))
            if not paired:
                add_reference([*group, f"{row.labels[-1]}, paper"], published)
        columns = zip(*(row.scores for row in rows), strict=True)
        chances = [next((s.chance for s in column if s.chance is not None), None) for column in columns]
        add_reference([*group, "chance"], [number(chance) for chance in chances])
    header = line(table.labels, table.columns, ["paper"] * len(table.columns), "seeds")
    return Layout(header, lines, len(table.labels), frozenset(references))


def _mean_and_spread(score: Score, with_count: bool) -> str:
    spread = "" if score.spread is None else f" ± {score.spread:.1f}"
    count = f" (n={len(score.values)})" if with_count and score.values else ""
    return number(score.mean) + spread + count
