"""A labelled building as an IFC4 model, in metres with z up."""

import importlib.metadata
import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from zs3d_jax.building.faces import top_of
from zs3d_jax.building.openings import WINDOW, class_kinds
from zs3d_jax.building.schedule import LEAF, FoundOpening
from zs3d_jax.building.slabs import share_seen
from zs3d_jax.building.stairs import MIN_RISER
from zs3d_jax.building.structure import Structure
from zs3d_jax.data.files.crs import axis_scales, parse_crs
from zs3d_jax.geometry.lines import as_rows, box_outline, rings_of
from zs3d_jax.io import outputs
from zs3d_jax.io.errors import InputError
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.plans import NOTICE
from zs3d_jax.semantics.catalogue import ifc_class

if TYPE_CHECKING:
    from zs3d_jax.api.segmentation import Segmentation

Prism = tuple[shapely.Geometry, float, float]  # An outline in the upright frame, and its foot and top.
PROPERTIES = "zs3d_Survey"
FAR = 10_000  # Metres. A model further from its origin would shake in a viewer, so it is moved by a map conversion.


def check_ifc_output(path: str | Path) -> None:
    outputs.check_ending(path, "an IFC model", [".ifc"])
    if not importlib.util.find_spec("ifcopenshell"):
        raise InputError("An IFC model needs the `ifc` extra: pip install 'zs3d_jax[ifc]'.")
    outputs.check_output(path)


def write_ifc(path: str | Path, found: "Segmentation", *, title: str = "") -> None:
    """Its storeys, rooms, slabs, walls, openings and objects."""
    check_ifc_output(path)
    structure = found.structure
    model = _Model(structure, printable(title) or "Scan")
    for room, space in zip(found.rooms, found.building.spaces, strict=True):
        facts: dict[str, Any] = {"HeightMeasured": room.room_height is not None}
        own = model.element(
            "IfcSpace", str(room.room), room.storey, [(room.polygon, room.floor_height, top_of(space))], facts
        )
        own.LongName, own.PredefinedType = f"Room {room.room}", "INTERNAL"
        area = model.new("IfcQuantityArea", Name="NetFloorArea", AreaValue=room.area)
        model.describe(
            own, model.rooted("IfcElementQuantity", Name="Qto_SpaceBaseQuantities", Quantities=[area])
        )
    for number, slab in enumerate(structure.slabs, 1):
        facts = {"Thickness": slab.thickness, "ThicknessMeasured": slab.is_measured}
        facts["Confidence"] = share_seen(slab, structure.shell.points)
        prism = slab.outline, slab.top - slab.thickness, slab.top
        model.element("IfcSlab", f"Slab {number}", slab.storey, [prism], facts).PredefinedType = "FLOOR"
    for wall in found.walls:
        facts = {
            "Thickness": wall.thickness,
            "ThicknessMeasured": wall.measured,
            "MeanDistance": wall.distance,
        }
        prism = wall.shape.footprint, wall.shape.floor, wall.shape.top
        facts |= {"ShareSeen": wall.seen, "Confidence": wall.seen}
        model.walls[wall.wall] = model.element("IfcWall", f"Wall {wall.wall}", wall.storey, [prism], facts)
    for opening in found.openings:
        _add_opening(model, opening)
    for one in (one for one in found.objects if class_kinds([one.name])[0] > WINDOW):
        low, high = one.box.centre[2] + np.array([-0.5, 0.5]) * max(one.size[2], 0.01)
        treads = [(outline, top - MIN_RISER, top) for outline, top in structure.stairs.get(one.instance, [])]
        prisms = treads if treads[1:] else [(box_outline(one.box), low, high)]
        kind, facts = ifc_class(one.name) or "IfcBuildingElementProxy", {"Confidence": one.confidence}
        model.element(
            kind, printable(one.name), one.storey, prisms, facts | {"Instance": one.instance}
        ).ObjectType = printable(one.name)[:255]
    outputs.write_text(path, model.finished())


