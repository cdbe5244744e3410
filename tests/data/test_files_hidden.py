"""What cannot be seen or is never printed is no part of the shape. Each file has a unit square to keep."""

import numpy as np
import pytest

from tests.meshes import RED, SQUARE, Gltf, area, picture, read
from tests.scenes import (
    INSTANCE,
    QUAD,
    dae,
    model,
    needs_usd,
    square_object,
    threemf,
    usd_material,
    usd_mesh,
    usda,
)

BIG = 3 * SQUARE
ALONE, BOTH = (1, 1), (10, 3)


def measured(mesh):
    """The area, and the width, which stray vertices would change."""
    return area(mesh), np.ptp(mesh.xyz[:, 0])


def alpha(value, mode, **more):
    return {"pbrMetallicRoughness": {"baseColorFactor": [1, 1, 1, value]}, "alphaMode": mode, **more}


GLASS = {"KHR_materials_transmission": {"transmissionFactor": 1}}
OLDER = {"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [1, 1, 1, 0]}}


@pytest.mark.parametrize(
    ("material", "expected"),
    [(alpha(0, "MASK"), ALONE), (alpha(0, "BLEND"), ALONE), (alpha(0.4, "MASK"), ALONE),
     (alpha(0.6, "MASK", alphaCutoff=0.7), ALONE), ({"alphaMode": "BLEND", "extensions": OLDER}, ALONE),
     (alpha(0, "OPAQUE"), BOTH), (alpha(0.05, "BLEND"), BOTH), (alpha(0, "MASK", alphaCutoff=0), BOTH),
     (alpha(0, "BLEND", extensions=GLASS), BOTH)],
)  # fmt: skip
def test_gltf_alpha(tmp_path, material, expected):
    (gltf := Gltf()).mesh(BIG, material=gltf.add("materials", **material))
    assert area(read(tmp_path, "a.glb", gltf.glb())) == 9
    gltf.mesh()
    assert measured(read(tmp_path, "a.glb", gltf.glb())) == expected


@pytest.mark.parametrize(("highest", "expected"), [(0, ALONE), (255, BOTH)])
@pytest.mark.parametrize("by_texture", [True, False])
def test_gltf_alpha_of_textures_and_vertices(tmp_path, by_texture, highest, expected):
    rgba, gltf = np.uint8([[*RED, 0]] * 3 + [[*RED, highest]]), Gltf()
    if by_texture:
        image = gltf.add("images", bufferView=gltf.view(picture([rgba])))
        colour = {"baseColorTexture": {"index": gltf.add("textures", source=image)}}
        attributes = {"TEXCOORD_0": SQUARE[:, :2].copy()}
    else:
        colour, attributes = {}, {"COLOR_0": gltf.accessor(rgba, normalized=True)}
    material = gltf.add("materials", alphaMode="MASK", pbrMetallicRoughness=colour)
    gltf.mesh(BIG, attributes=attributes, material=material)
    assert read(tmp_path, "a.glb", gltf.glb()).rgb.tolist() == [RED] * 4
    gltf.mesh()
    assert measured(read(tmp_path, "a.glb", gltf.glb())) == expected


def test_an_invisible_gltf_node_hides_its_children_but_still_moves_a_skin(tmp_path):
    gltf, hidden = Gltf(), {"KHR_node_visibility": {"visible": False}}
    joint = gltf.add(
        "nodes", children=[gltf.add("nodes", mesh=gltf.mesh(BIG))], extensions=hidden, translation=[0, 0, 2]
    )
    assert area(read(tmp_path, "a.glb", gltf.glb())) == 9
    skinned = gltf.mesh(attributes={"JOINTS_0": np.zeros((4, 4), "u1"), "WEIGHTS_0": np.eye(4, dtype="f4")})
    gltf.add("nodes", mesh=skinned, skin=gltf.add("skins", joints=[joint]))
    np.testing.assert_array_equal(read(tmp_path, "a.glb", gltf.glb()).xyz, np.add(SQUARE, [0, 0, 2]))


@pytest.mark.parametrize(
    ("small", "big", "expected"),
    [("d 1", "d 0", ALONE), ("", "d 0.000000\nTr 1", ALONE), ("Tr 0", "Tr 1.0", ALONE), ("d 1", "d 0.1", BOTH),
     ("d 0", "d 0", BOTH), ("d 0.7", "d 0", BOTH), ("", "Tr 1", BOTH), ("Tr 0", "d 1\nTr 1", BOTH),
     ("d 1", "d 0\nTr 0", BOTH), ("d 1", "d 0\nmap_d a.png", BOTH), ("d 1", "d 0\nillum 7", BOTH),
     ("d 1", "d nothing", BOTH)],
)  # fmt: skip
def test_obj_opacity(tmp_path, small, big, expected):
    vertices = "".join(f"v {x} {y} {z}\n" for x, y, z in [*BIG, *SQUARE])
    obj = f"mtllib a.mtl\n{vertices}usemtl big\nf 1 2 3 4\nusemtl small\nf 5 6 7 8\n"
    mesh = read(tmp_path, "a.obj", obj, {"a.mtl": f"newmtl big\n{big}\nnewmtl small\nKd 1 0 0\n{small}"})
    assert (measured(mesh), mesh.rgb[-4:].tolist()) == (expected, [RED] * 4)


def transparent(mode="A_ONE", colour="1 1 1 1", amount=1):
    slot = f'<transparent opaque="{mode}"><color>{colour}</color></transparent>'
    return f"{slot}<transparency><float>{amount}</float></transparency>"


@pytest.mark.parametrize(
    ("small", "big", "extra", "expected"),
    [("", transparent(amount=0), "", ALONE), (transparent(), transparent(colour="1 1 1 0"), "", ALONE),
     (transparent("RGB_ZERO", "0 0 0 1"), transparent("RGB_ZERO"), "", ALONE), ("", transparent(amount=0.2), "", BOTH),
     (transparent(amount=0.6), transparent(amount=0), "", BOTH), ("", "", "<visibility>0.0</visibility>", ALONE),
     ("", "", "<visibility>1.0</visibility>", BOTH)],
)  # fmt: skip
def test_dae_transparency(tmp_path, small, big, extra, expected):
    materials = "".join(
        f'<material id="{name}"><instance_effect url="#{name}"/></material><effect id="{name}">{said}</effect>'
        for name, said in (("m", small), ("big", big))
    )
    extra = f"<extra><technique>{extra}</technique></extra>"
    node = f"<node><scale>3 3 3</scale>{INSTANCE.replace('#m', '#big')}{extra}</node>"
    assert area(read(tmp_path, "a.dae", dae(QUAD, node=node, more=materials))) == 9
    assert measured(read(tmp_path, "a.dae", dae(QUAD, node=INSTANCE + node, more=materials))) == expected


TRIPLED = 'transform="3 0 0 0 3 0 0 0 3 0 0 0"'


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [*(("volume_type", role, 0.5)
       for role in ("ParameterModifier", "NegativeVolume", "SupportBlocker", "SupportEnforcer")),
     ("modifier", "1", 0.5), ("modifier", "0", 1), ("volume_type", "ModelPart", 1), ("name", "Modifier", 1)],
)  # fmt: skip
def test_prusa_volumes_in_every_copy(tmp_path, key, value, expected):
    settings = f"""<config><object id="1"><volume firstid="0" lastid="0"><slic3rpe:text text="A"/></volume>
<volume firstid="1" lastid="1"><metadata type="volume" key="{key}" value="{value}"/></volume></object></config>"""
    copy = '<object id="2"><components><component objectid="1"/></components></object>'
    root = model(square_object() + copy, '<item objectid="1"/><item objectid="2"/>')
    mesh = read(tmp_path, "a.3mf", threemf(root, {"Metadata/Slic3r_PE_model.config": settings}))
    assert (area(mesh), len(mesh.xyz)) == (2 * expected, 4 + 4 * expected)


