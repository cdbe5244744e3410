"""The points of a scan that the page draws, and what is measured on them after each edit."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.neighbours import point_spacings
from zs3d_jax.methods.labelling import DescribedRoom
from zs3d_jax.regions.inventory import Inventory
from zs3d_jax.reporting import cutaway, viewer
from zs3d_jax.reporting.inventories import object_view

MAX_POINTS = 300_000  # The page still turns smoothly with so many, without a graphics card.
NEIGHBOURS = 8  # The nearest points that a point's area is judged by.
LARGE = 0.2  # Square metres: about the seat of a chair.
MAX_DOUBTFUL = 100  # Surfaces that the page offers for review.


@dataclasses.dataclass(frozen=True, eq=False)
class DrawnScan:
    """D of the rooms' points. A coarse mesh has too few vertices to click, so its faces are sampled."""

    building: Building
    rows: np.ndarray  # (D,) among the rooms' points laid end to end
    points: np.ndarray  # (D, 3) upright, in metres from `origin`
    origin: np.ndarray  # (3,)
    surfaces: np.ndarray  # (D,): points with one number always follow a click together
    areas: np.ndarray  # (D,) in square metres

    @classmethod
    def of(cls, building: Building, described: Sequence[DescribedRoom]) -> "DrawnScan":
        xyz = np.concatenate([room.to_upright(room.cloud.xyz) for room in building.rooms])
        rows, points = cutaway.drawn_points(xyz, MAX_POINTS)
        regions = [room.regions for room in described]
        firsts = np.cumsum([0, *(own.surface.max() + 1 for own in regions)])
        surfaces = np.concatenate(
            [
                (first + own.surface).astype(np.int32)[own.of_point]
                for first, own in zip(firsts, regions, strict=False)
            ]
        )
        return cls(building, rows, points, xyz[rows[0]] - points[0], surfaces[rows], point_areas(points))

    def view(self, inventory: Inventory) -> dict[str, Any]:
        """What the page needs once: the points, their colours, storeys and surfaces."""
        rooms = self.building.rooms
        rgb = None
        if rooms[0].cloud.rgb is not None:
            rgb = np.concatenate([room.cloud.rgb for room in rooms])[self.rows]
        sizes = [len(room.cloud.xyz) for room in rooms]
        storeys = np.repeat([room.storey for room in rooms], sizes)[self.rows]
        total = len(self.building.source.xyz)
        note = f"Showing {len(self.rows):,} of {total:,} points. All are saved."
        return (
            viewer.points_view(self.points, rgb)
            | viewer.storeys_view(inventory, storeys, self.points, self.origin)
            | {"surface": viewer.packed(self.surfaces, "<u4")}
            | {"note": note if len(self.rows) < total else f"{total:,} points."}
        )

    def answers(self, found: Segmentation) -> tuple[np.ndarray, np.ndarray]:
        """(D,) labels and (D,) confidence."""
        labels, confidence, *_ = zip(*found.parts, strict=True)
        return np.concatenate(labels)[self.rows], np.concatenate(confidence)[self.rows]

    def objects(self, found: Segmentation) -> list[dict[str, Any]]:
        return [object_view(thing, found.classes, self.origin) for thing in found.objects]

    def doubtful_surfaces(self, confidence: np.ndarray) -> list[int]:
        """The large surfaces, the least confident first. One that was clicked is certain, and so is left out."""
        areas = np.bincount(self.surfaces, self.areas)
        doubt = np.bincount(self.surfaces, self.areas * (1 - confidence)) / areas.clip(LARGE)
        chosen = np.flatnonzero((areas >= LARGE) & (doubt > 0))
        return chosen[np.argsort(-doubt[chosen], kind="stable")][:MAX_DOUBTFUL].tolist()

    def in_input(self, number: int) -> list[float]:
        """A drawn point in the coordinates of the scan's file."""
        return self.building.to_input(self.points[number] + self.origin).tolist()

    def on_page(self, xyz: Sequence[float]) -> list[float]:
        return (self.building.to_upright(np.array([xyz]))[0] - self.origin).round(4).tolist()


def point_areas(points: np.ndarray) -> np.ndarray:
    """(N, 3) -> (N,): how much surface each point stands for, however unevenly the scan was sampled."""
    spacings = point_spacings(points, NEIGHBOURS)
    return spacings.clip(max=np.percentile(spacings, 99)) ** 2  # Unclipped, a stray would count for metres.
