import csv
import json
import shutil
import tracemalloc

import numpy as np
import pytest

import zs3d_jax
from tests import layouts
from tests.tiny import refused, zs3d
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import make_room, make_shape
from zs3d_jax.data.upright import upright_scan

ROOM = make_room(np.random.default_rng(5), (5, 4, 2.6), 0.07)
ROOM = Cloud(ROOM.xyz.round(3), ROOM.rgb, ROOM.labels)
SURVEY = np.array([4e5, 5e6, 80])
AWKWARD = "<script>alert(1)</script>,=1+1"


@pytest.fixture
def shapes(tmp_path):
    for name in ("bed", "lamp", "sofa"):
        layouts.put(
            tmp_path / "shapes" / f"{name}.xyz", layouts.rows(make_shape(name, np.random.default_rng(9)))
        )
    return tmp_path / "shapes"


@pytest.fixture(scope="module")
def label(room_run):
    """Labels a cloud, with one compiled model."""
    model = zs3d_jax.load(room_run.path, use_pictures=False)
    return lambda cloud, **options: model.segment(cloud, ["couch", "table"], **options)


def test_a_moved_run_names_a_folder_of_shapes_as_the_api_does(shape_run, shapes, tmp_path):
    moved = shutil.copytree(shape_run.path, tmp_path / "moved")
    record = json.loads((moved / "run.json").read_text())
    record["config"] |= {"data": "gone", "vectors": "gone.txt"}
    (moved / "run.json").write_text(json.dumps(record))
    (shapes / "README.txt").write_text("Three shapes.\n")
    rows = zs3d("predict", "--json", workdir=moved, input=shapes, classes="Bed, lamp,couch,bed").json()
    # A toy run's gate is near even on seen shapes, so only the order of the seen names is certain.
    bed, lamp, _ = (row["scores"] for row in rows)
    assert bed["Bed"] > bed["lamp"] and lamp["lamp"] > lamp["Bed"]
    assert all(row["label"] == max(row["scores"], key=row["scores"].get) for row in rows)
    model = zs3d_jax.load(moved)
    for row in rows:
        assert list(row["scores"]) == ["Bed", "lamp", "couch"] and sum(
            row["scores"].values()
        ) == pytest.approx(1)
        alone = model.classify(zs3d_jax.read_cloud(row["file"]), ["Bed", "lamp", "couch"])
        assert alone.scores == pytest.approx(row["scores"], abs=1e-4)


@pytest.mark.parametrize("run", ["shape_run", "conse_run"])
def test_a_shape_gets_one_answer_at_any_scale_order_and_up_axis(run, request):
    model, points = (
        zs3d_jax.load(request.getfixturevalue(run).path, use_pictures=False),
        make_shape("sofa", np.random.default_rng(0)),
    )
    first, moved = model.classify([points, 1000 * points[::-1].astype(float) + 5e6], "sofa,cup,bed")
    turned = model.classify(points[:, [0, 2, 1]] * [1, 1, -1], "sofa,cup,bed", up_axis="y")
    assert moved.scores == pytest.approx(first.scores, abs=1e-3) and turned.scores == pytest.approx(
        first.scores, abs=1e-3
    )
    assert np.isfinite(list(model.classify(points[:3]).scores.values())).all()


def test_names_may_come_from_a_file(shape_run, shapes):
    names = layouts.put(shapes / "names.txt", "\ufeffbed\r\ncouch\r\n")
    rows = zs3d("predict", "--json", workdir=shape_run.path, input=shapes, classes=names).json()
    assert [list(row["scores"]) for row in rows] == [["bed", "couch"]] * 3


def test_hints_steer_typed_names(shape_run):
    model, door = (
        zs3d_jax.load(shape_run.path, use_pictures=False),
        make_shape("door", np.random.default_rng(0)),
    )
    for tall, flat in (("mug", "piano"), ("piano", "mug")):
        assert model.classify(door, "mug,piano", hints={tall: (0.9, 0.1, 2), flat: (2, 2, 0.1)}).label == tall


def test_names_stay_text_in_csv_and_html(shape_run, shapes, tmp_path):
    out, html = shapes / "answers.csv", tmp_path / "page.html"
    for _ in range(2):  # The table, now in the folder, is not taken for a cloud.
        assert (
            zs3d("predict", workdir=shape_run.path, input=shapes, classes=AWKWARD, out=out, html=html).status
            == 0
        )
    table = list(csv.reader(out.read_text().splitlines()))
    assert len(table) == 4 and not any(cell.startswith("=") for row in table for cell in row)
    assert "<script>alert" not in html.read_text()


