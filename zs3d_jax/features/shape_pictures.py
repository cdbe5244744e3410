"""A shape as the image model sees it. No class name enters here, so one embedding serves every question."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_arrays, figures_of
from zs3d_jax.data.files.linked import linked_file, recorded_links
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.features.drawing.views import STYLES, PosedShape, Preview
from zs3d_jax.features.picture_reference import reference_for
from zs3d_jax.features.siglip import Siglip
from zs3d_jax.geometry.boxes import box_sides
from zs3d_jax.io.cache import cached_arrays, content_key, file_digest, load_arrays, store_arrays
from zs3d_jax.io.code_digest import code_digest
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log, recorded_warnings

MIN_POINTS = 16  # Fewer show no surface.
MAX_HASHED_BYTES = 2**30  # A larger file is read without first looking it up in the cache.
THE_FILE = "\0"  # Stands for the path in a kept warning, since a copy elsewhere shares it.
# These were chosen on the development shapes (docs/shapes.md).
MAX_VIEWS = 3
# Token merging, as (after this layer, the share kept). Much of a picture is white, so fewer tokens will do.
MERGING = ((4, 0.7),)
CENTRING = 0.85  # The share of the generated shapes' mean embedding that is subtracted from a view's.
# A view's clarity is its highest cosine with an everyday name. After a view this clear, no more are drawn.
CLEAR = 0.08
# An up direction's logit is its views' mean clarity and its log probability, with these weights.
CLARITY_SCALE, PROBABILITY_POWER = 20.0, 0.4


@dataclasses.dataclass(frozen=True, eq=False)
class PicturedShape(Preview):
    embedding: np.ndarray  # (D,): the weighted mean over its views, less the centre
    sides: np.ndarray  # (3,) of its box, with the clearest up direction along z


def pictured(model: Siglip, *figures: Cloud) -> PicturedShape:
    """Of several figures of one shape, the first, unless another is clear and also clearer."""
    return PicturedShape(**_clearest(model, figures)[1])


def pictured_file(model: Siglip, path: Path, read: Callable[[], Cloud], up_axis: str | None) -> PicturedShape:
    """`read` is called only if the file, or a material or texture that it names, is new or has changed.

    Otherwise the warnings that it gave are given again.
    """
    # For a missing or huge file, the reader reports any fault sooner and better than hashing would.
    if not path.is_file() or path.stat().st_size > MAX_HASHED_BYTES:
        return pictured(model, *figures_of(read(), up_axis))
    ending, can_warn = "".join(path.suffixes[-2:]), log.isEnabledFor(logging.WARNING)
    code = code_digest(__name__, "zs3d_jax.data.files")
    key = content_key(code, model.identity, file_digest(path), ending, up_axis, can_warn)
    if entry := load_arrays("shape_files", key):
        shape_key, links, warnings = json.loads(entry["json"].item())
        if _link_digests(path, links) == links and (found := load_arrays("shapes", shape_key)):
            for warning in warnings:
                log.warning("%s", warning.replace(THE_FILE, str(path), 1))
            return PicturedShape(**found)
    with recorded_links() as named, recorded_warnings() as warnings:
        cloud = read()
    shape_key, found = _clearest(model, figures_of(cloud, up_axis))
    # Links are kept relative to the file, so that a copy elsewhere is checked against its own companions.
    if all(anchor == path for anchor, _ in named):
        links = _link_digests(path, dict.fromkeys(name for _, name in named))
        warnings = [warning.replace(str(path), THE_FILE, 1) for warning in warnings]
        store_arrays("shape_files", key, {"json": np.array(json.dumps([shape_key, links, warnings]))})
    return PicturedShape(**found)


def _clearest(model: Siglip, figures: Sequence[Cloud]) -> tuple[str, dict[str, np.ndarray]]:
    everyday = reference_for(model).vectors
    entries = [_cached(model, figure) for figure in figures]
    return max(entries, key=lambda entry: max(CLEAR, (everyday @ entry[1]["embedding"]).max()))


def _cached(model: Siglip, figure: Cloud) -> tuple[str, dict[str, np.ndarray]]:
    if figure.faces is None and len(figure.xyz) < MIN_POINTS:
        raise InputError(
            f"The shape has only {len(figure.xyz)} distinct points, too few to draw. Export more."
        )
    arrays = figure_arrays(figure)
    key = content_key(code_digest(__name__), model.identity, figure.up_axis, *arrays, *arrays.values())
    return key, cached_arrays("shapes", key, lambda: vars(_embed(model, PosedShape(figure))))


def _embed(model: Siglip, shape: PosedShape) -> PicturedShape:
    """A weighted mean over views. Up directions with clearer views count more, which helps to find the true one."""
    reference = reference_for(model)
    views, pictures, embeddings, clarity = shape.views[:MAX_VIEWS], [], [], []
    for view in views:
        pictures.append(shape.picture(view))
        centre = reference.centres[STYLES.index(shape.style(view))]
        embeddings.append(model.embed_pictures(pictures[-1:], MERGING)[0] - CENTRING * centre)
        clarity.append((reference.vectors @ embeddings[-1]).max())
        # Sparse points can be drawn clearly as the wrong thing, so they get every view.
        if clarity[-1] > CLEAR and not shape.is_sparse:
            break
    up_directions, probabilities = np.array(
        [(view.up_direction, view.probability) for view in views[: len(clarity)]]
    ).T
    alike = up_directions == up_directions[:, None]
    counts = alike.sum(axis=1)  # The views of one up direction share its weight.
    of_direction = alike @ clarity / counts
    weights = special.softmax(
        CLARITY_SCALE * of_direction + PROBABILITY_POWER * np.log(probabilities) - np.log(counts)
    )
    best = views[weights.argmax()]
    return PicturedShape(
        **vars(shape.preview(best, pictures[weights.argmax()])),
        embedding=(weights @ np.array(embeddings)).astype(np.float32),
        sides=box_sides((shape.points @ best.upright.T)[None])[0],
    )


def _link_digests(path: Path, names: dict[str, str | None]) -> dict[str, str | None]:
    """None for a file that is missing, since it matters when it turns up."""
    digests: dict[str, str | None] = dict.fromkeys(names)
    for name in names:
        with contextlib.suppress(FormatError, OSError):
            digests[name] = file_digest(linked_file(path, name))
    return digests
