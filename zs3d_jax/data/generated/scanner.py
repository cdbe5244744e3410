"""What a scanner makes of a furnished room: only what it can see, with holes, drift and noise."""

import numpy as np
import shapely

from zs3d_jax.data.generated.parts import Dice, Samples
from zs3d_jax.data.generated.plan import Plan

VOXEL = 0.07  # of the grid in which sight lines are traced
# Distances along a sight line at which it is tested. What hides a point from a raised scanner is near it.
STEPS = np.arange(0, 1.9, 0.05, dtype=np.float32)
CLEARANCE = 0.1  # a sight line starts this far off its surface, so that the surface does not block it


def choose_stations(plan: Plan, count: int, heights: tuple[float, float]) -> np.ndarray:
    """(count, 3) places for the scanner, clear of furniture as far as the room allows."""
    rng = plan.dice.arrays
    places = rng.random((40 * count, 2)) * (plan.width, plan.depth)
    places = places[shapely.contains_xy(plan.outline.buffer(-0.35), *places.T)]
    blocked = shapely.intersects(shapely.points(places)[:, None], plan.footprints).any(1)
    places = places[np.argsort(blocked, kind="stable")[:count]]
    return np.column_stack([places, rng.uniform(*heights, len(places))]).astype(np.float32)


def visible(samples: Samples, stations: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(N,) bool: the points that face some station, with nothing in between."""
    corner = np.minimum(samples.xyz.min(0), stations.min(0)) - 3 * VOXEL
    cells = ((samples.xyz - corner) / VOXEL).astype(np.int32)
    solid = np.zeros(np.maximum(cells.max(0), (stations.max(0) - corner) / VOXEL).astype(int) + 4, bool)
    solid[tuple(cells.T)] = True
    # One line stands for the points of a small piece of a face, which keeps shadows whole and is quicker.
    pieces = (samples.xyz - corner + rng.uniform(0, 0.03, samples.xyz.shape)) / (1.6 * VOXEL)
    facing = np.rint(samples.normals).astype(int) @ (9, 3, 1) + 13
    keys = np.ravel_multi_index((*pieces.astype(int).T, facing), (*solid.shape, 27))
    _, first, piece = np.unique(keys, return_index=True, return_inverse=True)
    normals = samples.normals[first]
    starts = samples.xyz[first] + CLEARANCE * normals
    seen = np.zeros(len(first), bool)
    for station in stations:
        lines = station - starts
        lengths = np.linalg.norm(lines, axis=1) + 1e-6
        rows = np.flatnonzero(~seen & (np.einsum("ni,ni->n", lines, normals) > 0.08 * lengths))
        shares = np.minimum(STEPS / lengths[rows, None], 1)
        along = [
            ((starts[rows, i, None] - corner[i] + shares * lines[rows, i, None]) / VOXEL).astype(int)
            for i in range(3)
        ]
        seen[rows] = ~solid[tuple(along)].any(1)
    return seen[piece]


def waves(xyz: np.ndarray, length: float, rng: np.random.Generator) -> np.ndarray:
    """(N,): a smooth random field of unit variance, whose features are about `length` across."""
    directions = rng.normal(0, 2 / length, (3, 6)).astype(np.float32)
    return np.sin(xyz @ directions + rng.uniform(0, 2 * np.pi, 6).astype(np.float32)).sum(1) / np.sqrt(3)


def covered(xyz: np.ndarray, plan: Plan, handheld: bool) -> np.ndarray:
    """(N,) bool: the points outside holes. A handheld scan often stops short of the ceiling, or of one end."""
    dice, rng = plan.dice, plan.dice.arrays
    kept = waves(xyz, dice(0.3, 0.9), rng) < (dice(1.3, 2.4) if handheld else dice(1.9, 3))
    if handheld and dice.chance(0.85):
        slope = dice(0.1, 0.3) * waves(xyz, 2, rng) + dice(0, 0.4) * waves(xyz, 5, rng)
        kept &= xyz[:, 2] < np.maximum(dice(1.3, plan.height) + slope, 0.7)
    for axis in (0, 1):
        if handheld and dice.chance(0.3):
            reach = xyz[:, axis] + 0.25 * waves(xyz, 1.5, rng)
            kept &= reach > dice(0.2, 0.25 * (plan.width, plan.depth)[axis])
    return kept


def disturb(
    xyz: np.ndarray, is_shell: np.ndarray, dice: Dice, handheld: bool, roughness: float
) -> np.ndarray:
    """(N, 3): the points with drift, ripples and noise. A `roughness` of 0.1 is a laser, and 1 a poor phone."""
    rng = dice.arrays

    def field(length: float) -> np.ndarray:
        return np.stack([waves(xyz, length, rng) for _ in range(3)], 1)

    # Meshing rounds off and smears furniture far more than it does walls and floors.
    errors = field(0.18) * np.where(is_shell, 0.003, 0.014)[:, None] + field(2.5) * (0.012, 0.012, 0.006)
    errors += rng.normal(0, dice(0.001, 0.007), xyz.shape)
    if handheld:
        # Its track drifts, so walls bend and lean, and what it passes twice is there twice.
        errors += field(5) * (0.06, 0.06, 0.025) + field(0.6) * (0.008, 0.008, 0.004)
        is_second_pass = (waves(xyz, 1.2, rng) > dice(0.6, 2)) & (rng.random(len(xyz)) < dice(0.4, 1.3))
        errors[is_second_pass] += rng.normal(0, (0.04, 0.04, 0.01))
    return xyz + roughness * errors