def test_one_bad_file_is_named_and_costs_no_other_answer(shape_run, shapes):
    layouts.put(shapes / "cut.off", layouts.box_off()[:30])
    layouts.put(shapes / "dot.xyz", "1 1 1\n" * 9)
    reply = zs3d("predict", "--json", workdir=shape_run.path, input=shapes)
    refused(reply, "cut.off", "dot.xyz", "All points")
    assert len(json.loads(reply.out)) == 3


def test_predict_refuses_bad_requests_and_never_replaces_an_input(shape_run, room_run, shapes, tmp_path):
    scan = layouts.put(tmp_path / "scan.ply", layouts.ply(ROOM))
    table = layouts.put(tmp_path / "shape.csv", layouts.rows(ROOM.xyz[:99], ","))
    before = scan.read_bytes(), table.read_bytes()
    refused(zs3d("predict", workdir=room_run.path, input=scan, out=scan), "is an input")
    refused(zs3d("predict", workdir=shape_run.path, input=table, out=table), "is an input")
    refused(
        zs3d("predict", workdir=shape_run.path, input=table, out=shape_run.path / "run.json"), "is an input"
    )
    refused(zs3d("predict", workdir=room_run.path, input=scan, out=tmp_path / "a.obj"), ".ply")
    refused(
        zs3d("predict", "--use_pictures=false", workdir=shape_run.path, input=shapes, classes="zzyx,bed,qqq"),
        "zzyx",
        "qqq",
    )
    refused(zs3d("predict", workdir=shape_run.path, input=tmp_path / "none"), "nothing at")
    assert (scan.read_bytes(), table.read_bytes()) == before


@pytest.mark.parametrize(("run", "ending"), [("room_run", "ply"), ("pfnet_run", "las")])
def test_a_scan_comes_back_in_its_order_and_coordinates(run, ending, request, tmp_path):
    survey = Cloud(ROOM.xyz + SURVEY, ROOM.rgb, ROOM.labels)
    scan, out = layouts.put(tmp_path / "scan.ply", layouts.ply(survey)), tmp_path / f"out.{ending}"
    given = {"input": scan, "classes": f"Wall,couch,{AWKWARD}", "out": out, "html": tmp_path / "page.html"}
    answer = zs3d("predict", "--json", workdir=request.getfixturevalue(run).path, **given).json()
    written = zs3d_jax.read_cloud(out)
    np.testing.assert_allclose(written.xyz, survey.xyz, rtol=0, atol=1e-4)
    assert answer["unseen"] == ["couch", *AWKWARD.split(",")] and "table" not in answer["classes"]
    assert np.bincount(written.labels, minlength=len(answer["classes"])).tolist() == list(
        answer["counts"].values()
    )
    floor, ceiling = (
        np.bincount(written.labels[np.abs(ROOM.xyz[:, 2] - z) < 0.05]).argmax() for z in (0, 2.6)
    )
    assert floor != ceiling
    assert "<script>alert" not in given["html"].read_text()


def test_a_prepared_file_of_rooms_gives_a_file_a_room(room_run, rooms_file, tmp_path):
    answers = zs3d("predict", "--json", workdir=room_run.path, input=rooms_file, out=tmp_path / "out").json()
    assert [len(zs3d_jax.read_cloud(a["out"]).xyz) for a in answers] == [a["points"] for a in answers]
    assert len(answers) == 4


def test_a_room_gets_the_same_labels_however_it_was_exported(label):
    expected, order = label(ROOM).labels, np.random.default_rng(0).permutation(len(ROOM.xyz))
    exports = [
        label(Cloud(ROOM.xyz + SURVEY, ROOM.rgb)).labels,
        label(Cloud(ROOM.xyz * 1000, ROOM.rgb / 255), units="mm").labels,
        label(Cloud(ROOM.xyz[:, [0, 2, 1]] * [1, 1, -1], ROOM.rgb * 257.0), up_axis="y").labels,
        label(Cloud(ROOM.xyz * 1000, ROOM.rgb)).labels,
        label(Cloud(np.vstack([ROOM.xyz, [1e6, 0, 0]]), ROOM.rgb[np.r_[: len(order), 0]])).labels[:-1],
        label(Cloud(ROOM.xyz[order], ROOM.rgb[order])).labels[np.argsort(order)],
        label(Cloud(np.repeat(ROOM.xyz, 3, 0), np.repeat(ROOM.rgb, 3, 0))).labels[::3],
    ]
    assert len(set(expected)) > 4 and min(np.mean(labels == expected) for labels in exports) >= 0.99


