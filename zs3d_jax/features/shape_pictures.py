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
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log, recorded_warnings

# Raise this when reading, drawing or the choice of views changes, so that no stale result is used.
RECIPE = 4
MIN_POINTS = 16
MAX_HASHED_BYTES = 2**30
THE_FILE = "\0"  # Stands for the path in a kept warning, since a copy elsewhere shares it.
# These were chosen on the development shapes (docs/shapes.md).
MAX_VIEWS = 3
MERGING = (
    (4, 0.7),
)  # Much of a picture is white, so the image tower's later layers can do with fewer tokens.
CENTRING = 0.85  # The share of the generated shapes' mean that is taken off.
CLEAR = 0.08  # A view's clarity is its best cosine with an everyday name. One this clear needs no other.
CLARITY_SCALE, PROBABILITY_POWER = 20.0, 0.4  # The weights of a stance's clarity and of its log chance.


@dataclasses.dataclass(frozen=True, eq=False)
class PicturedShape(Preview):
    embedding: np.ndarray  # (D,): the weighted mean over its views, less the centre
    sides: np.ndarray  # (3,) of its box, in the stance that was clearest


def pictured(model: Siglip, *figures: Cloud) -> PicturedShape:
    """Of several figures of one shape, the first, unless another is clear and also clearer."""
    return PicturedShape(**_clearest(model, figures)[1])


def pictured_file(model: Siglip, path: Path, read: Callable[[], Cloud], up_axis: str | None) -> PicturedShape:
    """`read` is called only if the file, or a material or texture that it names, is new or has changed.

    Otherwise the warnings that it gave are given again.
    """
    # The reader says what is wrong, and sooner.
    if not path.is_file() or path.stat().st_size > MAX_HASHED_BYTES:
        return pictured(model, *figures_of(read(), up_axis))
    ending, can_warn = "".join(path.suffixes[-2:]), log.isEnabledFor(logging.WARNING)
    key = content_key(RECIPE, reference_for(model).digest, file_digest(path), ending, up_axis, can_warn)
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
    image_features = [_cached(model, figure) for figure in figures]
    return max(image_features, key=lambda look: max(CLEAR, (everyday @ look[1]["embedding"]).max()))


def _cached(model: Siglip, figure: Cloud) -> tuple[str, dict[str, np.ndarray]]:
    if figure.faces is None and len(figure.xyz) < MIN_POINTS:
        raise InputError(
            f"The shape has only {len(figure.xyz)} distinct points, too few to draw. Export more."
        )
    arrays = figure_arrays(figure)
    key = content_key(RECIPE, reference_for(model).digest, figure.up_axis, *arrays, *arrays.values())
    return key, cached_arrays("shapes", key, lambda: vars(_embed(model, PosedShape(figure))))


def _embed(model: Siglip, shape: PosedShape) -> PicturedShape:
    """The clearer the views of a stance, the more they count: that helps to find the up axis."""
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
    counts = alike.sum(axis=1)  # The views of a stance share its weight.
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
