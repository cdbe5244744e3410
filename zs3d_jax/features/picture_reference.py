"""What the image model makes of nothing in particular, and of everyday things. Both ship, computed once.

`python -m zs3d_jax.experiments.picture_reference` writes the file again.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zs3d_jax.features.drawing.views import STYLES
from zs3d_jax.features.siglip import Siglip, plain_name
from zs3d_jax.io.cache import content_key
from zs3d_jax.io.settings import listed

REFERENCE_FILE = Path(__file__).with_name("picture_reference.npz")
PROMPTS = ("a 3D model of a {}",)  # On the development shapes, no mean of several did better.


class Reference(NamedTuple):
    centres: np.ndarray  # (styles, D): the mean embedding of generated shapes, drawn in each style
    names: list[str]
    vectors: np.ndarray  # (names, D)
    digest: str


def everyday_names() -> list[str]:
    lines = Path(__file__).with_name("everyday_names.txt").read_text(encoding="utf-8").splitlines()
    return listed(",".join(lines))


@functools.lru_cache(maxsize=2)
def reference_for(model: Siglip) -> Reference:
    """A model of another width than the published one goes without centres, and embeds a few names itself."""
    stored = dict(np.load(REFERENCE_FILE))
    names, width = stored["names"].tolist(), model.image_config.hidden_size
    centres, vectors = (stored[key].astype(np.float32) for key in ("centres", "vectors"))
    if vectors.shape[1] != width:
        names, centres = names[:: len(names) // 8], np.zeros((len(STYLES), width), np.float32)
        vectors = model.embed_names(names, PROMPTS)
    return Reference(centres, names, vectors, content_key(model.identity, centres, vectors))


def name_vectors(model: Siglip, names: list[str]) -> np.ndarray:
    """(C, D). Everyday names need no text tower, which saves loading it."""
    reference = reference_for(model)
    known = dict(zip(reference.names, reference.vectors, strict=True))
    if new := [name for name in names if plain_name(name) not in known]:
        known |= zip(map(plain_name, new), model.embed_names(new, PROMPTS), strict=True)
    return np.array([known[plain_name(name)] for name in names]).reshape(
        len(names), reference.vectors.shape[1]
    )
