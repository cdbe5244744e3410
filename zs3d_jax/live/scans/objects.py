"""Keeps a scan's objects in step with its labels. Each function changes the sheet that it is given."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from zs3d_jax.geometry.boxes import plan_axes, upright_box
from zs3d_jax.geometry.groups import renumber
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.live.scans.labels import ScanLabels
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.methods.labelling import DescribedRoom
from zs3d_jax.regions.inventory import group_objects
from zs3d_jax.regions.objects import MAX_GAP, SUREST, LabelledPoints, Tree, find_objects, has_objects

MIN_SHARE = 0.2  # Of an object's points. Less than this is no object of its own.
MAX_MARKS = 20_000  # Points: enough to tell what lies near what.
CUTS = np.linspace(0.2, 0.8, 37)  # The places along an object at which it may be split.


def release(sheet: ScanLabels, rows: np.ndarray) -> None:
    """Takes these points out of their objects."""
    before = np.bincount(sheet.instances)
    lost = np.bincount(sheet.instances[rows], minlength=len(before))
    for gone in (rows, (before - lost < MIN_SHARE * before)[sheet.instances]):
        sheet.instances[gone], sheet.ratings[gone] = 0, 0


def count_found(
    sheet: ScanLabels, points: ScanPoints, rooms: Sequence[DescribedRoom], rows: np.ndarray, after: int = 0
) -> None:
    """Finds the objects among points that the model has just labelled, as `predict` does.

    Their numbers follow the sheet's, and `after`.
    """
    release(sheet, rows)
    labels = np.full(len(points), -1)
    labels[rows] = sheet.labels[rows]
    answers = [
        (own, sure, room.regions.of_point, room.regions.objects.of_region, room.regions.objects.quality)
        for own, sure, room in zip(
            points.by_room(labels), points.by_room(sheet.confidence), rooms, strict=True
        )
    ]
    instances, ratings = (
        points.spread([one], 0)[rows] for one in group_objects(points.building, answers, sheet.classes)
    )
    sheet.instances[rows] = np.where(instances > 0, instances + max(sheet.instances.max(), after), 0)
    sheet.ratings[rows] = ratings


def count_named(sheet: ScanLabels, points: ScanPoints, rows: np.ndarray) -> None:
    """For points that the user has just given one class. A piece joins the object that it is part of, or is one."""
    release(sheet, rows)
    if not len(rows) or not has_objects(name := sheet.classes[sheet.labels[rows[0]]]):
        return
    theirs = np.flatnonzero(np.isin(sheet.instances, _near(sheet, points, rows, MAX_GAP)))
    both = np.append(rows, theirs)
    group, xyz = renumber(sheet.instances[both]), points.xyz[both]
    heights = xyz[:, 2] + points.origin[2] - points.of_rooms("offset", both)[:, 2]
    tree = Tree(np.arange(group.max() + 1)[:, None], np.zeros(group.max() + 1))
    labelled = LabelledPoints(xyz, heights, 0 * group, np.ones(len(both)), group)
    # However small or unlike its name a piece is, the user has said what it is.
    pieces = [both[own] for own, _ in find_objects(labelled, tree, [name], -np.inf)] or [both]
    for piece in pieces:
        new, old = piece[sheet.instances[piece] == 0], piece[sheet.instances[piece] > 0]
        if not len(old):  # A scrap beside a whole object is a part of it, such as a chair's foot.
            beside = np.flatnonzero(np.isin(sheet.instances, _near(sheet, points, new, MAX_GAP)[:1]))
            old = beside if len(new) < MIN_SHARE * len(beside) else old
        if len(old):
            nearest = old[closest(points.xyz[old], points.xyz[new])[1]]
            sheet.instances[new], sheet.ratings[new] = sheet.instances[nearest], sheet.ratings[nearest]
        else:
            make_object(sheet, new, SUREST)


def make_object(sheet: ScanLabels, rows: np.ndarray, rating: float) -> None:
    sheet.instances[rows], sheet.ratings[rows] = sheet.instances.max() + 1, rating


def partner_of(sheet: ScanLabels, points: ScanPoints, rows: np.ndarray, reach: float) -> int:
    """The nearest other object of the same class as that of these points, or 0."""
    others = [one for one in _near(sheet, points, rows, reach) if one != sheet.instances[rows[0]]]
    return others[0] if others else 0


def second_half(xyz: np.ndarray) -> np.ndarray:
    """(N,) bool: what lies beyond the emptiest cut across an object's longest side."""
    box = upright_box(xyz)
    along = xyz[:, 2] if box.size[2] > 2 * box.size[0] else xyz[:, :2] @ plan_axes(box.heading)[:, 0]
    share = (along - along.min()) / (np.ptp(along) or 1)
    counts = ndimage.gaussian_filter1d(np.histogram(share, CUTS)[0] + 1.0, 0.7)
    middles = (CUTS[1:] + CUTS[:-1]) / 2
    return share > middles[np.argmin(counts * (1 + np.abs(middles - 0.5)))]


def _near(sheet: ScanLabels, points: ScanPoints, rows: np.ndarray, reach: float) -> list[int]:
    """The objects of the class of these points that come within `reach` of them, the nearest first."""
    own = points.xyz[rows[some_rows(len(rows), MAX_MARKS)]]
    theirs = np.flatnonzero((sheet.labels == sheet.labels[rows[0]]) & (sheet.instances > 0))
    theirs = theirs[
        ((points.xyz[theirs] > own.min(0) - reach) & (points.xyz[theirs] < own.max(0) + reach)).all(1)
    ]
    theirs = theirs[some_rows(len(theirs), MAX_MARKS)]
    distances = closest(own, points.xyz[theirs], reach)[0]
    order = np.argsort(distances, kind="stable")[: np.isfinite(distances).sum()]
    return list(dict.fromkeys(sheet.instances[theirs[order]].tolist()))
