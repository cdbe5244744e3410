"""OFF, OBJ, PLY and STL: polygons, text encodings, colours, and the files that they name."""

import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.meshes import (
    BLUE,
    GREEN,
    QUARTERS,
    RED,
    SQUARE,
    SQUARE_FACES,
    U_SHAPE,
    YELLOW,
    area,
    columns,
    face_colours,
    normals,
    picture,
    ply,
    read,
    words,
)  # fmt: skip
from zs3d_jax.data.files import linked, ragged, read_cloud
from zs3d_jax.data.paint import UNCOLOURED
from zs3d_jax.io.errors import InputError

ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]
GREY = list(UNCOLOURED)
CORNERS = columns("x y z", SQUARE)
OBJ_SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
TEXTURED_OBJ = "mtllib a.mtl\n" + OBJ_SQUARE + "usemtl m\nf 1/1 2/2 3/3 4/4\n"


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(ragged, "BLOCK_ROWS", 7)


def polygon_files(xyz, polygons):
    off = [
        f"OFF\n{len(xyz)} {len(polygons)} 0",
        *map(words, xyz),
        *(f"{len(p)} {words(p)}" for p in polygons),
    ]
    obj = [f"v {words(point)}" for point in xyz] + [f"f {words(np.add(p, 1))}" for p in polygons]
    elements = {"vertex": columns("x y z", xyz, "f8"), "face": {"vertex_indices": ("i4", polygons)}}
    return {"a.off": "\n".join(off), "a.obj": "\n".join(obj)} | {
        f"{e}.ply": ply(elements, e) for e in ENCODINGS
    }


