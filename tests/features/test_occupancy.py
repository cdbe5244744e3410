import numpy as np
import pytest

from zs3d_jax.data.generated import make_shape
from zs3d_jax.data.geometry import normalise_shape
from zs3d_jax.features.occupancy import CELLS, occupancy
from zs3d_jax.features.space import unit


def shapes(*names):
    made = (make_shape(name, np.random.default_rng(seed), 512) for seed, name in enumerate(names))
    return np.stack([normalise_shape(points) for points in made]).astype(np.float32)


@pytest.mark.parametrize("seed", range(4))
def test_it_is_the_same_at_any_heading_and_in_a_mirror(seed):
    random, given = np.random.default_rng(seed), shapes("bed", "chair", "table")
    angle = random.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    moved = (given * [*random.choice([-1, 1], 2), 1] @ turn).astype(np.float32)
    cosines = unit(occupancy(given)) @ unit(occupancy(moved)).T
    assert cosines.diagonal().min() > 0.98 and cosines[~np.eye(3, dtype=bool)].max() < 0.95


def test_a_level_top_fills_the_highest_cells_with_what_faces_up():
    random = np.random.default_rng(0)
    top = np.column_stack([random.uniform(-0.7, 0.7, 250), random.uniform(-0.4, 0.4, 250), np.full(250, 0.4)])
    points = np.vstack([top, np.tile([0, 0, -0.4], (6, 1))]).astype(np.float32)
    grid = occupancy(points[None]).reshape(*CELLS[:2], 3, CELLS[2]) ** 2
    assert grid[:, :, 2, -1].sum() > 0.8 * grid.sum()


def test_a_flat_shape_or_a_single_point_has_a_finite_grid():
    flat = shapes("table") * np.float32([1, 1, 0])
    assert np.isfinite(occupancy(flat)).all() and np.isfinite(occupancy(flat[:, :1])).all()
