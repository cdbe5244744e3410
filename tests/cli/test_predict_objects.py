"""Objects, storeys, --keep and --drop, and the page. The model reads the true classes, so every count is known."""

import csv
import dataclasses
import json
import re

import numpy as np
import pytest
import shapely

from tests.browsers import at_rest, on_screen
from tests.buildings import furnished, labels_among, outdoors, two_storeys, with_ground
from tests.faults import failing
from tests.tiny import refused, zs3d
from zs3d_jax import Cloud, InputError, Model, Predictor, read_cloud, write_rooms
from zs3d_jax.api import functions
from zs3d_jax.api.segmentation import class_numbers
from zs3d_jax.data.generated import ROOM_CLASSES
from zs3d_jax.methods.predictors import for_task
from zs3d_jax.reporting import viewer
from zs3d_jax.semantics.vocabulary import Naming

AWKWARD = "=<b>door"
NAMES = {"floor": "floor", "chair": "chair", "door": AWKWARD}
CLASSES = ",".join(NAMES.values())
ORIGIN = np.array([5e8, 3e4, -4e9])  # of the file, which is in millimetres with y up


class ColourReader(Predictor):
    """Each point's red holds its class."""

    def describe(self, room):
        return {"features": room.rgb[:, 0]}

    def score(self, description, vocabulary):
        return 9 * np.eye(len(NAMES) + 1)[description["features"]]


@pytest.fixture(autouse=True)
def model(monkeypatch):
    model = Model({"scenes": lambda: (for_task(ColourReader(), "scenes"), Naming("scenes"))})
    monkeypatch.setattr(functions, "pretrained", lambda: model)
    return model


def in_file(xyz):
    return 1000 * xyz[..., [0, 2, 1]] * (1, 1, -1) + ORIGIN


@pytest.fixture(scope="module")
def building():
    scene = two_storeys(1, density=200)
    return dataclasses.replace(
        scene, cloud=dataclasses.replace(scene.cloud, labels=labels_among(scene, NAMES))
    )


@pytest.fixture(scope="module")
def scan(building, tmp_path_factory):
    path, labels = tmp_path_factory.mktemp("scans") / "building.npy", building.cloud.labels
    rgb = np.random.default_rng(0).integers(0, 256, (3, len(labels)), np.uint8)
    rgb[0] = labels
    np.save(path, np.rec.fromarrays([*in_file(building.cloud.xyz).T, *rgb], names="x,y,z,red,green,blue"))
    return path


def predict(scan, *given, **flags):
    return zs3d(
        "predict", *given, task="scenes", input=scan, classes=CLASSES, units="mm", up_axis="y", **flags
    )


def test_objects_and_storeys_are_those_of_the_building(building, scan, tmp_path):
    answer = predict(scan, "--json", objects=tmp_path / "o.json", out=tmp_path / "out.npy").json()
    for found, (floor, ceiling, area) in zip(answer["storeys"], building.storeys, strict=True):
        heights = np.array([found["floor_height"], found["ceiling_height"]]) - ORIGIN[1] / 1000
        assert heights == pytest.approx((floor, ceiling), abs=0.03)
        assert found["floor_area"] == pytest.approx(area, rel=0.05)
    rows, written = json.loads((tmp_path / "o.json").read_text()), np.load(tmp_path / "out.npy")
    assert [row["points"] for row in rows] == np.bincount(written["instance"])[1:].tolist()
    chairs, true_chairs = (
        [row for row in rows if row["name"] == "chair"],
        building.instances[building.cloud.labels == 1],
    )
    assert answer["object_counts"]["chair"] == len(chairs) == pytest.approx(len(set(true_chairs)), rel=0.3)
    assert answer["object_counts"][AWKWARD] >= 3 and "floor" not in answer["object_counts"]
    for row in chairs:
        xyz = building.cloud.xyz[written["instance"] == row["instance"]]
        assert np.abs(row["centre"] - in_file((xyz.min(0) + xyz.max(0)) / 2)).max() < 150
        assert row["size"][2] == pytest.approx(np.ptp(xyz[:, 2]), abs=0.02) and row["storey"] == (
            xyz[0, 2] > 3
        )


