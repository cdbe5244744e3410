"""One USD prim as a mesh or points, coloured by its UsdPreviewSurface or else its `displayColor`."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from pxr import Usd, UsdGeom, UsdShade

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.linked import load_image
from zs3d_jax.data.files.parts import MIN_OPACITY, with_paints
from zs3d_jax.data.files.polygons import check_sizes, polygon_of, triangulate
from zs3d_jax.data.files.source import unsupported
from zs3d_jax.data.paint import Paint, Texture, to_srgb
from zs3d_jax.io.progress import log

TIME = Usd.TimeCode.EarliestTime()  # The first frame of an animation.
WRAPS = {"clamp": "clamp", "black": "clamp", "mirror": "mirror"}
# Each is centred, with its axis along z, and is given a way to ask for its attributes.
SOLIDS: dict[str, Callable[[Callable[[str], float]], trimesh.Trimesh]] = {
    "Cube": lambda size: trimesh.creation.box([size("size")] * 3),
    "Sphere": lambda size: trimesh.creation.icosphere(3, size("radius")),
    "Cylinder": lambda size: trimesh.creation.cylinder(size("radius"), size("height")),
    "Capsule": lambda size: trimesh.creation.capsule(size("height"), size("radius")),
    "Cone": lambda size: trimesh.creation.cone(size("radius"), size("height")).apply_translation(
        [0, 0, -size("height") / 2]
    ),
    "Cylinder_1": lambda size: _tapered(size, 0),
    "Capsule_1": lambda size: _tapered(size, np.pi / 2),
    "Plane": lambda size: trimesh.Trimesh(
        np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
        * [size("width") / 2, size("length") / 2, 0],
        [[0, 1, 2], [0, 2, 3]],
    ),
}
# A binding for one purpose comes before the general one, which each falls back to.
PURPOSES = (UsdShade.Tokens.preview, UsdShade.Tokens.full)


class Shapes:
    def __init__(self, path: Path, asset: Callable[[Any, str], Path]) -> None:
        """`asset` gives the file that a layer means by a name."""
        self.path, self.asset, self.has_curves = path, asset, False
        self.texture = functools.cache(self._texture)

    def read(self, prim: Usd.Prim) -> tuple[Cloud, np.ndarray | float] | None:
        """With an opacity of 0 or 1, for the whole or for each face."""
        kind = prim.GetTypeName()

        def value(name: str) -> Any:
            return prim.GetAttribute(name).Get(TIME)

        def indices(name: str) -> np.ndarray:
            return np.array(value(name) or [], np.int64)

        if prim.IsA(UsdGeom.Curves):
            self.has_curves = True
            return None
        if kind in SOLIDS:
            solid = SOLIDS[kind](value)
            axis = value("axis") if prim.HasAttribute("axis") else "Z"
            # A plane's width lies along x, or along z if it faces x.
            order = (
                {"Z": [0, 1, 2], "X": [2, 1, 0], "Y": [0, 2, 1]}[axis]
                if kind == "Plane"
                else np.roll(range(3), "ZXY".index(axis))
            )
            turned = np.asarray(solid.vertices)[:, order]
            return self._mesh(prim, turned, np.full(len(solid.faces), 3), np.ravel(solid.faces), np.empty(0))
        if kind not in ("Mesh", "Points"):
            raise unsupported(f"holds a {kind}", "Export it as a mesh.")
        xyz = np.array(value("points") or [], np.float64).reshape(-1, 3)
        if kind == "Mesh" and len(sizes := indices("faceVertexCounts")):
            check_sizes(sizes, len(corners := indices("faceVertexIndices")))
            return self._mesh(prim, xyz, sizes, corners, indices("holeIndices"))
        each = np.arange(len(xyz))
        light = _primvar(prim, "displayColor", {"constant": 0 * each, "vertex": each, "varying": each})
        return Cloud(xyz, None if light is None else to_srgb(light)), 1.0

    def _mesh(
        self, prim: Usd.Prim, xyz: np.ndarray, sizes: np.ndarray, corners: np.ndarray, holes: np.ndarray
    ) -> tuple[Cloud, np.ndarray | float]:
        triangles = triangulate(xyz, sizes, corners)
        triangles = triangles[~np.isin(polygon_of(triangles, sizes), holes)]
        faces, polygon = corners[triangles], polygon_of(triangles, sizes)
        # For each way that a primvar can vary, which of its values each corner takes.
        uniform = np.repeat(polygon[:, None], 3, axis=1)
        picks = {"constant": 0 * faces, "uniform": uniform, "faceVarying": triangles}
        picks |= dict.fromkeys(("vertex", "varying"), faces)
        groups, everything = [], np.arange(len(faces))
        if (light := _primvar(prim, "displayColor", picks)) is not None:
            groups.append((everything, Paint.of(len(faces), to_srgb(light))))
        subsets = UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets()
        bound = [(prim, everything)] + [
            (subset.GetPrim(), np.flatnonzero(np.isin(polygon, subset.GetIndicesAttr().Get(TIME) or [])))
            for subset in subsets
        ]
        shown = np.ones(len(faces), bool)
        if (opacity := _primvar(prim, "displayOpacity", picks)) is not None:
            shown = opacity.max(axis=(1, 2)) >= MIN_OPACITY
        for owner, rows in bound:
            if not (material := _bound_material(owner)):
                continue
            shown[rows] = not _is_hidden(material)
            if paint := self._paint(material, prim, {name: pick[rows] for name, pick in picks.items()}):
                groups.append((rows, paint))
        return with_paints(Cloud(xyz, faces=faces), groups), 1.0 if shown.all() else shown.astype(float)

    def _paint(
        self, material: UsdShade.Material, prim: Usd.Prim, picks: dict[str, np.ndarray]
    ) -> Paint | None:
        count, surface = len(picks["vertex"]), _preview_surface(material)
        if not surface:
            name = material.GetPath()
            log.warning("%s is read without its material %s, which is no UsdPreviewSurface", self.path, name)
            return None
        colour, shader = _input(surface, "diffuseColor")
        if shader and shader.GetShaderId() == "UsdUVTexture":
            uv, texture = _coordinates(shader, prim, picks), self.texture(shader.GetPrim())
            tint = to_srgb(np.array(_input(shader, "scale", (1, 1, 1))[0])[:3])
            return None if uv is None or texture is None else Paint.of(count, tint, texture, uv)
        light = _primvar(prim, _input(shader, "varname", "")[0], picks) if shader else colour
        return None if light is None else Paint.of(count, to_srgb(np.array(light)[..., :3]))

    def _texture(self, prim: Usd.Prim) -> Texture | None:
        shader = UsdShade.Shader(prim)
        sources = shader.GetInput("file").GetValueProducingAttributes() if shader.GetInput("file") else []
        # Asking the attribute for its value would make the library look for the file, wherever that is.
        stated = [spec for source in sources for spec in source.GetPropertyStack(TIME) if spec.default]
        if not stated:
            return None
        name = stated[0].default.path
        pixels = load_image(self.path, name, lambda: self.asset(stated[0].layer, name).read_bytes())
        wrap_u, wrap_v = (WRAPS.get(_input(shader, key)[0], "repeat") for key in ("wrapS", "wrapT"))
        return None if pixels is None else Texture(pixels, (wrap_u, wrap_v))


def _tapered(size: Callable[[str], float], cap: float) -> trimesh.Trimesh:
    """A cylinder with a radius for each end. `cap` is the angle through which the ends are rounded."""
    angles, half = np.linspace(0, cap, 9 if cap else 1), size("height") / 2
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    top, bottom = size("radiusTop") * arc + [0, half], (size("radiusBottom") * arc + [0, half]) * [1, -1]
    return trimesh.creation.revolve([[0, bottom[-1, 1]], *bottom[::-1], *top, [0, top[-1, 1]]])


def _bound_material(prim: Usd.Prim) -> UsdShade.Material | None:
    """The one for previews, unless only that for full renders can be read."""
    found = (UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial(purpose)[0] for purpose in PURPOSES)
    return max(filter(None, found), key=lambda material: bool(_preview_surface(material)), default=None)


def _preview_surface(material: UsdShade.Material) -> UsdShade.Shader | None:
    surface = material.ComputeSurfaceSource()[0]
    return surface if surface and surface.GetShaderId() == "UsdPreviewSurface" else None


def _is_hidden(material: UsdShade.Material) -> bool:
    """With no opacity but an index of refraction, it is clear glass, unless its opacity is a mask."""
    if not (surface := _preview_surface(material)) or (opacity := _input(surface, "opacity")[0]) is None:
        return False
    if threshold := _input(surface, "opacityThreshold")[0]:
        return opacity < threshold
    return opacity < MIN_OPACITY and (
        not surface.GetInput("ior") or _input(surface, "opacityMode")[0] == "presence"
    )


def _input(shader: UsdShade.Shader, name: str, default: Any = None) -> tuple[Any, UsdShade.Shader | None]:
    """An input's value, or else `default` and the shader that feeds it, if one does."""
    sources = shader.GetInput(name).GetValueProducingAttributes() if shader.GetInput(name) else []
    if sources and UsdShade.Output.IsOutput(sources[0]):
        return default, UsdShade.Shader(sources[0].GetPrim())
    return (sources[0].Get(TIME) if sources else default), None


