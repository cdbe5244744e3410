"""Ranks the objects of a scan by a phrase."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import special

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.data.upright import Building, Room
from zs3d_jax.features.drawing.views import Preview
from zs3d_jax.features.geometry.labelling import bareness
from zs3d_jax.features.scans.close_ups import BEHIND, MIN_RADIUS, close_up
from zs3d_jax.features.scans.describing import GRAIN
from zs3d_jax.geometry.boxes import upright_box
from zs3d_jax.geometry.grid import voxels
from zs3d_jax.geometry.groups import first_rows, group_means, renumber
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.methods.labelling import DescribedRoom, through_rooms
from zs3d_jax.regions.regions import Points
from zs3d_jax.semantics.vocabulary import OTHER

MIN_AREA = 0.02  # Square metres. A smaller candidate is a scrap.
PICTURE_SIZE, PREVIEW_POINTS = 224, 2048


@dataclasses.dataclass(frozen=True, eq=False)
class Match:
    """One object of a scan. The fields that it shares with a `FoundObject` mean the same."""

    score: float  # The probability that the phrase names it, times how whole it looks.
    centre: tuple[float, ...]
    size: tuple[float, ...]
    storey: int
    room: int
    rows: np.ndarray = dataclasses.field(repr=False)  # Of the input's points.
    picture: np.ndarray = dataclasses.field(repr=False)  # (224, 224, 3) uint8: a close-up
    preview: Preview = dataclasses.field(repr=False)


def search_scan(
    model: RoomModel, building: Building, text: str, top: int, described: Sequence[DescribedRoom] = ()
) -> list[Match]:
    """The best `top` objects, or all for 0. Floors, walls, ceilings and the outside are no objects."""
    if name_key(text) in ("", OTHER):
        raise InputError(f"{text!r} names no thing. Say what to find, such as `fire extinguisher`.")
    vocabulary = model.vocabulary([text])

    def scored(number: int, room: DescribedRoom) -> list[tuple[float, int, np.ndarray, int]]:
        regions = room.regions
        group, groups = renumber(regions.objects.chosen), np.unique(regions.objects.chosen)
        named = special.softmax(model.predictor.score(room.description, vocabulary), axis=1)[:, 0]
        named, shell = group_means(
            np.column_stack([named, bareness(regions.classes)]), group, regions.areas
        ).T
        scores, of_point = (
            named * special.expit(regions.objects.quality[groups]),
            group.astype(np.int32)[regions.of_point],
        )
        kept = np.flatnonzero((shell < 0.5) & (np.bincount(group, regions.areas) > MIN_AREA))
        return [(float(scores[one]), number, of_point, int(one)) for one in kept]

    rooms = {
        number: one
        for number, one in enumerate(described or model.rooms_of(building))
        if not one.room.is_outside
    }
    found = sorted((one for own in through_rooms(rooms, scored) for one in own), key=lambda one: -one[0])
    return [
        _match(building, score, number, of_point == one)
        for score, number, of_point, one in found[: top or None]
    ]


def _match(building: Building, score: float, number: int, is_own: np.ndarray) -> Match:
    room, first = building.rooms[number], building.firsts[number]
    own = room.cloud.xyz[is_own]
    box, picture = upright_box(room.to_upright(own)), object_picture(room, is_own, PICTURE_SIZE)
    shown = own[some_rows(len(own), PREVIEW_POINTS)] - (own.min(0) + own.max(0)) / 2
    return Match(
        score,
        tuple(building.to_input(box.centre).tolist()),
        tuple(box.size.tolist()),
        room.storey,
        room.space,
        np.flatnonzero(np.isin(building.index, first + np.flatnonzero(is_own), kind="table")),
        picture,
        Preview.of(picture, shown / np.linalg.norm(shown, axis=1).max(initial=GRAIN)),
    )


def object_picture(room: Room, is_own: np.ndarray, size: int) -> np.ndarray:
    """(size, size, 3): a close-up of the points that `is_own` marks."""
    xyz, rgb = room.cloud.xyz, room.cloud.rgb
    low, high = xyz[is_own].min(0), xyz[is_own].max(0)
    reach = BEHIND * max(np.linalg.norm(high - low) / 2, MIN_RADIUS)
    rows = np.flatnonzero((np.abs(xyz - (low + high) / 2) < reach).all(1))
    rows = rows[np.argsort(~is_own[rows], kind="stable")]
    rows = rows[first_rows(voxels(xyz[rows], max(GRAIN, reach / 150)))]
    return close_up(Points.of(xyz[rows], None if rgb is None else rgb[rows]), is_own[rows], size)
