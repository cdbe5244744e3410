"""Every file of a folder is accounted for, and no answer is lost on its way out."""

import contextlib
import csv
import io
import json
import os
import subprocess
import sys

import laspy
import numpy as np
import pyproj
import pytest

import zs3d_jax
from tests import layouts
from tests.faults import files_limited_to
from tests.tiny import ROOT, arguments, refused, zs3d
from zs3d_jax.cli import main
from zs3d_jax.cli.predicting.folders import input_files
from zs3d_jax.data.generated import make_room, make_shape
from zs3d_jax.evaluation import other_tools
from zs3d_jax.semantics.catalogue import las_codes

ROOM = make_room(np.random.default_rng(5), (4, 3, 2.6), 0.12)
SHAPE = layouts.rows(make_shape("bed", np.random.default_rng(9)))
STATUSES = {
    "Łódź.xyz": "ok",
    "Annotations/bed_1.txt": "ok",
    "cut.off": "failed",
    "README.txt": "skipped",
    "a.mtl": "skipped",
    ".old/bed.xyz": "skipped",
    **{f"unknown/model {number}.blend": "skipped" for number in range(300)},
}


@pytest.fixture
def folder(tmp_path):
    for name, status in STATUSES.items():
        layouts.put(tmp_path / "in" / name, SHAPE if status == "ok" else "OFF? no\n")
    layouts.put(tmp_path / "in" / ".DS_Store", "?")
    return tmp_path / "in"


def statuses(rows, folder):
    return {os.path.relpath(row["file"], folder): row["status"] for row in rows}


def test_a_csv_has_a_row_for_every_file_and_json_for_every_answer(shape_run, folder):
    given, out = {"workdir": shape_run.path, "input": folder}, folder / "answers.csv"
    for _ in range(2):  # The table is no file of the input.
        reply = zs3d("predict", "--json", **given, out=out)
        refused(reply, "cut.off", "297 more")
        rows = list(csv.DictReader(out.read_text(encoding="utf-8").splitlines()))
        assert statuses(rows, folder) == STATUSES
    assert all(bool(row["label"]) == (row["status"] == "ok") != bool(row["reason"]) for row in rows)
    assert max(map(len, reply.err.splitlines())) < 400
    assert [(row["status"], row["protocol"]) for row in json.loads(reply.out)] == [
        ("ok", {"pictures": False})
    ] * 2
    out.rename(out := folder.parent / "answers.csv")
    every = zs3d("predict", "--json", "--all_files", **given, out=out.with_suffix(".json"))
    assert statuses(json.loads(every.out), folder) == STATUSES
    assert len(other_tools._answers(out)) == len(other_tools._answers(out.with_suffix(".json"))) == 2


def test_search_accounts_for_every_file_and_prints_in_any_encoding(folder):
    given = {"input": folder, "text": "a bed", "html": folder.parent / "page.html"}
    assert statuses(json.loads(zs3d("search", "--json", "--all_files", **given).out), folder) == STATUSES
    for encoding in "cp1252", "ascii":
        with contextlib.redirect_stdout(out := io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)):
            main.run(arguments("search", "--all_files", **given))
        assert rb"\u017a.xyz" in out.buffer.getvalue() and b"model 299.blend" in out.buffer.getvalue()


def test_what_cannot_be_searched_is_named(tmp_path):
    layouts.put(tmp_path / "in" / "a.xyz", SHAPE)
    (tmp_path / "in" / "link").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "in" / "pipe.xyz")
    files = input_files(tmp_path / "in")
    assert [path.name for path in (*files, *files.skipped)] == ["a.xyz", "link", "pipe.xyz"]


def test_answers_are_written_before_they_are_printed_and_printed_if_that_fails(shape_run, folder):
    out = folder.parent / "answers.csv"
    given = {"workdir": shape_run.path, "input": folder / "Łódź.xyz", "out": out}
    with contextlib.redirect_stdout(
        io.TextIOWrapper(io.BufferedReader(io.BytesIO()))
    ):  # It cannot be written to.
        assert main.run(arguments("predict", **given)) == 1
    assert "Łódź" in out.read_text(encoding="utf-8")
    with files_limited_to(10):
        reply = zs3d("predict", **given)
    assert reply.status == 2 and "no space" in reply.err and "Łódź" in reply.out


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_no_command(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    options = {"cwd": ROOT, "env": os.environ | {"PYTHONUNBUFFERED": unbuffered}, "stdout": writer}
    command = [sys.executable, "-m", "launch.predict"]
    helped = subprocess.run([*command, "--help"], stderr=subprocess.PIPE, check=False, **options)
    mistaken = subprocess.run([*command, "--oops"], stderr=writer, check=False, **options)
    os.close(writer)
    assert (helped.returncode, helped.stderr, mistaken.returncode) == (0, b"", 2)


@pytest.fixture
def scans(tmp_path):
    layouts.put(tmp_path / "in" / "Annotations" / "b.xyz", layouts.rows(np.c_[ROOM.xyz, ROOM.rgb]))
    layouts.put(tmp_path / "in" / "c.rcp", "?")
    data = laspy.create(point_format=2)
    data.header.add_crs(pyproj.CRS("EPSG:32633"))
    data.x, data.y, data.z = ROOM.xyz.T
    data.red, data.green, data.blue = ROOM.rgb.T.astype(int) * 257
    data.write(tmp_path / "in" / "a.laz")
    return tmp_path / "in"


def test_a_folder_of_scans_keeps_each_format_and_its_crs(room_run, scans, tmp_path):
    given, out = {"workdir": room_run.path, "input": scans}, tmp_path / "out"
    rows = zs3d("predict", "--json", "--all_files", **given, out=out).json()
    assert statuses(rows, scans) == {"a.laz": "ok", "Annotations/b.xyz": "ok", "c.rcp": "skipped"}
    assert [row.get("out") for row in rows] == [str(out / "Annotations" / "b.ply"), str(out / "a.laz"), None]
    written = laspy.read(out / "a.laz")
    assert written.header.parse_crs().to_epsg() == 32633
    np.testing.assert_array_equal(
        written.classification, np.take(las_codes(rows[1]["classes"]), written["label"])
    )
    about = json.loads(written.header.vlrs.get_by_id("zs3d_jax_about")[0].record_data)
    assert about["protocol"] == rows[1]["protocol"] == {"pictures": False}
    assert b'"protocol":{"pictures":false}' in (out / "Annotations" / "b.ply").read_bytes()
    refused(zs3d("predict", **given, out=scans), "is an input")
    refused(
        zs3d("predict", workdir=room_run.path, input=scans / "a.laz", out="a.ply", format="las"), "--format"
    )


def test_format_and_paint_have_a_python_form(room_run, scans, tmp_path):
    given = {"workdir": room_run.path, "input": scans, "out": tmp_path / "out", "units": "1.0"}
    zs3d("predict", "--json", **given, format="las", paint="class").json()
    found = zs3d_jax.load(room_run.path).segment(zs3d_jax.read_cloud(scans / "a.laz"), units=1.0)
    zs3d_jax.write_points(tmp_path / "a.las", found, paint="class")
    ours, theirs = laspy.read(tmp_path / "a.las"), laspy.read(tmp_path / "out" / "a.las")
    np.testing.assert_array_equal(ours.points.array, theirs.points.array)
    assert len(np.unique(np.c_[ours.red, ours.green, ours.blue], axis=0)) == len(set(found.labels))
    assert (tmp_path / "out" / "Annotations" / "b.las").exists()
