"""Both jobs in a real browser, from start to saved file."""

import csv

import pytest

from tests.made_rooms import middle_of, on
from tests.serving import (
    ROOM,
    SCRIPT,
    SHIFT,
    browser_tabs,
    new_session,
    opened,
    served,
    started,
    write_room,
    write_solids,
)
from zs3d_jax import read_cloud
from zs3d_jax.io.progress import progress

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def visit():
    with browser_tabs() as visit:
        yield visit


def line_of(page, name):
    return page.locator(".class").filter(has=page.get_by_text(name, exact=True))


def add_name(page, name):
    page.fill("#new-name", name)
    page.keyboard.press("Enter")


def point_at(page, panel):
    """Moves the mouse to where the canvas shows the middle of a panel."""
    middle = middle_of(panel, SHIFT) - (ROOM.xyz.min(0) + ROOM.xyz.max(0)) / 2
    x, y, _ = page.evaluate("(point) => editor.scan.cloud.onScreen(point)", middle.tolist())
    box = page.locator("#plot").bounding_box()
    page.mouse.move(box["x"] + x, box["y"] + y)


def click_on(page, panel):
    point_at(page, panel)
    page.mouse.down()
    page.mouse.up()


def expect_edits(page, count):
    expect(page.locator("#kept")).to_contain_text(f"{count} edit")
    expect(page.locator("body.busy")).to_have_count(0)


def test_a_scan_is_corrected_and_saved_although_the_server_is_killed(visit, tmp_path):
    source, out = write_room(tmp_path / "room.npy"), tmp_path / "out.las"
    flags = {"task": "scenes", "input": source, "out": out, "classes": "floor,wall,beam"}
    with started(**flags) as (process, address):
        page = visit(address)
        add_name(page, SCRIPT)
        expect(line_of(page, SCRIPT)).to_have_attribute("aria-current", "true")
        click_on(page, "twin")
        expect(line_of(page, SCRIPT).locator(".examples")).to_have_text("1")
        page.keyboard.press("3")
        page.keyboard.down("Shift")
        click_on(page, "north")
        page.keyboard.up("Shift")
        expect_edits(page, 3)
        process.kill()
        expect(page.locator("#offline")).to_contain_text("run the same command")
        page.close()
    with started(**flags) as (process, address):
        page = visit(address)
        expect(line_of(page, "beam").locator(".examples")).to_have_text("1")
        page.keyboard.press("Control+z")
        expect_edits(page, 2)
        page.click("#redo")
        expect_edits(page, 3)
        page.click("#save")
        expect(page.locator("#kept")).to_contain_text("saved to")
        page.close()
    saved = read_cloud(out)
    for panel, name in (("twin", SCRIPT), ("shelf", SCRIPT), ("north", "beam")):
        assert (saved.labels[on(ROOM, panel)] == saved.classes.index(name)).mean() > 0.85
    with open(tmp_path / "out.edits/examples.csv") as file:
        assert [row["spread"] for row in csv.DictReader(file)] == ["1", "0"]


def test_two_tabs_show_the_progress_and_each_others_edits(visit, tmp_path):
    session = new_session(task="scenes", input=write_room(tmp_path / "room.npy"), out=tmp_path / "out.ply")
    with served(session) as address:
        one, other = visit(address), visit(address)
        with session.board.listening(), progress("pictures", 12) as update:
            update(3)
        expect(one.locator("#bars")).to_have_text("Pictures: 3 of 12")
        session.open()

        def drawn():
            return int(one.get_attribute("#plot[data-drawn]", "data-drawn"))

        line_of(one, "sofa").click()
        click_on(one, "twin")
        expect(line_of(other, "sofa").locator(".examples")).to_have_text("1")
        expect_edits(one, 1)
        before = drawn()
        one.keyboard.press("h")
        assert drawn() <= before - on(ROOM, "twin").sum() * 0.9
        one.keyboard.press("h")
        one.locator("#cut").fill(one.get_attribute("#cut", "min"))
        assert drawn() < 100
        one.keyboard.press("c")
        assert drawn() >= before

        point_at(other, "twin")
        other.keyboard.press("Delete")
        expect(line_of(one, "sofa").locator(".examples")).to_have_count(0)
        add_name(other, "Walls")
        expect(other.locator("#message")).to_have_text("There is already a class 'wall'.")
        line_of(other, "bed").get_by_label("Remove bed").click()
        expect(line_of(one, "bed")).to_have_count(0)

        # The most doubtful surface comes to the middle of the view, where a click settles it.
        doubtful = one.evaluate("state.labels.doubtful[0]")
        one.keyboard.press("n")
        expect(one.locator("#hint")).to_contain_text("This may be")
        one.click("#plot")
        expect_edits(one, 4)
        assert doubtful not in one.evaluate("state.labels.doubtful")
        one.click("button[value=plan]")
        one.click("#plan")
        expect_edits(other, 5)
        session.board.post(failure="The disk is gone.")
        expect(other.locator("#detail")).to_have_text("The disk is gone.")
        one.close()
        other.close()


def test_shapes_are_sorted_searched_and_saved(visit, tmp_path):
    out = tmp_path / "answers.csv"
    session = opened(task="objects", input=write_solids(tmp_path / "solids"), out=out, classes="teapot,piano")
    with served(session) as address:
        page = visit(address)

        def card(file):
            return page.locator(f".card[title='{file}.ply']")

        add_name(page, SCRIPT)
        expect(
            page.get_by_text("Drag one onto that name")
        ).to_be_attached()  # The last redraw would end a drag.
        expect_edits(page, 1)
        card("ring0").drag_to(line_of(page, SCRIPT))
        expect(card("ring0").locator(".examples")).to_be_visible()
        card("ball1").click()
        page.get_by_label("Move to").select_option("piano")
        expect_edits(page, 3)
        card("plank0").click()
        page.get_by_text("More like this").click()
        expect(page.locator(".group h2")).to_have_text(["Like plank0.ply6"])
        expect(page.locator(".card").nth(1)).to_have_attribute("title", "plank1.ply")
        card("plank1").hover()
        page.keyboard.press("1")
        expect(page.locator(".card .share").first).to_have_text("teapot")
        expect_edits(page, 4)
        page.fill("#query", "a hoop")
        page.keyboard.press("Enter")
        expect(page.locator(".group h2")).to_have_text(["a hoop6"])
        page.reload()
        expect(page.locator(".class .share")).to_have_text(["2", "2", "2", "0"])
        page.keyboard.press("Control+s")
        expect(page.locator("#kept")).to_contain_text("saved to")
        page.close()
    with open(out) as file:
        assert [row["label"] for row in csv.DictReader(file)] == ["piano"] * 2 + ["teapot"] * 2 + [SCRIPT] * 2
