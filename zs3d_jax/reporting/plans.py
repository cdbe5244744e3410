"""A floor plan as marks on named layers, in the upright frame. Every format, and the pages, draw these."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from zs3d_jax.building.openings import COVERING, class_kinds
from zs3d_jax.building.schedule import FoundOpening
from zs3d_jax.building.stairs import Tread
from zs3d_jax.building.structure import Structure
from zs3d_jax.geometry.lines import (
    Line,
    as_places,
    as_rows,
    box_outline,
    edges_of,
    main_way,
    mitred,
    rings_of,
)
from zs3d_jax.regions.inventory import FoundObject
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.semantics.catalogue import ifc_class


class Style(NamedTuple):
    colour: str
    weight: float  # Of its lines, in millimetres on paper.
    fill: str | None = None


# In the order that they are drawn.
LAYERS = {
    "ROOMS": Style("#b8bec6", 0.13),
    "FURNITURE": Style("#8a939e", 0.13),
    "STAIRS": Style("#1f2933", 0.18),
    "WALLS-ASSUMED": Style("#1f2933", 0.35, "#a9b0b9"),
    "WALLS": Style("#1f2933", 0.35, "#1f2933"),
    "COLUMNS": Style("#1f2933", 0.35, "#1f2933"),
    "DOORS": Style("#1f2933", 0.18),
    "WINDOWS": Style("#2b5c8f", 0.18),
    "TAGS": Style("#2b5c8f", 0.13),
    "ROOM-LABELS": Style("#1f2933", 0.13),
    "DIMENSIONS": Style("#52606d", 0.13),
    "TITLE": Style("#1f2933", 0.25, "#1f2933"),
}
NOTICE = "Made by a model from a scan. Check it on site."
SCALES = (50, 100, 200, 500, 1000, 2000, 5000)
PAPER, MARGINS = (420, 297), (36, 48, 24, 22)  # A3, in millimetres; and its left, foot, right and head.
SMALL, USUAL, LARGE = 1.5, 2.0, 3.0  # The heights of capitals, in millimetres on paper.
CUT = 1.2  # Metres over the floor. An opening that starts higher leaves its wall whole.
MIN_FURNITURE = 0.08  # Square metres. Smaller things, and those above the cut, would only clutter the plan.


class Path(NamedTuple):
    layer: str
    rings: list[np.ndarray]  # Of places. One that ends where it starts is closed.
    is_filled: bool = False


class Text(NamedTuple):
    layer: str
    text: str
    at: complex
    height: float  # In metres.
    way: complex
    is_centred: bool = True  # Otherwise it starts there.


Mark = Path | Text


class Sheet(NamedTuple):
    """Where the paper lies on the building. All storeys share one, so that their plans lie over each other."""

    frame: Line  # Along its foot.
    scale: int

    def metres(self, millimetres: complex) -> complex:
        return millimetres * self.scale / 1000


def sheet_for(structure: Structure) -> Sheet:
    """At the largest usual scale that fits, with most walls square to the paper."""
    building, walls = structure.building, structure.shell.walls
    areas = [*(space.outline for space in building.spaces), *(wall.footprint for wall in walls)]
    places = as_places(
        shapely.get_coordinates(areas) if areas else building.points_at(np.arange(building.firsts[-1]))
    )
    room, best = np.subtract(PAPER, np.add(MARGINS[:2], MARGINS[2:])) / 1000, []
    for way in main_way([wall.line for wall in walls]) * np.array([1, 1j]):
        local = (places - places[0]) / way
        low, high = (complex(end(local.real), end(local.imag)) for end in (np.min, np.max))
        fitting = (
            scale
            for scale in SCALES
            if (high - low).real < room[0] * scale and (high - low).imag < room[1] * scale
        )
        scale = next(fitting, SCALES[-1])
        corner = (low + high) / 2 - (complex(*MARGINS[:2]) / 1000 + complex(*room) / 2) * scale
        start = places[0] + way * corner
        best.append(Sheet(Line(start, start + way), scale))
    return min(best, key=lambda sheet: sheet.scale)


def fabric_marks(structure: Structure, storey: int) -> Iterator[Path]:
    """Its rooms, walls and openings."""
    for space in (space for space in structure.building.spaces if space.storey == storey):
        yield Path("ROOMS", rings_of(space.outline))
    openings = [one for one in structure.openings if one.storey == storey]
    cuts = shapely.union_all(
        [_through(one, 0.06) for one in openings if one.sill < CUT or one.name == "window"]
    )
    for layer, is_measured in (("WALLS-ASSUMED", False), ("WALLS", True)):
        own = [
            one.footprint
            for one in structure.wall_shapes
            if (one.storey, one.is_measured) == (storey, is_measured)
        ]
        solid = shapely.union_all(mitred(own, 0.003)) - cuts
        yield from (
            Path(layer, rings_of(part), True) for part in shapely.get_parts(solid) if part.area > 0.002
        )
    for one in openings:
        yield from _opening_marks(one)


def plan_view(structure: Structure, origin: np.ndarray) -> list[list[dict[str, Any]]]:
    """Each storey's `fabric_marks` for a page, relative to its `origin`."""

    def view(path: Path) -> dict[str, Any]:
        rings = [(as_rows(ring) - origin[:2]).round(3).tolist() for ring in path.rings]
        return LAYERS[path.layer]._asdict() | {"rings": rings}

    return [list(map(view, fabric_marks(structure, n))) for n in range(len(structure.building.storeys))]


