"""What a run is scored on: the data, the test items, the names and the protocol."""

import dataclasses
from typing import Any

import numpy as np

from zs3d_jax import reuse
from zs3d_jax.config import EvaluationConfig, listed
from zs3d_jax.data.datasets import scored_rooms
from zs3d_jax.data.splits import (
    ClassName,
    Split,
    class_table,
    load_split,
    scored_shapes,
    split_from_unseen,
    split_with_no_unseen,
)
from zs3d_jax.data.store import Rooms, Shapes
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.queries import Query, chosen_hints
from zs3d_jax.runs import Run


@dataclasses.dataclass(frozen=True, eq=False)
class Trial:
    query: Query  # The seen names, then the unseen.
    seen_count: int
    table: np.ndarray  # For each class of the data, its index in `query`, or -1.
    items: np.ndarray  # Indices of the test shapes or rooms.
    batch_size: int
    protocol: dict[str, Any]


def chosen_split(split: str, unseen: str, dataset: Shapes | Rooms) -> Split:
    if split and unseen:
        raise InputError("--split and --unseen both name the unseen classes. Give one of them.")
    if unseen == "none":
        return split_with_no_unseen(dataset)
    return split_from_unseen(listed(unseen), dataset) if unseen else load_split(split, dataset)


def room_sizes(rooms: Rooms, chosen: np.ndarray) -> dict[str, int]:
    return {rooms.ids[index]: int(rooms.sizes[index]) for index in np.flatnonzero(chosen)}


def plan_trial(run: Run[Any], dataset: Shapes | Rooms, options: EvaluationConfig) -> Trial:
    config, split = run.config, _split(run, dataset, options)
    table, unseen = class_table(split, dataset), _unseen_names(split)
    if config.method != "supervised":
        reuse.check_unseen(run, unseen, "Choose another split, or train a run on this one.")
    elif config.task == "scenes" and {n.label for n in split.seen + split.unseen} != set(run.labels):
        raise InputError(
            f"A supervised run scores only its own classes, and {split.name} has others. Train on it."
        )
    # The seen side is always the run's own. A class of the data that is on neither side is not scored.
    seen = split.seen if config.method == "supervised" else run.split.seen
    names = seen + unseen
    place = {name_key(name.label): index for index, name in enumerate(names)}
    moved = [place.get(name_key(name.label), -1) for name in split.seen + unseen]
    table = np.array([*moved, -1])[table]
    if isinstance(dataset, Shapes):
        if options.test_rooms:
            raise InputError("--test_rooms does not apply to shapes. Remove it.")
        scored = scored_shapes(split, dataset) & (table[dataset.labels] >= 0)
    else:
        if options.joint:
            raise InputError("--joint refines a collection of shapes, and this run is for rooms. Remove it.")
        scored = _test_rooms(run, dataset, split, options)
    if not scored.any():
        raise InputError(
            f"{dataset.name} has no test item of the split {split.name}. Check --data and --split."
        )
    hints = chosen_hints(run, options.hints, names)
    query = Query.of(run, names, hints, options.vectors)
    hinted = bool(np.isfinite(query.hints[query.is_new]).any())
    protocol = {
        "task": config.task,
        "method": config.method,
        "data": dataset.name,
        "generated": dataset.generated,
        "split": split.name,
        "split_source": split.source,
        "vectors": run.lexicon.description,
        "hints": hinted,
        "hints_file": hints.name if hints and hinted else None,
        "unlabelled": getattr(config, "use_unlabelled", False),
        "joint": getattr(config, "joint", False) if options.joint is None else options.joint,
        "seed": config.seed,
        "max_steps": config.max_steps or run.backbone.max_steps,
        "shared_backbone": bool(config.backbone_from),
    }
    return Trial(query, len(seen), table, np.flatnonzero(scored), options.batch_size, protocol)


def _unseen_names(split: Split) -> tuple[ClassName, ...]:
    """The unseen names. Those of another dataset go by their words: SHREC's `laptop` is a sheet of paper."""
    return tuple(ClassName(name.words, name.words) if split.unseen_data else name for name in split.unseen)


def _split(run: Run[Any], dataset: Shapes | Rooms, options: EvaluationConfig) -> Split:
    if options.split or options.unseen:
        return chosen_split(options.split, options.unseen, dataset)
    try:
        class_table(run.split, dataset)
    except InputError:
        if not dataset.default_split:
            raise
        return load_split("", dataset)
    return run.split


def _test_rooms(run: Run[Any], rooms: Rooms, split: Split, options: EvaluationConfig) -> np.ndarray:
    own = rooms.fingerprint == run.data["fingerprint"]
    if own and not options.test_rooms:
        scored = np.isin(rooms.ids, list(run.data["test_rooms"]))
    elif len(rooms.ids) == 1 and not options.test_rooms:
        scored = np.ones(1, bool)
    else:
        scored = scored_rooms(rooms, options.test_rooms, split.test_area)
    reuse.check_rooms(run, room_sizes(rooms, scored), "Name other rooms in --test_rooms.")
    return scored
