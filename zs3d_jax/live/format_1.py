"""Reads an edits folder of format 1 or 2, which kept names and clicks and asked the model again each time."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.io.names import name_key
from zs3d_jax.io.settings import listed
from zs3d_jax.live.journal import JOURNAL, Renaming, reporting_damage
from zs3d_jax.semantics.vocabulary import OTHER

TITLES = {"add": "adding", "remove": "removing", "mark": "an example of", "unmark": "removing an example of"}

Place = tuple[Any, ...]  # In a scan, (x, y, z, spread). Of a shape, (file, digest of the file).


class OldEdit(NamedTuple):
    kind: str  # `add` or `remove` a name; `mark` a place as an example of a name, or `unmark` it.
    name: str  # For `add`, one or more with commas.
    place: Place = ()

    @property
    def title(self) -> str:
        return f"{TITLES[self.kind]} {self.name}"


class Choices(NamedTuple):
    """What `predict` would be given as --classes and --examples."""

    names: list[str]
    examples: dict[Place, str]  # In the order in which they were made.

    @property
    def all_names(self) -> list[str]:
        """With those that only examples have."""
        spelt = {name_key(name): name for name in reversed([*self.names, *self.examples.values()])}
        keys = dict.fromkeys(map(name_key, [*self.names, *self.examples.values()]))
        return [spelt[key] for key in keys if key != OTHER]

    def renamings(self, after: "Choices") -> tuple[Renaming, ...]:
        then, now = self.all_names, after.all_names
        return (
            *((name, "") for name in then if name not in now),
            *(("", name) for name in now if name not in then),
        )

    def joined(self, other: "Choices") -> "Choices":
        """Both. A class keeps the place and the spelling that it has here."""
        names = {name_key(name): name for name in self.names}
        for name in other.names:
            names.setdefault(name_key(name), name)
        examples = {at: names.get(name_key(own), own) for at, own in (self.examples | other.examples).items()}
        return Choices(list(names.values()), examples)

    def untouched_by(self, edits: Sequence[OldEdit]) -> "Choices":
        """Without the names and the examples that any of the edits is about."""
        added = {name_key(name) for edit in edits if edit.kind == "add" for name in listed(edit.name)}
        left = self.after(edit for edit in edits if edit.kind == "remove")
        places = {edit.place for edit in edits}
        examples = {at: name for at, name in left.examples.items() if at not in places}
        return Choices([name for name in left.names if name_key(name) not in added], examples)

    def after(self, edits: Iterable[OldEdit]) -> "Choices":
        names, examples = {name_key(name): name for name in self.names}, dict(self.examples)
        for kind, name, place in edits:
            examples.pop(place, None)
            if kind == "add":
                names |= {name_key(new): new for new in listed(name)}
            elif kind == "remove":
                names.pop(name_key(name), None)
                examples = {at: own for at, own in examples.items() if name_key(own) != name_key(name)}
            elif kind == "mark":
                examples[place] = name
        return Choices(list(names.values()), examples)


def old_edits(folder: Path, stored: Any) -> tuple[list[OldEdit], int]:
    """From a journal's JSON, if there is one: the edits in order, and how many of them are not undone."""
    with reporting_damage(folder / JOURNAL):
        done, undone = (stored["done"], stored["undone"]) if stored else ([], [])
        edits = [OldEdit(kind, name, tuple(place)) for kind, name, place in (*done, *undone)]
        if wrong := [edit for edit in edits if edit.kind not in TITLES or not isinstance(edit.name, str)]:
            raise ValueError(f"{wrong[0].kind!r} of {wrong[0].name!r} is not an edit")
    return edits, len(done)


def states(edits: Sequence[OldEdit], saved: Choices | None, flagged: Choices) -> list[Choices]:
    """The choices before the first edit, and after each. The first were those of the flags, which were not kept."""
    found = [saved.untouched_by(edits).joined(flagged) if saved else flagged]
    for edit in edits:
        found.append(found[-1].after([edit]))
    return found
