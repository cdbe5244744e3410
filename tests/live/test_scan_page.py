"""A scan's page in a real browser, with real pointer events."""

import contextlib

import numpy as np
import pytest

from tests.browsers import at_rest, drag, on_screen
from tests.made_rooms import middle_of, on
from tests.serving import (
    ROOM,
    SCRIPT,
    SHIFT,
    add_names,
    expect,
    expect_edits,
    line_of,
    names,
    new_session,
    on_page,
    opened,
    served,
    started,
    write_room,
)
from tests.stored import checks
from zs3d_jax import read_cloud
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.io.progress import progress
from zs3d_jax.live.scans import drawn

PLACES, MIDDLE = ROOM.xyz - SHIFT, (ROOM.xyz.min(0) + ROOM.xyz.max(0)) / 2
AROUND_TWIN = [(1.7, 1.4, 0.7), (2.6, 1.4, 0.7), (2.6, 2.2, 0.7), (1.7, 2.2, 0.7)]


@pytest.fixture
def edit(visit):
    """Opens a job with the class `107` chosen, which the model gives to nothing."""
    with contextlib.ExitStack() as servers:

        def begin(**flags):
            page = visit(servers.enter_context(served(session := opened(**flags))))
            add_names(page, "107")
            expect_edits(page, 1)
            return session, page

        yield begin


def place_of(page, point, origin=MIDDLE):
    return on_screen(page, "editor.page.scan", np.add(point, SHIFT) - origin)


def click_on(page, point, **more):
    page.mouse.move(5, 5)
    page.mouse.move(*(place := place_of(page, point, **more)))
    expect(page.locator("#hint")).to_contain_text("Click to label")
    page.mouse.click(*place)


def given(session, name="107"):
    return names(session.found) == name


def test_a_scan_is_corrected_and_saved_although_the_server_is_killed(visit, flags):
    with started(**flags) as (process, address):
        page = visit(address)
        add_names(page, SCRIPT)
        expect(line_of(page, SCRIPT)).to_have_attribute("aria-current", "true")
        expect(page.locator("#message")).to_contain_text(f"Adding {SCRIPT}.")
        click_on(page, middle_of("twin"))
        expect_edits(page, 2)
        line_of(page, "beam").get_by_text("beam").click()
        click_on(page, middle_of("north"))
        expect_edits(page, 3)
        process.kill()
        expect(page.locator("#offline")).to_contain_text("run the same command")
    with started(**flags) as (process, address):
        page = visit(address)
        expect(page.locator("#kept")).to_contain_text("3 edits kept on disk · not yet saved")
        page.keyboard.press("Control+z")
        expect_edits(page, 2)
        page.locator("#message").get_by_text("Redo").click()
        expect_edits(page, 3)
        page.click("#save")
        expect(page.locator("#kept")).to_contain_text("all saved")
    for panel, name in (("twin", SCRIPT), ("north", "beam")):
        assert (names(read_cloud(flags["out"]))[on(ROOM, panel)] == name).mean() > 0.85


def test_a_click_takes_what_was_lit_and_says_so_and_look_alikes_wait_to_be_accepted(edit, flags):
    session, page = edit(**flags)
    hint = page.locator("#hint")
    page.mouse.move(*place_of(page, middle_of("north")))
    expect(hint).to_contain_text("the surface")
    surface = hint.inner_text()
    page.keyboard.down("Shift")
    page.mouse.wheel(0, 100)
    page.keyboard.up("Shift")
    expect(hint).to_contain_text("the region")
    assert hint.inner_text().split()[0] != surface.split()[0]
    for _ in range(2):
        page.keyboard.press("]")
    expect(hint).to_contain_text("the object")

    page.mouse.move(5, 5)
    page.mouse.move(*(place := place_of(page, middle_of("twin"))))
    expect(hint).to_contain_text("the object")
    count = int(hint.inner_text().split()[0])
    page.mouse.dblclick(*place)
    expect(page.locator("#message")).to_contain_text(f"{count} points moved")
    expect(page.get_by_text("1 more like it")).to_be_visible()
    assert given(session).sum() == count and given(session)[on(ROOM, "twin")].mean() > 0.9
    page.keyboard.press("k")
    page.get_by_text("One at a time").click()
    expect(hint).to_contain_text("0 more")
    expect_edits(page, 2)
    page.keyboard.press("Enter")
    expect_edits(page, 3)
    assert given(session)[on(ROOM, "shelf")].mean() > 0.9
    page.locator("#message").get_by_text("Undo").click()
    expect_edits(page, 2)

    page.keyboard.press("Escape")  # With no class, a click changes nothing.
    page.keyboard.press("f")
    page.mouse.move(*(place := place_of(page, middle_of("north"))))
    expect(hint).to_contain_text("Choose a class to change it")
    page.mouse.click(*place)
    expect_edits(page, 2)


