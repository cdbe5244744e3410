import jax
import numpy as np
import pytest

from tests.made_rooms import PANELS, on, panel_room
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.features.scans import describing, drawing
from zs3d_jax.features.scans.cameras import choose_cameras
from zs3d_jax.features.scans.describing import describe_regions
from zs3d_jax.features.scans.drawing import Camera, draw
from zs3d_jax.regions.regions import Points

SIZE = 64


def rays(camera):
    steps = (np.arange(SIZE) - (SIZE - 1) / 2) * np.tan(drawing.FIELD_OF_VIEW / 2) / (SIZE / 2)
    return np.stack([*np.meshgrid(steps, steps), np.ones((SIZE, SIZE))], -1) @ camera.axes


def panels_hit(camera):
    """(SIZE, SIZE): the first panel on each pixel's ray, or -1."""
    depths = []
    for corner, first, second, _ in PANELS.values():
        sides = np.stack(np.broadcast_arrays(np.array(first), np.array(second), -rays(camera)), -1)
        u, v, depth = np.moveaxis(np.linalg.solve(sides, camera.position - corner), -1, 0)
        depths.append(np.where((abs(u - 0.5) < 0.5) & (abs(v - 0.5) < 0.5) & (depth > 0), depth, np.inf))
    return np.where(np.isfinite(depths).any(0), np.argmin(depths, 0), -1)


@pytest.mark.parametrize("spacing", [0.02, 0.06])
def test_a_picture_shows_what_rays_hit(spacing):
    cloud, camera = panel_room(spacing), Camera.of(np.array([0.3, 0.9, 1.5]), 0.3, -0.35)
    picture, hit = draw(Points.of(cloud.xyz, cloud.rgb), camera, SIZE), panels_hit(camera)
    shown = np.where(picture.shown >= 0, cloud.labels[picture.shown], -1)
    assert len(np.unique(hit)) >= 5 and (shown == hit).mean() > 0.9
    red, green, _ = np.median(picture.pixels[hit == list(PANELS).index("poster")], axis=0)
    assert red > 4 * green > 0


@pytest.mark.parametrize("spacing", [0.02, 0.06, 0.1, 0.18])
def test_a_disc_of_any_size_covers_the_pixels_whose_rays_meet_it(spacing):
    camera, centre = Camera(np.zeros(3), np.eye(3, dtype=np.float32)), np.array([0.21, -0.13, 1.0])
    normal = np.array([0.36, 0, 0.8]) / np.hypot(0.36, 0.8)
    disc = Points(*(np.array([one], np.float32) for one in (centre, (0, 99, 0), normal, spacing, ())))
    met = rays(camera) * (normal @ centre / (rays(camera) @ normal))[..., None]
    away = np.linalg.norm(met - centre, axis=-1) / (drawing.DISC * spacing)
    covered = draw(disc, camera, SIZE).shown == 0
    assert covered[away < 0.99].all() and not covered[away > 1.2].any() and covered.any()


def test_a_camera_that_sees_nothing_draws_white():
    picture = draw(Points.of(panel_room(0.2).xyz, None), Camera.of(np.array([50, 0, 1.5]), 0, 0), SIZE)
    assert (picture.pixels == 255).all() and (picture.shown == -1).all()


def test_shading_tells_surfaces_apart_without_colour():
    cloud, camera = panel_room(colour=False), Camera.of(np.array([0.3, 0.9, 1.5]), 0.5, -0.35)
    pixels, hit = draw(Points.of(cloud.xyz, None), camera, SIZE).pixels, panels_hit(camera)
    floor, north, east = (np.median(pixels[hit == list(PANELS).index(n)]) for n in ("floor", "north", "east"))
    assert abs(north - east) > 15 and abs(floor - north) > 15


def test_the_cameras_stand_inside_and_show_every_wanted_panel():
    cloud = panel_room()
    points = Points.of(cloud.xyz, cloud.rgb)
    cameras = choose_cameras(points, np.ones(len(cloud.xyz), bool), np.zeros(len(cloud.xyz)))
    assert np.mean([0 < x < 3 and 0 < y < 2.5 for x, y, _ in (c.position for c in cameras)]) > 0.9
    seen = np.isin(np.arange(len(cloud.xyz)), [draw(points, camera, 128).shown for camera in cameras])
    assert min(seen[on(cloud, name)].mean() for name in PANELS if name != "floor") > 0.7
    poster = on(cloud, "poster")
    for wanted, bare in ((poster, 0 * poster), (poster | True, ~poster)):
        few = choose_cameras(points, wanted, bare)
        assert len(few) < len(cameras) / 2
        assert all(poster[draw(points, camera, SIZE).shown].any() for camera in few[:2])


@pytest.mark.parametrize(
    "xyz",
    [np.zeros((1, 3)), np.ones((50, 3)), np.outer(np.arange(40), (0.1, 0, 0)), np.eye(3) * 30],
    ids=["one point", "repeats", "a line", "far apart"],
)
def test_a_scrap_of_a_room_is_described(xyz):
    regions = describe_regions(Cloud(xyz), pictures=True)
    assert len(regions.of_point) == len(xyz) and all(
        np.isfinite(array).all() for array in jax.tree.leaves(regions)
    )
    np.testing.assert_allclose(regions.classes.sum(1), 1, atol=1e-4)


def test_a_hall_is_described_in_tiles(monkeypatch):
    monkeypatch.setattr(describing, "TILE", 2.0)
    monkeypatch.setattr(describing, "MARGIN", 0.3)
    cloud = panel_room(0.07)
    regions = describe_regions(cloud, pictures=False)
    assert np.bincount(regions.of_point, minlength=len(regions.surface)).all()
    assert np.median(np.linalg.norm(regions.centres[regions.of_point] - cloud.xyz, axis=1)) < 0.6
    spans = [np.ptp(cloud.xyz[regions.surface[regions.of_point] == s, 0]) for s in np.unique(regions.surface)]
    assert 1.3 < max(spans) < 2  # No surface's number is used in two tiles.


def test_a_room_is_described_again_only_when_it_changes(monkeypatch):
    cloud, calls, describe = panel_room(0.2), [], describing.describe_room
    monkeypatch.setattr(describing, "describe_room", lambda *given: calls.append(1) or describe(*given))
    first, again = (describe_regions(Cloud(cloud.xyz.copy(), cloud.rgb), pictures=False) for _ in range(2))
    assert len(calls) == 1 and jax.tree.all(jax.tree.map(np.array_equal, first, again))
    describe_regions(Cloud(cloud.xyz, 255 - cloud.rgb), pictures=False)
    describe_regions(Cloud(cloud.xyz * 1.01, cloud.rgb), pictures=False)
    assert describe_regions(cloud, pictures=True).image_features.shape[1] > first.image_features.shape[1] == 0
    assert len(calls) == 4
