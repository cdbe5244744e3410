"""A scan's job: its draft, its edits and its Save. `page.py` has what is shown of it."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.model import Model
from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.segmentation import Segmentation, class_numbers
from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.textfiles import read_text
from zs3d_jax.live import saving
from zs3d_jax.live.format_1 import Choices, OldEdit
from zs3d_jax.live.history import Step
from zs3d_jax.live.journal import ROUGH, Patch, Renaming
from zs3d_jax.live.remembering import RememberingPredictor
from zs3d_jax.live.requests import Request, class_named
from zs3d_jax.live.scans import edits, objects
from zs3d_jax.live.scans.drafts import choices_of, clicks_of, scan_drafts
from zs3d_jax.live.scans.labels import REVIEWED, ScanLabels
from zs3d_jax.live.scans.offers import look_alikes
from zs3d_jax.live.scans.openings import as_own_object
from zs3d_jax.live.scans.output import read_output
from zs3d_jax.live.scans.page import ScanPage
from zs3d_jax.live.scans.points import ScanPoints, scan_key
from zs3d_jax.live.scans.refining import Refiner
from zs3d_jax.live.scans.selecting import Groups, hidden_labels
from zs3d_jax.live.session import Session
from zs3d_jax.methods.clicking import Clicked
from zs3d_jax.methods.labelling import DescribedRoom, PointLabels, through_rooms
from zs3d_jax.methods.method import protocol_of
from zs3d_jax.reporting.model_card import model_card
from zs3d_jax.semantics.clicks import MAX_CLICKS, Click, read_clicks
from zs3d_jax.semantics.vocabulary import OTHER


class ScanSession(Session):
    kind = "scan"
    model: RoomModel

    def __init__(
        self,
        models: Model,
        settings: PredictSettings,
        title: str,
        outputs: Sequence[Path],
        read_building: Callable[[], Building],
        write_outputs: Callable[[Segmentation], None],
    ) -> None:
        """`read_building` and `write_outputs` are the functions that `predict` uses."""
        super().__init__(models, settings, title, outputs)
        self.model, self.read_building, self.write_outputs = self.chosen.rooms, read_building, write_outputs
        self.card = model_card(settings.workdir, protocol_of(self.model.predictor))
        names = self.model.vocabulary(self.classes, settings.hints, settings.vectors).labels
        self._given = choices_of(names, read_clicks(settings.examples))

    @property
    def found(self) -> Segmentation:
        return self.sheet.segmentation(self.points, self.names, self._about())

    def identify(self) -> str:
        self.board.step(f"Reading {self.title}")
        self.building = self.read_building()
        return scan_key(self.building)

    def describe(self, is_hurried: bool = False) -> Choices:
        # A given click spreads to every room at once.
        self._predictor = RememberingPredictor(
            self.chosen.rooms.predictor, {}, is_hurried and not self._given.examples
        )
        model = RoomModel(self._predictor, self.chosen.rooms.naming)
        self.board.step(
            "Describing the rooms", "" if model.naming.seen else "The first use downloads the model."
        )
        self.model, self.card = model, model_card(self.settings.workdir, protocol_of(model.predictor))
        self.described = list(model.describe(self.building))
        asked = self.chosen.rooms.vocabulary
        hints, vectors = self.settings.hints, self.settings.vectors
        self._vocabulary = functools.lru_cache(1)(lambda *names: asked(names, hints, vectors))
        self.board.step("Preparing the view")
        return self._given

    def read_choices(self, edits: Sequence[OldEdit]) -> Choices:
        clicks = self.folder / saving.CLICKS
        has_clicks = clicks.exists() and len(read_text(clicks).split()) > 1
        names = saving.read_saved_names(self.folder / saving.NAMES)
        return choices_of(names, read_clicks(clicks) if has_clicks else [])

    def drafts(self, states: Sequence[Choices], now: int, saved: Choices | None) -> list[Patch]:
        self.points, known = ScanPoints.of(self.building), saved or states[now]
        labels = self._ask(known.names, clicks_of(known))
        if saved and self.out.exists():
            labels = self._from_output(labels)
        first, *changes = scan_drafts(self.points, states, now, known, labels, self._ask, self._count)
        first.facts["clicks"] = list(dict.fromkeys(place for state in states for place in state.examples))
        if any(room.description.is_rough for room in self.described):
            first.facts[ROUGH] = known.names
        return [first, *changes]

    def refinements(self) -> Iterator[Callable[[], dict[str, Any]]]:
        if not self._rough_names:
            return
        vocabulary = self._vocabulary(*(self.known(self._rough_names) or self._given.names))
        refiner = Refiner(self.history, self.sheet, self.points, [*vocabulary.labels, OTHER])
        predictor, count = dataclasses.replace(self._predictor, is_hurried=False), len(self.described)
        # Answers come in order, so a large room must not hold back the small ones.
        order = np.argsort(np.diff(self.building.firsts), kind="stable").tolist()
        waiting = {number: DescribedRoom(predictor, self.building.rooms[number]) for number in order}

        def take(done: int, number: int, room: DescribedRoom, labels: PointLabels) -> dict[str, Any]:
            predictor.kept.pop(id(self.described[number].description), None)
            self.described[number] = room
            replaced = refiner.take(number, labels, self.described, is_last=done == count)
            told = f"Looking at pictures: {done} of {count} rooms done"
            return self.parts(replaced, is_edit=False) | {"refining": told}

        labelled = through_rooms(waiting, lambda number, room: (number, room, room.labels(vocabulary)))
        for done, found in enumerate(labelled, 1):
            yield functools.partial(take, done, *found)

    def sheet_of(self, draft: Patch) -> ScanLabels:
        if not hasattr(self, "points"):
            self.points = ScanPoints.of(self.building, draft.arrays["samples"])
        self.sheet, self._has_other = ScanLabels.of(draft), OTHER in draft.facts["classes"]
        self._clicks = draft.facts["clicks"]  # The places of those that the job began with.
        self._rough_names = draft.facts.get(ROUGH)
        if self._rough_names:
            self.board.post(refining="A first draft, from the shapes alone. Looking at pictures")
        return self.sheet

    def catch_up(self, record: Patch | None) -> None:
        """A scan that has changed is refused, so only the page is left to make."""
        self.page = ScanPage(self.points, Groups.of(self.points, self.described), self.sheet)

    def corrections(self, record: Patch) -> Patch | None:
        theirs, rows = read_output(self.out, self.points)
        saved = ScanLabels.of(record)
        after = self.sheet.copy()
        rows = rows[rows < len(self.building.index)]
        if not len(rows := rows[saved.numbers(theirs.classes)[theirs.labels[rows]] != saved.labels[rows]]):
            return None
        theirs.is_set[rows] = True
        after.take(rows, theirs)
        self._count(after, rows)
        return self.sheet.patch_to(after)

    def follow(self, renamings: Sequence[Renaming], names: list[str]) -> Patch:
        sheet, after = self.sheet, self.sheet.copy()
        for old, new in filter(all, renamings):
            after.labels[sheet.among([old])[sheet.labels] == 0] = after.numbers([new])[0]
        if not all(map(all, renamings)):
            answer = self._ask(names, ())
            is_gone = sheet.among([old for old, new in renamings if not new])[sheet.labels] >= 0
            is_wanted = answer.among([new for old, new in renamings if not old])[answer.labels] >= 0
            rows = np.flatnonzero(is_gone | (is_wanted & ~sheet.is_set))
            after.take(rows, answer)
            self._count(after, rows)
        return sheet.patch_to(after)

    def step_for(self, request: Request) -> Step:
        kind, after = request["kind"], self.sheet.copy()
        if kind == "label":
            name, rows = class_named(request, self.names), self.page.selected(request)
            item = edits.label(after, self.points, rows, name)
            if not (patch := self.sheet.patch_to(after)).arrays["steps"].size:
                raise InputError(f"You have already labelled that {name!r}.")
            return Step(f"labelling {name}", patch, item=item)
        if kind not in edits.OBJECT_EDITS:
            raise InputError(f"{kind!r} is not an edit.")
        rows = self.page.object_rows(request)
        name = class_named(request, self.names) if kind == "relabel" else ""
        other = self.page.selected(request) if "selections" in request else None
        if opening := self.page.openings.get(instance := request["instance"]):
            rows = as_own_object(after, opening, kind == "reject" or bool(name))
        title = edits.edit_object(after, self.points, kind, rows, name, other, instance)
        if opening and kind in ("join", "split"):  # The user has now drawn its box.
            after.ratings[np.isin(after.instances, after.instances[rows]) & (after.instances > 0)] = REVIEWED
        return Step(
            title, self.sheet.patch_to(after), item=edits.middle_of(self.points, rows) if name else -1
        )

    def parts(self, replaced: Patch | None, is_edit: bool = True) -> dict[str, Any]:
        seen = self.fixed_names()
        entries = [one | {"unseen": bool(seen) and one["id"] not in (*seen, OTHER)} for one in self.entries()]
        return self.page.parts(entries, replaced, is_edit)

    def questions(self) -> Mapping[str, Callable[[Request], Any]]:
        return self.page.questions() | {"alike": self._alike}

    def write(self) -> Patch:
        found = self.found
        clicks = self._examples(found)
        with self.own.replacing(*self.outputs):
            self.write_outputs(found)
        with self.own.replacing(self.folder / saving.CLICKS):
            saving.write_clicks(self.folder / saving.CLICKS, clicks)
        present = [found.classes[label] for label in np.unique(found.labels) if label >= 0]
        saving.extend_training_classes(self.out.with_name(saving.NAMES), (n for n in present if n != OTHER))
        facts, arrays = self.sheet.whole(self.points)
        return Patch(
            facts | {"about": self._about(), "clicks": [(*one[:3], one.spread) for one in clicks]}, arrays
        )

    def fixed_names(self) -> list[str]:
        return [name.label for name in self.model.naming.seen]

    def _about(self) -> dict[str, Any]:
        protocol = protocol_of(self.model.predictor)
        return {"seen": self.fixed_names(), "protocol": protocol, "has_other": self._has_other}

    def _ask(self, names: Sequence[str], clicks: Sequence[Click]) -> ScanLabels:
        """What the clicks take counts as set."""
        self.use_model_for(names)
        vocabulary = self._vocabulary(*(self.known(names) or self._given.names))
        sheet = ScanLabels.blank(len(self.points))
        found = self.model.label(self.building, vocabulary, clicks, self.described)
        sheet.labels[:] = sheet.numbers(found.classes)[
            self.points.spread([one.labels for one in found.parts], -1)
        ]
        sheet.confidence[:] = self.points.spread([one.confidence for one in found.parts], 0)
        if clicks:
            plain = self._ask(names, ())
            is_clicked = (sheet.among([click.name for click in clicks])[sheet.labels] >= 0) & (
                sheet.confidence == 1
            )
            sheet.is_set = is_clicked | (sheet.numbers(plain.classes)[plain.labels] != sheet.labels)
        return sheet

    def _count(self, sheet: ScanLabels, rows: np.ndarray) -> None:
        objects.count_found(sheet, self.points, self.described, rows)

    def _from_output(self, guess: ScanLabels) -> ScanLabels:
        """A point that --keep or --drop left out takes one of the classes that were left out."""
        try:
            sheet, known = read_output(self.out, self.points)
        except InputError as error:
            raise InputError(f"{error} Choose another --out, or move that file away.") from None
        absent = np.setdiff1d(np.arange(len(sheet.classes)), sheet.labels[known])
        with contextlib.suppress(InputError):  # The flags may name a class that is newer than these.
            is_named = np.isin(absent, class_numbers(self.settings.keep or self.settings.drop, sheet.classes))
            absent = dropped if len(dropped := absent[is_named != bool(self.settings.keep)]) else absent
        sheet.take(rest := np.setdiff1d(np.arange(len(self.points)), known), guess)
        rest = rest[
            (rest < len(self.building.index))
            & (sheet.labels[rest] >= 0)
            & ~np.isin(sheet.labels[rest], absent)
        ]
        sheet.labels[rest] = absent[-1] if len(absent) else -1
        return sheet

    def _alike(self, request: Request) -> list[dict[str, Any]]:
        """The look-alikes of what the last edit labelled."""
        done = self.history.journal.done
        if not done or (row := done[-1].item) < 0:
            return []
        self.use_model_for(self.names)
        x, y, z = self.points.in_input(self.points.owners[self.points.in_rooms[row]])
        click = Click(x, y, z, self.sheet.classes[self.sheet.labels[row]])
        clicked = Clicked.of(
            self.building, self.described, self._vocabulary(*self.known(self.names)), [click]
        )
        given = self.points, self.page.groups, self.sheet, self.described, clicked, row
        return self.page.offer(
            look_alikes(*given, self.page.step_of(request), hidden_labels(request, self.sheet))
        )

    def _examples(self, found: Segmentation) -> list[Click]:
        """A click for each edit whose label still stands. They carry the work over to a scan that has changed."""
        points, rows = self.points, dict[tuple[Any, ...], int]()
        if self._clicks:
            inside = np.flatnonzero(points.in_rooms >= 0)
            places = self.building.to_upright(np.array(self._clicks)[:, :3]) - points.origin
            rows.update(
                zip(map(tuple, self._clicks), inside[closest(points.xyz[inside], places)[1]], strict=True)
            )
        for edit in (edit for edit in self.history.journal.done if edit.item >= 0):
            rows[*points.in_input(edit.item), True] = edit.item
        labels = self.sheet.among(found.classes)[self.sheet.labels]
        return [
            Click(x, y, z, found.classes[labels[row]], spread)
            for (x, y, z, spread), row in rows.items()
            if self.sheet.is_set[row] and labels[row] >= 0
        ][-MAX_CLICKS:]
