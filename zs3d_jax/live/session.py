"""What editing a scan and editing a folder of shapes have in common."""

import abc
import contextlib
import dataclasses
import functools
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from zs3d_jax.api.model import Model
from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.io.cache import file_digest
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.outputs import lock_folder
from zs3d_jax.io.progress import log
from zs3d_jax.live import format_1, saving
from zs3d_jax.live.board import Board
from zs3d_jax.live.format_1 import Choices, OldEdit
from zs3d_jax.live.history import History, Patches, Sheet, Step
from zs3d_jax.live.journal import (
    FORMAT,
    JOURNAL,
    RECORD,
    ROUGH,
    Journal,
    Patch,
    Renaming,
    read_journal,
    read_record,
    renamed,
)
from zs3d_jax.live.owning import OwnFiles
from zs3d_jax.live.requests import NAME_EDITS, Request, class_named, field, renamings_for
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.semantics.vocabulary import OTHER


class Session(abc.ABC):
    """The model makes a draft. After that, it is asked only about new names and look-alikes."""

    kind: ClassVar[str]  # Which page it gets.
    model: RoomModel | ShapeModel
    card: Mapping[str, str] | None = None  # The model's `name` and `limits`.

    def __init__(self, models: Model, settings: PredictSettings, title: str, outputs: Sequence[Path]) -> None:
        """`outputs` are --out, and then the other files that the flags ask for."""
        self.models, self.settings, self.title = models, settings, title
        self.outputs, self.out = outputs, outputs[0]
        self.classes = settings.classes or None
        self.chosen = models.for_names(self.classes, settings.tags)
        self.folder, self.board = saving.edits_folder(self.out), Board()
        self.has_word: Callable[[str], bool] = functools.cache(self._has_word)
        self._editing, self._ready = threading.Lock(), False
        self._refined = threading.Event()

    @abc.abstractmethod
    def identify(self) -> str:
        """Reads the input, and returns a key that tells it from any other."""

    @abc.abstractmethod
    def describe(self, is_hurried: bool = False) -> Choices:
        """The slow part, with the `chosen` model. Returns the names and examples that the flags give.

        If it `is_hurried`, the draft may be rough, and `refinements` then complete it.
        """

    @abc.abstractmethod
    def read_choices(self, edits: Sequence[OldEdit]) -> Choices:
        """From the files of a folder that has no record of its last Save."""

    @abc.abstractmethod
    def drafts(self, states: Sequence[Choices], now: int, saved: Choices | None) -> list[Patch]:
        """The answers for the first state, and the change to each next one. A new job has one state."""

    @abc.abstractmethod
    def sheet_of(self, draft: Patch) -> Sheet: ...

    @abc.abstractmethod
    def catch_up(self, record: Patch | None) -> None:
        """Takes in what has changed about the input since the draft was made."""

    @abc.abstractmethod
    def corrections(self, record: Patch) -> Patch | None:
        """What another program has changed in --out since it was saved."""

    @abc.abstractmethod
    def follow(self, renamings: Sequence[Renaming], names: list[str]) -> Patch:
        """What moves when the names become these: to a name that is added, or from one that is removed."""

    @abc.abstractmethod
    def step_for(self, request: Request) -> Step:
        """Any edit but those of names."""

    @abc.abstractmethod
    def parts(self, replaced: Patch | None) -> dict[str, Any]:
        """The board's parts. `replaced` are the answers that have just been changed; None at first."""

    @abc.abstractmethod
    def questions(self) -> Mapping[str, Callable[[Request], Any]]:
        """What the page may ask, by `kind`. None of them changes an answer.

        One may return a function for its slow part, which then holds up no preview or edit.
        """

    @abc.abstractmethod
    def write(self) -> Patch:
        """Writes the answers as `predict` does, and the examples. Returns the answers, whole."""

    def refinements(self) -> Iterator[Callable[[], dict[str, Any]]]:
        """The slow work for a rough draft. Each piece gives a function that takes it in, and returns new parts."""
        return iter(())

    @property
    def names(self) -> list[str]:
        return self.history.journal.names

    def locked(self) -> contextlib.AbstractContextManager:
        """Two servers would overwrite each other's edits."""
        busy = f"Another `zs3d label` is editing {self.out}. Use its page, stop it, or choose another --out."
        return lock_folder(self.folder, InputError(busy))

    def open(self) -> None:
        """The page can be used as soon as it has a draft, which may be long before this returns."""
        try:
            self._show_draft()
            for refine in self.refinements():
                with self._editing:
                    self.board.post(**refine(), history=self._history())
            with self._editing:
                if (self.folder / JOURNAL).exists() and self.history.is_amended:
                    self.history.write(self.history.journal)
            self.board.post(refining=None)
        except BaseException:
            self._ready = False  # So that a Save which was waiting writes no rough draft.
            raise
        finally:
            self._refined.set()

    def _show_draft(self) -> None:
        source, patches = self.identify(), Patches(self.folder)
        (journal, old), record = read_journal(self.folder, source), read_record(self.folder, source)
        self.own = OwnFiles(self.folder, record.facts["digests"] if record else {})
        self._saved = (record.facts["version"], record.facts["names"]) if record else None
        is_new = not (journal or record or old or self._was_saved)
        self.flagged = self.describe(is_new or bool(journal and patches[journal.draft].facts.get(ROUGH)))
        if record and not journal:
            journal = Journal(
                source, patches.add(record, record.facts["version"]), tuple(record.facts["names"])
            )
        journal = (journal or self._first_journal(source, patches, old)).with_names(self.flagged.all_names)
        self.history = History(journal, patches, self.sheet_of(patches[journal.draft]))
        self.catch_up(record)
        if record and self.out.is_file() and not self.own.is_ours(self.out):
            self._take_corrections(record)
        if done := self.history.journal.done:
            log.info("Carrying on after %d earlier edits, from %s.", len(done), self.folder)
        with self._editing:
            self.board.post(**self.parts(None), history=self._history())
            self._ready = True

    def warm_up(self) -> None:
        """So that the first edit need not wait for the draft to be written, nor a new name for the text model."""
        with self._turn():
            self.history.patches.write(self.history.journal.patches)
        if self.model.predictor.protocol().get("pictures"):
            load_siglip().embed_texts([secrets.token_hex(4)])

    def change(self, request: Request) -> None:
        """An edit, `undo` or `redo`. One that fails changes nothing."""
        # An edit of names moves points everywhere, so it needs every room's full labels.
        with self._turn(waits=field(request, "kind", str) in NAME_EDITS):
            kind, history, before = request["kind"], self.history, self.history.journal
            if kind == "undo":
                replaced, title = history.undo(), f"Undid {before.done[-1].title}"
            elif kind == "redo":
                replaced, title = history.redo(), f"Redid {before.undone[0].title}"
            else:
                step = self._names_step(request) if kind in NAME_EDITS else self.step_for(request)
                replaced, title = history.make(step), step.title[0].upper() + step.title[1:]
            told = {"title": printable(title), "is_undo": kind == "undo"}
            self.board.post(**self.parts(replaced), history=self._history(), told=told)

    def ask(self, request: Request) -> Any:
        with self._turn():
            if not (answer := self.questions().get(kind := field(request, "kind", str))):
                raise InputError(f"{kind!r} is not a question. Reload the page.")
            found = answer(request)
        return found() if callable(found) else found

    def save(self) -> None:
        with self._turn(waits=True):
            (facts, arrays), journal = self.write(), self.history.journal
            with self.own.replacing(self.folder / saving.NAMES):
                saving.write_names(self.folder / saving.NAMES, self.known(journal.names))
            self.history.write(journal)
            facts |= {"format": FORMAT, "source": journal.source, "digests": self.own.digests}
            Patch(facts | {"version": journal.version, "names": journal.names}, arrays).write(
                self.folder / RECORD
            )
            self._saved = journal.version, journal.names
            self.board.post(history=self._history())

    def entries(self) -> list[dict[str, Any]]:
        """For each class on the page: what an edit calls it, what is shown, and whether it must stay."""
        fixed = self._fixed()
        return [
            {"id": name, "name": printable(name), "fixed": name_key(name) in fixed}
            for name in (*self.names, OTHER)
        ]

    def known(self, names: Sequence[str]) -> list[str]:
        """The names that the model has a word for."""
        return list(filter(self.has_word, names))

    def use_model_for(self, names: Sequence[str]) -> None:
        """The one that `predict` would use: a new name may make a run add the pretrained model."""
        asked = self.classes if list(names) == self.flagged.names else self.known(names)
        if (wanted := self.models.for_names(asked, self.settings.tags)) is not self.chosen:
            earlier, self.chosen = self.chosen, wanted
            try:
                self.describe()
            except BaseException:
                self.chosen = earlier
                raise

    def unsave(self) -> None:
        """Notes that a Save would now write something else, although no edit was made."""
        self._saved = None

    def fixed_names(self) -> list[str]:
        return []

    @contextlib.contextmanager
    def _turn(self, waits: bool = False) -> Iterator[None]:
        if waits and self._ready:
            self._refined.wait()
        if not self._ready:
            raise InputError("The input has not been read yet.")
        with self._editing:
            yield

    @property
    def _was_saved(self) -> bool:
        return any((self.folder / name).exists() for name in (saving.NAMES, saving.CLICKS))

    def _first_journal(self, source: str, patches: Patches, old: Any) -> Journal:
        """For a new job, or for a folder of format 1 or 2, each of whose edits becomes a patch."""
        edits, now = format_1.old_edits(self.folder, old)
        saved = self.read_choices(edits) if self._was_saved else None
        states = format_1.states(edits, saved, self.flagged)
        draft, *changes = self.drafts(states, now, saved)
        made = tuple(
            patches.edit(Step(edit.title, patch, before.renamings(after)))
            for edit, patch, before, after in zip(edits, changes, states, states[1:], strict=False)
        )
        # The saved classes keep their numbers.
        kept = set(saved.all_names if saved else ())
        start = sorted(states[0].all_names, key=lambda name: name not in kept)
        journal = Journal(source, patches.add(draft), tuple(start), made[:now], made[now:])
        return journal.with_names(name for name in draft.facts.get("classes", ()) if name != OTHER)

    def _take_corrections(self, record: Patch) -> None:
        if (digest := file_digest(self.out)) == self.history.journal.corrected:
            return
        try:
            patch = self.corrections(record)
        except InputError as error:
            log.warning("%s The labels of the last Save are shown.", error)
            return
        self.history.journal = dataclasses.replace(self.history.journal, corrected=digest)
        if patch:
            present = set(map(name_key, [OTHER, *self.names]))
            added = tuple(("", name) for name in patch.facts["classes"] if name_key(name) not in present)
            self.history.make(Step(f"the corrections in {self.out.name}", patch, added), write=False)

    def _history(self) -> dict[str, Any]:
        journal = self.history.journal
        return {
            "edits": len(journal.done),
            "undo": printable(journal.done[-1].title) if journal.done else "",
            "redo": printable(journal.undone[0].title) if journal.undone else "",
            "saved": self._saved == (journal.version, journal.names) and self.out.exists(),
            "version": journal.version,
        }

    def _fixed(self) -> set[str]:
        return set(map(name_key, [OTHER, *self.fixed_names()]))

    def _names_step(self, request: Request) -> Step:
        if (
            request["kind"] in ("remove", "rename")
            and name_key(class_named(request, self.names)) in self._fixed()
        ):
            raise InputError(f"The model always has {request['name']!r}. You can hide it, but not change it.")
        title, asked = renamings_for(request, self.names)
        renamings = tuple(pair for pair in asked if name_key(pair[0]) not in self._fixed())
        if not self.known(names := renamed(self.names, renamings)):
            raise InputError("That would leave no name that the model knows. Add another first.")
        return Step(title, self.follow(renamings, names), renamings)

    def _has_word(self, name: str) -> bool:
        with contextlib.suppress(InputError):
            if not self.models.for_new_names:
                self.model.naming.vocabulary(self.model.naming.typed([name]), "none", self.settings.vectors)
            if saving.is_listable(name):
                return True
        log.warning("%r is not a word that the model can use, so it gets only what you give it.", name)
        return False
