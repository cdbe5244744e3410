"""A model as Python programs use it."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.examples import ExampleSource, is_many
from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.scan_search import Match, search_scan
from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.api.shapes import Classification, ShapeModel
from zs3d_jax.data.cloud import Cloud, as_cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.upright import Building, upright_scan
from zs3d_jax.data.upright.task import looks_like_rooms
from zs3d_jax.features.siglip import FILES, load_siglip
from zs3d_jax.io.cache import content_key
from zs3d_jax.io.errors import DownloadError, InputError
from zs3d_jax.io.settings import parse_floors
from zs3d_jax.methods.labelling import DescribedRoom
from zs3d_jax.runtime.startup import library_call
from zs3d_jax.semantics.clicks import ClickSource, read_clicks
from zs3d_jax.semantics.vocabulary import HintSource, NameSource, Naming

# Loads a task's ShapePredictor or RoomPredictor.
Part = Callable[[], tuple[Any, Naming]]

MAX_KEPT_POINTS = 1_000_000  # About 350 MB, with their descriptions.


class Model:
    """Names shapes, labels scans, or both. `parts` loads what each of its tasks needs, on first use."""

    def __init__(self, parts: Mapping[str, Part], for_new_names: "Model | None" = None) -> None:
        self.parts, self.for_new_names = parts, for_new_names
        self._last_scan: dict[str, tuple[Building, list[DescribedRoom]]] = {}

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

    def for_names(self, classes: NameSource | None, tags: NameSource | None = None) -> "Model":
        """The model that answers for these names: a run with the pretrained model, if it did not learn them all."""
        if self.for_new_names and tags:
            return self.for_new_names
        if not self.for_new_names or classes is None:
            return self
        if not (new := (self.shapes if "objects" in self.parts else self.rooms).naming.new_names(classes)):
            return self
        try:
            load_siglip().file(FILES[0])
        except DownloadError as error:
            raise DownloadError(
                f"The run did not learn {new[0].label!r}, so it needs the pretrained model. {error} "
                "To go without it, give --use_pictures=false."
            ) from None
        return self.for_new_names

    @library_call()
    def classify(
        self,
        points: Any,
        classes: NameSource | None = None,
        *,
        hints: HintSource = None,
        joint: bool = False,
        vectors: str = "",
        up_axis: str | None = None,
        examples: ExampleSource = None,
        allow_other: bool | None = None,
        units: str | float | None = None,
        tags: NameSource | None = None,
    ) -> Classification | list[Classification]:
        """One shape (a Cloud, an (N, 3) array or a path), or a list of them. The default names are the model's own.

        `examples` is a folder with a folder for each class, or a dict from each name to its shapes.
        `units` is for the shapes that state none. Each of `tags` is scored by itself.
        """
        model = self.for_names(classes, tags)
        question = model.shapes.question(classes, hints, vectors, examples, allow_other, up_axis, units, tags)
        samples = model._samples(points, up_axis, units)
        answers = model.shapes.catalogued(model.shapes.answer(samples, question, joint), samples, question)
        return answers if is_many(points) else answers[0]

    @library_call()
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
        floors: Sequence[float] | None = None,
    ) -> Segmentation:
        """A Cloud, or an (N, 3) or (N, 6) array. `classes` add to a run's seen ones; the default is the model's own.

        `examples` are clicks: a CSV file, or rows of (x, y, z, name) or (x, y, z, name, spread).
        `floors` are the storeys' floor heights in metres, in place of those that are found.
        """
        model = self.for_names(classes)
        vocabulary, clicks = model.rooms.vocabulary(classes, hints, vectors), read_clicks(examples)
        building, rooms = model._scan(as_cloud(points), up_axis, units, parse_floors(floors))
        return model.rooms.label(building, vocabulary, clicks, rooms)

    @library_call()
    def search(
        self,
        points: Any,
        text: str,
        *,
        top: int = 10,
        up_axis: str | None = None,
        units: str | None = None,
        floors: Sequence[float] | None = None,
    ) -> list[Match]:
        """The objects of a scan that best match a phrase, the best first; all for a `top` of 0."""
        if self.rooms.naming.seen:
            raise InputError("A run cannot search a scan. Use `pretrained()`.")
        building, rooms = self._scan(as_cloud(points), up_axis, units, parse_floors(floors))
        return search_scan(self.rooms, building, text, top, rooms)

    @library_call()
    def features(
        self, points: Any, *, task: str = "", up_axis: str | None = None, units: str | None = None
    ) -> np.ndarray:
        """(F,) for a shape and (M, F) for a list of them; (N, F) for a scan, with NaN where a point is left out.

        `task` is `objects` or `scenes`. Without it, a model of both takes what looks like a room for a scan.
        """
        if task not in ("", "objects", "scenes"):
            raise InputError(f"The task is {task!r}. Give `objects` for shapes, or `scenes` for a scan.")
        task = task or (next(iter(self.parts)) if len(self.parts) == 1 else "")
        if task == "scenes" or not (task or is_many(points)):
            is_path = isinstance(points, str | os.PathLike)
            points = read_cloud(Path(points).expanduser()) if is_path else as_cloud(points)
            if task or looks_like_rooms(points, up_axis, units):
                return self.rooms.features(upright_scan(points, up_axis, units))
        features = self.shapes.describe(self._samples(points, up_axis)).features
        return features if is_many(points) else features[0]

    def _scan(
        self, cloud: Cloud, up_axis: str | None, units: str | None, floors: list[float]
    ) -> tuple[Building, list[DescribedRoom]]:
        """The last small scan is kept, with its rooms' descriptions, so that other names or clicks are quick."""
        if len(cloud.xyz) > MAX_KEPT_POINTS or cloud.faces is not None or cloud.survey:
            return upright_scan(cloud, up_axis, units, floors=floors), []
        stated = cloud.height_scale, cloud.up_axis, cloud.units, cloud.crs
        key = content_key(cloud.xyz, cloud.rgb, cloud.withheld, *stated, up_axis, units, *floors)
        if not (kept := self._last_scan.get(key)):
            building = upright_scan(cloud, up_axis, units, floors=floors)
            kept = building, self.rooms.rooms_of(building)
            self._last_scan = {key: kept}
        return dataclasses.replace(kept[0], source=cloud), kept[1]

    def _samples(self, points: Any, up_axis: str | None, units: str | float | None = None) -> list[Any]:
        return self.shapes.samples(points if is_many(points) else [points], up_axis, units=units)