@pytest.mark.parametrize("view", ["3d", "plan"])
def test_lasso_box_and_brush_take_what_is_visible_or_all_that_lies_behind(edit, flags, view):
    session, page = edit(**flags)
    page.click(f"button[value='{view}']")
    twin, floor = on(ROOM, "twin"), on(ROOM, "floor")

    def labelled(*strokes):
        """What these strokes select, found by labelling it and undoing that."""
        for stroke in strokes:
            drag(page, *stroke)
        at_rest(page)
        count = int(page.inner_text("#hint").split()[0].replace(",", ""))
        assert not given(session).any()
        page.keyboard.press("Enter")
        expect_edits(page, 2)
        taken = given(session)
        page.keyboard.press("Control+z")
        expect_edits(page, 1)
        assert taken.sum() == count
        return taken

    inside = [
        place_of(page, np.add(middle_of("twin"), (x, y, 0)))
        for x, y in ((-0.25, -0.2), (0.25, -0.2), (0.25, 0.2), (-0.25, 0.2))
    ]
    page.keyboard.press("l")
    visible = labelled(inside)
    page.select_option("#depth", "through")
    through = labelled(inside)
    is_inside = twin & (np.abs(PLACES - middle_of("twin"))[:, :2] < (0.25, 0.2)).all(1)
    assert np.sum((through & twin) != is_inside) <= 3 and (visible & twin).sum() == (through & twin).sum()
    assert (visible & ~twin).sum() < (through & ~twin).sum() / 3

    page.keyboard.press("x")
    corners = np.min(inside, 0).tolist(), np.max(inside, 0).tolist()
    drag(page, *corners)
    page.keyboard.press("l")
    page.keyboard.down("Shift")
    drag(page, *inside)
    page.keyboard.up("Shift")
    page.keyboard.press("b")
    brushed = labelled([place_of(page, (x, 1.2, 0)) for x in (1.3, 2.2)])
    assert (brushed & through).sum() <= 2 and (
        brushed & floor & (np.abs(PLACES[:, 1] - 1.2) < 0.05)
    ).sum() > 8

    click = page.locator("#tools [value=click]")
    click.click()
    line_of(page, "beam").get_by_text("beam").click()
    click_on(page, (1.5, 1.2, 0))
    expect_edits(page, 2)
    line_of(page, "107").get_by_text("107").click()
    page.keyboard.press("x")
    page.select_option("#from", "beam")
    page.uncheck("#keeps")
    before = given(session, "beam")
    drag(page, (300, 150), (1080, 670))
    page.get_by_text("Label “107”").click()
    expect_edits(page, 3)
    assert not (given(session) & ~before).any() and given(session)[floor].mean() > 0.8


def test_objects_are_visited_and_mended_with_one_key_each(edit, flags):
    session, page = edit(**flags)
    click_on(page, middle_of("twin"))
    expect_edits(page, 2)
    own = page.locator(".object").filter(has=page.locator(".title").get_by_text("107", exact=True))
    own.click()
    expect(own.locator("img[src]")).to_be_visible()
    page.keyboard.press("s")
    expect(own).to_have_count(2)
    expect(page.locator("#message")).to_contain_text("Objects: 107 1 → 2")
    expect(line_of(page, "107").locator(".count")).to_have_text("× 2")  # noqa: RUF001
    expect(page.get_by_text("Join 107")).to_be_visible()
    expect_edits(page, 3)
    page.keyboard.press("j")
    expect_edits(page, 4)
    expect(own).to_have_count(1)
    page.keyboard.press("y")
    expect_edits(page, 5)
    expect(page.locator("#reviewed")).to_contain_text("1 of")
    own.click()
    page.keyboard.press("r")
    page.select_option("#asking select", "beam")
    page.keyboard.press("Enter")
    expect_edits(page, 6)
    assert given(session, "beam")[on(ROOM, "twin")].mean() > 0.9
    page.keyboard.press("Control+z")
    expect_edits(page, 5)
    own.click()
    page.keyboard.press("Delete")
    expect_edits(page, 6)
    assert given(session, "other")[on(ROOM, "twin")].mean() > 0.9 and not own.count()


