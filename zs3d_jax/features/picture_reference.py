"""What the image model makes of nothing in particular, and of the catalogue's names. Both ship, computed once.

`python -m zs3d_jax.experiments.picture_reference` writes the file again.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zs3d_jax.features.drawing.views import STYLES
from zs3d_jax.features.siglip import FOLDER_VARIABLE, REPOSITORY, Siglip
from zs3d_jax.features.space import unit
from zs3d_jax.io.names import plain_name
from zs3d_jax.io.progress import log
from zs3d_jax.semantics.catalogue import catalogue, names_in

REFERENCE_FILE = Path(__file__).with_name("picture_reference.npz")
PROMPTS = ("a 3D model of a {}",)  # On the development shapes, no mean of several did better.
# The best of six on training rooms, and better than their mean.
ROOM_PROMPTS = ("a photo of a {} in a room.",)
TECHNICAL = ("machine part", "electronic component", "electric motor")
VECTORS = {PROMPTS: "vectors", ROOM_PROMPTS: "room_vectors"}  # The arrays of the file, by their prompts.


class Reference(NamedTuple):
    centres: np.ndarray  # (styles, D): the mean embedding of generated shapes, drawn in each style
    vectors: np.ndarray  # (names, D) of everyday things: the catalogue's default names for shapes
    is_part: np.ndarray  # (names,): whether it is a technical part, which has no natural way up


@functools.lru_cache(maxsize=2)
def reference_for(model: Siglip) -> Reference:
    """Another model than the published one goes without centres, and embeds the names itself."""
    if model.is_published:
        centres = np.load(REFERENCE_FILE)["centres"].astype(np.float32)
    else:
        log.warning("$%s is not %s, to which `match` and `other` are tuned.", FOLDER_VARIABLE, REPOSITORY)
        centres = np.zeros((len(STYLES), model.image_config.hidden_size), np.float32)
    names = names_in("shapes")
    is_part = np.array([catalogue()[name].is_a(*TECHNICAL) for name in names])
    return Reference(centres, name_vectors(model, names), is_part)


def name_vectors(model: Siglip, names: Sequence[str], prompts: tuple[str] = PROMPTS) -> np.ndarray:
    """(C, D). The catalogue's names need no text tower, which saves loading it."""
    known, plain = shipped_vectors(prompts) if model.is_published else {}, list(map(plain_name, names))
    if new := [name for name in plain if name not in known]:
        known = known | dict(zip(new, model.embed_names(new, prompts), strict=True))
    return np.reshape([known[name] for name in plain], (len(names), model.image_config.hidden_size))


@functools.cache
def shipped_vectors(prompts: tuple[str] = PROMPTS) -> dict[str, np.ndarray]:
    stored = np.load(REFERENCE_FILE)
    return dict(zip(stored["names"].tolist(), stored[VECTORS[prompts]].astype(np.float32), strict=True))


def centred_vectors(vectors: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """(C, D) of unit length, from the mean of the catalogue's names. Their cosines tell related names from others."""
    return unit(np.reshape(vectors, (-1, len(_centre()))) - _centre())


@functools.cache
def _centre() -> np.ndarray:
    return np.mean(list(shipped_vectors().values()), axis=0)
