"""What a click or a drawn shape takes. Both reach every point of the scan, whether the page has it or not."""

import base64
import dataclasses
from collections.abc import Sequence

import numpy as np

from zs3d_jax.geometry.boxes import plan_axes
from zs3d_jax.geometry.rows import in_chunks
from zs3d_jax.io.errors import InputError
from zs3d_jax.live.requests import Request, field, numbers
from zs3d_jax.live.scans.labels import ScanLabels
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.methods.labelling import DescribedRoom
from zs3d_jax.reporting import cutaway

STEPS = ("region", "surface", "object", "whole")  # How much a click takes.
THROUGH = 2**16 - 1  # In a stencil: no depth is too far.


@dataclasses.dataclass(frozen=True, eq=False)
class Groups:
    """The R regions of all the rooms, laid end to end."""

    of_point: np.ndarray  # (U,), with R for a point that is left out
    of_region: np.ndarray  # (3, R + 1): its number as a region, a surface and an object
    areas: np.ndarray  # (U,) square metres

    @classmethod
    def of(cls, points: ScanPoints, rooms: Sequence[DescribedRoom]) -> "Groups":
        every, of_point, tables, first = [room.regions for room in rooms], [], [], np.zeros((3, 1), np.int32)
        for regions in every:
            of_point.append((first[0] + regions.of_point).astype(np.int32))
            tables.append(
                first + np.array([np.arange(len(regions.areas)), regions.surface, regions.objects.chosen])
            )
            first = tables[-1].max(1, keepdims=True) + 1
        index = points.spread(of_point, first[0, 0])
        areas = np.concatenate([*(regions.areas for regions in every), [0]])
        shares = areas / np.bincount(index, minlength=len(areas)).clip(1)
        return cls(index, np.hstack([*tables, first]), shares.astype(np.float32)[index])

    def at(self, step: int) -> np.ndarray:
        """(U,): each point's region, surface or object."""
        return self.of_region[min(step, 2)][self.of_point]


def clicked(
    points: ScanPoints, groups: Groups, sheet: ScanLabels, row: int, step: int, hidden: np.ndarray
) -> np.ndarray:
    """The rows that a click on one point takes. The `hidden` labels stay, and so does what the user has set.

    The whole is the counted object, or where there is none, all of the class in that room.
    """
    if STEPS[step] != "whole":
        table = groups.of_region[step]
        rows = np.flatnonzero((table == table[groups.of_point[row]])[groups.of_point])
    elif sheet.instances[row]:
        rows = np.flatnonzero(sheet.instances == sheet.instances[row])
    else:
        rows = np.flatnonzero((sheet.labels == sheet.labels[row]) & (sheet.instances == 0))
        rows = rows[(points.room[rows] == points.room[row]) & (points.in_rooms[rows] >= 0)]
    # A click on a label that the user gave is meant to change that label.
    is_free = ~sheet.is_set[rows] | (sheet.is_set[row] & (sheet.labels[rows] == sheet.labels[row]))
    return rows[is_free & ~np.isin(sheet.labels[rows], hidden)]


def hidden_labels(request: Request, sheet: ScanLabels) -> np.ndarray:
    return np.flatnonzero(sheet.among([str(name) for name in field(request, "hidden", list)]) >= 0)


def projected(xyz: np.ndarray, view: Request) -> np.ndarray:
    """(N, 3): pixels from the left and from the top, and the depth. What is too near to draw is infinitely deep."""
    matrix, near = numbers(view, "matrix", 4, 4).astype(np.float32), numbers(view, "near", 1)[0]

    def project(part: np.ndarray) -> np.ndarray:
        x, y, scale, depth = matrix[:, :3] @ part.T + matrix[:, 3:]
        scale = np.where(is_ahead := (scale > 0) & (depth >= near), scale, 1)
        return np.column_stack([x / scale, y / scale, np.where(is_ahead, depth, np.inf)])

    return in_chunks(project, xyz)


def shown(points: ScanPoints, sheet: ScanLabels, rows: np.ndarray, view: Request) -> np.ndarray:
    """Those of the rows that the page's storey, room, clipping box and classes let through."""
    rows = rows[(points.in_rooms[rows] >= 0) & ~np.isin(sheet.labels[rows], hidden_labels(view, sheet))]
    for own, asked, every in (("storey", "storey", -1), ("space", "room", 0)):
        if (number := field(view, asked, int)) != every:
            rows = rows[points.of_rooms(own, rows) == number]
    xyz, (low, high) = points.xyz[rows], numbers(view, "clip", 3, 2).T
    local = np.column_stack([xyz[:, :2] @ plan_axes(numbers(view, "heading", 1)[0]), xyz[:, 2]])
    return rows[((local >= low) & (local <= high)).all(1)]


def enclosed(
    points: ScanPoints, sheet: ScanLabels, walls: cutaway.Walls, view: Request, stencil: Request
) -> np.ndarray:
    """The rows under a stencil: a grid over the screen, whose cells say how deep the drawn shape reaches there.

    A lasso, a brush and a box differ only in the cells that the page fills.
    """
    left, top, side, step = numbers(stencil, "frame", 4)
    try:
        depths = np.frombuffer(base64.b64decode(field(stencil, "depths", str)), "<u2")
        depths = depths.reshape(-1, field(stencil, "width", int))
    except ValueError:
        raise InputError("The drawn shape did not arrive whole. Draw it again.") from None
    places = projected(points.xyz, view)
    cells = np.floor((places[:, :2] - (left, top)) / max(side, 1e-3))
    rows = np.flatnonzero(((cells >= 0) & (cells < depths.shape[::-1])).all(1) & np.isfinite(places[:, 2]))
    reach = depths[tuple(cells[rows, ::-1].astype(int).T)]
    rows = shown(
        points, sheet, rows[(reach == THROUGH) | ((reach > 0) & (places[rows, 2] < reach * step))], view
    )
    if view.get("eye") is None:
        return rows
    is_opened = cutaway.is_near_wall(
        points.xyz[rows], walls.facing(points.xyz[rows]), numbers(view, "eye", 3)
    )
    return rows[~is_opened | (sheet.instances[rows] == field(view, "visited", int))]
