"""Points on the surfaces of items."""

from typing import NamedTuple

import numpy as np

from zs3d_jax.data.generated.parts import Item

GAP = 0.06  # Metres. No scanner sees into a narrower gap between two parts.


class Samples(NamedTuple):
    xyz: np.ndarray  # (N, 3)
    normals: np.ndarray  # (N, 3) pointing outwards; only roughly right on rounded parts
    item: np.ndarray  # (N,) which of the items
    part: np.ndarray  # (N,) which of all their parts

    def only(self, rows: np.ndarray) -> "Samples":
        return Samples(*(column[rows] for column in self))


class Solids(NamedTuple):
    """The P parts of some items, where they stand."""

    item: np.ndarray  # (P,)
    centres: np.ndarray  # (P, 3)
    halves: np.ndarray  # (P, 3)
    rotations: np.ndarray  # (P, 3, 3), from each one's own axes
    shapes: np.ndarray  # (P, 3): round, soft and taper
    axes: np.ndarray  # (P, 3): its own axes, with the one that it is round about last
    is_void: np.ndarray  # (P,)
    tones: np.ndarray  # (P,)

    @classmethod
    def of(cls, items: list[Item]) -> "Solids":
        owner = np.repeat(np.arange(len(items)), [len(item.parts) for item in items])
        table = np.array([(*p.x, *p.y, *p.z, *p[3:]) for item in items for p in item.parts], np.float32)
        low, high, (tilt, turn, axis, void, tone) = table[:, 0:6:2], table[:, 1:6:2], table[:, 9:].T
        poses = np.array([(item.x, item.y, item.z, item.heading) for item in items], np.float32)[owner]
        centres = np.einsum("pij,pj->pi", _rotations(poses[:, 3], 0 * turn), (low + high) / 2) + poses[:, :3]
        rotations, axes = _rotations(poses[:, 3] + turn, tilt), (axis.astype(int)[:, None] + (1, 2, 3)) % 3
        halves, shapes = np.abs(high - low) / 2, table[:, 6:9]
        return cls(owner, centres, halves, rotations, shapes, axes, void > 0, tone.astype(int))

    def hold(self, part: np.ndarray, xyz: np.ndarray) -> np.ndarray:
        """(N,) bool: whether each point is inside its part. It undoes the bending in `sample_surfaces`."""
        local = np.einsum("nji,nj->ni", self.rotations[part], xyz - self.centres[part]) / self.halves[part]
        x, y, z = np.take_along_axis(local, self.axes[part], 1).T
        roundness, softness, taper = self.shapes[part].T
        across, radius = np.maximum(np.abs(x), np.abs(y)), np.hypot(x, y) + 1e-6
        narrowing = (1 + roundness * (across / radius - 1)) * (1 - taper * z.clip(-1, 1))
        reach = np.maximum(across / (narrowing + 1e-6), np.abs(z))
        return reach < 1 + softness * (1.1 * reach / np.hypot(radius, z) - 1)


def sample_surfaces(items: list[Item], density: float, rng: np.random.Generator | None = None) -> Samples:
    """Points on every face of every part, `density` to the square metre: random ones, or without `rng` a grid."""
    solids = Solids.of(items)
    half = solids.halves
    steps = 2 * half if rng else np.ceil(2 * half * density**0.5).astype(int)
    areas = np.roll(steps, 1, 1) * np.roll(steps, 2, 1)
    counts = np.concatenate([areas, areas * (half > 0)], 1)
    counts = rng.poisson(density * counts) if rng else counts
    part, face = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), 6)

    # Points on the cube from -1 to 1, which is then rounded, stretched, turned and moved.
    normals = np.concatenate([np.eye(3), -np.eye(3)]).astype(np.float32)[face]
    places = rng.random(normals.shape, np.float32) if rng else _grid_places(steps[part], face, counts.ravel())
    cube = np.where(normals != 0, normals, 2 * places - 1)
    rows = np.flatnonzero(np.abs(solids.shapes).sum(1)[part])
    (roundness, softness, taper), axes = solids.shapes[part[rows]].T, solids.axes[part[rows]]
    bent = cube[rows[:, None], axes]
    plan = np.abs(bent[:, :2]).max(1) / (np.hypot(bent[:, 0], bent[:, 1]) + 1e-6)
    bent[:, :2] *= ((1 + roundness * (plan - 1)) * (1 - taper * bent[:, 2]))[:, None]
    cube[rows[:, None], axes] = bent * (1 + softness * (1.1 / np.linalg.norm(bent, axis=1) - 1))[:, None]

    rotations = solids.rotations[part]
    xyz = np.einsum("nij,nj->ni", rotations, cube * half[part]) + solids.centres[part]
    return Samples(xyz, np.einsum("nij,nj->ni", rotations, normals), solids.item[part], part)


