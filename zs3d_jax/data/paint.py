"""The colour of a mesh's faces, where one colour a vertex cannot hold it: textures, materials, face colours."""

import dataclasses
from typing import NamedTuple

import numpy as np

WHITE = (255, 255, 255)
# For the parts without colour of a mesh that has some. A light grey shows on white and on black.
UNCOLOURED = (200, 200, 200)


class Texture(NamedTuple):
    pixels: np.ndarray  # (H, W, 3) uint8 sRGB, the top row first
    wrap: tuple[str, str] = ("repeat", "repeat")  # Beyond 0-1 in u and in v: repeat, clamp or mirror.

    def at(self, uv: np.ndarray) -> np.ndarray:
        """(S, 2) coordinates, with (0, 0) at the bottom left -> (S, 3) nearest pixels."""
        uv = np.nan_to_num(uv, posinf=0, neginf=0)
        height, width = self.pixels.shape[:2]
        rows = height - 1 - _pixel_index(uv[:, 1], height, self.wrap[1])
        return self.pixels[rows, _pixel_index(uv[:, 0], width, self.wrap[0])]


def _pixel_index(position: np.ndarray, size: int, wrap: str) -> np.ndarray:
    if wrap == "repeat":
        position = position % 1
    elif wrap == "mirror":
        position = 1 - np.abs(position % 2 - 1)
    return (position.clip(0, 1) * size).astype(np.intp).clip(max=size - 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Paint:
    """A point's colour is the blend of its face's corner colours, times the face's texture if it has one."""

    corners: np.ndarray  # (F, 3, 3) uint8 sRGB
    texture: np.ndarray  # (F,) indices into `textures`, or -1
    uv: np.ndarray  # (F, 3, 2) float32
    textures: tuple[Texture, ...] = ()

    @classmethod
    def of(
        cls,
        count: int,
        colours: np.typing.ArrayLike,
        texture: Texture | None = None,
        uv: np.ndarray | None = None,
    ) -> "Paint":
        """For `count` faces of one material. `colours` broadcasts to (F, 3, 3), and so takes no more room."""
        corners = np.broadcast_to(np.asarray(colours, np.uint8), (count, 3, 3))
        if texture is None or uv is None:
            no_uv = np.broadcast_to(np.float32(0), (count, 3, 2))
            return cls(corners, np.broadcast_to(np.int32(-1), count), no_uv)
        uv = np.asarray(uv, np.float32).reshape(count, 3, 2)
        return cls(corners, np.broadcast_to(np.int32(0), count), uv, (texture,))

    @classmethod
    def joined(cls, paints: list["Paint"]) -> "Paint":
        textures = {id(texture): texture for paint in paints for texture in paint.textures}
        place = {key: index for index, key in enumerate(textures)}
        corners = np.concatenate([paint.corners for paint in paints])
        if not textures:
            return cls.of(len(corners), corners)
        renumbered = [
            np.array([*(place[id(texture)] for texture in paint.textures), -1], np.int32)[paint.texture]
            for paint in paints
        ]
        uv = np.concatenate([paint.uv for paint in paints])
        return cls(corners, np.concatenate(renumbered), uv, tuple(textures.values()))

    def __getitem__(self, face: np.ndarray) -> "Paint":
        if not self.textures:
            corners = self.corners[face]
            return Paint.of(len(corners), corners)
        return Paint(self.corners[face], self.texture[face], self.uv[face], self.textures)

    def at(self, face: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(S,) faces and (S, 3) barycentric weights -> (S, 3) uint8."""
        rgb = blend(self.corners[face], weights)
        texture = self.texture[face]
        for index in np.flatnonzero(np.bincount(texture + 1)[1:]):
            rows = np.flatnonzero(texture == index)
            pixels = self.textures[index].at(np.einsum("nc,ncd->nd", weights[rows], self.uv[face[rows]]))
            rgb[rows] = PRODUCTS[rgb[rows], pixels]
        return rgb


def blend(corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(S, 3, 3) corner colours and (S, 3) barycentric weights -> (S, 3) uint8."""
    return np.einsum("nc,ncd->nd", weights, corners).round().clip(0, 255).astype(np.uint8)


def to_bytes(fractions: np.typing.ArrayLike) -> np.ndarray:
    """Colours in 0-1 as uint8."""
    return (np.nan_to_num(np.asarray(fractions, np.float32)).clip(0, 1) * 255).round().astype(np.uint8)


def to_linear(srgb: np.ndarray) -> np.ndarray:
    """sRGB bytes as amounts of light in 0-1, by IEC 61966-2-1."""
    value = srgb / 255
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: np.typing.ArrayLike) -> np.ndarray:
    """Amounts of light in 0-1 as sRGB bytes."""
    value = np.clip(linear, 0, 1)
    return to_bytes(np.where(value <= 0.0031308, value * 12.92, 1.055 * value ** (1 / 2.4) - 0.055))


# (256, 256): one sRGB byte tinted by another. It is the amounts of light that multiply.
PRODUCTS = to_srgb(np.outer(to_linear(np.arange(256)), to_linear(np.arange(256))))
