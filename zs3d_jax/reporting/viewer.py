"""A labelled scan as plain JSON, which `templates/scan.js` draws."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs3d_jax.io.errors import InputError
from zs3d_jax.regions.inventory import Inventory
from zs3d_jax.reporting import cutaway
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.inventories import object_view, storey_view
from zs3d_jax.reporting.palette import OTHER, named_colours

MAX_SCAN_POINTS = 150_000  # Drawn on an offline page, whose size grows with them.

View = dict[str, Any]


def scan_view(
    xyz: np.ndarray,
    prediction: np.ndarray,
    confidence: np.ndarray | None,
    classes: Sequence[str],
    unseen: Sequence[bool] | np.ndarray,
    truth: np.ndarray | None = None,
    rgb: np.ndarray | None = None,
    inventory: Inventory | None = None,
) -> View:
    """`xyz` is upright, in metres. Labels index `classes`, with -1 for none. `rgb` is 0-255, or 0-1."""
    rows, points = cutaway.drawn_points(xyz, MAX_SCAN_POINTS)
    if not len(rows):
        raise InputError("The scan has no finite point to draw. Check its coordinates.")
    view = points_view(points, None if rgb is None else rgb[rows])
    view |= labels_view(rows, prediction, confidence, classes, unseen, truth)
    view["note"] = (
        f"{len(xyz):,} points."
        if len(rows) == len(xyz)
        else f"Showing {len(rows):,} of {len(xyz):,} points; the legend counts them all."
    )
    if inventory:
        origin = xyz[rows[0]] - points[0]
        view |= storeys_view(inventory, inventory.point_storeys[rows], points, origin)
        view["objects"] = [object_view(found, classes, origin) for found in inventory.objects]
    return view


def points_view(points: np.ndarray, rgb: np.ndarray | None) -> View:
    """Of the (D, 3) points that are drawn."""
    view = {"kind": "scan", "xyz": packed(points, "<f4"), "room": cutaway.room_shell(points)}
    if rgb is not None:
        colour = np.nan_to_num(rgb.astype(np.float32))
        view["rgb"] = packed((colour * (255 if colour.max() <= 1 else 1)).clip(0, 255), "u1")
    return view


def labels_view(
    rows: np.ndarray | slice,
    prediction: np.ndarray,
    confidence: np.ndarray | None,
    classes: Sequence[str],
    unseen: Sequence[bool] | np.ndarray,
    truth: np.ndarray | None = None,
) -> View:
    """`rows` are drawn, and the shares count every point. One more class is added, for `no label`."""
    names = [*map(printable, classes), "no label"]
    colours = [*named_colours(list(classes)), (OTHER.astype(int) + 255) // 2]
    marked = {int(index) for index in np.flatnonzero(unseen)}
    view: View = {
        "classes": [
            {"name": name, "colour": as_hex(colour), "unseen": index in marked}
            for index, (name, colour) in enumerate(zip(names, colours, strict=True))
        ],
        "shares": {},
    }
    for name, labels in (("prediction", prediction), ("truth", truth)):
        if labels is not None:
            labels = np.where(labels < 0, len(classes), labels.astype(np.int32))
            view[name] = packed(labels[rows], "<u2")
            view["shares"][name] = (np.bincount(labels, minlength=len(names)) / len(labels)).tolist()
    if confidence is not None:
        view["confidence"] = packed(np.rint(100 * np.nan_to_num(confidence[rows]).clip(0, 1)), "u1")
    return view


def storeys_view(inventory: Inventory, numbers: np.ndarray, points: np.ndarray, origin: np.ndarray) -> View:
    """`numbers` (D,) are the storeys of the drawn `points`, which are measured from `origin` (3,)."""
    storeys = [
        storey_view(
            storey, [r for r in inventory.rooms if r.storey == number], origin, float(points[:, 2].max())
        )
        for number, storey in enumerate(inventory.storeys)
    ]
    return {"storey": packed(numbers, "<u2"), "storeys": storeys}


def packed(array: np.ndarray, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()


def as_hex(colour: np.ndarray) -> str:
    return "#" + bytes(colour.tolist()).hex()
