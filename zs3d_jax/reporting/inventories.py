"""A scan's objects and storeys as plain rows: for `--objects`, for `--json` and for the page."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from zs3d_jax.geometry.boxes import plan_axes
from zs3d_jax.io import outputs
from zs3d_jax.io.errors import InputError
from zs3d_jax.regions.inventory import FoundObject, MeasuredStorey
from zs3d_jax.reporting.cutaway import FLOOR_MARGIN
from zs3d_jax.reporting.escapes import csv_lines, printable, spreadsheet

Row = dict[str, Any]
CSV_COLUMNS = (
    *("instance", "name", "points", "centre_x", "centre_y", "centre_z"),
    *("size_length", "size_width", "size_height", "heading", "storey", "confidence"),
)
STOREY_COLUMNS = ("floor_height", "ceiling_height", "room_height", "floor_area")
CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
HEADROOM = 0.2  # The page opens a storey this far under its ceiling, in metres, which clears most lights.


def object_row(found: FoundObject) -> Row:
    return {
        "instance": found.instance,
        "name": found.name,
        "points": found.points,
        "centre": [round(value, 4) for value in found.centre],
        "size": [round(value, 3) for value in found.size],
        "heading": round(found.heading, 1),
        "storey": found.storey,
        "confidence": round(found.confidence, 3),
    }


def storey_row(storey: MeasuredStorey) -> Row:
    values = {name: getattr(storey, name) for name in STOREY_COLUMNS}
    return {name: None if value is None else round(value, 3) + 0.0 for name, value in values.items()}


def check_objects_output(path: str | Path) -> None:
    if Path(path).suffix.lower() not in (".csv", ".json"):
        raise InputError(f"Cannot write the objects to {path}. Give a name that ends in .csv or .json.")
    outputs.check_output(path)


def write_objects(path: str | Path, objects: Sequence[FoundObject]) -> None:
    """A row an object, as CSV or as a JSON list, by the file's ending."""
    check_objects_output(path)
    rows = [object_row(found) for found in objects]
    if Path(path).suffix.lower() == ".json":
        outputs.write_text(path, json.dumps(rows, indent=1) + "\n")
        return
    cells = ((row | {"name": spreadsheet(row["name"])}).values() for row in rows)
    lines = ([part for cell in row for part in (cell if isinstance(cell, list) else [cell])] for row in cells)
    outputs.write_text(path, csv_lines([CSV_COLUMNS, *lines]))


def object_view(found: FoundObject, classes: Sequence[str], origin: np.ndarray) -> Row:
    """A row, with its box relative to the page's `origin` (3,). The corners run anticlockwise."""
    centre, size, heading = found.box.centre - origin, found.box.size, found.box.heading
    corners = (CORNERS * size[:2].clip(0.01) / 2) @ plan_axes(heading).T + centre[:2]
    low, high = centre[2] - size[2] / 2, centre[2] + size[2] / 2
    box = {"corners": corners.round(3).tolist(), "low": low, "high": high}
    return object_row(found) | box | {"name": printable(found.name), "label": classes.index(found.name)}


def storey_view(storey: MeasuredStorey, origin: np.ndarray, top: float) -> Row:
    """A row, with its outline and the heights at which the page cuts it, relative to `origin`."""
    rings = shapely.get_rings(shapely.get_parts(storey.outline))
    return storey_row(storey) | {
        "outline": [(shapely.get_coordinates(ring) - origin[:2]).round(3).tolist() for ring in rings],
        "floor": storey.floor_height + FLOOR_MARGIN - origin[2],
        "cut": top if storey.ceiling_height is None else storey.ceiling_height - HEADROOM - origin[2],
    }
