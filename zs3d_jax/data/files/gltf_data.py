"""The container of glTF 2.0: its JSON, its buffers, and the arrays that accessors cut from them."""

import base64
import contextlib
import functools
import json
import struct
import urllib.parse
from pathlib import Path
from typing import IO, Any

import numpy as np

from zs3d_jax.data.files import meshopt
from zs3d_jax.data.files.linked import linked_file
from zs3d_jax.data.files.source import FormatError, check_limit, check_promise, damaged, unsupported

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("KHR_meshopt_compression", "EXT_meshopt_compression")
# Extensions that we follow, or that change neither the shape nor its base colour. Each is a prefix.
KNOWN_EXTENSIONS = (
    DRACO, "KHR_mesh_quantization", "EXT_mesh_gpu_instancing", "KHR_node_visibility", "KHR_texture_transform",
    "KHR_texture_basisu", "EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds", "KHR_materials_",
    "KHR_lights_", "EXT_lights_", "KHR_xmp", "KHR_animation_pointer", *MESHOPT,
)  # fmt: skip


class Document:
    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.path = path
        content = memoryview(file.read())
        text, self._binary = _chunks(content) if content[:4] == b"glTF" else (content, memoryview(b""))
        try:
            self.tree: dict[str, Any] = json.loads(bytes(text))
        except ValueError:
            raise damaged("is cut short, or is not glTF") from None
        self._buffer = functools.cache(self._read_buffer)
        self._size = len(content)
        self.view = functools.cache(self._view)  # Many accessors share a compressed view.
        _check_version(str(self.tree["asset"].get("version", "1.0")))
        for name in self.tree.get("extensionsRequired", ()):
            if not name.startswith(KNOWN_EXTENSIONS):
                raise unsupported(f"needs the glTF extension {name[:80]}", "Export it without that.")

    def item(self, kind: str, index: int) -> dict[str, Any]:
        if not 0 <= index < len(self.tree.get(kind, ())):
            raise damaged(f"is damaged: it lacks entry {index} of its {kind}")
        return self.tree[kind][index]

    def linked(self, uri: str, is_image: bool = False) -> bytes:
        if not uri.startswith("data:"):
            return linked_file(self.path, urllib.parse.unquote(uri), is_image).read_bytes()
        kind, _, payload = uri.partition(",")
        content = urllib.parse.unquote_to_bytes(payload)
        return base64.b64decode(content + b"==") if kind.endswith(";base64") else content

    @functools.cached_property
    def file_bytes(self) -> int:
        """With its buffers, but for those that only stand in for compressed data."""
        views = (_stored(view) for view in self.tree.get("bufferViews", ()))
        buffers = {self.item("buffers", view["buffer"]).get("uri") or "data:" for view in views}
        files = set()
        for uri in buffers:
            with contextlib.suppress(FormatError):  # One that holds only animation may be missing.
                if not uri.startswith("data:"):
                    files.add(linked_file(self.path, urllib.parse.unquote(uri), is_image=False))
        return self._size + sum(file.stat().st_size for file in files)

    def count(self, index: int) -> int:
        return self.item("accessors", index)["count"]

    def _view(self, index: int) -> memoryview:
        view = self.item("bufferViews", index)
        stored = _stored(view)
        start, buffer = stored.get("byteOffset", 0), self._buffer(stored["buffer"])
        if not 0 <= start <= start + stored["byteLength"] <= len(buffer):
            raise damaged("is cut short: a buffer is smaller than it says")
        content = buffer[start : start + stored["byteLength"]]
        return content if stored is view else memoryview(meshopt.decode(bytes(content), stored))

    def array(self, index: int, decoded: np.ndarray | None = None) -> np.ndarray:
        """An accessor's (count, width) values: floats if it is normalised. Draco's come `decoded`."""
        accessor = self.item("accessors", index)
        count, width = accessor["count"], WIDTHS[accessor["type"]]
        kind = np.dtype(COMPONENTS[accessor["componentType"]])
        check_limit(count, "values")
        if decoded is not None:
            values = decoded
        elif "bufferView" in accessor:
            values = self._strided(accessor, count, width, kind)
        else:  # All zeros, which take no room in the file. No real mesh has more of them than it has bytes.
            check_promise(count, self.file_bytes, "values")
            values = np.zeros((count, width), kind)
        if sparse := accessor.get("sparse"):
            index_kind = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._strided(sparse["indices"], sparse["count"], 1, index_kind)[:, 0]
            values = values.copy()
            values[rows] = self._strided(sparse["values"], sparse["count"], width, kind)
        if accessor.get("normalized") and values.dtype.kind in "iu":
            return np.maximum(values / np.iinfo(kind).max, -1)
        return values

    def attributes(self, primitive: dict[str, Any]) -> dict[str, np.ndarray]:
        """A primitive's arrays by name, with its corners under `indices` if it has any."""
        arrays, decoded = {}, {}
        if draco := extension(primitive, DRACO):
            import DracoPy

            mesh = DracoPy.decode(bytes(self.view(draco["bufferView"])))
            by_id = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
            decoded = {name: by_id[unique_id] for name, unique_id in draco["attributes"].items()}
            if isinstance(mesh, DracoPy.DracoMesh):
                arrays["indices"] = np.ravel(mesh.faces)
        elif "indices" in primitive:
            arrays["indices"] = self.array(primitive["indices"]).ravel()
        for name, index in primitive["attributes"].items():
            if name.startswith(("POSITION", "COLOR_0", "TEXCOORD_", "JOINTS_", "WEIGHTS_")):
                arrays[name] = self.array(index, decoded.get(name))
        return arrays

    def _read_buffer(self, index: int) -> memoryview:
        uri = self.item("buffers", index).get("uri")
        return memoryview(self.linked(uri) if uri else self._binary)

    def _strided(self, place: dict[str, Any], count: int, width: int, kind: np.dtype) -> np.ndarray:
        size, start = width * kind.itemsize, place.get("byteOffset", 0)
        stride = max(size, self.item("bufferViews", place["bufferView"]).get("byteStride", 0))
        view = self.view(place["bufferView"])
        check_promise(count, max(0, (len(view) - start - size) // stride + 1), "values")
        return np.ndarray((count, width), kind, view, start, (stride, kind.itemsize))


def extension(item: dict[str, Any], name: str) -> dict[str, Any]:
    return item.get("extensions", {}).get(name, {})


def _stored(view: dict[str, Any]) -> dict[str, Any]:
    """Where a view's bytes lie in the file, and how they are compressed."""
    return extension(view, MESHOPT[0]) or extension(view, MESHOPT[1]) or view


def _check_version(version: str) -> None:
    if version.partition(".")[0] != "2":
        raise FormatError(f"is glTF {version[:20]}, and only glTF 2.0 is read. Convert or export it as that.")


def _chunks(content: memoryview) -> tuple[memoryview, memoryview]:
    """The JSON and the binary chunk of a GLB."""
    version, size, json_size = struct.unpack_from("<III", content, 4)
    _check_version(f"{version}.0")
    if max(size, 20 + json_size) > len(content):
        raise damaged("is cut short")
    return content[20 : 20 + json_size], content[20 + json_size + 8 :]
