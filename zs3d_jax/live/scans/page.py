"""What a scan's page is told, and the selections that it has been shown. An edit can change only one of those."""

import functools
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import cachetools
import numpy as np

from zs3d_jax.api.scan_search import object_picture
from zs3d_jax.building.openings import WINDOW, class_kinds
from zs3d_jax.features.drawing.views import Preview
from zs3d_jax.geometry.groups import group_rows
from zs3d_jax.io.errors import InputError
from zs3d_jax.live.journal import Patch
from zs3d_jax.live.requests import Request, field, item_of
from zs3d_jax.live.scans import objects, selecting
from zs3d_jax.live.scans.drawn import drawn_rows
from zs3d_jax.live.scans.labels import REVIEWED, ScanLabels, rows_of
from zs3d_jax.live.scans.offers import doubtful_surface
from zs3d_jax.live.scans.openings import ListedOpening, beside, listed_openings
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.regions.inventory import found_object, found_rooms
from zs3d_jax.reporting import cutaway, palette, viewer
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.inventories import object_view
from zs3d_jax.reporting.plans import plan_view
from zs3d_jax.semantics.vocabulary import OTHER

JOIN_REACH = 1.0  # Metres. An object is offered the nearest of its class within this, to join.
PICTURE_SIZE = 112
MAX_KEPT = {"drawn": 4, "hover": 16, "held": 100}  # Of each sort of list of rows. Any tab may still use one.


