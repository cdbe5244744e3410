"""Doors and windows in the live page, and their way into the exports."""

import json

import ifcopenshell
import numpy as np
import pytest

from tests import flat
from tests.serving import Tab, names, opened, part, write_room
from tests.tiny import zs3d
from zs3d_jax.api import functions


@pytest.fixture
def flags(tmp_path, monkeypatch):
    monkeypatch.setattr(functions, "pretrained", flat.colour_model)
    files = {
        "out": tmp_path / "flat.e57",
        "openings": tmp_path / "openings.json",
        "ifc": tmp_path / "flat.ifc",
    }
    return {
        "task": "scenes",
        "input": write_room(tmp_path / "flat.npy", flat.flat()),
        "classes": ",".join(flat.CLASSES),
    } | files


def listed(session, name):
    return sorted(
        (one for one in part(session, "objects") if one["name"] == name), key=lambda one: one["centre"]
    )


def sizes(session):
    return [one["size"] for name in ("door", "window") for one in listed(session, name)]


def test_each_correction_reaches_the_list_the_plan_and_the_files(flags, tmp_path):
    tab = Tab(session := opened(**flags))
    at_first, plan, (left, right) = sizes(session), part(session, "plans"), listed(session, "window")
    tab.edit("accept", instance=left["instance"])
    assert sizes(session) == at_first and listed(session, "window")[0]["reviewed"]
    before, lit = names(session.found), session.page.openings[right["instance"]].lit
    tab.edit("reject", instance=right["instance"])
    assert sizes(session) == at_first[:3] and part(session, "plans") != plan
    assert set(np.flatnonzero(names(session.found) != before)) <= set(lit)
    tab.edit("relabel", instance=listed(session, "door")[1]["instance"], name="window")
    session.save()
    saved = json.loads(flags["openings"].read_text())
    assert sorted(one["name"] for one in saved) == ["door", "window", "window"]
    assert len(ifcopenshell.open(flags["ifc"]).by_type("IfcWindow")) == 2
    zs3d(
        "predict",
        task="scenes",
        input=flags["input"],
        edits=tmp_path / "flat.edits",
        openings=tmp_path / "again.json",
    )
    assert json.loads((tmp_path / "again.json").read_text()) == saved
    for _ in range(3):
        tab.edit("undo")
    assert sizes(session) == at_first and part(session, "plans") == plan


def test_a_window_is_split_and_joined(flags):
    tab = Tab(session := opened(**flags))
    whole = listed(session, "window")[0]
    tab.edit("split", instance=whole["instance"])
    one, other, _ = listed(session, "window")
    assert one["size"][0] + other["size"][0] == pytest.approx(whole["size"][0], abs=0.15)
    tab.edit(
        "join", instance=one["instance"], selections=[tab.ask("thing", instance=one["instance"])["token"]]
    )
    assert [window["size"] for window in listed(session, "window")][:-1] == [whole["size"]]


def test_to_label_the_walls_removes_no_hole_and_to_label_a_patch_adds_a_window(flags):
    tab = Tab(session := opened(**flags))
    at_first, xyz = sizes(session), flat.flat().xyz

    def label(is_chosen, name):
        tab.edit("label", name=name, selections=[session.page._keep("held", np.flatnonzero(is_chosen))])

    label(names(session.found) == "wall", "wall")
    assert sizes(session) == at_first
    label((np.abs(xyz - (0, 1.5, 1.5)) < (0.05, 0.5, 0.4)).all(1), "window")
    added = listed(session, "window")[0]
    assert added["size"][::2] == pytest.approx([1, 0.8], abs=0.07) and len(sizes(session)) == 5
