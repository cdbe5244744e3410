import shutil

import numpy as np
import pytest

from tests.reporting.test_viewer import OFFLINE
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_of
from zs3d_jax.features.drawing.views import preview_of
from zs3d_jax.reporting import gallery

SCRIPT = "</script><img src=x onerror=alert(1)>"
ANSWERS = [("other", 0.02), (SCRIPT, 0.9), ("chair", 0.55), ("chair", 0.99), ("other", 0.45)]
ROWS = [
    {"file": f"in/<b>{number}.ply", "label": label, "match": match, "scores": {"chair": 0.4, SCRIPT: 0.6}}
    for number, (label, match) in enumerate(ANSWERS)
]


@pytest.fixture(scope="module")
def preview():
    return preview_of(figure_of(Cloud(np.random.default_rng(0).normal(size=(50, 3)))))


def test_shapes_are_grouped_by_answer_with_the_doubtful_last_and_other_at_the_end(preview):
    groups = gallery.answers_view(ROWS, [preview] * 5)["groups"]
    assert [(group["name"], [card["doubtful"] for card in group["cards"]]) for group in groups] == [
        ("chair", [False, True]),
        (SCRIPT, [False]),
        ("other", [False, True]),
    ]


def test_too_many_shapes_leave_the_least_sure(preview, monkeypatch):
    monkeypatch.setattr(gallery, "MAX_SHAPES", 2)
    view = gallery.answers_view(ROWS, [preview] * 5)
    assert [card["caption"] for group in view["groups"] for card in group["cards"]] == ["55%", "45%"]
    assert "2 least confident of 5" in view["note"]


def test_a_thousand_shapes_can_be_filtered_and_opened_in_a_browser(preview, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    gallery.write_gallery(tmp_path / "page.html", SCRIPT, gallery.answers_view(ROWS * 200, [preview] * 1000))
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=OFFLINE)
        page, trouble = browser.new_page(offline=True), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.goto((tmp_path / "page.html").as_uri())
        shown = page.locator(".card:not([hidden])")
        assert page.title() == SCRIPT and shown.count() == 1000
        page.check("input[type=checkbox]")
        assert shown.count() == 400
        page.fill("input[type=search]", "CHAIR")
        assert shown.count() == 200
        shown.first.click()
        assert page.inner_text("dialog h3") == "in/<b>2.ply"
        assert page.locator("dialog .name").all_inner_texts() == [SCRIPT, "chair"]
        assert page.evaluate("document.querySelector('dialog img').naturalWidth") == 224 and not trouble
