"""Lays one surface on another, and says whether they are the same."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from zs3d_jax.duplicates.surface import Surface

# In yardsticks: the root mean square and the largest distance between copies. They allow for a circle of 24 sides.
MAX_ERROR, MAX_DISTANCE = 0.015, 0.06
MAX_SHEAR = 0.01  # Half of a stretch of 2%.
EXACT = 2e-3  # An error that rounding explains.
CLEARLY_BETTER = 3  # A nearly symmetric shape is `mirrored` if its mirror image has so many times less error.
FLIPS = np.array([np.diag(signs) for signs in itertools.product((1.0, -1.0), repeat=3)])
DISTINCT = 1.1  # Principal axes whose spreads are nearer than this ratio may be anywhere in their plane.
SAME_PLACE = 0.02  # In radii, for landmarks.
# Of first landmarks, and of pairs. A round shape has any number, all alike.
MAX_LANDMARKS, MAX_FRAMES = 48, 400
SCREENING_PROBES, TRIED = 48, 4  # All turns are ranked by so many points, and the best few are refined.
ROUNDS, HOPELESS = 4, 0.12  # Of iterative closest points; and an error from which they do not start.
# A point's nearest face is looked for among so many at first, and among more while it seems far.
CANDIDATES = (4, 48, 1024)


def is_in_place(first: Surface, second: Surface) -> bool:
    """Whether they are copies with no turn between their files."""
    return _error(first, second, first.axes.T @ second.axes) < np.inf


def handedness(first: Surface, second: Surface) -> int:
    """1 if a rotation lays one on the other, -1 if that takes a mirror, and 0 if they are not copies."""
    turns = np.concatenate([[first.axes.T @ second.axes], FLIPS, *_landmark_turns(first, second)])
    turns = turns[second.rough_distances(first.probes[:SCREENING_PROBES] @ turns).mean(axis=1).argsort()]
    is_proper = np.linalg.det(turns) > 0
    if (proper := _least_error(first, second, turns[is_proper])) < EXACT:
        return 1
    mirrored = _least_error(first, second, turns[~is_proper])
    return -1 if CLEARLY_BETTER * mirrored < proper else int(proper < np.inf)


def _least_error(first: Surface, second: Surface, turns: np.ndarray) -> float:
    least = np.inf
    for turn in turns[:TRIED]:
        if (least := min(least, _error(first, second, _refined(first, second, turn)))) < EXACT:
            break
    return least


def _landmark_turns(first: Surface, second: Surface) -> Iterator[np.ndarray]:
    """Where the principal axes are not distinct, as in a nut or a cube, two outermost vertices fix the turn."""
    if (first.spreads[:-1] > DISTINCT * first.spreads[1:]).all():
        return
    a = first.xyz[np.linalg.norm(first.xyz, axis=1).argmax()]
    b = first.xyz[np.linalg.norm(np.cross(first.xyz, a), axis=1).argmax()]
    if np.linalg.norm(np.cross(a, b)) < SAME_PLACE:  # A line has no second landmark, and needs none.
        return
    radii = np.linalg.norm(second.xyz, axis=1)

    def like(landmark: np.ndarray, limit: int) -> np.ndarray:
        misfits = np.abs(radii - np.linalg.norm(landmark))
        rows = np.flatnonzero(misfits < SAME_PLACE)
        rows = rows[np.unique(second.xyz[rows].round(4), axis=0, return_index=True)[1]]
        return second.xyz[rows[misfits[rows].argsort()[:limit]]]

    firsts, seconds = like(a, MAX_LANDMARKS), like(b, MAX_FRAMES)
    misfits = np.abs(firsts @ seconds.T - a @ b) + np.abs(np.linalg.norm(seconds, axis=1) - np.linalg.norm(b))
    misfits += np.abs(np.linalg.norm(firsts, axis=1) - np.linalg.norm(a))[:, None]
    rows, columns = np.unravel_index(misfits.argsort(axis=None)[:MAX_FRAMES], misfits.shape)
    near = misfits[rows, columns] < 10 * max(misfits.min(initial=np.inf), EXACT)
    theirs = _frames(firsts[rows[near]], seconds[columns[near]])
    for mirror in FLIPS[:2]:
        yield _frames(a[None], b[None]).mT @ mirror @ theirs


def _frames(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(K, 3) twice -> (K, 3, 3) right-handed rows: along `a`, towards `b`, and across both."""
    across = np.cross(a, b)
    frames = np.stack([a, np.cross(across, a), across], axis=1)
    lengths = np.linalg.norm(frames, axis=2, keepdims=True)
    return (frames / lengths.clip(1e-12))[lengths.min(axis=(1, 2)) > 1e-9]


def _refined(first: Surface, second: Surface, turn: np.ndarray) -> np.ndarray:
    """Point-to-plane ICP, for the turn alone, since both are centred."""
    for _ in range(ROUNDS):
        points = first.probes[: 4 * SCREENING_PROBES] @ turn
        offsets = second.offsets(points, CANDIDATES[1] // 4)
        distances = np.linalg.norm(offsets, axis=1)
        if not EXACT / 4 < np.quantile(distances, 0.9) < HOPELESS:
            break
        rows = (distances > 0) & (distances < HOPELESS)
        slopes = np.cross(points[rows], offsets[rows] / distances[rows, None] / second.yardstick)
        turn = turn @ Rotation.from_rotvec(np.linalg.lstsq(slopes, distances[rows], 1e-2)[0]).as_matrix()
    return turn


def _error(first: Surface, second: Surface, turn: np.ndarray) -> float:
    """The root mean square distance, both ways. It is infinite unless they are copies."""
    errors = []
    for points, surface in ((first.probes @ turn, second), (second.probes @ turn.T, first)):
        offsets = np.full(points.shape, np.inf)
        for candidates in CANDIDATES:
            limit = EXACT if candidates < CANDIDATES[-1] else MAX_DISTANCE
            rows = np.flatnonzero(np.linalg.norm(offsets, axis=1) > limit)
            offsets[rows] = surface.offsets(points[rows], candidates)
            worst = (distances := np.linalg.norm(offsets, axis=1)).argmax()
            # One point that is surely far settles it.
            if (
                distances[worst]
                > MAX_DISTANCE
                < np.linalg.norm(surface.offsets(points[[worst]], CANDIDATES[-1]))
            ):
                return np.inf
        errors.append(np.sqrt(np.mean(distances**2)))
        if errors[-1] > MAX_ERROR or (errors[-1] > EXACT and _shear(points, offsets, surface) > MAX_SHEAR):
            return np.inf
    return max(errors)


def _shear(points: np.ndarray, offsets: np.ndarray, surface: Surface) -> float:
    """The stretch, askew to the principal axes, that best explains the offsets. The invariants do not show one."""
    distances = np.linalg.norm(offsets, axis=1)
    slopes = points[:, :, None] * (offsets / distances[:, None].clip(1e-12) / surface.yardstick)[:, None]
    strain = np.linalg.lstsq(slopes.reshape(-1, 9), distances, 0.1)[0].reshape(3, 3)
    return float(np.ptp(np.linalg.eigvalsh((strain + strain.T) / 2 - np.diag(np.diag(strain)))))
