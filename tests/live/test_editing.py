"""An edit of a scan changes what its preview showed, and nothing else."""

import dataclasses

import numpy as np
import pytest

from tests.made_rooms import on
from tests.serving import ROOM, SHIFT, Tab, click, names, on_page, opened, part, plan_view, write_room
from zs3d_jax import read_cloud
from zs3d_jax.io.errors import InputError
from zs3d_jax.live.scans import drawn, offers
from zs3d_jax.live.scans.labels import COLUMNS

PLACES = ROOM.xyz - SHIFT


@pytest.fixture
def tab(flags):
    session = opened(**flags)
    session.change({"kind": "add", "name": "107, 108"})  # The model gives these to nothing.
    return Tab(session)


def box(tab, low, high, **more):
    return tab.box(np.add(low, SHIFT[:2]), np.add(high, SHIFT[:2]), **more)


def everything(session):
    sheet = session.sheet
    return names(session.found), session.names, [getattr(sheet, column).copy() for column in COLUMNS[1:]]


def objects_named(session, name):
    return [one for one in part(session, "objects") if one["name"] == name]


def random_preview(tab, random):
    if random.random() < 0.5:
        return tab.ask(
            "click", item=int(random.integers(len(tab.rows))), step=int(random.integers(4)), hidden=[]
        )
    low = random.uniform(-0.2, 2, 2)
    return box(tab, low, low + random.uniform(0.4, 1.5, 2), depth=random.uniform(1.5, 3.5), keeps_set=True)


@pytest.mark.parametrize("seed", range(3))
def test_no_edit_changes_a_point_outside_its_preview_and_undo_is_exact(flags, seed):
    tab, random, earlier = Tab(session := opened(**flags)), np.random.default_rng(seed), []
    while len(earlier) < 25:
        state, was_set, things = everything(session), session.sheet.is_set.copy(), part(session, "objects")
        kind = random.choice(
            ["label"] * 5 + ["add"] + ["accept", "reject", "relabel", "split", "join"] * bool(things)
        )
        name, preview = str(random.choice([*session.names, "other"])), random_preview(tab, random)
        lit, more = tab.lit(preview), {"selections": [preview["token"]]}
        assert len(lit) == preview["count"]
        if kind == "add":
            name, lit = f"tray {len(earlier)}", np.flatnonzero(~was_set)
        elif kind != "label":
            thing = things[random.integers(len(things))]
            more, name = (
                more | {"instance": thing["instance"]},
                {"relabel": name, "reject": "other"}.get(kind, thing["name"]),
            )
            lit = lit if kind == "join" else np.flatnonzero(session.sheet.instances == thing["instance"])
        try:
            tab.edit(str(kind), name=name, **more)
        except InputError:  # Such as an empty selection.
            np.testing.assert_equal(everything(session), state)
            continue
        earlier.append(state)
        now = names(session.found)
        changed = np.flatnonzero(now != state[0])
        assert np.isin(changed, lit).all() and (now[changed] == name).all()
        assert kind == "add" or (now[lit] == name).all()
        assert sum(count for *_, count in part(session, "moves")) == len(changed)
        listed = [(one["instance"], one["name"], one["points"]) for one in part(session, "objects")]
        instances = session.sheet.instances
        assert listed == [
            (n, *set(now[instances == n]), np.sum(instances == n))
            for n in np.unique(instances[instances > 0])
        ]
    last, session = everything(session), opened(**flags)
    for state in reversed(earlier):
        session.change({"kind": "undo"})
        np.testing.assert_equal(everything(session), state)
    for _ in earlier:
        session.change({"kind": "redo"})
    np.testing.assert_equal(everything(session), last)


def test_a_click_takes_more_at_each_step_and_no_hidden_class(tab):
    region, surface = (tab.lit(tab.preview("north", step)) for step in (0, 1))
    assert set(region) < set(surface) and on(ROOM, "north")[surface].mean() > 0.9
    assert not tab.preview("north", hidden=[*tab.session.names, "other"])["count"]


def test_what_the_user_has_set_stays_through_wider_clicks_and_new_names(tab):
    corner = box(tab, (0.1, 1.8), (0.6, 2.3))
    tab.label(corner, "107")
    tab.label(tab.preview("floor", 2), "108")
    tab.label(box(tab, (-1, -1), (4, 4), keeps_set=True), "beam")
    before = names(tab.session.found)
    tab.edit("add", name="carpet, ceiling, table")
    assert (before[tab.lit(corner)] == "107").all() and (before[on(ROOM, "floor")] == "108").mean() > 0.8
    np.testing.assert_array_equal(names(tab.session.found), before)
    # A click on the label itself can still change it.
    again = tab.ask("click", item=tab.item_at(np.add(SHIFT, (0.35, 2.05, 0))), step=1, hidden=[])
    assert set(tab.lit(again)) == set(tab.lit(corner))


