"""glTF's base colour: the material's factor, times its texture, times the vertex colour."""

import dataclasses
import functools
from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.gltf_data import Document, extension
from zs3d_jax.data.files.linked import load_image
from zs3d_jax.data.files.parts import MIN_OPACITY, painted
from zs3d_jax.data.paint import PRODUCTS, Paint, Texture, to_bytes, to_linear, to_srgb

WRAPS = {33071: "clamp", 33648: "mirror"}
UNSIGNED_BYTE = 5121


class Materials:
    def __init__(self, document: Document) -> None:
        self.document = document
        # Many parts share a texture, and many textures an image.
        self.texture = functools.cache(self._texture)
        self.image = functools.cache(self._image)
        self.states_colour = any(
            any(_base_colour(material)) for material in document.tree.get("materials", ())
        )

    def apply(self, part: Cloud, primitive: dict[str, Any], arrays: dict[str, np.ndarray]) -> Cloud:
        material = self.document.item("materials", primitive["material"]) if "material" in primitive else {}
        factor, reference = _base_colour(material)
        if "material" in primitive and factor is None and not reference and self.states_colour:
            factor = [1, 1, 1]  # Exporters omit white, the default. It counts only beside other colours.
        uv = _coordinates(reference, arrays) if reference else None
        texture = None if uv is None else self.texture(reference["index"])
        if factor is None and texture is None and "COLOR_0" not in arrays:
            return part
        light = np.array([1.0, 1, 1] if factor is None else factor[:3])
        if "COLOR_0" in arrays:
            light = light * self._vertex_light(primitive, arrays["COLOR_0"][:, :3])
        rgb = np.broadcast_to(to_srgb(light), part.xyz.shape).copy()
        if part.faces is None:
            return Cloud(part.xyz, rgb if texture is None or uv is None else PRODUCTS[rgb, texture.at(uv)])
        part = dataclasses.replace(part, rgb=rgb)
        if factor is None and texture is None:
            return part
        assert part.faces is not None
        corner_uv = None if uv is None else uv[part.faces]
        return painted(part, Paint.of(len(part.faces), rgb[part.faces], texture, corner_uv))

    def is_hidden(self, primitive: dict[str, Any], arrays: dict[str, np.ndarray]) -> bool:
        """Whether its alpha lets none of it be seen. What passes light on is glass, whatever its alpha."""
        material = self.document.item("materials", primitive["material"]) if "material" in primitive else {}
        mode = material.get("alphaMode")
        transmission = extension(material, "KHR_materials_transmission")
        if mode not in ("MASK", "BLEND") or transmission.get("transmissionFactor"):
            return False
        factor, reference = _base_colour(material, glowing=False)
        alpha = factor[3] if factor and len(factor) > 3 else 1
        if (colours := arrays.get("COLOR_0")) is not None and colours.shape[1] == 4:
            alpha *= colours[:, 3].max(initial=0)
        if reference and (image := self._source(reference["index"])) is not None:
            alpha *= self.image(image)[1]
        return alpha < (material.get("alphaCutoff", 0.5) if mode == "MASK" else MIN_OPACITY)

    def _vertex_light(self, primitive: dict[str, Any], colours: np.ndarray) -> np.ndarray:
        # The spec makes all vertex colours linear. But a byte is too coarse for linear light, and the tools
        # that write bytes, such as trimesh, copy a scan's sRGB values into them unchanged.
        accessor = self.document.item("accessors", primitive["attributes"]["COLOR_0"])
        if accessor["componentType"] == UNSIGNED_BYTE:
            return to_linear(colours if colours.dtype == np.uint8 else to_bytes(colours))
        return colours / 65535 if colours.dtype == np.uint16 else colours

    def _source(self, index: int) -> int | None:
        texture = self.document.item("textures", index)
        # Extensions offer the image in other formats; the texture's own is PNG or JPEG.
        offers = (texture, *texture.get("extensions", {}).values())
        return next((offer["source"] for offer in offers if "source" in offer), None)

    def _texture(self, index: int) -> Texture | None:
        texture, image = self.document.item("textures", index), self._source(index)
        pixels = None if image is None else self.image(image)[0]
        sampler = self.document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        wrap_u, wrap_v = (WRAPS.get(sampler.get(key, 0), "repeat") for key in ("wrapS", "wrapT"))
        return None if pixels is None else Texture(pixels, (wrap_u, wrap_v))

    def _image(self, index: int) -> tuple[np.ndarray | None, float]:
        """Its pixels, and their highest alpha."""
        document, image = self.document, self.document.item("images", index)

        def content() -> bytes:
            if "bufferView" in image:
                return bytes(document.view(image["bufferView"]))
            return document.linked(image["uri"], is_image=True)

        pixels = load_image(document.path, image.get("name") or f"image {index}", content, alpha=True)
        if pixels is None or pixels.shape[2] == 3:
            return pixels, 1.0
        return pixels[..., :3], pixels[..., 3].max() / 255


def _base_colour(material: dict[str, Any], glowing: bool = True) -> tuple[list[float] | None, dict[str, Any]]:
    """The material's linear colour if it states one, and its reference to a texture."""
    if older := extension(material, "KHR_materials_pbrSpecularGlossiness"):
        return older.get("diffuseFactor"), older.get("diffuseTexture", {})
    usual = material.get("pbrMetallicRoughness", {})
    factor = usual.get("baseColorFactor")
    # Scans that should not be lit again are often black, and glow with their photograph.
    if glowing and factor is not None and not any(factor[:3]) and "emissiveFactor" in material:
        return material["emissiveFactor"], material.get("emissiveTexture", {})
    return factor, usual.get("baseColorTexture", {})


def _coordinates(reference: dict[str, Any], arrays: dict[str, np.ndarray]) -> np.ndarray | None:
    """(N, 2) places in the texture, with v upwards, after KHR_texture_transform."""
    transform = extension(reference, "KHR_texture_transform")
    uv = arrays.get(f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}")
    if uv is None:
        return None
    cos, sin = np.cos(angle := transform.get("rotation", 0)), np.sin(angle)
    scaled = uv * np.array(transform.get("scale", (1, 1)), float)
    u, v = (scaled @ np.array([[cos, -sin], [sin, cos]]) + transform.get("offset", (0, 0))).T
    return np.column_stack([u, 1 - v])
