"""A folder of shapes in a real browser."""

import csv
import shutil

from tests.serving import SCRIPT, add_names, expect, expect_edits, line_of, opened, served, write_solids

FOREIGN_DROP = """(line) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.setData("text/plain", "some text");
    line.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def card(page, file):
    return page.locator(f".card[title='{file}.ply']")


def labels(session):
    return [answer.label for answer in session.found]


def test_shapes_are_sorted_searched_and_saved(visit, tmp_path):
    session = opened(task="objects", input=write_solids(tmp_path / "solids"), out=tmp_path / "answers.csv")
    with served(session) as address:
        page = visit(address)
        page.fill("#new-name", f"piano, teapot, 107, {SCRIPT}")
        page.get_by_text("Only these", exact=True).click()
        expect(page.locator(".class .name")).to_have_text(
            ["piano", "teapot", "107", SCRIPT, "other"], use_inner_text=True
        )
        expect_edits(page, 1)

        before = labels(session)
        card(page, "ring0").drag_to(line_of(page, "107"))
        expect(page.locator("#message")).to_contain_text("1 shape moved")
        assert labels(session) == [*before[:4], "107", before[5]]
        # Neither a drop on its own class nor one from elsewhere moves anything.
        card(page, "ball0").drag_to(line_of(page, before[0]))
        line_of(page, "piano").evaluate(FOREIGN_DROP)
        page.get_by_text("Show them").click()
        expect(page.locator(".card .share")).to_have_text([f"was {before[5]}"])
        expect_edits(page, 2)
        page.get_by_text("Move 1 shape").click()
        expect_edits(page, 3)
        assert labels(session)[4:] == ["107"] * 2

        card(page, "ball0").locator(".tick").click()
        card(page, "ball1").click()
        page.keyboard.press("m")
        page.select_option("#asking select", SCRIPT)
        expect_edits(page, 3)
        page.locator("#asking").get_by_text("Move", exact=True).click()
        expect_edits(page, 4)

        card(page, "plank0").click()
        expect(page.locator("dialog canvas")).to_have_attribute("data-drawn", "12")
        page.get_by_text("More like this").click()
        expect(page.locator(".group h2")).to_contain_text(["Like plank0.ply"])
        expect(page.locator(".card").nth(1)).to_have_attribute("title", "plank1.ply")
        card(page, "plank0").click()
        for count, key in ((5, "1"), (6, "2")):  # A move goes on to the next shape.
            page.keyboard.press(key)
            expect_edits(page, count)
        page.keyboard.press("Escape")
        page.fill("#query", "a hoop")
        page.keyboard.press("Enter")
        expect(page.locator(".group h2")).to_contain_text(["a hoop"])
        page.reload()
        expect(page.locator(".class .share")).to_have_text(["1", "1", "2", "2", "0"])
        page.keyboard.press("Control+s")
        expect(page.locator("#kept")).to_contain_text("all saved")
    with open(session.out) as file:
        assert [row["label"] for row in csv.DictReader(file)] == [
            SCRIPT,
            SCRIPT,
            "piano",
            "teapot",
            "107",
            "107",
        ]


def test_hundreds_of_a_thousand_shapes_move_at_once(visit, tmp_path):
    solids, folder = write_solids(tmp_path / "solids"), tmp_path / "many"
    folder.mkdir()
    for number in range(1000):
        kind = ("ball", "plank", "ring", "ring")[number % 4]
        shutil.copy(solids / f"{kind}0.ply", folder / f"{kind}_with_a_name_that_is_far_too_long_{number}.ply")
    session = opened(task="objects", input=folder, out=tmp_path / "answers.csv", classes="teapot,piano")
    with served(session) as address:
        page = visit(address)
        add_names(page, "107")
        expect_edits(page, 1)
        assert page.locator(".card .share").first.evaluate("(node) => node.scrollWidth <= node.clientWidth")
        page.get_by_label("Filter").fill("ring")
        page.get_by_label("Order").select_option("By name")
        page.locator(".card .tick").first.click()
        page.locator(".card").nth(9).click(modifiers=["Shift"])
        expect(page.locator("#hint")).to_contain_text("10 shapes selected")
        page.keyboard.press("Control+a")
        line_of(page, "107").get_by_text("107").click()
        expect(page.locator("#message")).to_contain_text("500 shapes moved")
        assert [label == "107" for label in labels(session)] == [
            file.startswith("ring") for file in session.files
        ]
        page.locator("#message").get_by_text("Undo").click()
        expect_edits(page, 1)
        assert "107" not in labels(session)
