"""The user's edits, and the file that keeps them. Names and examples are always worked out from these."""

import contextlib
import dataclasses
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.io import outputs
from zs3d_jax.io.errors import DamagedError, InputError, brief
from zs3d_jax.io.names import name_key
from zs3d_jax.io.settings import listed

FORMAT = 2  # Of the edits folder. Format 1 had no `start`, and no record of the last Save.
# Each with the words that the Undo button uses for it.
EDIT_KINDS = {
    "add": "adding",
    "remove": "removing",
    "mark": "an example of",
    "unmark": "removing an example of",
}

Place = tuple[Any, ...]  # In a scan, (x, y, z, spread). Of a shape, (file, digest of the file).


class Edit(NamedTuple):
    kind: str  # `add` or `remove` a name; `mark` a place as an example of a name, or `unmark` it.
    name: str  # For `add`, one or more with commas.
    place: Place = ()


class Choices(NamedTuple):
    """What `predict` would be given as --classes and --examples."""

    names: list[str]
    examples: dict[Place, str]  # In the order in which they were made.

    @classmethod
    def from_json(cls, stored: Any) -> "Choices":
        return cls(list(stored["names"]), {tuple(place): name for place, name in stored["examples"]})

    def to_json(self) -> dict[str, Any]:
        return {"names": self.names, "examples": list(self.examples.items())}

    @property
    def classes(self) -> set[str]:
        """The `name_key` of each name, and of each example's."""
        return set(map(name_key, [*self.names, *self.examples.values()]))

    def joined(self, other: "Choices") -> "Choices":
        """Both. A class keeps the place and the spelling that it has here."""
        names = {name_key(name): name for name in self.names}
        for name in other.names:
            names.setdefault(name_key(name), name)
        examples = {at: names.get(name_key(own), own) for at, own in (self.examples | other.examples).items()}
        return Choices(list(names.values()), examples)

    def untouched_by(self, edits: Sequence[Edit]) -> "Choices":
        """Without the names and the examples that any of the edits is about."""
        added = {name_key(name) for edit in edits if edit.kind == "add" for name in listed(edit.name)}
        left = self.after(edit for edit in edits if edit.kind == "remove")
        places = {edit.place for edit in edits}
        examples = {at: name for at, name in left.examples.items() if at not in places}
        return Choices([name for name in left.names if name_key(name) not in added], examples)

    def after(self, edits: Iterable[Edit]) -> "Choices":
        """Any edit applies to any choices, so a journal still opens when the flags have changed."""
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


@dataclasses.dataclass(frozen=True)
class Journal:
    source: str  # Tells the input that was edited from any other.
    done: tuple[Edit, ...] = ()
    undone: tuple[Edit, ...] = ()  # The next to be redone is first.
    start: Choices | None = None  # The choices before the first edit.

    @classmethod
    def read(cls, path: Path, source: str) -> "Journal":
        if not path.exists():
            return cls(source)
        with reporting_damage(path, "start afresh"):
            stored = json.loads(path.read_bytes())
            check_fits(path, stored, source)
            done, undone = (tuple(map(_edit, stored[key])) for key in ("done", "undone"))
            start = Choices.from_json(stored["start"]) if stored.get("start") else None
            return cls(source, done, undone, start)

    def write(self, path: Path) -> None:
        """The whole file is replaced in one step, so a kill at any moment leaves a sound one."""
        stored = {"format": FORMAT, **vars(self), "start": self.start and self.start.to_json()}
        outputs.write_text(path, json.dumps(stored) + "\n")

    def adding(self, edit: Edit) -> "Journal":
        return Journal(self.source, (*self.done, edit), (), self.start)

    def undoing(self) -> "Journal":
        if not self.done:
            raise InputError("There is nothing to undo.")
        return Journal(self.source, self.done[:-1], (self.done[-1], *self.undone), self.start)

    def redoing(self) -> "Journal":
        if not self.undone:
            raise InputError("There is nothing to redo.")
        return Journal(self.source, (*self.done, self.undone[0]), self.undone[1:], self.start)


@contextlib.contextmanager
def reporting_damage(path: Path, without_it: str) -> Iterator[None]:
    """Around the reading of a file of the edits folder."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        fix = f"Restore it, or move it away to {without_it}."
        raise DamagedError(f"{path} is damaged ({brief(error)}). {fix}") from None


def check_fits(path: Path, stored: Any, source: str) -> None:
    """Refuses a file of the edits folder that is from a later release, or for another input."""
    if stored["format"] > FORMAT:
        raise InputError(f"{path} was written by a later zs3d_jax. Upgrade, or choose another --out.")
    if stored["source"] != source:
        raise InputError(
            f"{path.parent} holds the edits of another input. Choose another --out, or move that folder away."
        )


def _edit(stored: Any) -> Edit:
    kind, name, place = stored
    if kind not in EDIT_KINDS or not isinstance(name, str):
        raise ValueError(f"{kind!r} of {name!r} is not an edit")
    return Edit(kind, name, tuple(place))
