import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests.browsers import at_rest, drag, on_screen
from tests.reporting.made_up import AWKWARD, box_room
from tests.serving import unpacked
from zs3d_jax.io.errors import InputError
from zs3d_jax.reporting import cutaway, pages, viewer


def test_a_survey_scan_keeps_its_detail_and_labels(monkeypatch):
    monkeypatch.setattr(viewer, "MAX_SCAN_POINTS", 900)
    xyz = np.arange(1000)[:, None] * [0.001, 0, 0] + [5e6, 4e6, 100]
    xyz[10], xyz[11] = np.nan, 0
    labels = (np.arange(1000) >= 500).astype(np.int8) - 1
    view = viewer.scan_view(xyz, labels, None, ["a"], [True])
    x = view["low"][0] + view["step"] * unpacked(view["xyz"], "<u2")[::3]
    assert np.diff(np.sort(x)).min() == pytest.approx(0.001, rel=0.01) and np.ptp(x) < 1
    assert np.abs(x[unpacked(view["prediction"], "<u2") != (x < 0)]).max(initial=0) < 0.005
    assert f"Showing {len(x)} of 1,000" in view["note"] and [one["share"] for one in view["classes"]] == [
        0.5,
        0.5,
    ]


def test_nothing_to_draw_is_an_input_error():
    with pytest.raises(InputError, match="no finite point"):
        viewer.scan_view(np.full((2, 3), np.nan), np.zeros(2), None, ["a"], [False])


def test_opening_a_room_removes_its_ceiling_and_near_wall():
    room = box_room()
    xyz, truth = room["xyz"], room["truth"]
    kept = cutaway.opened(xyz, np.array([1.0, 0.0]))
    assert not kept[truth == 0].any() and kept[np.isin(truth, [1, 3])].all()
    assert kept[xyz[:, 0] == 4].mean() < 0.1 and kept[xyz[:, 0] == 0].mean() > 0.85


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    room, path = box_room(), tmp_path_factory.mktemp("page") / "scan.html"
    xyz, truth = room["xyz"], room["truth"]
    unseen, confidence = np.arange(5) == 3, np.full(len(xyz), 0.5)
    pages.write_page(
        path, AWKWARD[0], viewer.scan_view(xyz, truth, confidence, AWKWARD, unseen, truth, room["rgb"])
    )
    return path.as_uri()


def test_classes_are_listed_hidden_and_coloured_in_a_browser(visit, address):
    page, room = visit(address), box_room()
    truth = room["truth"]

    def brightest():
        """The colour of the pixels that are not in shade."""
        at_rest(page)
        url = page.evaluate("plot.toDataURL()")
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))))
        return pixels[pixels[..., 3] > 0][:, :3].max(axis=0)

    assert page.title() == AWKWARD[0] and page.locator("#legend .name").all_inner_texts() == AWKWARD
    assert page.locator("#legend label:has(.unseen) .name").all_inner_texts() == [AWKWARD[3]]
    assert at_rest(page) < (truth > 0).sum() * 0.8
    page.click("#only-unseen")
    assert at_rest(page) == (truth == 3).sum()
    page.locator("#legend input").nth(1).check()
    assert at_rest(page) == np.isin(truth, [1, 3]).sum()
    page.click("button[value=confidence]")
    assert brightest() == pytest.approx([33, 145, 140], rel=0.1)  # the middle of the scale
    page.click("button[value=rgb]")
    assert brightest() == pytest.approx(room["rgb"][np.isin(truth, [1, 3])].max(axis=0), rel=0.25)


def test_the_view_is_sharp_and_is_turned_reset_measured_and_clipped(visit, address):
    page, room = visit(address, scale=2), box_room()
    xyz = room["xyz"] - (room["xyz"].min(0) + room["xyz"].max(0)) / 2
    corner = on_screen(page, "scan", xyz.min(0))
    assert page.evaluate("plot.width / plot.clientWidth") == 2
    drag(page, (600, 400), (700, 420))
    assert (
        on_screen(page, "scan", xyz.min(0)) != corner and page.evaluate("plot.width / plot.clientWidth") == 2
    )
    page.click("#reset")
    assert on_screen(page, "scan", xyz.min(0)) == corner

    page.click("button[value=plan]")
    page.click("#ruler")
    for end in ((-1.2, -0.6, 0), (1.2, 0.4, 0)):
        page.mouse.click(*on_screen(page, "scan", end))
    shown = at_rest(page)
    assert float(page.get_attribute("#plot", "data-measured")) == pytest.approx(2.6, abs=0.15)
    page.click("#clipping summary")
    page.get_by_label("Left").click()  # The middle of the slider.
    assert 0.35 < at_rest(page) / shown < 0.65


@pytest.mark.parametrize("width", [1366, 683])
def test_the_scan_has_most_of_a_laptops_window_or_of_half_of_one(visit, address, width):
    page = visit(address, {"width": width, "height": 700})
    at_rest(page)
    box = page.locator("#plot").bounding_box()
    assert box["width"] > 600 and box["height"] > 380 and page.evaluate("document.body.scrollWidth") <= width
