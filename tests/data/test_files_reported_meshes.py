"""Files made by other programs, each with its known result."""

import numpy as np
import pytest
import trimesh

from tests.meshes import QUARTERS, area, face_colours
from zs3d_jax.data.files import read_cloud
from zs3d_jax.io.errors import InputError

BOX = {"points": 8, "faces": 12, "area": 22, "extent": [1, 2, 3]}
CORNERS = {"points": 8, "extent": [1, 2, 3], "colours": [[10 + 30 * i, 200 - 20 * i, 60] for i in range(8)]}
EXPECTED = {
    "concave_u.obj": {"points": 8, "faces": 6, "area": 13},
    "triangle_fan.glb": {"points": 12, "faces": 14, "area": 23},
    "one_part_uncoloured.glb": {"points": 16, "colours": CORNERS["colours"]},
    "box.3mf": BOX | {"area": 22e6, "extent": [1000, 2000, 3000], "units": "mm"},
    "box.dae": BOX | {"up_axis": "z"},
    "box.usdz": BOX | {"up_axis": "y"},
    **dict.fromkeys(["quantized.glb", "draco.glb", "box_embedded.gltf"], BOX),
    **dict.fromkeys(["header_cr_only.ply", "utf16.obj"], BOX),
    **dict.fromkeys(["splats.ply", "splats.spz", "splats_compressed.ply", "mixed_colour_types.ply"], CORNERS),
    **{name: {"points": 4, "colours": QUARTERS} for name in ("textured.glb", "textured/square.obj")},
}
MEASURES = {
    "points": lambda cloud: len(cloud.xyz),
    "faces": lambda cloud: len(cloud.faces),
    "area": area,
    "extent": lambda cloud: np.ptp(cloud.xyz, axis=0),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_reported_files(shared_data, name):
    if name.endswith("usdz"):
        pytest.importorskip("pxr")
    cloud = read_cloud(shared_data / "reported" / name)
    for key, expected in EXPECTED[name].items():
        if key == "colours":
            np.testing.assert_allclose(cloud.rgb[:8], expected, atol=2 if name.endswith("spz") else 0)
        elif key in MEASURES:
            np.testing.assert_allclose(MEASURES[key](cloud), expected, rtol=1e-6)
        else:
            assert getattr(cloud, key) == expected


def test_gltf_1_is_named(shared_data):
    with pytest.raises(InputError, match=r"is glTF 1\.0"):
        read_cloud(shared_data / "reported" / "version_1.glb")


def test_real_models_agree_with_trimesh(shared_data):
    models = sorted((shared_data / "coloured").glob("kenney/*/*.glb"))
    assert len(models) == 40
    for path in models[::4]:
        peer = trimesh.load_scene(path, process=False, skip_materials=True).to_mesh()
        assert area(read_cloud(path)) == pytest.approx(peer.area, 1e-5)
    path = shared_data / "coloured" / "ycb" / "cracker_box" / "textured.obj"
    peer = trimesh.load_mesh(path, process=False)
    expected = peer.visual.material.to_color(peer.visual.uv[peer.faces].mean(axis=1))[:, :3]
    # The two round to different pixels, which shows at the edges of the print.
    assert np.median(np.abs(np.subtract(face_colours(read_cloud(path)), expected))) <= 1
