"""A small file that describes a huge scene is refused before any of it is placed."""

import numpy as np
import pytest

from tests.meshes import SQUARE, Gltf, read, words
from tests.scenes import INSTANCE, VERTEX, dae, model, needs_usd, square_object, threemf, usd_mesh, usda
from zs3d_jax.data.files import parts, usd
from zs3d_jax.io.errors import InputError

POINTS = np.tile(SQUARE, (750, 1))
CORNERS = np.tile([0, 1, 2], 3000)


def gltf_nodes(levels):
    (gltf := Gltf()).mesh(POINTS)
    gltf.tree["nodes"] = [{"children": [level + 1] * 2} for level in range(levels)] + [{"mesh": 0}]
    return gltf.glb()


def gltf_instances(levels):
    gltf = Gltf()
    instancing = {"attributes": {"SCALE": gltf.accessor(np.ones((2**levels, 3), "i1"))}}
    gltf.add("nodes", mesh=gltf.mesh(POINTS), extensions={"EXT_mesh_gpu_instancing": instancing})
    return gltf.glb()


def gltf_faces(levels):
    (gltf := Gltf()).mesh(SQUARE, CORNERS)
    gltf.tree["meshes"][0]["primitives"] *= 2 ** (levels // 2)
    gltf.tree["nodes"] = [{"mesh": 0}] * 2 ** (levels // 2)
    return gltf.glb()


def dae_nodes(levels):
    use = '<instance_node url="#n{}"/>'
    nodes = "".join(f'<node id="n{level}">{use.format(level + 1) * 2}</node>' for level in range(levels))
    faces = f'<triangles count="3000">{VERTEX}<p>{words(CORNERS)}</p></triangles>'
    return dae(faces, node=use.format(0), more=f'{nodes}<node id="n{levels}">{INSTANCE}</node>')


def threemf_components(levels):
    mesh = square_object().replace("</triangles>", '<triangle v1="0" v2="1" v3="2"/>' * 2998 + "</triangles>")
    use = '<component objectid="{}"/>'
    objects = (
        f'<object id="{i + 1}"><components>{use.format(i) * 2}</components></object>'
        for i in range(1, levels + 1)
    )
    return threemf(model(mesh + "".join(objects), f'<item objectid="{levels + 1}"/>'))


def usd_nested(levels, arc):
    def prim(level):
        return "".join(f'def "{name}" ({arc} = </n{level + 1}>) {{\n}}\n' for name in "ab")

    nodes = "".join(f'class "n{level}" {{\n{prim(level)}}}\n' for level in range(1, levels))
    return usda(f'{prim(0)}{nodes}class "n{levels}" {{\n{usd_points()}}}')


def usd_points():
    return usd_mesh(xyz=POINTS).replace("[3000]", "[3]").replace(str(list(range(3000))), "[0, 1, 2]")


def usd_instancers(levels):
    body, count = usd_points(), 2 ** (levels // 2)
    for target in "/i/i/mesh", "/i/i":
        places = f"point3f[] positions = {[(0, 0, 0)] * count}\nint[] protoIndices = {[0] * count}"
        body = f'def PointInstancer "i" {{\n{places}\nrel prototypes = <{target}>\n{body}\n}}'
    return usda(body)


@pytest.mark.parametrize(
    ("name", "make"),
    [("a.glb", gltf_nodes), ("a.glb", gltf_instances), ("a.glb", gltf_faces), ("a.dae", dae_nodes),
     ("a.3mf", threemf_components), pytest.param("a.usda", usd_instancers, marks=needs_usd),
     *(pytest.param("a.usda", lambda levels, arc=arc: usd_nested(levels, arc), marks=needs_usd)
       for arc in ("references", "payload", "inherits", "instanceable = true\nreferences"))],
)  # fmt: skip
def test_repeats_are_counted_first(tmp_path, monkeypatch, name, make):
    mesh = read(tmp_path / "few", name, make(2))
    assert max(len(mesh.xyz), len(mesh.faces)) == 4 * 3000
    monkeypatch.setattr(usd, "isolated", lambda read, *arguments: read(*arguments))
    monkeypatch.setattr(parts.Placed, "__new__", None)  # Placing any part would now give another error.
    with pytest.raises(InputError, match="over 20,000,000 vertices or faces"):
        read(tmp_path / "many", name, make(16))
