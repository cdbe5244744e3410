"""The edits of a scan's points and objects. Each changes the sheet that it is given."""

import numpy as np

from zs3d_jax.io.errors import InputError
from zs3d_jax.live.scans import objects
from zs3d_jax.live.scans.labels import REVIEWED, ScanLabels
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.regions.objects import SUREST, has_objects
from zs3d_jax.semantics.vocabulary import OTHER

OBJECT_EDITS = {
    "accept": "accepting",
    "reject": "rejecting",
    "relabel": "renaming",
    "join": "joining",
    "split": "splitting",
}


def label(sheet: ScanLabels, points: ScanPoints, rows: np.ndarray, name: str) -> int:
    """Gives these points the class, and counts what they make up. Returns one that stands for them."""
    is_loose = (sheet.labels[rows] != sheet.numbers([name])[0]) | (sheet.instances[rows] == 0)
    sheet.give(rows, name)
    objects.count_named(sheet, points, rows[is_loose])
    return middle_of(points, rows)


def middle_of(points: ScanPoints, rows: np.ndarray) -> int:
    xyz = points.xyz[rows]
    return int(rows[np.square(xyz - xyz.mean(0)).sum(1).argmin()])


def edit_object(
    sheet: ScanLabels,
    points: ScanPoints,
    kind: str,
    rows: np.ndarray,
    name: str,
    selected: np.ndarray | None,
    number: int,
) -> str:
    """Returns the edit's title, with the object's `number`. `selected` is what is joined to it, or split off it."""
    own = sheet.classes[sheet.labels[rows[0]]]
    title = f"{OBJECT_EDITS[kind]} {own} {number}" + f" to {name}" * bool(name)
    name = OTHER if kind == "reject" else name or own
    if kind == "split":
        is_cut = objects.second_half(points.xyz[rows]) if selected is None else np.isin(rows, selected)
        if is_cut.all() or not is_cut.any():
            raise InputError("Select a part of the object, or nothing, and then split it.")
        objects.make_object(sheet, rows[is_cut], min(sheet.ratings[rows[0]], SUREST))
        sheet.ratings[rows] = sheet.ratings[rows[is_cut][0]]
        return title
    if kind == "join":
        if selected is None:
            raise InputError(f"No other {own} is near. Select what belongs to it, and then join.")
        objects.release(sheet, np.setdiff1d(selected, rows))
        sheet.instances[selected], rows = sheet.instances[rows[0]], np.union1d(rows, selected)
    sheet.give(rows, name)
    sheet.ratings[rows] = SUREST if kind == "join" else REVIEWED
    if not has_objects(name):
        objects.release(sheet, rows)
    return title
