"""COLLADA, 3MF and USD."""

import gzip
import sys

import numpy as np
import pytest
import trimesh

from tests.meshes import (
    BLUE,
    GREEN,
    QUARTERS,
    RED,
    SQUARE,
    U_SHAPE,
    area,
    face_colours,
    normals,
    picture,
    read,
    words,
    zipped,
)  # fmt: skip
from tests.scenes import (
    COLOURS_3MF,
    INSTANCE,
    USD_TEXTURE,
    USD_UV,
    VERTEX,
    dae,
    dae_material,
    dae_quad_with,
    model,
    needs_usd,
    square_object,
    threemf,
    usd_material,
    usd_mesh,
    usd_move,
    usda,
)
from zs3d_jax.data.files import read_cloud, source
from zs3d_jax.data.paint import UNCOLOURED
from zs3d_jax.io.errors import InputError


@pytest.mark.parametrize(
    ("kind", "body", "xyz", "expected"),
    [
        ("polylist", "<vcount>8</vcount><p>0 1 2 3 4 5 6 7</p>", U_SHAPE, 13),
        ("tristrips", "<p>0 1 3 2</p><p>0 1 2</p>", SQUARE, 1.5),
        ("trifans", "<p>0 1 2 3</p>", SQUARE, 1),
        (
            "polygons",
            "<ph><p>0 1 2 3</p><h>7 6 5 4</h></ph>",
            [*4 * SQUARE, *SQUARE + np.array([1, 1, 0])],
            15,
        ),
    ],
)
def test_dae_surfaces_keep_survey_digits(tmp_path, kind, body, xyz, expected):
    xyz = np.add(xyz, [665187.125, 5648349.0625, 0])
    mesh = read(tmp_path, "a.dae", dae(f"<{kind}>{VERTEX}{body}</{kind}>", xyz))
    np.testing.assert_array_equal(mesh.xyz, xyz)
    assert area(mesh) == normals(mesh)[:, 2].sum() / 2 == expected


def test_dae_nodes_are_shared_and_transformed_in_order(tmp_path):
    library = f'<library_nodes><node id="part"><scale>2 2 2</scale>{INSTANCE}</node></library_nodes>'
    matrix = words(trimesh.transformations.translation_matrix([0, 0, 7]))
    nodes = f"""<node><translate>5 0 0</translate><rotate>0 0 1 90</rotate><instance_node url="#part"/></node>
<node><matrix>{matrix}</matrix><instance_node url="#part"/></node>"""
    expected = [*2 * SQUARE[:, [1, 0, 2]] * [-1, 1, 1] + [5, 0, 0], *2 * SQUARE + [0, 0, 7]]
    np.testing.assert_allclose(
        read(tmp_path, "a.dae", dae(node=nodes, more=library)).xyz, expected, atol=1e-9
    )


def test_a_dae_skin_is_read_in_its_bind_pose(tmp_path):
    shape = f"<bind_shape_matrix>{words(np.diag([3, 3, 3, 1]))}</bind_shape_matrix>"
    skin = f'<controller id="c"><skin source="#g">{shape}</skin></controller>'
    assert area(read(tmp_path, "a.dae", dae(node='<instance_controller url="#c"/>', more=skin))) == 9


@pytest.mark.parametrize(
    ("asset", "expected"),
    [("", ("y", "m")), ('<unit meter="0.0254"/><up_axis>Z_UP</up_axis>', ("z", "in")),
     ('<unit meter="0.1"/><up_axis> X_UP </up_axis>', ("x", 0.1))],
)  # fmt: skip
def test_dae_states_its_axis_and_unit(tmp_path, asset, expected):
    mesh = read(tmp_path, "a.dae", dae(more=f"<asset>{asset}</asset>"))
    assert ((mesh.up_axis, mesh.units), mesh.xyz.tolist(), mesh.rgb) == (expected, SQUARE.tolist(), None)


