"""Makes objects of labelled points: chooses among the network's candidates, joins fragments, and weighs each."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import cluster, special

from zs3d_jax.geometry.boxes import upright_box
from zs3d_jax.geometry.grid import joint_keys, voxels
from zs3d_jax.geometry.groups import best_division, first_rows, group_means, group_rows, renumber
from zs3d_jax.geometry.neighbours import closest, connected, kd_tree
from zs3d_jax.regions.plausibility import BLUR, box_fit
from zs3d_jax.regions.regions import AREA_POWER
from zs3d_jax.runtime.threads import ahead
from zs3d_jax.semantics.catalogue import Thing, things_named
from zs3d_jax.semantics.vocabulary import OTHER

VOXEL = 0.05
# Metres: between the points of one piece, and between the pieces of one object.
TOUCHING, MAX_GAP = 0.15, 0.3
MIN_POINTS = 6  # Voxels. Fewer are a speck of wrong labels, unless they lie by an object of their name.
NOT_OBJECTS = ("floor", "ceiling", "wall", "clutter")
# In nats of `box_fit`, chosen on generated and development rooms: what two pieces may lose by joining, what it costs to
# make one of twice the footprint from two that look whole, and the least fit of an object.
JOIN_MARGIN, DOUBLING_COST, MIN_FIT = 1.0, 6.0, -2.0
FIT_SHARE = 0.25  # Of `box_fit` beside a candidate's logit, when the candidates for a name are chosen.
SUREST = 0.99  # A user's label has confidence 1, which has no logit.


class LabelledPoints(NamedTuple):
    """N points of one storey."""

    xyz: np.ndarray  # (N, 3), in metres with z up
    heights: np.ndarray  # Over the floor.
    labels: np.ndarray
    confidence: np.ndarray
    region: np.ndarray  # Each one's row of the `Tree`.


class Tree(NamedTuple):
    """The network's candidate objects, whatever their class."""

    of_region: np.ndarray  # (R, L): the groups that hold each region, from fine to coarse
    quality: np.ndarray  # (K,): the logit of each group's expected IoU with a true object


class Piece(NamedTuple):
    rows: np.ndarray
    footprint: float
    fit: float  # The best `box_fit` among the kinds of its name.
    quality: float


def find_objects(
    points: LabelledPoints, tree: Tree, names: Sequence[str], min_fit: float = MIN_FIT
) -> list[tuple[np.ndarray, dict[str, float]]]:
    """In order of class: each object's rows, and the signs that it is a true one. The labels index `names`."""

    def of_class(label: int) -> list[tuple[np.ndarray, dict[str, float]]]:
        if not len(rows := np.flatnonzero(points.labels == label)):
            return []
        things = [
            kind for thing in things_named(names[label]) for kind in (thing, *thing.members) if kind.size
        ]
        found = _objects_of_class(
            LabelledPoints(*(column[rows] for column in points)), tree, things or [None]
        )
        return [(rows[own], signs) for own, signs in found if signs["fit"] > min_fit]

    countable = [label for label, name in enumerate(names) if has_objects(name)]
    return [one for found in ahead(of_class, countable) for one in found]


def has_objects(name: str) -> bool:
    return name != OTHER and not any(thing.is_a(*NOT_OBJECTS) for thing in things_named(name))


