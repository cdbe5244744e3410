"""What each region looks like to the image-text model, over all the pictures that show it."""

from collections.abc import Iterable
from itertools import chain

import numpy as np
from scipy import sparse

from zs3d_jax.features.scans.drawing import Camera, Picture, draw
from zs3d_jax.features.siglip import load_siglip, picture_groups
from zs3d_jax.regions.regions import Points, Regions
from zs3d_jax.regions.surfaces import smooth_regions
from zs3d_jax.runtime.threads import in_threads

# Each of the model's tokens, one for a square of the picture, also carries what the whole picture and the whole
# room are like. So these shares of their means are taken off. They and the smoothing were chosen on training rooms.
PICTURE_MEAN, ROOM_MEAN = 0.5, 0.85
SMOOTHING = 2.5  # Metres; see `smooth_regions`. One token is noisy, and a whole object is not.
HALF_WEIGHT = 0.3  # Tokens for each square metre. In smoothing, a region seen by so few has half its weight.


def embed_regions(points: Points, index: np.ndarray, regions: Regions, cameras: list[Camera]) -> np.ndarray:
    """(R, D), whose product with a name's vector scores the name. `index` has the region of each point drawn."""
    model = load_siglip()
    size, patch, count = model.image_config.image_size, model.image_config.patch_size, len(regions)
    sums, shown = np.zeros((count, model.image_config.hidden_size), np.float32), np.zeros(count, np.float32)

    def encode(group: list[Camera]) -> Iterable[tuple[Picture, np.ndarray]]:
        pictures = [draw(points, camera, size) for camera in group]
        return zip(pictures, model.patch_tokens([picture.pixels for picture in pictures]), strict=True)

    picture_means = []
    for picture, tokens in chain.from_iterable(in_threads(encode, picture_groups(cameras), "views")):
        y, x = np.nonzero(picture.shown >= 0)
        cells = (index[picture.shown[y, x]], y // patch * (size // patch) + x // patch)
        shares = sparse.csr_array((np.full(len(y), patch**-2, np.float32), cells), (count, len(tokens)))
        picture_means.append(tokens.mean(0))
        sums += shares @ (tokens - PICTURE_MEAN * picture_means[-1])
        shown += shares.sum(1)
    if (seen := shown > 0).any():
        sums[seen] = model.embed_tokens(
            sums[seen] / shown[seen, None] + PICTURE_MEAN * np.mean(picture_means, 0)
        )
        sums[seen] -= ROOM_MEAN * sums[seen].mean(0)
    return smooth_regions(
        regions, sums, regions.areas * shown / (shown + HALF_WEIGHT * regions.areas), SMOOTHING
    )
