"""Editing one scan: an example is a click on a point."""

import contextlib
import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.model import Model
from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.segmentation import Segmentation, class_numbers
from zs3d_jax.api.settings import PredictSettings
from zs3d_jax.data.upright import Building
from zs3d_jax.io.cache import content_key
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.io.textfiles import read_text
from zs3d_jax.live import saving
from zs3d_jax.live.drawn import DrawnScan
from zs3d_jax.live.finished import Change, Record
from zs3d_jax.live.finished_scan import SavedScan, recorded
from zs3d_jax.live.journal import Choices, Journal, Place
from zs3d_jax.live.remembering import RememberingPredictor
from zs3d_jax.live.requests import Request, field, item_of
from zs3d_jax.live.session import Session
from zs3d_jax.methods.clicking import Clicked
from zs3d_jax.methods.method import protocol_of
from zs3d_jax.reporting import palette, viewer
from zs3d_jax.reporting.model_card import model_card
from zs3d_jax.semantics.clicks import MAX_CLICKS, Click, read_clicks
from zs3d_jax.semantics.vocabulary import OTHER

RECOUNT_SECONDS = 0.6  # Objects are counted again this long after the last edit, so that clicks stay quick.


class ScanSession(Session):
    kind = "scan"
    model: RoomModel
    found: Segmentation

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
        self._flagged = _choices(names, read_clicks(settings.examples))
        self._counted: Segmentation | None = None
        self._edited_at = 0.0

    def identify(self) -> str:
        self.board.step(f"Reading {self.title}")
        self.building = self.read_building()
        return content_key("scan", self.building.source.xyz)

    def describe(self) -> Choices:
        model = RoomModel(RememberingPredictor(self.chosen.rooms.predictor), self.chosen.rooms.naming)
        self.board.step(
            "Describing the rooms", "" if model.naming.seen else "The first use downloads the model."
        )
        described = list(model.describe(self.building))
        self.board.step("Preparing the view")
        for room in described:
            _ = room.places, room.tree  # Otherwise the first click would wait for them.
        self.model, self.described, asked = model, described, self.chosen.rooms.vocabulary
        hints, vectors = self.settings.hints, self.settings.vectors
        self._vocabulary = functools.lru_cache(1)(lambda names: asked(names, hints, vectors))
        self.drawn = DrawnScan.of(self.building, self.described)
        return self._flagged

    def answer(self, choices: Choices) -> Segmentation:
        if len(choices.examples) > MAX_CLICKS:
            raise InputError(
                f"A scan takes at most {MAX_CLICKS:,} clicks. Save it, and train on it with `zs3d train`."
            )
        vocabulary = self._vocabulary(tuple(self.known_names(choices)))
        return self.model.label(self.building, vocabulary, _clicks(choices), self.described)

    def read_choices(self, journal: Journal) -> Choices:
        clicks = self.folder / saving.CLICKS
        has_clicks = clicks.exists() and len(read_text(clicks).split()) > 1
        names = saving.read_saved_names(self.folder / saving.NAMES)
        return _choices(names, read_clicks(clicks) if has_clicks else [])

    def read_saved(self, record: Record | None, choices: Choices, journal: Journal) -> list[str] | None:
        earlier, xyz = SavedScan.of_record(record) if record else None, self.building.source.xyz
        self._saved_scan = self.newest(earlier, lambda: SavedScan.of_output(self.out, xyz, earlier))
        return self._saved_scan.found.classes if self._saved_scan else None

    def start_from_saved(self, before: Segmentation) -> None:
        assert self._saved_scan
        self._finished = self._saved_scan.reopened(before, self._left_out)

    def over_saved(self, found: Segmentation, change: Change) -> Segmentation:
        clicks = [click._replace(spread=False) for click in _clicks(Choices([], change.new_examples))]
        vocabulary = self._vocabulary(tuple(self.known_names(change.now)))
        clicked = Clicked.of(self.building, self.described, vocabulary, clicks)
        pointed_at = []
        for number, (room, answer) in enumerate(zip(self.described, found.parts, strict=True)):
            surface, of_point = room.regions.surface, room.regions.of_point
            is_clicked = np.isin(surface, surface[of_point[clicked.rows[clicked.rooms == number]]])
            # Two clicks may divide a surface. The part that a click took has confidence 1.
            pointed_at.append(is_clicked[of_point] & (answer.confidence == 1))
        return self._finished.merged(found, change, np.concatenate(pointed_at))

    def parts(self) -> dict[str, Any]:
        found, drawn, self._edited_at = self.found, self.drawn, time.monotonic()
        labels, confidence = drawn.answers(found)
        # A name with no word and no click yet has no points, but the user must be able to pick it.
        classes = list(dict.fromkeys([*(c for c in found.classes if c != OTHER), *self.choices.names, OTHER]))
        labels = np.array([*map(classes.index, found.classes)])[labels]
        unseen = [bool(self.model.naming.seen) and name in found.unseen for name in classes]
        view = viewer.labels_view(slice(None), labels, confidence, classes, unseen)
        areas = np.bincount(labels, drawn.areas, len(classes)).tolist()
        extras = zip(self.entries(classes), areas, self._colours(classes), strict=True)
        for entry, (own, area, colour) in zip(view["classes"], extras, strict=False):
            entry |= own | {"area": area, "colour": colour}
        view["doubtful"] = drawn.doubtful_surfaces(confidence)
        view["marks"] = [
            {"id": name, "place": place, "at": drawn.on_page(place[:3])}
            for place, name in self.choices.examples.items()
        ]
        if self._counted:
            return {"labels": view}
        self._counted = found
        return {"scene": drawn.view(found.inventory), "labels": view, "objects": drawn.objects(found)}

    def catch_up(self) -> None:
        """Objects take far longer to find than labels do."""
        found = self.found
        if found is not self._counted and time.monotonic() - self._edited_at > RECOUNT_SECONDS:
            self._counted = found
            self.board.post(objects=self.drawn.objects(found))

    def place_of(self, request: Request) -> Place:
        xyz = self.drawn.in_input(item_of(request, len(self.drawn.rows)))
        return (*(round(value, 6) for value in xyz), field(request, "spread", bool))

    def write(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        with self.own.replacing(*self.outputs):
            self.write_outputs(self.found)
        with self.own.replacing(self.folder / saving.CLICKS):
            saving.write_clicks(self.folder / saving.CLICKS, _clicks(self.choices))
        present = [self.found.classes[label] for label in np.unique(self.found.labels) if label >= 0]
        saving.extend_training_classes(self.out.with_name(saving.NAMES), (n for n in present if n != OTHER))
        return recorded(self.found)

    def fixed_names(self) -> list[str]:
        return [name.label for name in self.model.naming.seen]

    def _left_out(self, classes: list[str]) -> list[int]:
        """The classes whose points do not go to --out."""
        with contextlib.suppress(InputError):  # The flags may name a class that is newer than these.
            named = class_numbers(self.settings.keep or self.settings.drop, classes)
            return [label for label in range(len(classes)) if (label in named) != bool(self.settings.keep)]
        return []

    def _colours(self, classes: list[str]) -> list[str]:
        """A class keeps its colour when one before it is removed."""
        ever = self.start.after(edit for edit in self.journal.done if edit.kind == "add").names
        names = [*(name for name in dict.fromkeys([*ever, *classes]) if name != OTHER), OTHER]
        colours = dict(zip(names, palette.named_colours(names), strict=True))
        return [viewer.as_hex(colours[name]) for name in classes]


def _clicks(choices: Choices) -> list[Click]:
    return [Click(x, y, z, name, spread) for (x, y, z, spread), name in choices.examples.items()]


def _choices(names: list[str], clicks: Sequence[Click]) -> Choices:
    """Each click is spelt as its class is, so that removing the class removes the click."""
    known, examples = {name_key(name): name for name in (OTHER, *names)}, dict[Place, str]()
    for x, y, z, name, spread in clicks:
        examples.pop((x, y, z, spread), None)
        examples[x, y, z, spread] = known.setdefault(same_thing(name, known) or name_key(name), name)
    return Choices(names, examples)