class ScanPage:
    def __init__(self, points: ScanPoints, groups: selecting.Groups, sheet: ScanLabels) -> None:
        self.points, self.groups, self.sheet, building = points, groups, sheet, points.building
        self.walls = cutaway.Walls.of(found_rooms(building), points.origin)
        colours = [room.cloud.rgb for room in building.rooms if room.cloud.rgb is not None]
        self.rgb = points.spread(colours, 0) if colours else None
        self._kept = {sort: cachetools.LRUCache[int, np.ndarray](most) for sort, most in MAX_KEPT.items()}
        self._keeping = threading.Lock()
        self._tokens, self._objects = itertools.count(1), dict[int, dict[str, Any]]()
        self._names, self._changed = list[str](), np.zeros(0, int)
        self.openings = dict[int, ListedOpening]()

    def parts(self, entries: list[dict[str, Any]], replaced: Patch | None, is_edit: bool) -> dict[str, Any]:
        sheet, self._names = self.sheet, [entry["id"] for entry in entries]
        numbers = sheet.numbers(self._names)[:-1]
        counts, areas = (
            np.bincount(sheet.labels + 1, one, len(sheet.classes) + 1)[1:]
            for one in (None, self.groups.areas)
        )
        # As in the files, unless a class before it has been removed.
        colours = palette.class_colours(len(sheet.classes))[np.cumsum(np.array(sheet.classes) != OTHER) - 1]
        for entry, label in zip(entries, numbers, strict=True):
            colour = palette.OTHER if entry["id"] == OTHER else colours[label]
            entry |= {
                "colour": viewer.as_hex(colour),
                "area": areas[label],
                "share": counts[label] / counts.sum(),
            }
        structure = sheet.structure(self.points, self._names)
        self.openings = listed_openings(structure, sheet, self.points)
        plans = plan_view(structure, self.points.origin)
        parts: dict[str, Any] = {"classes": entries, "objects": self._recount(replaced), "plans": plans}
        if replaced is None:
            return parts | {"scene": self._scene()}
        if not is_edit:
            return parts
        self._changed = rows_of(replaced)
        was = sheet.numbers(replaced.facts["classes"])[replaced.arrays["labels"]]
        return parts | {"moves": self._moves(was, sheet.labels[self._changed])}

    def questions(self) -> dict[str, Callable[[Request], Any]]:
        asked = (
            self.drawn,
            self.labels,
            self.click,
            self.shape,
            self.selection,
            self.thing,
            self.doubt,
            self.picture,
        )
        return {question.__name__: question for question in asked}

    def drawn(self, request: Request) -> Callable[[], dict[str, Any]]:
        """The points to draw: for a `view`, more of those in it."""
        points, sheet = self.points, self.sheet.copy()

        def answer() -> dict[str, Any]:
            rows = drawn_rows(points, sheet, field(request, "view", dict) if "view" in request else None)
            places = (points.of_rooms(own, rows) for own in ("storey", "space"))
            rgb = None if self.rgb is None else self.rgb[rows]
            return viewer.points_view(points.xyz[rows], rgb, self.walls, *places) | {
                "drawn": self._keep("drawn", rows)
            }

        return answer

    def labels(self, request: Request) -> dict[str, Any]:
        """Of the drawn points, and which of them the last edit changed."""
        rows, sheet = self._rows(request.get("drawn"), "drawn"), self.sheet
        labels = sheet.among(self._names)[sheet.labels[rows]]
        instances = np.where((class_kinds(sheet.classes) > WINDOW)[sheet.labels], sheet.instances, 0)
        for instance, opening in self.openings.items():
            instances[opening.lit] = instance
        return {
            "prediction": viewer.packed(labels % (len(self._names) + 1), "<u2"),
            "confidence": viewer.percentages(sheet.confidence[rows]),
            "instance": viewer.packed(instances[rows], "<u4"),
            "changed": self._marks(self._changed, request),
        }

    def click(self, request: Request) -> dict[str, Any]:
        drawn = self._rows(request.get("drawn"), "drawn")
        row, hidden = drawn[item_of(request, len(drawn))], selecting.hidden_labels(request, self.sheet)
        rows = selecting.clicked(self.points, self.groups, self.sheet, row, self.step_of(request), hidden)
        return self._preview(rows, request, "hover")

    def shape(self, request: Request) -> dict[str, Any]:
        """Adds a drawn shape's points to the `selections`, or takes them away."""
        view, stencil = (field(request, part, dict) for part in ("view", "stencil"))
        rows = selecting.enclosed(self.points, self.sheet, self.walls, view, stencil)
        rows = rows[~self.sheet.is_set[rows]] if field(request, "keeps_set", bool) else rows
        held = self.selected(request) if request.get("selections") else rows[:0]
        combine = np.setdiff1d if field(request, "subtracts", bool) else np.union1d
        return self._preview(combine(held, rows), request)

    def selection(self, request: Request) -> dict[str, Any]:
        """Several as one, or one again for other drawn points."""
        return self._preview(self.selected(request), request)

    def thing(self, request: Request) -> dict[str, Any]:
        """The object that this one would be joined with."""
        rows, instance = self.object_rows(request), request["instance"]
        if instance in self.openings:
            partner = beside(self.openings, instance, JOIN_REACH)
        else:
            partner = objects.partner_of(self.sheet, self.points, rows, JOIN_REACH)
        rows = self.object_rows({"instance": partner}) if partner else rows[:0]
        return self._preview(rows, request) | {"instance": partner}

    def doubt(self, request: Request) -> dict[str, Any]:
        rank, hidden = field(request, "rank", int), selecting.hidden_labels(request, self.sheet)
        return self._preview(doubtful_surface(self.groups, self.sheet, rank, hidden), request)

    def picture(self, request: Request) -> Callable[[], str]:
        rows, building = self.object_rows(request), self.points.building
        number = np.bincount(self.points.room[rows]).argmax()
        is_own = np.zeros(len(building.rooms[number].cloud.xyz), bool)
        is_own[self.points.in_rooms[rows[self.points.room[rows] == number]] - building.firsts[number]] = True
        draw = functools.partial(object_picture, building.rooms[number], is_own, PICTURE_SIZE)
        return lambda: viewer.picture_address(Preview.of(draw(), np.zeros((0, 3))).thumbnail)

    def offer(self, offers: Sequence[np.ndarray]) -> list[dict[str, int]]:
        """Their tokens alone. The page asks for the `selection` of those that it shows."""
        return [{"token": self._keep("held", rows)} for rows in offers]

    def step_of(self, request: Request) -> int:
        return item_of(request, len(selecting.STEPS), "step")

    def selected(self, request: Request) -> np.ndarray:
        parts = [self._rows(token, "hover", "held") for token in field(request, "selections", list)]
        if not sum(map(len, parts)):
            raise InputError("Nothing is selected.")
        return np.unique(np.concatenate(parts)) if parts[1:] else parts[0]

    def object_rows(self, request: Request) -> np.ndarray:
        if (instance := field(request, "instance", int)) in self.openings:
            return self.openings[instance].rows
        if instance not in self._objects:
            raise InputError("That object is no longer there.")
        return np.flatnonzero((self.sheet.instances == instance) & (self.points.in_rooms >= 0))

    def _scene(self) -> dict[str, Any]:
        points, total = self.points, int(np.sum(self.points.in_rooms >= 0))
        building, inside = points.building, points.xyz[points.owners]
        view = viewer.building_view(building.storeys, found_rooms(building), inside, points.origin)
        return view | {"total": total, "note": f"{len(building.index):,} points."}

    def _recount(self, replaced: Patch | None) -> list[dict[str, Any]]:
        """Measures again only the objects that an edit touched."""
        sheet, points = self.sheet, self.points
        is_stale = np.ones(len(points), bool)
        if replaced:
            touched = np.union1d(replaced.arrays["instances"], sheet.instances[rows_of(replaced)])
            self._objects = {number: one for number, one in self._objects.items() if number not in touched}
            is_stale = np.isin(sheet.instances, touched)
        is_stale &= (class_kinds(sheet.classes) > WINDOW)[sheet.labels]  # Those are listed as openings.
        rows = np.flatnonzero(is_stale & (sheet.instances > 0) & (points.in_rooms >= 0))
        for own in (rows[part] for part in group_rows(sheet.instances[rows])):
            instance = int(sheet.instances[own[0]])
            rating = sheet.ratings[own[0]]
            name = sheet.classes[sheet.labels[own[0]]]
            count = int(np.sum(own < len(points.building.index)))
            found = found_object(
                points.building, np.unique(points.in_rooms[own]), instance, name, count, rating
            )
            self._objects[instance] = object_view(found, points.origin) | {
                "label": int(sheet.labels[own[0]]),
                "reviewed": bool(rating == REVIEWED),
            }
        table = sheet.among(self._names)
        listed = self._objects | {instance: one.view for instance, one in self.openings.items()}
        return [one | {"label": int(table[one["label"]])} for _, one in sorted(listed.items())]

    def _moves(self, was: np.ndarray, now: np.ndarray) -> list[tuple[str, str, int]]:
        """From which class to which, and how many points, the most first."""
        names = [*map(printable, self.sheet.classes), "no label"]
        pairs, counts = np.unique(
            (was.astype(int) % len(names) * len(names) + now % len(names))[was != now], return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        return [(names[pairs[i] // len(names)], names[pairs[i] % len(names)], int(counts[i])) for i in order]

    def _preview(self, rows: np.ndarray, request: Request, sort: str = "held") -> dict[str, Any]:
        counts = np.bincount(self.sheet.among(self._names)[self.sheet.labels[rows]] + 1)[1:]
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return {
            "token": self._keep(sort, rows),
            "marks": self._marks(rows, request),
            "count": len(rows),
            "labels": [(int(label), int(counts[label])) for label in order],
            "confidence": float(self.sheet.confidence[rows].mean()) if len(rows) else 0,
        }

    def _marks(self, rows: np.ndarray, request: Request) -> str:
        """A bit for each drawn point."""
        is_marked = np.zeros(len(self.points), bool)
        is_marked[rows] = True
        return viewer.packed(
            np.packbits(is_marked[self._rows(request.get("drawn"), "drawn")], bitorder="little"), "u1"
        )

    def _keep(self, sort: str, rows: np.ndarray) -> int:
        with self._keeping:
            self._kept[sort][token := next(self._tokens)] = rows.astype(np.int32)
        return token

    def _rows(self, token: Any, *sorts: str) -> np.ndarray:
        with self._keeping:
            for sort in sorts:
                if type(token) is int and token in self._kept[sort]:
                    return self._kept[sort][token]
        raise InputError("The page is out of date. Reload it." if "drawn" in sorts else "Select that again.")
