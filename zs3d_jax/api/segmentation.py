"""The answer for one scan: a label for every point, and the objects, rooms and storeys that they make up."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from zs3d_jax.data.upright import Building, Storey
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, same_thing, suggestion
from zs3d_jax.io.settings import listed
from zs3d_jax.methods.labelling import PointLabels
from zs3d_jax.regions.inventory import FoundObject, FoundRoom, Inventory, found_rooms, take_inventory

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

    @functools.cached_property
    def inventory(self) -> Inventory:
        labels = np.concatenate([room.labels for room in self.parts])
        confidence = np.concatenate([room.confidence for room in self.parts])
        return take_inventory(self.building, labels, confidence, self.classes)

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

    @property
    def rooms(self) -> list[FoundRoom]:
        return found_rooms(self.building)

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
    """The place of each name among the classes, in any case or spacing, singular or plural."""
    numbers = {name_key(name): number for number, name in enumerate(classes)}
    wanted = listed(names) if isinstance(names, str) else names
    for name in wanted:
        if same_thing(name, numbers) is None:
            raise InputError(
                f"Cannot keep or drop {name!r}{suggestion(name, classes)}, which is not one of the classes: "
                f"{', '.join(classes)}. Choose from those, or add it to the classes."
            )
    return [numbers[same_thing(name, numbers) or ""] for name in wanted]
