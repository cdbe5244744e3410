"""The schedules, the plan, the IFC model and E57, each read back by another library."""

import csv
import dataclasses
import json
import logging
from xml.etree import ElementTree

import ezdxf
import ifcopenshell
import ifcopenshell.geom
import ifcopenshell.util.element
import ifcopenshell.util.geolocation
import ifcopenshell.util.shape
import ifcopenshell.validate
import numpy as np
import pyproj
import pytest
import shapely

import zs3d_jax
from tests import flat
from tests.buildings import sheet, stored_as
from tests.flat import labelled
from tests.tiny import refused, zs3d
from zs3d_jax import Cloud, read_cloud
from zs3d_jax.api import functions

FOOT = 0.3048
FILES = {"out": "e57", "rooms": "json", "openings": "csv", "walls": "csv", "plan": "dxf", "ifc": "ifc"}


@pytest.fixture(autouse=True)
def model(monkeypatch):
    monkeypatch.setattr(functions, "pretrained", flat.colour_model)


@pytest.fixture(scope="module")
def found():
    return labelled(flat.flat())


def written(write, path, found):
    write(path, found, title=flat.AWKWARD)
    return path


def shape_of(element):
    settings = ifcopenshell.geom.settings()
    settings.set("use-world-coords", True)
    return ifcopenshell.geom.create_shape(settings, element)


def corners(element):
    shape = shape_of(element)  # Its geometry lives only as long as it does.
    return np.reshape(shape.geometry.verts, (-1, 3))


def volume(element):
    shape = shape_of(element)
    return ifcopenshell.util.shape.get_volume(shape.geometry)


def valid_model(path, rules=False):
    model, log = ifcopenshell.open(path), ifcopenshell.validate.json_logger()
    ifcopenshell.validate.validate(model, log, express_rules=rules)
    assert not log.statements and model.schema == "IFC4"
    return model


def dxf_lines(path, layer):
    lines = ezdxf.readfile(path).modelspace().query(f"LWPOLYLINE[layer=='STOREY0-{layer}']")
    return shapely.multilinestrings(
        [shapely.LineString([*line.vertices(), *list(line.vertices())[: line.closed]]) for line in lines]
    )


def test_one_command_writes_everything_and_the_tables_agree(tmp_path):
    cloud, paths = flat.flat(), {flag: tmp_path / f"{flag}.{ending}" for flag, ending in FILES.items()}
    np.save(tmp_path / "flat.npy", np.hstack([cloud.xyz, cloud.rgb]))
    zs3d(
        "predict",
        task="scenes",
        input=tmp_path / "flat.npy",
        classes=",".join(flat.CLASSES),
        drop="wardrobe",
        **paths,
    )
    openings, walls = (
        list(csv.DictReader(paths[flag].read_text().splitlines())) for flag in ("openings", "walls")
    )
    assert (
        sorted((row["name"], row["rooms"]) for row in openings)[0] == ("door", "1 and 2")
        and len(openings) == 4
    )
    assert {row["wall"] for row in openings} < {row["wall"] for row in walls}
    model, rooms = valid_model(paths["ifc"], rules=True), json.loads(paths["rooms"].read_text())
    for space, room in zip(model.by_type("IfcSpace"), rooms, strict=True):
        assert volume(space) / room["room_height"] == pytest.approx(room["area"], rel=0.002)
    leaves = model.by_type("IfcDoor") + model.by_type("IfcWindow")
    assert {
        (one.Name[1:], one.FillsVoids[0].RelatingOpeningElement.VoidsElements[0].RelatingBuildingElement.Name)
        for one in leaves
    } == {(row["opening"], f"Wall {row['wall']}") for row in openings}
    assert not ezdxf.readfile(paths["plan"]).audit().has_errors
    points = read_cloud(paths["out"])
    np.testing.assert_allclose(
        points.xyz, cloud.xyz[cloud.rgb[:, 0] != 128 + flat.CLASSES.index("wardrobe")], atol=1e-9
    )


def test_the_model_has_every_element_with_its_class_and_walls_with_holes(found, tmp_path):
    model = valid_model(written(zs3d_jax.write_ifc, tmp_path / "flat.ifc", found))
    kinds = [
        "IfcWall",
        "IfcSlab",
        "IfcDoor",
        "IfcWindow",
        "IfcColumn",
        "IfcFurniture",
        "IfcBuildingElementProxy",
    ]
    assert [len(model.by_type(kind)) for kind in kinds] == [5, 1, 2, 2, 1, 1, 1]
    assert (
        model.by_type("IfcBuildingElementProxy")[0].Name
        == model.by_type("IfcProject")[0].Name
        == flat.AWKWARD
    )
    for element in model.by_type("IfcElement"):
        facts = ifcopenshell.util.element.get_pset(element, "zs3d_Survey")
        assert facts["ModelMade"] and 0 < facts["Confidence"] <= 1
    inner = next(wall.wall for wall in found.walls if wall.measured)
    expected = flat.THICKNESS * (3.5 * flat.TOP - 0.8 * 2.05)
    assert volume(model.by_type("IfcWall")[inner - 1]) == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("code", [25832, 2263, None])