def storey_marks(structure: Structure, storey: int, sheet: Sheet, title: str) -> list[Mark]:
    marks = [*fabric_marks(structure, storey), *_object_marks(structure, storey, sheet)]
    taken = [
        shapely.Polygon(as_rows(ring))
        for one in marks
        if one.layer in ("FURNITURE", "STAIRS") and isinstance(one, Path)
        for ring in one.rings
        if len(ring) == 5
    ]
    marks += _room_labels(structure, storey, sheet, shapely.union_all(taken))
    marks += (_tag(one, sheet) for one in structure.openings if one.storey == storey)
    return [*marks, *_dimensions(structure, storey, sheet), *_title_marks(structure, storey, sheet, title)]


def _through(one: FoundOpening, more: float = 0) -> shapely.Polygon:
    return one.line.strip(-one.box.size[1] / 2 - more, one.box.size[1] / 2 + more)


def _opening_marks(one: FoundOpening) -> Iterator[Path]:
    """A door whose swing was not seen is drawn shut."""
    line, half = one.line, one.box.size[1] / 2
    if one.name == "window":
        yield Path(
            "WINDOWS",
            [*rings_of(_through(one)), *rings_of(line.strip(-min(0.02, half / 3), min(0.02, half / 3)))],
        )
    elif one.swing:
        hinge, latch, tip = one.swing
        turns = np.exp(1j * np.linspace(0, np.angle((tip - hinge) / (latch - hinge)), 17))
        leaf = rings_of(Line(hinge, tip).strip(-0.02, 0.02))
        yield Path("DOORS", [hinge + (latch - hinge) * turns, *leaf])
    elif one.name == "door":
        yield Path("DOORS", rings_of(line.strip(-0.02, 0.02)))
    else:  # Its lintel, in dashes.
        stops = np.linspace(0, line.length, 2 * int(line.length / 0.15 + 1)).reshape(-1, 2)
        yield Path("DOORS", [np.array(line.part(a, b, side)) for a, b in stops for side in (-half, half)])


def _tag(one: FoundOpening, sheet: Sheet) -> Text:
    """Its number in the schedule: outside a window, and on the side of a door that it does not swing to."""
    towards = (
        one.swing.tip - one.swing.hinge
        if one.swing
        else one.candidate.gap.line.way * (1j if one.name == "window" else -1j)
    )
    at = one.line.middle - towards / abs(towards) * (one.box.size[1] / 2 + sheet.metres(2))
    return Text(
        "TAGS",
        one.tag,
        at,
        abs(sheet.metres(SMALL)),
        _readable(one.line.way, sheet),
    )


