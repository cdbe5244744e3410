"""Chooses a building's doors and windows, from the gaps in its walls and from what is labelled a door or a window."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.building.elevations import NAMES
from zs3d_jax.building.faces import USUAL_HEIGHT, Face
from zs3d_jax.building.gaps import MIN_HEIGHT, MIN_WIDTH, Gap, gap_at, points_in
from zs3d_jax.building.shell import Shell
from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.boxes import upright_box
from zs3d_jax.geometry.lines import Line, as_places
from zs3d_jax.io.weights import fitted
from zs3d_jax.regions.inventory import Grouping
from zs3d_jax.regions.objects import SUREST
from zs3d_jax.semantics.catalogue import things_named

DOOR, WINDOW, OPENING = range(len(NAMES))
COVERING, WALL, NEITHER = range(3, 6)  # What else a class may be.
MIN_CONFIDENCE = 0.4
IN_WALL = 0.35  # Metres. Most points of a shut door, or of a window, lie this near a face.
MIN_SHARE = 0.3  # Of an object's points, or of a gap's, for the one to be the other.
SAME = 0.9  # An IoU of points. What the user has accepted keeps the exact box of a gap that is so like it.
DENIED = 0.8  # Of a gap's points. If the user has given so many another class, it is no opening.
LOWEST_DOOR = 1.8  # Metres.
THRESHOLD = 0.4  # Metres. A door that starts lower stands on the floor, and what starts higher is no door.


class Labelled(NamedTuple):
    """Of the rooms' points, laid end to end."""

    labels: np.ndarray
    confidence: np.ndarray  # 1 where the user gave the label.
    grouping: Grouping
    classes: Sequence[str]


class Labelling(NamedTuple):
    """An object that is labelled a door or a window."""

    rows: np.ndarray
    xyz: np.ndarray
    kind: int
    rating: float


@dataclasses.dataclass(eq=False)
class Candidate:
    gap: Gap
    number: int  # Among the shell's gaps; -1 if only labels show it.
    kind: int
    signs: dict[str, float]
    objects: list[Labelling] = dataclasses.field(default_factory=list)
    given: float | None = None  # The confidence that the user's edits give it.

    @property
    def confidence(self) -> float:
        logit = sum(fitted()["openings"][sign] * value for sign, value in self.signs.items())
        return min(float(special.expit(logit)), SUREST) if self.given is None else self.given


def class_kinds(classes: Sequence[str]) -> np.ndarray:
    """What each class is to an opening, and last `NEITHER`, for points with no label."""

    def kind(name: str) -> int:
        things = [thing for thing in things_named(name) if "ceiling" not in thing.stands]  # Not a skylight.
        names = {DOOR: "door", WINDOW: "window", COVERING: "window covering", WALL: "wall"}
        return next((kind for kind, own in names.items() if any(one.is_a(own) for one in things)), NEITHER)

    return np.array([*map(kind, classes), NEITHER])


def candidates(building: Building, shell: Shell, labelled: Labelled) -> list[Candidate]:
    """Each gap, and each labelled door or window that is none of them, with the signs that it is true."""
    kinds = class_kinds(labelled.classes)
    found = [_weighed(gap, number, labelled, kinds) for number, gap in enumerate(shell.gaps)]
    middles, widths = (
        np.array([getattr(gap.line, own) for gap in shell.gaps]) for own in ("middle", "length")
    )
    is_opening = (kinds <= WINDOW)[labelled.labels]
    for one in _objects(building, labelled, kinds):
        reach = np.ptp(one.xyz, axis=0).max() + 2 * widths
        near = [found[n] for n in np.flatnonzero(np.abs(middles - as_places(one.xyz[0])) < reach)]
        own = _measured(building, shell, one)
        if one.rating == 1 and own and own.face.room:  # The user has accepted, joined or split it.
            same = [
                other for other in near if _iou(one.rows, other.gap.rows[is_opening[other.gap.rows]]) > SAME
            ]
            for other in (other for other in near if own.overlaps(other.gap) and other.given != 1):
                other.given = 0
        else:
            same = [other for other in near if _shows(one, other.gap)]
        if own and not same:
            same = [other for other in found[len(middles) :] if own.overlaps(other.gap)]
        if own and not same:
            found += (same := [_weighed(own, -1, labelled, kinds)])
            same[0].kind, same[0].signs["object"] = one.kind, float(special.logit(min(one.rating, SUREST)))
        for other in same:
            other.objects.append(one)
        # What the user has labelled vouches for one opening, and for none that the user has turned down.
        allowed = [other for other in same if one.rating == 1 or other.given != 0]
        if allowed and one.rating >= np.float32(SUREST):
            best = max(allowed, key=lambda other: other.confidence)
            best.given = max(float(one.rating), best.given or 0)
            best.kind = best.kind if (best.kind == WINDOW) == (one.kind == WINDOW) else one.kind
    return found


def chosen(found: list[Candidate]) -> list[Candidate]:
    """By storey and room. Of two in one place, the surer stays."""
    kept = list[Candidate]()
    for one in sorted(found, key=lambda one: -one.confidence):
        if one.confidence > MIN_CONFIDENCE and not any(one.gap.overlaps(other.gap) for other in kept):
            if one.kind != WINDOW and one.gap.low < one.gap.face.floor + THRESHOLD:
                one.gap = one.gap._replace(low=one.gap.face.floor)
            kept.append(one)
    return sorted(kept, key=lambda one: (one.gap.face.storey, one.gap.face.room, found.index(one)))


