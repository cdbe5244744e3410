"""What a region may be, given the names that are asked: each of the network's classes, and what it lacks."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from zs3d_jax.features.geometry.labelling import GEOMETRY_CLASSES
from zs3d_jax.features.meanings import Meaning
from zs3d_jax.semantics.catalogue import Thing, catalogue, covered, spelt_thing

NO_CLASS = NO_NAME = -1


class Hypothesis(NamedTuple):
    words: str  # For the pictures.
    thing: Thing | None
    network_class: int
    name: int  # Which of the asked names it counts for.
    is_narrower: bool = False  # Whether its name says more than its class does, as `glass door` does.
    share: float = 1  # Of its name, so that a broad name is no likelier for having many kinds.


@functools.lru_cache(maxsize=16)  # Every room of a building asks for the same names.
def hypotheses(meanings: tuple[Meaning, ...], hidden: frozenset[str] = frozenset()) -> tuple[Hypothesis, ...]:
    """The network is taken to lack the `hidden` classes, which shows how well names that it lacks are found."""
    asked, found = [meaning.things for meaning in meanings], list[Hypothesis]()
    classes = {
        number: catalogue()[name] for number, name in enumerate(GEOMETRY_CLASSES) if name not in hidden
    }
    for number, own in classes.items():
        takers = _takers(own, asked)
        plain = [name for name in takers if spelt_thing(meanings[name].words) in own.lineage]
        if len(takers) < 2:
            found.append(Hypothesis(own.name, own, number, takers[0] if takers else NO_NAME))
        # The pictures divide a class among its names.
        for name in takers if takers[1:] else ():
            words = own.name if plain == [name] else meanings[name].words
            found.append(Hypothesis(words, own, number, name, is_narrower=name not in plain))
    known = {kind for own in classes.values() for kind in own.lineage}
    for name, ((words, things), kinds) in enumerate(zip(meanings, covered(asked), strict=True)):
        lacking = [
            (thing.name if things[1:] else words, thing)
            for thing in things
            if thing not in known and not thing.is_broad
        ]
        count = len(lacking)
        if any(thing.is_broad for thing in things):
            count += len(kinds)
            lacking += [
                (kind.name, kind)
                for kind in kinds
                if kind.family not in known and kind.stands != ("outside",)
            ]
        found += [Hypothesis(*pair, NO_CLASS, name, share=1 / count) for pair in lacking]
        found += [Hypothesis(words, None, NO_CLASS, name)] * (not things)
    return tuple(found)


def _takers(own: Thing, asked: Sequence[Sequence[Thing]]) -> list[int]:
    """A class that was not asked for goes to the nearest broader kind that was, else to what it is part of."""
    for kind in own.lineage:
        if takers := [name for name, things in enumerate(asked) if kind in things and own.is_a(kind.name)]:
            return takers
    return _takers(catalogue()[own.part_of], asked) if own.part_of else []
