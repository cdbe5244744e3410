import numpy as np
import pytest

from zs3d_jax.data.scans import TICK, thin, tick_voxels
from zs3d_jax.geometry.grid import facing_voxels, joint_keys, tiles, voxel_means, voxels
from zs3d_jax.geometry.rows import in_chunks, padded_size, some_rows


def numbered(rows):
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()


@pytest.mark.parametrize("span", [1, 3, 1000, 2**40, 2**61])
def test_keys_sort_as_their_rows_do_however_far_apart_they_are(span):
    random = np.random.default_rng(span)
    rows = random.choice(random.integers(-span, span, 6), (300, 4))
    np.testing.assert_array_equal(numbered(joint_keys(rows.T)), numbered(rows))


@pytest.mark.parametrize("seed", range(8))
def test_voxels_are_the_distinct_cells_in_order(seed):
    random = np.random.default_rng(seed)
    points = random.normal(random.choice([0, 5e6]), 1, (random.choice([1, 400]), 2 + seed % 2))
    side, corner = random.choice([1e-6, 0.5, 100]), points[0] + random.random(points.shape[1])
    np.testing.assert_array_equal(voxels(points, side), numbered((points - points.min(0)) // side))
    np.testing.assert_array_equal(voxels(points, side, corner), numbered((points - corner) // side))


def test_a_voxel_is_parted_by_facing_whatever_the_normals_signs():
    random = np.random.default_rng(0)
    xyz, axis = random.normal(size=(500, 3)), random.integers(3, size=500)
    normals = np.eye(3)[axis] * random.choice([-1, 1], (500, 1)) + random.uniform(-0.3, 0.3, (500, 3))
    expected = numbered(np.column_stack([xyz // 1.5, axis]))
    np.testing.assert_array_equal(facing_voxels(xyz, normals, 1.5, (0, 0, 0)), expected)


def test_a_voxel_has_the_mean_place_and_the_rounded_mean_colour():
    rgb = np.array([[255, 0, 1], [9, 9, 9], [255, 1, 2], [255, 1, 1]], np.uint8)
    xyz, colours = voxel_means(np.array([1, 0, 1, 1]), np.arange(12.0).reshape(4, 3), rgb)
    assert xyz.tolist() == [[3, 4, 5], [5, 6, 7]] and colours.tolist() == [[9, 9, 9], [255, 1, 1]]


def test_a_part_of_a_scan_keeps_the_scans_grid():
    ticks = np.random.default_rng(0).integers(170, 2000, (400, 3)).astype(np.int32)
    np.testing.assert_array_equal(tick_voxels(ticks, 300 * TICK), numbered(ticks // 300))


def test_thinning_keeps_the_first_of_the_points_nearest_each_centre():
    ticks = np.random.default_rng(0).integers(0, 12, (500, 3)).astype(np.int32)
    voxel, off_centre = numbered(ticks // 4), np.square(ticks % 4 - 2).sum(1)
    expected = [np.where(voxel == number, off_centre, np.inf).argmin() for number in range(voxel.max() + 1)]
    assert thin(ticks, 4 * TICK).tolist() == expected


@pytest.mark.parametrize("size", [(40, 9, 3), (2, 2, 30), (0, 25, 0)])
def test_every_point_is_its_own_in_one_tile_and_comes_with_its_surroundings(size):
    xyz = np.random.default_rng(0).random((4000, 3)) * size
    owners = np.zeros(len(xyz), int)
    for rows, is_own in tiles(xyz, 6, 1):
        own = xyz[rows[is_own], :2]
        owners[rows[is_own]] += 1
        assert np.ptp(own, axis=0).max() <= 6
        near = ((xyz[:, :2] >= own.min(0) - 1) & (xyz[:, :2] <= own.max(0) + 1)).all(1)
        np.testing.assert_array_equal(rows, np.flatnonzero(near))
    assert (owners == 1).all()


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 50])
def test_chunks_samples_and_padding_of_any_length(count):
    assert in_chunks(np.square, np.arange(count), 8).tolist() == [n * n for n in range(count)]
    rows = some_rows(count, 8).tolist()
    assert len(rows) == min(count, 8) and rows == sorted(set(rows) & set(range(count)))
    assert padded_size(count) == min(2**n for n in range(9) if 2**n >= count)
