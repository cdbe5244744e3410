"""Groups labelled points into objects: finds connected pieces, parts chairs that touch, and joins fragments."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import cluster, sparse, spatial

from zs3d_jax.regions.boxes import upright_box
from zs3d_jax.regions.grouping import cell_numbers, groups, occupied_cells
from zs3d_jax.regions.seats import is_one_seat, split_seats
from zs3d_jax.runtime.threads import ahead
from zs3d_jax.semantics.indoor import geometry_class

# These lengths, in metres, were chosen on generated rooms and on ScanNet's training rooms.
VOXEL = 0.04
TOUCHING = 0.1  # Points this near are in one piece. A sparser scan gets a longer reach.
FRAGMENT = 0.35  # A piece with less than this share of a neighbour's surface may be a part of it.
NOT_OBJECTS = ("floor", "ceiling", "wall", "clutter", "other")


class Habit(NamedTuple):
    """What is usual for the objects of a class."""

    least_length: float = 0.1  # Anything whose longest side is shorter is a speck of wrong labels.
    least_area: float = 0.015  # The same for the surface that was scanned, in square metres.
    gap: float = 0.15  # The widest gap between an object and its fragment.
    stands: bool = False  # Stands on the floor, so that pieces above one another are one object.
    is_seat: bool = False  # Has a small square footprint, so that a longer one holds several.


FURNITURE = Habit(0.5, 0.2, 0.3, stands=True)
HABITS = {
    "chair": Habit(0.35, 0.12, 0.3, stands=True, is_seat=True),
    "table": Habit(0.4, 0.12, 0.3, stands=True),
    **dict.fromkeys(("desk", "toilet", "bathtub", "refrigerator"), FURNITURE),
    **dict.fromkeys(("sofa", "bed"), Habit(0.9, 0.6, 0.3, stands=True)),
    **dict.fromkeys(("door", "column"), Habit(1.2, 0.25, 0.3, stands=True)),
    **dict.fromkeys(
        ("window", "beam", "board", "bookcase", "curtain", "shower curtain"), Habit(0.6, 0.25, 0.3)
    ),
    **dict.fromkeys(("cabinet", "counter"), Habit(0.4, 0.15, 0.2)),
}


def find_instances(xyz: np.ndarray, labels: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """(N,) int32: each point's object, from 1 and in order of class, or 0 for none.

    `xyz` is one storey's (N, 3) finite points, in metres with z up. `labels` index `names`, with -1 for none.
    """

    def of_class(label: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(labels == label)
        habit = HABITS.get(kinds[label], Habit())
        return rows, _objects_of_class(xyz[rows], habit) if len(rows) else rows

    kinds = [geometry_class(name) or name for name in names]
    instances, count = np.zeros(len(xyz), np.int32), 0
    for rows, numbers in ahead(of_class, [n for n, kind in enumerate(kinds) if kind not in NOT_OBJECTS]):
        instances[rows] = np.where(numbers > 0, numbers + count, 0)
        count += numbers.max(initial=0)
    return instances


def _objects_of_class(xyz: np.ndarray, habit: Habit) -> np.ndarray:
    first, voxel = occupied_cells(xyz, VOXEL)
    points = xyz[first] - xyz.min(0)
    pieces = _connected(points)
    if habit.is_seat:
        pieces = [piece[seat] for piece in pieces for seat in split_seats(points[piece])]
    numbers, count = np.zeros(len(points), np.int32), 0
    for rows in _joined(points, pieces, habit):
        if (
            not _is_speck(rows, habit)
            and _area(points[rows]) >= habit.least_area
            and upright_box(points[rows]).size.max() >= habit.least_length
        ):
            count += 1
            numbers[rows] = count
    return numbers[voxel]


def _is_speck(rows: np.ndarray, habit: Habit) -> bool:
    """Too few points for the least area, however they lie. Most pieces are, and this is quicker than measuring."""
    return len(rows) * (2 * VOXEL) ** 2 < habit.least_area


def _area(points: np.ndarray) -> float:
    """Roughly the square metres that the points cover, in cells so large that density has little effect."""
    return len(np.unique(cell_numbers(points, 2 * VOXEL))) * (2 * VOXEL) ** 2


def _connected(points: np.ndarray) -> list[np.ndarray]:
    tree = spatial.KDTree(points, balanced_tree=False)
    spacing = np.median(tree.query(points[:: 1 + len(points) // 2000], [4])[0])
    pairs = tree.query_pairs(np.clip(1.5 * spacing, TOUCHING, 3 * TOUCHING), output_type="ndarray")
    links = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (len(points),) * 2)
    return groups(sparse.csgraph.connected_components(links, directed=False)[1])


def _joined(points: np.ndarray, pieces: list[np.ndarray], habit: Habit) -> list[np.ndarray]:
    """Joins pieces across the narrowest gaps first, for as long as the result could be one object."""
    owners, members = cluster.hierarchy.DisjointSet(range(len(pieces))), dict(enumerate(pieces))

    def belong_together(one: int, other: int, gap: float) -> bool:
        if _is_speck(members[one], habit) or _is_speck(members[other], habit):
            return True
        small, large = sorted(_area(points[members[piece]]) for piece in (one, other))
        if small < habit.least_area:
            return True
        if habit.is_seat:
            return is_one_seat(points[np.concatenate([members[one], members[other]])])
        return small < FRAGMENT * large or (habit.stands and gap < VOXEL)

    for one, other, gap in _gaps(points[:, :2] if habit.stands else points, pieces, habit.gap):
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
    for one, listed in enumerate(spatial.KDTree(centres).query_ball_point(centres, 2 * radii + widest)):
        near = np.array(listed)
        is_smaller = (radii[near] < radii[one]) | ((radii[near] == radii[one]) & (near < one))
        in_reach = ((lows[near] < highs[one] + widest) & (highs[near] > lows[one] - widest)).all(1)
        if others := near[is_smaller & in_reach].tolist():
            theirs, tree = [points[pieces[other]] for other in others], spatial.KDTree(points[pieces[one]])
            distances = tree.query(np.concatenate(theirs), distance_upper_bound=widest)[0]
            gaps = np.minimum.reduceat(distances, np.cumsum([0, *map(len, theirs[:-1])]))
            found += [(gap, one, other) for gap, other in zip(gaps, others, strict=True) if gap < widest]
    return ((one, other, gap) for gap, one, other in sorted(found))
