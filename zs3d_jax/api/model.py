"""A model as Python programs use it."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.api.shapes import Classification, ShapeModel
from zs3d_jax.data.cloud import Cloud, as_cloud
from zs3d_jax.data.upright import upright_scan
from zs3d_jax.io.errors import InputError
from zs3d_jax.methods.method import Predictor
from zs3d_jax.semantics.clicks import ClickSource, read_clicks
from zs3d_jax.semantics.vocabulary import HintSource, NameSource, Naming

Part = Callable[[], tuple[Predictor, Naming]]


class Model:
    """Names shapes, labels scans, or both. `parts` loads what each of its tasks needs, on first use."""

    def __init__(self, parts: Mapping[str, Part]) -> None:
        self.parts = parts

    @functools.cached_property
    def shapes(self) -> ShapeModel:
        if "objects" not in self.parts:
            raise InputError(
                "This run labels the points of rooms. Call `segment`, or load a run trained on shapes."
            )
        return ShapeModel(*self.parts["objects"]())

    @functools.cached_property
    def rooms(self) -> RoomModel:
        if "scenes" not in self.parts:
            raise InputError("This run names whole shapes. Call `classify`, or load a run trained on rooms.")
        return RoomModel(*self.parts["scenes"]())

    def classify(
        self,
        points: Any,
        classes: NameSource | None = None,
        *,
        hints: HintSource = None,
        joint: bool = False,
        vectors: str = "",
        up_axis: str | None = None,
    ) -> Classification | list[Classification]:
        """One shape (a Cloud or an (N, 3) array), or a list of them. The default names are the model's own."""
        vocabulary = self.shapes.vocabulary(classes, hints, vectors)
        answers = self.shapes.answer(self._samples(points, up_axis), vocabulary, joint)
        return answers if _is_many(points) else answers[0]

    def segment(
        self,
        points: Any,
        classes: NameSource | None = None,
        *,
        hints: HintSource = None,
        examples: ClickSource = None,
        vectors: str = "",
        up_axis: str | None = None,
        units: str | None = None,
    ) -> Segmentation:
        """A Cloud, or an (N, 3) or (N, 6) array. `classes` add to a run's seen ones; the default is the model's own.

        `examples` are clicks: a CSV file, or rows of (x, y, z, name) or (x, y, z, name, spread).
        """
        vocabulary, clicks = self.rooms.vocabulary(classes, hints, vectors), read_clicks(examples)
        return self.rooms.label(upright_scan(as_cloud(points), up_axis, units), vocabulary, clicks)

    def features(self, points: Any, *, up_axis: str | None = None, units: str | None = None) -> np.ndarray:
        """(F,) for a shape and (M, F) for a list of them; (N, F) for a scan, with NaN where a point is left out."""
        if "objects" not in self.parts:
            return self.rooms.features(upright_scan(as_cloud(points), up_axis, units))
        features = self.shapes.describe(self._samples(points, up_axis))["features"]
        return features if _is_many(points) else features[0]

    def _samples(self, points: Any, up_axis: str | None) -> list[Any]:
        shapes = points if _is_many(points) else [points]
        return [self.shapes.predictor.sample(as_cloud(shape), up_axis) for shape in shapes]


def _is_many(points: Any) -> bool:
    if isinstance(points, Cloud) or not hasattr(points, "__len__") or not len(points):
        return False
    return isinstance(points[0], Cloud) or np.ndim(points[0]) == 2
