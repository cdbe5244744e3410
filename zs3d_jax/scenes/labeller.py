"""From a scan to each point's class, for one run and one set of names."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.scans import Scan
from zs3d_jax.metrics import Predictions
from zs3d_jax.queries import Query
from zs3d_jax.runs import Run
from zs3d_jax.scenes import reading
from zs3d_jax.scenes.config import SceneConfig
from zs3d_jax.scenes.heads import head_of
from zs3d_jax.scenes.patches import Patches
from zs3d_jax.scenes.reference import Reference
from zs3d_jax.scenes.train import network_of
from zs3d_jax.transfer.evidence import Calibration, Evidence, side_by_side
from zs3d_jax.transfer.space import name_scores

LEAST_HINT = -0.25  # A thing that its best hint makes less likely than this is `other`.
# For the papers' methods, which have no rehearsal: their own margin is the gate.
UNREHEARSED = Calibration(np.array([[1, 0], [0.1, 4]]), np.array([[-1, 0, 0, 0], [-1, 0, 0, 0]]))

Scores = tuple[np.ndarray, np.ndarray, np.ndarray]  # Logits for the seen, the unseen and all names.


class Labels(NamedTuple):
    predictions: Predictions
    confidence: np.ndarray  # Of the generalized label.


class Labeller:
    """The first `seen_count` names of `query` are the seen side. The label after its last is `other`."""

    def __init__(
        self, run: Run[SceneConfig], variables: Any, query: Query, seen_count: int, batch_size: int = 0
    ) -> None:
        self.run, self.config, self.seen_count = run, run.config, seen_count
        self.new = query.part(query.is_new)
        self.hinted = np.isfinite(self.new.hints).any(1)
        head = head_of(run, variables, query, seen_count)
        self.runner = reading.point_runner(network_of(run), variables, *head, batch_size)
        rehearsed = run.config.method == "calibrated"
        self.gram = Reference.restore(run.final("reference")).features.space.gram if rehearsed else None
        self.calibration = Calibration(**run.final("calibration")) if rehearsed else UNREHEARSED
        self.has_other = rehearsed or run.config.use_unlabelled or bool(self.hinted.any())

    def __call__(self, cloud: Cloud) -> Labels:
        """For finite points in metres, z up. Each takes the labels of the nearest thinned point."""
        scan = Scan.of(cloud, self.config.voxel_size)
        labels, confidence = self._label(scan)
        nearest = scan.nearest(cloud.xyz)
        return Labels(Predictions(*labels[:, nearest]), confidence[nearest])

    def _label(self, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        readings = reading.read_scan(self.config, self.runner, scan)
        scores = (
            self._weighed(scan, readings) if self.has_other else functools.partial(_as_published, readings)
        )
        labels, confidence = np.empty((3, len(scan.xyz)), np.int16), np.empty(len(scan.xyz), np.float32)
        for rows in reading.chunks(len(scan.xyz)):
            seen, unseen, both = (side.astype(np.float32) for side in scores(rows))
            labels[0, rows], labels[2, rows] = seen.argmax(1), both.argmax(1)
            labels[1, rows] = self.seen_count + (unseen.argmax(1) if unseen.size else 0)
            confidence[rows] = special.softmax(both, axis=1).max(1)
        return labels, confidence

    def _weighed(self, scan: Scan, readings: reading.Readings) -> Callable[[slice], Scores]:
        patches, calibration = Patches.of(scan, self.config.colour), self.calibration
        if self.gram is None:
            readings = _as_evidence(readings, self.seen_count)
        seen, familiarity = readings["seen"], patches.smoothed(readings.pop("familiarity"))
        none = patches.smoothed(readings.pop("none"))[:, 0].astype(np.float32) if "none" in readings else None
        strange = reading.strangeness(familiarity) if none is None else special.expit(none)
        names, hints = reading.pooled_evidence(
            scan, patches, strange, readings.pop("products"), self.new.hints
        )
        if self.gram is not None:
            names = name_scores(names, self.gram, self.run.known_vectors, self.new.vectors)

        def scores(rows: slice) -> Scores:
            patch = patches.index[rows]
            evidence = Evidence(familiarity[rows].astype(np.float32), names[patch], hints[patch], self.hinted)
            novelty = calibration.novelty(evidence) if none is None else none[rows]
            new = calibration.new_scores(evidence)
            fits = np.where(
                self.hinted, evidence.hints >= LEAST_HINT, evidence.names >= calibration.least_name
            )
            # `other` takes the new side where no name fits.
            offered = np.column_stack([np.where(fits, new, -np.inf), np.where(fits.any(1), -np.inf, 0)])
            return seen[rows], new, side_by_side(seen[rows].astype(np.float32), offered, novelty)

        return scores


def _as_published(readings: reading.Readings, rows: slice) -> Scores:
    return readings["seen"][rows], readings["unseen"][rows], readings["all"][rows]


def _as_evidence(readings: reading.Readings, seen_count: int) -> reading.Readings:
    both = readings.pop("all")
    margin = both[:, :seen_count].max(1) - both[:, seen_count:].max(1, initial=-100)
    return readings | {"familiarity": np.stack([margin, margin], 1), "products": readings["unseen"]}
