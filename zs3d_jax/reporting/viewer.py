"""Interactive 3D views of labelled scans and shapes; the scripts in `templates` draw them."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.io.errors import InputError
from zs3d_jax.regions.inventory import Inventory
from zs3d_jax.reporting import framing, pages
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.inventories import object_view, storey_view
from zs3d_jax.reporting.palette import OTHER, named_colours

MOST_SCAN_POINTS = 150_000
MOST_SHAPES = 500
MOST_SHAPE_POINTS = 2048
MOST_SCORES = 12

View = dict[str, Any]


def write_scan_page(
    path: str | Path,
    title: str,
    xyz: np.ndarray,
    prediction: np.ndarray,
    confidence: np.ndarray | None,
    classes: Sequence[str],
    unseen: Sequence[bool] | np.ndarray,
    truth: np.ndarray | None = None,
    rgb: np.ndarray | None = None,
    inventory: Inventory | None = None,
    model: Mapping[str, str] | None = None,
) -> None:
    view = scan_view(xyz, prediction, confidence, classes, unseen, truth, rgb, inventory, model)
    pages.save(path, pages.page(title, view=view))


def scan_view(
    xyz: np.ndarray,
    prediction: np.ndarray,
    confidence: np.ndarray | None,
    classes: Sequence[str],
    unseen: Sequence[bool] | np.ndarray,
    truth: np.ndarray | None = None,
    rgb: np.ndarray | None = None,
    inventory: Inventory | None = None,
    model: Mapping[str, str] | None = None,
) -> View:
    """The JSON that `templates/scan.js` shows.

    `xyz` is upright, in metres. Labels index `classes`, with -1 for none. `rgb` is 0-255, or 0-1.
    `model` has the `name` and the `limits` of what made the labels.
    """
    rows, points = framing.drawn_points(xyz, MOST_SCAN_POINTS)
    if not len(rows):
        raise InputError("The scan has no finite point to draw. Check its coordinates.")
    names = [*map(printable, classes), "no label"]
    colours = [*named_colours(list(classes)), (OTHER.astype(int) + 255) // 2]
    marked = {int(index) for index in np.flatnonzero(unseen)}
    view: View = {
        "kind": "scan",
        "classes": [
            {"name": name, "colour": "#" + bytes(colour.tolist()).hex(), "unseen": index in marked}
            for index, (name, colour) in enumerate(zip(names, colours, strict=True))
        ],
        "xyz": _packed(points, "<f4"),
        "shares": {},
        "room": framing.room_shell(points),
        "note": f"{len(xyz):,} points."
        if len(rows) == len(xyz)
        else f"Showing {len(rows):,} of {len(xyz):,} points; the legend counts them all.",
    }
    for name, labels in (("prediction", prediction), ("truth", truth)):
        if labels is not None:
            labels = np.where(labels < 0, len(classes), labels.astype(np.int32))
            view[name] = _packed(labels[rows], "<u2")
            view["shares"][name] = (np.bincount(labels, minlength=len(names)) / len(labels)).tolist()
    if confidence is not None:
        view["confidence"] = _packed(np.rint(100 * np.nan_to_num(confidence[rows]).clip(0, 1)), "u1")
    if rgb is not None:
        colour = np.nan_to_num(rgb[rows].astype(np.float32))
        view["rgb"] = _packed((colour * (255 if colour.max() <= 1 else 1)).clip(0, 255), "u1")
    if model:
        view["model"] = {field: printable(text) for field, text in model.items()}
    if inventory:
        origin, top = xyz[rows[0]] - points[0], float(points[:, 2].max())
        view["storey"] = _packed(inventory.point_storeys[rows], "<u2")
        view["storeys"] = [storey_view(storey, origin, top) for storey in inventory.storeys]
        view["objects"] = [object_view(found, classes, origin) for found in inventory.objects]
    return view


def shapes_view(shapes: Sequence[Mapping[str, Any]]) -> View:
    """A shape may also have `facts`: lines of text to show beside it."""
    if not shapes:
        raise InputError("There is no shape to draw. Give at least one readable file.")
    drawn = []
    for shape in shapes[:MOST_SHAPES]:
        _, points = framing.drawn_points(np.asarray(shape["points"]), MOST_SHAPE_POINTS)
        ranked = sorted(shape["scores"].items(), key=lambda item: -item[1])[:MOST_SCORES]
        drawn.append(
            {
                "file": printable(str(shape["file"])),
                "label": printable(shape["label"]),
                "unseen": shape["label"] in shape["unseen"],
                "facts": [printable(fact) for fact in shape.get("facts", ())],
                "scores": [[printable(name), float(p), name in shape["unseen"]] for name, p in ranked],
                "xyz": _packed(np.rint(points / (np.abs(points).max(initial=0) or 1) * 32767), "<i2"),
            }
        )
    note = f"Showing the first {len(drawn):,} of {len(shapes):,} shapes." if len(drawn) < len(shapes) else ""
    return {"kind": "shapes", "shapes": drawn, "note": note}


def _packed(array: np.ndarray, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()