def test_a_drawn_shape_is_limited_by_depth_class_and_clipping_box_and_can_take_away(tab):
    def taken(**more):
        return set(tab.lit(box(tab, (0.3, 0.3), (1.2, 1.1), **more)))

    under = set(np.flatnonzero(((PLACES[:, :2] > 0.3) & (PLACES[:, :2] < (1.2, 1.1))).all(1)))
    shelf = set(np.flatnonzero(on(ROOM, "shelf")))
    height = on_page(tab.session, np.add(SHIFT, (0, 0, 0.3)))[2]
    assert len(taken() ^ under) < 4 and taken(depth=2.5) == shelf
    assert taken(clip=[[-9, 9], [-9, 9], [-9, height]]) == taken() - shelf
    assert taken(near=[2.5]) == taken() - shelf and not taken(storey=1) and not taken(room=2)
    whole = box(tab, (0.3, 0.3), (1.2, 1.1))["token"]
    assert taken(depth=2.5, selections=[whole], subtracts=True) == taken() - shelf
    tab.label(box(tab, (0.3, 0.3), (1.2, 1.1), depth=2.5), "107")
    assert taken(hidden=["107"]) == taken() - shelf


def test_a_wall_that_the_page_has_opened_is_not_taken(tab):
    eye = on_page(tab.session, np.add(SHIFT, (1.5, -5, 3))).tolist()
    taken = np.isin(np.arange(len(PLACES)), tab.lit(box(tab, (-1, -1), (4, 4), eye=eye, visited=-1)))
    assert (
        taken[on(ROOM, "south")].mean() < 0.15 and taken[on(ROOM, "north") | on(ROOM, "floor")].mean() > 0.98
    )


def test_an_edit_reaches_points_that_are_not_drawn_and_a_closer_view_draws_them(flags, monkeypatch):
    monkeypatch.setattr(drawn, "MAX_POINTS", 1500)
    tab = Tab(session := opened(**flags))
    session.change({"kind": "add", "name": "107"})
    tab.label(shelf := box(tab, (0.3, 0.3), (1.2, 1.1), depth=2.5), "107")
    session.save()
    assert len(tab.rows) == 1500 and len(tab.lit(shelf)) < shelf["count"] / 2
    np.testing.assert_array_equal(names(read_cloud(flags["out"])) == "107", on(ROOM, "shelf"))
    view, (x, y, _) = plan_view(9) | {"size": [1, 1]}, on_page(session, np.add(SHIFT, (0.3, 0.3, 0)))
    view["matrix"][0][3], view["matrix"][1][3] = -x, -y
    closer = session.page._rows(session.ask({"kind": "drawn", "view": view})["drawn"], "drawn")
    assert np.isin(np.flatnonzero(on(ROOM, "shelf")), closer).all() and on(ROOM, "north")[closer].any()


def test_a_look_alike_is_offered_and_not_applied(tab):
    tab.label(tab.preview("shelf", 2), "107")
    assert "107" not in names(tab.session.found)[on(ROOM, "twin")]
    twins = np.unique(names(tab.session.found)[on(ROOM, "twin")]).tolist()
    assert not tab.ask("alike", step=2, hidden=twins)
    (offer,) = tab.ask("alike", step=2, hidden=[])
    tab.label(offer, "107")
    given = names(tab.session.found) == "107"
    assert (
        given[on(ROOM, "twin")].mean() > 0.9 and given[~on(ROOM, "twin") & ~on(ROOM, "shelf")].mean() < 0.01
    )
    assert len(objects_named(tab.session, "107")) == 2 and not tab.ask("alike", step=2, hidden=[])


def test_doubtful_surfaces_are_large_and_in_order_and_a_label_settles_one(tab):
    first, second, third = doubts = [tab.ask("doubt", rank=rank, hidden=[]) for rank in range(3)]
    assert first["confidence"] <= second["confidence"] + 0.01 <= third["confidence"] + 0.02
    assert min(tab.session.page.groups.areas[tab.lit(one)].sum() for one in doubts) >= offers.LARGE
    tab.label(first, "wall")
    assert tab.ask("doubt", rank=0, hidden=[])["marks"] == second["marks"]


def test_no_doubtful_surface_holds_a_hidden_class(tab):
    given = names(tab.session.found)
    for hidden in np.unique(given).tolist():
        for rank in range(4):
            assert hidden not in given[tab.lit(tab.ask("doubt", rank=rank, hidden=[hidden]))]


