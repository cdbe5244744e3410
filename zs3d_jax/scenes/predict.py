"""A trained run, labelling every point of a scan with its seen classes and any new names."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud, as_cloud
from zs3d_jax.data.upright import upright_scan
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.queries import HintSource, Query, chosen_hints, typed_names
from zs3d_jax.runs import Run
from zs3d_jax.runtime.supervised import variables_of
from zs3d_jax.scenes.config import SceneConfig
from zs3d_jax.scenes.labeller import Labeller
from zs3d_jax.scenes.train import last_stage

OTHER = "other"


@dataclasses.dataclass(frozen=True, eq=False)
class Segmentation:
    labels: np.ndarray  # (N,) indices of `classes`, in the input's order; -1 where a coordinate is not finite
    confidence: np.ndarray  # (N,) from 0 to 1
    classes: list[str]  # The seen classes, the new names, and `other` if the method has it.
    unseen: list[str]  # The new names.


class RoomModel:
    def __init__(self, run: Run[SceneConfig]) -> None:
        self.run, self.config = run, run.config
        self.variables = variables_of(run.final(last_stage(run)))

    def segment(
        self,
        points: Any,
        classes: str | Sequence[str] | None = None,
        *,
        hints: HintSource = None,
        vectors: str = "",
        up_axis: str | None = None,
        units: str | None = None,
    ) -> Segmentation:
        """A Cloud, or an (N, 3) or (N, 6) array. `classes` add to the seen ones; the default is the run's unseen."""
        return self.apply(self.labeller(classes, hints, vectors), as_cloud(points), "given", up_axis, units)

    def classify(self, *_arguments: Any, **_options: Any) -> Any:
        raise InputError(
            "This run labels the points of rooms. Call `segment`, or load a run trained on shapes."
        )

    def labeller(self, classes: str | Sequence[str] | None, hints: HintSource, vectors: str) -> Labeller:
        run = self.run
        typed = run.split.unseen if classes is None else typed_names(run, classes) if len(classes) else []
        taken = {name_key(label) for label in (*run.labels, OTHER)}
        names = [*run.known, *(name for name in typed if name_key(name.label) not in taken)]
        query = Query.of(run, names, chosen_hints(run, hints, names), vectors)
        return Labeller(run, self.variables, query, len(run.known))

    def apply(
        self, labeller: Labeller, cloud: Cloud, name: str, up_axis: str | None, units: str | None
    ) -> Segmentation:
        self.check_colour(cloud.rgb is not None, f"The room {name}")
        building = upright_scan(cloud, up_axis, units, name)
        found = [labeller(room.cloud) for room in building.rooms]
        labels = building.gather([room.predictions.generalized for room in found], -1).astype(np.int32)
        confidence = building.gather([room.confidence for room in found], 0)
        classes = [*self.run.labels, *labeller.new.labels, *[OTHER] * labeller.has_other]
        return Segmentation(labels, confidence, classes, labeller.new.labels)

    def check_colour(self, has_colour: bool, subject: str) -> None:
        if self.config.colour and not has_colour:
            raise InputError(
                f"{subject} has no colour, and this model needs it. Export the points with red, green and "
                "blue, or train a model with --colour=false."
            )
