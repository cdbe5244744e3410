"""USD and USDZ scenes, composed by Pixar's own library (the `usd` extra)."""

import functools
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from zs3d_jax.data.axes import UNITS
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.isolation import isolated, time_limit
from zs3d_jax.data.files.linked import URL, linked_file, open_archive
from zs3d_jax.data.files.parts import Placed, assembled, named_units, warn_left_out
from zs3d_jax.data.files.scenes import check_parts, check_placed
from zs3d_jax.data.files.source import FormatError, check_extra, damaged, format_of, misnamed

LAYER_ENDINGS = (".usd", ".usda", ".usdc")
# Damage can make the library wait forever. A sound layer opens in a small fraction of this time.
OPENING_SECONDS, OPENED_BYTES_PER_SECOND = 15, 1e6
MATRIX_ELEMENTS = 5  # The place of an instance takes the room of this many vertices.


def read_usd(file: IO[bytes], path: Path) -> Cloud:
    check_extra("USD", "usd", "pxr")
    if path.suffix.lower() in LAYER_ENDINGS:
        return isolated(_read_stage, path.resolve(), path)
    # The library opens files by name. Windows cannot delete one that it still has mapped.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        # One level down, the folders of images beside it are not other programs' temporary ones.
        (folder := Path(temporary).resolve() / "package").mkdir()
        if format_of(path) == ".usdz":
            archive = open_archive(file)
            archive.extractall(folder)
            first = next(member for member in archive.infolist() if not member.is_dir())
            return isolated(_read_stage, Path(archive.extract(first, folder)), path, folder)
        with open(layer := folder / f"layer{format_of(path)}", "wb") as copy:
            shutil.copyfileobj(file, copy)
        return isolated(_read_stage, layer, path)


def _read_stage(root: Path, path: Path, folder: Path | None = None) -> Cloud:
    from pxr import Tf, Usd, UsdGeom

    from zs3d_jax.data.files.usd_shapes import Shapes
    from zs3d_jax.data.files.usd_sizes import check_layers, file_bytes

    anchor = (folder or root.parent) / root.name

    def asset(layer: Any, name: str, is_image: bool = True) -> Path:
        """The file that a layer names, from where that layer lies."""
        below = Path(os.path.relpath(Path(layer.realPath).parent, anchor.parent)).as_posix()
        return linked_file(anchor, name if URL.match(name) else posixpath.join(below, name), is_image)

    try:
        layers = _checked_layers(root, asset)
        check_layers(layers)
        stage = Usd.Stage.Open(layers[0])
        if errors := stage.GetCompositionErrors():
            raise damaged(f"has parts that cannot be put together ({str(errors[0])[:200]})")
        shapes, size = Shapes(path, asset), file_bytes(layers)
        placed = functools.partial(_placed, stage.GetPseudoRoot(), np.eye(4)[None], shapes, size)
        scene = list(placed(hides=True)) or list(placed(hides=False))
    except Tf.ErrorException as error:
        raise ValueError(" ".join(str(error).rpartition(" : ")[2].split())) from None
    if shapes.has_curves:
        warn_left_out(path, "curves", scene)
    # The library's own getters fail on a value that is not of the usual type, such as a float for a double.
    stated = stage.GetRootLayer().pseudoRoot
    metres = stated.GetInfo("metersPerUnit") if stated.HasInfo("metersPerUnit") else UNITS["cm"]
    return assembled(scene, size, UsdGeom.GetStageUpAxis(stage).lower(), named_units(float(metres)))


def _checked_layers(root: Path, asset: Any) -> list[Any]:
    """Opens every layer that `root` draws on. The library itself would follow a name anywhere."""
    from pxr import Sdf

    files, layers = [root], []
    for file in files:
        if file.suffix.lower() not in LAYER_ENDINGS:
            raise FormatError(
                f"draws on {file.name!r}, a kind of layer that is not supported. Export it flattened."
            )
        with time_limit(OPENING_SECONDS + file.stat().st_size / OPENED_BYTES_PER_SECOND):
            layer = Sdf.Layer.FindOrOpen(str(file))
        if not layer:
            raise misnamed("is not USD")
        layers.append(layer)
        specs: list[Any] = []
        layer.Traverse(Sdf.Path.absoluteRootPath, specs.append)
        prims = (
            layer.GetPrimAtPath(spec)
            for spec in specs
            if spec.IsPrimPath() or spec.IsPrimVariantSelectionPath()
        )
        if any(prim and prim.HasInfo("clips") for prim in prims):
            raise FormatError("uses value clips, which are not supported. Export it flattened.")
        for name in filter(None, layer.GetCompositionAssetDependencies()):
            found = asset(layer, name, is_image=False)
            if "`" in name or found != Path(os.path.normpath(Path(layer.realPath).parent / name)).resolve():
                raise FormatError(
                    f"names {name[:200]!r}, which is not in its own folder. Export it flattened."
                )
            files += [] if found in files else [found]
    return layers


def _is_hidden(drawn: Any, time: Any) -> bool:
    return bool(drawn) and (
        drawn.GetVisibilityAttr().Get(time) == "invisible"
        or drawn.GetPurposeAttr().Get() in ("guide", "proxy")
    )


def _placed(top: Any, above: np.ndarray, shapes: Any, file_bytes: int, hides: bool) -> Iterator[Placed]:
    """The shapes at and below the prim `top`, whose parent is at each of the (K, 4, 4) `above`."""
    from pxr import Usd, UsdGeom

    time, waiting, visits = Usd.TimeCode.EarliestTime(), [(top, above)], 0
    while waiting:
        prim, matrices = waiting.pop()
        check_parts(visits := visits + 1)
        if hides and _is_hidden(UsdGeom.Imageable(prim), time):
            continue
        if movable := UsdGeom.Xformable(prim):
            local = np.array(movable.GetLocalTransformation(time)).T
            matrices = (above if movable.GetResetXformStack() else matrices) @ local
        if instancer := UsdGeom.PointInstancer(prim):
            places = instancer.ComputeInstanceTransformsAtTime(
                time, time, instancer.ExcludeProtoXform, instancer.IgnoreMask
            )
            chosen = np.array(instancer.GetProtoIndicesAttr().Get(time) or [])
            shown = np.array(instancer.ComputeMaskAtTime(time) or [True] * len(chosen), bool)
            for index, target in enumerate(instancer.GetPrototypesRel().GetForwardedTargets()):
                if len(copies := np.reshape(places, (-1, 4, 4))[(chosen == index) & shown].mT):
                    check_placed(len(matrices) * len(copies) * MATRIX_ELEMENTS, file_bytes)
                    prototype = prim.GetStage().GetPrimAtPath(target)
                    yield from _placed(
                        prototype, (matrices[:, None] @ copies).reshape(-1, 4, 4), shapes, file_bytes, hides
                    )
            continue
        if prim.IsA(UsdGeom.Gprim) and (found := shapes.read(prim)):
            yield Placed(found[0], matrices, found[1])
        wanted = Usd.TraverseInstanceProxies(Usd.PrimIsActive & Usd.PrimIsLoaded & ~Usd.PrimIsAbstract)
        children = [child for child in prim.GetFilteredChildren(wanted) if child.HasDefiningSpecifier()]
        waiting += [(child, matrices) for child in reversed(children)]
