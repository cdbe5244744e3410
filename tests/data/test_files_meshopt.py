"""`meshopt.json` has what meshoptimizer 1.3's own encoder makes of each of the `CASES`."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest

from tests.meshes import Gltf, read
from zs3d_jax.data.files import meshopt, read_cloud
from zs3d_jax.io.errors import InputError

STEP = np.arange(275)  # More than a block, and not a whole number of groups.
WAVES = np.sin(np.outer(STEP[:21], [1, 2.3, 3.7, 5.1]) + 1)
# Channels that suit each way of taking differences: of bytes, of 16 bits, and of rotated words.
ROWS = np.hstack(
    [
        np.stack([STEP // 9, 0 * STEP, STEP**3 % 251, STEP // 40 * 77], axis=1).astype("u1"),
        np.stack([STEP * 150, STEP**2 // 50], axis=1).astype("<u2").view("u1"),
        (STEP * 37 % 256 << 13).astype("<u4")[:, None].view("u1"),
    ]
)
GRID = np.array([[0, 1, 5], [5, 1, 6]]) + np.array([0, 1, 2, 3, 5, 6, 7, 8])[:, None, None]
STRIP = [[i + i % 2, i + 1 - i % 2, i + 2] for i in range(9)]
FACES = np.vstack([STRIP, *GRID, [[900, 70000, 5]], 40 - np.array(STRIP), [[0, 1, 2], [3, 4, 5], [6, 4, 1]]])
# The values, and the extension's mode, stride and filter.
CASES = {
    "version 0": (ROWS, "ATTRIBUTES", 12, "NONE"),
    "version 1": (ROWS, "ATTRIBUTES", 12, "NONE"),
    "triangles": (FACES.astype("<u4"), "TRIANGLES", 4, "NONE"),
    "indices": (np.uint16([0, 5000, 1, 5001, 2, 4999, 300, 3]), "INDICES", 2, "NONE"),
    "normals": (
        WAVES * [1, 1, 1, 0] / np.linalg.norm(WAVES[:, :3], axis=1)[:, None],
        "ATTRIBUTES",
        8,
        "OCTAHEDRAL",
    ),
    "turns": (WAVES / np.linalg.norm(WAVES, axis=1)[:, None], "ATTRIBUTES", 8, "QUATERNION"),
    "places": (WAVES[:, :3] * 50, "ATTRIBUTES", 12, "EXPONENTIAL"),
    "colours": (np.abs(WAVES), "ATTRIBUTES", 4, "COLOR"),
}


def encoded(name):
    values, mode, stride, kind = CASES[name]
    settings = {"mode": mode, "byteStride": stride, "filter": kind}
    settings["count"] = len(values) if mode == "ATTRIBUTES" else values.size
    return base64.b64decode(json.loads(Path(__file__).with_name("meshopt.json").read_text())[name]), settings


def decoded(name, kind):
    return np.frombuffer(meshopt.decode(*encoded(name)), kind).reshape(CASES[name][0].shape)


@pytest.mark.parametrize("name", ["version 0", "version 1", "indices"])
def test_attributes_and_indices_are_exact(name):
    np.testing.assert_array_equal(decoded(name, CASES[name][0].dtype), CASES[name][0])


def test_triangles_keep_their_corners_and_their_winding():
    for found, given in zip(decoded("triangles", "<u4").tolist(), FACES, strict=True):
        assert found in [np.roll(given, turn).tolist() for turn in range(3)]


def test_filters():
    np.testing.assert_allclose(decoded("normals", "<i2") / 32767, CASES["normals"][0], atol=2e-3)
    np.testing.assert_allclose(
        np.abs(np.vecdot(decoded("turns", "<i2") / 32767, CASES["turns"][0])), 1, atol=1e-4
    )
    np.testing.assert_allclose(decoded("places", "<f4"), CASES["places"][0], atol=0.02)
    np.testing.assert_allclose(decoded("colours", "u1") / 255, CASES["colours"][0], atol=0.02)


def packed_points(name="EXT_meshopt_compression", cut=None, **change):
    gltf, (data, settings) = Gltf(), encoded("places")
    gltf.view(data[:cut])
    stored = gltf.tree["bufferViews"].pop()
    view = gltf.add("bufferViews", buffer=1, byteLength=252, extensions={name: stored | settings | change})
    gltf.mesh(gltf.add("accessors", bufferView=view, componentType=5126, count=21, type="VEC3"), None, mode=0)
    gltf.tree["extensionsRequired"] = [name]
    return gltf.glb()


@pytest.mark.parametrize("maker", ["EXT", "KHR"])
def test_a_glb_needs_no_fallback_buffer(tmp_path, maker):
    cloud = read(tmp_path, "a.glb", packed_points(f"{maker}_meshopt_compression"))
    np.testing.assert_allclose(cloud.xyz, CASES["places"][0], atol=0.02)


@pytest.mark.parametrize("change", [{"cut": -1}, {"count": 10**10}, {"count": 10**6}, {"mode": "INDICES"}])
def test_damage_is_refused(tmp_path, change):
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path, "a.glb", packed_points(**change))


def test_what_gltfpack_wrote(shared_data):
    mesh = read_cloud(shared_data / "awkward/chair_meshopt.glb")
    assert (len(mesh.faces), np.ptp(mesh.xyz, axis=0).round(2).tolist()) == (72, [0.45, 0.92, 0.45])