def test_every_finite_point_gets_a_label_however_few(label):
    found = label(Cloud([[0, 0, 0], [1, 0, 0], [np.nan, 0, 0], [1, 2, 1]], np.zeros((4, 3), np.uint8)))
    assert (found.labels >= 0).tolist() == [True, True, False, True] and np.isfinite(found.confidence).all()


@pytest.mark.parametrize(
    ("xyz", "colour", "message"),
    [
        (ROOM.xyz * 1e6, True, "--units"),
        (np.ones((9, 3)), True, "measures 0.00"),
        (ROOM.xyz, False, "--colour=false"),
    ],
)
def test_an_implausible_scan_is_refused(label, xyz, colour, message):
    with pytest.raises(zs3d_jax.InputError, match=message):
        label(Cloud(xyz, np.zeros(xyz.shape, np.uint8) if colour else None))


def test_a_point_that_fits_no_name_is_other(room_run):
    model, points = zs3d_jax.load(room_run.path), np.hstack([ROOM.xyz, ROOM.rgb])
    found = model.segment(points, ["piano"], hints={"piano": (8, 9, None)})
    named = set(np.array(found.classes)[found.labels])
    assert "other" in named and "piano" not in named
    with pytest.raises(zs3d_jax.InputError, match="segment"):
        model.classify(points)


def test_the_raw_s3dis_room_is_prepared_and_segmented(shared_data, room_run, label, tmp_path):
    refused(zs3d("predict", workdir=room_run.path, input=shared_data / "s3dis_raw"), "zs3d prepare")
    assert zs3d("prepare", source=shared_data / "s3dis_raw", out=tmp_path / "raw.h5").status == 0
    zs3d(
        "predict", "--json", workdir=room_run.path, input=tmp_path / "raw.h5", out=tmp_path / "raw.npy"
    ).json()
    room = zs3d_jax.read_cloud(tmp_path / "raw.npy")
    expected = label(room).labels
    assert np.mean(label(Cloud(room.xyz + SURVEY, room.rgb)).labels == expected) >= 0.99
    assert np.mean(label(Cloud(room.xyz * 1000, room.rgb), units="mm").labels == expected) >= 0.99


@pytest.mark.parametrize("run", ["shape_run", "room_run"])
def test_a_folder_is_answered_alike_for_shapes_and_scans(run, request, tmp_path):
    given = {"workdir": request.getfixturevalue(run).path, "input": tmp_path / "in"}
    layouts.put(tmp_path / "in" / "good.ply", layouts.ply(ROOM))
    layouts.put(tmp_path / "in" / "model.blend", "?")
    reply = zs3d("predict", "--json", **given)
    assert [row["file"] for row in reply.json()] == [
        str(tmp_path / "in" / "good.ply")
    ] and "model.blend" in reply.err
    layouts.put(tmp_path / "in" / "a_bad.off", layouts.box_off()[:30])
    reply = zs3d("predict", "--json", **given)
    refused(reply, "1 of 2", "a_bad.off")
    assert len(json.loads(reply.out)) == 1


def test_outputs_inside_the_input_folder_are_not_taken_for_scans(room_run, tmp_path):
    layouts.put(tmp_path / "a.ply", layouts.ply(ROOM))
    for _ in range(2):
        assert (
            len(zs3d("predict", "--json", workdir=room_run.path, input=tmp_path, out=tmp_path / "out").json())
            == 1
        )


def test_a_thousand_names_are_scored_a_few_points_at_a_time(room_run):
    rooms = zs3d_jax.load(room_run.path).rooms
    names = rooms.vocabulary(["couch"])
    many = names[np.r_[: len(names), [len(names) - 1] * 999]]
    building = upright_scan(ROOM)
    expected = rooms.label(building, names).labels
    tracemalloc.start()
    labels = rooms.label(building, many).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    merged = np.r_[: len(names), [len(names) - 1] * 999, len(names)][labels]
    assert np.mean(merged == expected) > 0.999 and peak < 150 * 2**20
