"""Fusion for the points of a room: the gate decides each point, and new names are chosen for whole things."""

import dataclasses
from collections.abc import Mapping

import numpy as np
from scipy import special

from zs3d_jax.data.scans import Scan
from zs3d_jax.evidence.fusion import Calibration, Evidence, both_sides, rows_of
from zs3d_jax.evidence.heights import height_evidence
from zs3d_jax.regions.patches import Pooling, cut_patches, plane_smoother
from zs3d_jax.runtime.chunks import Lazy
from zs3d_jax.semantics.vocabulary import Vocabulary

MIN_HINT = -0.25  # A thing that its best hint makes less likely than this is `other`.
# Pooling needs a gate before any is calibrated: a point counts as new from this many standard deviations.
ROUGH_THRESHOLD, ROUGH_SLOPE = 1.3, 2.0


@dataclasses.dataclass(frozen=True, eq=False)
class GatedRoom:
    """A room's M thinned points, with how new each looks. Nothing here depends on the new names."""

    scan: Scan
    pooling: Pooling
    seen: np.ndarray  # (M, C) logits of the seen classes
    measures: dict[str, np.ndarray]  # Of novelty, each (M,), smoothed along surfaces.
    learnt_gate: np.ndarray | None  # (M,) logits from unlabelled points, which replace the measures

    @classmethod
    def of(
        cls,
        scan: Scan,
        colour: bool,
        seen: np.ndarray,
        measures: Mapping[str, np.ndarray],
        learnt_gate: np.ndarray | None,
    ) -> "GatedRoom":
        """Each measure, and the learnt gate, is (M, 1)."""
        patches = cut_patches(scan, colour)
        smooth = plane_smoother(patches)
        smoothed = {name: smooth(values[:, 0]) for name, values in measures.items()}
        if learnt_gate is None:
            gate, rough = None, ROUGH_SLOPE * (np.mean([*smoothed.values()], 0, np.float32) - ROUGH_THRESHOLD)
        else:
            gate = rough = smooth(learnt_gate[:, 0]).astype(np.float32)
        return cls(scan, Pooling(patches, special.expit(rough)), seen, smoothed, gate)

    def scores(
        self,
        calibration: Calibration,
        words: Evidence,
        vocabulary: Vocabulary,
        possible: np.ndarray | bool = True,
    ) -> Lazy:
        """(M, Q + 1) logits, from the `words` evidence of each patch. The last column is `other`.

        A new name that is not `possible` (U,) takes no point.
        """
        evidence = {"words": words, "hints": height_evidence(self.scan, self.pooling, vocabulary.new.hints)}

        def scores(rows: slice) -> np.ndarray:
            here = rows_of(evidence, self.pooling.patches.index[rows])
            named, fits = calibration.named(here), calibration.fits(here) & possible
            if vocabulary.is_new.all():  # Nothing competes with the new names.
                return np.column_stack([named, np.full(len(named), -np.inf, np.float32)])
            if self.learnt_gate is None:
                novelty = calibration.novelty({name: m[rows] for name, m in self.measures.items()}, here)
            else:
                novelty = self.learnt_gate[rows]
            # `other` takes the new side where no name fits.
            offered = np.column_stack([np.where(fits, named, -np.inf), np.where(fits.any(1), -np.inf, 0)])
            seen, new = both_sides(self.seen[rows].astype(np.float32), offered.astype(np.float32), novelty)
            return np.column_stack([vocabulary.arranged(seen, new), new[:, -1]])

        return Lazy((len(self.seen), len(vocabulary) + 1), scores)
