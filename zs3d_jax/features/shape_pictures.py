"""A shape as the image model sees it. No class name enters here, so one embedding serves every question."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_arrays, figures_of
from zs3d_jax.data.files.cached import cached_of_file
from zs3d_jax.data.measures import Measures
from zs3d_jax.features.drawing.views import STYLES, PosedShape, Preview
from zs3d_jax.features.picture_reference import reference_for
from zs3d_jax.features.siglip import Siglip
from zs3d_jax.geometry.boxes import box_sides
from zs3d_jax.io.cache import cached_arrays, content_key, load_arrays
from zs3d_jax.io.code_digest import code_digest
from zs3d_jax.io.errors import InputError

MIN_POINTS = 16  # Fewer show no surface.
# These were chosen on the development shapes (docs/pretrained.md).
MAX_VIEWS = 3
# Token merging, as (after this layer, the share kept). Much of a picture is white, so fewer tokens will do.
MERGING = ((4, 0.7),)
CENTRING = 0.85  # The share of the generated shapes' mean embedding that is subtracted from a view's.
# A view's clarity is its highest cosine with an everyday name. After a view this clear, no more are drawn.
CLEAR = 0.08
# An up direction's logit is its views' mean clarity and its log probability, with these weights.
CLARITY_SCALE, PROBABILITY_POWER = 20.0, 0.4
# A mesh is a technical part if, in its first view, none of the other everyday names fits better by this much.
# It is then drawn with so many sides up, and only their clarity counts, with this weight.
PART_MARGIN, PART_VIEWS, PART_CLARITY_SCALE = 0.01, 4, 60.0


@dataclasses.dataclass(frozen=True, eq=False)
class PicturedShape(Preview):
    embedding: np.ndarray  # (D,): the weighted mean over its views, less the centre
    sides: np.ndarray  # (3,) of its box, with the clearest up direction along z
    is_sparse: np.ndarray  # (): whether it was drawn from few points


def pictured(model: Siglip, *figures: Cloud) -> PicturedShape:
    """Of several figures of one shape, the first, unless another is clear and also clearer."""
    return PicturedShape(**_clearest(model, figures)[1])


def pictured_file(
    model: Siglip, path: Path, read: Callable[[], Cloud], up_axis: str | None
) -> tuple[PicturedShape, Measures]:
    """`read` is called only if the file, or a material or texture that it names, is new or has changed."""
    found: dict[str, np.ndarray] = {}

    def compute(cloud: Cloud) -> tuple[str, Measures]:
        key, arrays = _clearest(model, figures_of(cloud, up_axis))
        found.update(arrays)
        return key, Measures.of(cloud)

    def is_kept(result: list[Any]) -> bool:
        found.update(load_arrays("shapes", result[0]) or {})
        return bool(found)

    key = content_key(code_digest(__name__), model.identity, up_axis)
    size, *rest = cached_of_file(key, path, read, compute, is_kept)[1]
    return PicturedShape(**found), Measures(size and tuple(size), *rest)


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
    views, is_part = shape.views[:MAX_VIEWS], False
    pictures, embeddings, clarity = list[np.ndarray](), [], []
    while len(pictures) < len(views):
        pictures.append(shape.picture(view := views[len(pictures)]))
        centre = reference.centres[STYLES.index(shape.style(view))]
        embeddings.append(model.embed_pictures(pictures[-1:], MERGING)[0] - CENTRING * centre)
        clarity.append((cosines := reference.vectors @ embeddings[-1]).max())
        if len(pictures) == 1 and not (shape.is_sparse or shape.figure.up_axis):
            is_part = cosines[reference.is_part].max() > clarity[0] - PART_MARGIN
            views = [one for one in shape.views if not one.side][:PART_VIEWS] if is_part else views
        # Sparse points and parts can be drawn clearly as the wrong thing, so they get every view.
        if clarity[-1] > CLEAR and not (shape.is_sparse or is_part):
            break
    up_directions, probabilities = np.array(
        [(view.up_direction, view.probability) for view in views[: len(clarity)]]
    ).T
    alike = up_directions == up_directions[:, None]
    counts = alike.sum(axis=1)  # The views of one up direction share its weight.
    of_direction = alike @ clarity / counts
    logits = CLARITY_SCALE * of_direction + PROBABILITY_POWER * np.log(probabilities) - np.log(counts)
    # A house on its side may look like a bracket, so the clearest view has the last word.
    is_part = is_part and reference.is_part[(reference.vectors @ embeddings[np.argmax(clarity)]).argmax()]
    weights = special.softmax(PART_CLARITY_SCALE * of_direction if is_part else logits)
    best = views[weights.argmax()]
    return PicturedShape(
        **vars(shape.preview(best, pictures[weights.argmax()])),
        embedding=(weights @ np.array(embeddings)).astype(np.float32),
        sides=box_sides((shape.points @ best.upright.T)[None])[0],
        is_sparse=np.array(shape.is_sparse),
    )