def _objects_of_class(
    points: LabelledPoints, tree: Tree, things: Sequence[Thing | None]
) -> Iterator[tuple[np.ndarray, dict[str, float]]]:
    voxel = renumber(joint_keys([voxels(points.xyz, VOXEL), points.region]))
    xyz, heights, _, _, region = (column[first_rows(voxel)] for column in points)
    xyz, confidence = xyz - xyz.min(0), group_means(points.confidence, voxel)

    def box_of(rows: np.ndarray) -> np.ndarray:
        return np.append(upright_box(xyz[rows]).size, (heights[rows].min() + heights[rows].max()) / 2)

    def measured(rows: np.ndarray) -> Piece:
        box = box_of(rows)
        return Piece(rows, np.prod(box[:2] + BLUR), box_fit(box[None], things).max(), quality[rows].mean())

    numbers, levels = np.unique(tree.of_region[region], return_inverse=True)
    held = [np.unique(cells // levels.shape[1]) for cells in group_rows(levels.ravel())]
    boxes = np.array([box_of(rows) if len(rows) >= MIN_POINTS else np.zeros(4) for rows in held])
    logits = tree.quality[numbers] + FIT_SHARE * box_fit(boxes, things).max(1)
    candidate = best_division(levels, special.expit(logits) * np.power(list(map(len, held)), AREA_POWER))
    quality = special.expit(tree.quality[numbers[candidate]])
    groups = group_rows(connected(np.column_stack([xyz, candidate]), TOUCHING))
    number, pieces = _joined(xyz, groups, measured)
    for rows in group_rows(number[voxel]):
        if piece := pieces.get(number[voxel[rows[0]]]):
            signs = {
                "confidence": special.logit(confidence[piece.rows].mean().clip(1 - SUREST, SUREST)),
                "quality": piece.quality,
                "fit": piece.fit,
                "voxels": np.log(len(piece.rows) / 100),
            }
            yield rows, signs | {"bias": 1}


def _joined(
    xyz: np.ndarray, groups: list[np.ndarray], measured: Callable[[np.ndarray], Piece]
) -> tuple[np.ndarray, dict[int, Piece]]:
    """Each point's number, and the piece of each number that is no speck. The narrowest gaps are closed first."""
    pieces = {number: measured(rows) for number, rows in enumerate(groups) if len(rows) >= MIN_POINTS}
    owners = cluster.hierarchy.DisjointSet(range(len(groups)))
    for pair in _neighbours(xyz, groups):
        one, other = (owners[number] for number in pair)
        if one == other or not (known := [number for number in (one, other) if number in pieces]):
            continue
        parts = [pieces[number] for number in known]
        whole = measured(np.concatenate([part.rows for part in parts])) if parts[1:] else parts[0]
        if _are_one(parts, whole):
            for number in known:
                del pieces[number]
            owners.merge(one, other)
            pieces[owners[one]] = whole
    numbers = np.empty(len(xyz), int)
    for group, rows in enumerate(groups):
        numbers[rows] = owners[group]
    return numbers, pieces


def _are_one(parts: list[Piece], whole: Piece) -> bool:
    """Whether the whole is more like the thing than its parts are. A door that two rooms see is hardly wider."""
    apart = np.average([part.fit for part in parts], weights=[len(part.rows) for part in parts])
    growth = np.log2(whole.footprint / max(part.footprint for part in parts))
    return bool(
        whole.fit + JOIN_MARGIN > apart + DOUBLING_COST * min(part.quality for part in parts) * growth
    )


def _neighbours(points: np.ndarray, pieces: list[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Each pair of pieces that come within `MAX_GAP` of each other, the nearest pair first."""
    ordered, firsts = points[np.concatenate(pieces)], np.cumsum([0, *map(len, pieces[:-1])])
    lows, highs = np.minimum.reduceat(ordered, firsts), np.maximum.reduceat(ordered, firsts)
    centres, radii, found = (lows + highs) / 2, np.linalg.norm(highs - lows, axis=1) / 2, []
    for one, listed in enumerate(kd_tree(centres).query_ball_point(centres, 2 * radii + MAX_GAP)):
        near = np.array(listed)
        is_smaller = (radii[near] < radii[one]) | ((radii[near] == radii[one]) & (near < one))
        in_reach = ((lows[near] < highs[one] + MAX_GAP) & (highs[near] > lows[one] - MAX_GAP)).all(1)
        if others := near[is_smaller & in_reach].tolist():
            theirs = [points[pieces[other]] for other in others]
            distances = closest(points[pieces[one]], np.concatenate(theirs), MAX_GAP)[0]
            gaps = np.minimum.reduceat(distances, np.cumsum([0, *map(len, theirs[:-1])]))
            found += [(gap, one, other) for gap, other in zip(gaps, others, strict=True) if gap < MAX_GAP]
    return ((one, other) for _, one, other in sorted(found))
