import dataclasses

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from zs3d_jax.data import generated
from zs3d_jax.data.axes import TURNS, to_z_up
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_of, figure_points, pack_figure, unpack_figure
from zs3d_jax.data.paint import Paint, Texture
from zs3d_jax.features.drawing import pose, raster
from zs3d_jax.features.drawing.picture import FILL, SIZE, draw
from zs3d_jax.features.drawing.planes import flat_faces
from zs3d_jax.features.drawing.surface import surface_of
from zs3d_jax.features.drawing.symmetry import point_spacing, with_mirror_images
from zs3d_jax.features.drawing.views import PosedShape

FROM_ABOVE = np.eye(3)
SQUARE = Cloud([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]], faces=np.array([[0, 1, 2], [0, 2, 3]]))


def mesh(solid):
    return Cloud(solid.vertices, faces=np.array(solid.faces), up_axis="z")


def first_picture(cloud):
    shape = PosedShape(figure_of(cloud))
    return shape.picture(shape.views[0])


def brute_force_faces(screen, faces, size):
    pixels = np.vstack([np.indices((size, size))[::-1].reshape(2, -1) + 0.5, np.ones(size * size)])
    nearness = []
    for corners in screen[faces]:
        weights = np.linalg.solve(np.vstack([corners[:, :2].T, np.ones(3)]), pixels)
        nearness.append(np.where((weights >= 0).all(axis=0), corners[:, 2] @ weights, -1))
    return np.where(np.max(nearness, axis=0) < 0, -1, np.argmax(nearness, axis=0)).reshape(size, size)


@pytest.mark.parametrize("pixels_per_pass", [50, 2**21])
def test_the_z_buffer_equals_testing_every_pixel_against_every_face(monkeypatch, pixels_per_pass):
    monkeypatch.setattr(raster, "PIXELS_PER_PASS", pixels_per_pass)
    random = np.random.default_rng(0)
    screen, faces = random.uniform([-8, -8, 1], [40, 40, 2], (60, 3)), np.arange(60).reshape(-1, 3)
    screen[1, 1], screen[4, 0] = screen[0, 1], screen[3, 0]  # A level edge and an upright one.
    np.testing.assert_array_equal(
        raster.nearest_faces(screen, faces, 32), brute_force_faces(screen, faces, 32)
    )


def test_a_shape_fills_the_frame_on_white_however_its_faces_wind():
    box = mesh(trimesh.creation.box((1, 2, 3)))
    picture = first_picture(box)
    assert picture.shape == (SIZE, SIZE, 3) and picture.dtype == np.uint8
    assert np.ptp(np.argwhere(picture[..., 0] < 250), axis=0).max() == pytest.approx(FILL * SIZE, abs=4)
    surface, camera = surface_of(figure_of(box)), pose.cameras(box.xyz)[0]
    flipped = surface._replace(mesh=dataclasses.replace(surface.mesh, faces=surface.mesh.faces[:, ::-1]))
    assert np.abs(draw(surface, camera).astype(int) - draw(flipped, camera)).mean() < 0.1