@pytest.mark.parametrize("seed", range(10))
def test_polygons_of_any_shape_keep_their_area_and_facing(tmp_path, seed):
    random, points, polygons, vector_area, total = np.random.default_rng(seed), [], [], np.zeros(3), 0
    for size in random.integers(3, 14, 12):
        angles = (np.arange(size) + random.uniform(0, 0.4, size)) * 2 * np.pi / size
        x, y = random.uniform(0.2, 1, size) * [np.cos(angles), np.sin(angles)]
        shoelace, turn = (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2, Rotation.random(random_state=random)
        polygons.append(len(points) + np.arange(size))
        points += list(turn.apply(np.column_stack([x, y, 0 * x])) + random.normal(0, 1e4, 3))
        total, vector_area = total + shoelace, vector_area + turn.apply([0, 0, shoelace])
    for name, content in polygon_files(np.array(points), polygons).items():
        mesh = read(tmp_path, name, content)
        np.testing.assert_array_equal(mesh.xyz, points)
        assert area(mesh) == pytest.approx(total), name
        np.testing.assert_allclose(normals(mesh).sum(axis=0) / 2, vector_area, atol=1e-6)


@pytest.mark.parametrize("first", range(8))
def test_the_gap_of_a_u_stays_open_from_any_first_corner(tmp_path, first):
    for name, content in polygon_files(U_SHAPE, [np.roll(np.arange(8), first)]).items():
        assert area(read(tmp_path, name, content)) == 13


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_meshes_read_however_they_were_saved(tmp_path, codec, newline):
    files = polygon_files(U_SHAPE, [range(8)])
    facet = "facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 13 0 0\nvertex 0 2 0\nendloop\nendfacet\n"
    texts = {"a.ply": files["ascii.ply"].decode(), "a.stl": f"solid é\n{facet}endsolid é\n"}
    for name, text in (texts | {name: files[name] for name in ("a.off", "a.obj")}).items():
        assert area(read(tmp_path, name, text.replace("\n", newline).encode(codec))) == 13


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_binary_ply_may_start_with_a_line_feed_byte(tmp_path, newline):
    content = ply({"vertex": columns("x y z", [[10, 13, 10]], "u1")}, newline=newline)
    assert read(tmp_path, "a.ply", content).xyz.tolist() == [[10, 13, 10]]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ply_strips_restart_and_all_face_one_way(tmp_path, encoding):
    ladder = [[x, y, 0] for x in range(5) for y in (1, 0)]
    strips = {"vertex_indices": ("i4", [[0, 1, 2, 3, -1, 2, 3, 4, 5, 5, 4, 4, 5, 6, 7, -1], [6, 7, 8, 9]])}
    mesh = read(tmp_path, "a.ply", ply({"vertex": columns("x y z", ladder), "tristrips": strips}, encoding))
    assert normals(mesh).tolist() == [[0, 0, 1]] * 8


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ply_channels_may_differ_in_type(tmp_path, encoding):
    channels = {
        "red": ("u1", [0, 9, 99, 255]),
        "green": ("i2", [1, 0, 1, 1]),
        "blue": ("f4", [0, 0.2, 0.6, 1]),
    }
    cloud = read(tmp_path, "a.ply", ply({"vertex": CORNERS | channels}, encoding))
    assert cloud.rgb.tolist() == [[0, 1, 0], [9, 0, 51], [99, 1, 153], [255, 1, 255]]


def test_text_ply_takes_windows_nan_in_a_normal(tmp_path):
    content = ply({"vertex": CORNERS | {"nx": ("f4", [7, 0, 0, 0])}}, "ascii").replace(b"7.0", b"-1.#IND00")
    np.testing.assert_array_equal(read(tmp_path, "a.ply", content).xyz, SQUARE)


FACES = {"vertex_indices": ("i4", [[0, 1, 2, 3], [0, 1, 2]])}
OFF_START = "OFF\n4 2 0\n" + "\n".join(map(words, SQUARE))
FACE_COLOURS = {
    "bytes.off": OFF_START + "\n4 0 1 2 3 255 0 0\n3 0 1 2 0 0 255 255",
    "fractions.off": OFF_START + "\n4 0 1 2 3 1.0 0 0 0.5\n3 0 1 2 0 0 1.0 0.5",
    "a.ply": ply({"vertex": CORNERS, "face": FACES | columns("red green blue", [RED, BLUE], "u1")}),
    "material.ply": ply(
        {
            "vertex": CORNERS,
            "face": FACES | {"material_index": ("i4", [1, 0])},
            "material": columns("diffuse_red diffuse_green diffuse_blue", [BLUE, RED], "u1"),
        }
    ),
    "a.obj": f"mtllib a.mtl\n{OBJ_SQUARE}usemtl Material #1\nf 1 2 3 4\nusemtl Material #2\nf 1 2 3",
}
LIBRARY = {"a.mtl": "newmtl Material #1\nKd 1 0 0 # red\nnewmtl Material #2\n\tKd 0 0 1\n"}


@pytest.mark.parametrize("name", FACE_COLOURS)
def test_faces_that_share_vertices_keep_their_own_colours(tmp_path, name):
    mesh = read(tmp_path, name, FACE_COLOURS[name], LIBRARY)
    assert (face_colours(mesh), mesh.rgb.tolist()) == ([RED, RED, BLUE], [RED] * 4)


def test_parts_without_colour_are_grey(tmp_path):
    off = read(tmp_path, "a.off", OFF_START + "\n4 0 1 2 3\n3 0 1 2 0 0 255")
    obj = read(tmp_path, "a.obj", FACE_COLOURS["a.obj"].replace("usemtl Material #1", ""), LIBRARY)
    assert face_colours(off) == face_colours(obj) == [GREY, GREY, BLUE]
    assert read(tmp_path, "b.obj", "v 0 0 0\nv 1 0 0 1 0 0\n").rgb.tolist() == [GREY, RED]


def test_obj_vertex_colours_win_over_a_plain_material(tmp_path):
    obj = "mtllib a.mtl\nv 0 0 0 1 0 0\nv 1 0 0 0 1 0\nv 0 1 0 0 0 1\nusemtl m\nf 1 2 3"
    assert read(tmp_path, "a.obj", obj, {"a.mtl": "newmtl m\nKd .7 .7 .7"}).rgb.tolist() == [RED, GREEN, BLUE]


@pytest.mark.parametrize(
    ("header", "spare", "expected"),
    [(b"", (0xFC00, 0x801F), [RED, BLUE]), (b"COLOR=\0\xff\0\xff", (0x001F, 0x8000), [RED, GREEN]),
     (b"", (0, 0x2020), None), (b"", (0xFFFF, 0xFFFF), None)],
)  # fmt: skip
def test_stl_colours_in_both_conventions(tmp_path, header, spare, expected):
    rows = [bytes(12) + SQUARE[SQUARE_FACES[i]].tobytes() + struct.pack("<H", spare[i]) for i in (0, 1)]
    mesh = read(tmp_path, "a.stl", header.ljust(80) + struct.pack("<I", 2) + b"".join(rows))
    assert (None if mesh.rgb is None else face_colours(mesh)) == expected


@pytest.mark.parametrize(
    ("material", "image", "expected"),
    [
        ("map_Kd a.png", "a.png", QUARTERS),
        ("Kd 0 0 0\nmap_Kd -bm 1 -blendu on my maps\\1 a.png", "my maps/1 a.png", QUARTERS),
        ("map_Kd C:\\Users\\someone\\a.png", "a.png", QUARTERS),
        ("map_Kd maps/wall.png", "Maps/Wall.PNG", QUARTERS),
        ("map_Kd -o 0.5 0 0 a.png", "a.png", [GREEN, RED, YELLOW, BLUE]),
        ("map_Kd -s 1 0.4 -clamp on a.png", "a.png", [RED, GREEN, GREEN, RED]),
        ("Kd 0.2 1 1\nmap_Kd a.png", "a.png", [[51, 0, 0], GREEN, BLUE, [51, 255, 0]]),
    ],
)
def test_obj_textures(tmp_path, material, image, expected):
    mesh = read(tmp_path, "a.obj", TEXTURED_OBJ, {"a.mtl": f"newmtl m\n{material}\n", image: picture()})
    assert mesh.rgb.tolist() == expected


def test_obj_texture_indices_may_count_back_and_differ_from_the_vertices(tmp_path):
    obj = TEXTURED_OBJ.replace("1/1 2/2 3/3 4/4", "-4/-1/1 -3/-2/1 -2/-3/1 -1/-4/1").replace(
        "a.mtl", "m/a b.mtl"
    )
    mesh = read(tmp_path, "a.obj", obj, {"m/a b.mtl": "newmtl m\nmap_Kd a.png", "m/a.png": picture()})
    assert mesh.rgb.tolist() == QUARTERS[::-1]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_ply_textures_by_vertex_and_by_face(tmp_path, encoding):
    images = {"a b.png": picture(), "c.png": picture([[[9, 9, 9]]])}
    comments = [f"comment TextureFile {name}" for name in images]
    by_vertex = {"vertex": CORNERS | columns("s t", SQUARE[:, :2]), "face": FACES}
    assert read(tmp_path, "a.ply", ply(by_vertex, encoding, comments), images).rgb.tolist() == QUARTERS
    mapped = {"texcoord": ("f4", [SQUARE[:, :2].ravel(), [0.5] * 6]), "texnumber": ("i4", [0, 1])}
    mesh = read(tmp_path, "a.ply", ply({"vertex": CORNERS, "face": FACES | mapped}, encoding, comments))
    assert (mesh.rgb.tolist(), face_colours(mesh)[2]) == (QUARTERS, [9, 9, 9])


@pytest.mark.parametrize(
    ("name", "cause"),
    [("../private.png", "outside its own folder"), ("{root}/private.png", "outside its own folder"),
     ("file://{root}/private.png", "outside its own folder"), ("link.png", "outside its own folder"),
     ("https://example.invalid/a.png", "URL"), ("gone.png", "missing"), ("a.mtl", "damaged")],
)  # fmt: skip
def test_a_texture_that_may_not_or_cannot_be_opened_is_named(tmp_path, caplog, name, cause):
    (tmp_path / "private.png").write_bytes(picture())
    (folder := tmp_path / "model").mkdir()
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    mesh = read(folder, "a.obj", TEXTURED_OBJ, {"a.mtl": f"newmtl m\nmap_Kd {name.format(root=tmp_path)}"})
    assert (mesh.rgb, area(mesh)) == (None, 1)
    assert cause in caplog.text


def test_a_material_that_is_not_defined_is_named(tmp_path, caplog):
    assert read(tmp_path, "a.obj", TEXTURED_OBJ, LIBRARY).rgb is None
    assert "without the material 'm'" in caplog.text


def test_a_linked_mesh_finds_the_files_beside_the_real_one(tmp_path):
    read(tmp_path / "real", "a.obj", TEXTURED_OBJ, {"a.mtl": "newmtl m\nmap_Kd a.png", "a.png": picture()})
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "b.obj").symlink_to(tmp_path / "real" / "a.obj")
    assert read_cloud(tmp_path / "set" / "b.obj").rgb.tolist() == QUARTERS


def test_a_large_texture_is_reduced(tmp_path, monkeypatch):
    monkeypatch.setattr(linked, "MAX_TEXTURE_SIDE", 4)
    large = picture(np.array([[YELLOW, BLUE], [RED, GREEN]]).repeat(8, 0).repeat(8, 1))
    mesh = read(tmp_path, "a.obj", TEXTURED_OBJ, {"a.mtl": "newmtl m\nmap_Kd a.png", "a.png": large})
    assert (mesh.rgb.tolist(), mesh.paint.textures[0].pixels.shape) == (QUARTERS, (4, 4, 3))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.obj", OBJ_SQUARE + "cstype bezier\nsurf 0 1 0 1 1 2 3 4", "NURBS"), ("a.off", "4OFF\n1 0 0\n0 0 0 1", "4OFF"),
     ("a.off", "OFF BINARY\n", "OFF BINARY"), ("a.off", OFF_START + "\n3 0 1 2\n3 0 1 2.5", "whole number"),
     ("a.ply", ply({"vertex": CORNERS}).replace(b"float z", b"string z"), "'string'")],
)  # fmt: skip
def test_what_is_not_supported_is_named(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, content)
