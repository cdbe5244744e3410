"""What lies above, below, before and behind a region, read from a coarse grid of occupied cells."""

import numpy as np
from scipy import ndimage

from zs3d_jax.regions.regions import Points

SIDE = 0.1  # of a cell; coarse enough that a sparse scan fills the same cells as a dense one
MARGIN = 8 * SIDE  # of empty cells around the plan
LEVEL = 0.7  # the least z of a level surface's normal: about 45 degrees
TOP = 6.0  # higher points count as this high
# The heights that part the layers of a profile: floor, legs, seats, table tops, counters, and so on up.
LAYERS = np.array([0.1, 0.3, 0.6, 0.8, 1.0, 1.3, 1.6, 1.9, 2.2, 2.6])
RAY = np.arange(0.15, 2.1, SIDE)  # the distances at which a ray is tested
PROFILE_CELLS = (3, 9)  # the sides of the squares that a profile is averaged over
BESIDE = 0.3  # metres before and behind an upright region, where two more profiles are taken
HEADROOM_CELLS = (1, 5, 21)  # the sides of the squares in which the highest surface is found
LENGTH_SCALES = (0.3, 1.5)  # metres: each length is given twice, to tell short ones apart and long ones
UP = np.array([0.0, 0, 1])


class Surroundings:
    def __init__(self, points: Points) -> None:
        plan = points.xyz[:, :2]
        self.corner = np.array([*plan.min(0) - MARGIN, -2 * SIDE])
        self.shape = np.ceil(([*plan.max(0) + MARGIN, TOP] - self.corner) / SIDE).astype(int)
        x, y, z = self._cells(points.xyz)
        is_level = np.abs(points.normals[:, 2]) > LEVEL
        filled = np.zeros((*self.shape, 2), bool)  # upright surfaces, and level ones
        filled[x, y, z, is_level.astype(int)] = True
        self.solid = filled[..., 0] | filled[..., 1]
        self.inside = ndimage.binary_fill_holes(ndimage.binary_closing(self.solid.any(2), np.ones((7, 7))))
        self.heights = self.corner[2] + SIDE * (np.arange(self.shape[2]) + 0.5)
        in_layer = np.eye(len(LAYERS) + 1, dtype=np.float32)[np.searchsorted(LAYERS, self.heights)]
        self.profiles = filled.swapaxes(2, 3).astype(np.float32) @ in_layer  # (X, Y, 2, layers)

    def _cells(self, xyz: np.ndarray) -> tuple[np.ndarray, ...]:
        cells = ((xyz - self.corner) / SIDE).astype(int).clip(0, self.shape - 1)
        return tuple(np.moveaxis(cells, -1, 0))

    def _ray(self, starts: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(P, steps) twice: whether each step is in an occupied cell, and whether it is over the room's plan."""
        x, y, z = self._cells(starts[:, None] + RAY[:, None] * directions[..., None, :])
        return self.solid[x, y, z], self.inside[x, y]

    def face_the_room(self, centres: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Turns level normals up, and the others to the side with more open room."""

        def ambient_light(directions: np.ndarray) -> np.ndarray:
            hits, inside = self._ray(centres, directions)
            return (inside * (0.5 + (hits.cumsum(1) == 0))).sum(1)

        sideways = _sideways(normals)
        lighter = ambient_light(sideways) - ambient_light(-sideways)
        vote = np.where(np.abs(normals[:, 2]) > LEVEL, normals[:, 2], lighter)
        return np.where(vote[:, None] < 0, -normals, normals)

    def describe(self, centres: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """(P, F), none of which depends on the room's heading."""
        front = _sideways(normals)
        along = np.cross(front, UP)
        rays = np.stack(
            [self._ray_features(centres, way) for way in (UP, -UP, front, -front, along, -along)], 1
        )
        is_level = np.abs(normals[:, 2, None]) > LEVEL
        # Left and right mean nothing, and neither do a level region's front and back.
        depth = np.where(is_level[..., None], np.sort(rays[:, 2:4], axis=1), rays[:, 2:4])
        rays = np.concatenate([rays[:, :2], depth, np.sort(rays[:, 4:], axis=1)], 1)

        here = self._cells(centres)[:2]
        near, far = (
            ndimage.uniform_filter(self.profiles, (size, size, 1, 1), mode="constant")
            for size in PROFILE_CELLS
        )
        places = (centres + BESIDE * front, centres - BESIDE * front)
        beside = [near[self._cells(place)[:2]].sum(1) * ~is_level for place in places]
        profiles = [np.sqrt(profile.clip(0)) for profile in (near[here], far[here], *beside)]

        tops = (self.solid * self.heights).max(2)
        headroom = [ndimage.maximum_filter(tops, size)[here] - centres[:, 2] for size in HEADROOM_CELLS]
        is_tall = self.profiles[:, :, 0, 5:].sum(2) >= 5  # half a metre of upright surface, above desks
        is_tall[0, 0] = True  # so that a room with no wall still has a distance to one
        gaps = [SIDE * ndimage.distance_transform_edt(mask)[here] for mask in (self.inside, ~is_tall)]
        lengths = [np.tanh(length / scale) for length in (*headroom, *gaps) for scale in LENGTH_SCALES]
        return np.column_stack([part.reshape(len(centres), -1) for part in (rays, *profiles, *lengths)])

    def _ray_features(self, starts: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """(P, 3): how far a ray runs free, how far it runs along a surface, and how much is over the plan."""
        hits, inside = self._ray(starts, directions)
        bridged = hits[:, 1:] | hits[:, :-1]  # one empty cell does not end a surface
        return np.sqrt(
            np.column_stack([(hits.cumsum(1) == 0).mean(1), bridged.cumprod(1).mean(1), inside.mean(1)])
        )


def _sideways(normals: np.ndarray) -> np.ndarray:
    """(P, 3): the level direction that each normal leans to; x for one that points up or down."""
    flat = np.where(np.abs(normals[:, 2:]) > 0.9, (1, 0, 0), normals * (1, 1, 0))
    return flat / np.linalg.norm(flat, axis=1, keepdims=True)
