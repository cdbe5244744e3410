"""The tables of walls, doors and windows. docs/scores.md describes each protocol."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy import optimize

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.building.faces import THICKEST
from zs3d_jax.building.schedule import FoundOpening
from zs3d_jax.building.structure import Structure
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.generated import make_scanned_building
from zs3d_jax.data.generated.buildings import SCANNERS, ScannedBuilding
from zs3d_jax.data.upright import split_scan
from zs3d_jax.experiments.development import Development
from zs3d_jax.experiments.scores.building_scores import FIRST_SEED, Outcomes, shares_of
from zs3d_jax.experiments.scores.room_scores import BOTH
from zs3d_jax.experiments.scores.tables import Row, Table
from zs3d_jax.geometry.lines import as_places, as_rows
from zs3d_jax.runtime.threads import in_threads

BUILDINGS = 30
REACH, WALL_ERROR = 0.5, 0.03  # Metres.
GENERATED_WIDTH_ERROR, REAL_WIDTH_ERROR = 0.05, 0.15


class Listed(NamedTuple):
    """A true opening."""

    is_window: bool
    place: complex
    floor: float  # Of its storey.
    width: float | None
    is_sure: bool = True  # A find at an unsure place counts neither way.


def openings(model: RoomModel, data: Development) -> Table:
    table = Table()
    for path in sorted(data.path("buildings").glob("*.json")):
        listed, building = json.loads(path.read_bytes()), split_scan(read_cloud(path.with_suffix(".laz")))
        true = [
            Listed(
                kind == "windows",
                complex(one["x"], one["y"]),
                listed["storeys"][one["storey"]]["floor_z"],
                one["width"],
                one["sure"],
            )
            for kind in ("doors", "windows")
            for one in listed[kind]
        ]
        ways = {
            "none": Structure.unlabelled(building),
            "the default": model.label(building, model.vocabulary(None)).structure,
        }
        for names, structure in ways.items():
            row = Row(
                f"`buildings/{path.stem}`, model-labelled", "development", names, BOTH * (names != "none")
            )
            table[row] = shares_of([opening_outcomes(structure, true, REAL_WIDTH_ERROR)])
    return table


def generated_openings() -> Table:
    def outcomes(seed: int) -> Outcomes:
        scan = make_scanned_building(seed, scanned_by=SCANNERS[seed % len(SCANNERS)])
        return structure_outcomes(
            Structure.unlabelled(split_scan(Cloud(scan.cloud.xyz, scan.cloud.rgb))), scan
        )

    seeds = range(FIRST_SEED, FIRST_SEED + BUILDINGS)
    found = dict(zip(seeds, in_threads(outcomes, seeds, "Generated buildings"), strict=True))
    table = {Row(f"{BUILDINGS} buildings", "generated", "none", ""): shares_of(found.values())}
    for number, scanner in enumerate(SCANNERS):
        own = [one for seed, one in found.items() if seed % len(SCANNERS) == number]
        table[Row(f"{len(own)} of them, {scanner}", "generated", "none", "")] = shares_of(own)
    return table


def structure_outcomes(structure: Structure, scan: ScannedBuilding) -> Outcomes:
    """Only what bounds a room that was entered counts."""
    rooms = [
        shapely.union_all([one.outline for one in scan.rooms if one.storey == n])
        for n in range(len(scan.floors))
    ]
    true = [
        Listed(name == "window", complex(*line.centroid.coords[0]), scan.floors[storey], line.length)
        for name, storey, line, _ in scan.openings
        if line.centroid.distance(rooms[storey]) < THICKEST
    ]
    faces, thicknesses = list[bool](), list[bool]()
    for storey, floor in enumerate(scan.floors):
        built = [wall for wall in scan.walls if wall.storey == storey]
        found = [
            wall
            for wall in structure.shell.walls
            if abs(structure.building.storeys[wall.storey].floor_height - floor) < 1
        ]
        edges = shapely.get_parts(shapely.line_merge(rooms[storey].boundary))
        marks = np.concatenate(
            [shapely.line_interpolate_point(edge, np.arange(0.05, edge.length, 0.1)) for edge in edges]
        )
        marks = marks[
            shapely.dwithin(
                marks, shapely.union_all([one.line.buffer(one.thickness / 2) for one in built]), 0.01
            )
        ]
        solid = shapely.union_all([wall.footprint.buffer(0.002) for wall in found], grid_size=1e-4)
        faces += shapely.dwithin(marks, solid.boundary if found else solid, WALL_ERROR).tolist()
        for wall in (wall for wall in found if wall.is_measured):
            nearest = min(
                built, key=lambda one: one.line.distance(shapely.points(as_rows([wall.line.middle])[0]))
            )
            thicknesses += [abs(nearest.thickness - wall.thickness) < WALL_ERROR] * round(
                10 * wall.line.length
            )
    walls = {"faces within 3 cm": faces, "measured thicknesses within 3 cm": thicknesses}
    return walls | opening_outcomes(structure, true, GENERATED_WIDTH_ERROR)


def opening_outcomes(structure: Structure, true: Sequence[Listed], width_error: float) -> Outcomes:
    """An F1 is the share that has a match, of the true and the found together."""
    found, outcomes, widths = structure.openings, Outcomes(), list[bool]()
    for title, is_window in (("doors' F1", False), ("windows' F1", True)):
        own = [one for one in found if (one.name == "window") == is_window]
        sure = [one for one in true if one.is_window == is_window and one.is_sure]
        pairs = matches(structure, own, sure)
        rest = [one for one in own if one not in pairs]
        wrong = len(rest) - len(matches(structure, rest, [one for one in true if not one.is_sure]))
        outcomes[title] = [True] * 2 * len(pairs) + [False] * (wrong + len(sure) - len(pairs))
        widths += [abs(one.width - other.width) < width_error for one, other in pairs.items() if other.width]
    return outcomes | {f"widths within {100 * width_error:.0f} cm": widths}


def matches(
    structure: Structure, found: Sequence[FoundOpening], true: Sequence[Listed]
) -> dict[FoundOpening, Listed]:
    """One to one, on one storey, within `REACH` in plan."""
    distances = np.full((len(found), len(true)), 1e3)
    for (row, column), _ in np.ndenumerate(distances):
        one, other = found[row], true[column]
        distance = abs(as_places(one.box.centre) - other.place)
        if distance < REACH and abs(structure.building.storeys[one.storey].floor_height - other.floor) < 1:
            distances[row, column] = distance
    pairs = zip(*optimize.linear_sum_assignment(distances), strict=True)
    return {found[row]: true[column] for row, column in pairs if distances[row, column] < REACH}
