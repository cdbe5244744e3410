"""Reopening a saved job: what Save records of it, and which of its labels a later edit may change."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.io.names import name_key
from zs3d_jax.io.npz import npz_arrays
from zs3d_jax.io.outputs import atomic_path
from zs3d_jax.live.journal import FORMAT, Choices, Place, check_fits, reporting_damage
from zs3d_jax.semantics.vocabulary import OTHER

CONFIDENCE_TOLERANCE = 1e-5  # A CSV keeps six digits.


class Record(NamedTuple):
    """What the last Save left. `--out` is not enough: it may be thinned, and is often moved or edited."""

    source: str  # As the journal's.
    choices: Choices
    digests: dict[str, str]  # Of the files that were written.
    facts: dict[str, Any]  # The answer: JSON, and arrays.
    arrays: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: Path, source: str) -> "Record | None":
        if not path.exists():
            return None
        with reporting_damage(path, "start from --out"):
            arrays = npz_arrays(path.read_bytes())
            about = json.loads(arrays.pop("about").tobytes())
            check_fits(path, about, source)
            return cls(source, Choices.from_json(about["choices"]), about["digests"], about["facts"], arrays)

    def write(self, path: Path) -> None:
        about = {"format": FORMAT, "source": self.source, "choices": self.choices.to_json()}
        about |= {"digests": self.digests, "facts": self.facts}
        content = np.frombuffer(json.dumps(about).encode(), np.uint8)
        with atomic_path(path) as temporary:
            np.savez(temporary, allow_pickle=False, about=content, **self.arrays)


class Labels(NamedTuple):
    """Of N points or shapes."""

    classes: list[str]
    labels: np.ndarray  # (N,) indices of `classes`; -1 for none
    confidence: np.ndarray  # (N,)

    def among(self, classes: list[str]) -> np.ndarray:
        """(N,): the labels as indices of other classes, and -1 for a class that is not there."""
        place = {name_key(name): label for label, name in enumerate(classes)}
        table = [place.get(name_key(name), -1) for name in self.classes]
        return np.array([*table, -1], np.int32)[self.labels]

    def are_of(self, keys: set[str]) -> np.ndarray:
        """(N,) bool: the items whose class has one of these `name_key`s."""
        return np.array([*(name_key(name) in keys for name in self.classes), False])[self.labels]


class Change(NamedTuple):
    """The choices that were saved, and the current ones."""

    then: Choices
    now: Choices

    @property
    def is_empty(self) -> bool:
        return self.then.classes == self.now.classes and self.then.examples == self.now.examples

    @property
    def new_examples(self) -> dict[Place, str]:
        return {at: name for at, name in self.now.examples.items() if self.then.examples.get(at) != name}

    @property
    def present(self) -> set[str]:
        """The `name_key` of each class that is still there."""
        return self.now.classes | {name_key(OTHER)}

    def edited(self, saved: Labels, before: Labels, after: Labels, pointed_at: np.ndarray) -> np.ndarray:
        """(N,) bool: the items that take their answer from `after`, and not from `saved`.

        `before` and `after` are the current model's answers to the saved and the current choices, so only the
        edits make them differ. `pointed_at` marks the items that the new examples are on.
        """
        if self.is_empty:
            return np.zeros(len(saved.labels), bool)
        chosen = (self.now.classes - self.then.classes) | set(map(name_key, self.new_examples.values()))
        moved = before.among(after.classes) != after.labels
        agreed = saved.among(before.classes) == before.labels
        reproduced = agreed & (np.abs(saved.confidence - before.confidence) < CONFIDENCE_TOLERANCE)
        # Where the model disagrees with the saved label, only a move to a class that the user chose counts.
        is_asked = (moved | pointed_at) & after.are_of(chosen)
        return reproduced | (agreed & moved) | is_asked | ~saved.are_of(self.present)
