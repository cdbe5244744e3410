"""What is scored: the test items of a dataset, and the names that they may be given."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs3d_jax.data import splits
from zs3d_jax.data.datasets import scored_rooms
from zs3d_jax.data.splits import ClassName, Split
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.settings import listed

Dataset = Shapes | Rooms
SIDE_INFORMATION = (
    "hints",
    "unlabelled",
    "joint",
    "pictures",
    "generated_geometry",
    "examples",
    "unseen_labels",
)


def task_of(dataset: Dataset) -> str:
    return "objects" if isinstance(dataset, Shapes) else "scenes"


def chosen_split(split: str, unseen: str, dataset: Dataset) -> Split:
    if split and unseen:
        raise InputError("--split and --unseen both name the unseen classes. Give one of them.")
    if unseen == "none":
        return splits.split_with_no_unseen(dataset)
    return splits.split_from_unseen(listed(unseen), dataset) if unseen else splits.load_split(split, dataset)


@dataclasses.dataclass(frozen=True, eq=False)
class EvaluationSet:
    dataset: Dataset
    split: Split
    seen: tuple[ClassName, ...]
    unseen: tuple[ClassName, ...]
    table: np.ndarray  # For each class of the dataset, and last for no label: its index in `names`, or -1.
    items: np.ndarray  # Indices of the test shapes or rooms.

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        split: Split,
        test_rooms: str | Sequence[str] = "",
        seen: tuple[ClassName, ...] | None = None,
    ) -> "EvaluationSet":
        """`test_rooms` is a file, or the rooms' ids. A trained model gives the `seen` classes that it learnt."""
        seen = split.seen if seen is None else seen
        # The unseen names of another dataset go by their words: SHREC's `laptop` is a sheet of paper.
        unseen = tuple(ClassName(n.words, n.words) if split.unseen_data else n for n in split.unseen)
        place = {name_key(name.label): index for index, name in enumerate(seen + unseen)}
        moved = np.array([*(place.get(name_key(name.label), -1) for name in split.seen + unseen), -1])
        table = np.append(moved[splits.class_table(split, dataset)], -1)
        if isinstance(dataset, Shapes):
            if test_rooms:
                raise InputError("--test_rooms does not apply to shapes. Remove it.")
            scored = splits.scored_shapes(split, dataset) & (table[dataset.labels] >= 0)
        elif not isinstance(test_rooms, str):
            scored = np.isin(dataset.ids, test_rooms)
        elif len(dataset.ids) == 1 and not test_rooms:
            scored = np.ones(1, bool)
        else:
            scored = scored_rooms(dataset, test_rooms, split.test_area)
        if not scored.any():
            raise InputError(
                f"{dataset.name} has no test item of the split {split.name}. Check --data and --split."
            )
        return cls(dataset, split, seen, unseen, table, np.flatnonzero(scored))

    @property
    def names(self) -> tuple[ClassName, ...]:
        return self.seen + self.unseen

    @property
    def ids(self) -> list[str]:
        return [self.dataset.ids[item] for item in self.items]

    def only(self, chosen: np.ndarray) -> "EvaluationSet":
        return dataclasses.replace(self, items=self.items[chosen])

    def protocol(self, **facts: Any) -> dict[str, Any]:
        """The `protocol` of the results. `facts` give the method, and any side information that it used."""
        data = {"task": task_of(self.dataset), "data": self.dataset.name, "generated": self.dataset.generated}
        split: dict[str, Any] = {"split": self.split.name, "split_source": self.split.source}
        split |= {"validation": True} if self.split.is_validation else {}
        blank = {"vectors": None, "hints_file": None, "seed": None, "max_steps": 0, "shared_backbone": False}
        return data | split | dict.fromkeys(SIDE_INFORMATION, False) | blank | facts
