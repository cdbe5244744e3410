import DracoPy
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from tests.meshes import (
    BLUE,
    GREEN,
    QUARTERS,
    RED,
    SQUARE,
    SQUARE_FACES,
    YELLOW,
    Gltf,
    area,
    face_colours,
    normals,
    picture,
    read,
)  # fmt: skip
from zs3d_jax.data.files import scenes
from zs3d_jax.data.paint import UNCOLOURED
from zs3d_jax.io.errors import InputError

UV = np.float32([[0, 1], [1, 1], [1, 0], [0, 0]])  # glTF's v runs downwards.


@pytest.fixture
def gltf():
    return Gltf()


@pytest.fixture
def load(tmp_path, gltf):
    return lambda: read(tmp_path, "a.glb", gltf.glb())


def textured(gltf, image=None, **reference):
    source = gltf.add("images", **(image or {"bufferView": gltf.view(picture())}))
    reference["index"] = gltf.add("textures", source=source)
    return gltf.add("materials", pbrMetallicRoughness={"baseColorTexture": reference})


def test_binary_embedded_and_separate_files_agree(tmp_path, gltf):
    gltf.mesh(attributes={"TEXCOORD_0": UV}, material=textured(gltf, {"uri": "maps/a%20b.png"}))
    beside = {"my data.bin": gltf.buffer, "maps/a b.png": picture()}
    files = {"a.glb": gltf.glb(), "a.gltf": "\ufeff" + gltf.text(), "b.gltf": gltf.text("my%20data.bin")}
    for name, content in files.items():
        mesh = read(tmp_path, name, content, beside)
        np.testing.assert_array_equal(mesh.xyz[mesh.faces], SQUARE[SQUARE_FACES])
        assert (mesh.rgb.tolist(), mesh.up_axis, mesh.units) == (QUARTERS, "y", "m")


@pytest.mark.parametrize("seed", range(8))
def test_random_scenes_are_placed_as_trimesh_places_them(tmp_path, gltf, load, seed):
    random = np.random.default_rng(seed)
    meshes = [gltf.mesh(random.random((4, 3), np.float32)) for _ in range(3)]
    for index in range(9):
        turn, move, scale = Rotation.random(random_state=random), *random.uniform(0.5, 2, (2, 3)).tolist()
        matrix = trimesh.transformations.compose_matrix(scale, None, turn.as_euler("xyz"), move)
        steps = {"translation": move, "rotation": turn.as_quat().tolist(), "scale": scale}
        place = steps if index % 2 else {"matrix": matrix.T.ravel().tolist()}
        gltf.add("nodes", mesh=int(random.choice(meshes)), **place)
        if index:
            gltf.tree["nodes"][random.integers(index)].setdefault("children", []).append(index)
    gltf.add("scenes", nodes=[0])
    mesh, peer = load(), trimesh.load_scene(tmp_path / "a.glb", process=False).to_mesh()
    np.testing.assert_allclose(np.sort(mesh.xyz, axis=0), np.sort(peer.vertices, axis=0), atol=1e-5)
    assert area(mesh) == pytest.approx(peer.area, 1e-5)


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.int16, np.uint16])
@pytest.mark.parametrize("normalized", [True, False])
def test_quantized_positions_in_padded_rows(gltf, load, kind, normalized):
    top = np.iinfo(kind).max
    positions = gltf.accessor((SQUARE * top).astype(kind), padding=1, normalized=normalized)
    gltf.add("nodes", mesh=gltf.mesh(positions), scale=[3 if normalized else 3 / top] * 3)
    gltf.tree["extensionsRequired"] = ["KHR_mesh_quantization"]
    np.testing.assert_allclose(load().xyz, 3 * SQUARE)


@pytest.mark.parametrize("has_base", [True, False])
def test_sparse_accessors_replace_rows(gltf, load, has_base):
    rows = {"bufferView": gltf.view(bytes([1, 3])), "componentType": 5121}
    values = {"bufferView": gltf.view(np.float32([[5, 5, 5], [6, 6, 6]]).tobytes())}
    gltf.mesh(positions := gltf.accessor(SQUARE, sparse={"count": 2, "indices": rows, "values": values}))
    if not has_base:
        del gltf.tree["accessors"][positions]["bufferView"]
    assert load().xyz.tolist() == [[0, 0, 0], [5, 5, 5], [has_base, has_base, 0], [6, 6, 6]]


