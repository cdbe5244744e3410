"""A name's word vector as evidence, through a closed-form map from words to features."""

import numpy as np

from zs3d_jax.evidence.fusion import Evidence
from zs3d_jax.features.space import unit

RIDGE = 1.0
# A name that scores under this fits badly, and loses this many logits for each unit that it falls short. On held-out
# classes, these took a seen name's wins against one wrong new name from 55% to 82%, and left the harmonic mean alone.
GOOD_FIT, MISFIT_COST = 0.15, 16.0


def word_evidence(
    products: np.ndarray, gram: np.ndarray, seen: np.ndarray, new: np.ndarray, reach: float = 0
) -> Evidence:
    """(M, U): each item's cosine with each new name's prototype, less the average seen item's (hubness).

    A prototype is the ridge regression of class means on centred word vectors, `seen` (C, D), at a `new`
    one (U, D). That is a blend of the means, so the items' `products` with them (M, C) are enough, with
    the means' products with each other, `gram` (C, C).

    With a `reach`, prototypes lie that many times as far from the average seen item, and the score is how much
    nearer they are than it, in squared distance. A cosine gives a name like `armchair` all that is a little like
    a chair, and a distance only what is very like one.
    """
    present = gram.diagonal() > 0
    centre = seen[present].mean(0)
    seen, new, gram = unit(seen[present] - centre), unit(new - centre), gram[present][:, present]
    blends = np.linalg.solve(seen @ seen.T + RIDGE * np.eye(len(seen)), seen @ new.T)
    blends -= blends.mean(0)
    squares = (gram @ blends * blends).sum(0).clip(0)
    blends *= 2 * reach or 1 / np.sqrt(squares + 1e-12)
    scores = (products[:, present] - gram.mean(0)).astype(np.float32) @ blends.astype(np.float32)
    return Evidence(scores - (reach**2 * squares).astype(np.float32))


def centred_in_room(products: np.ndarray, weights: np.ndarray, gram: np.ndarray, share: float) -> np.ndarray:
    """`products` (M, C), moved by that `share` of the way from their weighted mean to the average seen item's.

    A room's new things all differ from the seen ones in much the same way, and the name that lies that way
    would take them all. What tells them apart is how they differ from each other.
    """
    mean = weights @ products / (weights.sum() + 1e-9)
    return (products - share * (mean - gram[gram.diagonal() > 0].mean(0))).astype(np.float32)


def misfit(scores: np.ndarray) -> np.ndarray:
    """What a new name's logit loses for a poor word score, so that it does not win by being the only new name."""
    return MISFIT_COST * (GOOD_FIT - scores).clip(0)


def is_related(seen: np.ndarray, new: np.ndarray) -> np.ndarray:
    """(U,): whether each new name is as near the seen names, on average, as three in four of them are to each other.

    The map has nothing to go on for a name that is unlike them all, yet it still gives that name a prototype.
    """
    seen, count = unit(seen), len(seen)
    among_seen = (seen @ seen.sum(0) - 1) / max(count - 1, 1)
    return unit(new) @ seen.mean(0) >= np.percentile(among_seen, 25)