@pytest.mark.parametrize(
    "role", ["modifier_part", "negative_part", "support_blocker", "support_enforcer", "normal_part"]
)
def test_bambu_parts_that_share_a_mesh(tmp_path, role):
    use = '<component p:path="/3D/Objects/a.model" objectid="1" {}/>'
    whole = f'<object id="2"><components>{use.format(TRIPLED)}{use.format("")}</components></object>'
    roles = f'<part id="1" subtype="{role}"/><part id="1" subtype="normal_part"/>'
    settings = f'<config><object id="2">{roles}</object></config>'
    others = {
        "3D/Objects/a.model": model(square_object('type="other"'), ""),
        "Metadata/model_settings.config": settings,
    }
    mesh = read(tmp_path, "a.3mf", threemf(model(whole, '<item objectid="2"/>'), others))
    assert measured(mesh) == (BOTH if role == "normal_part" else ALONE)


@pytest.mark.parametrize(
    ("attributes", "mark", "value", "expected"),
    [*((f'type="{kind}"', "", "", ALONE) for kind in ("support", "solidsupport", "other")),
     *(("", f"cura:{kind}_mesh", "True", ALONE) for kind in ("anti_overhang", "infill", "cutting", "support")),
     ('type="surface"', "", "", BOTH), ("", "cura:infill_mesh", "False", BOTH),
     ("", "cura:support_enable", "True", BOTH), ('pid="9" pindex="0"', "", "", ALONE),
     ('pid="9" pindex="1"', "", "", BOTH)],
)  # fmt: skip
def test_3mf_types_marks_and_alpha(tmp_path, attributes, mark, value, expected):
    group = f'<metadatagroup>\n<metadata name="{mark}">{value}</metadata>\n</metadatagroup>'
    bases = '<basematerials id="9"><base displaycolor="#FFFFFF00"/><base displaycolor="#FFFFFF20"/></basematerials>'
    big = bases + square_object(attributes).replace('id="1"', 'id="2"').replace(
        "</object>", f"{group}</object>"
    )
    item = f'<item objectid="2" {TRIPLED}/>'
    assert area(read(tmp_path, "a.3mf", threemf(model(big, item)))) == 9
    both = model(big + square_object(), item + '<item objectid="1"/>')
    assert measured(read(tmp_path, "a.3mf", threemf(both))) == expected