def test_the_model_lands_on_a_tilted_scan_in_its_coordinate_system(code, tmp_path):
    cloud, unit = flat.flat(), 1200 / 3937 if code == 2263 else 1

    def placed(xyz):
        return stored_as(np.array(xyz), metres=unit, tilt=3, heading=25) + np.array([987_000, 5_200_000, 80])

    scan = Cloud(placed(cloud.xyz), cloud.rgb, crs=code and pyproj.CRS(code).to_wkt())
    model = valid_model(written(zs3d_jax.write_ifc, tmp_path / "flat.ifc", labelled(scan, units=unit)))
    assert not code or model.by_type("IfcProjectedCRS")[0].Name == f"EPSG:{code}"
    middle = corners(model.by_type("IfcColumn")[0]).mean(0)
    on_map = ifcopenshell.util.geolocation.auto_xyz2enh(model, *middle)
    assert np.abs(middle).max() < 100
    np.testing.assert_allclose(on_map, placed([6.475, 1.775, flat.TOP / 2]), rtol=0, atol=0.03 / unit)


def test_a_y_up_scan_in_feet_gives_the_same_plan(found, tmp_path):
    cloud = flat.flat()
    other = labelled(dataclasses.replace(cloud, xyz=stored_as(cloud.xyz, "y", FOOT)), up_axis="y", units="ft")
    metres, feet = (
        written(zs3d_jax.write_plan, tmp_path / f"{n}.dxf", one) for n, one in enumerate((found, other))
    )
    assert [ezdxf.readfile(path).units for path in (metres, feet)] == [ezdxf.units.M, ezdxf.units.FT]
    for layer in (
        "WALLS",
        "WALLS-ASSUMED",
        "DOORS",
        "WINDOWS",
        "COLUMNS",
        "FURNITURE",
        "ROOMS",
        "DIMENSIONS",
    ):
        scaled = shapely.transform(dxf_lines(feet, layer), lambda xy: xy * FOOT)
        assert dxf_lines(metres, layer).hausdorff_distance(scaled) < 0.002
    assert dxf_lines(metres, "ROOMS").bounds == pytest.approx((0, 0, 8, 3.5), abs=0.005)


def test_the_plan_is_to_scale_on_layers_and_keeps_names_as_text(found, tmp_path):
    svg = ElementTree.parse(written(zs3d_jax.write_plan, tmp_path / "plan.svg", found)).getroot()
    layers = {group.get("id"): group for group in svg.iter() if group.get("id", "").startswith("STOREY0-")}
    texts = {
        name[8:]: [text.strip() for text in group.itertext() if text.strip()]
        for name, group in layers.items()
    }
    assert {"14.0 m²", "13.5 m²"} < set(texts["ROOM-LABELS"]) and {"4.00", "3.86", "3.50"} < set(
        texts["DIMENSIONS"]
    )
    assert flat.AWKWARD in texts["FURNITURE"] and "Scale 1:50 on A3" in " ".join(texts["TITLE"])
    numbers = [
        word
        for path in layers["STOREY0-ROOMS"].iter()
        for word in path.get("d", "").split()
        if word not in "MLz"
    ]
    assert np.ptp(np.array(numbers[::2], float)) * 25.4 / 72 * 50 == pytest.approx(8000, abs=10)
    assert written(zs3d_jax.write_plan, tmp_path / "plan.pdf", found).read_bytes().startswith(b"%PDF")
    document = ezdxf.readfile(written(zs3d_jax.write_plan, tmp_path / "plan.dxf", found))
    assert (
        "$a$ <b>%%%%%%d^ J\\U+005CP" in (tmp_path / "plan.dxf").read_text()
        and not document.audit().has_errors
    )


def test_a_scan_with_no_room_still_gives_every_file(tmp_path, caplog):
    xyz = sheet((0, 0, 0), (3, 0, 0), (0, 0, 2), 0.05)
    with caplog.at_level(logging.ERROR):
        found = labelled(Cloud(xyz, np.full(xyz.shape, 130, "u1")))
    assert not found.rooms and not found.walls and not found.openings
    assert not valid_model(written(zs3d_jax.write_ifc, tmp_path / "bare.ifc", found)).by_type("IfcWall")
    assert not ezdxf.readfile(written(zs3d_jax.write_plan, tmp_path / "bare.dxf", found)).audit().has_errors


@pytest.mark.parametrize("flag", ["openings", "walls", "plan", "ifc"])
def test_a_wrong_ending_is_refused_before_the_scan_is_read(flag, tmp_path):
    (tmp_path / "scan.ply").write_text("not a scan")
    refused(
        zs3d("predict", task="scenes", input=tmp_path / "scan.ply", **{flag: tmp_path / "x.png"}), "ends in"
    )


def test_e57_is_in_metres_for_other_programs_and_in_the_input_s_units_for_us(tmp_path):
    pye57, cloud = pytest.importorskip("pye57"), flat.flat()
    xyz, intensity = (
        (cloud.xyz + np.array([5e5, 4e6, 9])) / FOOT,
        np.linspace(0, 1, len(cloud.xyz), dtype="f4"),
    )
    found = labelled(
        Cloud(xyz, cloud.rgb, attributes={"intensity": intensity, "pass": cloud.rgb[:, 0]}), units="ft"
    )
    zs3d_jax.write_points(tmp_path / "flat.e57", found, paint="class")
    with pye57.E57(str(tmp_path / "flat.e57")) as file:
        theirs = file.read_scan(0, intensity=True, colors=True)
    np.testing.assert_allclose(
        np.column_stack([theirs[f"cartesian{axis}"] for axis in "XYZ"]), xyz * FOOT, rtol=0, atol=1e-4
    )
    ours = read_cloud(tmp_path / "flat.e57")
    np.testing.assert_allclose(ours.xyz, xyz, rtol=0, atol=1e-6)
    np.testing.assert_equal(
        [ours.units, ours.classes, ours.labels, ours.rgb, theirs["intensity"], ours.attributes["pass"]],
        ["ft", found.classes, found.labels, cloud.rgb, intensity, cloud.rgb[:, 0]],
    )
