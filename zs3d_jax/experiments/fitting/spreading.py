"""Fits how far a click spreads in real rooms."""

from collections.abc import Iterable, Iterator

import numpy as np

from zs3d_jax.evidence.clicks import RULED_OUT, same_class, signs_of
from zs3d_jax.evidence.fitting import most_probable
from zs3d_jax.experiments.scores.asking import Scan
from zs3d_jax.experiments.simulated_user import touching, wrong_patches
from zs3d_jax.io.weights import Weights
from zs3d_jax.methods.clicking import Clicked
from zs3d_jax.semantics.clicks import Click

PRIOR = {"network": 1.0, "near": 0.0, "name": 0.0, "bias": 0.0}
SPREADS = {"network": 1.0, "near": 3.0, "name": 1.0, "bias": 2.0}
CLICKS = 20  # In each room.


def fit_spreading(scans: Iterable[Scan]) -> Weights:
    """A logistic regression, on the regions that clicks on the largest wrong patches might change."""
    table, shares, sizes = map(
        np.concatenate, zip(*(one for scan in scans for one in _cases(scan)), strict=True)
    )

    def loss(weights: Weights) -> float:
        logits = table @ [weights[name] for name in PRIOR]
        return float(sizes @ (np.logaddexp(0, logits) - shares * logits))

    return most_probable(loss, PRIOR, SPREADS)


def _cases(scan: Scan) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each click in each room: the regions' signs, the share of each that has its class, and their widths."""
    cloud, truth, names, _ = scan.room
    rows = wrong_patches(
        cloud.xyz, touching(cloud.xyz), truth, scan.label().labels, np.ones(len(truth)), CLICKS
    )
    clicks = [Click._make([*cloud.xyz[row], names[truth[row]], True]) for row in rows]
    clicked = Clicked.of(scan.building, scan.described, scan.model.vocabulary(names), clicks)
    later = scan.region_counts(len(names) + 1)[:, :-1].astype(float)
    for number, room in enumerate(scan.described):
        places, regions = clicked.places(room, room.scores(clicked.vocabulary)), room.regions
        counts, later = np.split(later, [len(regions.areas)])
        for click, region in clicked.spreading.items():
            label = clicked.labels[click]
            alike = same_class(places, region, label, clicked.rooms[click] == number)
            signs = signs_of(places, region, label, alike)
            is_open = (alike > RULED_OUT) & counts.any(1) & (places.answers.argmax(1) != label)
            table = np.column_stack([signs[name].scores[is_open] for name in PRIOR])
            yield table, counts[is_open, label] / counts[is_open].sum(1), np.sqrt(regions.areas[is_open])
