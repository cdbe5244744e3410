import dataclasses

import numpy as np
import pytest
import trimesh

from zs3d_jax.data import figures, store
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.conversions import converted
from zs3d_jax.data.datasets import prepare
from zs3d_jax.data.figures import figure_arrays, figure_of, pack_figure, unpack_figure
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.paint import Paint, Texture
from zs3d_jax.io.errors import DamagedError, InputError

BALL = trimesh.creation.icosphere(4)
MESH = Cloud(BALL.vertices, faces=np.array(BALL.faces))


def assert_same(first, second):
    np.testing.assert_equal(figure_arrays(first), figure_arrays(second))
    assert first.up_axis == second.up_axis


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_figure_has_no_trace_of_order_repeats_place_or_scale(scale):
    random = np.random.default_rng(0)
    xyz = random.random((500, 3))
    changed = (random.permutation(np.vstack([xyz, xyz, [[np.nan] * 3]])) + 40) * scale
    np.testing.assert_allclose(figure_of(Cloud(changed)).xyz, figure_of(Cloud(xyz)).xyz, atol=1e-6)


def test_a_large_shape_is_made_small_and_keeps_its_form_and_colours(monkeypatch):
    for name, value in ("MAX_FACES", 1000), ("MAX_POINTS", 500), ("FINEST_CELL", 0.2):
        monkeypatch.setattr(figures, name, value)
    rgb = np.where(MESH.xyz > 0, 255, 0).astype(np.uint8)
    points, mesh = figure_of(Cloud(MESH.xyz, rgb)), figure_of(dataclasses.replace(MESH, rgb=rgb))
    assert len(points.xyz) <= 500 and len(mesh.faces) < len(MESH.faces) / 3
    for figure in points, mesh:
        np.testing.assert_allclose(np.linalg.norm(figure.xyz, axis=1), 1, atol=0.02)
        np.testing.assert_array_equal(figure.rgb > 127, figure.xyz > 1e-3)


def test_a_textured_figure_is_packed_and_comes_back():
    random, count = np.random.default_rng(0), len(MESH.faces)
    texture = Texture(random.integers(0, 256, (1024, 64, 3), np.uint8), ("clamp", "mirror"))
    paint = Paint.of(count, (255, 0, 255), texture, random.random((count, 3, 2)))
    figure = figure_of(dataclasses.replace(MESH, paint=paint), "y")
    assert figure.paint.textures[0].pixels.shape == (512, 64, 3)
    assert_same(unpack_figure(pack_figure(figure), "z"), figure)


@pytest.mark.parametrize(
    ("xyz", "cause"), [(np.ones((9, 3)), "are equal"), (np.full((5, 3), np.nan), "finite")]
)
def test_what_cannot_be_drawn_is_refused(xyz, cause):
    with pytest.raises(InputError, match=cause):
        figure_of(Cloud(xyz))


@pytest.mark.parametrize("up_axis", [None, "y"])
def test_a_prepared_file_keeps_the_figure_that_predict_would_draw(tmp_path, up_axis):
    for number, name in enumerate(["ball/a.ply", "ball/b.off", "box/c.glb", "box/d.stl"]):
        (path := tmp_path / "shapes" / name).parent.mkdir(parents=True, exist_ok=True)
        solid = trimesh.creation.box((1, 2, 3 + number))
        solid.visual.vertex_colors = np.random.default_rng(0).integers(0, 256, (8, 3))
        solid.export(path)
    data = prepare(tmp_path / "shapes", tmp_path / "shapes.h5", up_axis=up_axis)
    for index, path in enumerate(sorted((tmp_path / "shapes").glob("*/*"))):
        assert_same(data.figure(index), figure_of(read_cloud(path), up_axis))


def test_a_cached_figure_that_is_damaged_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("ZS3D_CACHE", str(tmp_path))
    figure, about = figure_of(MESH), store.About("balls", None, True, ("ball",))

    def save(path):
        store.save_shapes(path, about, [store.DrawnShape(MESH.xyz[:9], figure)], [0], [True], ["a"], "stamp")

    converted("balls.h5", "stamp", save)
    path = tmp_path / "datasets" / "balls.h5"
    path.write_bytes(path.read_bytes().replace(b"faces.npy", b"lost-here"))
    with pytest.raises(DamagedError):
        store.load(path).figure(0)
    assert_same(converted("balls.h5", "stamp", save).figure(0), figure)