def test_an_edit_on_one_storey_leaves_the_other_and_a_closer_look_draws_more(edit, flags, monkeypatch):
    monkeypatch.setattr(drawn, "MAX_POINTS", 9000)
    floor = on(ROOM, "floor")
    storey = np.vstack([ROOM.xyz, np.add(ROOM.xyz[floor], (0, 0, 2.4))])
    both = Cloud(
        np.vstack([storey, np.add(storey, (0, 0, 2.7))]),
        np.tile(np.vstack([ROOM.rgb, ROOM.rgb[floor]]), (2, 1)),
    )
    write_room(flags["input"], both)
    session, page = edit(**flags, floors="120,122.7")
    origin = SHIFT - on_page(session, SHIFT)
    page.select_option("#storey", "1")
    page.keyboard.press("p")
    page.keyboard.press("x")
    page.select_option("#depth", "through")
    drag(page, *(place_of(page, corner, origin) for corner in AROUND_TWIN[::2]))
    page.get_by_text("Label “107”").click()
    expect_edits(page, 2)
    lower, upper = np.split(given(session), 2)
    assert not lower.any() and upper[: len(floor)][on(ROOM, "twin")].all()
    page.click("#none")
    line_of(page, "107").get_by_role("checkbox").check()
    expect(page.locator("#plot")).to_have_attribute("data-drawn", str(upper.sum()))


def test_a_trained_run_is_corrected_and_keeps_its_own_classes(edit, flags, tmp_path):
    run = {"workdir": checks.unpack("format_1", tmp_path) / "scenes_calibrated", "use_pictures": "false"}
    session, page = edit(**run, input=flags["input"], out=flags["out"])
    click_on(page, middle_of("twin"))
    expect_edits(page, 2)
    assert (
        given(session)[on(ROOM, "twin")].mean() > 0.9 and not line_of(page, "wall").locator("button").count()
    )
    line_of(page, "107").get_by_label("Rename 107").click()
    page.keyboard.type("part 7")
    page.keyboard.press("Enter")
    expect_edits(page, 3)
    assert given(session, "part 7")[on(ROOM, "twin")].mean() > 0.9


def test_two_tabs_show_the_progress_and_each_others_edits(visit, flags):
    session = new_session(**flags | {"classes": ""})
    with served(session) as address:
        one, other = visit(address), visit(address, {"width": 683, "height": 768})
        with session.board.listening(), progress("pictures", 12) as update:
            update(3)
        expect(one.locator("#bars")).to_have_text("Pictures: 3 of 12")
        session.open()
        at_rest(one)
        assert not one.locator(".class.empty kbd:not(:empty)").count() and one.locator(".class.empty").count()
        assert other.locator("#plot[data-drawn]").bounding_box()["height"] > 300

        line_of(one, "sofa").get_by_text("sofa").click()
        click_on(one, middle_of("twin"))
        expect(other.locator("#message")).to_contain_text("→ sofa")
        expect_edits(one, 1)
        before = at_rest(one)
        one.keyboard.press("h")
        assert at_rest(one) <= before - on(ROOM, "twin").sum() * 0.9
        one.keyboard.press("h")

        add_names(other, "Walls")
        expect(other.locator("#message")).to_have_text("There is already a class 'wall'.")
        line_of(other, "bed").get_by_label("Remove bed").dblclick()
        expect(line_of(one, "bed")).to_have_count(0)
        expect_edits(other, 2)

        one.keyboard.press("n")
        expect(one.locator("#message")).to_contain_text("sure of this")
        one.keyboard.press("Enter")
        expect_edits(other, 3)
        session.board.post(failure="The disk is gone.")
        expect(other.locator("#detail")).to_have_text("The disk is gone.")
