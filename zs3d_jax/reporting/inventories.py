"""A scan's objects, openings, walls, rooms and storeys as plain rows: for their tables, `--json` and the page."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from zs3d_jax.building.schedule import FoundOpening
from zs3d_jax.building.structure import FoundWall
from zs3d_jax.data.upright import Storey
from zs3d_jax.geometry.lines import box_outline
from zs3d_jax.io import outputs
from zs3d_jax.regions.inventory import FoundObject, FoundRoom
from zs3d_jax.reporting.escapes import csv_lines, printable, spreadsheet
from zs3d_jax.reporting.shape_tables import check_rows_output, rows_json, write_rows

Row = dict[str, Any]
CSV_COLUMNS = (
    *("instance", "name", "points", "centre_x", "centre_y", "centre_z"),
    *("size_length", "size_width", "size_height", "heading", "storey", "confidence", "room"),
)
ROOM_COLUMNS = ("room", "storey", "area", "floor_height", "room_height")
STOREY_COLUMNS = ("floor_height", "ceiling_height", "room_height", "floor_area")
OPENING_COLUMNS = (
    "opening",
    "name",
    "centre",
    "width",
    "height",
    "sill",
    "wall",
    "rooms",
    "confidence",
    "storey",
)
WALL_COLUMNS = (
    "wall",
    "storey",
    "start",
    "end",
    "length",
    "height",
    "thickness",
    "measured",
    "distance",
    "seen",
)
PLACES = ("centre", "start", "end")  # In a CSV, each takes a column for each axis.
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
        "room": found.room,
    }


def storey_row(storey: Storey) -> Row:
    return _measures(storey, STOREY_COLUMNS)


def room_row(room: FoundRoom) -> Row:
    outline, *holes = (np.round(ring, 4).tolist() for ring in (room.outline, *room.holes))
    return _measures(room, ROOM_COLUMNS) | {"outline": outline, "holes": holes}


def _measures(thing: Any, names: Sequence[str]) -> Row:
    def plain(value: Any, decimals: int = 3) -> Any:
        if isinstance(value, tuple):
            return [plain(part, 4) for part in value]
        return round(float(value), decimals) + 0.0 if isinstance(value, float) else value

    return {name: plain(getattr(thing, name)) for name in names}


def check_table_output(path: str | Path, things: str) -> None:
    check_rows_output(str(path), f"the {things}")
    outputs.check_output(path)


def write_objects(path: str | Path, objects: Sequence[FoundObject]) -> None:
    """A row an object, as CSV or as a JSON list, by the file's ending."""
    rows = [object_row(found) for found in objects]
    cells = ((row | {"name": spreadsheet(row["name"])}).values() for row in rows)
    lines = ([part for cell in row for part in (cell if isinstance(cell, list) else [cell])] for row in cells)
    _write_table(path, "objects", rows, [CSV_COLUMNS, *lines])


def write_rooms(path: str | Path, rooms: Sequence[FoundRoom]) -> None:
    """A row a room, as CSV or as a JSON list, by the file's ending. Only JSON has the outlines."""
    rows = [room_row(room) for room in rooms]
    _write_table(path, "rooms", rows, [ROOM_COLUMNS, *([row[name] for name in ROOM_COLUMNS] for row in rows)])


def write_openings(path: str | Path, openings: Sequence[FoundOpening]) -> None:
    """A row for each door, window and doorway, as CSV or as a JSON list, by the file's ending."""
    _write_schedule(path, "openings", openings, OPENING_COLUMNS)


def write_walls(path: str | Path, walls: Sequence[FoundWall]) -> None:
    """A row a wall, as CSV or as a JSON list, by the file's ending."""
    _write_schedule(path, "walls", walls, WALL_COLUMNS)


def _write_schedule(path: str | Path, things: str, found: Sequence[Any], columns: Sequence[str]) -> None:
    def cells(row: Row) -> Iterator[Any]:
        for name, value in row.items():
            # A spreadsheet could read two rooms as a decimal or a date, unless a word parts them.
            yield from (
                value if name in PLACES else [" and ".join(map(str, value)) if name == "rooms" else value]
            )

    rows = [_measures(one, columns) for one in found]
    headings = [name + axis for name in columns for axis in (("_x", "_y", "_z") if name in PLACES else [""])]
    _write_table(path, things, rows, [headings, *(list(cells(row)) for row in rows)])


def _write_table(path: str | Path, things: str, rows: list[Row], lines: list[Sequence[Any]]) -> None:
    check_table_output(path, things)
    write_rows(str(path), csv_lines(lines), rows_json(rows))


def object_view(found: FoundObject, origin: np.ndarray) -> Row:
    """A row, with its box relative to the page's `origin` (3,). The corners run anticlockwise."""
    centre, size = found.box.centre - origin, found.box.size
    corners = shapely.get_coordinates(box_outline(found.box))[:4] - origin[:2]
    low, high = centre[2] - size[2] / 2, centre[2] + size[2] / 2
    box = {"corners": corners.round(3).tolist(), "low": low, "high": high}
    return object_row(found) | box | {"name": printable(found.name)}


def storey_view(storey: Storey, rooms: Sequence[FoundRoom], origin: np.ndarray, top: float) -> Row:
    """A row, with its rooms and the heights at which the page cuts it, relative to `origin`."""

    def room_view(room: FoundRoom) -> Row:
        middle = shapely.get_coordinates(shapely.maximum_inscribed_circle(room.polygon))[0] - origin[:2]
        return _measures(room, ROOM_COLUMNS) | {"at": middle.round(3).tolist()}

    return storey_row(storey) | {
        "rooms": list(map(room_view, rooms)),
        "floor": storey.floor_height - origin[2],
        "cut": top if storey.ceiling_height is None else storey.ceiling_height - HEADROOM - origin[2],
    }