def test_damaged_slicer_settings_are_named(tmp_path, caplog):
    content = threemf(model(square_object()), {"Metadata/model_settings.config": "<config><obj"})
    assert area(read(tmp_path, "a.3mf", content)) == 1
    assert "slicer's settings are damaged" in caplog.text


BOUND = "rel material:binding = </m>"


@needs_usd
@pytest.mark.parametrize(
    ("prim", "inputs", "expected"),
    [(BOUND, {"opacity": 0}, ALONE), (BOUND, {"opacity": 0.3, "opacityThreshold": 0.5}, ALONE),
     (BOUND, {"opacity": 0.1}, BOTH), (BOUND, {"opacity": 0, "ior": 1.5}, BOTH),
     ("float[] primvars:displayOpacity = [0]", {}, ALONE), ("float[] primvars:displayOpacity = [0.5]", {}, BOTH),
     ('token visibility = "invisible"', {}, ALONE), ('uniform token purpose = "proxy"', {}, ALONE)],
)  # fmt: skip
def test_usd_opacity(tmp_path, prim, inputs, expected):
    said = "".join(f"\nfloat inputs:{name} = {value}" for name, value in inputs.items())
    big = usd_mesh(prim, BIG, "big") + usd_material(f" = (1, 0, 0){said}")
    assert area(read(tmp_path, "a.usda", usda(big))) == 9
    assert measured(read(tmp_path, "b.usda", usda(big + usd_mesh()))) == expected
