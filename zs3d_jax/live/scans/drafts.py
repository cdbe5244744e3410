"""A job's first answers. For a folder of format 1 or 2, also what each of its edits changed."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.live.format_1 import Choices, Place
from zs3d_jax.live.journal import Patch
from zs3d_jax.live.scans.labels import ScanLabels
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.semantics.clicks import Click
from zs3d_jax.semantics.vocabulary import OTHER

Ask = Callable[[Sequence[str], Sequence[Click]], ScanLabels]  # The model's labels for some names and clicks.
Count = Callable[[ScanLabels, np.ndarray], None]  # Finds the objects among some rows.


def clicks_of(choices: Choices) -> list[Click]:
    return [Click(x, y, z, name, spread) for (x, y, z, spread), name in choices.examples.items()]


def choices_of(names: list[str], clicks: Sequence[Click]) -> Choices:
    """Each click is spelt as its class is, so that removing the class removes the click."""
    known, examples = {name_key(name): name for name in (OTHER, *names)}, dict[Place, str]()
    for x, y, z, name, spread in clicks:
        examples.pop((x, y, z, spread), None)
        examples[x, y, z, spread] = known.setdefault(same_thing(name, known) or name_key(name), name)
    return Choices(names, examples)


def scan_drafts(
    points: ScanPoints,
    states: Sequence[Choices],
    now: int,
    known: Choices,
    labels: ScanLabels,
    ask: Ask,
    count: Count,
) -> list[Patch]:
    """The first state whole, and the patch to each next one. `labels` are what the user had for the `known` choices.

    Those stay exactly as they are. Any other state differs from them only by what its own names and clicks take.
    """
    plain = functools.lru_cache(2)(lambda *names: ask(names, ()))
    owners = _owners(points, labels, known, ask) if known.examples else np.full(len(points), -1)

    @functools.cache
    def taken(click: Click) -> np.ndarray:
        return np.flatnonzero(ask(known.names, [click]).is_set)

    def labels_at(state: Choices) -> ScanLabels:
        sheet = labels.copy()
        is_kept = [state.examples.get(at) == name for at, name in known.examples.items()]
        sheet.is_set = owners >= 0
        gone = _lacking(known.all_names, state.all_names)
        # A name that only the flags have added takes nothing.
        new = _lacking(state.all_names, [*known.all_names, *states[0].all_names])
        is_freed = ~np.array([*is_kept, True])[owners] | (sheet.among(gone)[sheet.labels] >= 0)
        if is_freed.any() or new:
            answer = plain(*state.names)
            sheet.take(
                np.flatnonzero(is_freed | (~sheet.is_set & (answer.among(new)[answer.labels] >= 0))), answer
            )
        for click in clicks_of(state):
            if known.examples.get((*click[:3], click.spread)) != click.name:
                sheet.give(taken(click), click.name)
        return sheet

    def moved_to(sheet: ScanLabels, state: Choices) -> ScanLabels:
        after = sheet.copy()
        after.take(np.arange(len(points)), labels_at(state))
        count(after, np.flatnonzero(after.labels != sheet.labels))
        return after

    first = last = labels_at(states[now])
    count(first, np.arange(len(points)))
    patches = list[Patch]()
    for state in reversed(states[:now]):
        first, later = moved_to(first, state), first
        patches.insert(0, first.patch_to(later))
    for state in states[now + 1 :]:
        last, earlier = moved_to(last, state), last
        patches.append(earlier.patch_to(last))
    return [first.whole(points), *patches]


def _lacking(names: Sequence[str], others: Sequence[str]) -> list[str]:
    keys = set(map(name_key, others))
    return [name for name in names if name_key(name) not in keys]


def _owners(points: ScanPoints, labels: ScanLabels, known: Choices, ask: Ask) -> np.ndarray:
    """(U,): the click that gave each point its label, or -1. A clicked surface has confidence 1."""
    clicks, owners = clicks_of(known), np.full(len(points), -1)
    spread, xyz = ask(known.names, clicks), points.building.to_upright(np.array([one[:3] for one in clicks]))
    for name in dict.fromkeys(click.name for click in clicks):
        is_given = (labels.confidence == 1) | (spread.is_set & (spread.among([name])[spread.labels] == 0))
        rows = np.flatnonzero(is_given & (labels.among([name])[labels.labels] == 0))
        own = np.flatnonzero([click.name == name for click in clicks])
        owners[rows] = own[closest(xyz[own] - points.origin, points.xyz[rows])[1]]
    return owners
