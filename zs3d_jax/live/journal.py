"""The user's edits, and the file that keeps them. Names and examples are always worked out from these."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from zs3d_jax.io import outputs
from zs3d_jax.io.errors import DamagedError, InputError, brief
from zs3d_jax.io.names import name_key
from zs3d_jax.io.settings import listed

FORMAT = 1
KINDS = ("add", "remove", "mark", "unmark")

Place = tuple[Any, ...]  # In a scan, (x, y, z, spread). Of a shape, (file, digest of the file).


class Edit(NamedTuple):
    kind: str  # `add` or `remove` a name; `mark` a place as an example of a name, or `unmark` it.
    name: str  # For `add`, one or more with commas.
    place: Place = ()


class Choices(NamedTuple):
    """What `predict` would be given as --classes and --examples."""

    names: list[str]
    examples: dict[Place, str]  # The latest last.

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

    @classmethod
    def read(cls, path: Path, source: str) -> "Journal":
        if not path.exists():
            return cls(source)
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] != FORMAT:
                raise InputError(f"{path} was written by a later zs3d_jax. Upgrade, or choose another --out.")
            journal = cls(stored["source"], *(tuple(map(_edit, stored[key])) for key in ("done", "undone")))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise DamagedError(
                f"{path} is damaged ({brief(error)}). Restore it, or move it away to start afresh."
            ) from None
        if journal.source != source:
            raise InputError(
                f"{path.parent} holds the edits of another input. Choose another --out, or move that folder away."
            )
        return journal

    def write(self, path: Path) -> None:
        """The whole file is replaced in one step, so a kill at any moment leaves a sound one."""
        outputs.write_text(path, json.dumps({"format": FORMAT, **vars(self)}) + "\n")

    def adding(self, edit: Edit) -> "Journal":
        return Journal(self.source, (*self.done, edit))

    def undoing(self) -> "Journal":
        if not self.done:
            raise InputError("There is nothing to undo.")
        return Journal(self.source, self.done[:-1], (self.done[-1], *self.undone))

    def redoing(self) -> "Journal":
        if not self.undone:
            raise InputError("There is nothing to redo.")
        return Journal(self.source, (*self.done, self.undone[0]), self.undone[1:])


def _edit(stored: Any) -> Edit:
    kind, name, place = stored
    if kind not in KINDS or not isinstance(name, str):
        raise ValueError(f"{kind!r} of {name!r} is not an edit")
    return Edit(kind, name, tuple(place))
