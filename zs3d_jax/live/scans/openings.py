"""Doors and windows in the page's list. They follow from the sheet, so an edit of one is an edit of its points."""

from typing import Any, NamedTuple

import numpy as np

from zs3d_jax.building.openings import class_kinds, is_own
from zs3d_jax.building.schedule import FoundOpening
from zs3d_jax.building.structure import Structure
from zs3d_jax.live.scans import objects
from zs3d_jax.live.scans.labels import REVIEWED, ScanLabels
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.regions.objects import SUREST
from zs3d_jax.reporting.inventories import object_view

NUMBERS = 1000  # The openings are numbered from the first multiple of this that no object has reached.


class ListedOpening(NamedTuple):
    found: FoundOpening
    name: str  # Its class.
    rows: np.ndarray  # The points in its box: its rim, and any pane or shut leaf.
    lit: np.ndarray  # Those, and any others that are labelled as it, such as an open leaf.
    view: dict[str, Any]


def listed_openings(structure: Structure, sheet: ScanLabels, points: ScanPoints) -> dict[int, ListedOpening]:
    """By the number that the page has for each, which stays through edits."""
    first, listed = NUMBERS * (int(sheet.instances.max()) // NUMBERS + 1), {}
    _, _, grouping, classes = structure.labelled
    kinds = class_kinds(classes)
    for one in (one for one in structure.openings if one.label >= 0):
        candidate, name = one.candidate, classes[one.label]
        if candidate.number >= 0:
            own = candidate.gap.rows[is_own(candidate.gap, structure.labelled, kinds)]
            instance = first + candidate.number
        else:
            own = np.concatenate([thing.rows for thing in candidate.objects])
            instance = int(grouping.instances[own[0]])
        rows, lit = (np.unique(points.owners[some]) for some in (own, np.append(own, one.rows)))
        view = object_view(structure.as_object(one, instance, len(one.rows)), points.origin)
        view |= {"label": int(sheet.numbers([name])[0]), "reviewed": one.confidence == REVIEWED}
        listed[instance] = ListedOpening(one, name, rows, lit, view)
    return listed


def as_own_object(sheet: ScanLabels, opening: ListedOpening, is_renamed: bool) -> np.ndarray:
    """Makes its points one object of its class, which can then be edited as any other. Returns them."""
    rows = opening.lit if is_renamed else opening.rows
    objects.release(sheet, rows)
    sheet.give(rows, opening.name)
    objects.make_object(sheet, rows, SUREST)
    return rows


def beside(openings: dict[int, ListedOpening], instance: int, reach: float) -> int:
    """The nearest other of its class in its wall, or 0."""
    own, gaps = openings[instance], {0: reach}
    for number, (other, name, *_) in openings.items():
        if number != instance and (name, other.wall) == (own.name, own.found.wall):
            gaps[number] = (
                abs(other.line.middle - own.found.line.middle) - (other.width + own.found.width) / 2
            )
    return min(gaps, key=gaps.__getitem__)
