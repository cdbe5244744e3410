"""Counts a USD scene from its layers. Composing it would already expand every reference."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from pxr import Sdf

from zs3d_jax.data.files.scenes import Size, check_scene
from zs3d_jax.data.files.usd_shapes import SOLIDS

SOLID_FACES = 1280  # Of a sphere; the other solids are counted alike.

Spec = tuple[Sdf.Layer, Sdf.Layer, Sdf.Path]  # The top of a stack of layers, one of them, and a prim in that.


def check_layers(layers: Sequence[Sdf.Layer]) -> None:
    """`layers` are all that the scene draws on, its own first. A prim counts in each layer that has a spec for it."""

    @functools.cache
    def stack(top: Sdf.Layer) -> list[Sdf.Layer]:
        found = [top]
        for layer in found:
            below = (Sdf.Layer.FindRelativeToLayer(layer, name) for name in layer.subLayerPaths)
            found += [other for other in below if other and other not in found]
        return found

    def specs(top: Sdf.Layer | None, path: Sdf.Path) -> list[Spec]:
        if not top:  # Composing names the cause.
            return []
        path = (path or top.GetDefaultPrimAsPath()).StripAllVariantSelections()
        return [(top, layer, path) for layer in stack(top) if path and layer.GetPrimAtPath(path)]

    def children(spec: Spec) -> list[tuple[Spec, int]]:
        top, layer, path = spec
        prim = layer.GetPrimAtPath(path)
        below = [(top, layer, child.path) for child in prim.nameChildren]
        if path.IsAbsoluteRootPath():
            return [(child, 1) for child in below]
        for name, choices in prim.variantSets.items():
            chosen = choices.variants.get(prim.variantSelections.get(name, ""))
            below += [
                (top, layer, one.primSpec.path) for one in ([chosen] if chosen else choices.variantList[:1])
            ]
        for arc in (*prim.referenceList.GetAppliedItems(), *prim.payloadList.GetAppliedItems()):
            below += specs(
                Sdf.Layer.FindRelativeToLayer(layer, arc.assetPath) if arc.assetPath else top, arc.primPath
            )
        for base in (*prim.inheritPathList.GetAppliedItems(), *prim.specializesList.GetAppliedItems()):
            below += specs(top, base)
        found = [(child, 1) for child in below]
        if prototypes := prim.relationships.get("prototypes"):
            chosen = np.array(_first_value(prim, "protoIndices"))
            for index, target in enumerate(prototypes.targetPathList.GetAppliedItems()):
                found += [(child, int((chosen == index).sum())) for child in specs(top, target)]
        return found

    def size(spec: Spec) -> Size:
        prim = spec[1].GetPrimAtPath(spec[2])
        if prim.typeName in SOLIDS:
            return Size(SOLID_FACES)
        return Size(max(len(_first_value(prim, "points")), len(_first_value(prim, "faceVertexIndices")) // 3))

    check_scene(specs(layers[0], Sdf.Path.absoluteRootPath), children, size, file_bytes(layers))


def file_bytes(layers: Sequence[Sdf.Layer]) -> int:
    return sum(os.path.getsize(layer.realPath) for layer in layers)


def _first_value(prim: Sdf.PrimSpec, name: str) -> Any:
    if not (attribute := prim.attributes.get(name)):
        return ()
    times = prim.layer.ListTimeSamplesForPath(attribute.path)
    value = prim.layer.QueryTimeSample(attribute.path, times[0]) if times else attribute.default
    return value if hasattr(value, "__len__") else ()