def test_dae_colours(tmp_path):
    plain = dae_material("<color>1 0 0 1</color>")
    assert read(tmp_path, "a.dae", dae(more=plain)).rgb.tolist() == [RED] * 4
    by_corner = dae(dae_quad_with("COLOR", np.divide(QUARTERS, 255)), more=plain)
    assert read(tmp_path, "a.dae", by_corner).rgb.tolist() == QUARTERS
    sampler = """<newparam sid="surface"><surface><init_from>m</init_from></surface></newparam>
<newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam>"""
    for material in (
        dae_material('<texture texture="sampler"/>', sampler),
        dae_material('<texture texture="m"/>'),
    ):
        content = dae(dae_quad_with("TEXCOORD", SQUARE[:, :2]), more=material)
        assert read(tmp_path, "a.dae", content, {"a b.png": picture()}).rgb.tolist() == QUARTERS


def test_3mf_components_in_other_parts_are_placed_by_the_build(tmp_path):
    component = '<component p:path="/3D/part.model" objectid="1" transform="0 1 0 -1 0 0 0 0 1 0 0 1"/>'
    build = '<item objectid="1" transform="2 0 0 0 2 0 0 0 2 5 0 0"/><item objectid="1"/>'
    root = model(
        f'<object id="1"><components>{component}</components></object>',
        build,
        'unit="inch" requiredextensions="p"',
    )
    mesh = read(tmp_path, "a.3mf", threemf(root, {"3D/part.model": model(square_object(), "")}))
    turned = SQUARE[:, [1, 0, 2]] * [-1, 1, 1] + [0, 0, 1]
    np.testing.assert_array_equal(mesh.xyz, [*2 * turned + [5, 0, 0], *turned])
    assert (area(mesh), mesh.up_axis, mesh.units, mesh.rgb) == (5, "z", "in", None)


def test_3mf_colours(tmp_path):
    def coloured(*given):
        return read(
            tmp_path, "a.3mf", threemf(model(COLOURS_3MF + square_object(*given)), {"3D/a.png": picture()})
        )

    assert face_colours(coloured('pid="2" pindex="1"', "", 'pid="3" p1="1"')) == [RED, BLUE]
    assert coloured("", 'pid="3" p1="0" p2="1" p3="0"').rgb.tolist() == [GREEN, BLUE, GREEN, list(UNCOLOURED)]
    assert coloured('pid="5"', 'p1="0" p2="1" p3="2"', 'p1="0" p2="2" p3="3"').rgb.tolist() == QUARTERS


@pytest.mark.parametrize("ending", ["dae", "3mf"])
def test_scenes_that_another_library_writes(tmp_path, ending):
    pytest.importorskip({"dae": "collada", "3mf": "lxml"}[ending])
    torus = trimesh.creation.torus(2, 0.5)
    torus.export(tmp_path / f"a.{ending}")
    mesh = read_cloud(tmp_path / f"a.{ending}")
    np.testing.assert_allclose(mesh.xyz[mesh.faces], torus.triangles, atol=1e-5)


