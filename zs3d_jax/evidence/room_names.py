"""How the names asked of a room share out the geometry network's classes and the catalogue's things."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zs3d_jax.features.meanings import Meaning
from zs3d_jax.semantics.catalogue import Thing, catalogue, covered, names_in, network_things, spelt_thing


class RoomNames(NamedTuple):
    takes: np.ndarray  # (C, Q): whether the name has the network's class, alone or shared
    pictured: list[list[str]]  # For each name, the words of its things that the network lacks.
    background: list[str]  # Common things that were not asked for. They draw clutter off the likest name.


@functools.lru_cache(maxsize=16)  # Every room of a building asks for the same names.
def room_names(meanings: tuple[Meaning, ...]) -> RoomNames:
    asked = [meaning.things for meaning in meanings]
    takes = np.array([_takers(thing, asked) for thing in network_things()])
    pictured = []
    for (words, things), kinds in zip(meanings, covered(asked), strict=True):
        is_broad = any(thing.is_broad for thing in things)
        lacking = [kind.name for kind in kinds if is_broad and not kind.network_class and _is_indoors(kind)]
        if len(things) > 1:
            lacking += [thing.name for thing in things if not thing.network_class]
        elif not (things and things[0].network_class):
            lacking.append(words)
        pictured.append(lacking)
    named = {thing.name for things in asked for thing in things}.union(*pictured)
    return RoomNames(takes, pictured, [name for name in names_in("background") if name not in named])


def is_plain(words: str) -> bool:
    """False for a narrower name of one of the network's classes, such as `armchair` or `marble floor`."""
    thing = spelt_thing(words)
    return thing is not None and all(kind.network_class != thing.network_class for kind in thing.lineage[1:])


def _takers(own: Thing, asked: Sequence[Sequence[Thing]]) -> list[bool]:
    """A class that was not asked for goes to the nearest broader kind that was, else to what it is part of."""
    for kind in (*own.lineage, *(catalogue()[own.part_of].lineage if own.part_of else ())):
        takers = [
            any(one is kind or one.network_class == kind.network_class != "" for one in things)
            for things in asked
        ]
        if any(takers):
            return takers
    return [False] * len(asked)


def _is_indoors(thing: Thing) -> bool:
    return thing.stands != ("outside",)
