"""The groups of figures, each of which is one table of docs/scores.md."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from zs3d_jax.api.model import Model
from zs3d_jax.experiments.development import Development
from zs3d_jax.experiments.scores import (
    building_scores,
    click_scores,
    duplicate_scores,
    object_scores,
    opening_scores,
    room_scores,
    shape_scores,
)
from zs3d_jax.experiments.scores.tables import Table

Kind = Literal["development", "generated", "test"]
# How many points a figure may lose. Those of generated data are checked on any processor, whose rounding may
# move a region or a view: shifting the points by a micrometre changed one figure by 3.6, and the rest by under 1.
# Test sets choose nothing, so they have no limit.
TOLERANCES: dict[Kind, float] = {"development": 1.0, "generated": 5.0}


class Group(NamedTuple):
    kind: Kind
    compute: Callable[[Model, Development], Table]


GROUPS = {
    "psb": Group("development", lambda model, data: shape_scores.psb(model.shapes, data)),
    "library": Group("development", lambda model, data: shape_scores.library(model.shapes, data)),
    "catalogued": Group("development", lambda model, data: shape_scores.catalogued(model.shapes, data)),
    "tags": Group("development", lambda model, data: shape_scores.tags(model.shapes, data)),
    "modelnet": Group("development", lambda model, data: shape_scores.modelnet(model.shapes, data)),
    "broad_names": Group("development", lambda model, data: shape_scores.broad_names(model.shapes, data)),
    "examples": Group("development", lambda model, data: shape_scores.examples(model.shapes, data)),
    "duplicates": Group("development", lambda _, data: duplicate_scores.duplicates(data)),
    "rooms": Group("development", lambda model, data: room_scores.rooms(model.rooms, data)),
    "wordings": Group("development", lambda model, data: room_scores.wordings(model.rooms, data)),
    "named_rooms": Group("development", lambda model, data: room_scores.named_rooms(model.rooms, data)),
    "objects": Group("development", lambda model, data: object_scores.objects(model.rooms, data)),
    "clicks": Group("development", lambda model, data: click_scores.clicks(model.rooms, data)),
    "upright": Group("development", lambda _, data: building_scores.upright(data)),
    "buildings": Group("development", lambda _, data: building_scores.buildings(data)),
    "openings": Group("development", lambda model, data: opening_scores.openings(model.rooms, data)),
    # These three are generated, but too slow for the quick check.
    "fresh_scans": Group("development", lambda _, data: building_scores.generated_upright()),
    "fresh_buildings": Group("development", lambda _, data: building_scores.generated_buildings()),
    "fresh_openings": Group("development", lambda _, data: opening_scores.generated_openings()),
    "generated_shapes": Group("generated", lambda model, _: shape_scores.generated_shapes(model.shapes)),
    "generated_rooms": Group("generated", lambda model, _: room_scores.generated_rooms(model.rooms)),
    "test_shapes": Group("test", lambda model, data: shape_scores.test_shapes(model.shapes, data)),
    "test_rooms": Group("test", lambda model, data: room_scores.test_rooms(model.rooms, data)),
    "test_objects": Group("test", lambda model, data: object_scores.objects(model.rooms, data, test=True)),
    "test_upright": Group("test", lambda _, data: building_scores.upright(data, test=True)),
}