LOOP = '<object id="1"><components><component objectid="1"/></components></object>'
REFUSED = {
    "linked.dae": (dae(node='<instance_node url="other.dae#a"/>'), "other.dae"),
    "loop.dae": (dae(node='<instance_node url="#n"/>'), "contains itself"),
    "skew.dae": (dae(node="<skew>45 0 1 0 1 0 0</skew>" + INSTANCE), "by `skew`"),
    "solid.dae": (dae().replace("mesh>", "brep>"), "brep"),
    "wires.dae": (dae(f"<lines>{VERTEX}<p>0 1</p></lines>"), "only lines"),
    "two.dae": (
        dae(node='<asset><unit meter="2"/></asset>', more="<asset><unit/></asset>"),
        "own up axis or unit",
    ),
    "loop.3mf": (threemf(model(LOOP)), "contains itself"),
    "needs.3mf": (threemf(model("", "", 'xmlns:s="urn:slices" requiredextensions="s"')), "urn:slices"),
    "beams.3mf": (threemf(model(square_object().replace("</mesh>", "<beamlattice/></mesh>"))), "beamlattice"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_named(tmp_path, name):
    with pytest.raises(InputError, match=f"{name} .*{REFUSED[name][1]}"):
        read(tmp_path, name, REFUSED[name][0])


def test_a_package_has_the_limit_of_a_gzipped_file(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_DECOMPRESSED_BYTES", 100)
    with pytest.raises(InputError, match="decompresses to over"):
        read(tmp_path, "a.3mf", threemf(model(square_object())))


@needs_usd
def test_usd_states_its_axis_and_unit_and_may_be_gzipped(tmp_path):
    mesh = read(tmp_path, "a.usda", usda(usd_mesh(xyz=U_SHAPE), 'upAxis = "Z"\nmetersPerUnit = 0.3048'))
    assert (area(mesh), mesh.up_axis, mesh.units, mesh.rgb) == (13, "z", "ft", None)
    mesh = read(tmp_path, "B.USD.gz", gzip.compress(usda(usd_mesh()).encode()))
    assert (area(mesh), mesh.up_axis, mesh.units) == (1, "y", "cm")


@needs_usd
def test_usd_references_instances_and_hidden_prims(tmp_path):
    body = f"""def Xform "copy" (instanceable = true\nreferences = @parts/b.usda@</part>) {{\n{usd_move(10)}\n}}
def PointInstancer "many" {{
{usd_move(100)}
point3f[] positions = [(20, 0, 0), (30, 0, 0), (40, 0, 0)]
int[] protoIndices = [0, 0, 0]
int64[] invisibleIds = [1]
rel prototypes = </many/mesh>
{usd_mesh(usd_move(1))}
}}
{usd_mesh('token visibility = "invisible"', name="hidden")}
{usd_mesh('uniform token purpose = "proxy"', name="rough")}"""
    part = usda(f'def Xform "part" {{\n{usd_mesh(usd_move(2))}}}')
    mesh = read(tmp_path, "a.usda", usda(body), {"parts/b.usda": part})
    assert (mesh.xyz[::4, 0].tolist(), area(mesh)) == ([12, 121, 141], 3)


@needs_usd
@pytest.mark.parametrize(
    ("prim", "extent"),
    [('Cube "a" {\ndouble size = 3', [3, 3, 3]), ('Sphere "a" {', [2, 2, 2]), ('Capsule "a" {', [1, 1, 2]),
     ('Cylinder "a" {\ndouble height = 5\nuniform token axis = "X"', [5, 2, 2]),
     ('Cone "a" {\ndouble height = 5\nuniform token axis = "Y"', [2, 5, 2]), ('Cylinder_1 "a" {', [2, 2, 2]),
     ('Capsule_1 "a" {', [1, 1, 2]), ('Cube "a" {\nfloat size = 3', [3, 3, 3]),
     ('Plane "a" {\ndouble width = 5\nuniform token axis = "X"', [0, 2, 5]),
     ('Plane "a" {\ndouble width = 5\nuniform token axis = "Y"', [5, 0, 2])],
)  # fmt: skip
def test_usd_solids(tmp_path, prim, extent):
    xyz = read(tmp_path, "a.usda", usda(f"def {prim}\n}}")).xyz
    np.testing.assert_allclose([-2 * xyz.min(axis=0), 2 * xyz.max(axis=0)], [extent, extent], rtol=0.02)


@needs_usd
def test_a_usd_cylinder_may_taper(tmp_path):
    mesh = read(tmp_path, "a.usda", usda('def Cylinder_1 "a" {\ndouble radiusTop = 3\n}'))
    assert mesh.xyz[mesh.xyz[:, 0].argmax()].tolist() == [3, 0, 1]
    assert trimesh.Trimesh(mesh.xyz, mesh.faces).volume == pytest.approx(2 * np.pi * 13 / 3, 0.01)


@needs_usd
def test_a_usd_unit_may_be_a_float(tmp_path):
    from pxr import Sdf

    (layer := Sdf.Layer.CreateAnonymous()).ImportFromString(usda(usd_mesh(), "metersPerUnit = 0.15625"))
    layer.Export(str(tmp_path / "a.usdc"))
    # The library writes only doubles. In its binary format, a value's type is 9 for those and 8 for a float.
    before, _, after = (tmp_path / "a.usdc").read_bytes().partition(value := b"\x20\x3e\0\0\x09\x40")
    assert (
        after and read(tmp_path, "b.usdc", before + value.replace(b"\x09", b"\x08") + after).units == 0.15625
    )


@needs_usd
@pytest.mark.parametrize(
    "bindings",
    [{":preview": "m"}, {":full": "m"}, {":preview": "m", "": "x"}, {":preview": "x", ":full": "m"}],
)
def test_usd_materials_bound_for_a_purpose(tmp_path, bindings):
    said = "\n".join(f"rel material:binding{purpose} = </{name}>" for purpose, name in bindings.items())
    layer = usda(usd_mesh(said) + usd_material(" = (1, 0, 0)") + 'def Material "x" {\n}')
    assert read(tmp_path, "a.usda", layer).rgb.tolist() == [RED] * 4


@needs_usd
def test_usd_colours(tmp_path):
    display = "color3f[] primvars:displayColor = [(0.5, 0, 1)]"
    assert read(tmp_path, "a.usda", usda(usd_mesh(display))).rgb.tolist() == [[188, 0, 255]] * 4
    subset = """def GeomSubset "side" (prepend apiSchemas = ["MaterialBindingAPI"]) {
uniform token familyName = "materialBind"\nint[] indices = [1]\nrel material:binding = </m>\n}"""
    two = (
        usd_mesh(f"{display}\n{subset}")
        .replace("[4]", "[3, 3]")
        .replace("[0, 1, 2, 3]", "[0, 1, 2, 0, 2, 3]")
    )
    assert face_colours(read(tmp_path, "b.usda", usda(two + usd_material(" = (1, 0, 0)")))) == [
        [188, 0, 255],
        RED,
    ]
    layer = usda(usd_mesh(USD_UV) + usd_material(".connect = </m/map.outputs:rgb>", USD_TEXTURE))
    assert (
        read(tmp_path, "c.usdz", zipped({"c.usda": layer, "maps/a.png": picture()})).rgb.tolist() == QUARTERS
    )
    assert read(tmp_path, "c.usda", layer, {"maps/a.png": picture()}).rgb.tolist() == QUARTERS


@needs_usd
@pytest.mark.parametrize(
    ("layer", "cause"),
    [(usda("", "subLayers = [@../private.usda@]"), "outside its own folder"),
     (usda('def "a" (payload = @inner.usda@</mesh>) {\n}'), "outside its own folder"),
     (usda('def "a" (references = @https://example.invalid/a.usda@) {\n}'), "URL"),
     (usda('def NurbsPatch "a" {\n}'), "NurbsPatch"), (usda('def BasisCurves "a" {\n}'), "only curves"),
     (usda('def "a" (clips = {\ndictionary default = {\nstring primPath = "/a"\n}\n}) {\n}'), "value clips"),
     ("#usda 1.0\ndef Mesh {", "damaged")],
)  # fmt: skip
def test_usd_that_cannot_be_read_is_named(tmp_path, layer, cause):
    beside = {"../private.usda": usda(usd_mesh()), "inner.usda": usda("", "subLayers = [@../private.usda@]")}
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "model", "a.usda", layer, beside)


def test_usd_without_its_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pxr", None)
    with pytest.raises(InputError, match=r"zs3d_jax\[usd\]"):
        read(tmp_path, "a.usdz", b"PK")
