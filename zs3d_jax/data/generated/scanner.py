"""What a scanner makes of a furnished room: only what it can see, with holes, drift and noise."""

from typing import Any

import numpy as np
import shapely

from zs3d_jax.data.generated.materials import albedo, finishes
from zs3d_jax.data.generated.parts import Dice, Item
from zs3d_jax.data.generated.plan import Plan
from zs3d_jax.data.generated.surfaces import Samples, Solids
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.groups import group_means

VOXEL = 0.07  # of the grid in which sight lines are traced
# Distances along a sight line at which it is tested. What hides a point from a raised scanner is near it.
STEPS = np.arange(0, 1.9, 0.05, dtype=np.float32)
CLEARANCE = 0.1  # a sight line starts this far off its surface, so that the surface does not block it
# Meshing leaves them smooth.
FLAT = ("ceiling", "floor", "wall", "beam", "column", "whiteboard", "picture", "door")
THIN = 0.022  # Metres. A handheld scanner may miss a bar that is no further from its middle to its side.


def choose_stations(plan: Plan, count: int, heights: tuple[float, float]) -> np.ndarray:
    """(count, 3) places for the scanner, clear of furniture as far as the room allows."""
    rng = plan.dice.arrays
    places = rng.random((40 * count, 2)) * (plan.width, plan.depth)
    places = places[shapely.contains_xy(plan.outline.buffer(-0.35), *places.T)]
    blocked = shapely.intersects(shapely.points(places)[:, None], plan.footprints).any(1)
    places = places[np.argsort(blocked, kind="stable")[:count]]
    places = places if len(places) else np.array([[plan.width / 2, plan.depth / 2]])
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
    directions, phases = rng.normal(0, 2 / length, (6, 3)), rng.uniform(0, 2 * np.pi, (6, 1))
    return np.sin(np.float32(directions) @ xyz.T.astype(np.float32) + np.float32(phases)).sum(0) / 3**0.5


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


def measured(
    dice: Dice, items: list[Item], samples: Samples, handheld: bool, roughness: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (M,) rows of the samples that a scanner records, and their places and colours.

    A `roughness` of 0.1 is a laser, and 1 a poor phone.
    """
    rng, solids, looks = dice.arrays, Solids.of(items), finishes(dice, items)
    is_thin = (np.sort(solids.halves)[:, 1] < THIN) & (rng.random(len(items)) < 0.7 * roughness)[solids.item]
    holes = np.array(
        [dice(-1, 1.2) if dice.chance(look.material.gloss * (0.3 + roughness)) else 9 for look in looks]
    )
    rows = np.flatnonzero(~is_thin[samples.part] & (waves(samples.xyz, 0.3, rng) < holes[samples.item]))
    xyz, normals, item, _ = samples = samples.only(rows)
    grains = np.column_stack([waves(xyz, length, rng) for length in (0.07, 0.17, 0.45)])
    rgb = albedo(dice, looks, solids.tones, samples, grains)
    is_flat = np.array([one.name in FLAT for one in items])[item]
    crumple = np.array([look.material.crumple for look in looks], np.float32)[item]
    ripples = roughness * np.where(is_flat, dice(0.0005, 0.005), dice(0.003, 0.013))
    swelling = roughness * dice(0, 0.012) * ~is_flat
    bumps = (crumple + ripples) * waves(xyz, 0.14, rng) + ripples * dice(0, 1.2) * waves(xyz, 0.35, rng)
    xyz = xyz + normals * (bumps + swelling)[:, None]
    xyz, rgb = _fused(dice, xyz, normals, rgb, roughness)
    return rows, _drifted(dice, xyz, handheld, roughness), _lit(dice, xyz, normals, rgb, roughness)


def _fused(
    dice: Dice, xyz: np.ndarray, normals: np.ndarray, rgb: np.ndarray, roughness: float
) -> tuple[np.ndarray, np.ndarray]:
    """Meshing rounds edges, fills corners and gaps, and smears colours. Corners are also darker."""
    side, table = 0.05 + 0.08 * roughness, np.hstack([xyz, rgb])
    cells = (voxels(xyz, side, xyz.min(0) - side * (shift + dice.arrays.random(3)) / 3) for shift in range(3))
    means: Any = sum(group_means(table, cell)[cell] for cell in cells) / np.float32(3)
    hollow = np.einsum("ni,ni->n", means[:, :3] - xyz, normals)[:, None]
    rgb = rgb + min(roughness * dice(0.3, 1), 0.9) * (means[:, 3:] - rgb)
    shade = 1 - dice(0, 0.5) * (8 * hollow / side).clip(0, 1)
    return xyz + min(roughness * dice(0.5, 1.5), 1) * hollow * normals, rgb * shade


def _lit(dice: Dice, xyz: np.ndarray, normals: np.ndarray, rgb: np.ndarray, roughness: float) -> np.ndarray:
    """(N, 3) uint8, with uneven light, shadows, seams between exposures, and noise."""
    rng, lamp = dice.arrays, (dice(-0.1, 0.1), dice(-0.1, 0.1), dice(0, 0.2))
    light = (
        normals @ lamp
        + dice(0.03, 0.35) * waves(xyz, 2, rng)
        + dice(0, 0.2) * roughness * waves(xyz, 0.5, rng)
    )
    light += (
        dice(0, 0.1) * roughness * waves(xyz, 0.15, rng)
        + dice(0, 0.35) * roughness * (waves(xyz, 1, rng) > 0.5)
        - dice(0, 0.3) * (1 - xyz[:, 2] / 0.7).clip(0, 1)
    )
    tint = np.exp(rng.normal(0, 0.06, 3) + np.outer(waves(xyz, 1.5, rng), rng.normal(0, 0.04, 3)))
    noise = 1 + dice(0.005, 0.06) * rng.standard_normal((len(xyz), 1), np.float32)
    rgb = dice(0.6, 1.1) * rgb.clip(0) * np.exp(light)[:, None] * tint * noise
    return (255 * rgb ** dice(0.8, 1.5)).clip(0, 255).astype(np.uint8)


def _drifted(dice: Dice, xyz: np.ndarray, handheld: bool, roughness: float) -> np.ndarray:
    rng = dice.arrays

    def field(length: float) -> np.ndarray:
        return np.stack([waves(xyz, length, rng) for _ in range(3)], 1)

    errors = field(2.5) * (0.012, 0.012, 0.006) + dice(0.0005, 0.006) * rng.standard_normal(
        xyz.shape, np.float32
    )
    if handheld:
        # Its track drifts, so walls bend and lean, and what it passes twice is there twice.
        errors += field(5) * (0.05, 0.05, 0.02) + field(0.6) * (0.006, 0.006, 0.003)
        is_second_pass = (waves(xyz, 1.2, rng) > dice(0.5, 2.8)) & (rng.random(len(xyz)) < dice(0.6, 2))
        errors[is_second_pass] += rng.normal(0, (0.03, 0.03, 0.01))
    return xyz + roughness * errors
