"""The edits folder's own files: a draft, what each edit changed in it, their order, and the last Save.

An edit is stored as its result, and never as a gesture. So no later model or release can change what it did.
"""

import contextlib
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.io import outputs
from zs3d_jax.io.errors import DamagedError, InputError, brief
from zs3d_jax.io.names import name_key
from zs3d_jax.io.npz import npz_arrays

FORMAT = 3  # Of the edits folder. `format_1.py` reads the earlier ones.
JOURNAL, RECORD, CHANGES = "journal.json", "saved.npz", "changes"
ROUGH = "rough"  # Among a draft's facts: the names that it was made for, while it is yet to be refined.
PATCH_NAME = re.compile(r"[0-9a-f]{16}")

Renaming = tuple[str, str]  # A name before and after. One that is added or removed has "" on the other side.


class Patch(NamedTuple):
    """New answers for some points or shapes, or for all: JSON, and arrays."""

    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]

    @classmethod
    def read(cls, path: Path) -> "Patch":
        arrays = npz_arrays(path.read_bytes())
        return cls(json.loads(arrays.pop("about").tobytes()), arrays)

    def write(self, path: Path) -> None:
        about = np.frombuffer(json.dumps(self.facts).encode(), np.uint8)
        with outputs.atomic_path(path) as temporary:
            np.savez_compressed(temporary, allow_pickle=False, about=about, **self.arrays)


class Edit(NamedTuple):
    title: str  # As in "Undo ...".
    patch: str  # Its file in `CHANGES`.
    renamings: tuple[Renaming, ...] = ()
    item: int = -1  # In a scan, a point that stands for it among the examples.


def renamed(names: Iterable[str], renamings: Iterable[Renaming]) -> list[str]:
    own = {name_key(name): name for name in names}
    for old, new in renamings:
        if not old:
            own[name_key(new)] = new
        elif not new:
            own.pop(name_key(old), None)
        elif name_key(old) in own:  # It keeps its place.
            own = {name_key(name): name for name in (own | {name_key(old): new}).values()}
    return list(own.values())


@dataclasses.dataclass(frozen=True)
class Journal:
    source: str  # Tells the input that was edited from any other.
    draft: str  # The patch that holds every answer before the first edit.
    start: tuple[str, ...]  # The names then.
    done: tuple[Edit, ...] = ()
    undone: tuple[Edit, ...] = ()  # The next to be redone is first.
    corrected: str = ""  # The digest of --out, when corrections from another program were last taken from it.

    @classmethod
    def from_json(cls, stored: Any) -> "Journal":
        done, undone = (
            tuple(
                Edit(str(title), patch, tuple((a, b) for a, b in pairs), item)
                for title, patch, pairs, item in stored[key]
            )
            for key in ("done", "undone")
        )
        journal = cls(
            stored["source"], stored["draft"], tuple(stored["start"]), done, undone, stored["corrected"]
        )
        if not all(map(PATCH_NAME.fullmatch, journal.patches)):
            raise ValueError("a patch has no valid name")
        return journal

    def write(self, path: Path) -> None:
        """The whole file is replaced in one step, so a kill at any moment leaves a sound one."""
        outputs.write_text(path, json.dumps({"format": FORMAT, **vars(self)}) + "\n")

    @property
    def names(self) -> list[str]:
        return renamed(self.start, (pair for edit in self.done for pair in edit.renamings))

    @property
    def patches(self) -> list[str]:
        return [self.draft, *(edit.patch for edit in (*self.done, *self.undone))]

    @property
    def version(self) -> str:
        """The same whenever the answers are."""
        return self.patches[len(self.done)]

    def with_names(self, names: Iterable[str]) -> "Journal":
        """With those that it has never had. So flags add to a job, and bring back nothing that was removed."""
        edited = (name for edit in (*self.done, *self.undone) for pair in edit.renamings for name in pair)
        known = set(map(name_key, [*self.start, *edited]))
        return dataclasses.replace(self, start=(*self.start, *(n for n in names if name_key(n) not in known)))

    def adding(self, edit: Edit) -> "Journal":
        return dataclasses.replace(self, done=(*self.done, edit), undone=())

    def undoing(self) -> "Journal":
        if not self.done:
            raise InputError("There is nothing to undo.")
        return dataclasses.replace(self, done=self.done[:-1], undone=(self.done[-1], *self.undone))

    def redoing(self) -> "Journal":
        if not self.undone:
            raise InputError("There is nothing to redo.")
        return dataclasses.replace(self, done=(*self.done, self.undone[0]), undone=self.undone[1:])


def read_journal(folder: Path, source: str) -> tuple[Journal | None, Any]:
    """The journal if it is of today's format, and the JSON of an earlier one."""
    if not (path := folder / JOURNAL).exists():
        return None, None
    with reporting_damage(path):
        stored = json.loads(path.read_bytes())
        return (Journal.from_json(stored), None) if _is_current(path, stored, source) else (None, stored)


def read_record(folder: Path, source: str) -> Patch | None:
    """The answers of the last Save, whole. `--out` is not enough: it may be thinned, and is often moved or edited."""
    if not (path := folder / RECORD).exists():
        return None
    with reporting_damage(path, "it away to go on without it"):
        record = Patch.read(path)
        return record if _is_current(path, record.facts, source) else None


@contextlib.contextmanager
def reporting_damage(path: Path, move: str = f"{JOURNAL} away to start from the last Save") -> Iterator[None]:
    """Around the reading of a file of the edits folder."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, FileNotFoundError) as error:
        raise DamagedError(f"{path} is damaged ({brief(error)}). Restore it, or move {move}.") from None


def _is_current(path: Path, stored: Any, source: str) -> bool:
    """Refuses a file that is from a later release, or for another input."""
    if stored["format"] > FORMAT:
        raise InputError(f"{path} was written by a later zs3d_jax. Upgrade, or choose another --out.")
    if stored["source"] != source:
        raise InputError(
            f"{path.parent} holds the edits of another input. Give that input, or use another folder."
        )
    return stored["format"] == FORMAT
