"""Which classes are seen in training and which are not (file format: docs/data.md)."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.data.holdout import last_third, seeded_share
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import shipped
from zs3d_jax.io.namelists import check_distinct, read_rows
from zs3d_jax.io.names import name_key, suggestion

# Catch-all labels of scans: part of the input, but neither trained on nor scored unless a split lists them.
CATCH_ALL = re.compile(
    r"clutter|un(labell?ed|annotated|classified|known|defined)|neverclassified|others?|otherfurniture"
    r"|background|void|ignored?|none|misc"
)
# Spellings of one class in different releases of a dataset.
ALIASES = (
    {"alligator", "aligator"},
    {"ant", "ants"},
    {"quadruped", "four"},
    {"refrigerator", "refridgerator"},
    {"scissor", "scissors", "myscissor"},
    {"spectacle", "spectacles", "glasses"},
    {"spider", "spiders"},
)
SETTINGS = {
    "task": "objects|scenes",
    "test_area": r"\d+",
    "test_shapes": "marked|last_third|seeded_quarter",
    "unseen_data": ".+",
    "source": ".+",
}
MIN_SEEN_FOUND = 0.9  # Data with this share of a split's seen classes is taken for the seen side's dataset.
VALIDATION = "validation"  # As `test_shapes`: some of the training items are scored, and no test item.
VALIDATION_SHARE = 0.2  # Of each class's training shapes.
HOW_TO_WRITE = "List the unseen class names in a text file, one a line, and pass it as --split"


@dataclasses.dataclass(frozen=True)
class ClassName:
    label: str  # as the dataset has it
    words: str  # what is embedded


@dataclasses.dataclass(frozen=True)
class Split:
    name: str
    seen: tuple[ClassName, ...]
    unseen: tuple[ClassName, ...]
    test_area: int = 5
    task: str = ""  # objects or scenes; empty fits either
    unseen_data: str = ""  # the dataset of the unseen labels, where it is not that of the seen ones
    test_shapes: str = "marked"  # which shapes of `unseen_data` are scored
    source: str = ""  # whose list it is; "ours" is not comparable with a paper's

    @property
    def is_validation(self) -> bool:
        return self.test_shapes == VALIDATION

    def to_json(self) -> dict[str, Any]:
        sides = {side: [dict(vars(name)) for name in getattr(self, side)] for side in ("seen", "unseen")}
        return vars(self) | sides

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Split":
        seen, unseen = (tuple(ClassName(**name) for name in saved[side]) for side in ("seen", "unseen"))
        return cls(**{**saved, "seen": seen, "unseen": unseen})


def shipped_splits() -> list[str]:
    return sorted(path.stem for path in shipped("splits").glob("*.txt"))


def load_split(name_or_path: str, dataset: Shapes | Rooms) -> Split:
    """A shipped split, a user's file, or for an empty name the dataset's default; checked against it."""
    name = str(name_or_path or dataset.default_split or "")
    if not name:
        raise InputError(
            f"{dataset.name} has no default split. {HOW_TO_WRITE}, or train on all classes with --unseen=none. "
            f"Its classes: {', '.join(dataset.classes)}."
        )
    known = shipped_splits()
    path = shipped("splits") / f"{name}.txt" if name in known else Path(name).expanduser()
    if not path.is_file():
        raise InputError(
            f"The split {name!r} is neither a file nor a known name{suggestion(name, known)}. "
            f"{HOW_TO_WRITE}, or choose from: {', '.join(known)}."
        )
    return _complete(_require_unseen(_read_split(path, dataset.classes)), dataset)


def split_from_unseen(names: Iterable[str], dataset: Shapes | Rooms) -> Split:
    """Those classes are unseen, and the dataset's others are seen."""
    unseen = tuple(_class_name(name) for name in names if name.strip())
    return _complete(_require_unseen(Split("custom", (), unseen)), dataset)


def split_with_no_unseen(dataset: Shapes | Rooms) -> Split:
    """For a model that will meet its new names only in `predict`."""
    return _complete(Split("all classes seen", (), ()), dataset)