def outer_surfaces(items: list[Item], density: float, rng: np.random.Generator | None = None) -> Samples:
    """`sample_surfaces`, with the voids cut out, and without the points that another part covers."""
    solids, samples = Solids.of(items), sample_surfaces(items, density, rng)
    xyz, normals, _, own = samples
    row, part = _near_pairs(solids, xyz)
    row, part = (side[own[row] != part] for side in (row, part))
    is_lining, cuts = solids.is_void[own], solids.is_void[part]
    # A point looks ahead of its surface, as far as the middle of the part.
    ahead = np.einsum("ni,ni->n", solids.centres[part] - xyz[row], normals[row]).clip(0.001, GAP)
    is_held = solids.hold(part, xyz[row] + (ahead * ~(cuts | is_lining[row]))[:, None] * normals[row])

    def by_some(pairs: np.ndarray) -> np.ndarray:
        return np.bincount(row[is_held & pairs], minlength=len(xyz)).astype(bool)

    is_later = part > own[row]
    is_covered = by_some(~cuts & (is_later | ~by_some(cuts)[row]))
    normals[is_lining] *= -1
    return samples.only(
        np.where(is_lining, by_some(~cuts & ~is_later), ~is_covered) & ~by_some(cuts & is_later)
    )


def _near_pairs(solids: Solids, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of points, and the parts whose bounds they are within `GAP` of. A sheet has none."""
    reach = np.einsum("pij,pj->pi", np.abs(solids.rotations), solids.halves)
    reach = reach * (1 + np.abs(solids.shapes[:, 2:])) + GAP
    order, parts = np.argsort(xyz[:, 0]), np.flatnonzero(solids.halves.all(1))
    (x, y, z), low, high = xyz[order].T.copy(), solids.centres - reach, solids.centres + reach
    firsts, lasts, found = np.searchsorted(x, low[:, 0]), np.searchsorted(x, high[:, 0]), [order[:0]]
    for part in parts:
        span = slice(firsts[part], lasts[part])
        is_near = (y[span] > low[part, 1]) & (y[span] < high[part, 1])
        found.append(order[span][is_near & (z[span] > low[part, 2]) & (z[span] < high[part, 2])])
    return np.concatenate(found), np.repeat(parts, list(map(len, found[1:])))


def _grid_places(steps: np.ndarray, face: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(N, 3) from 0 to 1: the centres of each face's cells in turn. `steps` (N, 3) counts them along each axis."""
    rows, cells = np.arange(len(face)), np.zeros(steps.shape, np.float32)
    within = rows - np.repeat(counts.cumsum() - counts, counts)
    cells[rows, (face + 1) % 3], cells[rows, (face + 2) % 3] = np.divmod(within, steps[rows, (face + 2) % 3])
    return (cells + 0.5) / steps.clip(1).astype(np.float32)


def _rotations(turn: np.ndarray, tilt: np.ndarray) -> np.ndarray:
    """(P, 3, 3): about x by `tilt`, then about z by `turn`."""
    c, s, a, b = np.cos(turn), np.sin(turn), np.cos(tilt), np.sin(tilt)
    return np.stack([c, -s * a, s * b, s, c * a, -c * b, 0 * c, b, a], 1).reshape(-1, 3, 3)