def _primvar(prim: Usd.Prim, name: str, picks: dict[str, np.ndarray]) -> np.ndarray | None:
    primvar = UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance(name) if name else None
    if not primvar or not (values := primvar.ComputeFlattened(TIME)):
        return None
    table = np.array(values).reshape(len(values) if primvar.GetTypeName().isArray else 1, -1)
    return table[picks[primvar.GetInterpolation()]]


def _coordinates(texture: UsdShade.Shader, prim: Usd.Prim, picks: dict[str, np.ndarray]) -> np.ndarray | None:
    """(F, 3, 2) places in the texture: a primvar, perhaps through a UsdTransform2d."""
    reader, transform = _input(texture, "st")[1], None
    if reader and reader.GetShaderId() == "UsdTransform2d":
        reader, transform = _input(reader, "in")[1], reader
    uv = _primvar(prim, _input(reader, "varname", "st")[0] if reader else "st", picks)
    if uv is None or transform is None:
        return None if uv is None else uv[..., :2]
    cos, sin = np.cos(angle := np.radians(_input(transform, "rotation", 0)[0])), np.sin(angle)
    scale, move = (
        np.array(_input(transform, key, rest)[0]) for key, rest in (("scale", 1), ("translation", 0))
    )
    return (uv[..., :2] * scale) @ np.array([[cos, sin], [-sin, cos]]) + move
