"""The answer for one scan: a label for every point, and the objects, walls, rooms and storeys that they make up."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs3d_jax.building.openings import Labelled
from zs3d_jax.building.schedule import FoundOpening
from zs3d_jax.building.structure import FoundWall, Structure
from zs3d_jax.data.upright import Building, Room, Storey
from zs3d_jax.features.scans.describing import describe_regions
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing, suggestion
from zs3d_jax.io.settings import listed
from zs3d_jax.methods.labelling import POINTS_AT_ONCE, PointLabels
from zs3d_jax.regions.inventory import (
    Answers,
    FoundObject,
    FoundRoom,
    Grouping,
    Inventory,
    found_rooms,
    group_objects,
)
from zs3d_jax.runtime.threads import ahead
from zs3d_jax.semantics.catalogue import spelt_thing, things_named

Names = str | Sequence[str]  # A list, or one text with commas.


@dataclasses.dataclass(frozen=True, eq=False)
class Segmentation:
    """Arrays follow the input's N points. Objects are worked out when they are first asked for."""

    labels: np.ndarray  # (N,) indices of `classes`; -1 for a point that is left out
    confidence: np.ndarray  # (N,) from 0 to 1
    classes: list[str]  # The seen classes, the new names, and `other` if the method has it.
    unseen: list[str]  # The new names.
    protocol: dict[str, Any]  # The side information of the model, such as `pictures`.
    building: Building = dataclasses.field(repr=False)
    # Of the building's rooms. A mesh's hold points sampled from its faces, which show more than its corners do.
    parts: Sequence[PointLabels] = dataclasses.field(repr=False)
    # The objects, if a user has edited them.
    grouping: Grouping | None = dataclasses.field(default=None, repr=False)

    @functools.cached_property
    def structure(self) -> Structure:
        grouping = self.grouping or group_objects(self.building, self.answers, self.classes)
        labels = np.concatenate([room.labels for room in self.parts])
        confidence = np.concatenate([room.confidence for room in self.parts])
        return Structure(self.building, Labelled(labels, confidence, grouping, self.classes))

    @property
    def inventory(self) -> Inventory:
        return self.structure.inventory

    @property
    def answers(self) -> list[Answers]:
        """A run has not looked for objects, so the geometry network does that now."""

        def of_room(pair: tuple[Room, PointLabels]) -> Any:
            room, own = pair
            if own.region is None:
                with POINTS_AT_ONCE.taking(len(own.labels)):
                    own = own.with_candidates(describe_regions(room.cloud, pictures=False))
            return own.labels, own.confidence, own.region, own.of_region, own.quality

        return list(ahead(of_room, list(zip(self.building.rooms, self.parts, strict=True))))

    @property
    def instances(self) -> np.ndarray:
        """(N,): each point's object, from 1; 0 for a point in none."""
        return self.inventory.instances

    @property
    def objects(self) -> list[FoundObject]:
        return self.inventory.objects

    @property
    def storeys(self) -> list[Storey]:
        return self.building.storeys

    @functools.cached_property
    def rooms(self) -> list[FoundRoom]:
        return found_rooms(self.building)

    @property
    def walls(self) -> list[FoundWall]:
        return self.structure.walls

    @property
    def openings(self) -> list[FoundOpening]:
        return self.structure.openings

    @property
    def point_rooms(self) -> np.ndarray:
        """(N,): each point's room, from 1; 0 for a point in none, such as one outside."""
        return self.building.of_rooms(lambda room: room.space)

    def keep(self, names: Names) -> np.ndarray:
        """(N,) bool: the points of these classes."""
        return np.isin(self.labels, class_numbers(names, self.classes))

    def drop(self, names: Names) -> np.ndarray:
        """(N,) bool: all the points but those of these classes."""
        return ~self.keep(names)


def class_numbers(names: Names, classes: Sequence[str]) -> list[int]:
    """The places of these names among the classes, in any case or spacing, singular or plural.

    A broad name that is not a class, such as `furniture`, stands for the classes that are kinds of it.
    """
    numbers, found = {name_key(name): number for number, name in enumerate(classes)}, []
    for name in listed(names) if isinstance(names, str) else names:
        if (key := same_thing(name, numbers)) is not None:
            found.append(numbers[key])
        elif kinds := _kinds(name, classes):
            found += kinds
        else:
            raise InputError(
                f"Cannot keep or drop {name!r}{suggestion(name, classes)}, which is not one of the classes: "
                f"{', '.join(classes)}. Choose from those, or add it to the classes."
            )
    return found


def _kinds(name: str, classes: Sequence[str]) -> list[int]:
    if not (broad := spelt_thing(name)) or not broad.is_broad:
        return []
    meant = enumerate(map(things_named, classes))
    return [number for number, things in meant if things and all(thing.is_a(broad.name) for thing in things)]