def _readable(way: complex, sheet: Sheet) -> complex:
    """From the foot or from the right."""
    return way if (way / sheet.frame.way * np.exp(-0.2j)).real > 0 else -way


def _object_marks(structure: Structure, storey: int, sheet: Sheet) -> Iterator[Mark]:
    building, written = structure.building, shapely.Polygon()
    # Not doors and windows, which are drawn in their walls, nor their curtains.
    own = [
        one
        for one in structure.inventory.objects
        if one.storey == storey and class_kinds([one.name])[0] > COVERING
    ]
    for one in sorted(own, key=lambda one: -one.size[0] * one.size[1]):
        outline, floor = box_outline(one.box), building.storeys[storey].floor_height
        if one.room:
            outline, floor = (
                outline & building.spaces[one.room - 1].outline,
                building.spaces[one.room - 1].floor_height,
            )
        if one.instance in structure.stairs:
            yield from _stair_marks(one, structure.stairs[one.instance], sheet)
        elif one.box.centre[2] - one.size[2] / 2 > floor + CUT or not outline.area:
            continue
        elif ifc_class(one.name) == "IfcColumn":
            yield Path("COLUMNS", rings_of(outline), True)
        elif outline.area > MIN_FURNITURE and outline.area > 2 * (outline & written).area:
            yield Path("FURNITURE", rings_of(outline))
            name, height, written = printable(one.name), abs(sheet.metres(SMALL)), written | outline
            if len(name) * height * 0.8 < one.size[0] and 1.6 * height < one.size[1]:
                way = _readable(np.exp(1j * one.box.heading), sheet)
                yield Text("FURNITURE", name, complex(*one.box.centre[:2]), height, way)


def _stair_marks(one: FoundObject, treads: Sequence[Tread], sheet: Sheet) -> Iterator[Path]:
    """The arrow points up."""
    if len(treads) < 2:
        yield Path("STAIRS", rings_of(box_outline(one.box)))
        return
    outlines = [tread.outline for tread in treads]
    seen = (
        outline - shapely.union_all(outlines[number + 1 : number + 3])
        for number, outline in enumerate(outlines)
    )
    yield Path("STAIRS", [ring for area in seen for ring in rings_of(area)])
    walk = as_places(shapely.get_coordinates(shapely.LineString(shapely.centroid(outlines)).simplify(0.2)))
    back = np.exp(1j * np.angle(walk[-2] - walk[-1])) * sheet.metres(2)
    yield Path("STAIRS", [walk, walk[-1] + back * np.array([1 + 0.4j, 0, 1 - 0.4j])])


def _room_labels(structure: Structure, storey: int, sheet: Sheet, taken: shapely.Geometry) -> Iterator[Text]:
    """Where the floor is freest."""
    height, way = abs(sheet.metres(USUAL)), sheet.frame.way
    for room in (room for room in structure.inventory.rooms if room.storey == storey):
        circles = [
            shapely.maximum_inscribed_circle(area, 0.05)
            for area in (room.polygon - taken, room.polygon)
            if area.area
        ]
        circle = next((one for one in circles if one.length > 3 * height), circles[-1])
        at, is_roomy = complex(*circle.coords[0]), circle.length > 3 * height
        yield Text(
            "ROOM-LABELS",
            f"Room {room.room}" if is_roomy else str(room.room),
            at + 0.9j * way * height,
            height,
            way,
        )
        yield Text(
            "ROOM-LABELS",
            f"{room.area:.1f} m²",
            at - 0.9j * way * height,
            height * (0.9 if is_roomy else 0.7),
            way,
        )


