"""Rows of shapes as CSV or JSON, and their thumbnails as files."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.io import outputs
from zs3d_jax.reporting.escapes import csv_text

Row = Mapping[str, Any]
# The columns of answers beside the names. Those up to `reason` are in every CSV, and `match` where `other` is allowed.
HEADINGS = ("file", "label", "match", "status", "reason")
DETAILS = ("size", "units", "faces", "parent", "tags", "thumbnail")
VECTORS = ("size", "centre")  # Each takes three columns.
THUMBNAIL_ENDING = ".thumbnail.jpg"  # No texture has it, so the folder may be the input's own.


def check_rows_output(path: str, content: str) -> None:
    if path:
        outputs.check_ending(Path(path).expanduser(), content, (".csv", ".json"))


def write_rows(path: str, as_csv: str, as_json: str) -> None:
    outputs.write_text(path, as_csv if path.lower().endswith(".csv") else as_json + "\n")


def predictions_csv(rows: Sequence[Row], with_match: bool = False) -> str:
    """A column for each name, holding its probability, and at the end one for each tag."""
    names, tags = (
        list(dict.fromkeys(name for row in rows for name in row.get(key, ())))
        for key in ("scores", "tag_scores")
    )
    extra = [
        *["match"] * with_match,
        "status",
        "reason",
        *(key for key in DETAILS if any(key in row for row in rows)),
    ]
    others = ["file", "label", *_columns(extra), *(f"tag:{tag}" for tag in tags)]
    lines = (
        [
            str(row["file"]),
            row["label"],
            *map(row["scores"].get, names),
            *_cells(row, extra),
            *map(row.get("tag_scores", {}).get, tags),
        ]
        for row in rows
    )
    return csv_text([[*others[:2], *_name_headings(names, [*HEADINGS, *others]), *others[2:]], *lines])


def rows_csv(rows: Sequence[Row], keys: Sequence[str]) -> str:
    return csv_text([_columns(keys), *(_cells(row, keys) for row in rows)])


def rows_json(rows: Sequence[Row]) -> str:
    return json.dumps(rows, indent=1)


def size_text(row: Row) -> str:
    """Such as `40 x 20 x 5 mm`; empty for a row with no size."""
    units = row.get("units") or ""
    units = units if isinstance(units, str) else f"times {units:g} m"
    return " ".join(
        [" x ".join(f"{float(f'{side:.4g}'):g}" for side in row.get("size") or ()), units]
    ).strip()


def thumbnail_paths(folder: str, source: Path, files: Iterable[str | Path]) -> list[Path]:
    """They are laid out as the files are below `source`."""
    root = source if source.is_dir() else source.parent
    return [Path(folder).expanduser() / f"{Path(file).relative_to(root)}{THUMBNAIL_ENDING}" for file in files]


def write_thumbnails(paths: Sequence[Path], previews: Sequence[Any]) -> None:
    """Without `atomic_path`, which lists the folder for each of thousands. They can always be made again."""
    for path, preview in zip(paths, previews, strict=False):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # It may be a link.
            path.write_bytes(preview.thumbnail.tobytes())
        except OSError as error:
            raise outputs.write_error(path, error) from None


def _columns(keys: Sequence[str]) -> list[str]:
    return [
        column
        for key in keys
        for column in ([f"{key}_{axis}" for axis in "xyz"] if key in VECTORS else [key])
    ]


def _cells(row: Row, keys: Sequence[str]) -> list[Any]:
    cells: list[Any] = []
    for key in keys:
        value = row.get(key)
        if key in VECTORS:
            cells += value or [None] * 3
        else:
            cells.append("; ".join(value) if isinstance(value, list) else value)
    return cells


def _name_headings(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """`_score` follows a name that is also the heading of another column."""
    taken, reserved, headings = set(map(str.casefold, names)), set(map(str.casefold, others)), []
    for name in names:
        heading = name
        while heading.casefold() in reserved or (heading != name and heading.casefold() in taken):
            heading += "_score"
        taken.add(heading.casefold())
        headings.append(heading)
    return headings
