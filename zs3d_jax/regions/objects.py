"""Groups labelled points into objects: finds connected pieces, parts chairs that touch, and joins fragments."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import cluster

from zs3d_jax.geometry.boxes import upright_box
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.groups import first_rows, group_rows
from zs3d_jax.geometry.neighbours import closest, connected, kd_tree
from zs3d_jax.regions.seats import is_one_seat, split_seats
from zs3d_jax.runtime.threads import ahead
from zs3d_jax.semantics.catalogue import Thing, network_things, things_named
from zs3d_jax.semantics.vocabulary import OTHER

# These lengths, in metres, were chosen on generated rooms and on ScanNet's training rooms.
VOXEL = 0.04
TOUCHING = 0.1  # Points this near are in one piece. A sparser scan gets a longer reach.
FRAGMENT = 0.35  # A piece with less than this share of a neighbour's surface may be a part of it.
NOT_OBJECTS = ("floor", "ceiling", "wall", "clutter")  # Classes of the network.
# A piece is a speck of wrong labels if it has less than these shares of its thing's usual length and largest face.
LENGTH_SHARE, AREA_SHARE = 0.4, 0.14
GAP_SHARE = 0.35  # Of the usual length: the widest gap between an object and its fragment.


class SizePrior(NamedTuple):
    """What is usual for the objects of a class. The defaults are for one of unknown size, and are the lowest."""

    min_length: float = 0.1  # Of the longest side.
    min_area: float = 0.015  # Of the surface that was scanned, in square metres.
    gap: float = 0.15
    stands: bool = False  # Stands on the floor, so that pieces above one another are one object.
    is_seat: bool = False  # Has a small square footprint, so that a longer one holds several.

    @classmethod
    def of(cls, things: Sequence[Thing]) -> "SizePrior":
        """From the catalogue, for the network's classes. The pictures often find only a part of anything else."""
        meant, lowest = {thing.network_class for thing in things}, cls()
        if not (thing := next((one for one in network_things() if {one.network_class} == meant), None)):
            return lowest
        _, middle, longest = sorted(thing.size)
        return cls(
            max(lowest.min_length, LENGTH_SHARE * longest),
            max(lowest.min_area, AREA_SHARE * middle * longest),
            float(np.clip(GAP_SHARE * longest, lowest.gap, 2 * lowest.gap)),
            thing.stands == ("floor",),
            thing.network_class == "chair",
        )


def find_instances(xyz: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """(N,) int32: each point's object, from 1 and in order of class, or 0 for none.

    `xyz` is one storey's (N, 3) finite points, in metres with z up. `labels` index `names`, with -1 for none.
    """

    def of_class(label: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(labels == label)
        prior = SizePrior.of(things_named(names[label]))
        return rows, _objects_of_class(xyz[rows], prior) if len(rows) else rows

    instances, count = np.zeros(len(xyz), np.int32), 0
    for rows, numbers in ahead(of_class, [label for label, name in enumerate(names) if _has_objects(name)]):
        instances[rows] = np.where(numbers > 0, numbers + count, 0)
        count += numbers.max(initial=0)
    return instances


def _has_objects(name: str) -> bool:
    return name != OTHER and not any(thing.network_class in NOT_OBJECTS for thing in things_named(name))


def _objects_of_class(xyz: np.ndarray, prior: SizePrior) -> np.ndarray:
    voxel = voxels(xyz, VOXEL)
    points = xyz[first_rows(voxel)] - xyz.min(0)
    pieces = _connected(points)
    if prior.is_seat:
        pieces = [piece[seat] for piece in pieces for seat in split_seats(points[piece])]
    numbers, count = np.zeros(len(points), np.int32), 0
    for rows in _joined(points, pieces, prior):
        if (
            not _is_speck(rows, prior)
            and _area(points[rows]) >= prior.min_area
            and upright_box(points[rows]).size.max() >= prior.min_length
        ):
            count += 1
            numbers[rows] = count
    return numbers[voxel]


def _is_speck(rows: np.ndarray, prior: SizePrior) -> bool:
    """Too few points for the least area, however they lie. Most pieces are, and this is quicker than measuring."""
    return len(rows) * (2 * VOXEL) ** 2 < prior.min_area


def _area(points: np.ndarray) -> float:
    """Roughly the square metres that the points cover, in cells so large that density has little effect."""
    return (voxels(points, 2 * VOXEL).max() + 1) * (2 * VOXEL) ** 2


def _connected(points: np.ndarray) -> list[np.ndarray]:
    tree = kd_tree(points)
    spacing = np.median(tree.query(points[:: 1 + len(points) // 2000], [4])[0])
    return group_rows(connected(tree, np.clip(1.5 * spacing, TOUCHING, 3 * TOUCHING)))


def _joined(points: np.ndarray, pieces: list[np.ndarray], prior: SizePrior) -> list[np.ndarray]:
    """Joins pieces across the narrowest gaps first, for as long as the result could be one object."""
    owners, members = cluster.hierarchy.DisjointSet(range(len(pieces))), dict(enumerate(pieces))

    def belong_together(one: int, other: int, gap: float) -> bool:
        if _is_speck(members[one], prior) or _is_speck(members[other], prior):
            return True
        small, large = sorted(_area(points[members[piece]]) for piece in (one, other))
        if small < prior.min_area:
            return True
        if prior.is_seat:
            return is_one_seat(points[np.concatenate([members[one], members[other]])])
        return small < FRAGMENT * large or (prior.stands and gap < VOXEL)

    for one, other, gap in _gaps(points[:, :2] if prior.stands else points, pieces, prior.gap):
        one, other = owners[one], owners[other]
        if one != other and belong_together(one, other, gap):
            owners.merge(one, other)
            members[owners[one]] = np.concatenate([members.pop(one), members.pop(other)])
    return [members[number] for number in sorted(members)]


def _gaps(points: np.ndarray, pieces: list[np.ndarray], widest: float) -> Iterator[tuple[int, int, float]]:
    """Each pair of pieces that come within `widest` of each other, and how near; the nearest pair first."""
    ordered, firsts = points[np.concatenate(pieces)], np.cumsum([0, *map(len, pieces[:-1])])
    lows, highs = np.minimum.reduceat(ordered, firsts), np.maximum.reduceat(ordered, firsts)
    centres, radii, found = (lows + highs) / 2, np.linalg.norm(highs - lows, axis=1) / 2, []
    for one, listed in enumerate(kd_tree(centres).query_ball_point(centres, 2 * radii + widest)):
        near = np.array(listed)
        is_smaller = (radii[near] < radii[one]) | ((radii[near] == radii[one]) & (near < one))
        in_reach = ((lows[near] < highs[one] + widest) & (highs[near] > lows[one] - widest)).all(1)
        if others := near[is_smaller & in_reach].tolist():
            theirs = [points[pieces[other]] for other in others]
            distances = closest(points[pieces[one]], np.concatenate(theirs), widest)[0]
            gaps = np.minimum.reduceat(distances, np.cumsum([0, *map(len, theirs[:-1])]))
            found += [(gap, one, other) for gap, other in zip(gaps, others, strict=True) if gap < widest]
    return ((one, other, gap) for gap, one, other in sorted(found))