def test_rooms_are_listed_and_points_and_objects_name_theirs(model, building, scan, tmp_path):
    flags = {"rooms": tmp_path / "r.json", "objects": tmp_path / "o.json", "out": tmp_path / "out.las"}
    answer, rooms = predict(scan, "--json", **flags).json(), json.loads(flags["rooms"].read_text())
    assert answer["rooms"] == rooms and [room["storey"] for room in rooms] == [0, 0, 0, 1, 1]
    written = read_cloud(flags["out"])
    for room in rooms:
        # The file has y up and millimetres, so its plan is in x and z.
        outline, own = (
            shapely.Polygon(room["outline"]),
            written.xyz[written.attributes["room"] == room["room"]],
        )
        assert outline.area / 1e6 == pytest.approx(room["area"], abs=0.01)
        assert shapely.contains_xy(outline.buffer(200), *own.T[::2]).mean() > 0.97
        assert room["room_height"] == pytest.approx(2.8, abs=0.03)
        assert room["floor_height"] - ORIGIN[1] / 1000 == pytest.approx(3.1 * room["storey"], abs=0.03)
    for row in json.loads(flags["objects"].read_text()):
        assert (
            row["room"]
            == np.bincount(
                written.attributes["room"][written.attributes["instance"] == row["instance"]]
            ).argmax()
        )
    predict(scan, rooms=tmp_path / "r.csv")
    write_rooms(
        tmp_path / "python.csv", model.segment(read_cloud(scan), CLASSES, units="mm", up_axis="y").rooms
    )
    assert (tmp_path / "r.csv").read_text() == (tmp_path / "python.csv").read_text()
    assert (tmp_path / "r.csv").read_text().startswith("room,storey,area,floor_height,room_height\n1,0,")


def test_the_log_tells_of_the_building_and_the_time_before_any_labelling(scan, monkeypatch):
    monkeypatch.setattr(ColourReader, "describe", failing(InputError("Labelling began.")))
    reply = predict(scan)
    assert re.search(
        r"y up, in mm; 2 storeys.*5 rooms.*should take .*second.*Labelling began", reply.err, re.S
    )


def test_floors_override_the_storeys(scan):
    floor = ORIGIN[1] / 1000
    assert [storey["floor_height"] for storey in predict(scan, "--json", floors=floor).json()["storeys"]] == [
        floor
    ]
    refused(predict(scan, floors="30,33,64"), "--floors has 64")
    refused(predict(scan, floors="ground"), "--floors=ground", "0,3.64")
    refused(predict(scan, floors="30,30.2"), "apart")


def test_an_outdoor_scan_is_refused_unless_its_floor_is_given(model):
    xyz = outdoors()
    cloud = Cloud(xyz, np.zeros(xyz.shape, np.uint8))
    with pytest.raises(InputError, match=r"plainly outdoors.*--floors"):
        model.segment(cloud, CLASSES)
    assert (model.segment(cloud, CLASSES, floors=[0]).labels == 0).mean() > 0.95


def test_what_stands_outside_is_labelled_but_in_no_room_and_not_counted(model):
    room, garden = furnished(0), with_ground(furnished(0), -1, chair=True)
    chair, found = ROOM_CLASSES.index("chair"), []
    for cloud in (room, garden):
        rgb = np.outer(cloud.labels == chair, [1, 0, 0]).astype(np.uint8)
        found.append(model.segment(Cloud(cloud.xyz, rgb), CLASSES))
    outside = slice(len(room.xyz), None)
    chairs = [[one.points for one in scan.objects if one.name == "chair"] for scan in found]
    assert chairs[0] == chairs[1] != [] and all(one.room for one in found[1].objects)
    assert (found[1].labels[outside] == 1).any() and (found[1].point_rooms[outside] > 0).mean() < 0.05


def test_python_gives_the_same_objects_as_the_table(model, scan, tmp_path):
    reply = predict(scan, objects=tmp_path / "o.csv")
    found = model.segment(read_cloud(scan), CLASSES, units="mm", up_axis="y")
    assert f"storey 1: {found.storeys[1].floor_area:.1f} square metres" in reply.out
    rows = list(csv.DictReader((tmp_path / "o.csv").read_text().splitlines()))
    assert {row["name"] for row in rows} == {"chair", "'" + AWKWARD}
    for row, thing in zip(rows, found.objects, strict=True):
        numbers = [
            float(row[name]) for name in ("centre_x", "centre_z", "size_length", "heading", "confidence")
        ]
        assert numbers == pytest.approx(
            [*thing.centre[::2], thing.size[0], thing.heading, thing.confidence], abs=0.06, rel=0
        )
    assert np.array_equal(found.drop(["Chair"]), found.labels != 1)


@pytest.mark.parametrize(("flag", "ending", "labels"), [("keep", "ply", [1, 3]), ("drop", "las", [0, 2])])
def test_classes_are_kept_or_dropped(building, scan, tmp_path, flag, ending, labels):
    assert predict(scan, out=tmp_path / f"out.{ending}", **{flag: "Chair, other"}).status == 0
    written, is_kept = read_cloud(tmp_path / f"out.{ending}"), np.isin(building.cloud.labels, labels)
    assert len(written.xyz) == is_kept.sum() and set(written.labels) == set(labels)
    assert written.attributes["instance"].any()


