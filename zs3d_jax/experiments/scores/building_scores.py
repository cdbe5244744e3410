"""The tables of axes, units, storeys and rooms. docs/scores.md describes each protocol."""

import collections
import json
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import shapely

from zs3d_jax.data.axes import UNITS, to_z_up
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.generated import make_scanned_building
from zs3d_jax.data.generated.buildings import SCANNERS, ScannedBuilding
from zs3d_jax.data.generated.partial import handed_in, make_any_scan
from zs3d_jax.data.generated.parts import Dice
from zs3d_jax.data.upright import Building, split_scan
from zs3d_jax.data.upright.levels import commonest_height
from zs3d_jax.data.upright.scan import find_frame, scan_surfels
from zs3d_jax.experiments.development import Development
from zs3d_jax.experiments.scores.tables import Row, Table
from zs3d_jax.io.errors import InputError
from zs3d_jax.runtime.threads import in_threads

FIRST_SEED = 500_000  # Of generated scans that neither the fit nor the tests use.
GENERATED_SCANS, GENERATED_BUILDINGS = 1000, 40  # The second is for each scanner.
STORED = {"y up": ("y", "m"), "feet": ("z", "ft"), "millimetres": ("z", "mm")}
HEIGHT_ERROR, AREA_ERROR = 0.1, 0.03  # Metres, and a share.

Outcomes = dict[str, list[bool]]


def upright(data: Development, test: bool = False) -> Table:
    table, sets = (
        Table(),
        {
            (title, "test" if test else "training"): [
                room.cloud for room in data.rooms(folder, test, every=True)
            ]
            for title, folder in (("S3DIS subset", "s3dis_rooms"), ("ScanNet subset", "scannet"))
        },
    )
    if not test:
        sets["`named_rooms`", "development"] = [room.cloud for room in data.rooms("named_rooms")]
        sets["`buildings`", "development"] = list(
            map(read_cloud, sorted(data.path("buildings").glob("*.laz")))
        )
    for (title, split), clouds in sets.items():
        outcomes = in_threads(lambda cloud: _poses(cloud.xyz, _cuts(cloud.xyz)), clouds, title)
        table[Row(f"{title}, {len(clouds)} scans", split, "", "")] = shares_of(outcomes)
    return table


def generated_upright() -> Table:
    def outcomes(seed: int) -> Outcomes:
        xyz = handed_in(make_any_scan(seed), Dice(seed + 1), seed % 2).cloud.xyz
        return {"cut, changed ↓": [not _is_right(xyz)]} if seed % 2 else _poses(xyz, [])

    found = in_threads(outcomes, range(FIRST_SEED, FIRST_SEED + GENERATED_SCANS), "Generated scans")
    return {Row(f"{GENERATED_SCANS:,} scans, half of them cut", "generated", "", ""): shares_of(found)}


def _cuts(xyz: np.ndarray) -> list[np.ndarray]:
    """Half of it, and all but the floor, the ceiling, or the lowest metre."""
    x, _, z = xyz.T
    floor = commonest_height(z[z < np.percentile(z, 1) + 0.5])
    return [
        xyz[kept]
        for kept in (x < np.median(x), z > floor + 0.1, z < np.percentile(z, 99) - 0.4, z > floor + 1)
    ]


def _poses(xyz: np.ndarray, cuts: Sequence[np.ndarray]) -> Outcomes:
    changed = {
        "whole, changed ↓": [not _is_right(xyz)],
        "cut, changed ↓": [not _is_right(cut) for cut in cuts],
    }
    return changed | {f"{title}, put right": [_is_right(xyz, *stored)] for title, stored in STORED.items()}


def _is_right(xyz: np.ndarray, up_axis: str = "z", units: str = "m") -> bool:
    """Whether upright points in metres are recognised, in a file with that axis and unit that states neither."""
    cloud = Cloud(xyz @ to_z_up(np.eye(3), up_axis).T / UNITS[units])
    try:
        frame, _ = find_frame(cloud, scan_surfels(cloud, np.ones(len(xyz), bool)), None, None, "The scan")
    except InputError:
        return False
    return (frame.up_axis, frame.units) == (up_axis, units)


def buildings(data: Development) -> Table:
    table = Table()
    for path in sorted(data.path("buildings").glob("*.json")):
        building, listed = split_scan(read_cloud(path.with_suffix(".laz"))), json.loads(path.read_bytes())
        row = Row(f"`buildings/{path.stem}`, model-labelled", "development", "", "")
        table[row] = shares_of([_storeys(building, [one["floor_z"] for one in listed["storeys"]])])
        table[row]["rooms' F1"] = places_f1(building, listed["rooms"])
    return table


def places_f1(building: Building, places: Sequence[dict[str, Any]]) -> float:
    """A room is right if it holds exactly one sure place. One that holds only unsure places counts neither way."""
    right = found = 0
    for space in building.spaces:
        own = (place for place in places if place["storey"] == space.storey)
        held = [place["sure"] for place in own if shapely.contains_xy(space.outline, place["x"], place["y"])]
        right, found = right + (sum(held) == 1), found + (any(held) or not held)
    return 200 * right / (found + sum(place["sure"] for place in places))


def generated_buildings() -> Table:
    table = Table()
    for number, scanner in enumerate(SCANNERS):

        def outcomes(seed: int, scanner: str = scanner) -> Outcomes:
            scan = make_scanned_building(seed, scanned_by=scanner)
            building = split_scan(Cloud(scan.cloud.xyz))
            return _storeys(building, scan.floors) | _rooms(building, scan)

        seeds = FIRST_SEED + number * GENERATED_BUILDINGS + np.arange(GENERATED_BUILDINGS)
        row = Row(f"{len(seeds)} buildings, {scanner}", "generated", "", "")
        table[row] = shares_of(in_threads(outcomes, seeds.tolist(), scanner))
    return table


def _storeys(building: Building, floors: Sequence[float]) -> Outcomes:
    near = (
        np.abs(np.subtract.outer(floors, [storey.floor_height for storey in building.storeys])) < HEIGHT_ERROR
    )
    return {"floors found": list(map(any, near)), "storeys that are true": list(map(any, near.T))}


def _rooms(building: Building, scan: ScannedBuilding) -> Outcomes:
    """A room is found if one at about its height overlaps it by an IoU over a half."""
    outcomes, matched = collections.defaultdict[str, list[bool]](list), set[int]()
    for room in scan.rooms:
        match = next(_matches(building, room.outline, room.floor_height), None)
        space = None if match is None else building.spaces[match]
        matched |= set() if match is None else {match}
        outcomes["rooms found"].append(space is not None)
        outcomes["area within 3%"].append(
            bool(space and abs(space.outline.area / room.outline.area - 1) < AREA_ERROR)
        )
        if space and space.ceiling_height is not None and room.is_flat:
            error = space.ceiling_height - space.floor_height - room.clear_height
            outcomes["height within 0.1 m"].append(abs(error) < HEIGHT_ERROR)
    return outcomes | {"rooms that are true": [number in matched for number in range(len(building.spaces))]}


def _matches(building: Building, outline: shapely.Geometry, floor: float) -> Iterator[int]:
    for number, space in enumerate(building.spaces):
        shared = (space.outline & outline).area
        if abs(space.floor_height - floor) < 1 and 3 * shared > space.outline.area + outline.area:
            yield number


def shares_of(cases: Iterable[Outcomes]) -> dict[str, float]:
    pooled = collections.defaultdict[str, list[bool]](list)
    for outcomes in cases:
        for column, values in outcomes.items():
            pooled[column] += values
    return {column: 100 * fmean(values) for column, values in pooled.items() if values}
