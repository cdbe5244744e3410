"""What editing a scan and editing a folder of shapes have in common."""

import abc
import contextlib
import dataclasses
import functools
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from zs3d_jax.api.model import Model
from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.io.outputs import lock_folder
from zs3d_jax.io.progress import log
from zs3d_jax.live import saving
from zs3d_jax.live.board import Board
from zs3d_jax.live.finished import Change, Record
from zs3d_jax.live.journal import EDIT_KINDS, Choices, Edit, Journal, Place
from zs3d_jax.live.owning import OwnFiles
from zs3d_jax.live.requests import Request, field, new_names
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.semantics.vocabulary import OTHER

Saved = TypeVar("Saved")


class Session(abc.ABC):
    """Describes the input once. After that, each edit repeats only the scoring."""

    kind: ClassVar[str]  # Which page it gets.
    model: RoomModel | ShapeModel
    card: Mapping[str, str] | None = None  # The model's `name` and `limits`.

    def __init__(self, models: Model, settings: PredictSettings, title: str, outputs: Sequence[Path]) -> None:
        """`outputs` are --out, and then the other files that the flags ask for."""
        self.models, self.settings, self.title = models, settings, title
        self.outputs, self.out = outputs, outputs[0]
        self.classes = settings.classes or None
        self.chosen = models.for_names(self.classes)
        self.folder, self.board = saving.edits_folder(self.out), Board()
        self.has_word: Callable[[str], bool] = functools.cache(self._has_word)
        self._editing, self._ready = threading.Lock(), False
        self._saved: Choices | None = None
        # For a job that was saved earlier: the choices that were saved, and the current model's answer to them.
        self._reopened: tuple[Choices, Any] | None = None

    @abc.abstractmethod
    def identify(self) -> str:
        """Reads the input, and returns a key that tells it from any other."""

    @abc.abstractmethod
    def describe(self) -> Choices:
        """The slow part, with the `chosen` model. Returns the choices that the flags give."""

    @abc.abstractmethod
    def answer(self, choices: Choices) -> Any:
        """What `predict` finds with these choices."""

    @abc.abstractmethod
    def read_choices(self, journal: Journal) -> Choices:
        """From the names and examples that a Save wrote for `predict`."""

    @abc.abstractmethod
    def read_saved(self, record: Record | None, choices: Choices, journal: Journal) -> list[str] | None:
        """Reads the saved labels. Returns their classes, or None if they are gone."""

    @abc.abstractmethod
    def start_from_saved(self, before: Any) -> None:
        """`before` is the current model's answer to the saved choices."""

    @abc.abstractmethod
    def over_saved(self, found: Any, change: Change) -> Any:
        """The saved labels, with those of `found` wherever the new edits have an effect."""

    @abc.abstractmethod
    def parts(self) -> dict[str, Any]:
        """The board's parts for the current answer."""

    @abc.abstractmethod
    def place_of(self, request: Request) -> Place:
        """The place of the point or shape that the request names as `item`."""

    @abc.abstractmethod
    def write(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Writes the answer as `predict` does, and the examples. Returns the `Record`'s `facts` and `arrays`."""

    @abc.abstractmethod
    def catch_up(self) -> None:
        """Work that an edit does not wait for. It is called now and then."""

    def locked(self) -> contextlib.AbstractContextManager:
        """Two servers would overwrite each other's edits."""
        busy = f"Another `zs3d label` is editing {self.out}. Use its page, stop it, or choose another --out."
        return lock_folder(self.folder, InputError(busy))

    def open(self) -> None:
        journal = Journal.read(self.folder / saving.JOURNAL, self.identify())
        record = Record.read(self.folder / saving.RECORD, journal.source)
        self.own, saved, classes = OwnFiles(self.folder, record.digests if record else {}), None, None
        if record or any((self.folder / name).exists() for name in (saving.NAMES, saving.CLICKS)):
            saved = record.choices if record else self.read_choices(journal)
            classes = self.read_saved(record, saved, journal)
        self.start, edits = self.describe(), [*journal.done, *journal.undone]
        self._flagged_names = self.start.names
        if saved:  # The flags add to what was saved, and take nothing away.
            unlisted = [name for name in classes or () if name_key(name) not in {OTHER, *saved.classes}]
            labelled = Choices(unlisted, {})  # The classes that only the saved labels have.
            earlier = journal.start or saved.untouched_by(edits)
            self.start = earlier.joined(labelled.untouched_by(edits)).joined(self.start)
            if classes is not None:
                saved = saved.joined(labelled).joined(self.start.untouched_by(edits))
                self._reopened = saved, self._answer(saved)
                self.start_from_saved(self._reopened[1])
                log.info("Starting from the saved labels. Only what is edited from there will change.")
        if journal.done:
            log.info("Carrying on after %d earlier edits, from %s.", len(journal.done), self.folder)
        with self._editing:
            self._adopt(dataclasses.replace(journal, start=self.start), write=False)
            self._ready = True

    def warm_up(self) -> None:
        """Loads the text model, so that the first new name need not wait. A cached text would not load it."""
        if self.model.predictor.protocol().get("pictures"):
            load_siglip().embed_texts([secrets.token_hex(4)])

    def change(self, request: Request) -> None:
        """An edit, `undo` or `redo`. One that fails changes nothing."""
        with self._turn():
            moves = {"undo": self.journal.undoing, "redo": self.journal.redoing}
            move = moves.get(field(request, "kind", str))
            self._adopt(move() if move else self.journal.adding(self._edit(request)), write=True)

    def save(self) -> None:
        with self._turn():
            answer = self.write()
            with self.own.replacing(self.folder / saving.NAMES):
                saving.write_names(self.folder / saving.NAMES, self.known_names(self.choices))
            self.journal.write(self.folder / saving.JOURNAL)
            record = Record(self.journal.source, self.choices, self.own.digests, *answer)
            record.write(self.folder / saving.RECORD)
            self._saved = self.choices
            self.board.post(history=self._history())

    def search(self, request: Request) -> Any:
        raise InputError("Only shapes can be searched.")

    def entries(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """For each class on the page: what an edit calls it, and whether it can be removed."""
        fixed = {name_key(name) for name in (OTHER, *self.fixed_names())}
        marked = [name_key(name) for name in self.choices.examples.values()]
        return [
            {"id": name, "fixed": name_key(name) in fixed, "examples": marked.count(name_key(name))}
            for name in names
        ]

    def newest(self, recorded: Saved | None, read_output: Callable[[], Saved]) -> Saved | None:
        """The saved labels: those of --out if it is not as Save left it, or else the `recorded` ones."""
        if not self.out.exists() or self.own.is_ours(self.out):
            return recorded
        try:
            return read_output()
        except InputError as error:
            if recorded is None:
                raise InputError(f"{error} Choose another --out, or move that file away.") from None
            log.warning("%s The labels of the last Save are shown.", error)
            return recorded

    def known_names(self, choices: Choices) -> list[str]:
        """The names that the model has a word for."""
        return list(filter(self.has_word, choices.names))

    def fixed_names(self) -> list[str]:
        return []

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._ready:
            raise InputError("The input has not been read yet.")
        with self._editing:
            yield

    def _adopt(self, journal: Journal, write: bool) -> None:
        """The order matters: an edit is tried, then put on disk, and only then shown."""
        choices = self.start.after(journal.done)
        found = self._shown_for(choices)
        if write:
            journal.write(self.folder / saving.JOURNAL)
        self.journal, self.choices, self.found = journal, choices, found
        self.board.post(**self.parts(), history=self._history())

    def _answer(self, choices: Choices) -> Any:
        """Uses the model that `predict` would: a new name may make a run add the pretrained model."""
        names = self.classes if choices.names == self._flagged_names else self.known_names(choices)
        if (wanted := self.models.for_names(names)) is not self.chosen:
            earlier, self.chosen = self.chosen, wanted
            try:
                self.describe()
            except BaseException:
                self.chosen = earlier
                raise
        return self.answer(choices)

    def _shown_for(self, choices: Choices) -> Any:
        if not self._reopened:
            return self._answer(choices)
        saved, before = self._reopened
        change = Change(saved, choices)
        return self.over_saved(before if change.is_empty else self._answer(choices), change)

    def _history(self) -> dict[str, Any]:
        done, undone = self.journal.done, self.journal.undone
        return {
            "edits": len(done),
            "undo": _described(done[-1]) if done else "",
            "redo": _described(undone[0]) if undone else "",
            "saved": self._saved == self.choices,
            "reopened": bool(self._reopened),
        }

    def _edit(self, request: Request) -> Edit:
        kind, name = request["kind"], field(request, "name", str)
        if kind == "add":
            return Edit(kind, ", ".join(new_names(name, self.choices.names)))
        if name_key(name) not in map(name_key, [OTHER, *self.choices.names, *self.choices.examples.values()]):
            raise InputError(f"{name!r} is not one of the classes any more. Choose another.")
        if kind == "mark":
            return Edit(kind, name, self.place_of(request))
        if kind == "unmark":
            place = field(request, "place", list)
            if found := [at for at in self.choices.examples if list(at) == place]:
                return Edit(kind, name, found[0])
            raise InputError("That example has already been removed.")
        if kind != "remove":
            raise InputError(f"{kind!r} is not an edit.")
        if self.entries([name])[0]["fixed"]:
            raise InputError(f"The model always has {name!r}. You can hide it, but not remove it.")
        if not any(map(self.has_word, self.choices.after([Edit(kind, name)]).names)):
            raise InputError(f"{name!r} is the last name. Add another before you remove it.")
        return Edit(kind, name)

    def _has_word(self, name: str) -> bool:
        """A name with no word is left out of the saved names. `predict` learns it from the saved examples."""
        with contextlib.suppress(InputError):
            if not self.models.for_new_names:
                self.model.naming.vocabulary(self.model.naming.typed([name]), "none", self.settings.vectors)
            if saving.is_listable(name):
                return True
        log.warning(
            "%r is not a word that the model can use, so only your examples will say what it is.", name
        )
        return False


def _described(edit: Edit) -> str:
    return printable(f"{EDIT_KINDS[edit.kind]} {edit.name}")
