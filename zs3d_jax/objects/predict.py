"""A trained run, ranking shapes against any names."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from zs3d_jax.data.boxes import box_sides
from zs3d_jax.data.cloud import Cloud, as_cloud
from zs3d_jax.data.geometry import shape_points
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.objects import sizes
from zs3d_jax.objects.backbone import backbone_runner, posed, run_backbone
from zs3d_jax.objects.config import ObjectConfig
from zs3d_jax.objects.conse import conse
from zs3d_jax.objects.joint import refine, refine_with_gate
from zs3d_jax.objects.reference import Reference
from zs3d_jax.objects.train import last_stage, network_of
from zs3d_jax.queries import HintSource, Query, chosen_hints, typed_names
from zs3d_jax.runs import Run
from zs3d_jax.runtime.supervised import variables_of
from zs3d_jax.transfer.evidence import Calibration, Evidence, side_by_side
from zs3d_jax.transfer.space import name_scores, unit

SAMPLED_POINTS = 1024  # At least: a box needs more points than a network does.
SEEN_SCALE = 20.0  # From a cosine with a class mean to a logit.
CONSE_SCALE, CONSE_HINTS = 5.0, 0.6


class Readings(NamedTuple):
    """What the backbone makes of M shapes, whatever the names."""

    features: np.ndarray  # (M, F): in the whitened space, if the run has one
    logits: np.ndarray  # (M, known classes)
    sides: np.ndarray  # (M, 3)

    def part(self, rows: np.ndarray) -> "Readings":
        return Readings(*(array[rows] for array in self))


@dataclasses.dataclass(frozen=True)
class Classification:
    label: str
    scores: dict[str, float]  # For each name, in the order given. They sum to 1.


class ShapeModel:
    def __init__(self, run: Run[ObjectConfig]) -> None:
        self.run, self.config = run, run.config
        self.variables = variables_of(run.final(last_stage(run)))
        self.runner = backbone_runner(network_of(run), self.variables)
        self.reference = (
            Reference.restore(run.final("reference")) if self.config.method == "calibrated" else None
        )
        self.space = self.reference and self.reference.space
        self.calibration = Calibration(**run.final("calibration")) if self.space else None

    def classify(
        self,
        points: Any,
        classes: str | Sequence[str] | None = None,
        *,
        hints: HintSource = None,
        joint: bool = False,
        vectors: str = "",
        up_axis: str | None = None,
    ) -> Classification | list[Classification]:
        """One shape (a Cloud or an (N, 3) array), or a list of them. The default names are the run's own."""
        query = self.query(classes, hints, vectors)
        is_many = not isinstance(points, Cloud) and hasattr(points, "__len__") and len(points) > 0
        is_many = is_many and (isinstance(points[0], Cloud) or np.ndim(points[0]) == 2)
        shapes = [self.sample(as_cloud(shape), up_axis) for shape in (points if is_many else [points])]
        answers = self.answer(np.stack(shapes), query, joint)
        return answers if is_many else answers[0]

    def segment(self, *_arguments: Any, **_options: Any) -> Any:
        raise InputError("This run names whole shapes. Call `classify`, or load a run trained on rooms.")

    def query(self, classes: str | Sequence[str] | None, hints: HintSource, vectors: str) -> Query:
        names = self.run.classes if classes is None else typed_names(self.run, classes)
        query = Query.of(self.run, names, chosen_hints(self.run, hints, names), vectors)
        for index in np.flatnonzero(query.is_new & (np.isfinite(query.hints).sum(1) == 1)):
            log.warning(
                "The hint for %r gives one side, and only proportions count. Add another.", names[index].label
            )
        return query

    def sample(self, cloud: Cloud, up_axis: str | None) -> np.ndarray:
        return shape_points(cloud, max(SAMPLED_POINTS, self.config.points), up_axis)

    def answer(self, shapes: np.ndarray, query: Query, joint: bool) -> list[Classification]:
        scores = special.softmax(self.rank(self.read(shapes), query, joint).astype(np.float64), axis=1)
        return [
            Classification(query.labels[row.argmax()], dict(zip(query.labels, row.tolist(), strict=True)))
            for row in scores
        ]

    def read(self, shapes: np.ndarray, batch_size: int = 0) -> Readings:
        runner = (
            backbone_runner(network_of(self.run), self.variables, batch_size) if batch_size else self.runner
        )
        features, logits = run_backbone(self.config, runner, posed(self.config, shapes))
        return Readings(self.space.place(features) if self.space else features, logits, box_sides(shapes))

    def rank(self, readings: Readings, query: Query, joint: bool = False) -> np.ndarray:
        """(M, Q) logits. Joint refinement leaves the order of the seen classes alone: that is already good."""
        joint = joint and bool(query.is_new.any())
        if self.space:
            return self._calibrated(readings, query, joint)
        scores = self._as_published(readings, query)
        return refine(scores, unit(readings.features - readings.features.mean(0)), False) if joint else scores

    def _as_published(self, readings: Readings, query: Query) -> np.ndarray:
        if not query.is_new.any():
            return readings.logits[:, query.known]
        cosines = conse(readings.logits, self.run.known_vectors, query.vectors, self.config.top_t)
        hints = np.where(query.is_new[:, None], query.hints, np.nan)
        return CONSE_SCALE * cosines + CONSE_HINTS * sizes.size_evidence(readings.sides, hints)

    def _calibrated(self, readings: Readings, query: Query, joint: bool) -> np.ndarray:
        space, calibration, new = self.space, self.calibration, query.part(query.is_new)
        assert space and calibration and self.reference
        evidence = Evidence(
            self.reference.familiarity(readings.features, readings.logits),
            name_scores(readings.features @ space.means.T, space.gram, self.run.known_vectors, new.vectors),
            sizes.size_evidence(readings.sides, new.hints),
            sizes.usable(new.hints),
        )
        seen = SEEN_SCALE * space.cosines(readings.features)
        named, novelty = calibration.new_scores(evidence), calibration.novelty(evidence)
        if joint:
            cluster = bool(query.is_new.all() and evidence.hinted.all())
            named, novelty = refine_with_gate(named, novelty, readings.features, cluster)
        scores = side_by_side(seen, named, novelty)
        return scores[:, np.where(query.is_new, seen.shape[1] + query.is_new.cumsum() - 1, query.known)]
