"""COLLADA, 3MF and USD."""

import gzip
import importlib.util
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
from zs3d_jax.data.files import read_cloud, source
from zs3d_jax.data.paint import UNCOLOURED
from zs3d_jax.io.errors import InputError

needs_usd = pytest.mark.skipif(not importlib.util.find_spec("pxr"), reason="needs the extra `usd`")
VERTEX = '<input semantic="VERTEX" source="#v" offset="0"/>'
QUAD = f'<polylist material="s">{VERTEX}<vcount>4</vcount><p>0 1 2 3</p></polylist>'
INSTANCE = """<instance_geometry url="#g"><bind_material><technique_common>
<instance_material symbol="s" target="#m"/></technique_common></bind_material></instance_geometry>"""


def dae_source(name, values):
    accessor = f'<accessor source="#{name}-a" count="{len(values)}" stride="{len(values[0])}"/>'
    array = f'<float_array id="{name}-a">{words(values)}</float_array>'
    return f'<source id="{name}">{array}<technique_common>{accessor}</technique_common></source>'


def dae(surfaces=QUAD, xyz=SQUARE, node=INSTANCE, more=""):
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema">{more}
<library_geometries><geometry id="g"><mesh>{dae_source("p", xyz)}
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>{surfaces}</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node id="n">{node}</node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


def dae_material(diffuse, parameters=""):
    return f"""<library_images><image id="m"><init_from>./a%20b.png</init_from></image></library_images>
<library_materials><material id="m"><instance_effect url="#m"/></material></library_materials>
<library_effects><effect id="m"><profile_COMMON>{parameters}<technique><phong><diffuse>{diffuse}</diffuse></phong>
</technique></profile_COMMON></effect></library_effects>"""


def dae_quad_with(semantic, values):
    inputs = f'{VERTEX}<input semantic="{semantic}" source="#c" offset="1"/>'
    polygon = f'<polygons material="s">{inputs}<p>0 3 1 2 2 1 3 0</p></polygons>'
    return dae_source("c", values[::-1]) + polygon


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


def model(resources, build='<item objectid="1"/>', attributes=""):
    return f"""<model xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02" {attributes}
xmlns:m="http://schemas.microsoft.com/3dmanufacturing/material/2015/02"
xmlns:p="http://schemas.microsoft.com/3dmanufacturing/production/2015/06">
<resources>{resources}</resources><build>{build}</build></model>"""


def square_object(attributes="", first="", second=""):
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in SQUARE)
    triangles = f'<triangle v1="0" v2="1" v3="2" {first}/><triangle v1="0" v2="2" v3="3" {second}/>'
    mesh = f"<mesh><vertices>{vertices}</vertices><triangles>{triangles}</triangles></mesh>"
    return f'<object id="1" {attributes}>{mesh}</object>'


def threemf(root, others=None):
    link = '<Relationship Target="/3D/Main.model" Type="http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"/>'
    return zipped(
        {"_rels/.rels": f"<Relationships>{link}</Relationships>", "3D/main.model": root, **(others or {})}
    )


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


COLOURS_3MF = f"""<basematerials id="2"><base displaycolor="#000000"/><base displaycolor="#FF0000FF"/></basematerials>
<m:colorgroup id="3"><m:color color="#00ff00"/><m:color color="#0000FF"/></m:colorgroup>
<m:texture2d id="4" path="/3D/a.png"/><m:texture2dgroup id="5" texid="4">
{"".join(f'<m:tex2coord u="{u}" v="{v}"/>' for u, v, _ in SQUARE)}</m:texture2dgroup>"""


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


def usd_mesh(more="", xyz=SQUARE, name="mesh"):
    return f"""def Mesh "{name}" (prepend apiSchemas = ["MaterialBindingAPI"]) {{
point3f[] points = {list(map(tuple, xyz.tolist()))}
int[] faceVertexCounts = [{len(xyz)}]
int[] faceVertexIndices = {list(range(len(xyz)))}
{more}
}}
"""


def usda(body, metadata=""):
    return f"#usda 1.0\n(\n{metadata}\n)\n{body}\n"


def usd_material(colour, shaders=""):
    return f"""def Material "m" {{
token outputs:surface.connect = </m/surface.outputs:surface>
def Shader "surface" {{
uniform token info:id = "UsdPreviewSurface"
color3f inputs:diffuseColor{colour}
token outputs:surface
}}
{shaders}
}}
"""


USD_TEXTURE = """def Shader "map" {
uniform token info:id = "UsdUVTexture"
asset inputs:file = @maps/a.png@
float2 inputs:st.connect = </m/uv.outputs:result>
float3 outputs:rgb
}
def Shader "uv" {
uniform token info:id = "UsdPrimvarReader_float2"
string inputs:varname = "map1"
float2 outputs:result
}"""
USD_UV = """rel material:binding = </m>
texCoord2f[] primvars:map1 = [(0, 1), (1, 1), (1, 0), (0, 0)] (interpolation = "faceVarying")
int[] primvars:map1:indices = [3, 2, 1, 0]"""


def usd_move(x):
    return f'double3 xformOp:translate = ({x}, 0, 0)\nuniform token[] xformOpOrder = ["xformOp:translate"]'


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
     ('Cone "a" {\ndouble height = 5\nuniform token axis = "Y"', [2, 5, 2])],
)  # fmt: skip
def test_usd_solids(tmp_path, prim, extent):
    xyz = read(tmp_path, "a.usda", usda(f"def {prim}\n}}")).xyz
    np.testing.assert_allclose([-2 * xyz.min(axis=0), 2 * xyz.max(axis=0)], [extent, extent], rtol=0.02)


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
