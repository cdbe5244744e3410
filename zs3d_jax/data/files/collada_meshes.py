"""One COLLADA geometry as a mesh, with the colours of its materials."""

import functools
import urllib.parse
from xml.etree.ElementTree import Element

import numpy as np

from zs3d_jax.data.cloud import Cloud, to_rgb8
from zs3d_jax.data.files.collada_data import Document, numbers
from zs3d_jax.data.files.parts import UNSURE_OPACITY, check_corners, with_paints
from zs3d_jax.data.files.polygons import check_sizes, cut_ears, fan, strips, triangulate
from zs3d_jax.data.files.source import unsupported
from zs3d_jax.data.paint import WHITE, Paint, Texture, to_bytes

SURFACES = ("triangles", "polylist", "polygons", "tristrips", "trifans")
WRAPS = {"CLAMP": "clamp", "BORDER": "clamp", "NONE": "clamp", "MIRROR": "mirror"}

Bindings = tuple[tuple[str, str, str], ...]  # A geometry's name for a material, its URL, and its set of uv.


def read_mesh(
    document: Document, geometry: Element, bindings: Bindings
) -> tuple[Cloud, np.ndarray | float] | None:
    """With the opacity of each face."""
    if (mesh := geometry.find("mesh")) is None:
        kind = next((child.tag for child in geometry if child.tag != "asset"), "nothing")
        raise unsupported(f"has a geometry of {kind}", "Export it as a mesh.")
    source = functools.cache(document.source)
    per_vertex = {item.get("semantic"): item.get("source") for item in mesh.iterfind("vertices/input")}
    xyz = source(per_vertex["POSITION"], 3)
    surfaces = [child for child in mesh if child.tag in SURFACES and child.get("count") != "0"]
    if not surfaces and any(child.tag.startswith("line") for child in mesh):
        return None
    rgb = to_rgb8(source(per_vertex["COLOR"], 3)).reshape(xyz.shape) if "COLOR" in per_vertex else None
    materials = {symbol: (url, uv_set) for symbol, url, uv_set in bindings}
    faces, groups, done = [np.empty((0, 3), np.int64)], [], 0
    opacities = [np.empty(0)]
    for surface in surfaces:
        url, uv_set = materials.get(surface.get("material", ""), ("", ""))
        # Of several sets of texture coordinates, the material's own comes last and so wins.
        inputs = sorted(surface.findall("input")[::-1], key=lambda item: item.get("set") == uv_set)
        offsets = {item.get("semantic"): (item.get("source"), int(item.get("offset", 0))) for item in inputs}
        vertex = offsets["VERTEX"][1]
        offsets = {name: (url, vertex) for name, url in per_vertex.items()} | offsets
        corners = _corners(surface, xyz, vertex, 1 + max(int(item.get("offset", 0)) for item in inputs))
        found = {
            name: _picked(source(offsets[name][0], width), corners[..., offsets[name][1]])
            for name, width in (("COLOR", 3), ("TEXCOORD", 2))
            if name in offsets
        }
        faces.append(corners[..., vertex])
        used = document.by_id.get(("material", url[1:]), Element("")).find("instance_effect")
        effect = Element("") if used is None else document.find("effect", used.get("url"))
        opacities.append(np.full(len(corners), np.nan if used is None else _opacity(effect)))
        if paint := _paint(document, effect, len(corners), found.get("COLOR"), found.get("TEXCOORD")):
            groups.append((done + np.arange(len(corners)), paint))
        done += len(corners)
    part = with_paints(Cloud(xyz, rgb, faces=np.concatenate(faces)), groups)
    return part, np.concatenate(opacities) if done else np.nan


def stated_elements(document: Document, geometry: Element) -> int:
    """Its vertices or its polygons, whichever are more, without reading them."""
    sources = (
        document.find("source", item.get("source"))
        for item in geometry.iterfind("mesh/vertices/input[@semantic='POSITION']")
    )
    vertices = [int(item.get("count", 0)) for source in sources for item in source.iter("accessor")]
    polygons = sum(
        int(item.get("count") or 0) for item in geometry.iterfind("mesh/*") if item.tag in SURFACES
    )
    return max(0, *vertices, polygons)