def _dimensions(structure: Structure, storey: int, sheet: Sheet) -> Iterator[Mark]:
    """Along the foot and the left: the clear widths of the rooms on that side, and the whole."""
    spaces = [space.outline for space in structure.building.spaces if space.storey == storey]
    walls = [wall.footprint for wall in structure.shell.walls if wall.storey == storey]
    if not spaces:
        return
    local = sheet.frame.local(as_places(shapely.get_coordinates(spaces + walls)))
    corner = sheet.frame.at(complex(local.real.min(), local.imag.min()))
    for base, out in (
        (Line(corner, corner + sheet.frame.way), -1),
        (Line(corner, corner + 1j * sheet.frame.way), 1),
    ):
        whole = base.local(as_places(shapely.get_coordinates(spaces + walls))).real
        spans = list[tuple[float, float]]()
        for room in sorted(
            (base.local(rings_of(space)[0]) for space in spaces),
            key=lambda room: round(np.abs(room.imag).min(), 1),
        ):
            faces = [edge.middle.real for edge in edges_of(room) if abs(edge.way.real) < 0.05]
            first, last = min(faces, default=0), max(faces, default=0)
            if last - first > abs(sheet.metres(9)) and not any(
                first < high and low < last for low, high in spans
            ):
                spans.append((first, last))
        for span, offset in [*zip(spans, itertools.repeat(10)), ((whole.min(), whole.max()), 18)]:
            yield from _dimension(base.part(*span, out * abs(sheet.metres(offset))), sheet)


def _dimension(line: Line, sheet: Sheet) -> Iterator[Mark]:
    step = line.way * sheet.metres(1)
    ticks = [end + step * np.array([-slant, slant]) for end in line for slant in (0.7 + 0.7j, 2j)]
    yield Path("DIMENSIONS", [np.array(line), *ticks])
    yield Text(
        "DIMENSIONS", f"{line.length:.2f}", line.middle + 2j * step, abs(sheet.metres(USUAL)), line.way
    )


def _title_marks(structure: Structure, storey: int, sheet: Sheet, title: str) -> Iterator[Mark]:
    """A title, a key, a scale bar, and the way that the scan's plan has up."""

    def at(x: float, y: float) -> complex:
        return sheet.frame.at(sheet.metres(complex(x, y)))

    def text(words: str, x: float, y: float, height: float = USUAL, is_centred: bool = False) -> Text:
        return Text("TITLE", words, at(x, y), abs(sheet.metres(height)), sheet.frame.way, is_centred)

    level, is_mapped = structure.building.storeys[storey], bool(structure.building.source.crs)
    area = sum(space.outline.area for space in structure.building.spaces if space.storey == storey)
    yield Path("TITLE", [np.array([at(14, 24), at(PAPER[0] - 14, 24)])])
    yield text(f"{printable(title)[:50]}{': storey' if title else 'Storey'} {storey}", 14, 18, LARGE)
    yield text(
        f"Floor at {round(level.floor_height, 2) + 0.0:+.2f} m. Net area {area:.1f} m². "
        f"Scale 1:{sheet.scale} on A3. Dimensions in metres.",
        14,
        12,
    )
    yield text(NOTICE, 190, 18)
    yield text("Black walls are measured. Grey ones have an assumed thickness.", 190, 12)
    for step in range(5):
        yield Path(
            "TITLE",
            rings_of(Line(at(325 + 10 * step, 13), at(335 + 10 * step, 13)).strip(0, abs(sheet.metres(1.5)))),
            step % 2 == 0,
        )
    yield from (
        text("0", 325, 18, is_centred=True),
        text(f"{sheet.scale / 20:g} m", 375, 18, is_centred=True),
    )
    north = 1j * sheet.metres(4)
    yield Path("TITLE", [at(396, 14) + north * np.array([1, -1 + 0.5j, -0.5, -1 - 0.5j, 1])], True)
    up = "xyz"[np.abs(structure.building.frame.rotation[:, 1]).argmax()]
    sign = "+" if structure.building.frame.rotation["xyz".index(up), 1] > 0 else "-"
    yield Text(
        "TITLE",
        "N" if is_mapped else sign + up,
        at(396, 14) + 1.6 * north,
        abs(sheet.metres(USUAL)),
        sheet.frame.way,
    )
