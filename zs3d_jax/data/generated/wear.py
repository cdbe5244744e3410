"""What makes a generated room less like its recipes: things that differ from their kind, and a scan that is meshed."""

import dataclasses
import itertools

import numpy as np
from scipy.spatial.transform import Rotation

from zs3d_jax.data.generated.parts import Dice, Item, Part, around
from zs3d_jax.data.generated.plan import Plan
from zs3d_jax.data.generated.scanner import waves
from zs3d_jax.geometry.neighbours import closest

VARIED, JOISTS = 0.6, 0.05  # The share of things that differ from their kind, and of rooms with joists.
NODES = np.array(
    list(itertools.product((-1, 0, 1), repeat=3))
)  # Those of the grid that a point has a say in.


def varied(dice: Dice, items: list[Item]) -> list[Item]:
    """Things lose small parts, gain others, and change their proportions. Copies of one thing stay alike."""
    changed: dict[int, list[Part]] = {}
    for item in items:
        if item.material and item.name != "wall" and id(item.parts) not in changed:
            changed[id(item.parts)] = _varied_parts(dice, item) if dice.chance(VARIED) else item.parts
    return [dataclasses.replace(item, parts=changed.get(id(item.parts), item.parts)) for item in items]


def _varied_parts(dice: Dice, item: Item) -> list[Part]:
    sides = [high - low for low, high in item.bounds]
    bends, softness = [dice(-0.25, 0.25) for _ in sides], dice.pick(0, 0, dice(0, 0.2))

    def bent(axis: int, value: float) -> float:
        """Its bounds stay where they are, so that what stands on it still does."""
        share = (value - item.bounds[axis][0]) / (sides[axis] + 1e-6)
        return value + bends[axis] * sides[axis] * share * (1 - share)

    parts = []
    for number, part in enumerate(item.parts):
        x, y, z = ((bent(axis, low), bent(axis, high)) for axis, (low, high) in enumerate(part[:3]))
        if not number or part.void or dice.chance(0.94):
            parts.append(part._replace(x=x, y=y, z=z, soft=max(part.soft, softness * (max(sides) < 1.3))))
    for _ in range(dice.pick(0, 0, 1, 2, 4) * (min(sides) > 0.08)):
        on = dice.pick(*parts)
        x, y, z = (
            around(min(side * dice(0.04, 0.22), 0.15), dice(*span))
            for side, span in zip(sides, on[:3], strict=True)
        )
        parts.append(Part(x, y, z, round=dice.pick(0, 1), soft=dice(0, 0.7), tone=dice.pick(0, 1, -1)))
    return parts


def joists(plan: Plan) -> list[Item]:
    """A few rooms have the close timbers of a cellar or a loft overhead."""
    dice, (x, y) = plan.dice, plan.rectangles[0]
    half, z = dice(0.02, 0.05), (plan.height - dice(0.12, 0.28), plan.height)
    if not dice.chance(JOISTS):
        return []
    places = np.arange(dice(0.1, 0.4), x[1], dice(0.35, 0.65))
    return [Item("beam", [Part(around(half, place), y, z)]) for place in places]


def reconstructed(
    dice: Dice, xyz: np.ndarray, normals: np.ndarray, roughness: float, density: float
) -> tuple[np.ndarray, np.ndarray]:
    """The (M, 3) points that a scanner's software makes of what it measured, and each one's nearest row."""
    rng = dice.arrays
    # Where two passes meet, a wall or a floor has a step that is no thing's edge.
    for _ in range(dice.count(0, 3)):
        share = (waves(xyz, dice(1.5, 4), rng) * dice(5, 30) - dice(0, 8)).clip(0, 1)
        xyz = xyz + share[:, None] * roughness * rng.normal(0, (0.015, 0.015, 0.008))
    if not dice.chance(0.25 + 0.5 * roughness):  # Phones mesh their scans, and lasers seldom do.
        return xyz, np.arange(len(xyz))
    side = max(0.02 + 0.02 * roughness * dice(0, 1.2), 0.7 / density**0.5)
    turn = Rotation.from_euler("z", dice(0, np.pi / 2)).as_matrix()  # The grid is not square with the walls.
    vertices, rows = meshed(xyz @ turn, normals @ turn, side)
    kept = rng.random(len(rows)) < dice(0.5, 2.5)
    return vertices[kept] @ turn.T, rows[kept]


def meshed(xyz: np.ndarray, normals: np.ndarray, side: float) -> tuple[np.ndarray, np.ndarray]:
    """The (M, 3) vertices that marching cubes would give in a grid of that side, and each one's nearest row.

    The signed distance is a weighted mean over the points near a node, as in a TSDF. So noise goes, thin things
    swell, and things that are near each other grow together.
    """
    corner = xyz.min(0) - 3 * side
    cells, normals = ((xyz - corner) / side).astype(np.float32), normals.astype(np.float32)
    nearest = np.rint(cells)
    shape = nearest.max(0).astype(int) + 4
    strides, within = np.array([shape[1] * shape[2], shape[2], 1]), cells - nearest
    nodes = ((nearest.astype(int) @ strides)[:, None] + NODES @ strides).ravel()
    steps = NODES.T.astype(np.float32)
    weights = np.exp(2 * within @ steps - np.square(within).sum(1)[:, None] - np.square(steps).sum(0))
    ahead = normals @ steps - np.einsum("ni,ni->n", normals, within)[:, None]
    totals, sums = (np.bincount(nodes, one.ravel(), shape.prod()) for one in (weights, weights * ahead))
    known, vertices = np.flatnonzero(totals), []
    for axis, stride in enumerate(strides):
        ends = known[(sums[known] * sums[known + stride] < 0)]
        first, second = (sums[one] / totals[one] for one in (ends, ends + stride))
        places = np.column_stack(np.unravel_index(ends, shape)).astype(np.float64)
        places[:, axis] += first / (first - second)
        vertices.append(corner + side * places)
    distances, rows = closest(xyz, found := np.concatenate(vertices), 1.1 * side)
    return found[np.isfinite(distances)], rows[np.isfinite(distances)]
