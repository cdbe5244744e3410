"""Scans of generated buildings as they really are, with their exact storeys, rooms, walls and openings."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import shapely

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import outdoors, scanner, shell, structure
from zs3d_jax.data.generated.furnishing import ROOM_KINDS, furnish
from zs3d_jax.data.generated.layout import STYLES, Bay, Rectangle, make_bays
from zs3d_jax.data.generated.openings import Fabric, Opening
from zs3d_jax.data.generated.parts import Dice, Item, Part, around
from zs3d_jax.data.generated.scenes import FABRIC, GEOMETRY_CLASSES, class_numbers
from zs3d_jax.data.generated.surfaces import Samples, outer_surfaces, sample_surfaces
from zs3d_jax.geometry.lines import mitred

OUTSIDE_CLASSES = ("ground", "tree", "facade", "roof")
BUILDING_CLASSES = (*GEOMETRY_CLASSES, *OUTSIDE_CLASSES)
SCANNERS = ("tripod", "walking", "mesh")
USUAL_POINTS = 160_000  # Before the hidden ones go. A larger building is scanned more coarsely.

Warp = Callable[[np.ndarray], np.ndarray]  # Of (N, 2) places in plan.


class TrueRoom(NamedTuple):
    storey: int
    outline: shapely.Geometry  # At the faces of its walls.
    floor_height: float
    clear_height: float  # To the top of a ceiling that is not flat.
    is_flat: bool
    is_mezzanine: bool


class TrueWall(NamedTuple):
    storey: int
    line: shapely.LineString  # Midway between its faces.
    thickness: float


class TrueOpening(NamedTuple):
    name: str  # `door`, `window`, or `opening` for a doorway with no leaf.
    storey: int
    line: shapely.LineString  # Across its width, on a face of its wall.
    z: tuple[float, float]


@dataclasses.dataclass(frozen=True, eq=False)
class ScannedBuilding:
    cloud: Cloud  # Metres, z up, with labels into BUILDING_CLASSES.
    instances: np.ndarray  # (N,)
    hosts: np.ndarray  # (N,) as in a `Scene`
    heights: np.ndarray  # (N,) above the floor of each point's own room; NaN for a point in none
    floors: list[float]  # Of the storeys.
    rooms: list[TrueRoom]  # Those that were entered.
    walls: list[TrueWall]
    openings: list[TrueOpening]


class Piece(NamedTuple):
    items: list[Item]
    samples: Samples
    floor: float = math.nan


def make_scanned_building(
    seed: int,
    style: str | None = None,
    scanned_by: str | None = None,
    density: float | None = None,
    curtains: float = 0.15,
) -> ScannedBuilding:
    """One of `STYLES`, scanned by one of `SCANNERS`, at any heading. The seed draws whatever is not given."""
    dice = Dice(seed)
    style = style or dice.pick("home", "home", "home", "office", "office", "suite", *STYLES)
    scanned_by = scanned_by or dice.pick("tripod", *SCANNERS)
    bays = make_bays(dice, STYLES[style], "empty" if dice.chance(0.15) else None)
    fabric, outer = Fabric(dice, list(bays)), dice(0.15, 0.5)
    fabric.connect(STYLES[style])
    clear = 0.15 if scanned_by == "mesh" else 0.8
    fabric.glaze(outer, clear, dice.chance(0.6 if style == "shell" else 0.08), curtains)
    _add_stairs(fabric, bays)
    for room in {bay.room: None for bay in bays[1:] if bay.room is not bays[0].room}:
        room.is_visited = dice.chance(0.93)
    area = sum(2.8 * bay.plan.outline.area + bay.plan.outline.length * bay.plan.height for bay in bays)
    density = density or min(USUAL_POINTS / area, 900) * dice.pick(1, 1, dice(0.2, 1), dice(1, 2.2))

    stations = {bay: np.zeros((0, 3)) for bay in bays}
    pieces = [_scan_bay(bay, scanned_by, density, stations) for bay in bays]
    for number, bay in enumerate(bays):
        if not bay.room.is_visited:
            pieces[number] = _glimpsed(pieces[number], fabric.openings, bay, stations)
    pieces.append(Piece(fabric.items, sample_surfaces(fabric.items or [_NOTHING], density, dice.arrays)))
    pieces += _scan_outside(fabric, outer, density, stations)
    warp = _warp(dice, bays)
    return ScannedBuilding(*_cloud(dice, pieces, scanned_by, warp), *_truth(fabric, bays, warp))


def make_outdoor_scan(seed: int) -> ScannedBuilding:
    """A street, a garden or an airborne tile, with no inside."""
    dice = Dice(seed)
    reach = dice.pick(dice(6, 25), dice(25, 120))
    density = USUAL_POINTS * dice(0.1, 0.6) / (2 * reach) ** 2
    items, samples = outdoors.surroundings(dice, shapely.Point(0, 0).buffer(0.01), 0, reach, density)
    if reach > 25:  # From the air, little shows of walls.
        samples = samples.only(dice.arrays.random(len(samples.xyz)) < samples.normals[:, 2] + dice(0.02, 0.5))
    return ScannedBuilding(*_cloud(dice, [Piece(items, samples)], "mesh", _warp(dice, [])), [], [], [], [])


_NOTHING = Item("wall", [Part((0, 0), (0, 0), (0, 0))])


def _add_stairs(fabric: Fabric, bays: list[Bay]) -> None:
    """Appends any mezzanines to `bays`."""
    dice, wells = fabric.dice, [bay for bay in bays if bay.use == "stairs"]
    for lower, upper in zip(wells, [*wells[1:], None], strict=False):
        if upper or len(wells) == 1 or dice.chance(0.25):
            fabric.items += structure.stairwell(dice, lower, upper)
    for bay in fabric.bays:
        is_roomy = bay.plan.height > 5 and bay.plan.width > 9 and bay.plan.depth > 4 and bay.ceiling == "flat"
        if is_roomy and dice.chance(0.5):
            deck, items = structure.mezzanine(dice, bay)
            bays.append(deck)
            fabric.items += items


def _contents(bay: Bay) -> list[Item]:
    plan, dice = bay.plan, bay.plan.dice
    if min(plan.width, plan.depth) > 6 and not bay.is_mezzanine and dice.chance(0.6):
        structure.columns(plan)
    if bay.use in ROOM_KINDS:
        furnish(plan, bay.use)
    elif bay.use == "hall":
        structure.stock(plan)
    elif bay.use == "empty":
        shell.add_relief(plan)
        shell.add_trim(plan)
        shell.add_lights(plan)
    if bay.is_mezzanine:
        return [
            structure.floor_of(bay),
            *(item for item in plan.items if item.name not in FABRIC and item.z < 0.5),
        ]
    if bay.is_open:
        plan.items += structure.open_ceiling(plan)
    elif bay.use != "stairs" and plan.height > 2.3 and dice.chance(0.2):
        plan.items.append(structure.bulkhead(plan))
    return [structure.floor_of(bay), *shell.enclosure(plan)[1:], *plan.items]


def _scan_bay(bay: Bay, scanned_by: str, density: float, stations: dict[Bay, np.ndarray]) -> Piece:
    """Notes in `stations` where the scanner stood."""
    plan, dice, items = bay.plan, bay.plan.dice, _contents(bay)
    samples = outer_surfaces(items, density, dice.arrays)
    count = 1 + int(min(plan.outline.area * dice(0.03, 0.15), 8)) + 2 * (scanned_by != "tripod")
    places = scanner.choose_stations(plan, count, (1.1, 1.7))
    xyz, kept = samples.xyz, scanner.visible(samples, places, dice.arrays)
    if scanned_by == "tripod":
        # It cannot see under itself, and what is far from it gets few points.
        nearest = np.linalg.norm(xyz[:, None, :2] - places[:, :2], axis=2).min(1)
        kept &= (nearest > dice(0, 0.8)) | (xyz[:, 2] > 0.3)
        kept &= dice.arrays.random(len(xyz)) * nearest**2 < dice(3, 12) ** 2
    top = structure.ceiling_heights(bay, xyz[:, :2])
    is_ceiling = (samples.item == 1) & (not bay.is_mezzanine)
    xyz[is_ceiling, 2] = top[is_ceiling]
    kept &= is_ceiling | (xyz[:, 2] < top + 0.15 * (bay.ceiling == "flat"))
    corner = np.array([bay.x[0], bay.y[0], bay.floor], np.float32)
    stations[bay] = places + corner if bay.room.is_visited else places[:0]
    return Piece(items, samples._replace(xyz=xyz + corner).only(kept), bay.floor)


def _glimpsed(
    piece: Piece, openings: list[Opening], bay: Bay | None, stations: dict[Bay, np.ndarray]
) -> Piece:
    """What shows of a bay, or of the outside, through the clear openings that lead to it."""
    xyz, seen = piece.samples.xyz, np.zeros(len(piece.samples.xyz), bool)
    for opening in (one for one in openings if one.is_clear and bay in (one.bay, one.beyond)):
        viewer, axis = opening.beyond if bay is opening.bay else opening.bay, 1 - opening.side % 2
        face = opening.bay.strip(opening.side, opening.span, (0, 0))[axis][0]
        for station in stations[viewer][:2] if viewer else ():
            share = (face - station[axis]) / (xyz[:, axis] - station[axis] + 1e-9)
            along, z = (station[i] + share * (xyz[:, i] - station[i]) for i in (1 - axis, 2))
            inside = (along > opening.span[0]) & (along < opening.span[1]) & (z > opening.z[0])
            seen |= inside & (z < opening.z[1]) & (share > 0) & (share < 1)
    return piece._replace(samples=piece.samples.only(seen))


def _scan_outside(
    fabric: Fabric, thickness: float, density: float, stations: dict[Bay, np.ndarray]
) -> Iterator[Piece]:
    """Nothing, or what shows through glass, or all that a walk around the building sees."""
    dice, bays = fabric.dice, fabric.bays
    mode = dice.pick("none", "none", "glass", "glass", "around", "ground")
    if mode == "none":
        return
    built = shapely.union_all([mitred(bay.outline, thickness + 0.2) for bay in bays])
    built = mitred(built, -0.2 - thickness * (mode == "ground"))
    level = dice.pick(
        dice(-0.2, 0), dice(-1.5, 0), dice(-1.5, 0), dice(0, 1.8), dice(-9, -2) * (mode == "glass")
    )
    reach = dice(4, 14) if mode == "glass" else dice(1, 7)
    thinner = min(density * dice(0.15, 1), USUAL_POINTS / 3 / built.buffer(reach).area)
    around_it = Piece(*outdoors.surroundings(dice, built, level, reach, thinner))
    yield _glimpsed(around_it, fabric.openings, None, stations) if mode == "glass" else around_it
    items = [_NOTHING]
    for bay, side, span, _ in fabric.outer_walls:
        if dice.chance(0.07):
            items += outdoors.terrace(dice, bay, side, thickness)
        if mode == "around":
            items.append(structure.skin(bay, side, span, thickness, -0.3 if bay.storey else min(level, 0)))
    if mode == "around" and dice.chance(0.6):
        lids = (bay for bay in bays if not any(_is_over(other, bay) for other in bays))
        for bay in lids:
            x, y = (around((high - low) / 2 + thickness, (low + high) / 2) for low, high in (bay.x, bay.y))
            items.append(Item("roof", [Part(x, y, (bay.top + 0.3, bay.top + 0.3))]))
    yield Piece(items, sample_surfaces(items, thinner, dice.arrays))


def _is_over(upper: Bay, lower: Bay) -> bool:
    return upper.storey > lower.storey and upper.outline.intersects(lower.outline)


def _warp(dice: Dice, bays: list[Bay]) -> Warp:
    """Takes the plan out of square, in one building of three, and turns it. Straight walls stay straight."""
    width, depth = (max((getattr(bay, axis)[1] for bay in bays), default=1e9) for axis in "xy")
    lean, flare, wing = (dice(-0.35, 0.35) * dice.chance(0.15) for _ in range(3))
    knee, heading = dice.pick(0, *(bay.x[1] for bay in bays)), dice(0, 2 * math.pi)

    def warp(xy: np.ndarray) -> np.ndarray:
        x, y = xy.T.astype(np.float64)
        y = y + wing * (x - knee).clip(0) + 0.6 * flare * (x / width - 0.5) * y
        turned = (x + lean * y * min(1, width / depth) + 1j * y) * np.exp(1j * heading)
        return np.column_stack([turned.real, turned.imag])

    return warp


def _cloud(
    dice: Dice, pieces: list[Piece], scanned_by: str, warp: Warp
) -> tuple[Cloud, np.ndarray, np.ndarray, np.ndarray]:
    items, numbered = list[Item](), []
    for own, (xyz, normals, item, part), _ in pieces:
        numbered.append((xyz, normals, item + len(items), part + sum(len(one.parts) for one in items)))
        items += own
    samples = Samples(*map(np.concatenate, zip(*numbered, strict=True)))
    heights = np.concatenate([piece.samples.xyz[:, 2] - piece.floor for piece in pieces])
    is_walked = scanned_by == "walking"
    kept = scanner.waves(samples.xyz, dice(0.4, 1.5), dice.arrays) < dice(1.2 if is_walked else 1.9, 3.2)
    if is_walked and dice.chance(0.35):  # Nobody pointed the scanner up.
        kept &= ~(heights > dice(1.7, 2.6) + 0.25 * scanner.waves(samples.xyz, 2, dice.arrays))
    samples = samples.only(kept)
    roughness = dice(0.2, 0.7) if is_walked else dice(0.05, 0.5)
    rows, xyz, rgb = scanner.measured(dice, items, samples, is_walked, roughness)
    labels, hosts = class_numbers(items, BUILDING_CLASSES)[:, samples.item[rows]]
    cloud = Cloud(np.column_stack([warp(xyz[:, :2]), xyz[:, 2]]), rgb, labels)
    return cloud, samples.item[rows], hosts, heights[kept][rows]


def _truth(
    fabric: Fabric, bays: list[Bay], warp: Warp
) -> tuple[list[float], list[TrueRoom], list[TrueWall], list[TrueOpening]]:
    def warped(geometry: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(geometry.segmentize(0.25), warp).simplify(1e-4)

    def line(rectangle: Rectangle) -> shapely.LineString:
        return warped(shapely.LineString(np.transpose(rectangle)))

    def commonest(members: list[Bay], value: Callable[[Bay], float]) -> float:
        values = list(map(value, members))
        return max(values, key=lambda one: sum(bay.outline.area for bay in members if value(bay) == one))

    rooms, entered = [], [bay for bay in bays if bay.room.is_visited]
    for room in dict.fromkeys(bay.room for bay in entered):
        members = [bay for bay in bays if bay.room is room]
        links = [shapely.box(x[0], y[0], x[1], y[1]) for bay, (x, y) in fabric.links if bay.room is room]
        # Closing it fills the crossings of walls that were left out.
        whole = mitred(shapely.union_all([bay.outline for bay in members] + links), 0.2)
        rooms.append(
            TrueRoom(
                room.storey,
                warped(mitred(whole, -0.2)),
                commonest(members, lambda bay: bay.floor),
                commonest(members, lambda bay: bay.plan.height),
                all(bay.ceiling == "flat" for bay in members),
                room.is_mezzanine,
            )
        )
    storeys = sorted({bay.storey for bay in entered})
    floors = [commonest([bay for bay in entered if bay.storey == s], lambda bay: bay.floor) for s in storeys]
    rooms = [room._replace(storey=storeys.index(room.storey)) for room in rooms]
    walls = [
        TrueWall(storeys.index(bay.storey), line(bay.strip(side, span, (thickness / 2,) * 2)), thickness)
        for bay, side, span, thickness in fabric.walls + fabric.outer_walls
        if bay.storey in storeys
    ]
    openings = [
        TrueOpening(name, storeys.index(bay.storey), line(bay.strip(side, span, (0, 0))), z)
        for name, bay, side, span, z, _, _ in fabric.openings
        if bay.storey in storeys
    ]
    return floors, rooms, walls, openings
