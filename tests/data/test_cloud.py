import numpy as np
import pytest

from tests import meshes
from tests.meshes import QUARTERS, RED, SQUARE, SQUARE_FACES, columns, ply, read
from zs3d_jax.data.cloud import Cloud, as_cloud, to_rgb8
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.data.files import reading
from zs3d_jax.data.paint import WHITE, Paint, Texture, to_linear, to_srgb
from zs3d_jax.io.errors import InputError

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(0, 256, (500, 3))
XYZ = RANDOM.random((500, 3))
RANGES = {"0-1": RGB / 255, "8": RGB * 1.0, "10": RGB * 4 + 3, "12": RGB * 16 + 9, "16": RGB * 257}


@pytest.mark.parametrize("bits", RANGES)
@pytest.mark.parametrize("stray", [300, 70_000, np.inf, np.nan, -5])
@pytest.mark.parametrize("count", [8, 500])
def test_one_stray_value_does_not_change_the_range_of_colours(bits, stray, count):
    colours = RANGES[bits][:count].astype(float)
    colours[0, 0] = stray
    np.testing.assert_array_equal(to_rgb8(colours)[1:], RGB[1:count])


def test_dark_and_mostly_uncoloured_scans_keep_their_16_bits():
    np.testing.assert_array_equal(to_rgb8(RGB // 20 * 256), RGB // 20)
    sparse = np.vstack([np.zeros((100_000, 3), int), RGB[:5]])
    np.testing.assert_array_equal(to_rgb8(sparse * 257), sparse)


@pytest.mark.parametrize(
    ("colour", "count", "has_faces", "kept"),
    [(WHITE, 4, False, False), ([0, 0, 0], 500, False, False), (RED, 500, False, False), (RED, 4, False, True),
     (WHITE, 500, True, False), (RED, 500, True, True)],
)  # fmt: skip
def test_one_colour_everywhere_is_no_colour_unless_a_mesh_means_it(tmp_path, colour, count, has_faces, kept):
    rgb = np.tile(colour, (count, 1))
    elements = {"vertex": columns("x y z", XYZ[:count]) | columns("red green blue", rgb, "u1")}
    elements |= {"face": {"vertex_indices": ("i4", SQUARE_FACES)}} if has_faces else {}
    assert (read(tmp_path, "a.ply", ply(elements)).rgb is not None) == kept
    assert has_faces or (as_cloud(np.hstack([XYZ[:count], rgb])).rgb is not None) == kept


def test_a_white_material_is_a_real_colour(tmp_path):
    obj = "mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl china\nf 1 2 3\n"
    assert meshes.face_colours(read(tmp_path, "a.obj", obj, {"a.mtl": "newmtl china\nKd 1 1 1"})) == [
        [255] * 3
    ]


def test_sampled_points_take_the_textures_colour_and_keep_their_places():
    texture = Texture(np.array([QUARTERS[:1:-1], QUARTERS[:2]], np.uint8))
    paint = Paint.of(2, WHITE, texture, SQUARE[SQUARE_FACES, :2])
    plain, textured = (
        sample_faces(Cloud(SQUARE, faces=SQUARE_FACES, paint=given), 200, np.random.default_rng(1))
        for given in (None, paint)
    )
    np.testing.assert_array_equal(textured.xyz, plain.xyz)
    right, top = (textured.xyz[:, :2] > 0.5).T
    np.testing.assert_array_equal(textured.rgb, np.array(QUARTERS)[np.where(top, 3 - right, right)])


@pytest.mark.parametrize(
    ("wrap", "pixels"), [("repeat", [3, 0, 2]), ("clamp", [0, 3, 3]), ("mirror", [0, 3, 1])]
)
def test_textures_wrap(wrap, pixels):
    texture = Texture(np.array([QUARTERS], np.uint8), (wrap, wrap))
    assert texture.at(np.array([[-0.1, 0], [1.1, 0], [1.6, 0]])).tolist() == [QUARTERS[i] for i in pixels]


def test_srgb_has_its_standard_values_and_comes_back():
    assert to_srgb([0, 0.002, 0.2159, 0.5, 1, 7]).tolist() == [0, 7, 128, 188, 255, 255]
    np.testing.assert_array_equal(to_srgb(to_linear(np.arange(256))), np.arange(256))


def test_a_file_too_large_for_memory_is_an_input_error(tmp_path, monkeypatch):
    monkeypatch.setitem(reading.READERS, ".ply", lambda *_: np.empty(2**60, np.uint8))
    with pytest.raises(InputError, match=r"a\.ply does not fit in this machine's memory"):
        read(tmp_path, "a.ply", "ply")
