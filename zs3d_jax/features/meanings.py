"""What typed names mean to the pretrained model: the words to embed, and their rows of the catalogue."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from zs3d_jax.features.picture_reference import name_vectors
from zs3d_jax.features.siglip import Siglip
from zs3d_jax.features.space import unit
from zs3d_jax.io.names import has_words, name_key, same_thing, some_names
from zs3d_jax.semantics.catalogue import Thing, catalogue, spelt_thing, things_named, usual_spelling

# Between the centred text vectors of a name and of its row. At this value the catalogue's own synonyms, treated as
# unknown, find their row in 52% of cases and a wrong one in 2%.
MIN_COSINE = 0.75


class Meaning(NamedTuple):
    words: str
    things: tuple[Thing, ...]  # Empty for a name that the catalogue lacks. Only the pictures find that.


@functools.lru_cache(maxsize=16)  # Every room of a building asks for the same names.
def meanings(model: Siglip, names: tuple[str, ...]) -> tuple[Meaning, ...]:
    """A name finds its row by spelling, else by head noun, else by its text vector."""
    lacking = [name for name in names if model.is_published and has_words(name) and not things_named(name)]
    nearest = dict(zip(lacking, _nearest(model, lacking), strict=True))
    return tuple(Meaning(usual_spelling(name), nearest.get(name) or things_named(name)) for name in names)


def explanation(model: Siglip, names: Sequence[str]) -> str:
    """One line on the names that are not spelt as the catalogue's are; empty if there is none."""
    read, unknown = [], []
    for name, (_, things) in zip(names, meanings(model, tuple(names)), strict=True):
        if not things:
            unknown.append(repr(name))
        elif not same_thing(name, [name_key(things[0].name)]) or things[0].is_broad:
            read.append(f"{name!r} as {' and '.join(map(_described, things))}")
    sentences = [f"Read {some_names(read)}."] * bool(read)
    return " ".join(sentences + [f"Not in the catalogue: {some_names(unknown)}."] * bool(unknown))


def _nearest(model: Siglip, names: list[str]) -> list[tuple[Thing, ...]]:
    """A name's vector is near that of any word in it, so those rows are passed over: a door stopper is no door."""
    if not names:
        return []
    things, found = list(catalogue().values()), list[tuple[Thing, ...]]()
    typed, known = (
        name_vectors(model, list(map(usual_spelling, names))),
        name_vectors(model, list(catalogue())),
    )
    cosines = unit(typed - known.mean(axis=0)) @ unit(known - known.mean(axis=0)).T
    for name, row in zip(names, cosines, strict=True):
        best, modifiers = things[row.argmax()], map(spelt_thing, usual_spelling(name).split())
        is_modifier = any(thing and thing in best.lineage for thing in modifiers)
        found.append((best,) if row.max() >= MIN_COSINE and not is_modifier else ())
    return found


def _described(thing: Thing) -> str:
    return f"{len(thing.members)} kinds of {thing.name}" if thing.is_broad else thing.name
