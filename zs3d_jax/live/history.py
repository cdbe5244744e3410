"""The answers as they stand, with the way back and forth. A change is put on disk before it is made."""

import dataclasses
import secrets
from pathlib import Path
from typing import NamedTuple, Protocol

from zs3d_jax.live.journal import (
    CHANGES,
    JOURNAL,
    PATCH_NAME,
    Edit,
    Journal,
    Patch,
    Renaming,
    reporting_damage,
)


class Sheet(Protocol):
    """An answer for each point or shape."""

    def apply(self, patch: Patch) -> Patch:
        """Returns the patch that takes it back."""


class Step(NamedTuple):
    """An `Edit` that is not yet made."""

    title: str
    patch: Patch
    renamings: tuple[Renaming, ...] = ()
    item: int = -1


class Patches:
    """The patches of one folder, by name. New ones wait in memory until they are needed on disk."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._waiting = folder / CHANGES, dict[str, Patch]()

    def __getitem__(self, name: str) -> Patch:
        with reporting_damage(path := self.folder / f"{name}.npz"):
            return self._waiting.get(name) or Patch.read(path)

    def add(self, patch: Patch, name: str = "") -> str:
        self._waiting[name := name or secrets.token_hex(8)] = patch
        return name

    def forget(self, name: str) -> None:
        self._waiting.pop(name, None)

    def edit(self, step: Step) -> Edit:
        return Edit(step.title, self.add(step.patch), step.renamings, step.item)

    def write(self, names: list[str]) -> None:
        for name in filter(self._waiting.__contains__, names):
            self._waiting[name].write(self.folder / f"{name}.npz")
            del self._waiting[name]

    def keep_only(self, names: list[str]) -> None:
        for path in self.folder.glob("*.npz"):
            if PATCH_NAME.fullmatch(path.stem) and path.stem not in names:
                path.unlink()


class History:
    def __init__(self, journal: Journal, patches: Patches, sheet: Sheet) -> None:
        """The sheet holds the journal's draft."""
        self.journal, self.patches, self.sheet = journal, patches, sheet
        self.is_amended = False
        self._ways_back = [sheet.apply(patches[edit.patch]) for edit in journal.done]

    def make(self, step: Step, write: bool = True) -> Patch:
        """As `undo` and `redo`, it returns the answers that it replaced."""
        return self._forward(self.journal.adding(self.patches.edit(step)), step.patch, write)

    def amend(self, draft: Patch, patch: Patch) -> Patch:
        """`draft` is the old one with `patch`, which shares no item with any edit. It goes to disk with the next."""
        self.patches.forget(self.journal.draft)
        self.is_amended = True
        self.journal = dataclasses.replace(self.journal, draft=self.patches.add(draft))
        return self.sheet.apply(patch)

    def redo(self) -> Patch:
        journal = self.journal.redoing()
        return self._forward(journal, self.patches[journal.version], True)

    def undo(self) -> Patch:
        self.write(self.journal.undoing())
        return self.sheet.apply(self._ways_back.pop())

    def write(self, journal: Journal) -> None:
        self.patches.write(journal.patches)
        journal.write(self.patches.folder.parent / JOURNAL)
        self.journal = journal
        self.patches.keep_only(journal.patches)

    def _forward(self, journal: Journal, patch: Patch, write: bool) -> Patch:
        if write:
            self.write(journal)
        self.journal = journal
        self._ways_back.append(self.sheet.apply(patch))
        return self._ways_back[-1]