def test_dropping_furniture_keeps_stairs_and_what_is_built_in():
    classes = [
        "floor",
        "Chairs",
        "stairs",
        "counter",
        "kitchen cabinet",
        "wardrobe",
        "sofas and sinks",
        "4711",
    ]
    assert class_numbers("furniture", classes) == [1, 5]
    assert class_numbers("furniture", [*classes, "Furniture"]) == [8]
    with pytest.raises(InputError, match="'vehicle'"):
        class_numbers("vehicle", classes)


def test_a_slip_is_refused_before_anything_is_written(scan, tmp_path):
    out = tmp_path / "out.ply"
    refused(predict(scan, out=out, keep="chiar"), "'chiar'", "did you mean 'chair'")
    refused(predict(scan, out=out, keep="chair", drop="floor"), "only one")
    refused(predict(scan, drop="floor"), "--out")
    refused(predict(scan, out=out, objects=tmp_path / "o.xlsx"), ".csv or .json")
    refused(predict(scan, out=out, rooms=tmp_path / "r.xlsx"), "the rooms", ".csv or .json")
    refused(predict(scan, objects=tmp_path / "t.csv", rooms=tmp_path / "t.csv"), "Two outputs")
    assert not list(tmp_path.iterdir())


def test_a_folder_gets_a_table_a_scan_and_does_not_read_them_back(scan, tmp_path):
    for name in ("a.npy", "b.npy"):
        np.save(tmp_path / name, np.load(scan)[:9000])
    for _ in range(2):
        assert len(predict(tmp_path, "--json", objects=tmp_path, rooms=tmp_path).json()) == 2
    assert sorted(path.name for path in tmp_path.glob("*.csv")) == [
        "a.csv",
        "a.rooms.csv",
        "b.csv",
        "b.rooms.csv",
    ]


TOP_OF = """(wanted) => {
    const { xyz, count, instance } = scan.points, rows = rowsWhere(count, (row) => instance[row] === wanted);
    return Array.from(rows, (row) => pointAt(xyz, row)).sort((a, b) => b[2] - a[2])[0];
}"""


def test_the_page_has_a_plan_storeys_rooms_boxes_and_a_list_to_fly_through(
    scan, tmp_path, monkeypatch, visit
):
    monkeypatch.setattr(viewer, "MAX_SCAN_POINTS", 9000)
    answer = predict(scan, "--json", html=tmp_path / "page.html", objects=tmp_path / "o.json").json()
    rows, page = json.loads((tmp_path / "o.json").read_text()), visit((tmp_path / "page.html").as_uri())
    at_rest(page)
    assert (
        "pretrained model" in page.inner_text("#model") and int(page.get_attribute("#plot", "data-boxes")) > 0
    )
    page.uncheck("#boxes")
    at_rest(page)
    assert page.get_attribute("#plot", "data-boxes") == "0"
    page.click("button[value=plan]")
    for storey in (1, 0):
        page.select_option("#storey", str(storey))
        here = sorted((row for row in rows if row["storey"] == storey), key=lambda row: row["confidence"])
        assert page.locator("#objects .name").all_inner_texts() == [row["name"] for row in here]
        assert f"{answer['storeys'][storey]['floor_area']:.1f} m²" in page.text_content("#measures")
        whole = at_rest(page)
        assert page.get_attribute("#plot", "data-rooms") == str(3 - storey)
        assert int(page.get_attribute("#plot", "data-marks")) > 2 * (3 - storey)  # Walls and openings too.
    # The scale is true, and a click on a chair chooses that chair.
    middle = [*np.mean(page.evaluate("view.objects[0].corners"), 0), 0]
    place, scale = on_screen(page, "scan", middle), page.evaluate("({...plot.dataset})")
    along = on_screen(page, "scan", np.add(middle, (float(scale["scaleMetres"]), 0, 0)))[0] - place[0]
    assert along == pytest.approx(float(scale["scalePixels"]), abs=1.5)
    chair = max((row for row in here if row["name"] == "chair"), key=lambda row: row["points"])["instance"]
    page.mouse.click(*on_screen(page, "scan", page.evaluate(TOP_OF, chair)))
    assert page.get_attribute("#objects [aria-selected=true]", "data-instance") == str(chair)
    page.select_option("#room", "2")
    assert 0 < at_rest(page) < 0.6 * whole and page.get_attribute("#plot", "data-rooms") == "1"

    # A row brings its object to the middle.
    page.select_option("#room", "0")
    page.click("button[value='3d']")
    page.locator(".object").last.click()
    box = page.locator("#plot").bounding_box()
    middle = page.evaluate("boxCorners(scan.visited)")
    centre = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    assert on_screen(page, "scan", np.mean(middle, 0)) == pytest.approx(centre, abs=60)
