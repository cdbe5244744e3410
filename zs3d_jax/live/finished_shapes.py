"""Reopening a saved folder of shapes: its saved answers, merged with the edits that are made after them."""

import csv
import dataclasses
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from zs3d_jax.api.shapes import Classification
from zs3d_jax.io.cache import file_digest
from zs3d_jax.io.errors import InputError, brief
from zs3d_jax.io.names import name_key
from zs3d_jax.io.tables import find_delimiter
from zs3d_jax.io.textfiles import read_text
from zs3d_jax.live.finished import Change, Labels, Record
from zs3d_jax.live.journal import Choices, Place
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.text import HEADINGS

Row = dict[str, Any]  # A shape's `label`, `scores` and `match`.
FIELDS = ("label", "scores", "match")


@dataclasses.dataclass(frozen=True)
class SavedShapes:
    root: str  # Where the folder was.
    rows: dict[Place, Row]  # By the file, and its digest.

    @classmethod
    def of_record(cls, record: Record) -> "SavedShapes":
        return cls(record.facts["root"], {(file, digest): row for file, digest, row in record.facts["rows"]})

    def to_json(self) -> dict[str, Any]:
        return {"root": self.root, "rows": [[*place, row] for place, row in self.rows.items()]}

    @classmethod
    def of_output(
        cls,
        out: Path,
        choices: Choices,
        digests: Mapping[str, str],
        marked: Mapping[str, str],
        earlier: "SavedShapes | None",
    ) -> "SavedShapes":
        """--out has paths but no digests. `digests` are those of the folder now, and `marked` of the saved examples."""
        rows = _read_rows(out, choices)
        then = dict(earlier.rows.keys()) if earlier else marked
        root, rows = _relative(rows, [*digests, *then])
        if earlier:
            return cls(earlier.root, earlier.rows | {p: rows[p[0]] for p in earlier.rows if p[0] in rows})
        # A row is for the file at its path, or else for the folder's file of that name. If most of the examples
        # have changed, this is another folder, and the names mean nothing.
        changed = sum(digests.get(file, digest) != digest for file, digest in marked.items())
        by_name = {} if changed > len(marked) / 2 else digests

        def digest_of(file: str) -> str:
            if file in marked:
                return marked[file]
            is_there = by_name and Path(root, file).is_file()
            return file_digest(Path(root, file)) if is_there else by_name.get(file, "")

        return cls(os.path.realpath(root), {(file, digest_of(file)): row for file, row in rows.items()})

    def lost(self, digests: Mapping[str, str]) -> list[str]:
        """The files whose shapes are not among these."""
        here = set(digests.values())
        return [file for file, digest in self.rows if digest not in here]

    def check_folder(self, root: Path, digests: Mapping[str, str], out: Path) -> None:
        """Refuses another folder: one that shares under half the shapes, or whose lost ones are at the old place."""
        lost, has_moved = self.lost(digests), os.path.realpath(root) != self.root
        shared = len(self.rows) - len(lost)
        if 2 * shared < min(len(self.rows), len(digests)) or (
            has_moved and any(Path(self.root, file).exists() for file in lost)
        ):
            raise InputError(
                f"{out} holds the answers for another input, {self.root}: {len(lost):,} of its "
                f"{len(self.rows):,} shapes are not in {root}. Choose another --out."
            )

    def reopened(self, places: Sequence[Place], before: Sequence[Classification]) -> "FinishedShapes":
        """`before` is the model's answer to the saved choices. A shape that was renamed keeps its answer."""
        by_digest = {digest: row for (_, digest), row in self.rows.items()}
        rows = [self.rows.get(place) or by_digest.get(place[1], {}) for place in places]
        saved = [dataclasses.replace(answer, **row) for answer, row in zip(before, rows, strict=True)]
        return FinishedShapes(places, saved, before)


@dataclasses.dataclass(frozen=True)
class FinishedShapes:
    places: Sequence[Place]
    saved: Sequence[Classification]
    before: Sequence[Classification]  # The model's answer to the saved choices.

    def merged(self, answers: Sequence[Classification], change: Change) -> list[Classification]:
        """The saved answers, with those of `answers` wherever the edits have an effect."""
        new = change.new_examples
        pointed_at = np.array([place in new for place in self.places])
        edited = change.edited(_labels(self.saved), _labels(self.before), _labels(answers), pointed_at)
        names = {name_key(name): name for name in answers[0].scores}
        kept = dict.fromkeys(name for answer in self.saved for name in answer.scores)
        names |= {key: name for name in kept if (key := name_key(name)) in change.present - names.keys()}
        chosen = (
            now if is_edited else then
            for then, now, is_edited in zip(self.saved, answers, edited, strict=True)
        )
        return [_with_names(answer, names) for answer in chosen]


def recorded(root: Path, places: Sequence[Place], answers: Sequence[Classification]) -> SavedShapes:
    rows = ({field: getattr(answer, field) for field in FIELDS} for answer in answers)
    return SavedShapes(os.path.realpath(root), dict(zip(places, rows, strict=True)))


def _labels(answers: Sequence[Classification]) -> Labels:
    classes, labels = np.unique([answer.label for answer in answers], return_inverse=True)
    return Labels(classes.tolist(), labels, np.array([answer.match for answer in answers]))


def _with_names(answer: Classification, names: Mapping[str, str]) -> Classification:
    """With a score for each of the current `names`, which are by their `name_key`."""
    if list(answer.scores) == list(names.values()):
        return answer
    own = {name_key(name): score for name, score in answer.scores.items()}
    total = sum(own.get(key, 0) for key in names) if own.keys() - names.keys() else 1
    scores = {name: own.get(key, 0.0) / (total or 1) for key, name in names.items()}
    return dataclasses.replace(answer, label=names.get(name_key(answer.label), answer.label), scores=scores)


def _read_rows(out: Path, choices: Choices) -> dict[str, Row]:
    """By each file's path as it was written."""
    text = read_text(out)
    try:
        if out.suffix.lower() == ".json":
            table = [row for row in json.loads(text) if row["label"]]
        else:
            lines, classes = text.splitlines(), choices.classes
            header, *body = (
                [re.sub(r"^'(?=[=+@-])", "", cell.strip()) for cell in cells]
                for cells in csv.reader(lines, delimiter=find_delimiter(lines[:1], ",;\t"))
            )
            if header[:2] != ["file", "label"]:
                raise ValueError("its first line must start with file,label")
            # A class that is named like another column has `_score` after its name.
            own = [name if name_key(name) in classes else re.sub("(_score)+$", "", name) for name in header]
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