def test_a_texture_is_drawn_the_right_way_round():
    pixels = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [0, 0, 255]]], np.uint8)
    paint = Paint.of(2, (255, 255, 255), Texture(pixels), (SQUARE.xyz[SQUARE.faces, :2] + 1) / 2)
    picture = draw(surface_of(figure_of(dataclasses.replace(SQUARE, paint=paint))), FROM_ABOVE)
    assert picture[[60, 60, 160], [60, 160, 60]].argmax(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("count", [1000, 14_000])
def test_points_are_drawn_as_their_surface_and_in_their_colours(count):
    ball = figure_of(mesh(trimesh.creation.icosphere(3)))
    xyz = figure_points(ball, count)
    rgb = np.where(xyz[:, :1] < 0, [200, 0, 0], [0, 0, 200]).astype(np.uint8)
    picture = draw(surface_of(figure_of(Cloud(xyz, rgb))), FROM_ABOVE)
    drawn, true = picture.min(axis=2) < 250, draw(surface_of(ball), FROM_ABOVE).min(axis=2) < 250
    assert (drawn & true).sum() / (drawn | true).sum() > 0.93
    assert picture[112, [60, 160]].argmax(axis=1).tolist() == [0, 2]


def test_flat_faces_get_straight_edges_and_keep_their_gaps():
    xy = np.random.default_rng(0).uniform(-1, 1, (900, 2))
    xy = xy[(xy < 0).any(axis=1)]  # An L, of area 3.
    points = np.insert(xy, 2, 0, axis=1)
    triangles, flat = flat_faces(points, point_spacing(points))
    area = np.linalg.norm(np.cross(*np.diff(triangles, axis=1).swapaxes(0, 1)), axis=1).sum() / 2
    assert flat.all() and area == pytest.approx(3, abs=0.15)


def test_only_a_symmetric_shape_is_filled_in_by_its_mirror_image():
    chair = generated.make_shape("chair", np.random.default_rng(0), 1024).astype(float)
    assert 1.8 < len(with_mirror_images(chair)) / len(chair) <= 2
    askew = Rotation.from_euler("xyz", [20, 30, 40], degrees=True).apply(chair)
    assert len(with_mirror_images(askew)) == len(chair)


@pytest.mark.parametrize("axis", TURNS)
def test_geometry_finds_how_a_bottle_stands(axis):
    bottle = generated.make_shape("bottle", np.random.default_rng(1), 1024).astype(float)
    stored = bottle @ to_z_up(np.eye(3), axis).T
    assert list(TURNS)[pose.up_probabilities(stored).argmax()] == axis


@pytest.mark.parametrize("heading", [0, 90, 180, 215])
def test_a_chair_is_first_seen_from_its_front(heading):
    turn = Rotation.from_euler("z", heading, degrees=True)
    points = turn.apply(generated.make_shape("chair", np.random.default_rng(0), 1024))  # It faces +y.
    frame = pose.square_frame(points, z_is_up=True)
    cameras = pose.cameras(points @ frame.T) @ frame
    np.testing.assert_allclose(np.linalg.det(cameras), 1, atol=1e-5)
    assert cameras[0, 2] @ turn.apply([0, 1, 0]) > 0.6 > -0.6 > cameras[1, 2] @ turn.apply([0, 1, 0])


@pytest.mark.parametrize("up_axis", [None, "z"])
@pytest.mark.parametrize("sides", [(1, 1, 1), (1, 1, 0), (1, 0, 0), (0, 0, 1)])
@pytest.mark.parametrize("count", [2, 9, 300])
def test_any_points_can_be_drawn(count, sides, up_axis):
    xyz = np.random.default_rng(count).random((count, 3)) * sides
    assert first_picture(Cloud(xyz, up_axis=up_axis)).min() < 250


@pytest.mark.parametrize("stated", ["y", "z"])
def test_a_files_axis_settles_what_geometry_cannot_and_only_a_given_one_excludes_the_others(stated):
    cube = dataclasses.replace(mesh(trimesh.creation.box()), up_axis=stated)
    views = PosedShape(unpack_figure(pack_figure(figure_of(cube)), None)).views
    assert list(TURNS)[views[0].up_direction] == stated and len({view.up_direction for view in views}) == 6
    assert {view.up_direction for view in PosedShape(figure_of(cube, stated)).views} == {0}


@pytest.mark.parametrize("axis", ["y", "z"])
def test_a_chair_is_seen_standing_though_its_file_says_y_up(axis):
    chair = generated.make_shape("chair", np.random.default_rng(0), 1024) @ to_z_up(np.eye(3), axis).T
    views = PosedShape(figure_of(Cloud(chair, up_axis="y"))).views[:2]
    assert list(TURNS).index(axis) in [view.up_direction for view in views]
