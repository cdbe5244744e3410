"""What the geometry network learns from. A seed gives a generated scan, and that gives graphs with their truth."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import shapely

from zs3d_jax.data.generated import GEOMETRY_CLASSES, make_scanned_building, make_scanned_room
from zs3d_jax.data.generated.parts import Dice
from zs3d_jax.features.geometry.graph import Graph, build_graph, pack
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.groups import first_rows, group_means, least_rows, renumber
from zs3d_jax.regions.regions import VOXEL, Points
from zs3d_jax.regions.surfaces import cut_regions

PACK = 2048  # Regions: about three rooms.
BUILDING_EVERY = 16  # One seed in so many gives a building, with stairs, steel and shaped ceilings.
ROOMS_PER_BUILDING = 5
BUILDINGS = ("home", "home", "home", "core", "suite", "suite", "shell", "hall")
WINDOW = 4.5  # Metres. So much of a larger room is kept, each way from a point in it.
GREY = 0.38  # The share of scans that lose their colour.
MAX_STRETCH = 0.08  # Of a room along each axis: real furniture comes in more sizes than the generator's.
MIN_POINTS = 1500
UNCOUNTED = ("ceiling", "floor", "wall")  # All of a room's points of such a class are one object.


class Truth(NamedTuple):
    """(R,) each: that of most of a region's area."""

    label: np.ndarray
    host: np.ndarray  # -1 for none
    instance: np.ndarray


class LabelledPoints(NamedTuple):
    xyz: np.ndarray
    rgb: np.ndarray
    truth: Truth  # (N,) each


def room_examples(seed: int) -> list[tuple[Graph, Truth]]:
    dice = Dice(seed + 1)
    return [_example(room, dice) for room in _rooms(seed, dice) if len(room.xyz) > MIN_POINTS]


def packs(seeds: range) -> dict[str, Any]:
    """The rooms of these seeds, packed into graphs of one size. A room too large for that is left out."""
    examples = [example for seed in seeds for example in room_examples(seed)]
    groups: list[list[tuple[Graph, Truth]]] = []
    for example in sorted(examples, key=lambda example: -len(example[0].areas)):
        spare = PACK - len(example[0].areas)
        group = next(
            (group for group in groups if sum(len(graph.areas) for graph, _ in group) <= spare), None
        )
        if group:
            group.append(example)
        elif spare >= 0:
            groups.append([example])
    packed = []
    for group in groups:
        graph = pack([graph for graph, _ in group], PACK)
        truth = np.hstack([truth for _, truth in group])
        packed.append(
            {"graph": graph._asdict(), "truth": np.pad(truth, ((0, 0), (0, PACK - truth.shape[1])))}
        )
    return jax.tree.map(lambda *arrays: _halved(np.stack(arrays)), *packed)


def _halved(array: np.ndarray) -> np.ndarray:
    """In 16 bits, but for the centres, normals and colours, whose small differences count."""
    return (
        array
        if array.shape[2:] == (3,)
        else array.astype(np.int16 if array.dtype.kind == "i" else np.float16)
    )


def _rooms(seed: int, dice: Dice) -> Iterator[LabelledPoints]:
    if seed % BUILDING_EVERY < BUILDING_EVERY - 1:
        scene = make_scanned_room(seed, worn=True)
        xyz, rgb, labels = map(np.asarray, (scene.cloud.xyz, scene.cloud.rgb, scene.cloud.labels))
        yield LabelledPoints(xyz, rgb, Truth(labels, scene.hosts, scene.instances))
        return
    style = dice.pick(*BUILDINGS)
    scan = make_scanned_building(
        seed, style, density=dice(60, 200) if style in BUILDINGS[-2:] else dice(250, 600)
    )
    xyz, rgb, labels = map(np.asarray, (scan.cloud.xyz, scan.cloud.rgb, scan.cloud.labels))
    labels = np.where(labels < len(GEOMETRY_CLASSES), labels, GEOMETRY_CLASSES.index("clutter"))
    stairs = xyz[labels == GEOMETRY_CLASSES.index("stairs")][::50, :2]
    rooms = sorted(
        scan.rooms, key=lambda room: dice(0, 1) - shapely.contains_xy(room.outline, stairs).any() / 2
    )
    for room in rooms[:ROOMS_PER_BUILDING]:
        rise = xyz[:, 2] - room.floor_height
        rows = np.flatnonzero((rise > -0.1) & (rise < room.clear_height + 0.25))
        rows = rows[shapely.contains_xy(room.outline.buffer(dice(0.05, 0.25)), xyz[rows, :2])]
        if len(rows) and room.outline.area > 50:
            rows = rows[np.abs(xyz[rows, :2] - xyz[dice.arrays.choice(rows), :2]).max(1) < WINDOW]
        truth = Truth(labels[rows], scan.hosts[rows], scan.instances[rows])
        yield LabelledPoints(xyz[rows] - (0, 0, room.floor_height), rgb[rows], truth)


def _example(room: LabelledPoints, dice: Dice) -> tuple[Graph, Truth]:
    xyz = room.xyz * dice.arrays.uniform(1 - MAX_STRETCH, 1 + MAX_STRETCH, 3)
    # The floor that is found in a real scan may be a little off, or not quite level.
    xyz[:, 2] += dice(-0.04, 0.04) + (xyz[:, :2] - xyz[:, :2].mean(0)) @ dice.arrays.normal(
        0, dice.pick(0, 0.012), 2
    )
    voxel = voxels(xyz, VOXEL)
    first = first_rows(voxel)
    # Scans that were thinned have one point a voxel, and others the mean of several.
    xyz = xyz[first] if dice.chance(0.4) else group_means(xyz, voxel)
    points = Points.of(xyz.astype(np.float32), None if dice.chance(GREY) else room.rgb[first])
    regions, (label, host, instance) = cut_regions(points), (column[first] for column in room.truth)
    is_uncounted = np.isin(label, list(map(GEOMETRY_CLASSES.index, UNCOUNTED)))
    instance = renumber(np.where(is_uncounted, label, len(GEOMETRY_CLASSES) + instance))
    piece = renumber(regions.index * (instance.max() + 1) + instance)
    rows = least_rows(-np.bincount(piece, points.spacing**2)[piece], regions.index)
    return build_graph(points, regions), Truth(label[rows], host[rows], instance[rows])
