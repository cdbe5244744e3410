"""A COLLADA file's XML: its elements by id, and the numbers that they hold."""

import functools
import urllib.parse
from pathlib import Path
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from zs3d_jax.data.files.linked import load_image
from zs3d_jax.data.files.source import bytes_left, check_promise, damaged, misnamed, unsupported


class Document:
    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.file_bytes = bytes_left(file)
        self.path, self.root = path, ElementTree.parse(file).getroot()
        for element in self.root.iter():
            element.tag = element.tag.rpartition("}")[2]  # Versions 1.4 and 1.5 have different namespaces.
        if self.root.tag != "COLLADA":
            raise misnamed("is XML, but not COLLADA")
        # Exporters reuse an id for an image, its effect and its material.
        self.by_id = {
            (element.tag, element.get("id")): element for element in self.root.iterfind(".//*[@id]")
        }
        self.image = functools.cache(load_image)

    def find(self, tag: str, url: str | None) -> Element:
        document, _, name = (url or "").rpartition("#")
        if document:
            raise unsupported(f"takes a {tag} from {document[:200]!r}", "Export one file.")
        for key in name, urllib.parse.unquote(name):
            if (tag, key) in self.by_id:
                return self.by_id[tag, key]
        raise damaged(f"is damaged: it lacks the {tag} {name[:80]!r}")

    def source(self, url: str | None, width: int) -> np.ndarray:
        """The first `width` values of each item of a source."""
        accessor = self.find("source", url).findall("technique_common/accessor")[0]
        count, stride = int(accessor.attrib["count"]), int(accessor.get("stride", 1))
        values = numbers(self.find("float_array", accessor.get("source")))[int(accessor.get("offset", 0)) :]
        check_promise(count, len(values) // stride, "values")
        return values[: count * stride].reshape(count, stride)[:, :width].reshape(count, width)


def numbers(element: Element | None, kind: type = float) -> np.ndarray:
    text = "" if element is None else element.text or ""
    # Some exporters follow their machine's locale, and write decimal commas.
    return np.fromstring(text.replace(",", "."), kind, sep=" ") if text.strip() else np.empty(0, kind)