@pytest.mark.parametrize(("mode", "order"), [(4, [0, 1, 2, 0, 2, 3]), (5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_triangles_strips_and_fans_with_and_without_indices(gltf, load, mode, order):
    gltf.mesh(SQUARE, order, mode=mode)
    gltf.mesh(SQUARE[order], None, mode=mode)
    assert normals(load()).tolist() == [[0, 0, 1]] * 4


def test_points_are_read_and_lines_are_named(gltf, load, caplog):
    gltf.mesh(SQUARE + 9, None, mode=1)
    with pytest.raises(InputError, match="only lines"):
        load()
    gltf.mesh(SQUARE, None, {"COLOR_0": np.float32(QUARTERS) / 255}, mode=0)
    cloud = load()
    assert (cloud.xyz.tolist(), cloud.rgb.tolist(), cloud.faces) == (SQUARE.tolist(), QUARTERS, None)
    assert "lines are left out" in caplog.text


def test_gpu_instances_lie_within_their_node(gltf, load):
    half_turn = gltf.accessor(np.int16([[0, 0, 0, 32767], [0, 0, 32767, 0]]), normalized=True)
    moves = gltf.accessor(np.float32([[0, 0, 0], [0, 0, 5]]))
    instancing = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": moves, "ROTATION": half_turn}}}
    square = gltf.mesh(attributes={"TEXCOORD_0": UV}, material=textured(gltf))
    gltf.add("nodes", mesh=square, scale=[2, 2, 2], extensions=instancing)
    mesh = load()
    np.testing.assert_allclose(mesh.xyz, 2 * np.vstack([SQUARE, [0, 0, 5] - SQUARE]), atol=1e-9)
    assert (area(mesh), face_colours(mesh)) == (pytest.approx(8), [GREEN, YELLOW] * 2)


def test_only_the_default_scenes_visible_nodes_count(gltf, load):
    for height in range(3):
        hidden = {"KHR_node_visibility": {"visible": height != 2}}
        gltf.add("nodes", mesh=gltf.mesh(), translation=[0, 0, height], extensions=hidden)
    gltf.tree |= {"scenes": [{"nodes": [0]}, {"nodes": [1, 2]}], "scene": 1}
    assert load().xyz[:, 2].tolist() == [1] * 4


def test_morph_weights_and_skins_give_the_default_pose(gltf, load):
    skin = {"JOINTS_0": np.uint8([[0, 1, 0, 0]] * 4), "WEIGHTS_0": np.float32([[0.75, 0.25, 0, 0]] * 4)}
    square = gltf.mesh(attributes=skin, targets=[{"POSITION": gltf.accessor(SQUARE)}])
    joints = [gltf.add("nodes", translation=[0, 0, height]) for height in (0, 8)]
    unbind = gltf.accessor(np.float32([trimesh.transformations.translation_matrix([1, 0, 0]).T] * 2))
    skin = gltf.add("skins", joints=joints, inverseBindMatrices=unbind)
    gltf.add("nodes", mesh=square, skin=skin, weights=[0.5], translation=[99, 0, 0])
    np.testing.assert_allclose(load().xyz, 1.5 * SQUARE + [1, 0, 2])


@pytest.mark.parametrize("weights", [np.float32([0.375, 0.125, 0, 0]), np.uint8([240, 80, 0, 0])])
def test_skin_weights_need_not_sum_to_one(gltf, load, weights):
    skin = {"JOINTS_0": np.uint8([[0, 1, 0, 0]] * 4), "WEIGHTS_0": np.stack([weights] * 3 + [0 * weights])}
    joints = [gltf.add("nodes", translation=[0, 0, height]) for height in (0, 8)]
    gltf.add("nodes", mesh=gltf.mesh(attributes=skin), skin=gltf.add("skins", joints=joints))
    np.testing.assert_allclose(load().xyz, SQUARE + np.outer([2, 2, 2, 0], [0, 0, 1]))


def test_draco_keeps_its_texture_coordinates(gltf, load):
    packed = DracoPy.encode(SQUARE, SQUARE_FACES.astype(np.uint32), tex_coord=UV.astype(float))
    ids = {item["attribute_type"]: item["unique_id"] for item in DracoPy.decode(packed).attributes}
    draco = {"bufferView": gltf.view(packed), "attributes": {"POSITION": ids[0], "TEXCOORD_0": ids[3]}}
    extensions = {"KHR_draco_mesh_compression": draco}
    gltf.mesh(attributes={"TEXCOORD_0": UV}, material=textured(gltf), extensions=extensions)
    for accessor in gltf.tree["accessors"]:
        del accessor["bufferView"]
    mesh = load()
    assert area(mesh) == 1
    assert mesh.rgb[np.lexsort(mesh.xyz.T)].tolist() == [RED, GREEN, YELLOW, BLUE]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [({"offset": [0.5, 0]}, [GREEN, RED, YELLOW, BLUE]), ({"scale": [0.4, 1]}, [RED, RED, YELLOW, YELLOW]),
     ({"rotation": np.pi / 2}, [GREEN, BLUE, YELLOW, RED]), ({"texCoord": 1}, QUARTERS[::-1])],
)  # fmt: skip
def test_texture_transforms(gltf, load, transform, expected):
    material = textured(gltf, extensions={"KHR_texture_transform": transform})
    gltf.mesh(attributes={"TEXCOORD_0": UV, "TEXCOORD_1": UV[::-1]}, material=material)
    assert load().rgb.tolist() == expected


def test_factor_texture_and_vertex_colour_multiply_as_light(gltf, load):
    material = textured(gltf, {"bufferView": gltf.view(picture([[[255, 188, 255]]]))})
    gltf.tree["materials"][material]["pbrMetallicRoughness"]["baseColorFactor"] = [0.5, 0.5, 1, 1]
    gltf.mesh(attributes={"TEXCOORD_0": UV, "COLOR_0": np.float32([[1, 1, 0.2159]] * 4)}, material=material)
    np.testing.assert_allclose(face_colours(load()), [[188, 137, 128]] * 2, atol=1)


@pytest.mark.parametrize(
    ("stored", "expected"), [(np.float32(0.5), 188), (np.uint16(32768), 188), (np.uint8(128), 128)]
)
def test_vertex_colours_are_linear_unless_they_are_bytes(gltf, load, stored, expected):
    gltf.mesh(attributes={"COLOR_0": gltf.accessor(np.full((4, 4), stored), normalized=bool(stored > 1))})
    assert load().rgb.tolist() == [[expected] * 3] * 4


def test_materials_that_share_vertices_and_parts_without_colour(gltf, load):
    plain = gltf.add("materials", name="plain")
    gltf.mesh(shared := gltf.accessor(SQUARE), SQUARE_FACES[0], material=plain)
    assert load().rgb is None
    older = gltf.add(
        "materials", extensions={"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [1, 0, 0, 1]}}
    )
    gltf.mesh(shared, SQUARE_FACES[1], material=older)
    gltf.tree["meshes"][0]["primitives"] += gltf.tree["meshes"].pop()["primitives"]
    gltf.mesh(SQUARE[:3], None)
    mesh = load()
    assert face_colours(mesh) == mesh.rgb[::3].tolist() == [[255] * 3, RED, list(UNCOLOURED)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"extensionsRequired": ["ACME_curved_faces"]}, "ACME_curved_faces"), ({"asset": {"version": "1.0"}}, "glTF 1.0"),
     ({"nodes": [{"mesh": 0, "children": [0]}], "scenes": [{"nodes": [0]}]}, "contains itself"),
     ({"nodes": [{"children": [i + 1] * 2} for i in range(40)] + [{"mesh": 0}]}, "over 2,000 parts"),
     ({"nodes": [{"mesh": -1}]}, "lacks entry -1")],
)  # fmt: skip
def test_what_cannot_be_read_is_named(gltf, load, monkeypatch, change, cause):
    monkeypatch.setattr(scenes, "MAX_PARTS", 2000)
    gltf.mesh()
    gltf.tree |= change
    with pytest.raises(InputError, match=cause):
        load()


@pytest.mark.parametrize(
    "uri",
    ["../a.bin", "%2E%2E/a.bin", "..\\a.bin", "{root}/a.bin", "link.bin", "https://example.invalid/a.bin"],
)
def test_a_buffer_outside_the_folder_is_never_opened(tmp_path, gltf, uri):
    gltf.mesh()
    (tmp_path / "a.bin").write_bytes(gltf.buffer)
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "link.bin").symlink_to(tmp_path / "a.bin")
    with pytest.raises(InputError, match="never opened"):
        read(tmp_path / "model", "a.gltf", gltf.text(uri.format(root=tmp_path)))
