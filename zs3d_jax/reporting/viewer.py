"""A labelled scan as plain JSON, which `templates/scan.js` draws."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs3d_jax.building.structure import Structure
from zs3d_jax.data.upright import Storey
from zs3d_jax.geometry.boxes import MAX_SAMPLE, upright_box
from zs3d_jax.geometry.neighbours import point_spacings
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.io.errors import InputError
from zs3d_jax.regions.inventory import FoundRoom
from zs3d_jax.reporting import cutaway
from zs3d_jax.reporting.cutaway import Walls
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.inventories import object_view, storey_view
from zs3d_jax.reporting.palette import OTHER, named_colours
from zs3d_jax.reporting.plans import plan_view

MAX_SCAN_POINTS = 400_000  # On an offline page, which then takes about 12 MB.
NEIGHBOURS = 6  # The nearest points that the size of a point is judged by.
MIN_SPACING = 0.001  # Metres. The page has a spacing as sixteenths of a doubling from this.

View = dict[str, Any]


def scan_view(
    xyz: np.ndarray,
    prediction: np.ndarray,
    confidence: np.ndarray | None,
    classes: Sequence[str],
    unseen: Sequence[bool] | np.ndarray,
    truth: np.ndarray | None = None,
    rgb: np.ndarray | None = None,
    structure: Structure | None = None,
) -> View:
    """`xyz` is upright, in metres. Labels index `classes`, with -1 for none. `rgb` is uint8."""
    rows, points = cutaway.drawn_points(xyz, MAX_SCAN_POINTS)
    if not len(rows):
        raise InputError("The scan has no finite point to draw. Check its coordinates.")
    origin, names = xyz[rows[0]] - points[0], [*map(printable, classes), "no label"]
    if structure:
        inventory = structure.inventory
        walls = Walls.of(inventory.rooms, origin)
        places = (inventory.point_storeys[rows], inventory.point_rooms[rows])
        view = building_view(inventory.storeys, inventory.rooms, points, origin)
        view["objects"] = [
            object_view(one, origin) | {"label": classes.index(one.name)} for one in inventory.objects
        ]
        view["plans"] = plan_view(structure, origin)
        view["instance"] = packed(inventory.instances[rows], "<u4")
    else:
        walls = Walls.around(points)
        places = (0 * rows, 0 * rows)
        view = building_view([], [], points, origin)
    view |= points_view(points, None if rgb is None else rgb[rows], walls, *places)
    colours, marked = [*named_colours(list(classes)), (OTHER.astype(int) + 255) // 2], np.flatnonzero(unseen)
    view["classes"] = [
        {"name": name, "colour": as_hex(colour), "unseen": index in marked}
        for index, (name, colour) in enumerate(zip(names, colours, strict=True))
    ]
    for key, share, labels in (("prediction", "share", prediction), ("truth", "true_share", truth)):
        if labels is not None:
            labels = np.where(labels < 0, len(classes), labels.astype(np.int32))
            view[key] = packed(labels[rows], "<u2")
            for entry, count in zip(view["classes"], np.bincount(labels, minlength=len(names)), strict=True):
                entry[share] = count / len(labels)
    if confidence is not None:
        view["confidence"] = percentages(confidence[rows])
    shown = f"Showing {len(rows):,} of {len(xyz):,} points; the legend counts them all."
    return view | {"note": f"{len(xyz):,} points." if len(rows) == len(xyz) else shown}


def points_view(
    points: np.ndarray, rgb: np.ndarray | None, walls: Walls, storeys: np.ndarray, rooms: np.ndarray
) -> View:
    """Of the (D, 3) points that are drawn. A coordinate is `low` and so many times `step`."""
    low, step = points.min(0), float(np.ptp(points, axis=0).max() or 1) / (2**16 - 1)
    spacings = point_spacings(points, NEIGHBOURS)
    # Unclipped, a stray would be drawn as a ball.
    spacings = spacings.clip(MIN_SPACING, max(np.percentile(spacings, 98), MIN_SPACING))
    view = {
        "xyz": packed(np.rint((points - low) / step), "<u2"),
        "low": low.tolist(),
        "step": step,
        "spacing": packed(np.rint(16 * np.log2(spacings / MIN_SPACING)).clip(max=255), "u1"),
        "facing": packed(walls.facing(points), "u1"),
        "storey": packed(storeys, "u1"),
        "room": packed(rooms, "<u2"),
    }
    if rgb is not None:
        view["rgb"] = packed(rgb, "u1")
    return view


def building_view(
    storeys: Sequence[Storey], rooms: Sequence[FoundRoom], points: np.ndarray, origin: np.ndarray
) -> View:
    """The `points` are measured from `origin` (3,). The clipping box has the `heading` of their own box."""
    top, sample = float(points[:, 2].max()), points[some_rows(len(points), MAX_SAMPLE)]
    return {
        "kind": "scan",
        "shell": cutaway.room_shell(points),
        "heading": float((upright_box(sample).heading + np.pi / 4) % (np.pi / 2) - np.pi / 4),
        "storeys": [
            storey_view(storey, [room for room in rooms if room.storey == number], origin, top)
            for number, storey in enumerate(storeys)
        ],
    }


def percentages(shares: np.ndarray) -> str:
    return packed(np.rint(100 * np.nan_to_num(shares).clip(0, 1)), "u1")


def picture_address(jpeg: np.ndarray) -> str:
    return "data:image/jpeg;base64," + packed(jpeg, "u1")


def packed(array: np.ndarray, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()


def as_hex(colour: np.ndarray) -> str:
    return "#" + bytes(colour.tolist()).hex()
