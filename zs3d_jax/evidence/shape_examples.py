"""A few example shapes of a class, as evidence beside its name. Nothing is trained.

A shape is either of the same kind as one of the examples, or it is left to the names:

    odds(e) = exp(bias) / (1 + GAP - cosine(shape, e)) ** steepness
    P(c)    = (names(c) + votes(c)) / (1 + all votes),   with votes(c) the sum of the odds of c's examples

So an example moves only its look-alikes, whether its class has a name, has none, or is `other`. The classes that
have examples can be compared more finely, and share what they got by

    softmax(log(names(c) + exp(floor)) + votes_power * log(votes(c)) + correction * ridge(c))

where `ridge` is a ridge regression of the names' errors on the examples. Last, `by_size` tells an M4 from an M10.
"""

import numpy as np
from scipy import special

from zs3d_jax.evidence.fusion import Evidence, fuse
from zs3d_jax.evidence.sizes import THINNEST
from zs3d_jax.geometry.graphs import components
from zs3d_jax.io.weights import Weights

GAP = 0.02  # Keeps the odds finite as the cosine nears 1.
RIDGE = 0.2  # Keeps the regression tame when like examples disagree.
COPY = 0.9999  # A shape with this cosine is the example itself, and has its class whatever else speaks.
COPY_ODDS = 1e12
ALIKE = 0.75  # Classes whose examples have this cosine may be sizes of one part.
SIZE_SPREAD, SIZE_POWER = 0.1, 2.0  # Student's t, of the log of a side about its example's.
MIN_SHARE = 1e-3  # The pictures leave each size of a part at least this, since they show no scale.


def with_examples(
    probabilities: np.ndarray, features: np.ndarray, labels: np.ndarray, weights: Weights
) -> np.ndarray:
    """(M + E, Q) probabilities from the names and (M + E, F) unit features, the E examples last -> (M, Q).

    `labels` (E,) gives each example's column. The last column is `other`.
    """
    count, targets = len(features) - len(labels), np.eye(probabilities.shape[1])[labels]
    names, of_examples = np.split(probabilities, [count])
    cosines, gram = np.split(features.astype(np.float64) @ features[count:].T, [count])
    votes = np.exp(weights["bias"]) / (1 + GAP - cosines) ** weights["steepness"] @ targets
    result = _shares(names + votes)
    if len(shown := np.flatnonzero(targets[:, :-1].any(axis=0))):
        errors = np.linalg.solve(gram + RIDGE * np.eye(len(gram)), targets - of_examples)
        evidence = {
            "votes_power": Evidence(np.log(votes[:, shown])),
            "correction": Evidence(cosines @ errors[:, shown]),
        }
        logits = np.log(names[:, shown] + np.exp(weights["floor"])) + fuse(evidence, weights)
        result[:, shown] = result[:, shown].sum(axis=1, keepdims=True) * special.softmax(logits, axis=1)
    return _shares(result + COPY_ODDS * (cosines > COPY) @ targets)


def by_size(
    probabilities: np.ndarray,
    features: np.ndarray,
    sides: np.ndarray,
    labels: np.ndarray,
    meanings: np.ndarray,
) -> np.ndarray:
    """(M, Q): look-alike classes that words cannot tell apart share what they got by their examples' real sizes.

    `features` and `sides` (metres, or NaN) are of the shapes and then of the E examples, whose columns are `labels`.
    `meanings` (Q,) is equal for classes that name the same thing, or nothing.
    """
    count, result = len(probabilities), probabilities.copy()
    logs = np.log(np.sort(sides, axis=1) + THINNEST * sides.max(axis=1, keepdims=True))
    is_sized = np.isfinite(logs).all(axis=1)
    are_alike = (features[count:] @ features[count:].T > ALIKE) & (meanings[labels] == meanings[labels, None])
    # One example of unknown size leaves its whole class to the pictures.
    is_usable = ~np.isin(labels, labels[~is_sized[count:]])
    families = components(labels[np.argwhere(are_alike & is_usable & is_usable[:, None])], len(meanings))
    rows = np.flatnonzero(is_sized[:count])
    for family in np.flatnonzero(np.bincount(families) > 1):
        columns = np.flatnonzero(families == family)
        offsets = (logs[rows, None] - logs[count:][labels == column] for column in columns)
        misfits = np.column_stack(
            [np.log1p((one / SIZE_SPREAD) ** 2).sum(axis=2).min(axis=1) for one in offsets]
        )
        total = (own := result[np.ix_(rows, columns)]).sum(axis=1, keepdims=True)
        logits = np.log(own / total.clip(1e-300) + MIN_SHARE) - SIZE_POWER * misfits
        result[np.ix_(rows, columns)] = total * special.softmax(logits, axis=1)
    return result


def _shares(table: np.ndarray) -> np.ndarray:
    return table / table.sum(axis=1, keepdims=True)
