"""The commands with no run, and what they add to one. The image model is the tiny random one."""

import tarfile

import numpy as np
import pytest

import zs3d_jax
from tests.made_rooms import middle_of, on, panel_room
from tests.tiny import ROOT, refused, zs3d
from zs3d_jax.data import generated
from zs3d_jax.semantics.catalogue import names_in

SHIFT = (500_000, 4_000_000, 120)  # Survey coordinates.


@pytest.fixture(scope="module")
def room():
    return panel_room(0.08, shift=SHIFT)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, room):
    folder = tmp_path_factory.mktemp("scan")
    np.save(folder / "room.npy", np.hstack([room.xyz, room.rgb]))
    (folder / "clicks.csv").write_text("x,y,z,name\n{},{},{},my shelf\n".format(*middle_of("shelf", SHIFT)))
    with tarfile.open(ROOT / "tests/stored/format_1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_the_command_and_python_agree_and_offer_exactly_the_names_given(folder, room, tmp_path):
    flags = {"input": folder / "room.npy", "classes": "floor,Walls,piano", "examples": folder / "clicks.csv"}
    answer = zs3d("predict", "--json", task="scenes", out=tmp_path / "out.ply", **flags).json()
    assert answer["classes"] == ["floor", "Walls", "piano", "my shelf", "other"]
    found = zs3d_jax.pretrained().segment(room, flags["classes"], examples=flags["examples"])
    np.testing.assert_array_equal(zs3d_jax.read_cloud(tmp_path / "out.ply").labels, found.labels)
    assert (found.labels[on(room, "shelf")] == 3).mean() > 0.9


def test_a_scan_without_colour_or_names_gets_the_usual_ones(room):
    found = zs3d_jax.pretrained().segment(room.xyz)
    assert (
        found.classes == [*names_in("rooms"), "other"]
        and ((found.confidence > 0) & (found.confidence <= 1)).all()
    )


@pytest.mark.parametrize("use_pictures", [False, True])
def test_clicks_correct_a_trained_run(folder, room, tmp_path, use_pictures):
    flags = {
        "workdir": folder / "format_1/scenes_calibrated",
        "use_pictures": use_pictures,
        "keep": "my shelf",
    }
    files = {"input": folder / "room.npy", "examples": folder / "clicks.csv", "out": tmp_path / "out.ply"}
    counts = zs3d("predict", "--json", **flags, **files).json()["counts"]
    assert 0.9 < counts["my shelf"] / on(room, "shelf").sum() < 3 and counts["wall"] > 0
    assert len(zs3d_jax.read_cloud(tmp_path / "out.ply").xyz) == counts["my shelf"]


def test_evaluate_needs_no_run_and_states_its_protocol(tmp_path):
    generated.write_rooms(tmp_path / "rooms.h5", count=2, spacing=0.2)
    results = zs3d("evaluate", "--json", data=tmp_path / "rooms.h5").json()
    assert (
        results["protocol"].items()
        >= {"method": "pretrained", "pictures": True, "generated_geometry": True}.items()
    )
    assert 0 < results["all"]["miou"] <= 100


def test_clicks_are_for_one_scan(folder, room, tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", room.xyz)
    refused(
        zs3d("predict", task="scenes", input=tmp_path, examples=folder / "clicks.csv"), "one scan", "holds 2"
    )
