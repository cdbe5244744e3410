"""Writes small COLLADA, 3MF and USD files for the readers' tests."""

import importlib.util

import pytest

from tests.meshes import SQUARE, words, zipped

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


COLOURS_3MF = f"""<basematerials id="2"><base displaycolor="#000000"/><base displaycolor="#FF0000FF"/></basematerials>
<m:colorgroup id="3"><m:color color="#00ff00"/><m:color color="#0000FF"/></m:colorgroup>
<m:texture2d id="4" path="/3D/a.png"/><m:texture2dgroup id="5" texid="4">
{"".join(f'<m:tex2coord u="{u}" v="{v}"/>' for u, v, _ in SQUARE)}</m:texture2dgroup>"""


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