def _add_opening(model: "_Model", one: FoundOpening) -> None:
    low, high = one.box.centre[2] + np.array([-0.5, 0.5]) * one.height
    name, half, hole = one.tag, one.box.size[1] / 2 + 2 * LEAF, None
    facts = {"Confidence": one.confidence, "SillHeight": one.sill}
    if one.wall:
        hole = model.element(
            "IfcOpeningElement", name, None, [(one.line.strip(-half, half), low, high)], facts
        )
        model.rooted(
            "IfcRelVoidsElement", RelatingBuildingElement=model.walls[one.wall], RelatedOpeningElement=hole
        )
    if one.name != "opening":
        prism = one.line.strip(-LEAF / 2, LEAF / 2), low, high
        leaf = model.element(f"Ifc{one.name.title()}", name, one.storey, [prism], facts)
        leaf.OverallWidth, leaf.OverallHeight = one.width, one.height
        if hole:
            model.rooted("IfcRelFillsElement", RelatingOpeningElement=hole, RelatedBuildingElement=leaf)


class _Model:
    """The building's placement undoes the levelling, so that the model lands on the scan as it was saved."""

    def __init__(self, structure: Structure, title: str) -> None:
        import ifcopenshell
        import ifcopenshell.guid

        self.file, self.guid, building = (
            ifcopenshell.file(schema="IFC4"),
            ifcopenshell.guid.new,
            structure.building,
        )
        self.new, frame = self.file.create_entity, building.frame
        self.file.header.file_name.originating_system = f"zs3d_jax {importlib.metadata.version('zs3d_jax')}"
        whole = self.new("IfcGeometricRepresentationContext", None, "Model", 3, 1e-5, self._axes())
        self.context = self.new(
            "IfcGeometricRepresentationSubContext",
            "Body",
            "Model",
            ParentContext=whole,
            TargetView="MODEL_VIEW",
        )
        names = {
            "LENGTHUNIT": "METRE",
            "AREAUNIT": "SQUARE_METRE",
            "VOLUMEUNIT": "CUBIC_METRE",
            "PLANEANGLEUNIT": "RADIAN",
        }
        units = [self.new("IfcSIUnit", UnitType=kind, Name=name) for kind, name in names.items()]
        project = self.rooted(
            "IfcProject",
            Name=title[:255],
            Description=NOTICE,
            RepresentationContexts=[whole],
            UnitsInContext=self.new("IfcUnitAssignment", units),
        )
        self.origin = np.append(building.rooms[0].offset[:2], 0)
        place = (self.origin - frame.pivot) @ frame.levelling + frame.pivot
        shift = np.append(place[:2].round(), 0) * (np.abs(place).max() > FAR)
        self._georeference(whole, units[0], building.source.crs, shift)
        site = self.rooted(
            "IfcSite", Name="Site", ObjectPlacement=self.new("IfcLocalPlacement", None, self._axes())
        )
        axes = self._axes(place - shift, frame.levelling[2], frame.levelling[0])
        self.placement = self.new("IfcLocalPlacement", site.ObjectPlacement, axes)
        house = self.rooted(
            "IfcBuilding", Name=title[:255], Description=NOTICE, ObjectPlacement=self.placement
        )
        self.storeys = [
            self.rooted(
                "IfcBuildingStorey",
                Name=f"Storey {number}",
                Elevation=storey.floor_height,
                ObjectPlacement=self.new(
                    "IfcLocalPlacement", self.placement, self._axes((0, 0, storey.floor_height))
                ),
            )
            for number, storey in enumerate(building.storeys)
        ]
        for parent, parts in ((project, [site]), (site, [house]), (house, self.storeys)):
            self.rooted("IfcRelAggregates", RelatingObject=parent, RelatedObjects=parts)
        self.walls, self.contents = dict[int, Any](), [list[Any]() for _ in self.storeys]

    def rooted(self, kind: str, **fields: Any) -> Any:
        return self.new(kind, GlobalId=self.guid(), **fields)

    def element(
        self, kind: str, name: str, storey: int | None, prisms: Sequence[Prism], facts: dict[str, Any]
    ) -> Any:
        """An opening is in no storey, since it is in its wall."""
        holder = self.placement if storey is None else self.storeys[storey].ObjectPlacement
        base = 0 if storey is None else self.storeys[storey].Elevation
        solids = [
            self._solid(part, low - base, high - low)
            for area, low, high in prisms
            for part in shapely.get_parts(area)
            if part.area
        ]
        body = self.new("IfcShapeRepresentation", self.context, "Body", "SweptSolid", solids)
        element = self.rooted(
            kind,
            Name=name[:255],
            ObjectPlacement=self.new("IfcLocalPlacement", holder, self._axes()),
            Representation=self.new("IfcProductDefinitionShape", Representations=[body]),
        )
        values = [
            self._property(*pair) for pair in ({"ModelMade": True} | facts).items() if pair[1] is not None
        ]
        self.describe(element, self.rooted("IfcPropertySet", Name=PROPERTIES, HasProperties=values))
        if storey is not None:
            self.contents[storey].append(element)
        return element

    def describe(self, element: Any, facts: Any) -> None:
        self.rooted("IfcRelDefinesByProperties", RelatedObjects=[element], RelatingPropertyDefinition=facts)

    def finished(self) -> str:
        for storey, own in zip(self.storeys, self.contents, strict=True):
            if spaces := [one for one in own if one.is_a("IfcSpace")]:
                self.rooted("IfcRelAggregates", RelatingObject=storey, RelatedObjects=spaces)
            if others := [one for one in own if not one.is_a("IfcSpace")]:
                self.rooted(
                    "IfcRelContainedInSpatialStructure", RelatingStructure=storey, RelatedElements=others
                )
        return self.file.to_string()

    def _property(self, name: str, value: Any) -> Any:
        kind = (
            "IfcBoolean" if isinstance(value, bool) else "IfcInteger" if isinstance(value, int) else "IfcReal"
        )
        value = value if isinstance(value, int) else round(float(value), 4)
        return self.new("IfcPropertySingleValue", name, NominalValue=self.new(kind, value))

    def _axes(self, place: Any = (0, 0, 0), *ways: np.ndarray) -> Any:
        point = self.new("IfcCartesianPoint", list(map(float, place)))
        return self.new(
            "IfcAxis2Placement3D", point, *(self.new("IfcDirection", way.tolist()) for way in ways)
        )

    def _solid(self, outline: shapely.Polygon, foot: float, height: float) -> Any:
        def curve(ring: np.ndarray) -> Any:
            points = [
                self.new("IfcCartesianPoint", place)
                for place in (as_rows(ring[:-1]) - self.origin[:2]).round(5).tolist()
            ]
            return self.new("IfcPolyline", [*points, points[0]])

        outer, *holes = map(curve, rings_of(outline))
        kind = "IfcArbitraryProfileDefWithVoids" if holes else "IfcArbitraryClosedProfileDef"
        profile, up = (
            self.new(kind, "AREA", None, outer, *[holes] * bool(holes)),
            self.new("IfcDirection", (0.0, 0.0, 1.0)),
        )
        return self.new("IfcExtrudedAreaSolid", profile, self._axes((0, 0, foot)), up, float(height))

    def _georeference(self, context: Any, metre: Any, wkt: str | None, shift: np.ndarray) -> None:
        crs = parse_crs(wkt or "")
        crs = crs if crs and crs.is_projected else None
        if not crs and not shift.any():
            return
        plan, unit, size = (
            crs and (crs.sub_crs_list or [crs])[0],
            metre,
            axis_scales(crs)["x"] if crs else 1.0,
        )
        if plan and size != 1:
            factor = self.new("IfcMeasureWithUnit", self.new("IfcLengthMeasure", size), metre)
            length = self.new("IfcDimensionalExponents", 1, 0, 0, 0, 0, 0, 0)
            unit = self.new(
                "IfcConversionBasedUnit", length, "LENGTHUNIT", plan.axis_info[0].unit_name, factor
            )
        name = ":".join(plan.to_authority() or [plan.name]) if plan else "The scan's own coordinates"
        target = self.new("IfcProjectedCRS", name[:255], crs and wkt, MapUnit=unit)
        self.new("IfcMapConversion", context, target, *(shift / size).tolist(), 1.0, 0.0, 1 / size)