def in_reach(gap: Gap, xyz: np.ndarray, kind: int) -> np.ndarray:
    """(N,) bool: the points in or beside a gap, or where the leaf of an open door may swing."""
    reach = gap.line.length + IN_WALL / 2 if kind != WINDOW and gap.is_hole else IN_WALL
    is_level = (xyz[:, 2] > gap.low - IN_WALL) & (xyz[:, 2] < gap.high + IN_WALL)
    return is_level & (gap.line.distance(as_places(xyz)) < reach)


def is_own(gap: Gap, labelled: Labelled, kinds: np.ndarray) -> np.ndarray:
    """For each of its rows. Another object in it, such as a plant on the sill, counts only if nothing else is there."""
    is_free = (labelled.grouping.instances[gap.rows] == 0) | (kinds[labelled.labels[gap.rows]] <= WINDOW)
    return is_free if is_free.any() else ~is_free


def _weighed(gap: Gap, number: int, labelled: Labelled, kinds: np.ndarray) -> Candidate:
    own, probability = kinds[labelled.labels[gap.rows]], float(np.clip(gap.kinds.sum(), 1 - SUREST, SUREST))
    is_window = gap.kinds[WINDOW] > gap.kinds.sum() / 2 or gap.low > gap.face.floor + THRESHOLD
    kind = WINDOW if is_window else max(DOOR, OPENING, key=lambda one: gap.kinds[one])
    # A hole has no points to label, and a list of names may lack its kind. Then no label is no sign.
    could_be_labelled = not gap.is_hole and (WINDOW if is_window else DOOR) in kinds
    share = float(np.sum(own <= COVERING) / (len(own) or 1)) - MIN_SHARE
    signs = {
        "network": float(special.logit(probability)),
        "labelled": share if could_be_labelled else max(share, 0),
        "short": 0 if is_window else max(LOWEST_DOOR - gap.high + gap.low, 0),
        "object": 0,
        "bias": 1,
    }
    # The rim of a hole is wall, so to call it that denies nothing. Nor does a blind.
    is_denied = (labelled.confidence[gap.rows] == 1) & (own > COVERING) & ((own != WALL) | (not gap.is_hole))
    is_denied = is_denied[is_own(gap, labelled, kinds)]
    return Candidate(gap, number, kind, signs, given=0 if is_denied.sum() > DENIED * len(is_denied) else None)


def _objects(building: Building, labelled: Labelled, kinds: np.ndarray) -> Iterator[Labelling]:
    """The surest first."""
    found = labelled.grouping.members((kinds <= WINDOW)[labelled.labels])
    for rows in sorted(found, key=lambda rows: -labelled.grouping.confidence[rows[0]]):
        rating = labelled.grouping.confidence[rows[0]]
        yield Labelling(rows, building.points_at(rows), kinds[labelled.labels[rows[0]]], rating)


def _shows(one: Labelling, gap: Gap) -> bool:
    is_most = np.isin(gap.rows, one.rows).sum() > MIN_SHARE * len(gap.rows)
    return bool(is_most or in_reach(gap, one.xyz, one.kind).mean() > MIN_SHARE)


def _iou(rows: np.ndarray, others: np.ndarray) -> float:
    return len(np.intersect1d(rows, others)) / len(np.union1d(rows, others))


def _measured(building: Building, shell: Shell, one: Labelling) -> Gap | None:
    """Its rectangle on the face that it lies in, or where there is none, on a face of its own in no room."""
    places, (low, high) = (
        as_places(one.xyz[:: 1 + len(one.xyz) // 500]),
        np.percentile(one.xyz[:, 2], [1, 99]),
    )

    def share(number: int) -> float:
        face = shell.faces[number]
        distances, is_level = face.line.distance(places), face.floor < (low + high) / 2 < face.top
        return is_level * float(np.mean((1 - distances / IN_WALL).clip(0)))

    near = [
        n for n, face in enumerate(shell.faces) if abs(face.line.middle - places[0]) < face.line.length + 3
    ]
    if near and share(best := max(near, key=share)) > MIN_SHARE:
        along = np.percentile(shell.faces[best].line.local(places).real, [1, 99])
        face, kinds = shell.faces[best], shell.kinds[best]
    else:
        box, room = upright_box(one.xyz), building.room_of(one.rows)
        middle, half = complex(*box.centre[:2]), np.exp(1j * box.heading) * (box.size[0] / 2 + 1e-3)
        face = Face(
            Line(middle - half, middle + half), 0, room.storey, room.offset[2], room.offset[2] + USUAL_HEIGHT
        )
        along, kinds = np.array([0, face.line.length]), np.full((1, 1, len(NAMES)), 0.5 / len(NAMES))
    if one.rating < np.float32(SUREST) and (np.ptp(along) < MIN_WIDTH or high - low < MIN_HEIGHT):
        return None
    gap = gap_at(face, kinds, np.add(along, (0, 1e-3)), np.array([low, high + 1e-3]) - face.floor)
    return points_in(gap, shell.points)
