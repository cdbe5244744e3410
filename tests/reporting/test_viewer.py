import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.reporting.made_up import AWKWARD, box_room
from zs3d_jax.io.errors import InputError
from zs3d_jax.reporting import cutaway, pages, viewer

OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def unpacked(text, dtype):
    return np.frombuffer(base64.b64decode(text), dtype)


def test_a_survey_scan_keeps_its_detail_and_labels(monkeypatch):
    monkeypatch.setattr(viewer, "MAX_SCAN_POINTS", 900)
    xyz = np.arange(1000)[:, None] * [0.001, 0, 0] + [5e6, 4e6, 100]
    xyz[10], xyz[11] = np.nan, 0
    labels = (np.arange(1000) >= 500).astype(np.int8) - 1
    view = viewer.scan_view(xyz, labels, None, ["a"], [True])
    x = unpacked(view["xyz"], "<f4")[::3]
    assert np.diff(x).min() == pytest.approx(0.001, rel=0.01) and np.ptp(x) < 1
    assert np.abs(x[unpacked(view["prediction"], "<u2") != (x < 0)]).max(initial=0) < 0.005
    assert f"Showing {len(x)} of 1,000" in view["note"] and view["shares"]["prediction"] == [0.5, 0.5]


def test_nothing_to_draw_is_an_input_error():
    with pytest.raises(InputError, match="no finite point"):
        viewer.scan_view(np.full((2, 3), np.nan), np.zeros(2), None, ["a"], [False])


def test_opening_a_room_removes_its_ceiling_and_near_wall():
    room = box_room()
    xyz, truth = room["xyz"], room["truth"]
    kept = cutaway.opened(xyz, np.array([1.0, 0.0]))
    assert not kept[truth == 0].any() and kept[np.isin(truth, [1, 3])].all()
    assert kept[xyz[:, 0] == 4].mean() < 0.1 and kept[xyz[:, 0] == 0].mean() > 0.85


def test_pages_work_in_a_browser(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    room = box_room()
    xyz, truth = room["xyz"], room["truth"]
    unseen, confidence = np.arange(5) == 3, np.full(len(xyz), 0.5)
    view = viewer.scan_view(xyz, truth, confidence, AWKWARD, unseen, truth, room["rgb"])
    pages.write_page(tmp_path / "scan.html", AWKWARD[0], view)

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE)
        page, trouble = browser.new_page(offline=True, viewport={"width": 760, "height": 500}), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith("http") and trouble.append(request.url))

        def visit(name):
            page.goto((tmp_path / name).as_uri())
            page.wait_for_selector("#plot[data-drawn]")

        def drawn():
            return int(page.get_attribute("#plot", "data-drawn"))

        def brightest():
            """The colour of the pixels that are not in shade."""
            url = page.evaluate("plot.toDataURL()")
            pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))))
            return pixels[pixels[..., 3] > 0][:, :3].max(axis=0)

        visit("scan.html")
        assert page.title() == AWKWARD[0] and page.locator("#legend .name").all_inner_texts() == AWKWARD
        assert page.locator("#legend label:has(.unseen) .name").all_inner_texts() == [AWKWARD[3]]
        assert drawn() < (truth > 0).sum() * 0.8
        page.click("#only-unseen")
        assert drawn() == (truth == 3).sum()
        page.locator("#legend input").nth(1).check()
        assert drawn() == np.isin(truth, [1, 3]).sum()
        page.click("button[value=confidence]")
        assert brightest() == pytest.approx([33, 145, 140], rel=0.1)  # the middle of the scale
        page.click("button[value=rgb]")
        assert brightest() == pytest.approx(room["rgb"][np.isin(truth, [1, 3])].max(axis=0), rel=0.25)
        assert not trouble
