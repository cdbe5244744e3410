"""The answers for a folder of shapes while it is edited."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from zs3d_jax.api.shapes import Classification
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.live.format_1 import Place
from zs3d_jax.live.journal import Patch
from zs3d_jax.semantics.vocabulary import OTHER

Row = dict[str, Any]  # A shape's `FIELDS`, and `is_set` if the user gave its label.
FIELDS = ("label", "scores", "match")
SOURCE = "shapes"  # A folder may gain and lose shapes, so each row has its own file's digest, and the job has none.


@dataclasses.dataclass(frozen=True)
class ShapeRows:
    root: str  # Where the folder was.
    rows: dict[Place, Row]  # By the file, and its digest. An example from elsewhere has its whole path.

    @classmethod
    def of(cls, patch: Patch) -> "ShapeRows":
        return cls(patch.facts["root"], {(file, digest): row for file, digest, row in patch.facts["rows"]})

    def patch(self, rows: Mapping[Place, Row]) -> Patch:
        labels = list(dict.fromkeys(row["label"] for row in rows.values()))
        return Patch(
            {"root": self.root, "classes": labels, "rows": [[*at, row] for at, row in rows.items()]}, {}
        )

    def apply(self, patch: Patch) -> Patch:
        rows = ShapeRows.of(patch).rows
        back = self.patch({place: self.rows.get(place, row) for place, row in rows.items()})
        self.rows.update(rows)
        return back

    @property
    def inside(self) -> dict[Place, Row]:
        return {place: row for place, row in self.rows.items() if not Path(place[0]).is_absolute()}

    def keys(self, places: Sequence[Place]) -> list[Place]:
        """For each shape, the place that its row is under. One that was renamed keeps its row."""
        present, spare = set(places), dict[str, list[Place]]()
        for place in (place for place in self.inside if place not in present):
            spare.setdefault(place[1], []).append(place)
        return [at if at in self.rows or not spare.get(at[1]) else spare[at[1]].pop() for at in places]

    def lost(self, digests: Mapping[str, str]) -> list[str]:
        """The files whose shapes are not among these."""
        here = set(digests.values())
        return [file for file, digest in self.inside if digest not in here]

    def check_folder(self, root: Path, digests: Mapping[str, str], out: Path) -> None:
        """Refuses another folder: one that shares under half the shapes, or whose lost ones are at the old place."""
        lost, count, has_moved = self.lost(digests), len(self.inside), os.path.realpath(root) != self.root
        if 2 * (count - len(lost)) < min(count, len(digests)) or (
            has_moved and any(Path(self.root, file).exists() for file in lost)
        ):
            raise InputError(
                f"{out} holds the answers for another input, {self.root}: {len(lost):,} of its "
                f"{count:,} shapes are not in {root}. Choose another --out."
            )


def row_of(answer: Classification) -> Row:
    return {field: getattr(answer, field) for field in FIELDS}


def given(row: Row, name: str) -> Row:
    """The row of a shape that the user has named."""
    is_other = name_key(name) == OTHER
    scores = row.get("scores", {}) if is_other else {name: 1.0}
    return {"label": name, "scores": scores, "match": float(not is_other), "is_set": True}


def answer_of(row: Row, names: Mapping[str, str], protocol: dict[str, Any]) -> Classification:
    """With a score for each of the current `names`, which are by their `name_key`."""
    scores = row["scores"]
    if list(scores) != list(names.values()):
        own = {name_key(name): score for name, score in scores.items()}
        total = sum(own.get(key, 0) for key in names) if own.keys() - names.keys() else 1
        scores = {name: own.get(key, 0.0) / (total or 1) for key, name in names.items()}
    return Classification(names.get(name_key(row["label"]), OTHER), scores, row["match"], protocol)