def class_table(split: Split, dataset: Shapes | Rooms) -> np.ndarray:
    """(C,): for each class of the dataset, its index in `split.seen + split.unseen`, or -1."""
    task, holds = ("objects", "shapes") if isinstance(dataset, Shapes) else ("scenes", "rooms")
    if split.task not in ("", task):
        default = f", such as {dataset.default_split}" if dataset.default_split else ""
        raise InputError(
            f"The split {split.name} is for {split.task}, but {dataset.name} holds {holds}. "
            f"Choose a split for {task}{default}."
        )
    names = split.seen + split.unseen
    found = [_find(name.label, dataset.classes) for name in names]
    seen, unseen = range(len(split.seen)), range(len(split.seen), len(names))
    seen_found = sum(found[index] >= 0 for index in seen)
    if split.unseen_data:
        # A label means nothing outside its dataset: McGill's airplane is not ModelNet's.
        wanted = seen if seen_found > MIN_SEEN_FOUND * len(seen) else unseen
    elif task == "objects" and not seen_found and min(found[len(seen) :], default=-1) >= 0:
        wanted = unseen  # ModelNet10 on its own
    else:
        wanted = range(len(names))
    if unknown := [names[index].label for index in wanted if found[index] < 0]:
        listed = ", ".join(f"{label!r}{suggestion(label, dataset.classes)}" for label in unknown)
        raise InputError(
            f"The split {split.name} names classes that {dataset.name} does not have: {listed}. "
            f"Correct the split or choose another. The data's classes: {', '.join(dataset.classes)}."
        )
    check_distinct([dataset.classes[found[index]] for index in wanted], f"The split {split.name}")
    table = np.full(len(dataset.classes), -1, np.int32)
    table[[found[index] for index in wanted]] = wanted
    return table


def scored_shapes(split: Split, shapes: Shapes) -> np.ndarray:
    """(M,): the test shapes of the split's classes."""
    targets = class_table(split, shapes)[shapes.labels]
    if split.is_validation:
        rows = np.flatnonzero(~shapes.is_test & (targets >= 0))
        chosen = seeded_share([shapes.ids[row] for row in rows], shapes.labels[rows], VALIDATION_SHARE)
        return np.isin(np.arange(len(targets)), rows[chosen])
    if split.test_shapes == "marked" or targets[targets >= 0].min(initial=len(split.seen)) < len(split.seen):
        return shapes.is_test & (targets >= 0)
    if split.test_shapes == "last_third":
        return last_third(shapes.labels) & (targets >= 0)
    return seeded_share(shapes.ids, shapes.labels, 1 / 4) & (targets >= 0)


def _find(label: str, classes: Sequence[str]) -> int:
    keys = [name_key(name) for name in classes]
    key = name_key(label)
    spellings = [key, *sorted(next((group for group in ALIASES if key in group), ()))]
    return next((keys.index(spelling) for spelling in spellings if spelling in keys), -1)


def _class_name(entry: str) -> ClassName:
    """From `label` or `label = words`. Without words, `_complete` fills them in."""
    label, _, words = entry[1:].partition("=")
    return ClassName((entry[:1] + label).strip(), words.strip())


def _read_split(path: Path, classes: Sequence[str]) -> Split:
    sides: dict[str, list[ClassName]] = {"seen": [], "unseen": []}
    settings: dict[str, Any] = {}
    side = "unseen"
    for cell in (cell for row in read_rows(path, classes) for cell in row):
        key, colon, value = (part.strip() for part in cell.partition(":"))
        key = key.lower()
        if key.strip("[]") in sides:
            side, cell = key.strip("[]"), value
        elif colon and key in SETTINGS:
            if not re.fullmatch(SETTINGS[key], value):
                allowed = (
                    SETTINGS[key].replace("|", " or ").replace(r"\d+", "a number").replace(".+", "a name")
                )
                raise InputError(f"{path}: {key} is {value!r}. Write {allowed}.")
            settings[key], cell = int(value) if key == "test_area" else value, ""
        if cell:
            sides[side].append(_class_name(cell))
    return Split(path.stem, tuple(sides["seen"]), tuple(sides["unseen"]), **settings)


def _require_unseen(split: Split) -> Split:
    if not split.unseen:
        raise InputError(f"The split {split.name} has no unseen class. {HOW_TO_WRITE}.")
    return split


def _complete(split: Split, dataset: Shapes | Rooms) -> Split:
    """Fills in what a bare list of unseen names leaves out."""
    split = dataclasses.replace(split, unseen=tuple(dict.fromkeys(split.unseen)))
    table = class_table(split, dataset)
    spelt = {index: label for label, index in zip(dataset.classes, table, strict=True)}
    if split.seen:
        names = split.seen + split.unseen
    else:
        is_rooms = isinstance(dataset, Rooms)
        others = [label for label, index in zip(dataset.classes, table, strict=True) if index < 0]
        seen = [
            ClassName(label, "")
            for label in others
            if not (is_rooms and CATCH_ALL.fullmatch(name_key(label)))
        ]
        # The dataset's spelling and order, so that the way a list was typed changes nothing.
        names = (
            *seen,
            *(ClassName(spelt[index], split.unseen[index].words) for index in table if index >= 0),
        )
    names = tuple(ClassName(name.label, name.words or name.label) for name in names)
    count = len(names) - len(split.unseen)
    return dataclasses.replace(split, seen=names[:count], unseen=names[count:])
