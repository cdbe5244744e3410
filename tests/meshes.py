"""Writes small mesh files for the readers' tests, and measures what is read."""

import base64
import io
import json
import struct
import zipfile

import numpy as np
import trimesh
from PIL import Image

from zs3d_jax.data.faces import colours_at
from zs3d_jax.data.files import read_cloud

RED, GREEN, BLUE, YELLOW = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], np.float32)
SQUARE_FACES = np.array([[0, 1, 2], [0, 2, 3]], np.uint16)
# What `SQUARE`'s corners show of `picture()`, when x and y are the texture coordinates and v runs upwards.
QUARTERS = [RED, GREEN, BLUE, YELLOW]
U_SHAPE = np.array([[0, 0, 0], [5, 0, 0], [5, 5, 0], [4, 5, 0], [4, 1, 0], [1, 1, 0], [1, 5, 0], [0, 5, 0]])
PLY_TYPES = {
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
    "f8": "double",
}


def read(folder, name, content, beside=None):
    for file, data in {name: content, **(beside or {})}.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(data.encode() if isinstance(data, str) else data)
    return read_cloud(folder / name)


def area(mesh):
    return trimesh.triangles.area(mesh.xyz[mesh.faces]).sum()


def normals(mesh):
    return trimesh.triangles.cross(mesh.xyz[mesh.faces])


def face_colours(mesh):
    """The colour at the middle of each face."""
    return colours_at(mesh, np.arange(len(mesh.faces)), np.full((len(mesh.faces), 3), 1 / 3)).tolist()


def picture(pixels=((YELLOW, BLUE), (RED, GREEN)), kind="PNG"):
    Image.fromarray(np.array(pixels, np.uint8)).save(file := io.BytesIO(), kind)
    return file.getvalue()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def words(values):
    return " ".join(map(str, np.ravel(values).tolist()))


def ply(elements, encoding="binary_little_endian", comments=(), newline="\n"):
    """`elements` maps names to {property: (type, a value or a list for each row)}. Written value by value."""
    header, rows = ["ply", f"format {encoding} 1.0", *comments], []
    for name, properties in elements.items():
        count = len(next(iter(properties.values()))[1])
        header.append(f"element {name} {count}")
        for key, (kind, values) in properties.items():
            header.append(f"property {'list int ' if np.ndim(values[0]) else ''}{PLY_TYPES[kind]} {key}")
        for i in range(count):
            rows.append([])
            for kind, values in properties.values():
                rows[-1] += [np.array(len(values[i]), "i4")] if np.ndim(values[i]) else []
                rows[-1].append(np.array(values[i], kind))
    start = newline.join([*header, "end_header", ""]).encode()
    if encoding == "ascii":
        return start + "".join(" ".join(map(words, row)) + newline for row in rows).encode()
    order = ">" if "big" in encoding else "<"
    return start + b"".join(
        cell.astype(cell.dtype.newbyteorder(order)).tobytes() for row in rows for cell in row
    )


def columns(names, table, kind="f4"):
    return {name: (kind, values) for name, values in zip(names.split(), np.transpose(table), strict=True)}


class Gltf:
    """A glTF under construction: `tree` is its JSON."""

    def __init__(self):
        self.tree, self.buffer = {"asset": {"version": "2.0"}}, b""

    def add(self, kind, **item):
        self.tree.setdefault(kind, []).append(item)
        return len(self.tree[kind]) - 1

    def view(self, content, **more):
        index = self.add(
            "bufferViews", buffer=0, byteOffset=len(self.buffer), byteLength=len(content), **more
        )
        self.buffer += content + bytes(-len(content) % 4)
        return index

    def accessor(self, values, padding=0, **more):
        rows = np.reshape(values, (len(values), -1))
        padded = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
        view = self.view(padded.tobytes(), **({"byteStride": padded[0].nbytes} if padding else {}))
        component = {"b": 5120, "B": 5121, "h": 5122, "H": 5123, "I": 5125, "f": 5126}[rows.dtype.char]
        kind = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[rows.shape[1]]
        return self.add(
            "accessors", bufferView=view, componentType=component, count=len(rows), type=kind, **more
        )

    def mesh(self, xyz=SQUARE, corners=SQUARE_FACES, attributes=None, **primitive):
        arrays = {"POSITION": xyz, **(attributes or {})}
        primitive["attributes"] = {
            name: values if isinstance(values, int) else self.accessor(values)
            for name, values in arrays.items()
        }
        if corners is not None:
            primitive["indices"] = self.accessor(np.ravel(corners).astype(np.uint16))
        return self.add("meshes", primitives=[primitive])

    def glb(self):
        text = json.dumps({**self.tree, "buffers": [{"byteLength": len(self.buffer)}]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.buffer), b"BIN\0") + self.buffer
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

    def text(self, uri=None):
        uri = uri or "data:application/octet-stream;base64," + base64.b64encode(self.buffer).decode()
        return json.dumps({**self.tree, "buffers": [{"byteLength": len(self.buffer), "uri": uri}]})
