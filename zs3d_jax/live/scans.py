"""Editing one scan: an example is a click on a point."""

import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data.upright import Building
from zs3d_jax.io.cache import content_key
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing
from zs3d_jax.live import saving
from zs3d_jax.live.drawn import DrawnScan
from zs3d_jax.live.journal import Choices, Place
from zs3d_jax.live.remembering import RememberingPredictor
from zs3d_jax.live.requests import Request, field, item_of
from zs3d_jax.live.session import Session
from zs3d_jax.reporting import palette, viewer
from zs3d_jax.semantics.clicks import MOST_CLICKS, Click
from zs3d_jax.semantics.vocabulary import OTHER, NameSource

QUIET = 0.6  # Seconds without an edit before objects are counted again, so that a run of clicks stays quick.


class ScanSession(Session):
    kind = "scan"
    model: RoomModel
    found: Segmentation

    def __init__(
        self,
        model: RoomModel,
        *,
        title: str,
        out: Path,
        card: dict[str, str],
        classes: NameSource | None,
        hints: str,
        vectors: str,
        clicks: Sequence[Click],
        read_building: Callable[[], Building],
        write_outputs: Callable[[Segmentation], None],
    ) -> None:
        """The last two are `predict`'s own, with its flags bound."""
        super().__init__(title, out, vectors)
        self.model, self.card = RoomModel(RememberingPredictor(model.predictor), model.naming), card
        self._vocabulary = functools.lru_cache(1)(lambda names: model.vocabulary(names, hints, vectors))
        self.read_building, self.write_outputs = read_building, write_outputs
        self._flagged = _choices(model.vocabulary(classes, hints, vectors).labels, clicks)
        self._counted: Segmentation | None = None
        self._edited_at = 0.0

    def identify(self) -> str:
        self.board.step(f"Reading {self.title}")
        self.building = self.read_building()
        return content_key("scan", self.building.source.xyz)

    def describe(self) -> Choices:
        self.board.step(
            "Describing the rooms", "" if self.model.naming.seen else "The first use downloads the model."
        )
        self.described = list(self.model.describe(self.building))
        self.board.step("Preparing the view")
        for room in self.described:
            _ = room.places, room.tree  # Otherwise the first click would wait for them.
        self.drawn = DrawnScan.of(self.building, self.described)
        return self._flagged

    def answer(self, choices: Choices) -> Segmentation:
        if len(choices.examples) > MOST_CLICKS:
            raise InputError(
                f"A scan takes at most {MOST_CLICKS:,} clicks. Save it, and train on it with `zs3d train`."
            )
        vocabulary = self._vocabulary(tuple(self.worded(choices)))
        return self.model.label(self.building, vocabulary, _clicks(choices), self.described)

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
        if found is not self._counted and time.monotonic() - self._edited_at > QUIET:
            self._counted = found
            self.board.post(objects=self.drawn.objects(found))

    def place_of(self, request: Request) -> Place:
        xyz = self.drawn.in_input(item_of(request, len(self.drawn.rows)))
        return (*(round(value, 6) for value in xyz), field(request, "spread", bool))

    def write(self) -> None:
        self.write_outputs(self.found)
        saving.write_names(self.folder / saving.NAMES, self.worded(self.choices))
        saving.write_clicks(self.folder / saving.CLICKS, _clicks(self.choices))
        present = [self.found.classes[label] for label in np.unique(self.found.labels) if label >= 0]
        saving.extend_training_classes(self.out.with_name(saving.NAMES), (n for n in present if n != OTHER))

    def fixed_names(self) -> list[str]:
        return [name.label for name in self.model.naming.seen]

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
