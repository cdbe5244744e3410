"""Reads a saved table of answers back, for when another program has changed it or nothing else has them."""

import csv
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from zs3d_jax.io.cache import file_digest
from zs3d_jax.io.errors import InputError, brief
from zs3d_jax.io.names import name_key
from zs3d_jax.io.sheets import unescaped
from zs3d_jax.io.tables import find_delimiter
from zs3d_jax.io.textfiles import read_text
from zs3d_jax.live.shapes.rows import FIELDS, Row, ShapeRows
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.shape_tables import HEADINGS


def read_output(
    out: Path, names: Sequence[str], digests: Mapping[str, str], marked: Mapping[str, str]
) -> ShapeRows:
    """--out has paths but no digests. `digests` are those of the folder now, and `marked` those known from then."""
    root, rows = _relative(_read_rows(out, names), [*digests, *marked])
    # A row is for the file at its path, or else for the folder's file of that name. If most of the known files
    # have changed, this is another folder, and the names mean nothing.
    changed = sum(digests.get(file, digest) != digest for file, digest in marked.items())
    by_name = {} if changed > len(marked) / 2 else digests

    def digest_of(file: str) -> str:
        if file in marked:
            return marked[file]
        is_there = by_name and Path(root, file).is_file()
        return file_digest(Path(root, file)) if is_there else by_name.get(file, "")

    return ShapeRows(os.path.realpath(root), {(file, digest_of(file)): row for file, row in rows.items()})


def _read_rows(out: Path, names: Sequence[str]) -> dict[str, Row]:
    """By each file's path as it was written."""
    text = read_text(out)
    try:
        if out.suffix.lower() == ".json":
            table = [row for row in json.loads(text) if row["label"]]
        else:
            lines, classes = text.splitlines(), set(map(name_key, names))
            header, *body = (
                [unescaped(cell.strip()) for cell in cells]
                for cells in csv.reader(lines, delimiter=find_delimiter(lines[:1], ",;\t"))
            )
            if header[:2] != ["file", "label"]:
                raise ValueError("its first line must start with file,label")
            # A class that is named like another column has `_score` after its name.
            own = [name if name_key(name) in classes else re.sub("(_score)+$", "", name) for name in header]
            own = own[: header.index("reason")] if "reason" in header else own  # Sizes and tags follow it.
            named = [
                n for n, name in enumerate(own) if name_key(name) in classes and header[n] not in HEADINGS
            ]
            table = []
            for cells in (cells for cells in body if cells[1:] and cells[1]):
                scores = {own[column]: float(cells[column]) for column in named}
                match = float(cells[header.index("match")]) if "match" in header else max(scores.values())
                table.append({"file": cells[0], "label": cells[1], "scores": scores, "match": match})
        rows = {row["file"].replace("\\", "/"): {field: row[field] for field in FIELDS} for row in table}
    except (ValueError, LookupError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(f"{out} is not a table of answers ({brief(error)}).") from None
    if not rows:
        raise InputError(f"{out} holds no answers.")
    return rows


def _relative(rows: dict[str, Row], files: Sequence[str]) -> tuple[str, dict[str, Row]]:
    """Splits a common folder off the rows' paths: the one that leaves the most of them among `files`."""
    spelt = {printable(file): file for file in files}
    paths = {PurePosixPath(p): row for p, row in rows.items()}
    roots = [root for root in next(iter(paths)).parents if all(path.is_relative_to(root) for path in paths)]
    tails = {root: [path.relative_to(root).as_posix() for path in paths] for root in roots}
    if not tails:
        return "", {}
    root = max(roots, key=lambda root: sum(tail in spelt for tail in tails[root]))
    return str(root), {
        spelt.get(tail, tail): row for tail, row in zip(tails[root], paths.values(), strict=True)
    }