def _opacity(effect: Element) -> float:
    """`transparency` scales the alpha or the brightness of `transparent`, and `opaque` says which end is solid."""
    slot, amount = effect.find(".//transparent"), numbers(effect.find(".//transparency/float"))
    mode = "A_ONE" if slot is None else slot.get("opaque", "A_ONE")
    colour = np.append(numbers(effect.find(".//transparent/color")), np.ones(4))[:4]
    share = (colour[3] if mode.startswith("A_") else colour[:3].mean()) * np.append(amount, 1)[0]
    opacity = share if mode.endswith("_ONE") else 1 - share
    # A texture may bring its own alpha.
    is_cut_out = effect.find(".//transparent/texture") is not None
    is_textured = effect.find(".//diffuse/texture") is not None
    return UNSURE_OPACITY if is_cut_out or (opacity < 1 and is_textured) else opacity


def _paint(
    document: Document, effect: Element, count: int, colours: np.ndarray | None, uv: np.ndarray | None
) -> Paint | None:
    """From the material's texture, else the (F, 3, 3) colours of the corners, else the material's colour."""
    slot = next(iter(effect.findall(".//diffuse") + effect.findall(".//constant/emission")), Element(""))
    sampler = slot.find("texture")
    texture = None if uv is None or sampler is None else _texture(document, effect, sampler.get("texture"))
    if texture:
        return Paint.of(count, WHITE, texture, uv)
    # All white is what exporters write for a layer of colours that was never painted.
    if colours is not None and (rgb := to_rgb8(colours.reshape(-1, 3))).min(initial=255) < 255:
        return Paint.of(count, rgb.reshape(count, 3, 3))
    colour = numbers(slot.find("color"))
    return Paint.of(count, to_bytes(colour[:3])) if len(colour) else None


def _texture(document: Document, effect: Element, name: str | None) -> Texture | None:
    """A sampler names a surface (1.4) or an image (1.5); some exporters name the image straight away."""
    parameters = {parameter.get("sid"): parameter for parameter in effect.iter("newparam")}
    sampler = parameters.get(name, Element(""))
    surface = parameters.get(sampler.findtext(".//source", "").strip(), Element(""))
    urls = [item.get("url", "")[1:] for item in sampler.iter("instance_image")]
    image_id = [*urls, surface.findtext(".//init_from") or name or ""][0].strip()
    image = document.by_id.get(("image", image_id), Element(""))
    file = (image.findtext("init_from/ref") or image.findtext("init_from") or name or "").strip()
    pixels = document.image(document.path, urllib.parse.unquote(file))
    wrap_u, wrap_v = (WRAPS.get(sampler.findtext(f".//wrap_{axis}", ""), "repeat") for axis in "st")
    return None if pixels is None else Texture(pixels, (wrap_u, wrap_v))


def _picked(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    check_corners(indices, len(values), "colours or texture coordinates")
    return values[indices]


def _corners(surface: Element, xyz: np.ndarray, vertex: int, width: int) -> np.ndarray:
    """(F, 3, width): each triangle's indices into every input. Column `vertex` is for `xyz`."""
    runs = [numbers(run, np.int64).reshape(-1, width) for run in surface.iterfind("p")]
    indices = np.concatenate([np.empty((0, width), np.int64), *runs])
    sizes = np.array([len(run) for run in runs], np.int64)
    if surface.tag == "triangles":
        return indices.reshape(-1, 3, width)
    if surface.tag in ("tristrips", "trifans"):
        return indices[(strips if surface.tag == "tristrips" else fan)(sizes)]
    if surface.tag == "polylist":
        sizes = numbers(surface.find("vcount"), np.int64)
        check_sizes(sizes, len(indices))
    triangles = [indices[triangulate(xyz, sizes, indices[:, vertex])]]
    for with_holes in surface.iterfind("ph"):
        rings = [numbers(ring, np.int64).reshape(-1, width) for ring in with_holes]
        indices = np.concatenate(rings)
        check_corners(indices[:, vertex], len(xyz))
        points = xyz[indices[:, vertex]]
        outline = points[: len(rings[0])] - points[0]
        normal = np.cross(outline[:-1], outline[1:]).sum(axis=0)
        triangles.append(indices[cut_ears(points, np.cumsum([len(ring) for ring in rings]).tolist(), normal)])
    return np.concatenate(triangles)