def test_objects_are_split_joined_renamed_accepted_and_rejected_and_the_saved_counts_follow(flags, tmp_path):
    tab = Tab(session := opened(**flags, objects=tmp_path / "objects.csv"))
    tab.edit("add", name="107, 108")

    def saved(name):
        session.save()
        return (tmp_path / "objects.csv").read_text().count(f",{name},")

    tab.label(box(tab, (0.3, 0.3), (1.2, 1.1), depth=2.5), "107")
    (whole,) = objects_named(session, "107")
    tab.edit("split", instance=whole["instance"])
    one, other = objects_named(session, "107")
    assert saved("107") == 2 and min(one["points"], other["points"]) > whole["points"] / 6
    partner = tab.ask("thing", instance=one["instance"])
    tab.edit("join", instance=one["instance"], selections=[partner["token"]])
    assert partner["instance"] == other["instance"] and objects_named(session, "107") == [whole]
    piece = box(tab, (0.3, 0.3), (0.6, 1.1))
    tab.edit("split", instance=whole["instance"], selections=[piece["token"]])
    one, other = objects_named(session, "107")
    assert other["points"] == on(ROOM, "shelf")[tab.lit(piece)].sum()
    tab.edit("accept", instance=one["instance"])
    tab.edit("relabel", instance=other["instance"], name="108")
    assert [own["instance"] for own in part(session, "objects") if own["reviewed"]] == [
        one["instance"],
        other["instance"],
    ]
    tab.edit("reject", instance=one["instance"])
    assert (saved("107"), saved("108")) == (0, 1) and part(session, "moves") == [
        ("107", "other", one["points"])
    ]
    assert tab.ask("picture", instance=other["instance"]).startswith("data:image/jpeg")


def test_a_piece_that_the_user_names_is_counted_however_small_and_grows_with_the_next(tab):
    for low, high in (((0.4, 0.4), (0.6, 0.6)), ((0.6, 0.4), (0.9, 0.9))):
        tab.label(box(tab, low, high, depth=2.5), "107")
        assert [one["points"] for one in objects_named(tab.session, "107")] == [
            np.sum(names(tab.session.found) == "107")
        ]


def test_a_scrap_beside_an_object_joins_it_and_one_far_away_is_counted(tab):
    for low, high, depth, count in (
        ((0.3, 0.3), (1.2, 1.1), 2.5, 1),
        ((0, 0.5), (0.1, 0.8), 0.9, 2),
        ((1.8, 1.5), (2.3, 2.1), 2.5, 3),
        ((2.42, 1.5), (2.5, 1.8), 2.5, 3),
    ):
        tab.label(box(tab, np.subtract(low, (0.02, 0)), high, depth=depth), "107")
        assert len(objects_named(tab.session, "107")) == count


def test_a_renamed_class_keeps_its_points_and_objects(tab):
    click(tab.session, "shelf", "107")
    before = names(tab.session.found)
    tab.edit("rename", name="107", to="tray")
    np.testing.assert_array_equal(names(tab.session.found), np.where(before == "107", "tray", before))
    assert len(objects_named(tab.session, "tray")) == 1 and tab.session.names[3] == "tray"


def test_points_that_are_not_finite_or_are_strays_survive_an_edit(flags):
    xyz = ROOM.xyz.copy()
    xyz[0], xyz[1] = np.nan, xyz[1] + 500
    write_room(flags["input"], dataclasses.replace(ROOM, xyz=xyz))
    tab = Tab(session := opened(**flags))
    tab.label(box(tab, (-1, -1), (4, 4)), "beam")
    session.save()
    saved = names(read_cloud(flags["out"]))
    assert saved[0] == "" and (saved[2:] == "beam").all() and np.abs(tab.xyz).max() < 9


def test_questions_that_make_no_sense_are_refused(tab):
    stencil = {"frame": [0, 0, 1, 1], "width": 3, "depths": "AAAA"}
    for kind, more, words in [
        ("click", {"item": -1, "step": 0, "hidden": []}, "no item"),
        ("click", {"item": 0, "step": 4, "hidden": []}, "no step"),
        ("labels", {"drawn": 999}, "out of date"),
        ("shape", {"view": plan_view(9), "stencil": stencil}, "did not arrive whole"),
        ("shape", {"view": {"matrix": [[1], "x"]}, "stencil": stencil | {"depths": "A" * 8}}, "`matrix`"),
        ("write", {}, "not a question"),
    ]:
        with pytest.raises(InputError, match=words):
            tab.ask(kind, **more)
